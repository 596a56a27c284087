// RUN: conv-opt %s --lift-convs | filecheck %s
// RUN: conv-opt %s --to-nchw | filecheck %s
// RUN: conv-opt %s --to-nhwc | filecheck %s
// RUN: conv-opt %s --backprop-to-conv | filecheck %s
// RUN: conv-opt %s --quantize=mode=weights | filecheck %s
// RUN: conv-opt %s --cluster | filecheck %s
// RUN: conv-opt %s --gradients | filecheck %s
// RUN: conv-opt %s --to-stablehlo | filecheck %s
// RUN: conv-opt %s --to-iree | filecheck %s
// RUN: conv-opt %s --to-onnx | filecheck %s
// RUN: conv-opt %s --to-tflite | filecheck %s --check-prefix=KEPT

// Every job raises builtins, except the one that wants them.
// CHECK-NOT: tfl.
// CHECK: {{tf.Sigmoid|onnx.node|stablehlo.logistic}}
// CHECK-NOT: tfl.
// KEPT: tfl.logistic
// KEPT: tfl.l2_normalization
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = "tfl.logistic"(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = "tfl.l2_normalization"(%0) {fused_activation_function = "NONE"} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}
