// Ops that cannot run, but that TensorFlow's verifier accepts, as hand-written suites need.
// Folding leaves them as they are.
// RUN: conv-opt %s -canonicalize | filecheck %s

// CHECK-LABEL: @filter_for_other_channels
func.func @filter_for_other_channels(%sizes: tensor<4xi32>, %w: tensor<1x9x9x5xf32>, %dy: tensor<1x4x4x3xf32>) -> tensor<1x4x4x2xf32> {
  // CHECK: "tf.Conv2DBackpropInput"
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %dy) {padding = "EXPLICIT", strides = [1, 1, 1, 1]} : (tensor<4xi32>, tensor<1x9x9x5xf32>, tensor<1x4x4x3xf32>) -> tensor<1x4x4x2xf32>
  return %0 : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @axis_out_of_range
func.func @axis_out_of_range() -> tensor<f32> {
  %x = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %axis = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  // CHECK: "tf.Mean"
  %0 = "tf.Mean"(%x, %axis) : (tensor<2xf32>, tensor<i32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @result_with_another_axis
func.func @result_with_another_axis() -> tensor<5x2xf32> {
  %x = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  // CHECK: "tf.AddV2"
  %0 = "tf.AddV2"(%x, %x) : (tensor<2xf32>, tensor<2xf32>) -> tensor<5x2xf32>
  return %0 : tensor<5x2xf32>
}

// CHECK-LABEL: @value_of_another_shape
func.func @value_of_another_shape() -> tensor<3xf32> {
  %x = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<3xf32>
  // CHECK: "tf.Sqrt"
  %0 = "tf.Sqrt"(%x) : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @inner_sizes_differ
func.func @inner_sizes_differ(%a: tensor<2x3x4xf32>, %b: tensor<2x5x6xf32>) -> tensor<2x3x6xf32> {
  // CHECK: "tf.BatchMatMulV2"
  %0 = "tf.BatchMatMulV2"(%a, %b) : (tensor<2x3x4xf32>, tensor<2x5x6xf32>) -> tensor<2x3x6xf32>
  return %0 : tensor<2x3x6xf32>
}
