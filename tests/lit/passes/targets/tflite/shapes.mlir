// RUN: conv-opt %s --to-tflite | filecheck %s

!x = tensor<1x4x4x2xf32>
!w = tensor<1x1x2x2xf32>

// The size is known in time to be folded into the weights: 0.5 * 32.
// CHECK-LABEL: func.func @early_shape(
// CHECK: dense<1.600000e+01>
// CHECK-NOT: tfl.mul
func.func @early_shape(%x: !x) -> tensor<*xf32> {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %0 = "tf.Relu"(%x) : (!x) -> tensor<*xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<*xf32>, !w) -> tensor<*xf32>
  %size = "tf.Size"(%0) : (tensor<*xf32>) -> tensor<i32>
  %scale = "tf.Cast"(%size) : (tensor<i32>) -> tensor<f32>
  %2 = "tf.Mul"(%1, %scale) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// The size is known only once the product has gone and the reshapes have met.
// CHECK-LABEL: func.func @late_shape(
// CHECK-SAME: -> tensor<32xf32>
func.func @late_shape(%x: !x, %sizes: tensor<2xi32>) -> tensor<?xf32> {
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %flat = arith.constant dense<-1> : tensor<1xi32>
  %0 = "tf.Reshape"(%x, %sizes) : (!x, tensor<2xi32>) -> tensor<?x?xf32>
  %1 = "tf.Mul"(%0, %one) : (tensor<?x?xf32>, tensor<f32>) -> tensor<?x?xf32>
  %2 = "tf.Reshape"(%1, %flat) : (tensor<?x?xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %2 : tensor<?xf32>
}
