// RUN: conv-opt %s --to-tflite | filecheck %s

!x = tensor<1x8x8x2xf32>

// CHECK-LABEL: @large(
// CHECK: "tfl.pad"
// CHECK: "tfl.depthwise_conv_2d"{{.*}}(tensor<1x10x14x2xf32>, tensor<1x3x7x2xf32>
// CHECK: "tfl.depthwise_conv_2d"{{.*}}(tensor<1x10x14x2xf32>, tensor<1x3x7x2xf32>
// CHECK: "tfl.depthwise_conv_2d"{{.*}}(tensor<1x8x14x2xf32>, tensor<1x1x7x2xf32>
// CHECK: tfl.add{{.*}}"RELU"
func.func @large(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : tensor<7x7x2x1xf32>} : () -> tensor<7x7x2x1xf32>
  %0 = "tf.DepthwiseConv2dNative"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<7x7x2x1xf32>) -> !x
  %1 = "tf.Relu"(%0) : (!x) -> !x
  return %1 : !x
}

// CHECK-LABEL: @small(
// CHECK: "tfl.depthwise_conv_2d"(%arg0
// CHECK-NEXT: return
func.func @small(%x: !x) -> !x {
  %w = "tf.Const"() {value = dense<0.5> : tensor<5x5x2x1xf32>} : () -> tensor<5x5x2x1xf32>
  %0 = "tf.DepthwiseConv2dNative"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<5x5x2x1xf32>) -> !x
  return %0 : !x
}
