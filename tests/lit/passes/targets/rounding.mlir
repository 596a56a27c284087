// RUN: conv-opt %s --to-onnx | filecheck %s --check-prefix=ONNX
// RUN: conv-opt %s --to-tflite | filecheck %s --check-prefix=LITERT

!x = tensor<1x2x2x2xf32>
!wide = tensor<1x2x2x2x!quant.uniform<i16:f32, 0.5:3>>
!narrow = tensor<1x2x2x2x!quant.uniform<i8<-7:7>:f32, 0.5>>

// The layers differ in layout, and a transpose is cheapest between two casts.
// ONNX: "Round"
// ONNX: "QuantizeLinear"
// LITERT: tfl.round
// LITERT: tfl.minimum
// LITERT: tfl.quantize
func.func @main(%x: !x, %w: tensor<1x1x2x2xf32>) -> (!x, !x) {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<1x1x2x2xf32>) -> !x
  %1 = "quantization.qcast"(%0) : (!x) -> !wide
  %2 = "quantization.dcast"(%1) : (!wide) -> !x
  %3 = "tf.Conv2D"(%2, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<1x1x2x2xf32>) -> !x
  %4 = "quantization.qcast"(%3) : (!x) -> !narrow
  %5 = "quantization.dcast"(%4) : (!narrow) -> !x
  return %2, %5 : !x, !x
}
