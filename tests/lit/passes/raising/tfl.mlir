// RUN: conv-opt %s --backprop-to-conv | filecheck %s
// RUN: conv-opt %s --backprop-to-conv | conv-opt - --to-tflite | filecheck %s --check-prefix=BACK

!x = tensor<1x2x2x2x!quant.uniform<i8:f32, 0.5:3>>
!w = tensor<1x1x1x4x!quant.uniform<i8:f32:3, {1.0, 2.0, 3.0, 4.0}>>
!y = tensor<1x2x2x4x!quant.uniform<i8:f32, 0.25>>
!s = tensor<1x1x4x!quant.uniform<i8:f32, 0.125>>

// A quantized op is a float op between casts. The filter keeps its integers and its scales.
// CHECK-LABEL: func.func @quantized
// CHECK: "quantization.dcast"(%arg0)
// CHECK: dense<{{.*}}[1, 2], [3, 4]{{.*}}> : tensor<1x1x2x2xi8>
// CHECK: "quantization.scast"{{.*}}i8:f32:{2:1, 3:1}
// CHECK: "tf.DepthwiseConv2dNative"
// CHECK-NEXT: "tf.Relu6"
// CHECK-NEXT: "quantization.qcast"
// BACK-LABEL: func.func @quantized
// BACK: "tfl.depthwise_conv_2d"(%arg0
// BACK-NEXT: "tfl.prelu"
// BACK-NEXT: return
func.func @quantized(%x: !x) -> !y {
  %w = "tfl.pseudo_qconst"() {qtype = !w, value = dense<[[[[1, 2, 3, 4]]]]> : tensor<1x1x1x4xi8>} : () -> !w
  %s = "tfl.pseudo_qconst"() {qtype = !s, value = dense<[[[1, 2, 3, 4]]]> : tensor<1x1x4xi8>} : () -> !s
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.depthwise_conv_2d"(%x, %w, %none) {depth_multiplier = 2 : i32, dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "RELU6", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (!x, !w, none) -> !y
  %1 = "tfl.prelu"(%0, %s) : (!y, !s) -> !y
  return %1 : !y
}

// CHECK-LABEL: func.func @halves
// CHECK: dense<{{.*}}> : tensor<3x2xf16>
// CHECK-NEXT: "tf.Cast"
// CHECK-NEXT: "tf.MatMul"
// BACK-LABEL: func.func @halves
// BACK: "tfl.dequantize"
func.func @halves(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %h = "tfl.pseudo_const"() {value = dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf16>} : () -> tensor<2x3xf16>
  %w = "tfl.dequantize"(%h) : (tensor<2x3xf16>) -> tensor<2x3xf32>
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<?x3xf32>, tensor<2x3xf32>, none) -> tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}

// What only the runtime can tell stays.
// CHECK-LABEL: func.func @left_alone
// CHECK-NEXT: "tfl.custom"
// CHECK-NEXT: tfl.add{{.*}}"SIGN_BIT"
// CHECK-NEXT: return
func.func @left_alone(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tfl.custom"(%x) {custom_code = "Warp", custom_option = #tfl<const_bytes : "0x">} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = tfl.add %0, %x {fused_activation_function = "SIGN_BIT"} : tensor<2xf32>
  return %1 : tensor<2xf32>
}
