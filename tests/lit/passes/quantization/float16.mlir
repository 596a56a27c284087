// RUN: conv-opt %s --quantize=mode=float16 | filecheck %s
// RUN: conv-opt %s --quantize=mode=float16 --to-tflite | filecheck %s --check-prefix=LITE

!x = tensor<1x2xf32>
!half = tensor<1x2xf16>

// CHECK-LABEL: @mixed_precision(
// CHECK:      %[[HALVES:.*]] = "tf.Const"{{.*}}tensor<2x2xf16>
// CHECK-NEXT: %[[W:.*]] = "tf.Cast"(%[[HALVES]])
// CHECK-NEXT: "tf.MatMul"(%arg0, %[[W]])
// LITE-LABEL: @mixed_precision(
// LITE:      dense<{{\[\[}}1.000000e+00, 3.000000e+00], [2.000000e+00, 4.000000e+00]]> : tensor<2x2xf16>
// LITE:      %[[W:.*]] = "tfl.dequantize"
// LITE:      "tfl.fully_connected"(%arg0, %[[W]],
func.func @mixed_precision(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf16>} : () -> tensor<2x2xf16>
  %0 = "tf.Cast"(%x) : (!x) -> !half
  %1 = "tf.MatMul"(%0, %w) : (!half, tensor<2x2xf16>) -> !half
  %2 = "tf.Cast"(%1) : (!half) -> !x
  return %2 : !x
}

// CHECK-LABEL: @too_large(
// CHECK-NOT:  f16
// CHECK:      return
func.func @too_large(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<[[1.0, 2.0], [3.0, 70000.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %0 = "tf.MatMul"(%x, %w) : (!x, tensor<2x2xf32>) -> !x
  return %0 : !x
}
