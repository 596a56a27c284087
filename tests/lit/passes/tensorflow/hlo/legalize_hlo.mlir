// RUN: conv-opt %s -tf-legalize-hlo --report=json 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=REPORT < %t

// CHECK-LABEL: @same(
// CHECK-NEXT: %0 = "tf.Conv2D"(%arg0, %arg1) <{data_format = "NHWC", dilations = [1, 1, 2, 1], explicit_paddings = [], padding = "SAME", strides = [1, 2, 1, 1], use_cudnn_on_gpu = true}>
// CHECK-NEXT: return %0
func.func @same(%x: tensor<1x7x9x2xf32>, %w: tensor<3x3x2x5xf32>) -> tensor<1x4x9x5xf32> {
  %0 = mhlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 1], pad = [[1, 1], [2, 2]], rhs_dilate = [1, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x7x9x2xf32>, tensor<3x3x2x5xf32>) -> tensor<1x4x9x5xf32>
  return %0 : tensor<1x4x9x5xf32>
}

// CHECK-LABEL: @channels_first(
// CHECK: %0 = "tf.Transpose"(%arg0, {{.*}} -> tensor<?x7x9x2xf32>
// CHECK: %1 = "tf.Transpose"(%arg1, {{.*}} -> tensor<3x4x2x5xf32>
// CHECK-NEXT: dense<1> : tensor<1xi64>
// CHECK-NEXT: %2 = "tf.ReverseV2"(%1,
// CHECK-NEXT: %3 = "tf.Conv2D"(%0, %2) {{.*}} padding = "VALID"
// CHECK: "tf.Transpose"(%3, {{.*}} -> tensor<?x5x5x6xf32>
func.func @channels_first(%x: tensor<?x2x7x9xf32>, %w: tensor<5x2x3x4xf32>) -> tensor<?x5x5x6xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {reverse = [false, true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x2x7x9xf32>, tensor<5x2x3x4xf32>) -> tensor<?x5x5x6xf32>
  return %0 : tensor<?x5x5x6xf32>
}

// TensorFlow writes the dynamic size as the smallest i64, which its own Slice refuses.
// CHECK-LABEL: @negative_padding(
// CHECK-NEXT: dense<[0, 1, 0, 0]>
// CHECK-NEXT: dense<[-1, 6, 8, 2]>
// CHECK-NEXT: %0 = "tf.Slice"(%arg0,
// CHECK-NEXT: "tf.Conv2D"(%0, %arg1) {{.*}} explicit_paddings = [0, 0, 0, 1, 0, 0, 0, 0]
func.func @negative_padding(%x: tensor<?x7x9x2xf32>, %w: tensor<2x2x2x5xf32>) -> tensor<?x6x7x5xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[-1, 1], [0, -1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x7x9x2xf32>, tensor<2x2x2x5xf32>) -> tensor<?x6x7x5xf32>
  return %0 : tensor<?x6x7x5xf32>
}

// CHECK-LABEL: @depthwise(
// CHECK-NEXT: arith.constant dense<[2, 2, 3, 2]> : tensor<4xi64>
// CHECK-NEXT: %0 = "tf.Reshape"(%arg1,
// CHECK-NEXT: "tf.DepthwiseConv2dNative"(%arg0, %0)
func.func @depthwise(%x: tensor<1x5x5x3xf32>, %w: tensor<2x2x1x6xf32>) -> tensor<1x4x4x6xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 3 : i64} : (tensor<1x5x5x3xf32>, tensor<2x2x1x6xf32>) -> tensor<1x4x4x6xf32>
  return %0 : tensor<1x4x4x6xf32>
}

// TensorFlow calls this padding VALID, with which the op refuses a gradient of this size.
// CHECK-LABEL: @transposed(
// CHECK: %0 = "tf.ReverseV2"(%arg1,
// CHECK-NEXT: dense<[2, 6, 10, 7]> : tensor<4xi32>
// CHECK-NEXT: "tf.Conv2DBackpropInput"(%cst_0, %0, %arg0) {{.*}} padding = "SAME", strides = [1, 2, 2, 1]
func.func @transposed(%x: tensor<2x3x5x4xf32>, %w: tensor<3x3x7x4xf32>) -> tensor<2x6x10x7xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f], window = {pad = [[2, 1], [2, 1]], lhs_dilate = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x5x4xf32>, tensor<3x3x7x4xf32>) -> tensor<2x6x10x7xf32>
  return %0 : tensor<2x6x10x7xf32>
}

// CHECK-LABEL: @transposed_dynamic_batch(
// CHECK: "tf.Shape"(%arg0)
// CHECK: "tf.Pack"
// CHECK-NEXT: "tf.Conv2DBackpropInput"{{.*}} explicit_paddings = [0, 0, 0, 2, 0, 2, 0, 0]
func.func @transposed_dynamic_batch(%x: tensor<?x3x5x4xf32>, %w: tensor<3x3x4x7xf32>) -> tensor<?x5x9x7xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[2, 0], [2, 0]], lhs_dilate = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x3x5x4xf32>, tensor<3x3x4x7xf32>) -> tensor<?x5x9x7xf32>
  return %0 : tensor<?x5x9x7xf32>
}

// CHECK-LABEL: @transposed_and_cropped(
// CHECK-NOT: Backprop
// CHECK: "tf.Conv2D"
// CHECK-NEXT: "tf.DepthToSpace"
func.func @transposed_and_cropped(%x: tensor<1x5x5x4xf32>, %w: tensor<2x2x7x4xf32>) -> tensor<1x6x6x7xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f], window = {pad = [[-1, -1], [-1, -1]], lhs_dilate = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x5x4xf32>, tensor<2x2x7x4xf32>) -> tensor<1x6x6x7xf32>
  return %0 : tensor<1x6x6x7xf32>
}

// CHECK-LABEL: @constant_filter(
// CHECK-NEXT{LITERAL}: %cst = "tf.Const"() <{value = dense<[[[[1]], [[2]]]]> : tensor<1x2x1x1xi32>}>
// CHECK-NEXT: "tf.Conv2D"(%arg0, %cst)
func.func @constant_filter(%x: tensor<1x4x4x1xi32>) -> tensor<1x4x3x1xi32> {
  %flat = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %w = stablehlo.reshape %flat : (tensor<2xi32>) -> tensor<1x1x1x2xi32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[o, i, 0, 1]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x1xi32>, tensor<1x1x1x2xi32>) -> tensor<1x4x3x1xi32>
  return %0 : tensor<1x4x3x1xi32>
}

// REPORT: drops its precision_config: tf ops have none
// CHECK-LABEL: @one_dimension(
// CHECK-NEXT: arith.constant dense<[-1, 5, 2, 1]>
// CHECK: %1 = "tf.Transpose"(%0, {{.*}} -> tensor<?x5x1x2xf32>
// CHECK: %3 = "tf.Transpose"(%2, {{.*}} -> tensor<2x1x2x3xf32>
// CHECK-NEXT: %4 = "tf.Conv2D"(%1, %3)
// CHECK: %5 = "tf.Transpose"(%4, {{.*}} -> tensor<?x4x3x1xf32>
// CHECK-NEXT: arith.constant dense<[-1, 4, 3]>
// CHECK-NEXT: %6 = "tf.Reshape"(%5,
// CHECK-NEXT: return %6
func.func @one_dimension(%x: tensor<?x5x2xf32>, %w: tensor<2x2x3xf32>) -> tensor<?x4x3xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision DEFAULT>]} : (tensor<?x5x2xf32>, tensor<2x2x3xf32>) -> tensor<?x4x3xf32>
  return %0 : tensor<?x4x3xf32>
}

// The default precision is no loss.
// REPORT-NOT: precision_config
// CHECK-LABEL: @three_dimensions(
// CHECK: %0 = "tf.Pad"(%arg0, {{.*}} tensor<5x2xi64>)
// CHECK-NEXT: "tf.Conv3D"(%0, %arg1) <{data_format = "NDHWC", {{.*}} padding = "VALID"
func.func @three_dimensions(%x: tensor<1x3x4x5x2xf32>, %w: tensor<2x2x2x2x7xf32>) -> tensor<1x4x3x4x7xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, 2, f]x[0, 1, 2, i, o]->[b, 0, 1, 2, f], window = {pad = [[2, 0], [0, 0], [0, 0]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<1x3x4x5x2xf32>, tensor<2x2x2x2x7xf32>) -> tensor<1x4x3x4x7xf32>
  return %0 : tensor<1x4x3x4x7xf32>
}

// CHECK-LABEL: @depthwise_transposed(
// CHECK: "tf.Conv2DBackpropInput"{{.*}} -> tensor<1x8x10x1xf32>
// CHECK: "tf.ConcatV2"(%4, %9, %14,
func.func @depthwise_transposed(%x: tensor<1x4x5x3xf32>, %w: tensor<2x2x1x3xf32>) -> tensor<1x8x10x3xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]], lhs_dilate = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 3 : i64} : (tensor<1x4x5x3xf32>, tensor<2x2x1x3xf32>) -> tensor<1x8x10x3xf32>
  return %0 : tensor<1x8x10x3xf32>
}

// CHECK-LABEL: @depthwise_transposed_many_channels(
// CHECK: "tf.DepthwiseConv2dNativeBackpropInput"{{.*}} -> tensor<1x8x10x96xf32>
func.func @depthwise_transposed_many_channels(%x: tensor<1x4x5x96xf32>, %w: tensor<2x2x1x96xf32>) -> tensor<1x8x10x96xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]], lhs_dilate = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 96 : i64} : (tensor<1x4x5x96xf32>, tensor<2x2x1x96xf32>) -> tensor<1x8x10x96xf32>
  return %0 : tensor<1x8x10x96xf32>
}

// REPORT: "reason": "is a 1-D convolution with a dynamic size other than the batch"
// CHECK-LABEL: @dynamic_length(
// CHECK-NEXT: stablehlo.convolution(%arg0, %arg1)
func.func @dynamic_length(%x: tensor<1x?x2xf32>, %w: tensor<2x2x3xf32>) -> tensor<1x?x3xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x?x2xf32>, tensor<2x2x3xf32>) -> tensor<1x?x3xf32>
  return %0 : tensor<1x?x3xf32>
}

// REPORT: "reason": "has batch groups"
// CHECK-LABEL: @batch_groups(
// CHECK-NEXT: stablehlo.convolution(%arg0, %arg1)
func.func @batch_groups(%x: tensor<2x3x3x2xf32>, %w: tensor<2x2x2x4xf32>) -> tensor<1x2x2x4xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 2 : i64, feature_group_count = 1 : i64} : (tensor<2x3x3x2xf32>, tensor<2x2x2x4xf32>) -> tensor<1x2x2x4xf32>
  return %0 : tensor<1x2x2x4xf32>
}

// REPORT: "reason": "has element types that tf.Conv2D does not take"
// CHECK-LABEL: @wider_result(
// CHECK-NEXT: stablehlo.convolution(%arg0, %arg1)
func.func @wider_result(%x: tensor<1x3x3x2xi8>, %w: tensor<2x2x2x4xi8>) -> tensor<1x2x2x4xi32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x3x2xi8>, tensor<2x2x2x4xi8>) -> tensor<1x2x2x4xi32>
  return %0 : tensor<1x2x2x4xi32>
}

// REPORT: "reason": "is a transposed convolution with a dynamic height or width"
// CHECK-LABEL: @dynamic_height(
// CHECK-NEXT: stablehlo.convolution(%arg0, %arg1)
func.func @dynamic_height(%x: tensor<1x2x?x3xf32>, %w: tensor<2x2x2x4xf32>) -> tensor<1x?x4x4xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[0, 1, i, o]->[b, 0, 1, f], window = {lhs_dilate = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x2x?x3xf32>, tensor<2x2x2x4xf32>) -> tensor<1x?x4x4xf32>
  return %0 : tensor<1x?x4x4xf32>
}

// CHECK-LABEL: @one_channel(
// CHECK-NEXT: "tf.DepthwiseConv2dNative"(%arg0, %arg1)
func.func @one_channel(%x: tensor<1x3x3x1xf32>, %w: tensor<2x2x1x4xf32>) -> tensor<1x2x2x4xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x3x1xf32>, tensor<2x2x1x4xf32>) -> tensor<1x2x2x4xf32>
  return %0 : tensor<1x2x2x4xf32>
}

// The depthwise op takes only floats.
// CHECK-LABEL: @integer_depthwise(
// CHECK-NEXT: "tf.Conv2D"(%arg0, %arg1)
func.func @integer_depthwise(%x: tensor<1x3x3x2xi32>, %w: tensor<2x2x1x4xi32>) -> tensor<1x2x2x4xi32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x3x3x2xi32>, tensor<2x2x1x4xi32>) -> tensor<1x2x2x4xi32>
  return %0 : tensor<1x2x2x4xi32>
}
