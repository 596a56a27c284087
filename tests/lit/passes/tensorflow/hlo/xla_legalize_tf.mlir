// RUN: conv-opt %s '-xla-legalize-tf=legalize-chlo=false device-type=XLA_CPU_JIT' | filecheck %s

// CHECK-LABEL: @grouped(
// CHECK-NEXT{LITERAL}: %0 = mhlo.convolution(%arg0, %arg1) dim_numbers = [b, f, 0, 1]x[0, 1, i, o]->[b, f, 0, 1], window = {stride = [2, 3], pad = [[0, 1], [0, 1]], rhs_dilate = [1, 1]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64, precision_config = [#mhlo<precision DEFAULT>, #mhlo<precision DEFAULT>]} : (tensor<?x6x8x9xf32>, tensor<3x4x3x4xf32>) -> tensor<?x4x4x3xf32>
func.func @grouped(%x: tensor<?x6x8x9xf32>, %w: tensor<3x4x3x4xf32>) -> tensor<?x4x4x3xf32> {
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 2, 3]} : (tensor<?x6x8x9xf32>, tensor<3x4x3x4xf32>) -> tensor<?x4x4x3xf32>
  return %0 : tensor<?x4x4x3xf32>
}

// CHECK-LABEL: @depthwise(
// CHECK-NEXT: %0 = mhlo.reshape %arg1 : (tensor<3x3x5x2xf32>) -> tensor<3x3x1x10xf32>
// CHECK-NEXT: mhlo.convolution(%arg0, %0) {{.*}} feature_group_count = 5
func.func @depthwise(%x: tensor<1x7x7x5xf32>, %w: tensor<3x3x5x2xf32>) -> tensor<1x3x3x10xf32> {
  %0 = "tf.DepthwiseConv2dNative"(%x, %w) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<1x7x7x5xf32>, tensor<3x3x5x2xf32>) -> tensor<1x3x3x10xf32>
  return %0 : tensor<1x3x3x10xf32>
}

// CHECK-LABEL: @grouped_backprop_input(
// CHECK-NEXT: %0 = mhlo.constant dense<[2, 8, 9, 6]> : tensor<4xi32>
// CHECK-NEXT: %1 = mhlo.reshape %arg0 : (tensor<3x4x3x10xf32>) -> tensor<3x4x3x2x5xf32>
// CHECK-NEXT: %2 = "mhlo.transpose"(%1) <{permutation = dense<[0, 1, 3, 2, 4]> : tensor<5xi64>}>
// CHECK-NEXT: %3 = mhlo.reshape %2 : (tensor<3x4x2x3x5xf32>) -> tensor<3x4x6x5xf32>
// CHECK-NEXT: %4 = "mhlo.reverse"(%3) <{dimensions = dense<[0, 1]> : tensor<2xi64>}>
// CHECK-NEXT: mhlo.convolution(%arg1, %4) dim_numbers = [b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f]
// CHECK-SAME{LITERAL}: window = {stride = [1, 1], pad = [[2, 1], [2, 1]], lhs_dilate = [2, 2], rhs_dilate = [1, 1]}
// CHECK-SAME: feature_group_count = 2
func.func @grouped_backprop_input(%w: tensor<3x4x3x10xf32>, %g: tensor<2x4x5x10xf32>) -> tensor<2x8x9x6xf32> {
  %sizes = "tf.Const"() {value = dense<[2, 8, 9, 6]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x4x3x10xf32>, tensor<2x4x5x10xf32>) -> tensor<2x8x9x6xf32>
  return %0 : tensor<2x8x9x6xf32>
}

// CHECK-LABEL: @backprop_filter(
// CHECK: dim_numbers = [f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f]
// CHECK-SAME{LITERAL}: window = {stride = [1, 1], pad = [[0, -1], [0, -1]], lhs_dilate = [1, 1], rhs_dilate = [2, 2]}
// CHECK-SAME: batch_group_count = 2
func.func @backprop_filter(%x: tensor<2x8x9x6xf32>, %g: tensor<2x3x3x10xf32>) -> tensor<3x4x3x10xf32> {
  %sizes = "tf.Const"() {value = dense<[3, 4, 3, 10]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropFilter"(%x, %sizes, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<2x8x9x6xf32>, tensor<4xi32>, tensor<2x3x3x10xf32>) -> tensor<3x4x3x10xf32>
  return %0 : tensor<3x4x3x10xf32>
}

// CHECK-LABEL: @depthwise_backprop_filter(
// CHECK: batch_group_count = 3{{.*}} -> tensor<3x3x1x6xf32>
// CHECK-NEXT: mhlo.reshape {{.*}} -> tensor<3x3x3x2xf32>
func.func @depthwise_backprop_filter(%x: tensor<2x8x8x3xf32>, %g: tensor<2x4x4x6xf32>) -> tensor<3x3x3x2xf32> {
  %sizes = "tf.Const"() {value = dense<[3, 3, 3, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.DepthwiseConv2dNativeBackpropFilter"(%x, %sizes, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<2x8x8x3xf32>, tensor<4xi32>, tensor<2x4x4x6xf32>) -> tensor<3x3x3x2xf32>
  return %0 : tensor<3x3x3x2xf32>
}

// Ops outside the convolution family stay.
// CHECK-LABEL: @dynamic_batch(
// CHECK: "tf.Pack"
// CHECK: mhlo.convolution{{.*}} -> tensor<?x10x12x3xf32>
func.func @dynamic_batch(%w: tensor<2x2x3x4xf32>, %g: tensor<?x5x6x4xf32>) -> tensor<?x10x12x3xf32> {
  %zero = "tf.Const"() {value = dense<[0]> : tensor<1xi32>} : () -> tensor<1xi32>
  %one = "tf.Const"() {value = dense<[1]> : tensor<1xi32>} : () -> tensor<1xi32>
  %height = "tf.Const"() {value = dense<10> : tensor<i32>} : () -> tensor<i32>
  %width = "tf.Const"() {value = dense<12> : tensor<i32>} : () -> tensor<i32>
  %depth = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %shape = "tf.Shape"(%g) : (tensor<?x5x6x4xf32>) -> tensor<4xi32>
  %batch = "tf.StridedSlice"(%shape, %zero, %one, %one) {shrink_axis_mask = 1} : (tensor<4xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<i32>
  %sizes = "tf.Pack"(%batch, %height, %width, %depth) : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x3x4xf32>, tensor<?x5x6x4xf32>) -> tensor<?x10x12x3xf32>
  return %0 : tensor<?x10x12x3xf32>
}

// CHECK-LABEL: @contradiction(
// CHECK: "tf.Conv2DBackpropInput"
func.func @contradiction(%w: tensor<3x3x2x5xf32>, %g: tensor<1x4x4x5xf32>) -> tensor<1x8x8x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 8, 8, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x5xf32>, tensor<1x4x4x5xf32>) -> tensor<1x8x8x2xf32>
  return %0 : tensor<1x8x8x2xf32>
}

// CHECK-LABEL: @padding_depends_on_the_size(
// CHECK-NEXT: "tf.Conv2D"
func.func @padding_depends_on_the_size(%x: tensor<1x?x8x2xf32>, %w: tensor<3x3x2x5xf32>) -> tensor<1x?x4x5xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<1x?x8x2xf32>, tensor<3x3x2x5xf32>) -> tensor<1x?x4x5xf32>
  return %0 : tensor<1x?x4x5xf32>
}
