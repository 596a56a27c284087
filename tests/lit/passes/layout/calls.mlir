// RUN: conv-opt %s --to-nchw | filecheck %s
// RUN: conv-opt %s --to-nchw=signature=true | filecheck %s --check-prefix=OPEN

// CHECK-LABEL: func.func @two_callers
// CHECK-SAME: (%arg0: tensor<2x5x7x3xf32>, %arg1: tensor<1x1x3x3xf32>) -> tensor<2x5x7x3xf32>
// CHECK: "tf.Transpose"
// CHECK-NEXT: call @layer
// CHECK-NEXT: "tf.StatefulPartitionedCall"{{.*}} -> tensor<2x3x5x7xf32>
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: return
// OPEN-LABEL: func.func @two_callers
// OPEN-SAME: (%arg0: tensor<2x3x5x7xf32>, %arg1: tensor<1x1x3x3xf32>) -> tensor<2x3x5x7xf32>
// OPEN-NOT: tf.Transpose
// OPEN: return
func.func @two_callers(%x: tensor<2x5x7x3xf32>, %w: tensor<1x1x3x3xf32>) -> tensor<2x5x7x3xf32> {
  %0 = func.call @layer(%x, %w) : (tensor<2x5x7x3xf32>, tensor<1x1x3x3xf32>) -> tensor<2x5x7x3xf32>
  %1 = "tf.StatefulPartitionedCall"(%0, %w) {config = "", config_proto = "", executor_type = "", f = @layer} : (tensor<2x5x7x3xf32>, tensor<1x1x3x3xf32>) -> tensor<2x5x7x3xf32>
  return %1 : tensor<2x5x7x3xf32>
}

// CHECK-LABEL: func.func private @layer
// CHECK-SAME: (%arg0: tensor<2x3x5x7xf32>, %arg1: tensor<1x1x3x3xf32>) -> tensor<2x3x5x7xf32>
// CHECK-NEXT: "tf.Conv2D"(%arg0, %arg1)
// CHECK-NEXT: return
func.func private @layer(%x: tensor<2x5x7x3xf32>, %w: tensor<1x1x3x3xf32>) -> tensor<2x5x7x3xf32> attributes {tf._noinline = true} {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>, tensor<1x1x3x3xf32>) -> tensor<2x5x7x3xf32>
  return %0 : tensor<2x5x7x3xf32>
}

// The caller permutes the sizes, and shape inference finds the rank of the result.
// CHECK-LABEL: func.func @composite
// CHECK: dense<[2, 3, 5, 7]>
// CHECK: "tf.PartitionedCall"{{.*}} -> tensor<2x3x5x7xf32>
// CHECK-LABEL: func.func private @upsample
// CHECK-NEXT: "tf.Conv2DBackpropInput"(%arg0, %arg1, %arg2)
// CHECK-NOT: tf.Transpose
// CHECK: return
func.func @composite(%w: tensor<1x1x3x4xf32>, %y: tensor<2x5x7x4xf32>) -> tensor<2x5x7x3xf32> {
  %sizes = "tf.Const"() {value = dense<[2, 5, 7, 3]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.PartitionedCall"(%sizes, %w, %y) {f = @upsample} : (tensor<4xi32>, tensor<1x1x3x4xf32>, tensor<2x5x7x4xf32>) -> tensor<2x5x7x3xf32>
  return %0 : tensor<2x5x7x3xf32>
}

func.func private @upsample(%sizes: tensor<4xi32>, %w: tensor<1x1x3x4xf32>, %y: tensor<*xf32>) -> tensor<*xf32> attributes {tf_quant.composite_function} {
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %y) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<4xi32>, tensor<1x1x3x4xf32>, tensor<*xf32>) -> tensor<2x5x7x3xf32>
  %1 = "tf.Cast"(%0) : (tensor<2x5x7x3xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// An op that we don't know would not follow a change of the signature.
// CHECK-LABEL: func.func private @named_by_unknown_op
// CHECK-SAME: (%arg0: tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
// CHECK: "tf.MaxPool"{{.*}}"NCHW"
func.func private @named_by_unknown_op(%x: tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32> {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  return %0 : tensor<2x5x7x3xf32>
}

func.func @repeats(%x: tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32> {
  %0 = "tf.Repeat"(%x) {body = @named_by_unknown_op} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %1 = func.call @named_by_unknown_op(%0) : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  return %1 : tensor<2x5x7x3xf32>
}

// CHECK-LABEL: func.func private @recursive
// CHECK-SAME: (%arg0: tensor<2x3x5x7xf32>) -> tensor<2x3x5x7xf32>
// CHECK-NOT: tf.Transpose
// CHECK: return
func.func private @recursive(%x: tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32> {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %1 = func.call @recursive(%0) : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %2 = "tf.AddV2"(%0, %1) : (tensor<2x5x7x3xf32>, tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  return %2 : tensor<2x5x7x3xf32>
}

// The result of a Softmax is an image still. The gradient of a filter is not.
// OPEN-LABEL: func.func @images_and_filters
// OPEN-SAME: (%arg0: tensor<2x3x5x7xf32>, %arg1: tensor<4xi32>) -> (tensor<2x3x5x7xf32>, tensor<1x1x3x3xf32>)
func.func @images_and_filters(%x: tensor<2x5x7x3xf32>, %sizes: tensor<4xi32>) -> (tensor<2x5x7x3xf32>, tensor<1x1x3x3xf32>) {
  %0 = "tf.Softmax"(%x) : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %1 = "tf.Conv2DBackpropFilter"(%x, %sizes, %x) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>, tensor<4xi32>, tensor<2x5x7x3xf32>) -> tensor<1x1x3x3xf32>
  return %0, %1 : tensor<2x5x7x3xf32>, tensor<1x1x3x3xf32>
}
