// RUN: conv-opt %s -tfl-prepare-tf --report=json 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix WHY < %t
// RUN: conv-opt %s -tfl-prepare-tf=allow-bf16-and-f16-type-legalization | filecheck %s --check-prefix HALF

// CHECK-LABEL: @constant_filter
// CHECK-DAG: %[[W:.*]] = arith.constant dense<{{.*}}1.000000e+00], [3.000000e+00{{.*}}2.000000e+00], [4.000000e+00{{.*}}> : tensor<2x1x2x1xf32>
// CHECK-DAG: %[[B:.*]] = arith.constant dense<0.000000e+00> : tensor<2xf32>
// CHECK: %0 = "tfl.conv_2d"(%arg0, %[[W]], %[[B]]) <{dilation_h_factor = 1 : i32, dilation_w_factor = 3 : i32, fused_activation_function = "NONE", padding = "SAME", stride_h = 2 : i32, stride_w = 1 : i32}>
// CHECK-NEXT: return %0
func.func @constant_filter(%x: tensor<?x6x5x1xf32>) -> tensor<?x3x5x2xf32> {
  %c = "tf.Const"() {value = dense<[[[[1.0, 2.0]], [[3.0, 4.0]]]]> : tensor<1x2x1x2xf32>} : () -> tensor<1x2x1x2xf32>
  %w = "tf.Identity"(%c) : (tensor<1x2x1x2xf32>) -> tensor<1x2x1x2xf32>
  %0 = "tf.Conv2D"(%x, %w) {dilations = [1, 1, 3, 1], padding = "SAME", strides = [1, 2, 1, 1]} : (tensor<?x6x5x1xf32>, tensor<1x2x1x2xf32>) -> tensor<?x3x5x2xf32>
  return %0 : tensor<?x3x5x2xf32>
}

// CHECK-LABEL: @padded_depthwise
// CHECK: %[[PADS:.*]] = arith.constant dense<{{.}}[0, 0], [1, 2], [0, 3], [0, 0]]>
// CHECK: %0 = "tf.Pad"(%arg0, %[[PADS]])
// CHECK-NEXT: %1 = "tf.Reshape"(%arg1, %{{.*}} -> tensor<1x3x2x10xf32>
// CHECK-NEXT: "tfl.depthwise_conv_2d"(%0, %1, %{{.*}}depth_multiplier = 2 : i32{{.*}}padding = "VALID"
func.func @padded_depthwise(%x: tensor<1x4x4x5xf32>, %w: tensor<3x2x5x2xf32>) -> tensor<1x5x6x10xf32> {
  %0 = "tf.DepthwiseConv2dNative"(%x, %w) {explicit_paddings = [0, 0, 1, 2, 0, 3, 0, 0], padding = "EXPLICIT", strides = [1, 1, 1, 1]} : (tensor<1x4x4x5xf32>, tensor<3x2x5x2xf32>) -> tensor<1x5x6x10xf32>
  return %0 : tensor<1x5x6x10xf32>
}

// CHECK-LABEL: @atrous
// CHECK-NOT: Batch
// CHECK: "tfl.conv_2d"(%arg0, {{.*}}dilation_h_factor = 2 : i32, dilation_w_factor = 2 : i32{{.*}}"SAME"
// CHECK-NEXT: return
func.func @atrous(%x: tensor<1x6x6x2xf32>, %w: tensor<3x3x2x4xf32>) -> tensor<1x6x6x4xf32> {
  %block = "tf.Const"() {value = dense<2> : tensor<2xi32>} : () -> tensor<2xi32>
  %pads = "tf.Const"() {value = dense<2> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %crops = "tf.Const"() {value = dense<0> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %0 = "tf.SpaceToBatchND"(%x, %block, %pads) : (tensor<1x6x6x2xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<4x5x5x2xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<4x5x5x2xf32>, tensor<3x3x2x4xf32>) -> tensor<4x3x3x4xf32>
  %2 = "tf.BatchToSpaceND"(%1, %block, %crops) : (tensor<4x3x3x4xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<1x6x6x4xf32>
  return %2 : tensor<1x6x6x4xf32>
}

// CHECK-LABEL: @batch_norm
// CHECK: %0 = "tf.Mul"(%arg0, %cst
// CHECK-NEXT: %1 = "tf.AddV2"(%0, %cst
// CHECK-NEXT: return %1
func.func @batch_norm(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %c = "tf.Const"() {value = dense<[2.0, 3.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0:6 = "tf.FusedBatchNormV3"(%x, %c, %c, %c, %c) {is_training = false} : (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<*xf32>)
  return %0#0 : tensor<1x4x4x2xf32>
}

// HALF-LABEL: @half
// HALF: arith.constant dense<0.000000e+00> : tensor<2xf16>
// HALF: "tfl.conv_2d"
// CHECK-LABEL: @half
// CHECK: "tf.Conv2D"
// WHY-DAG: no convolution of its element type
func.func @half(%x: tensor<1x4x4x3xf16>, %w: tensor<1x1x3x2xf16>) -> tensor<1x4x4x2xf16> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x4x3xf16>, tensor<1x1x3x2xf16>) -> tensor<1x4x4x2xf16>
  return %0 : tensor<1x4x4x2xf16>
}

// CHECK-LABEL: @channels_first
// CHECK: "tf.Conv2D"
// WHY-DAG: run --to-nhwc first
func.func @channels_first(%x: tensor<1x3x4x4xf32>, %w: tensor<1x1x3x2xf32>) -> tensor<1x2x4x4xf32> {
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x3x4x4xf32>, tensor<1x1x3x2xf32>) -> tensor<1x2x4x4xf32>
  return %0 : tensor<1x2x4x4xf32>
}

// CHECK-LABEL: @dynamic_filter
// CHECK: "tf.Conv2D"
// WHY-DAG: its filter has a dynamic size
func.func @dynamic_filter(%x: tensor<1x4x4x3xf32>, %w: tensor<?x1x3x2xf32>) -> tensor<1x4x4x2xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x4x3xf32>, tensor<?x1x3x2xf32>) -> tensor<1x4x4x2xf32>
  return %0 : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @dynamic_channels
// CHECK: "tf.Conv2D"
// WHY-DAG: dynamic number of channels
func.func @dynamic_channels(%x: tensor<1x4x4x?xf32>, %w: tensor<1x1x3x2xf32>) -> tensor<1x4x4x2xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x4x?xf32>, tensor<1x1x3x2xf32>) -> tensor<1x4x4x2xf32>
  return %0 : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @padded_batch
// CHECK: "tf.Conv2D"
// WHY-DAG: padding on the batch or channel axis
func.func @padded_batch(%x: tensor<1x4x4x3xf32>, %w: tensor<1x1x3x2xf32>) -> tensor<?x4x4x2xf32> {
  %0 = "tf.Conv2D"(%x, %w) {explicit_paddings = [1, 0, 0, 0, 0, 0, 0, 0], padding = "EXPLICIT", strides = [1, 1, 1, 1]} : (tensor<1x4x4x3xf32>, tensor<1x1x3x2xf32>) -> tensor<?x4x4x2xf32>
  return %0 : tensor<?x4x4x2xf32>
}

// CHECK-LABEL: @huge_stride
// CHECK: "tf.Conv2D"
// WHY-DAG: too large for TFLite
func.func @huge_stride(%x: tensor<1x4x4x3xf32>, %w: tensor<1x1x3x2xf32>) -> tensor<1x1x4x2xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 5000000000, 1, 1]} : (tensor<1x4x4x3xf32>, tensor<1x1x3x2xf32>) -> tensor<1x1x4x2xf32>
  return %0 : tensor<1x1x4x2xf32>
}
