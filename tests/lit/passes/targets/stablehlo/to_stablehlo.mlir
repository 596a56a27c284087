// RUN: conv-opt %s --to-stablehlo --verify-numerics | filecheck %s
// RUN: conv-opt %s --to-stablehlo=composites=true | filecheck %s --check-prefix=COMPOSITE

// CHECK-LABEL: @layer(
// CHECK-SAME: -> tensor<1x2x4x5xf32> {
// CHECK-NEXT: %cst = stablehlo.constant dense<[1.000000e+00, -2.000000e+00]>
// CHECK-NEXT: %0 = stablehlo.convolution(%arg0, %arg1)
// CHECK-NEXT: %1 = stablehlo.broadcast_in_dim %cst, dims = [1]
// CHECK-NEXT: %2 = stablehlo.add %0, %1 : tensor<1x2x4x5xf32>
// CHECK: stablehlo.clamp
// CHECK-NEXT: return
func.func @layer(%x: tensor<1x3x4x5xf32>, %w: tensor<3x3x3x2xf32>) -> tensor<1x2x4x5xf32> attributes {tf._input_shapes = [#tf_type.shape<1x3x4x5>]} {
  %bias = "tf.Const"() {value = dense<[1.0, -2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x3x4x5xf32>, tensor<3x3x3x2xf32>) -> tensor<1x2x4x5xf32>
  %1 = "tf.BiasAdd"(%0, %bias) {data_format = "NCHW"} : (tensor<1x2x4x5xf32>, tensor<2xf32>) -> tensor<1x2x4x5xf32>
  %2 = "tf.Relu6"(%1) : (tensor<1x2x4x5xf32>) -> tensor<1x2x4x5xf32>
  %3 = "tf.Identity"(%2) : (tensor<1x2x4x5xf32>) -> tensor<1x2x4x5xf32>
  return %3 : tensor<1x2x4x5xf32>
}

// CHECK-LABEL: @explicit_max_pool(
// CHECK-NEXT: %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
// CHECK-NEXT: "stablehlo.reduce_window"(%arg0, %cst)
// CHECK-SAME{LITERAL}: padding = dense<[[0, 0], [1, 0], [0, 1], [0, 0]]>
// CHECK: stablehlo.maximum
func.func @explicit_max_pool(%x: tensor<1x4x5x2xf32>) -> tensor<1x4x5x2xf32> {
  %0 = "tf.MaxPool"(%x) {explicit_paddings = [0, 0, 1, 0, 0, 1, 0, 0], ksize = [1, 2, 2, 1], padding = "EXPLICIT", strides = [1, 1, 1, 1]} : (tensor<1x4x5x2xf32>) -> tensor<1x4x5x2xf32>
  return %0 : tensor<1x4x5x2xf32>
}

// Both operands of the sum have the argument's batch, so neither is broadcast.
// CHECK-LABEL: @residual(
// CHECK-NEXT: %0 = stablehlo.convolution
// CHECK-NEXT: %1 = stablehlo.add %0, %arg0 : tensor<?x4x4x2xf32>
// CHECK-NEXT: %2 = stablehlo.get_dimension_size %arg0, dim = 0
// CHECK-NOT: stablehlo.divide
// CHECK: stablehlo.dynamic_reshape %1, {{.*}} -> tensor<?x32xf32>
func.func @residual(%x: tensor<?x4x4x2xf32>, %w: tensor<1x1x2x2xf32>) -> tensor<?x32xf32> {
  %shape = "tf.Const"() {value = dense<[-1, 32]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x4x4x2xf32>, tensor<1x1x2x2xf32>) -> tensor<?x4x4x2xf32>
  %1 = "tf.AddV2"(%0, %x) : (tensor<?x4x4x2xf32>, tensor<?x4x4x2xf32>) -> tensor<?x4x4x2xf32>
  %2 = "tf.Reshape"(%1, %shape) : (tensor<?x4x4x2xf32>, tensor<2xi32>) -> tensor<?x32xf32>
  return %2 : tensor<?x32xf32>
}

// The axes are computed, and only they tell the result's rank.
// CHECK-LABEL: @computed_axes(%arg0: tensor<2x3x4xf32>) -> tensor<2xf32>
// CHECK-NEXT: %cst = stablehlo.constant
// CHECK-NEXT: stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1, 2]
func.func @computed_axes(%x: tensor<2x3x4xf32>) -> tensor<*xf32> {
  %one = arith.constant dense<1> : tensor<i32>
  %rank = "tf.Rank"(%x) : (tensor<2x3x4xf32>) -> tensor<i32>
  %axes = "tf.Range"(%one, %rank, %one) : (tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<?xi32>
  %0 = "tf.Sum"(%x, %axes) : (tensor<2x3x4xf32>, tensor<?xi32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// CHECK-LABEL: @bias_gradient_with_dynamic_batch(
// CHECK: applies stablehlo.add across dimensions = [0]
func.func @bias_gradient_with_dynamic_batch(%g: tensor<?x3xf32>) -> tensor<3xf32> {
  %bias = "tf.Const"() {value = dense<3> : tensor<1xi32>} : () -> tensor<1xi32>
  %shape = "tf.Shape"(%g) : (tensor<?x3xf32>) -> tensor<2xi32>
  %axes:2 = "tf.BroadcastGradientArgs"(%shape, %bias) : (tensor<2xi32>, tensor<1xi32>) -> (tensor<?xi32>, tensor<?xi32>)
  %0 = "tf.Sum"(%g, %axes#1) : (tensor<?x3xf32>, tensor<?xi32>) -> tensor<*xf32>
  %1 = "tf.Reshape"(%0, %bias) : (tensor<*xf32>, tensor<1xi32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// CHECK-LABEL: @mhlo(
// CHECK-NEXT: stablehlo.reverse %arg0, dims = [0]
func.func @mhlo(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = "mhlo.reverse"(%x) {dimensions = dense<0> : tensor<1xi64>} : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// A function with unranked arguments gets a copy for each call.
// CHECK-LABEL: @calls(
// CHECK-NEXT: call @composite_relu_fn_1(%arg0) {_tfl_quant_trait = "fully_quantizable"}
// CHECK-NEXT: call @negate(%0) : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: call @negate_1(%arg1) : (tensor<3x4xf32>) -> tensor<3x4xf32>
// COMPOSITE-LABEL: @calls(
// COMPOSITE-NEXT: stablehlo.composite "conv_opt.composite_relu" %arg0 {composite_attributes = {_tfl_quant_trait = "fully_quantizable"}, decomposition = @composite_relu_fn_1}
// COMPOSITE-NEXT: call @negate(%0)
func.func @calls(%x: tensor<2xf32>, %y: tensor<3x4xf32>) -> (tensor<2xf32>, tensor<3x4xf32>) {
  %0 = "tf.PartitionedCall"(%x) {_tfl_quant_trait = "fully_quantizable", config = "", config_proto = "", executor_type = "", f = @composite_relu_fn_1} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.PartitionedCall"(%0) {config = "", config_proto = "", executor_type = "", f = @negate} : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "tf.StatefulPartitionedCall"(%y) {config = "", config_proto = "", executor_type = "", f = @negate} : (tensor<3x4xf32>) -> tensor<3x4xf32>
  return %1, %2 : tensor<2xf32>, tensor<3x4xf32>
}

func.func private @composite_relu_fn_1(%x: tensor<2xf32>) -> tensor<2xf32> attributes {tf_quant.composite_function} {
  %0 = "tf.Relu"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func private @negate(%x: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
