// Ops that the verifier refuses. All but the last get TensorFlow's message.
// RUN: conv-opt %s -split-input-file -verify-diagnostics

func.func @main(%v0: tensor<2x2x3x3xf32>, %v1: tensor<2x2x2x2xf32>) {
  // expected-error @+1 {{requires attribute 'strides'}}
  %r0 = "tf.Conv2D"(%v0, %v1) {dilations = [1, 1, 1, 1], data_format = "NCHW", padding = "VALID"} : (tensor<2x2x3x3xf32>, tensor<2x2x2x2xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2x2x3x3xf32>, %v1: tensor<2x2x2x2xf32>) {
  // expected-error @+1 {{attribute 'padding' failed to satisfy constraint: string attribute whose value is SAME, or VALID, or EXPLICIT}}
  %r0 = "tf.Conv2D"(%v0, %v1) {dilations = [1, 1, 1, 1], data_format = "NCHW", strides = [1, 1, 1, 1], padding = 1} : (tensor<2x2x3x3xf32>, tensor<2x2x2x2xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2x2x3x3xf32>, %v1: tensor<2x2x2x2xf32>) {
  // expected-error @+1 {{attribute 'dilations' failed to satisfy constraint: 64-bit integer array attribute}}
  %r0 = "tf.Conv2D"(%v0, %v1) {data_format = "NCHW", padding = "VALID", strides = [1, 1, 1, 1], dilations = "text"} : (tensor<2x2x3x3xf32>, tensor<2x2x2x2xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2x2x3x3xf32>, %v1: tensor<2x2x2x2xf32>) {
  // expected-error @+2 {{inferred type(s) 'tensor<2x2x2x2xf32>' are incompatible with return type(s) of operation 'tensor<f32>'}}
  // expected-error @+1 {{failed to infer returned types}}
  %r0 = "tf.Conv2D"(%v0, %v1) {dilations = [1, 1, 1, 1], data_format = "NCHW", padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<2x2x3x3xf32>, tensor<2x2x2x2xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<2x2x3x3xf32>, %v1: tensor<2x2x2x2xf32>) {
  // expected-error @+1 {{requires the number of input channels to be divisible by the number of filter input channels; found 3 and 2, respectively}}
  %r0 = "tf.Conv2D"(%v0, %v1) {dilations = [1, 1, 1, 1], padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<2x2x3x3xf32>, tensor<2x2x2x2xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v1: tensor<2x2x3x9xf32>, %v2: tensor<f32>) {
  %v0 = "tf.Const"() <{value = dense<[2, 5, 1, 9]> : tensor<4xi32>}> : () -> tensor<4xi32>
  // expected-error @+1 {{requires operands to be 4D tensor}}
  %r0 = "tf.Conv2DBackpropInput"(%v0, %v1, %v2) {dilations = [1, 1, 2, 1], data_format = "NHWC", padding = "SAME", strides = [1, 2, 1, 1]} : (tensor<4xi32>, tensor<2x2x3x9xf32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v1: tensor<2x2x3x9xf32>, %v2: tensor<2x3x1x9xf32>) {
  %v0 = "tf.Const"() <{value = dense<[2, 5, 1, 9]> : tensor<4xi32>}> : () -> tensor<4xi32>
  // expected-error @+1 {{requires result to be 4D tensor}}
  %r0 = "tf.Conv2DBackpropInput"(%v0, %v1, %v2) {dilations = [1, 1, 2, 1], data_format = "NHWC", padding = "SAME", strides = [1, 2, 1, 1]} : (tensor<4xi32>, tensor<2x2x3x9xf32>, tensor<2x3x1x9xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<4x2x2xf32>) {
  // expected-error @+1 {{requires the same shape for all operands and results}}
  %r0 = "tf.Relu"(%v0) : (tensor<4x2x2xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<4x2x2xi8>) {
  // expected-error @+1 {{requires compatible element types for all operands and results}}
  %r0 = "tf.Relu"(%v0) : (tensor<4x2x2xi8>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4x2x2xi1>) {
  // expected-error @+1 {{operand #0 must be tensor of bfloat16 or 16-bit float or 32-bit float or 64-bit float or 16-bit integer or 32-bit integer or 64-bit integer or 8-bit integer or 8-bit quantized integer or 16-bit unsigned integer or 32-bit unsigned integer or 64-bit unsigned integer or 8-bit unsigned integer values, but got 'tensor<4x2x2xi1>'}}
  %r0 = "tf.Relu"(%v0) : (tensor<4x2x2xi1>) -> tensor<*xf32>
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{requires a single operand}}
  %r0 = "tf.Relu"() : () -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4x2x2xf32>) {
  // expected-error @+1 {{result #0 must be tensor of bfloat16 or 16-bit float or 32-bit float or 64-bit float or 16-bit integer or 32-bit integer or 64-bit integer or 8-bit integer or 8-bit quantized integer or 16-bit unsigned integer or 32-bit unsigned integer or 64-bit unsigned integer or 8-bit unsigned integer values, but got 'tensor<4x2x2xi1>'}}
  %r0 = "tf.Relu"(%v0) : (tensor<4x2x2xf32>) -> tensor<4x2x2xi1>
  return
}

// -----

func.func @main(%v0: tensor<4x2x2xf32>) {
  // expected-error @+1 {{requires one result}}
  "tf.Relu"(%v0) : (tensor<4x2x2xf32>) -> ()
  return
}

// -----

func.func @main(%v0: tensor<1xf32>, %v1: tensor<2x1x1x1x1xf32>) {
  // expected-error @+1 {{result type '3' not broadcast compatible with broadcasted operands's shapes '2x1x1x1x1'}}
  %r0 = "tf.AddV2"(%v0, %v1) : (tensor<1xf32>, tensor<2x1x1x1x1xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @main(%v0: tensor<0xf32>, %v1: tensor<3xf32>) {
  // expected-error @+1 {{operands don't have broadcast-compatible shapes}}
  %r0 = "tf.AddV2"(%v0, %v1) : (tensor<0xf32>, tensor<3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1xf32>, %v1: tensor<3xf32>) {
  // expected-error @+1 {{result type '3' not broadcast compatible with broadcasted operands's shapes '1x3'}}
  %r0 = "tf.AddV2"(%v0, %v1) : (tensor<1x1xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x2x2xf32>, %v1: tensor<1x2x2x2xf32>) {
  // expected-error @+1 {{result type '' not broadcast compatible with broadcasted operands's shapes '1x2x2x2'}}
  %r0 = "tf.AddV2"(%v0, %v1) : (tensor<1x1x2x2xf32>, tensor<1x2x2x2xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<1xf32>, %v1: tensor<3xf32>) {
  // expected-error @+1 {{result type '' not broadcast compatible with broadcasted operands's shapes '3'}}
  %r0 = "tf.AddV2"(%v0, %v1) : (tensor<1xf32>, tensor<3xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<f32>, %v1: tensor<1x1x1xf32>) {
  // expected-error @+1 {{result type '' not broadcast compatible with broadcasted operands's shapes '1x1x1'}}
  %r0 = "tf.Greater"(%v0, %v1) : (tensor<f32>, tensor<1x1x1xf32>) -> tensor<i1>
  return
}

// -----

func.func @main(%v0: tensor<1x3xf32>) {
  // expected-error @+1 {{attribute 'alpha' failed to satisfy constraint: 32-bit float attribute}}
  %r0 = "tf.LeakyRelu"(%v0) {alpha = "text"} : (tensor<1x3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x4xf32>) {
  // expected-error @+1 {{attribute 'Truncate' failed to satisfy constraint: bool attribute}}
  %r0 = "tf.Cast"(%v0) {Truncate = 1} : (tensor<1x4xf32>) -> tensor<*xbf16>
  return
}

// -----

func.func @main(%v0: tensor<2x1x5x2xi8>) {
  %v1 = "tf.Const"() <{value = dense<[4, 8]> : tensor<2xi32>}> : () -> tensor<2xi32>
  // expected-error @+1 {{result #0 must be tensor of 32-bit float values, but got 'tensor<2x4x8x2xi8>'}}
  %r0 = "tf.ResizeBilinear"(%v0, %v1) {align_corners = true} : (tensor<2x1x5x2xi8>, tensor<2xi32>) -> tensor<2x4x8x2xi8>
  return
}

// -----

func.func @main(%v0: tensor<1x7x3x1xi1>, %v1: tensor<1x2x4x1xf32>) {
  // expected-error @+1 {{operand #0 must be tensor of 32-bit float values, but got 'tensor<1x7x3x1xi1>'}}
  %r0 = "tf.ResizeBilinearGrad"(%v0, %v1) : (tensor<1x7x3x1xi1>, tensor<1x2x4x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x3x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[3, 6]> : tensor<2xi8>}> : () -> tensor<2xi8>
  // expected-error @+1 {{operand #1 must be tensor of 32-bit integer values, but got 'tensor<2xi8>'}}
  %r0 = "tf.ResizeNearestNeighborGrad"(%v0, %v1) : (tensor<1x1x3x3xf32>, tensor<2xi8>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x6x9x2xf32>) {
  // expected-error @+1 {{attribute 'block_size' failed to satisfy constraint: 64-bit signless integer attribute whose minimum value is 2}}
  %r0 = "tf.SpaceToDepth"(%v0) {block_size = 0} : (tensor<1x6x9x2xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<[1]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<[[0, 0]]> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
  // expected-error @+1 {{requires rank of input >= 1 + rank of block}}
  %r0 = "tf.SpaceToBatchND"(%v0, %v1, %v2) : (tensor<f32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x3x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %v2 = "tf.Const"() <{value = dense<[[0, 0]]> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
  // expected-error @+1 {{requires rank of block_shape = 1; got 0}}
  %r0 = "tf.SpaceToBatchND"(%v0, %v1, %v2) : (tensor<1x3x3xf32>, tensor<i32>, tensor<1x2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x3x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  %v2 = "tf.Const"() <{value = dense<[[0, 0]]> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
  // expected-error @+1 {{requires block_shape.shape[0] must equal paddings.shape[0]}}
  %r0 = "tf.SpaceToBatchND"(%v0, %v1, %v2) : (tensor<1x3x3xf32>, tensor<0xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x3x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[0]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<[[0, 0]]> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
  // expected-error @+1 {{requires all values of block_shape to be >= 1; failed for dimension 0}}
  %r0 = "tf.SpaceToBatchND"(%v0, %v1, %v2) : (tensor<1x3x3xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x3x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[7]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<[[0, 0]]> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
  // expected-error @+1 {{requires block_shape[i] divides input_shape[i + 1] + paddings[i, 0] + paddings[i, 1]; failed for i=0}}
  %r0 = "tf.SpaceToBatchND"(%v0, %v1, %v2) : (tensor<1x3x3xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x3x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[1]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{requires rank of paddings = 2; got 0}}
  %r0 = "tf.SpaceToBatchND"(%v0, %v1, %v2) : (tensor<1x3x3xf32>, tensor<1xi32>, tensor<i32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x3x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[1]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<> : tensor<1x0xi32>}> : () -> tensor<1x0xi32>
  // expected-error @+1 {{requires paddings.shape[1] to be 2; got 0}}
  %r0 = "tf.SpaceToBatchND"(%v0, %v1, %v2) : (tensor<1x3x3xf32>, tensor<1xi32>, tensor<1x0xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x3x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[1]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<[[0, -1]]> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
  // expected-error @+1 {{requires all values of paddings to be >= 0; failed for dimension 0}}
  %r0 = "tf.SpaceToBatchND"(%v0, %v1, %v2) : (tensor<1x3x3xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<3x2x1xf32>) {
  %v1 = "tf.Const"() <{value = dense<[3]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<3> : tensor<i64>}> : () -> tensor<i64>
  // expected-error @+1 {{crops should have shape [1, 2] instead of}}
  %r0 = "tf.BatchToSpaceND"(%v0, %v1, %v2) : (tensor<3x2x1xf32>, tensor<1xi32>, tensor<i64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1xf32>, %v1: tensor<1x2xf32>) {
  %v2 = "tf.Const"() <{value = dense<[[[[[1]]]], [[[[1]]]]]> : tensor<2x1x1x1x1xi64>}> : () -> tensor<2x1x1x1x1xi64>
  // expected-error @+1 {{requires axis to be of scalar type (or vector type for older versions)}}
  %r0 = "tf.ConcatV2"(%v0, %v1, %v2) : (tensor<1x1xf32>, tensor<1x2xf32>, tensor<2x1x1x1x1xi64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<3x1x1xf32>) {
  // expected-error @+1 {{attribute 'axis' failed to satisfy constraint: 64-bit signless integer attribute}}
  %r0 = "tf.Pack"(%v0) {axis = "text"} : (tensor<3x1x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v1: tensor<6xf32>) {
  %v0 = "tf.Const"() <{value = dense<[-1]> : tensor<1xi32>}> : () -> tensor<1xi32>
  // expected-error @+1 {{split dimension should be an integer scalar tensor}}
  %r0, %r1 = "tf.Split"(%v0, %v1) : (tensor<1xi32>, tensor<6xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v1: tensor<6xf32>) {
  %v0 = "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{split dimension must be in range [-1, 1)}}
  %r0, %r1 = "tf.Split"(%v0, %v1) : (tensor<i32>, tensor<6xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v1: tensor<7xf32>) {
  %v0 = "tf.Const"() <{value = dense<-1> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{dimension #0 not divisible by the number of result tensors}}
  %r0, %r1 = "tf.Split"(%v0, %v1) : (tensor<i32>, tensor<7xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v1: tensor<f32>) {
  %v0 = "tf.Const"() <{value = dense<-1> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{cannot split scalar input tensor}}
  %r0, %r1 = "tf.Split"(%v0, %v1) : (tensor<i32>, tensor<f32>) -> (tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v0: tensor<4x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[4]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{split sizes should be a 1D tensor of 0 elements}}
  "tf.SplitV"(%v0, %v1, %v2) : (tensor<4x3xf32>, tensor<1xi32>, tensor<i32>) -> ()
  return
}

// -----

func.func @main(%v0: tensor<3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[4]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{split sizes must sum up to the dimension size along split dimension, found 4 vs 3}}
  %r0 = "tf.SplitV"(%v0, %v1, %v2) : (tensor<3xf32>, tensor<1xi32>, tensor<i32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x4x1xf32>) {
  // expected-error @+1 {{result count must be equal to 1}}
  "tf.Unpack"(%v0) {axis = -1} : (tensor<1x4x1xf32>) -> ()
  return
}

// -----

func.func @main(%v0: tensor<1x4x1xf32>) {
  // expected-error @+1 {{axis attribute must be in the range of [-3, 3)}}
  %r0 = "tf.Unpack"(%v0) {axis = 7} : (tensor<1x4x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x3xf32>, %v1: tensor<2x2x1xf32>) {
  // expected-error @+1 {{found mismatching batch dimensions for lhs shape 'tensor<1x1x3xf32>' and rhs shape 'tensor<2x2x1xf32>'}}
  %r0 = "tf.BatchMatMul"(%v0, %v1) {adj_x = true, adj_y = true} : (tensor<1x1x3xf32>, tensor<2x2x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x3xf32>, %v1: tensor<f32>) {
  // expected-error @+1 {{requires rhs operand to have rank at least two}}
  %r0 = "tf.BatchMatMul"(%v0, %v1) {adj_x = true, adj_y = true} : (tensor<1x1x3xf32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x3xf32>, %v1: tensor<1x2x1xf32>) {
  // expected-error @+1 {{found invalid output dimension on col, expected 1 but got 2}}
  %r0 = "tf.BatchMatMul"(%v0, %v1) {adj_x = true} : (tensor<1x1x3xf32>, tensor<1x2x1xf32>) -> tensor<1x3x2xf32>
  return
}

// -----

func.func @main(%v0: tensor<4x3x4xf32>, %v1: tensor<3x3xf32>) {
  // expected-error @+1 {{found invalid output rank, expected 3 but got 0}}
  %r0 = "tf.BatchMatMulV2"(%v0, %v1) {adj_x = true, adj_y = true} : (tensor<4x3x4xf32>, tensor<3x3xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<f32>, %v1: tensor<3x3xf32>) {
  // expected-error @+1 {{requires lhs operand to have rank at least two}}
  %r0 = "tf.BatchMatMulV2"(%v0, %v1) {adj_x = true, adj_y = true} : (tensor<f32>, tensor<3x3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4x3x4xf32>, %v1: tensor<3x3xf32>) {
  // expected-error @+1 {{found invalid output dimension on row, expected 3 but got 4}}
  %r0 = "tf.BatchMatMulV2"(%v0, %v1) {adj_y = true} : (tensor<4x3x4xf32>, tensor<3x3xf32>) -> tensor<4x4x3xf32>
  return
}

// -----

func.func @main(%v0: tensor<4x3x4xf32>, %v1: tensor<3x3x1xf32>) {
  // expected-error @+1 {{found incompatible broadcast batch dimensions for lhs shape 'tensor<4x3x4xf32>' and rhs shape 'tensor<3x3x1xf32>'}}
  %r0 = "tf.BatchMatMulV2"(%v0, %v1) {adj_x = true, adj_y = true} : (tensor<4x3x4xf32>, tensor<3x3x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4x3x4xf32>, %v1: tensor<3x3xf32>) {
  // expected-error @+1 {{has mismatching input batch dimension 4 and output batch dimension 5}}
  %r0 = "tf.BatchMatMulV2"(%v0, %v1) {adj_x = true, adj_y = true} : (tensor<4x3x4xf32>, tensor<3x3xf32>) -> tensor<5x4x3xf32>
  return
}

// -----

func.func @main(%v0: tensor<2x4xf32>, %v1: tensor<2x4xf32>, %v2: tensor<2x4xf32>) {
  // expected-error @+1 {{must have 1 or 2 operands}}
  %r0 = "tf.Einsum"(%v0, %v1, %v2) {equation = "ab,ab->"} : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<4x0xf32>, %v1: tensor<4xf32>) {
  // expected-error @+1 {{requires channel dimension and feature dimension to match; found 0 and 4, respectively}}
  %r0 = "tf.BiasAdd"(%v0, %v1) : (tensor<4x0xf32>, tensor<4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>, %v1: tensor<3xf32>) {
  // expected-error @+1 {{requires value operand to have rank at least three with `NCHW` data format}}
  %r0 = "tf.BiasAdd"(%v0, %v1) {data_format = "NCHW"} : (tensor<f32>, tensor<3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4x4xf32>, %v1: tensor<f32>) {
  // expected-error @+1 {{requires bias operand to have rank exactly one}}
  %r0 = "tf.BiasAdd"(%v0, %v1) : (tensor<4x4xf32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>, %v1: tensor<4xf32>) {
  // expected-error @+1 {{requires value operand to have rank at least two with `NHWC` data format}}
  %r0 = "tf.BiasAdd"(%v0, %v1) : (tensor<f32>, tensor<4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  // expected-error @+1 {{requires out_backprop operand to have rank at least three with `NCHW` data format}}
  %r0 = "tf.BiasAddGrad"(%v0) {data_format = "NCHW"} : (tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>, %v1: tensor<2xf32>, %v2: tensor<2xf32>, %v3: tensor<2xf32>, %v4: tensor<2xf32>) {
  // expected-error @+1 {{requires x to be a 4D float tensor}}
  %r0, %r1, %r2, %r3, %r4 = "tf.FusedBatchNorm"(%v0, %v1, %v2, %v3, %v4) {data_format = "NHWC", is_training = false} : (tensor<f32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v0: tensor<3x2x1x2xf32>, %v1: tensor<f32>, %v2: tensor<2xf32>, %v3: tensor<2xf32>, %v4: tensor<2xf32>) {
  // expected-error @+1 {{requires scale to be a 1D float tensor}}
  %r0, %r1, %r2, %r3, %r4 = "tf.FusedBatchNorm"(%v0, %v1, %v2, %v3, %v4) {data_format = "NHWC", is_training = false} : (tensor<3x2x1x2xf32>, tensor<f32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v0: tensor<3x2x1x2xf32>, %v1: tensor<2xf32>, %v2: tensor<2xf32>, %v3: tensor<2xf32>, %v4: tensor<f32>) {
  // expected-error @+1 {{requires variance to be a 1D float tensor}}
  %r0, %r1, %r2, %r3, %r4 = "tf.FusedBatchNorm"(%v0, %v1, %v2, %v3, %v4) {data_format = "NHWC", is_training = false} : (tensor<3x2x1x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<f32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v0: tensor<1x1x7x1xf32>, %v1: tensor<f32>, %v2: tensor<1x1x3x1xf32>) {
  // expected-error @+1 {{requires orig_output to be rank 4}}
  %r0 = "tf.MaxPoolGrad"(%v0, %v1, %v2) {data_format = "NCHW", padding = "VALID", strides = [1, 1, 2, 1], ksize = [1, 1, 3, 1]} : (tensor<1x1x7x1xf32>, tensor<f32>, tensor<1x1x3x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x7x1xf32>, %v1: tensor<1x1x3x1xf32>, %v2: tensor<f32>) {
  // expected-error @+1 {{requires grad to be rank 4}}
  %r0 = "tf.MaxPoolGrad"(%v0, %v1, %v2) {data_format = "NCHW", padding = "VALID", strides = [1, 1, 2, 1], ksize = [1, 1, 3, 1]} : (tensor<1x1x7x1xf32>, tensor<1x1x3x1xf32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x1x1xf32>) {
  // expected-error @+1 {{attribute 'strides' failed to satisfy constraint: 64-bit integer array attribute with at least 4 elements}}
  %r0 = "tf.AvgPool"(%v0) {data_format = "NCHW", padding = "SAME", ksize = [1, 1, 3, 1], strides = []} : (tensor<1x1x1x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2x2xf32>) {
  %v1 = "tf.Const"() <{value = dense<0> : tensor<i8>}> : () -> tensor<i8>
  // expected-error @+1 {{operand #1 must be tensor of 16-bit integer or 32-bit integer or 64-bit integer values, but got 'tensor<i8>'}}
  %r0 = "tf.ArgMax"(%v0, %v1) : (tensor<2x2xf32>, tensor<i8>) -> tensor<*xi32>
  return
}

// -----

func.func @main(%v0: tensor<2x2xf32>) {
  %v1 = "tf.Const"() <{value = dense<0> : tensor<i64>}> : () -> tensor<i64>
  // expected-error @+1 {{result #0 must be tensor of 16-bit integer or 32-bit integer or 64-bit integer or 16-bit unsigned integer values, but got 'tensor<2xi1>'}}
  %r0 = "tf.ArgMax"(%v0, %v1) : (tensor<2x2xf32>, tensor<i64>) -> tensor<2xi1>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  // expected-error @+1 {{requires operand to have rank at least 1}}
  %r0 = "tf.Softmax"(%v0) : (tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x0xf32>, %v1: tensor<1x4xf32>) {
  // expected-error @+1 {{requires features and labels to be broadcast compatible to rank two}}
  %r0, %r1 = "tf.SoftmaxCrossEntropyWithLogits"(%v0, %v1) : (tensor<1x0xf32>, tensor<1x4xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v0: tensor<f32>, %v1: tensor<1xi32>) {
  // expected-error @+1 {{requires features operand of rank two}}
  %r0, %r1 = "tf.SparseSoftmaxCrossEntropyWithLogits"(%v0, %v1) : (tensor<f32>, tensor<1xi32>) -> (tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v0: tensor<1x2xf32>, %v1: tensor<0xi32>) {
  // expected-error @+1 {{requires features and labels with matching first dimension}}
  %r0, %r1 = "tf.SparseSoftmaxCrossEntropyWithLogits"(%v0, %v1) : (tensor<1x2xf32>, tensor<0xi32>) -> (tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v0: tensor<1x2xf32>, %v1: tensor<i32>) {
  // expected-error @+1 {{requires labels operand of rank one}}
  %r0, %r1 = "tf.SparseSoftmaxCrossEntropyWithLogits"(%v0, %v1) : (tensor<1x2xf32>, tensor<i32>) -> (tensor<*xf32>, tensor<*xf32>)
  return
}

// -----

func.func @main(%v0: tensor<3x4x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[0, 2, 1]> : tensor<3xi32>}> : () -> tensor<3xi32>
  // expected-error @+1 {{x should be of the same rank with y, got x of rank 3, and y of rank 0}}
  %r0 = "tf.Transpose"(%v0, %v1) : (tensor<3x4x3xf32>, tensor<3xi32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<3x4x0xf32>) {
  %v1 = "tf.Const"() <{value = dense<[0, 2, 1]> : tensor<3xi32>}> : () -> tensor<3xi32>
  // expected-error @+1 {{requires y.shape[1] (3) to be equal to x.shape[perm[2]] (0)}}
  %r0 = "tf.Transpose"(%v0, %v1) : (tensor<3x4x0xf32>, tensor<3xi32>) -> tensor<3x3x4xf32>
  return
}

// -----

func.func @main(%v0: tensor<3x4x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{expected perm to be a 1-D Tensor, got perm of rank 0}}
  %r0 = "tf.Transpose"(%v0, %v1) : (tensor<3x4x3xf32>, tensor<i32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<3x4x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  // expected-error @+1 {{expected perm to be a 1-D Tensor of size equal to the rank of x, got perm of size 0, and x of rank 3}}
  %r0 = "tf.Transpose"(%v0, %v1) : (tensor<3x4x3xf32>, tensor<0xi32>) -> tensor<3x3x4xf32>
  return
}

// -----

func.func @main(%v0: tensor<3x4x3xf32>) {
  %v1 = "tf.Const"() <{value = dense<[0, 2, 7]> : tensor<3xi32>}> : () -> tensor<3xi32>
  // expected-error @+1 {{perm[2]=7 must be in range [-3, 3)}}
  %r0 = "tf.Transpose"(%v0, %v1) : (tensor<3x4x3xf32>, tensor<3xi32>) -> tensor<3x3x4xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<[-1, 2]> : tensor<2xi32>}> : () -> tensor<2xi32>
  // expected-error @+1 {{requires 'tensor' number of elements be a multiple of 2, but got 1}}
  %r0 = "tf.Reshape"(%v0, %v1) : (tensor<f32>, tensor<2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<[-1, 2]> : tensor<2xi32>}> : () -> tensor<2xi32>
  // expected-error @+1 {{requires 'output' number of elements to match 'tensor' number of elements, but got 1 and 2}}
  %r0 = "tf.Reshape"(%v0, %v1) : (tensor<2xf32>, tensor<2xi32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  // expected-error @+1 {{requires 'output' type 'tensor<1x2xf32>' to be cast compatible with expected type 'tensor<f32>'}}
  %r0 = "tf.Reshape"(%v0, %v1) : (tensor<2xf32>, tensor<0xi32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<-1> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{requires 'shape' to be rank 1, but got 0}}
  %r0 = "tf.Reshape"(%v0, %v1) : (tensor<2xf32>, tensor<i32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<[-1, -1]> : tensor<2xi32>}> : () -> tensor<2xi32>
  // expected-error @+1 {{requires 'shape' to have at most one dynamic dimension, but got multiple dynamic dimensions at indices 0 and 1}}
  %r0 = "tf.Reshape"(%v0, %v1) : (tensor<2xf32>, tensor<2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<[-1, -7]> : tensor<2xi32>}> : () -> tensor<2xi32>
  // expected-error @+1 {{requires 'shape' to have dimensions greater than -1, but got -7 at index 1}}
  %r0 = "tf.Reshape"(%v0, %v1) : (tensor<2xf32>, tensor<2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  // expected-error @+1 {{squeeze dimension -1 not in [0, 0)}}
  %r0 = "tf.Squeeze"(%v0) {squeeze_dims = [-1]} : (tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x4x4x3xf32>) {
  // expected-error @+1 {{attribute 'shape' failed to satisfy constraint: TensorFlow shape attribute}}
  %r0 = "tf.EnsureShape"(%v0) {shape = 1} : (tensor<1x4x4x3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<[0]> : tensor<1xi64>}> : () -> tensor<1xi64>
  // expected-error @+1 {{expected size of multiples equal to rank of input, got multiples of size 1, and input of rank 0}}
  %r0 = "tf.Tile"(%v0, %v1) : (tensor<f32>, tensor<1xi64>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<1x4x0xf32>) {
  %v1 = "tf.Const"() <{value = dense<[2, 2, 2]> : tensor<3xi64>}> : () -> tensor<3xi64>
  // expected-error @+1 {{requires input.shape[2] (0) * 2 to be equal to output.shape[2] (2)}}
  %r0 = "tf.Tile"(%v0, %v1) : (tensor<1x4x0xf32>, tensor<3xi64>) -> tensor<2x8x2xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<0> : tensor<i64>}> : () -> tensor<i64>
  // expected-error @+1 {{expected multiples to be rank 1, got rank = 0}}
  %r0 = "tf.Tile"(%v0, %v1) : (tensor<f32>, tensor<i64>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<1x4x1xf32>) {
  %v1 = "tf.Const"() <{value = dense<[2, 2, -1]> : tensor<3xi64>}> : () -> tensor<3xi64>
  // expected-error @+1 {{expected multiples to be non-negative, got multiples[2] = -1}}
  %r0 = "tf.Tile"(%v0, %v1) : (tensor<1x4x1xf32>, tensor<3xi64>) -> tensor<2x8x2xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi64>}> : () -> tensor<0xi64>
  // expected-error @+1 {{expected rank of input to equal to rank of output, got input of rank 0, and output of rank 1}}
  %r0 = "tf.Tile"(%v0, %v1) : (tensor<f32>, tensor<0xi64>) -> tensor<1xf32>
  return
}

// -----

func.func @main(%v1: tensor<f32>) {
  %v0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{requires dims to be a 1D tensor}}
  %r0 = "tf.Fill"(%v0, %v1) : (tensor<i32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v1: tensor<1xf32>) {
  %v0 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  // expected-error @+1 {{requires value to be a scalar}}
  %r0 = "tf.Fill"(%v0, %v1) : (tensor<0xi32>, tensor<1xf32>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<1x4xf32>) {
  %v1 = "tf.Const"() <{value = dense<2> : tensor<i64>}> : () -> tensor<i64>
  // expected-error @+1 {{failed to verify that operand 1 is 2-D}}
  %r0 = "tf.Pad"(%v0, %v1) : (tensor<1x4xf32>, tensor<i64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1xi1>, %v1: tensor<1x1x1xf32>, %v2: tensor<1x1x1xf32>) {
  // expected-error @+1 {{requires that pred is a scalar OR has the same rank as t and e OR is a vector}}
  %r0 = "tf.Select"(%v0, %v1, %v2) : (tensor<1x1xi1>, tensor<1x1x1xf32>, tensor<1x1x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<i1>, %v1: tensor<2x1xf32>, %v2: tensor<f32>) {
  // expected-error @+1 {{requires t and e have compatible shapes}}
  %r0 = "tf.Select"(%v0, %v1, %v2) : (tensor<i1>, tensor<2x1xf32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1xi1>, %v1: tensor<2x1xf32>, %v2: tensor<2x1xf32>) {
  // expected-error @+1 {{requires that, when pred is a vector, the shape matches the first dimension of t and e}}
  %r0 = "tf.Select"(%v0, %v1, %v2) : (tensor<1xi1>, tensor<2x1xf32>, tensor<2x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xf32>) {
  // expected-error @+1 {{result #0 must be tensor of 32/64-bit signed integer values, but got 'tensor<1xi1>'}}
  %r0 = "tf.Shape"(%v0) : (tensor<4xf32>) -> tensor<1xi1>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  // expected-error @+1 {{requires dimension size of result to match rank of operand}}
  %r0 = "tf.Shape"(%v0) : (tensor<2xf32>) -> tensor<2xi32>
  return
}

// -----

func.func @main(%v0: tensor<4xf32>) {
  // expected-error @+1 {{requires 1D type for result}}
  %r0 = "tf.Shape"(%v0) : (tensor<4xf32>) -> tensor<i32>
  return
}

// -----

func.func @main(%v0: tensor<1x4xf32>, %v1: tensor<4xf32>) {
  // expected-error @+1 {{requires dimension size of result #0 to match rank of operand #0}}
  %r0, %r1 = "tf.ShapeN"(%v0, %v1) : (tensor<1x4xf32>, tensor<4xf32>) -> (tensor<3xi32>, tensor<1xi32>)
  return
}

// -----

func.func @main(%v0: tensor<1x1x4xf32>, %v1: tensor<4xf32>) {
  // expected-error @+1 {{requires 2 result(s), got 1 result(s)}}
  %r0 = "tf.ShapeN"(%v0, %v1) : (tensor<1x1x4xf32>, tensor<4xf32>) -> tensor<3xi32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x4xf32>, %v1: tensor<4xf32>) {
  // expected-error @+1 {{requires 1D type for result #1}}
  %r0, %r1 = "tf.ShapeN"(%v0, %v1) : (tensor<1x1x4xf32>, tensor<4xf32>) -> (tensor<3xi32>, tensor<i32>)
  return
}

// -----

func.func @main(%v0: tensor<2x3x4xf32>) {
  // expected-error @+1 {{requires scalar output}}
  %r0 = "tf.Size"(%v0) : (tensor<2x3x4xf32>) -> tensor<1xi32>
  return
}

// -----

func.func @main(%v0: tensor<2x3x4x4xf32>) {
  // expected-error @+1 {{result #0 must be tensor of 32-bit integer values, but got 'tensor<i1>'}}
  %r0 = "tf.Rank"(%v0) : (tensor<2x3x4x4xf32>) -> tensor<i1>
  return
}

// -----

func.func @main(%v0: tensor<2x2xi1>) {
  // expected-error @+1 {{operand #0 must be tensor of 32/64-bit signed integer values, but got 'tensor<2x2xi1>'}}
  %r0 = "tf.DataFormatVecPermute"(%v0) {src_format = "HWNC", dst_format = "NCHW"} : (tensor<2x2xi1>) -> tensor<*xi32>
  return
}

// -----

func.func @main(%v0: tensor<i32>) {
  // expected-error @+1 {{requires input of rank 1 or 2}}
  %r0 = "tf.DataFormatVecPermute"(%v0) {src_format = "HWNC", dst_format = "NCHW"} : (tensor<i32>) -> tensor<*xi32>
  return
}

// -----

func.func @main(%v0: tensor<2x2xi32>) {
  // expected-error @+1 {{requires first dimensions of 2D input to be of size 4}}
  %r0 = "tf.DataFormatVecPermute"(%v0) {dst_format = "NCHW"} : (tensor<2x2xi32>) -> tensor<*xi32>
  return
}

// -----

func.func @main(%v0: tensor<4x0xi32>) {
  // expected-error @+1 {{requires second dimensions of 2D input to be of size 2}}
  %r0 = "tf.DataFormatVecPermute"(%v0) {src_format = "NHWC", dst_format = "HWNC"} : (tensor<4x0xi32>) -> tensor<*xi32>
  return
}

// -----

func.func @main() {
  %v0 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  // expected-error @+1 {{requires dimension 0 size of 'r1' to be 0 but got 1}}
  %r0, %r1 = "tf.BroadcastGradientArgs"(%v0, %v1) : (tensor<0xi32>, tensor<0xi32>) -> (tensor<0xi32>, tensor<1xi32>)
  return
}

// -----

func.func @main() {
  %v0 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi64>}> : () -> tensor<0xi64>
  // expected-error @+1 {{requires the same element type for all operands and results}}
  %r0, %r1 = "tf.BroadcastGradientArgs"(%v0, %v1) : (tensor<0xi32>, tensor<0xi64>) -> (tensor<*xi32>, tensor<*xi32>)
  return
}

// -----

func.func @main() {
  %v0 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  // expected-error @+1 {{failed to verify that result 1 is 1-D}}
  %r0, %r1 = "tf.BroadcastGradientArgs"(%v0, %v1) : (tensor<0xi32>, tensor<0xi32>) -> (tensor<0xi32>, tensor<i32>)
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  %v2 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  // expected-error @+1 {{requires number of elements in begin and size are equal to input rank}}
  %r0 = "tf.Slice"(%v0, %v1, %v2) : (tensor<f32>, tensor<1xi64>, tensor<1xi64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xf32>) {
  %v1 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  %v2 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  // expected-error @+1 {{requires output size to have the same size of slice, got slice size 2 and output size 0}}
  %r0 = "tf.Slice"(%v0, %v1, %v2) : (tensor<4xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<0xf32>
  return
}

// -----

func.func @main(%v0: tensor<0xf32>) {
  %v1 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  %v2 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  // expected-error @+1 {{requires 0 <= begin[i] <= begin[i] + size[i] <= Di}}
  %r0 = "tf.Slice"(%v0, %v1, %v2) : (tensor<0xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xf32>) {
  %v1 = "tf.Const"() <{value = dense<[3]> : tensor<1xi64>}> : () -> tensor<1xi64>
  %v2 = "tf.Const"() <{value = dense<[1]> : tensor<1xi64>}> : () -> tensor<1xi64>
  // expected-error @+1 {{failed to verify that input and output must have same element type}}
  %r0 = "tf.Slice"(%v0, %v1, %v2) : (tensor<4xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<1xi1>
  return
}

// -----

func.func @main(%v0: tensor<4xf32>) {
  %v1 = "tf.Const"() <{value = dense<2> : tensor<i64>}> : () -> tensor<i64>
  %v2 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  // expected-error @+1 {{requires begin operand to be 1D tensor}}
  %r0 = "tf.Slice"(%v0, %v1, %v2) : (tensor<4xf32>, tensor<i64>, tensor<1xi64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xf32>) {
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi64>}> : () -> tensor<0xi64>
  %v2 = "tf.Const"() <{value = dense<[1]> : tensor<1xi64>}> : () -> tensor<1xi64>
  // expected-error @+1 {{requires begin and size operands to have the same number of elements}}
  %r0 = "tf.Slice"(%v0, %v1, %v2) : (tensor<4xf32>, tensor<0xi64>, tensor<1xi64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xf32>) {
  %v1 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  %v2 = "tf.Const"() <{value = dense<2> : tensor<i64>}> : () -> tensor<i64>
  // expected-error @+1 {{requires size operand to be 1D tensor}}
  %r0 = "tf.Slice"(%v0, %v1, %v2) : (tensor<4xf32>, tensor<1xi64>, tensor<i64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xf32>) {
  %v1 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  %v2 = "tf.Const"() <{value = dense<[2]> : tensor<1xi64>}> : () -> tensor<1xi64>
  // expected-error @+1 {{requires output to have the same rank as input, but got input rank 1 and output rank 0}}
  %r0 = "tf.Slice"(%v0, %v1, %v2) : (tensor<4xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<f32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  %v2 = "tf.Const"() <{value = dense<[0]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v3 = "tf.Const"() <{value = dense<[1]> : tensor<1xi32>}> : () -> tensor<1xi32>
  // expected-error @+1 {{requires begin, end and strides to be 1D tensors}}
  %r0 = "tf.StridedSlice"(%v0, %v1, %v2, %v3) {begin_mask = 0, end_mask = 0, ellipsis_mask = 1, new_axis_mask = 0, shrink_axis_mask = 0} : (tensor<2xf32>, tensor<i32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<> : tensor<0xi32>}> : () -> tensor<0xi32>
  %v2 = "tf.Const"() <{value = dense<[0]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v3 = "tf.Const"() <{value = dense<[1]> : tensor<1xi32>}> : () -> tensor<1xi32>
  // expected-error @+1 {{requires begin, end and strides to have the same number of elements}}
  %r0 = "tf.StridedSlice"(%v0, %v1, %v2, %v3) {begin_mask = 0, end_mask = 0, ellipsis_mask = 1, new_axis_mask = 0, shrink_axis_mask = 0} : (tensor<2xf32>, tensor<0xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<[0]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<[0]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v3 = "tf.Const"() <{value = dense<[0]> : tensor<1xi32>}> : () -> tensor<1xi32>
  // expected-error @+1 {{requires non-zero strides}}
  %r0 = "tf.StridedSlice"(%v0, %v1, %v2, %v3) {begin_mask = 0, end_mask = 0, ellipsis_mask = 1, new_axis_mask = 0, shrink_axis_mask = 0} : (tensor<2xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<2xf32>) {
  %v1 = "tf.Const"() <{value = dense<[0]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v2 = "tf.Const"() <{value = dense<[0]> : tensor<1xi32>}> : () -> tensor<1xi32>
  %v3 = "tf.Const"() <{value = dense<[1]> : tensor<1xi32>}> : () -> tensor<1xi32>
  // expected-error @+1 {{cannot have multiple ellipses}}
  %r0 = "tf.StridedSlice"(%v0, %v1, %v2, %v3) {begin_mask = 0, end_mask = 0, new_axis_mask = 0, shrink_axis_mask = 0, ellipsis_mask = 7} : (tensor<2xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<[0, 1, 0]> : tensor<3xi32>}> : () -> tensor<3xi32>
  %v2 = "tf.Const"() <{value = dense<-1> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{axis (-1) must be in range [0, 0)}}
  %r0 = "tf.GatherV2"(%v0, %v1, %v2) {batch_dims = 1} : (tensor<f32>, tensor<3xi32>, tensor<i32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<1x1x2x1xf32>) {
  %v1 = "tf.Const"() <{value = dense<0> : tensor<i64>}> : () -> tensor<i64>
  %v2 = "tf.Const"() <{value = dense<3> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{batch_dims (3) must be in range [0, 1)}}
  %r0 = "tf.GatherV2"(%v0, %v1, %v2) {batch_dims = 3} : (tensor<1x1x2x1xf32>, tensor<i64>, tensor<i32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<3x3x2x2xf32>) {
  %v1 = "tf.Const"() <{value = dense<[0, 1, 0]> : tensor<3xi32>}> : () -> tensor<3xi32>
  %v2 = "tf.Const"() <{value = dense<[[[[[-1]]]], [[[[-1]]]]]> : tensor<2x1x1x1x1xi32>}> : () -> tensor<2x1x1x1x1xi32>
  // expected-error @+1 {{requires axis to have rank at most 1}}
  %r0 = "tf.GatherV2"(%v0, %v1, %v2) {batch_dims = 1} : (tensor<3x3x2x2xf32>, tensor<3xi32>, tensor<2x1x1x1x1xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<3x3x2x2xf32>) {
  %v1 = "tf.Const"() <{value = dense<[0, 1, 0]> : tensor<3xi32>}> : () -> tensor<3xi32>
  %v2 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{requires axis (0) to be greater than or equal to batch_dims (1)}}
  %r0 = "tf.GatherV2"(%v0, %v1, %v2) {batch_dims = 1} : (tensor<3x3x2x2xf32>, tensor<3xi32>, tensor<i32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<ui8>, %v2: tensor<f32>, %v3: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<2> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{expected axis (1) to be -1 or between [0, 0]}}
  %r0 = "tf.OneHot"(%v0, %v1, %v2, %v3) {axis = 1} : (tensor<ui8>, tensor<i32>, tensor<f32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xi1>, %v2: tensor<f32>, %v3: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<4> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{operand #0 must be tensor of 32-bit integer or 64-bit integer or 8-bit integer or 8-bit unsigned integer values, but got 'tensor<4xi1>'}}
  %r0 = "tf.OneHot"(%v0, %v1, %v2, %v3) {axis = 0} : (tensor<4xi1>, tensor<i32>, tensor<f32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xi64>, %v2: tensor<f32>, %v3: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<[4]> : tensor<1xi32>}> : () -> tensor<1xi32>
  // expected-error @+1 {{requires depth to be a scalar}}
  %r0 = "tf.OneHot"(%v0, %v1, %v2, %v3) {axis = 0} : (tensor<4xi64>, tensor<1xi32>, tensor<f32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xi64>, %v2: tensor<f32>, %v3: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<-1> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{depth must be non-negative, got: -1}}
  %r0 = "tf.OneHot"(%v0, %v1, %v2, %v3) {axis = 0} : (tensor<4xi64>, tensor<i32>, tensor<f32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%v0: tensor<4xi64>, %v2: tensor<1xf32>, %v3: tensor<f32>) {
  %v1 = "tf.Const"() <{value = dense<4> : tensor<i32>}> : () -> tensor<i32>
  // expected-error @+1 {{requires on_value to be a scalar}}
  %r0 = "tf.OneHot"(%v0, %v1, %v2, %v3) {axis = 0} : (tensor<4xi64>, tensor<i32>, tensor<1xf32>, tensor<f32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%x: tensor<2x2xf32>) {
  %perm = "tf.Const"() <{value = dense<[1, 1]> : tensor<2xi32>}> : () -> tensor<2xi32>
  // expected-error @+1 {{has perm [1, 1], which is not a permutation}}
  %0 = "tf.Transpose"(%x, %perm) : (tensor<2x2xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  return
}
