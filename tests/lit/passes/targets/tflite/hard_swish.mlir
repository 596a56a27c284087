// RUN: conv-opt %s --to-tflite | filecheck %s

!x = tensor<3x4xf32>
!in = tensor<3x4x!quant.uniform<i8:f32, 0.05>>
!coarse = tensor<3x4x!quant.uniform<i8:f32, 0.03:-110>>
!fine = tensor<3x4x!quant.uniform<i8:f32, 0.002>>

// XNNPACK takes these three ops, but no HARD_SWISH in int8.
// CHECK-LABEL: @coarse(
// CHECK: tfl.add(%arg0, {{.*}}RELU6
// CHECK: %[[GATE:.*]] = tfl.mul(
// CHECK-NEXT: tfl.mul(%arg0, %[[GATE]])
// CHECK-NEXT: return
func.func @coarse(%q: !in) -> !coarse {
  %x = "quantization.dcast"(%q) : (!in) -> !x
  %three = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %six = "tf.Const"() {value = dense<6.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.AddV2"(%x, %three) : (!x, tensor<f32>) -> !x
  %1 = "tf.Relu6"(%0) : (!x) -> !x
  %2 = "tf.Mul"(%x, %1) : (!x, !x) -> !x
  %y = "tf.RealDiv"(%2, %six) : (!x, tensor<f32>) -> !x
  %r = "quantization.qcast"(%y) : (!x) -> !coarse
  return %r : !coarse
}

// A gate of 256 levels would be off by several of these steps.
// CHECK-LABEL: @fine(
// CHECK-NEXT: "tfl.hard_swish"(%arg0)
func.func @fine(%q: !in) -> !fine {
  %x = "quantization.dcast"(%q) : (!in) -> !x
  %three = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %six = "tf.Const"() {value = dense<6.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.AddV2"(%x, %three) : (!x, tensor<f32>) -> !x
  %1 = "tf.Relu6"(%0) : (!x) -> !x
  %2 = "tf.Mul"(%x, %1) : (!x, !x) -> !x
  %y = "tf.RealDiv"(%2, %six) : (!x, tensor<f32>) -> !x
  %r = "quantization.qcast"(%y) : (!x) -> !fine
  return %r : !fine
}
