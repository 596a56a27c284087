// RUN: conv-opt %s --backprop-to-conv | filecheck %s
// RUN: conv-opt %s --backprop-to-conv=target=mhlo | filecheck %s --check-prefix=MHLO

// MHLO-NOT: stablehlo
// MHLO: "mhlo.reverse"(%arg0) <{dimensions = dense<[0, 1]> : tensor<2xi64>}>
// MHLO-NEXT: mhlo.convolution(%arg1, %0)
// MHLO: mhlo.constant dense<{{\[\[\[\[}}4]], {{\[\[}}3]]]
// MHLO-NOT: stablehlo

// CHECK-LABEL: @same(
// CHECK-NEXT: %0 = stablehlo.reverse %arg0, dims = [0, 1] : tensor<3x4x3x5xf32>
// CHECK-NEXT: %1 = stablehlo.convolution(%arg1, %0) dim_numbers = [b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f]
// CHECK-SAME{LITERAL}: window = {stride = [1, 1], pad = [[2, 1], [3, 2]], lhs_dilate = [2, 3], rhs_dilate = [1, 1]}
// CHECK-NEXT: return %1
func.func @same(%w: tensor<3x4x3x5xf32>, %g: tensor<2x4x3x5xf32>) -> tensor<2x8x9x3xf32> {
  %sizes = "tf.Const"() {value = dense<[2, 8, 9, 3]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 3, 1]} : (tensor<4xi32>, tensor<3x4x3x5xf32>, tensor<2x4x3x5xf32>) -> tensor<2x8x9x3xf32>
  return %0 : tensor<2x8x9x3xf32>
}

// CHECK-LABEL: @negative_padding(
// CHECK: dim_numbers = [b, f, 0, 1]x[0, 1, o, i]->[b, f, 0, 1]
// CHECK-SAME{LITERAL}: pad = [[-3, -1], [2, 2]], lhs_dilate = [2, 1], rhs_dilate = [1, 2]
func.func @negative_padding(%w: tensor<2x2x3x5xf32>, %g: tensor<1x5x5x5xf32>) -> tensor<1x3x4x7xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 3, 4, 7]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {data_format = "NCHW", dilations = [1, 1, 1, 2], explicit_paddings = [0, 0, 0, 0, 4, 3, 0, 0], padding = "EXPLICIT", strides = [1, 1, 2, 1]} : (tensor<4xi32>, tensor<2x2x3x5xf32>, tensor<1x5x5x5xf32>) -> tensor<1x3x4x7xf32>
  return %0 : tensor<1x3x4x7xf32>
}

// CHECK-LABEL: @depthwise(
// CHECK-NEXT: stablehlo.reverse %arg0
// CHECK-NEXT: feature_group_count = 3
func.func @depthwise(%w: tensor<2x2x3x2xf32>, %g: tensor<1x3x3x6xf32>) -> tensor<1x6x6x3xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 6, 6, 3]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.DepthwiseConv2dNativeBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x3x2xf32>, tensor<1x3x3x6xf32>) -> tensor<1x6x6x3xf32>
  return %0 : tensor<1x6x6x3xf32>
}

// CHECK-LABEL: @volume(
// CHECK-NEXT: dims = [0, 1, 2]
// CHECK-NEXT: lhs_dilate = [2, 2, 1]
func.func @volume(%w: tensor<2x2x1x2x5xf32>, %g: tensor<1x2x3x3x5xf32>) -> tensor<1x4x6x3x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 4, 6, 3, 2]> : tensor<5xi32>} : () -> tensor<5xi32>
  %0 = "tf.Conv3DBackpropInputV2"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1, 1]} : (tensor<5xi32>, tensor<2x2x1x2x5xf32>, tensor<1x2x3x3x5xf32>) -> tensor<1x4x6x3x2xf32>
  return %0 : tensor<1x4x6x3x2xf32>
}

// One gradient fits two sizes. The filter is reversed now, and only once.
// CHECK-LABEL: @constant_filter(
// CHECK-NEXT{LITERAL}: %c = stablehlo.constant dense<[[[[4]], [[3]]], [[[2]], [[1]]]]>
// CHECK-NEXT: stablehlo.convolution(%arg0, %c)
// CHECK-SAME{LITERAL}: pad = [[1, 0], [1, 0]]
// CHECK-NEXT: stablehlo.convolution(%arg0, %c)
// CHECK-SAME{LITERAL}: pad = [[1, 1], [1, 1]]
// CHECK-NEXT: return
func.func @constant_filter(%g: tensor<1x3x3x1xi32>) -> (tensor<1x5x5x1xi32>, tensor<1x6x6x1xi32>) {
  %weights = "tf.Const"() {value = dense<[[[[1]], [[2]]], [[[3]], [[4]]]]> : tensor<2x2x1x1xi32>} : () -> tensor<2x2x1x1xi32>
  %w = "tf.Identity"(%weights) : (tensor<2x2x1x1xi32>) -> tensor<2x2x1x1xi32>
  %odd = "tf.Const"() {value = dense<[1, 5, 5, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %even = "tf.Const"() {value = dense<[6, 6]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Conv2DBackpropInput"(%odd, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x1x1xi32>, tensor<1x3x3x1xi32>) -> tensor<1x5x5x1xi32>
  %1 = "tf.Conv2DBackpropInput"(%even, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<2xi32>, tensor<2x2x1x1xi32>, tensor<1x3x3x1xi32>) -> tensor<1x6x6x1xi32>
  return %0, %1 : tensor<1x5x5x1xi32>, tensor<1x6x6x1xi32>
}

// CHECK-LABEL: @dynamic_batch(
// CHECK-NEXT: stablehlo.reverse
// CHECK-NEXT: stablehlo.convolution{{.*}} -> tensor<?x10x12x3xf32>
// CHECK-NEXT: return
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

// CHECK-LABEL: @sizes_from_the_result(
// CHECK{LITERAL}: pad = [[2, 2], [2, 3]]
func.func @sizes_from_the_result(%sizes: tensor<4xi32>, %w: tensor<3x3x2x4xf32>, %g: tensor<1x3x3x4xf32>) -> tensor<1x7x8x2xf32> {
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x4xf32>, tensor<1x3x3x4xf32>) -> tensor<1x7x8x2xf32>
  return %0 : tensor<1x7x8x2xf32>
}

// CHECK-LABEL: @dynamic_height(
// CHECK: stablehlo.convolution
// CHECK-SAME{LITERAL}: pad = [[2, 3], [2, 3]]
// CHECK: stablehlo.real_dynamic_slice{{.*}} -> tensor<1x?x6x2xf32>
func.func @dynamic_height(%sizes: tensor<4xi32>, %w: tensor<3x3x2x4xf32>, %g: tensor<1x?x3x4xf32>) -> tensor<1x?x6x2xf32> {
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x4xf32>, tensor<1x?x3x4xf32>) -> tensor<1x?x6x2xf32>
  return %0 : tensor<1x?x6x2xf32>
}

// CHECK-LABEL: @unranked_result(
// CHECK: stablehlo.convolution{{.*}} -> tensor<1x4x4x2xf32>
// CHECK-NEXT: "tf.Cast"{{.*}} -> tensor<*xf32>
func.func @unranked_result(%w: tensor<2x2x2x1xf32>, %g: tensor<1x2x2x2xf32>) -> tensor<*xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 4, 4, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.DepthwiseConv2dNativeBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x2x1xf32>, tensor<1x2x2x2xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// CHECK-LABEL: @forward_stays(
// CHECK-NEXT: "tf.Conv2D"
func.func @forward_stays(%x: tensor<1x4x4x2xf32>, %w: tensor<1x1x2x3xf32>) -> tensor<1x2x2x3xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<1x4x4x2xf32>, tensor<1x1x2x3xf32>) -> tensor<1x2x2x3xf32>
  return %0 : tensor<1x2x2x3xf32>
}

// CHECK-LABEL: @sizes_from_shape_inference(
// CHECK: stablehlo.convolution{{.*}} : (tensor<1x2x2x3xf32>, tensor<2x2x5x3xf32>) -> tensor<1x4x4x5xf32>
func.func @sizes_from_shape_inference(%w: tensor<2x2x5x3xf32>, %x: tensor<1x2x2x3xf32>) -> tensor<*xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 4, 4, 5]> : tensor<4xi32>} : () -> tensor<4xi32>
  %g = "tf.Relu"(%x) : (tensor<1x2x2x3xf32>) -> tensor<*xf32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x5x3xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
