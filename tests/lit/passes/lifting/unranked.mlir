// RUN: conv-opt %s --lift-convs | filecheck %s

// TensorFlow prints a traced function without ranks. The layer is lifted, and the scale stays.
// CHECK-LABEL: func.func @main(
// CHECK: %[[SCALED:.*]] = "tf.Mul"
// CHECK-NEXT: "tf.PartitionedCall"(%[[SCALED]], {{.*}} f = @composite_depthwise_conv2d_fn_1
func.func @main(%x: tensor<?x5x7x4xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %k = "tf.Const"() <{value = dense<-1.5> : tensor<f32>}> : () -> tensor<f32>
  %w = "tf.Const"() <{value = dense<0.25> : tensor<2x3x4x1xf32>}> : () -> tensor<2x3x4x1xf32>
  %0 = "tf.Mul"(%k, %x) : (tensor<f32>, tensor<?x5x7x4xf32>) -> tensor<*xf32>
  %1 = "tf.DepthwiseConv2dNative"(%0, %w) <{padding = "VALID", strides = [1, 1, 1, 1]}> : (tensor<*xf32>, tensor<2x3x4x1xf32>) -> tensor<*xf32>
  return %1, %0 : tensor<*xf32>, tensor<*xf32>
}
