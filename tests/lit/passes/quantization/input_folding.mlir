// RUN: conv-opt %s --quantize=io=uint8 | filecheck %s

!x = tensor<1x1x1x2xf32>
!w = tensor<1x1x2x2xf32>

// The bytes are rounded anyway, so their shift joins the bias: 3 - 2 * (127 - 27) is -197.
// CHECK-NOT: "tf.Sub"
// CHECK:     dense<[-197, 204]> : tensor<2xi32>
// CHECK:     "tf.BiasAdd"
// CHECK-NOT: "tf.BiasAdd"
func.func @main(%bytes: tensor<1x1x1x2xui8>) -> !x {
  %w = "tf.Const"() {value = dense<[[[[127.0, -127.0], [-27.0, 27.0]]]]> : !w} : () -> !w
  %b = "tf.Const"() {value = dense<[3.0, 4.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %mean = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Cast"(%bytes) : (tensor<1x1x1x2xui8>) -> !x
  %1 = "tf.Sub"(%0, %mean) : (!x, tensor<f32>) -> !x
  %2 = "tf.Conv2D"(%1, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %3 = "tf.BiasAdd"(%2, %b) : (!x, tensor<2xf32>) -> !x
  %4 = "tf.FakeQuantWithMinMaxArgs"(%3) {min = -25600.0 : f32, max = 25400.0 : f32} : (!x) -> !x
  return %4 : !x
}
