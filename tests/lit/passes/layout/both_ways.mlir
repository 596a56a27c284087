// RUN: conv-opt %s --to-nhwc | filecheck %s --check-prefix=NHWC
// RUN: conv-opt %s --to-nchw | filecheck %s --check-prefix=NCHW

!x = tensor<1x2x2x2xf32>
!w = tensor<1x1x2x2xf32>

// The ranks are inferred first.
// NHWC-LABEL: @unranked
// NHWC: "tf.Conv2D"{{.*}}(tensor<1x3x4x2xf32>, tensor<1x1x2x2xf32>) -> tensor<1x3x4x2xf32>
func.func @unranked(%x: tensor<1x2x3x4xf32>, %w: !w) -> tensor<*xf32> {
  %0 = "tf.Relu"(%x) : (tensor<1x2x3x4xf32>) -> tensor<*xf32>
  %1 = "tf.Conv2D"(%0, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<*xf32>, !w) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// The channels are no longer resized one by one.
// NHWC-LABEL: @planes
// NHWC: "tf.ResizeBilinear"{{.*}} -> tensor<1x6x8x2xf32>
func.func @planes(%image: tensor<1x3x4x2xf32>) -> tensor<1x6x8x2xf32> {
  %planes = arith.constant dense<[2, 3, 4, 1]> : tensor<4xi32>
  %size = arith.constant dense<[6, 8]> : tensor<2xi32>
  %whole = arith.constant dense<[1, 2, 6, 8]> : tensor<4xi32>
  %there = arith.constant dense<[0, 3, 1, 2]> : tensor<4xi32>
  %back = arith.constant dense<[0, 2, 3, 1]> : tensor<4xi32>
  %x = "tf.Transpose"(%image, %there) : (tensor<1x3x4x2xf32>, tensor<4xi32>) -> tensor<1x2x3x4xf32>
  %0 = "tf.Reshape"(%x, %planes) : (tensor<1x2x3x4xf32>, tensor<4xi32>) -> tensor<2x3x4x1xf32>
  %1 = "tf.ResizeBilinear"(%0, %size) : (tensor<2x3x4x1xf32>, tensor<2xi32>) -> tensor<2x6x8x1xf32>
  %2 = "tf.Reshape"(%1, %whole) : (tensor<2x6x8x1xf32>, tensor<4xi32>) -> tensor<1x2x6x8xf32>
  %3 = "tf.Transpose"(%2, %back) : (tensor<1x2x6x8xf32>, tensor<4xi32>) -> tensor<1x6x8x2xf32>
  return %3 : tensor<1x6x8x2xf32>
}

// The dense layer's rows are reordered in place of the image.
// NHWC-LABEL: @flattened
// NHWC-NOT: tf.Transpose
// NHWC{LITERAL}: dense<[[0.000000e+00], [4.000000e+00], [1.000000e+00], [5.000000e+00],
// NHWC-NOT: tf.Transpose
// NCHW-LABEL: @flattened
// NCHW-NOT: tf.Transpose
// NCHW{LITERAL}: dense<[[0.000000e+00], [4.000000e+00], [1.000000e+00], [5.000000e+00],
// NCHW-NOT: tf.Transpose
func.func @flattened(%x: !x) -> tensor<1x1xf32> {
  %order = arith.constant dense<[0, 3, 1, 2]> : tensor<4xi32>
  %flat = arith.constant dense<[1, 8]> : tensor<2xi32>
  %w = "tf.Const"() {value = dense<[[0.0], [1.0], [2.0], [3.0], [4.0], [5.0], [6.0], [7.0]]> : tensor<8x1xf32>} : () -> tensor<8x1xf32>
  %0 = "tf.Transpose"(%x, %order) : (!x, tensor<4xi32>) -> !x
  %1 = "tf.Reshape"(%0, %flat) : (!x, tensor<2xi32>) -> tensor<1x8xf32>
  %2 = "tf.MatMul"(%1, %w) : (tensor<1x8xf32>, tensor<8x1xf32>) -> tensor<1x1xf32>
  return %2 : tensor<1x1xf32>
}
