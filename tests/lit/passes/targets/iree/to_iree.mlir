// RUN: conv-opt %s --verify-numerics --to-iree --report=json 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=REPORT < %t

// The channels join the width, four at a time.
// CHECK-LABEL: @chunks(
// CHECK: stablehlo.reshape {{.*}} (tensor<1x8x9x16xf32>) -> tensor<1x8x36x4xf32>
// CHECK: stablehlo.convolution{{.*}}stride = [1, 4]{{.*}} (tensor<1x8x36x4xf32>, tensor<3x12x4x5xf32>) -> tensor<1x6x7x5xf32>
func.func @chunks(%x: tensor<1x6x7x16xf32>, %w: tensor<3x3x16x5xf32>) -> tensor<1x6x7x5xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x6x7x16xf32>, tensor<3x3x16x5xf32>) -> tensor<1x6x7x5xf32>
  return %0 : tensor<1x6x7x5xf32>
}

// CHECK-LABEL: @channels_first(
// CHECK: stablehlo.transpose %arg0, dims = [0, 2, 3, 1]
// CHECK: stablehlo.convolution{{.*}} [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]
// CHECK: stablehlo.transpose {{.*}} dims = [0, 3, 1, 2]
func.func @channels_first(%x: tensor<1x3x6x7xf32>, %w: tensor<3x3x3x5xf32>) -> tensor<1x5x4x5xf32> {
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x3x6x7xf32>, tensor<3x3x3x5xf32>) -> tensor<1x5x4x5xf32>
  return %0 : tensor<1x5x4x5xf32>
}

// CHECK-LABEL: @panels(
// CHECK: stablehlo.concatenate {{.*}} -> tensor<1x2x2x576xf32>
// CHECK: stablehlo.dot_general {{.*}} (tensor<8x4x576xf32>, tensor<8x576x32xf32>) -> tensor<8x4x32xf32>
// CHECK-NOT: stablehlo.convolution
func.func @panels(%x: tensor<1x2x2x64xf32>) -> tensor<1x2x2x256xf32> {
  %w = "tf.Const"() {value = dense<0.5> : tensor<3x3x64x256xf32>} : () -> tensor<3x3x64x256xf32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x2x2x64xf32>, tensor<3x3x64x256xf32>) -> tensor<1x2x2x256xf32>
  return %0 : tensor<1x2x2x256xf32>
}

// CHECK-LABEL: @one_axis(
// CHECK-COUNT-3: stablehlo.convolution{{.*}} (tensor<1x7x8xi8>, tensor<1x8x5xi8>) -> tensor<1x7x5xi32>
// CHECK-NOT: stablehlo.convolution
func.func @one_axis(%x: tensor<1x9x8xi8>, %w: tensor<3x8x5xi8>) -> tensor<1x7x5xi32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1, feature_group_count = 1} : (tensor<1x9x8xi8>, tensor<3x8x5xi8>) -> tensor<1x7x5xi32>
  return %0 : tensor<1x7x5xi32>
}

// CHECK-LABEL: @planes(
// CHECK-COUNT-2: stablehlo.convolution{{.*}} (tensor<6x5x6x3xf32>, tensor<3x3x3x2xf32>) -> tensor<6x3x4x2xf32>
// CHECK-NOT: stablehlo.convolution
func.func @planes(%x: tensor<2x4x5x6x3xf32>, %w: tensor<2x3x3x3x2xf32>) -> tensor<2x3x3x4x2xf32> {
  %0 = "tf.Conv3D"(%x, %w) {padding = "VALID", strides = [1, 1, 1, 1, 1]} : (tensor<2x4x5x6x3xf32>, tensor<2x3x3x3x2xf32>) -> tensor<2x3x3x4x2xf32>
  return %0 : tensor<2x3x3x4x2xf32>
}

// CHECK-LABEL: @groups(
// CHECK-COUNT-2: stablehlo.convolution{{.*}}feature_group_count = 1 {{.*}} -> tensor<1x4x5x4xf32>
// CHECK: stablehlo.concatenate
func.func @groups(%x: tensor<1x6x7x6xf32>, %w: tensor<3x3x3x8xf32>) -> tensor<1x4x5x8xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x6x7x6xf32>, tensor<3x3x3x8xf32>) -> tensor<1x4x5x8xf32>
  return %0 : tensor<1x4x5x8xf32>
}

// CHECK-LABEL: @transposed(
// CHECK-NOT: lhs_dilate
func.func @transposed(%g: tensor<1x4x5x3xf32>, %w: tensor<4x4x2x3xf32>) -> tensor<1x8x10x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 8, 10, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<4x4x2x3xf32>, tensor<1x4x5x3xf32>) -> tensor<1x8x10x2xf32>
  return %0 : tensor<1x8x10x2xf32>
}

// CHECK-LABEL: @dynamic_batch(
// CHECK-NOT: stablehlo.convolution
// CHECK: tensor.reshape %{{.*}}(%{{.*}}) : (tensor<?x2x3x4xf32>, tensor<2xi32>) -> tensor<?x24xf32>
func.func @dynamic_batch(%x: tensor<?x3x4x4xf32>, %w: tensor<2x2x4x1xf32>) -> tensor<?x24xf32> {
  %0 = "tf.DepthwiseConv2dNative"(%x, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<?x3x4x4xf32>, tensor<2x2x4x1xf32>) -> tensor<?x2x3x4xf32>
  %shape = "tf.Const"() {value = dense<[-1, 24]> : tensor<2xi32>} : () -> tensor<2xi32>
  %1 = "tf.Reshape"(%0, %shape) : (tensor<?x2x3x4xf32>, tensor<2xi32>) -> tensor<?x24xf32>
  return %1 : tensor<?x24xf32>
}

// CHECK-LABEL: @left_alone(
// CHECK-NEXT: stablehlo.convolution(%arg0, %arg1){{.*}}feature_group_count = 8
// CHECK-NEXT: stablehlo.convolution(%0, %arg2)
// CHECK-NEXT: return
// REPORT-DAG: is depthwise, for which IREE has a kernel
// REPORT-DAG: is 1x1, which IREE runs as a matrix product already
func.func @left_alone(%x: tensor<1x6x7x8xf32>, %d: tensor<3x3x1x8xf32>, %w: tensor<1x1x8x5xf32>) -> tensor<1x4x5x5xf32> {
  %0 = "tf.Conv2D"(%x, %d) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x6x7x8xf32>, tensor<3x3x1x8xf32>) -> tensor<1x4x5x8xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x4x5x8xf32>, tensor<1x1x8x5xf32>) -> tensor<1x4x5x5xf32>
  return %1 : tensor<1x4x5x5xf32>
}

// CHECK-LABEL: @fourth_power(
// CHECK-NEXT: %[[SQUARE:.*]] = stablehlo.multiply %arg0, %arg0
// CHECK-NEXT: stablehlo.multiply %[[SQUARE]], %[[SQUARE]]
// CHECK-NEXT: return
func.func @fourth_power(%x: tensor<3xf32>) -> tensor<3xf32> {
  %four = "tf.Const"() {value = dense<4.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.Pow"(%x, %four) : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @transform_with_a_kernel(
// CHECK-NEXT: stablehlo.fft %arg0
func.func @transform_with_a_kernel(%x: tensor<2x8xf32>) -> tensor<2x5xcomplex<f32>> {
  %0 = stablehlo.fft %x, type = RFFT, length = [8] : (tensor<2x8xf32>) -> tensor<2x5xcomplex<f32>>
  return %0 : tensor<2x5xcomplex<f32>>
}

// CHECK-LABEL: @two_pads(
// CHECK: stablehlo.pad
// CHECK-NEXT: stablehlo.optimization_barrier
// CHECK-NEXT: stablehlo.convolution
func.func @two_pads(%x: tensor<1x6x7x3xf32>, %w: tensor<3x3x1x4xf32>) -> tensor<1x7x7x4xf32> {
  %amounts = "tf.Const"() {value = dense<[[0, 0], [0, 1], [0, 0], [0, 1]]> : tensor<4x2xi32>} : () -> tensor<4x2xi32>
  %0 = "tf.Pad"(%x, %amounts) : (tensor<1x6x7x3xf32>, tensor<4x2xi32>) -> tensor<1x7x7x4xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x7x7x4xf32>, tensor<3x3x1x4xf32>) -> tensor<1x7x7x4xf32>
  return %1 : tensor<1x7x7x4xf32>
}
