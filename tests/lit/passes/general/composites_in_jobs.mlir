// RUN: conv-opt %s --load %examples/new_conv2d.py --quantize=mode=weights | filecheck %s --check-prefix=TF
// RUN: conv-opt %s --load %examples/new_conv2d.py --cluster | filecheck %s --check-prefix=TF
// RUN: conv-opt %s --load %examples/new_conv2d.py --to-stablehlo | filecheck %s --check-prefix=HLO
// RUN: conv-opt %s --load %examples/new_conv2d.py --to-iree | filecheck %s --check-prefix=HLO
// RUN: conv-opt %s --load %examples/new_conv2d.py --to-linalg | filecheck %s --check-prefix=LINALG
// RUN: conv-opt %s --load %examples/new_conv2d.py --to-tflite | filecheck %s --check-prefix=TFL
// RUN: conv-opt %s --load %examples/new_conv2d.py --to-onnx | filecheck %s --check-prefix=ONNX

// These jobs work on the body of an op that is written in Python.
// TF: "tf.Conv2D"
// TF: "tf.Tanh"
// HLO: stablehlo.{{convolution|dot_general}}
// HLO: stablehlo.add
// LINALG: linalg.conv_2d
// TFL: tfl.conv_2d
// TFL: tfl.tanh
// ONNX: "Conv"
// ONNX: "Tanh"
func.func @main(%x: tensor<1x4x4x2xf32>, %b: tensor<2xf32>) -> tensor<1x4x4x2xf32> {
  %w = "tf.Const"() {value = dense<0.5> : tensor<1x1x2x2xf32>} : () -> tensor<1x1x2x2xf32>
  %0 = "tf.NewConv2D"(%x, %w, %b) {act = "TANH", dilation_h = 1, dilation_w = 1, padding = "SAME", stride_h = 1, stride_w = 1} : (tensor<1x4x4x2xf32>, tensor<1x1x2x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  return %0 : tensor<1x4x4x2xf32>
}
