// RUN: conv-opt %s -quant-add-quantization-unit-loc -quant-add-quantization-unit-loc -quant-lift-quantizable-spots-as-functions=skip=b$ -mlir-print-debuginfo -mlir-print-local-scope | filecheck %s

// CHECK-LABEL: func.func @f(
// CHECK-NEXT: with_relu_fn_1}> {_tfl{{.*}} loc(callsite("a@f"("MatMul") at "QuantizationUnit(\0A\06MatMul\12\01a\1A\01f)"))
// CHECK-NEXT: matmul_fn_3}> : {{.*}} loc(callsite("b@g"("MatMul") at "QuantizationUnit(\0A\06MatMul\12\01b\1A\01g)"))
// CHECK-NEXT: matmul_fn_2}> {_tfl{{.*}} at "QuantizationUnit(\0A\06MatMul\12\82\010123{{[0-9]+}}\1A\01f)"))
// CHECK-NEXT: matmul_fn_1}> {_tfl{{.*}} loc("plain")
// CHECK: "tf.Relu"{{.*}} loc(fused["Relu:", "act"])
!m = tensor<2x2xf32>
func.func @f(%x: !m, %w: !m) -> !m {
  %0 = "tf.MatMul"(%x, %w) : (!m, !m) -> !m loc(fused["MatMul:", "a"])
  %1 = "tf.Relu"(%0) : (!m) -> !m loc(fused["Relu:", "act"])
  %2 = "tf.MatMul"(%1, %w) : (!m, !m) -> !m loc(fused["MatMul:", callsite("b@g" at "net.py":3:1)])
  %3 = "tf.MatMul"(%2, %w) : (!m, !m) -> !m loc(fused["MatMul:", "0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789"])
  %4 = "tf.MatMul"(%3, %w) : (!m, !m) -> !m loc("plain")
  return %4 : !m
}
