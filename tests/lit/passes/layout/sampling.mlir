// RUN: conv-opt %s --to-nchw --verify-numerics | filecheck %s

!image = tensor<2x6x8x3xf32>
!filter = tensor<1x1x3x3xf32>

// CHECK-LABEL: func.func @flows
// CHECK: "tf.Conv2D"
// CHECK-NOT: "tf.Transpose"
// CHECK: "tf.FakeQuantWithMinMaxArgs"{{.*}} -> tensor<2x3x6x8xf32>
// CHECK-NOT: "tf.Transpose"
// CHECK: "tf.MirrorPadGrad"{{.*}} -> tensor<2x3x5x6xf32>
// CHECK-NOT: "tf.Transpose"
// CHECK: "tf.ScaleAndTranslate"{{.*}} -> tensor<6x6x8x1xf32>
// CHECK-NOT: "tf.Transpose"
// CHECK: "tf.Conv2D"
func.func @flows(%x: !image, %w: !filter) -> !image {
  %pads = "tf.Const"() {value = dense<[[0, 0], [1, 0], [0, 2], [0, 0]]> : tensor<4x2xi32>} : () -> tensor<4x2xi32>
  %size = "tf.Const"() {value = dense<[6, 8]> : tensor<2xi32>} : () -> tensor<2xi32>
  %pair = "tf.Const"() {value = dense<[1.25, 0.75]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!image, !filter) -> !image
  %1 = "tf.FakeQuantWithMinMaxArgs"(%0) : (!image) -> !image
  %2 = "tf.MirrorPadGrad"(%1, %pads) {mode = "REFLECT"} : (!image, tensor<4x2xi32>) -> tensor<2x5x6x3xf32>
  %3 = "tf.ScaleAndTranslate"(%2, %size, %pair, %pair) : (tensor<2x5x6x3xf32>, tensor<2xi32>, tensor<2xf32>, tensor<2xf32>) -> !image
  %4 = "tf.Conv2D"(%3, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!image, !filter) -> !image
  return %4 : !image
}

// These work along the last axis, so the channels must stay there.
// CHECK-LABEL: func.func @stays
// CHECK: "tf.FakeQuantWithMinMaxVarsPerChannel"{{.*}} -> tensor<2x6x8x3xf32>
// CHECK: "tf.RFFT"{{.*}} -> tensor<2x6x8x2xcomplex<f32>>
func.func @stays(%x: !image, %w: !filter, %v: tensor<1x1x2x3xf32>) -> !image {
  %low = "tf.Const"() {value = dense<[-1.0, -2.0, -3.0]> : tensor<3xf32>} : () -> tensor<3xf32>
  %high = "tf.Const"() {value = dense<4.0> : tensor<3xf32>} : () -> tensor<3xf32>
  %length = "tf.Const"() {value = dense<3> : tensor<1xi32>} : () -> tensor<1xi32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!image, !filter) -> !image
  %1 = "tf.FakeQuantWithMinMaxVarsPerChannel"(%0, %low, %high) : (!image, tensor<3xf32>, tensor<3xf32>) -> !image
  %2 = "tf.RFFT"(%1, %length) : (!image, tensor<1xi32>) -> tensor<2x6x8x2xcomplex<f32>>
  %3 = "tf.ComplexAbs"(%2) : (tensor<2x6x8x2xcomplex<f32>>) -> tensor<2x6x8x2xf32>
  %4 = "tf.Conv2D"(%3, %v) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x6x8x2xf32>, tensor<1x1x2x3xf32>) -> !image
  return %4 : !image
}
