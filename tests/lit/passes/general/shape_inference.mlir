// RUN: conv-opt %s -tf-shape-inference | filecheck %s

// CHECK-LABEL: @arithmetic
// CHECK-SAME: -> tensor<?x10x14x4xf32>
func.func @arithmetic(%x: tensor<?x5x7x8xf32>, %w: tensor<3x3x4x8xf32>) -> tensor<*xf32> {
  %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %two = "tf.Const"() {value = dense<[1, 2, 2]> : tensor<3xi32>} : () -> tensor<3xi32>
  %zero = "tf.Const"() {value = dense<0> : tensor<1xi32>} : () -> tensor<1xi32>
  %three = "tf.Const"() {value = dense<3> : tensor<1xi32>} : () -> tensor<1xi32>
  %four = "tf.Const"() {value = dense<4> : tensor<1xi32>} : () -> tensor<1xi32>
  %0 = "tf.Shape"(%x) : (tensor<?x5x7x8xf32>) -> tensor<*xi32>
  %1 = "tf.Slice"(%0, %zero, %three) : (tensor<*xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
  %2 = "tf.Mul"(%1, %two) : (tensor<*xi32>, tensor<3xi32>) -> tensor<*xi32>
  %3 = "tf.ConcatV2"(%2, %four, %axis) : (tensor<*xi32>, tensor<1xi32>, tensor<i32>) -> tensor<*xi32>
  %4 = "tf.Conv2DBackpropInput"(%3, %w, %x) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<*xi32>, tensor<3x3x4x8xf32>, tensor<?x5x7x8xf32>) -> tensor<*xf32>
  return %4 : tensor<*xf32>
}

// CHECK-LABEL: @calls
// CHECK-SAME: -> (tensor<2xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
// CHECK: call @once(%0) : (tensor<2xf32>) -> tensor<2xf32>
func.func @calls(%a: tensor<2xf32>, %b: tensor<3xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) {
  %0 = "tf.Neg"(%a) : (tensor<2xf32>) -> tensor<*xf32>
  %1 = call @once(%0) : (tensor<*xf32>) -> tensor<*xf32>
  %2 = "tf.PartitionedCall"(%a) {f = @twice} : (tensor<2xf32>) -> tensor<*xf32>
  %3 = "tf.PartitionedCall"(%b) {f = @twice} : (tensor<3xf32>) -> tensor<*xf32>
  %4 = "tf.Unknown"(%a) {body = @named} : (tensor<2xf32>) -> tensor<*xf32>
  return %1, %2, %3, %4 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
}

// CHECK: @once(%arg0: tensor<2xf32>) -> tensor<2xf32>
func.func private @once(%x: tensor<*xf32>) -> tensor<*xf32> {
  return %x : tensor<*xf32>
}

// CHECK: @twice(%arg0: tensor<*xf32>) -> tensor<*xf32>
func.func private @twice(%x: tensor<*xf32>) -> tensor<*xf32> {
  return %x : tensor<*xf32>
}

// An op that we don't know names it, so its signature stays.
// CHECK: @named(%arg0: tensor<2xf32>) -> tensor<*xf32>
// CHECK-NEXT: "tf.Neg"(%arg0) : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: "tf.Cast"
func.func private @named(%x: tensor<2xf32>) -> tensor<*xf32> {
  %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// Nothing is said of a tfl convolution whose filter has no rank.
// CHECK-LABEL: func.func @unranked_filter
// CHECK: "tfl.conv_2d"{{.*}} -> tensor<*xf32>
func.func @unranked_filter(%x: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tfl.conv_2d"(%x, %x, %x) {dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "NONE", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
