// RUN: conv-opt %s --lift-convs | filecheck %s
// RUN: conv-opt %s --to-nchw | filecheck %s --check-prefix=NCHW
// RUN: conv-opt %s --to-stablehlo=partial=true | filecheck %s --check-prefix=HLO

// The loop only passes the filter and the scale along, so they fold as they would outside.
// CHECK-LABEL: func.func @passed_along
// CHECK: %[[W:.*]] = "tf.Const"() <{value = dense<6.000000e+00> : tensor<1x1x2x2xf32>}>
// CHECK: "tf.WhileRegion"(%{{[a-z_0-9]*}}, %arg0)
// CHECK-NOT: tf.Mul
// CHECK: "tf.PartitionedCall"(%{{.*}}, %[[W]]){{.*}}@composite_conv2d_fn_1
// CHECK-NOT: tf.Mul
// CHECK: return
// NCHW-LABEL: func.func @passed_along
// NCHW: "tf.Transpose"
// NCHW: "tf.WhileRegion"
// NCHW-NOT: tf.Transpose
// NCHW: data_format = "NCHW"
// NCHW-NOT: tf.Transpose
// NCHW: }) :
// NCHW-NEXT: "tf.Transpose"
// HLO-LABEL: func.func @passed_along
// HLO: stablehlo.while
// HLO: stablehlo.convolution
func.func @passed_along(%x: tensor<1x3x4x2xf32>, %turns: tensor<i32>) -> tensor<1x3x4x2xf32> {
  %w = "tf.Const"() {value = dense<2.0> : tensor<1x1x2x2xf32>} : () -> tensor<1x1x2x2xf32>
  %s = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0:5 = "tf.StatelessWhile"(%zero, %turns, %x, %w, %s) {cond = @more, body = @turn} : (tensor<i32>, tensor<i32>, tensor<1x3x4x2xf32>, tensor<1x1x2x2xf32>, tensor<f32>) -> (tensor<i32>, tensor<i32>, tensor<1x3x4x2xf32>, tensor<1x1x2x2xf32>, tensor<f32>)
  return %0#2 : tensor<1x3x4x2xf32>
}
func.func private @more(%i: tensor<i32>, %n: tensor<i32>, %x: tensor<1x3x4x2xf32>, %w: tensor<1x1x2x2xf32>, %s: tensor<f32>) -> tensor<i1> {
  %0 = "tf.Less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
  return %0 : tensor<i1>
}
func.func private @turn(%i: tensor<i32>, %n: tensor<i32>, %x: tensor<1x3x4x2xf32>, %w: tensor<1x1x2x2xf32>, %s: tensor<f32>) -> (tensor<i32>, tensor<i32>, tensor<1x3x4x2xf32>, tensor<1x1x2x2xf32>, tensor<f32>) {
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %1 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x3x4x2xf32>, tensor<1x1x2x2xf32>) -> tensor<1x3x4x2xf32>
  %2 = "tf.Mul"(%1, %s) : (tensor<1x3x4x2xf32>, tensor<f32>) -> tensor<1x3x4x2xf32>
  return %0, %n, %2, %w, %s : tensor<i32>, tensor<i32>, tensor<1x3x4x2xf32>, tensor<1x1x2x2xf32>, tensor<f32>
}

// CHECK-LABEL: func.func @known_branch
// CHECK-NEXT: "tf.Neg"(%arg0)
// CHECK-NEXT: return
func.func @known_branch(%x: tensor<3xf32>) -> tensor<3xf32> {
  %beyond = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Case"(%beyond, %x) {branches = [@square, @negate], is_stateless = true} : (tensor<i32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// A condition that is no scalar is true if it has elements.
// CHECK-LABEL: func.func @open_branch
// CHECK-NEXT: %[[C:.*]] = "tf.ToBool"(%arg0)
// CHECK-NEXT: "tf.IfRegion"(%[[C]])
// HLO-LABEL: func.func @open_branch
// HLO: "stablehlo.if"
func.func @open_branch(%c: tensor<?xi32>, %x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.If"(%c, %x) {then_branch = @square, else_branch = @negate, is_stateless = true} : (tensor<?xi32>, tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
func.func private @square(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.Square"(%x) : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
func.func private @negate(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "tf.Neg"(%x) : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: func.func @list
// CHECK-NOT: tf.TensorList
// CHECK: "tf.TensorScatterUpdate"{{.*}} -> tensor<4x3xf32>
// CHECK-NEXT: return
func.func @list(%x: tensor<3xf32>, %i: tensor<i32>) -> tensor<4x3xf32> {
  %shape = "tf.Const"() {value = dense<3> : tensor<1xi32>} : () -> tensor<1xi32>
  %n = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.TensorListReserve"(%shape, %n) : (tensor<1xi32>, tensor<i32>) -> tensor<!tf_type.variant>
  %1 = "tf.TensorListSetItem"(%0, %i, %x) : (tensor<!tf_type.variant>, tensor<i32>, tensor<3xf32>) -> tensor<!tf_type.variant>
  %2 = "tf.TensorListStack"(%1, %shape) : (tensor<!tf_type.variant>, tensor<1xi32>) -> tensor<4x3xf32>
  return %2 : tensor<4x3xf32>
}

// CHECK-LABEL: func.func @growing_list
// CHECK: "tf.TensorListSetItem"
// HLO-LABEL: func.func @growing_list
// HLO: "tf.TensorListSetItem"
func.func @growing_list(%x: tensor<3xf32>, %i: tensor<i32>) -> tensor<?x3xf32> {
  %shape = "tf.Const"() {value = dense<3> : tensor<1xi32>} : () -> tensor<1xi32>
  %n = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.TensorListReserve"(%shape, %n) : (tensor<1xi32>, tensor<i32>) -> tensor<!tf_type.variant>
  %1 = "tf.TensorListSetItem"(%0, %i, %x) {resize_if_index_out_of_bounds = true} : (tensor<!tf_type.variant>, tensor<i32>, tensor<3xf32>) -> tensor<!tf_type.variant>
  %2 = "tf.TensorListStack"(%1, %shape) : (tensor<!tf_type.variant>, tensor<1xi32>) -> tensor<?x3xf32>
  return %2 : tensor<?x3xf32>
}
