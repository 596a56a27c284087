// RUN: conv-opt %s --backprop-to-conv=target=tf | filecheck %s

// CHECK-LABEL: @stride_one(
// CHECK: %0 = "tf.ReverseV2"(%arg0,
// CHECK: %1 = "tf.Transpose"(%0, {{.*}} -> tensor<3x3x5x2xf32>
// CHECK-NEXT: %2 = "tf.Conv2D"(%arg1, %1) {{.*}} explicit_paddings = [0, 0, 2, 2, 2, 2, 0, 0]
// CHECK-NEXT: return %2
func.func @stride_one(%w: tensor<3x3x2x5xf32>, %g: tensor<1x4x5x5xf32>) -> tensor<1x6x7x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 6, 7, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<4xi32>, tensor<3x3x2x5xf32>, tensor<1x4x5x5xf32>) -> tensor<1x6x7x2xf32>
  return %0 : tensor<1x6x7x2xf32>
}

// CHECK-LABEL: @a_convolution_per_phase(
// CHECK: "tf.Conv2D"{{.*}} tensor<1x2x5x2xf32>) -> tensor<1x4x4x2xf32>
// CHECK: "tf.Conv2D"{{.*}} tensor<1x1x5x2xf32>) -> tensor<1x4x4x2xf32>
// CHECK: "tf.Conv2D"{{.*}} tensor<2x2x5x2xf32>) -> tensor<1x4x4x2xf32>
// CHECK: "tf.Conv2D"{{.*}} tensor<2x1x5x2xf32>) -> tensor<1x4x4x2xf32>
// CHECK: "tf.ConcatV2"{{.*}} -> tensor<1x4x4x8xf32>
// CHECK-NEXT: "tf.DepthToSpace"{{.*}} -> tensor<1x8x8x2xf32>
// CHECK: "tf.Slice"{{.*}} -> tensor<1x7x8x2xf32>
func.func @a_convolution_per_phase(%w: tensor<3x3x2x5xf32>, %g: tensor<1x4x4x5xf32>) -> tensor<1x7x8x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 7, 8, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x5xf32>, tensor<1x4x4x5xf32>) -> tensor<1x7x8x2xf32>
  return %0 : tensor<1x7x8x2xf32>
}

// The stride divides the filter, so all phases share one convolution.
// CHECK-LABEL: @dynamic_batch(
// CHECK-NOT: tf.Shape
// CHECK: "tf.Conv2D"{{.*}} tensor<1x1x4x12xf32>) -> tensor<?x5x6x12xf32>
// CHECK-NEXT: "tf.DepthToSpace"{{.*}} -> tensor<?x10x12x3xf32>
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

// CHECK-LABEL: @phases_without_taps(
// CHECK: %1 = "tf.Conv2D"
// CHECK-NEXT: %2 = "tf.ZerosLike"(%1)
// CHECK: "tf.ConcatV2"(%1, %2, %2, %2,
// CHECK-NEXT: "tf.DepthToSpace"{{.*}} data_format = "NCHW"
func.func @phases_without_taps(%w: tensor<1x1x2x5xf32>, %g: tensor<1x5x3x3xf32>) -> tensor<1x2x6x6xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 2, 6, 6]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 2, 2]} : (tensor<4xi32>, tensor<1x1x2x5xf32>, tensor<1x5x3x3xf32>) -> tensor<1x2x6x6xf32>
  return %0 : tensor<1x2x6x6xf32>
}

// CHECK-LABEL: @unequal_strides(
// CHECK: "tf.Conv2D"{{.*}} -> tensor<2x4x5x36xf32>
// CHECK: "tf.Reshape"{{.*}} -> tensor<2x4x5x2x3x6xf32>
// CHECK: "tf.Transpose"{{.*}} -> tensor<2x4x2x5x3x6xf32>
// CHECK: "tf.Reshape"{{.*}} -> tensor<2x8x15x6xf32>
func.func @unequal_strides(%w: tensor<2x3x6x7xf32>, %g: tensor<2x4x5x7xf32>) -> tensor<2x8x15x6xf32> {
  %sizes = "tf.Const"() {value = dense<[2, 8, 15, 6]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 3, 1]} : (tensor<4xi32>, tensor<2x3x6x7xf32>, tensor<2x4x5x7xf32>) -> tensor<2x8x15x6xf32>
  return %0 : tensor<2x8x15x6xf32>
}

// CHECK-LABEL: @depthwise(
// CHECK-COUNT-4: "tf.DepthwiseConv2dNative"(%arg1,
// CHECK: "tf.DepthToSpace"
func.func @depthwise(%w: tensor<2x2x3x1xf32>, %g: tensor<1x3x3x3xf32>) -> tensor<1x6x6x3xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 6, 6, 3]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.DepthwiseConv2dNativeBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x3x1xf32>, tensor<1x3x3x3xf32>) -> tensor<1x6x6x3xf32>
  return %0 : tensor<1x6x6x3xf32>
}

// CHECK-LABEL: @constant_filter(
// CHECK-NEXT{LITERAL}: %cst = "tf.Const"() <{value = dense<[[[[1, 2, 3, 4]]]]>
// CHECK-NEXT: "tf.Conv2D"(%arg0, %cst)
// CHECK: "tf.Conv2D"(%arg0, %cst)
func.func @constant_filter(%g: tensor<1x3x3x1xi32>) -> (tensor<1x5x5x1xi32>, tensor<1x6x6x1xi32>) {
  %weights = "tf.Const"() {value = dense<[[[[1]], [[2]]], [[[3]], [[4]]]]> : tensor<2x2x1x1xi32>} : () -> tensor<2x2x1x1xi32>
  %w = "tf.Identity"(%weights) : (tensor<2x2x1x1xi32>) -> tensor<2x2x1x1xi32>
  %odd = "tf.Const"() {value = dense<[1, 5, 5, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %even = "tf.Const"() {value = dense<[6, 6]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Conv2DBackpropInput"(%odd, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x1x1xi32>, tensor<1x3x3x1xi32>) -> tensor<1x5x5x1xi32>
  %1 = "tf.Conv2DBackpropInput"(%even, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<2xi32>, tensor<2x2x1x1xi32>, tensor<1x3x3x1xi32>) -> tensor<1x6x6x1xi32>
  return %0, %1 : tensor<1x5x5x1xi32>, tensor<1x6x6x1xi32>
}
