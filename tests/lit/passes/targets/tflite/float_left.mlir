// RUN: not conv-opt %s --to-tflite 2>&1 | filecheck %s

!x = tensor<4xf32>
!q = tensor<4x!quant.uniform<i8:f32, 0.5>>

// CHECK: error: 'tfl.div' op has no integer form in layer 'ratio': {{.*}}; io=float keeps it in float
func.func @main(%a: !q, %b: !q) -> !q attributes {conv_opt.integers_only} {
  %x = "quantization.dcast"(%a) : (!q) -> !x
  %y = "quantization.dcast"(%b) : (!q) -> !x
  %0 = "tf.RealDiv"(%x, %y) : (!x, !x) -> !x loc("ratio")
  %1 = "quantization.qcast"(%0) : (!x) -> !q
  return %1 : !q
}
