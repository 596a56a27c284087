// RUN: conv-opt %s -quant-quantize-weights | filecheck %s
// RUN: conv-opt %s -quant-lift-quantizable-spots-as-functions-drq -quant-preprocess-op -quant-prepare-quantize-drq | filecheck %s --check-prefix DRQ
// RUN: conv-opt %s -quant-lift-quantizable-spots-as-functions-drq -quant-insert-quantized-functions='quantization-method=drq target-opset=UNIFORM_QUANTIZED' \
// RUN:   -quant-quantize-composite-functions='quantization-method=drq target-opset=UNIFORM_QUANTIZED enable-per-channel-quantization' 2>%t | filecheck %s --check-prefix UNIFORM
// RUN: filecheck %s --check-prefix SUMMARY < %t

// CHECK-LABEL: @layers
// CHECK-DAG: %[[W:.*]] = "tf.Const"() <{value = dense<-127> : tensor<4x4x2x32xi8>}>
// CHECK-DAG: dense<2.500000e-01> : tensor<64xf32>
// CHECK: %[[KEPT:.*]] = "tf.Identity"(%[[W]])
// CHECK-NEXT: "tf.PartitionedCall"(%[[KEPT]]) {{.*}}f = @composite_dequantize_uniform_}>
// CHECK: func.func private @composite_dequantize_uniform_(%arg0: tensor<*xi8>) -> tensor<*xf32>
// CHECK-NEXT: dense<2.000000e+00> : tensor<f32>
// The small filter stays in float.
// DRQ-LABEL: @layers
// DRQ: "quantization.qcast"{{.*}} -> tensor<4x4x1x64x!quant.uniform<i8<-127:127>:f32, 2.000000e+00>>
// DRQ-NOT: qcast
// DRQ: f = @composite_depthwise_conv2d_fn_1_0
// DRQ: @composite_depthwise_conv2d_fn_1_0(%arg0: tensor<1x5x5x2xf32>, %arg1: tensor<4x4x1x64xf32>)
// UNIFORM-LABEL: @layers
// UNIFORM: f = @quantized_depthwise_conv2d_fn_0}> : (tensor<1x5x5x2xf32>, tensor<4x4x1x64x!tf_type.qint8>, tensor<64xf32>, tensor<64xi32>)
// UNIFORM: func.func private @quantized_matmul_fn(
// UNIFORM: @quantized_depthwise_conv2d_fn_0(
// UNIFORM-NEXT: "tf.UniformQuantizedConvolutionHybrid"{{.*}}feature_group_count = 2 {{.*}}rhs_quantization_axis = 3 {{.*}}window_strides = [2, 2]
// SUMMARY: DepthwiseConv2D  1/1
// SUMMARY-NEXT: MatMul           0/1
// SUMMARY-NEXT: Conv2D           1/1
func.func @layers(%x: tensor<1x5x5x2xf32>) -> tensor<1x1x1x3xf32> {
  %w = "tf.Const"() {value = dense<-254.0> : tensor<4x4x2x32xf32>} : () -> tensor<4x4x2x32xf32>
  %b = "tf.Const"() {value = dense<0.25> : tensor<64xf32>} : () -> tensor<64xf32>
  %v = "tf.Const"() {value = dense<1.0> : tensor<1x1x64x3xf32>} : () -> tensor<1x1x64x3xf32>
  %0 = "tf.DepthwiseConv2dNative"(%x, %w) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<1x5x5x2xf32>, tensor<4x4x2x32xf32>) -> tensor<1x1x1x64xf32>
  %1 = "tf.BiasAdd"(%0, %b) : (tensor<1x1x1x64xf32>, tensor<64xf32>) -> tensor<1x1x1x64xf32>
  %2 = "tf.Conv2D"(%1, %v) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x1x1x64xf32>, tensor<1x1x64x3xf32>) -> tensor<1x1x1x3xf32>
  return %2 : tensor<1x1x1x3xf32>
}

// CHECK-LABEL: @not_finite
// CHECK-NEXT: dense<0x7F800000> : tensor<2x2xf32>
func.func @not_finite(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = "tf.Const"() {value = dense<0x7F800000> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// Of two variables of a loop, only the one that it leaves unchanged is a weight.
// CHECK-LABEL: @loop
// CHECK-DAG: dense<127> : tensor<2x2xi8>
// CHECK-DAG: dense<3.000000e+00> : tensor<2x2xbf16>
// CHECK: @composite_dequantize_uniform__(%arg0: tensor<*xi8>) -> tensor<*xbf16>
func.func @loop() -> tensor<2x2xbf16> {
  %x = "tf.Const"() {value = dense<3.0> : tensor<2x2xbf16>} : () -> tensor<2x2xbf16>
  %w = "tf.Const"() {value = dense<0.5> : tensor<2x2xbf16>} : () -> tensor<2x2xbf16>
  %0:2 = "tf.While"(%x, %w) {cond = @goes_on, body = @turn, is_stateless = true} : (tensor<2x2xbf16>, tensor<2x2xbf16>) -> (tensor<2x2xbf16>, tensor<2x2xbf16>)
  return %0#0 : tensor<2x2xbf16>
}
func.func private @goes_on(tensor<2x2xbf16>, tensor<2x2xbf16>) -> tensor<i1>
func.func private @turn(%x: tensor<2x2xbf16>, %w: tensor<2x2xbf16>) -> (tensor<2x2xbf16>, tensor<2x2xbf16>) {
  %0 = "tf.XlaSharding"(%w) {sharding = ""} : (tensor<2x2xbf16>) -> tensor<2x2xbf16>
  %1 = "tf.XlaDotV2"(%x, %0) {dimension_numbers = "\0A\01\01\12\01\00", precision_config = ""} : (tensor<2x2xbf16>, tensor<2x2xbf16>) -> tensor<2x2xbf16>
  return %1, %w : tensor<2x2xbf16>, tensor<2x2xbf16>
}
