// RUN: conv-opt %s --quantize='io=uint8 output-type=int8' | filecheck %s

!x = tensor<1x2xf32>

// The bytes are the steps of a quantized type, and one unit computes the logarithm with its guard.
// CHECK:      @main(%arg0: tensor<1x2x!quant.uniform<u8:f32, 1.000000e+00>>)
// CHECK-SAME: -> tensor<1x2x!quant.uniform<i8:f32, {{.*}} attributes {conv_opt.integers_only}
// CHECK:      "tf.MatMul"
// CHECK:      "tf.AddV2"
// CHECK-NEXT: "tf.Log"
// CHECK-NEXT: "quantization.qcast"
func.func @main(%bytes: tensor<1x2xui8>) -> !x {
  %w = "tf.Const"() {value = dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %tiny = "tf.Const"() {value = dense<1.0e-3> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Cast"(%bytes) : (tensor<1x2xui8>) -> !x
  %1 = "tf.MatMul"(%0, %w) : (!x, tensor<2x2xf32>) -> !x
  %2 = "tf.FakeQuantWithMinMaxArgs"(%1) {min = 0.0 : f32, max = 1020.0 : f32} : (!x) -> !x
  %3 = "tf.AddV2"(%2, %tiny) : (!x, tensor<f32>) -> !x
  %4 = "tf.Log"(%3) : (!x) -> !x
  %5 = "tf.FakeQuantWithMinMaxArgs"(%4) {min = -7.0 : f32, max = 7.0 : f32} : (!x) -> !x
  return %5 : !x
}
