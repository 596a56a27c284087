// RUN: conv-opt %s -tfl-identify-dilated-conv | filecheck %s --check-prefixes=CHECK,TFL
// RUN: conv-opt %s --lift-convs -inline | filecheck %s --check-prefixes=CHECK,LIFT
// RUN: conv-opt %s --lift-convs --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=WHY

!x = tensor<1x6x6x2xf32>
!w = tensor<3x3x2x2xf32>
!any = tensor<*xf32>
!block = tensor<2xi32>
!pads = tensor<2x2xi32>

// CHECK-LABEL: func.func @paddings(
// CHECK-NEXT: "tf.Conv2D"(%arg0, %arg1) <{dilations = [1, 2, 2, 1], padding = "SAME",
// CHECK-NEXT: "tf.BiasAdd"(%0, %arg2)
// CHECK-NEXT: "tf.Conv2D"(%arg0, %arg1) <{dilations = [1, 2, 2, 1], padding = "VALID",
// CHECK-NEXT: "tf.DepthwiseConv2dNative"(%arg0, %arg1) <{dilations = [1, 2, 2, 1], explicit_paddings = [0, 0, 2, 0, 1, 2, 0, 0], padding = "EXPLICIT",
// CHECK-NEXT: return
func.func @paddings(%x: !x, %w: !w, %b: tensor<2xf32>) -> (!any, !any, !any) {
  %block = arith.constant dense<2> : !block
  %two = arith.constant dense<2> : !pads
  %none = arith.constant dense<0> : !pads
  %some = arith.constant dense<[[0, 2], [1, 0]]> : !pads
  %split = "tf.SpaceToBatchND"(%x, %block, %two) : (!x, !block, !pads) -> !any
  %0 = "tf.Conv2D"(%split, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %1 = "tf.BiasAdd"(%0, %b) : (!any, tensor<2xf32>) -> !any
  %2 = "tf.BatchToSpaceND"(%1, %block, %none) : (!any, !block, !pads) -> !any
  %3 = "tf.Conv2D"(%split, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %4 = "tf.BatchToSpaceND"(%3, %block, %two) : (!any, !block, !pads) -> !any
  %5 = "tf.DepthwiseConv2dNative"(%split, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %6 = "tf.BatchToSpaceND"(%5, %block, %some) : (!any, !block, !pads) -> !any
  return %2, %4, %6 : !any, !any, !any
}

// CHECK-LABEL: func.func @dynamic_batch(
// TFL: "tf.SpaceToBatchND"
// LIFT-NEXT: "tf.Conv2D"(%arg0, %arg1) <{dilations = [1, 3, 1, 1], padding = "VALID",
func.func @dynamic_batch(%x: tensor<?x9x6x2xf32>, %w: !w) -> !any {
  %block = arith.constant dense<[3, 1]> : !block
  %none = arith.constant dense<0> : !pads
  %0 = "tf.SpaceToBatchND"(%x, %block, %none) : (tensor<?x9x6x2xf32>, !block, !pads) -> !any
  %1 = "tf.Conv2D"(%0, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %2 = "tf.BatchToSpaceND"(%1, %block, %none) : (!any, !block, !pads) -> !any
  return %2 : !any
}

// CHECK-LABEL: func.func @left_alone(
// CHECK-NOT: dilations
// CHECK: return
// WHY-DAG: "not a dilation: the convolution has a stride"
// WHY-DAG: "not a dilation: BatchToSpaceND has another block shape"
// WHY-DAG: "not a dilation: BatchToSpaceND crops more than was padded"
// WHY-DAG: "not a dilation: a Pad puts zeros into the convolution's result"
// WHY-DAG: "not a dilation: a bias is added along an axis that was split"
// WHY-DAG: "not a dilation: its block shape, or its paddings less its crops, are not constant"
// WHY-DAG: "not a dilation: no lone convolution stands between it and BatchToSpaceND"
func.func @left_alone(%x: !x, %w: !w, %b: tensor<?xf32>, %crops: !pads) -> (!any, !any, !any, !any, !any, !any, !any, !any) {
  %block = arith.constant dense<2> : !block
  %other = arith.constant dense<[4, 1]> : !block
  %none = arith.constant dense<0> : !pads
  %one = arith.constant dense<[[1, 0], [0, 0]]> : !pads
  %front = arith.constant dense<[[0, 0], [2, 0], [2, 0], [0, 0]]> : tensor<4x2xi32>
  %s0 = "tf.SpaceToBatchND"(%x, %block, %none) : (!x, !block, !pads) -> !any
  %c0 = "tf.Conv2D"(%s0, %w) {padding = "VALID", strides = [1, 2, 2, 1]} : (!any, !w) -> !any
  %0 = "tf.BatchToSpaceND"(%c0, %block, %none) : (!any, !block, !pads) -> !any
  %s1 = "tf.SpaceToBatchND"(%x, %block, %none) : (!x, !block, !pads) -> !any
  %c1 = "tf.Conv2D"(%s1, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %1 = "tf.BatchToSpaceND"(%c1, %other, %none) : (!any, !block, !pads) -> !any
  %s2 = "tf.SpaceToBatchND"(%x, %block, %none) : (!x, !block, !pads) -> !any
  %c2 = "tf.Conv2D"(%s2, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %2 = "tf.BatchToSpaceND"(%c2, %block, %one) : (!any, !block, !pads) -> !any
  %s3 = "tf.SpaceToBatchND"(%x, %block, %none) : (!x, !block, !pads) -> !any
  %c3 = "tf.Conv2D"(%s3, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %p3 = "tf.Pad"(%c3, %front) : (!any, tensor<4x2xi32>) -> !any
  %3 = "tf.BatchToSpaceND"(%p3, %block, %none) : (!any, !block, !pads) -> !any
  %s4 = "tf.SpaceToBatchND"(%x, %block, %none) : (!x, !block, !pads) -> !any
  %c4 = "tf.Conv2D"(%s4, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %b4 = "tf.BiasAdd"(%c4, %b) {data_format = "NCHW"} : (!any, tensor<?xf32>) -> !any
  %4 = "tf.BatchToSpaceND"(%b4, %block, %none) : (!any, !block, !pads) -> !any
  %s5 = "tf.SpaceToBatchND"(%x, %block, %none) : (!x, !block, !pads) -> !any
  %c5 = "tf.Conv2D"(%s5, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %5 = "tf.BatchToSpaceND"(%c5, %block, %crops) : (!any, !block, !pads) -> !any
  %s6 = "tf.SpaceToBatchND"(%x, %block, %none) : (!x, !block, !pads) -> !any
  %c6 = "tf.Conv2D"(%s6, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (!any, !w) -> !any
  %6 = "tf.BatchToSpaceND"(%c6, %block, %none) : (!any, !block, !pads) -> !any
  return %0, %1, %2, %3, %4, %5, %6, %c6 : !any, !any, !any, !any, !any, !any, !any, !any
}
