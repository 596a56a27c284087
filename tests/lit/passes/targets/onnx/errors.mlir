// RUN: conv-opt %s --to-onnx --verify-diagnostics

!m = tensor<2x2xf32>
!x = tensor<1x4x4x1xf64>

func.func @main(%m: !m, %x: !x) -> (!m, !x) {
  // expected-error @+1 {{has no form in ONNX (2 ops)}}
  %0 = "tf.MatrixSquareRoot"(%m) : (!m) -> !m
  %1 = "tf.MatrixSquareRoot"(%0) : (!m) -> !m
  %w = "tf.Const"() {value = dense<0.5> : tensor<3x3x1x1xf64>} : () -> tensor<3x3x1x1xf64>
  // expected-error @+1 {{ONNX Runtime's Conv takes no f64}}
  %2 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<3x3x1x1xf64>) -> !x
  return %1, %2 : !m, !x
}
