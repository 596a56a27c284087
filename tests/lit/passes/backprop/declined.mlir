// RUN: conv-opt %s -o %t
// RUN: conv-opt %s --backprop-to-conv --backprop-to-conv=target=tf | diff %t -
// RUN: conv-opt %s --backprop-to-conv --report=json 2>&1 -o /dev/null | filecheck %s

// CHECK-DAG: "reason": "has sizes that contradict each other: [1, 4, 4, 5] should be [1, 3, 3, 5]"
func.func @gradient_too_large(%w: tensor<3x3x2x5xf32>, %g: tensor<1x4x4x5xf32>) -> tensor<1x8x8x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 8, 8, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x5xf32>, tensor<1x4x4x5xf32>) -> tensor<1x8x8x2xf32>
  return %0 : tensor<1x8x8x2xf32>
}

// CHECK-DAG: "reason": "needs equal shapes, but got [1, 8, 8, 2] and [1, 7, 8, 2]"
func.func @sizes_against_result(%w: tensor<3x3x2x5xf32>, %g: tensor<1x4x4x5xf32>) -> tensor<1x7x8x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 8, 8, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x5xf32>, tensor<1x4x4x5xf32>) -> tensor<1x7x8x2xf32>
  return %0 : tensor<1x7x8x2xf32>
}

// CHECK-DAG: "reason": "needs 3 to be divisible by 2"
func.func @channels_not_in_groups(%w: tensor<3x3x2x5xf32>, %g: tensor<1x4x4x5xf32>) -> tensor<1x8x8x3xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 8, 8, 3]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x5xf32>, tensor<1x4x4x5xf32>) -> tensor<1x8x8x3xf32>
  return %0 : tensor<1x8x8x3xf32>
}

// CHECK-DAG: "reason": "has a stride, dilation or padding on the batch or channel axis"
func.func @stride_on_the_batch(%w: tensor<1x1x2x5xf32>, %g: tensor<2x4x4x5xf32>) -> tensor<2x4x4x2xf32> {
  %sizes = "tf.Const"() {value = dense<[2, 4, 4, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [2, 1, 1, 1]} : (tensor<4xi32>, tensor<1x1x2x5xf32>, tensor<2x4x4x5xf32>) -> tensor<2x4x4x2xf32>
  return %0 : tensor<2x4x4x2xf32>
}

// CHECK-DAG: "reason": "has a filter with a dynamic size"
func.func @dynamic_filter(%w: tensor<?x3x2x5xf32>, %g: tensor<1x4x4x5xf32>) -> tensor<1x8x8x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 8, 8, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<?x3x2x5xf32>, tensor<1x4x4x5xf32>) -> tensor<1x8x8x2xf32>
  return %0 : tensor<1x8x8x2xf32>
}

// CHECK-DAG: "reason": "has an input whose number of channels is unknown or zero"
func.func @unknown_groups(%sizes: tensor<4xi32>, %w: tensor<3x3x2x4xf32>, %g: tensor<1x3x3x4xf32>) -> tensor<1x6x6x?xf32> {
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x4xf32>, tensor<1x3x3x4xf32>) -> tensor<1x6x6x?xf32>
  return %0 : tensor<1x6x6x?xf32>
}
