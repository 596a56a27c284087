// RUN: conv-opt %s --to-nchw --verify-numerics | filecheck %s

// CHECK-LABEL: @flows_through
// CHECK: "tf.Conv2D"
// CHECK-NOT: "tf.Transpose"(%{{[0-9]+}},
// CHECK: "tf.ReverseSequence"{{.*}}batch_dim = 0 : i64, seq_dim = 3 : i64
// CHECK-NOT: "tf.Transpose"(%{{[0-9]+}},
// CHECK: "tf.Conv2D"{{.*}}"NCHW"
func.func @flows_through(%x: tensor<2x4x5x3xf32>, %w: tensor<1x1x3x3xf32>) -> tensor<3x4x5x3xf32> {
  %lengths = "tf.Const"() {value = dense<[3, 5]> : tensor<2xi32>} : () -> tensor<2xi32>
  %ids = "tf.Const"() {value = dense<[2, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %three = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %start = "tf.Const"() {value = dense<[1, 0, 2, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %patch = "tf.Const"() {value = dense<[[[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]]]> : tensor<1x1x3x2xf32>} : () -> tensor<1x1x3x2xf32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x4x5x3xf32>, tensor<1x1x3x3xf32>) -> tensor<2x4x5x3xf32>
  %1 = "tf.Asinh"(%0) : (tensor<2x4x5x3xf32>) -> tensor<2x4x5x3xf32>
  %2 = "tf.ReverseSequence"(%1, %lengths) {seq_dim = 2} : (tensor<2x4x5x3xf32>, tensor<2xi32>) -> tensor<2x4x5x3xf32>
  %3 = "tf.XlaDynamicUpdateSlice"(%2, %patch, %start) : (tensor<2x4x5x3xf32>, tensor<1x1x3x2xf32>, tensor<4xi32>) -> tensor<2x4x5x3xf32>
  %4 = "tf.UnsortedSegmentSum"(%3, %ids, %three) : (tensor<2x4x5x3xf32>, tensor<2xi32>, tensor<i32>) -> tensor<3x4x5x3xf32>
  %5 = "tf.Conv2D"(%4, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<3x4x5x3xf32>, tensor<1x1x3x3xf32>) -> tensor<3x4x5x3xf32>
  return %5 : tensor<3x4x5x3xf32>
}

// A colour op only takes its channels last.
// CHECK-LABEL: @stops_at_colors
// CHECK: "tf.AdjustContrastv2"{{.*}}(tensor<2x4x5x3xf32>, tensor<f32>)
// CHECK: "tf.Conv2D"{{.*}}"NCHW"
func.func @stops_at_colors(%x: tensor<2x4x5x3xf32>, %w: tensor<1x1x3x3xf32>, %factor: tensor<f32>) -> tensor<2x4x5x3xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x4x5x3xf32>, tensor<1x1x3x3xf32>) -> tensor<2x4x5x3xf32>
  %1 = "tf.AdjustContrastv2"(%0, %factor) : (tensor<2x4x5x3xf32>, tensor<f32>) -> tensor<2x4x5x3xf32>
  %2 = "tf.Conv2D"(%1, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x4x5x3xf32>, tensor<1x1x3x3xf32>) -> tensor<2x4x5x3xf32>
  return %2 : tensor<2x4x5x3xf32>
}
