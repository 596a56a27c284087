// RUN: conv-opt %s | conv-opt | filecheck %s
// RUN: conv-opt %s -mlir-print-op-generic | conv-opt -tf-shape-inference | filecheck %s --check-prefix INFER

// CHECK-LABEL: @arithmetic
func.func @arithmetic(%x: tensor<2x3xf32>, %y: tensor<3xf32>) -> tensor<2x3xf32> {
  // CHECK-NEXT: %0 = tfl.add %arg0, %arg0 {a = 1 : i32, fused_activation_function = "RELU"} : tensor<2x3xf32>
  %0 = "tfl.add"(%x, %x) {a = 1 : i32, fused_activation_function = "RELU"} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %1 = tfl.mul(%0, %arg1) <{fused_activation_function = "NONE"}> {a} : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %1 = tfl.mul(%0, %y) {a, fused_activation_function = "NONE"} : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %2 = "tfl.pseudo_const"() <{value = dense<2.000000e+00> : tensor<2x3xf32>}> : () -> tensor<2x3xf32>
  %2 = "tfl.pseudo_const"() {value = dense<2.0> : tensor<2x3xf32>} : () -> tensor<2x3xf32>
  // CHECK-NEXT: %3 = tfl.div %1, %2 {fused_activation_function = "NONE"} : tensor<2x3xf32>
  %3 = tfl.div %1, %2 {fused_activation_function = "NONE"} : tensor<2x3xf32>
  return %3 : tensor<2x3xf32>
}

// CHECK-LABEL: @convolutions
// INFER-LABEL: @convolutions
func.func @convolutions(%x: tensor<1x9x7x3xf32>, %w: tensor<4x3x2x3xf32>, %d: tensor<1x3x3x8xf32>, %t: tensor<5x3x3x8xf32>) -> tensor<*xf32> {
  // CHECK: "tfl.no_value"() <{value}> : () -> none
  %none = "tfl.no_value"() {value} : () -> none
  // INFER: "tfl.conv_2d"{{.*}} -> tensor<1x4x3x4xf32>
  %0 = "tfl.conv_2d"(%x, %w, %none) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "VALID", stride_h = 2 : i32, stride_w = 2 : i32} : (tensor<1x9x7x3xf32>, tensor<4x3x2x3xf32>, none) -> tensor<*xf32>
  // INFER: "tfl.depthwise_conv_2d"{{.*}} -> tensor<1x4x3x8xf32>
  %1 = "tfl.depthwise_conv_2d"(%0, %d, %none) {depth_multiplier = 2 : i32, dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<*xf32>, tensor<1x3x3x8xf32>, none) -> tensor<*xf32>
  %sizes = arith.constant dense<[1, 8, 5, 5]> : tensor<4xi32>
  // INFER: "tfl.transpose_conv"{{.*}} -> tensor<1x8x5x5xf32>
  %2 = "tfl.transpose_conv"(%sizes, %t, %1, %none) {fused_activation_function = "NONE", padding = "SAME", stride_h = 2 : i32, stride_w = 2 : i32} : (tensor<4xi32>, tensor<5x3x3x8xf32>, tensor<*xf32>, none) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// CHECK-LABEL: @regions
func.func @regions(%x: tensor<2xf32>, %go: tensor<i1>) -> tensor<2xf32> {
  // CHECK-NEXT: %0:2 = "tfl.while"(%arg0, %arg1) <{is_stateless = true}> ({
  %0:2 = "tfl.while"(%x, %go) ({
  ^bb0(%y: tensor<2xf32>, %more: tensor<i1>):
    "tfl.yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%y: tensor<2xf32>, %more: tensor<i1>):
    // CHECK: %1 = "tfl.if"(%arg3) ({
    %1 = "tfl.if"(%more) ({
      // CHECK-NEXT: "tfl.custom"(%arg2) <{custom_code = "Mine", custom_option = #tfl<const_bytes : "0x01FF">}>
      %2 = "tfl.custom"(%y) {custom_code = "Mine", custom_option = #tfl<const_bytes : "0x01ff">} : (tensor<2xf32>) -> tensor<2xf32>
      "tfl.yield"(%2) : (tensor<2xf32>) -> ()
    }, {
      "tfl.yield"(%x) : (tensor<2xf32>) -> ()
    }) : (tensor<i1>) -> tensor<2xf32>
    "tfl.yield"(%1, %more) : (tensor<2xf32>, tensor<i1>) -> ()
  }) {is_stateless = true} : (tensor<2xf32>, tensor<i1>) -> (tensor<2xf32>, tensor<i1>)
  return %0#0 : tensor<2xf32>
}

// CHECK-LABEL: @quantized
func.func @quantized(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  // CHECK-NEXT: "tfl.quantize"(%arg0) <{qtype = tensor<2x!quant.uniform<u8:f32, 5.000000e-01:7>>}>
  %0 = "tfl.quantize"(%x) {qtype = tensor<2x!quant.uniform<u8:f32, 0.5:7>>} : (tensor<2xf32>) -> tensor<2x!quant.uniform<u8:f32, 0.5:7>>
  %1 = "tfl.dequantize"(%0) : (tensor<2x!quant.uniform<u8:f32, 0.5:7>>) -> tensor<2xf32>
  // CHECK: "tfl.pseudo_qconst"() <{qtype = tensor<2x!quant.uniform<i8<-127:127>:f32:0, {5.000000e-01,2.000000e+00}>>, value = dense<[3, -4]> : tensor<2xi8>}>
  %2 = "tfl.pseudo_qconst"() {qtype = tensor<2x!quant.uniform<i8<-127:127>:f32:0, {0.5, 2.0}>>, value = dense<[3, -4]> : tensor<2xi8>} : () -> tensor<2x!quant.uniform<i8<-127:127>:f32:0, {0.5, 2.0}>>
  %3 = "tfl.dequantize"(%2) : (tensor<2x!quant.uniform<i8<-127:127>:f32:0, {0.5, 2.0}>>) -> tensor<2xf32>
  return %1, %3 : tensor<2xf32>, tensor<2xf32>
}
