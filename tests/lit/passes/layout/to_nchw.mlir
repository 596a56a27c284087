// RUN: conv-opt %s --to-nchw | filecheck %s

// CHECK-LABEL: func.func @layer
// CHECK-SAME: (%arg0: tensor<2x5x7x3xf32>, {{.*}}) -> tensor<2x3x7x4xf32>
// CHECK: %[[X:.*]] = "tf.Transpose"(%arg0, {{.*}} -> tensor<2x3x5x7xf32>
// CHECK-NEXT: "tf.Conv2D"(%[[X]], %arg1) <{data_format = "NCHW", dilations = [1, 1, 1, 2], explicit_paddings = [0, 0, 0, 0, 1, 0, 2, 0], padding = "EXPLICIT", strides = [1, 1, 2, 1]}>
// CHECK-NEXT: "tf.BiasAdd"{{.*}}"NCHW"
// CHECK-NEXT: "tf.Reshape"(%arg2, {{.*}} -> tensor<4x1x1xf32>
// CHECK-NEXT: "tf.Sub"{{.*}} : (tensor<4x1x1xf32>, tensor<2x4x3x7xf32>)
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: return
func.func @layer(%x: tensor<2x5x7x3xf32>, %w: tensor<2x2x3x4xf32>, %b: tensor<4xf32>) -> tensor<2x3x7x4xf32> {
  %0 = "tf.Conv2D"(%x, %w) {dilations = [1, 1, 2, 1], explicit_paddings = [0, 0, 1, 0, 2, 0, 0, 0], padding = "EXPLICIT", strides = [1, 2, 1, 1]} : (tensor<2x5x7x3xf32>, tensor<2x2x3x4xf32>) -> tensor<2x3x7x4xf32>
  %1 = "tf.BiasAdd"(%0, %b) : (tensor<2x3x7x4xf32>, tensor<4xf32>) -> tensor<2x3x7x4xf32>
  %2 = "tf.Sub"(%b, %1) : (tensor<4xf32>, tensor<2x3x7x4xf32>) -> tensor<2x3x7x4xf32>
  return %2 : tensor<2x3x7x4xf32>
}

// The transposes go where the tensors are smallest.
// CHECK-LABEL: func.func @narrowest
// CHECK: "tf.Transpose"(%arg0
// CHECK-NEXT: "tf.Tile"
// CHECK-NEXT: "tf.MaxPool"
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: "tf.Tile"
// CHECK-NEXT: return
func.func @narrowest(%x: tensor<2x5x7x3xf32>) -> tensor<2x20x7x3xf32> {
  %twice = "tf.Const"() {value = dense<[1, 2, 1, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Tile"(%x, %twice) : (tensor<2x5x7x3xf32>, tensor<4xi32>) -> tensor<2x10x7x3xf32>
  %1 = "tf.MaxPool"(%0) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x10x7x3xf32>) -> tensor<2x10x7x3xf32>
  %2 = "tf.Tile"(%1, %twice) : (tensor<2x10x7x3xf32>, tensor<4xi32>) -> tensor<2x20x7x3xf32>
  return %2 : tensor<2x20x7x3xf32>
}

// The sizes of the input follow the layout, and those of the filter don't.
// CHECK-LABEL: func.func @gradients
// CHECK: %[[SIZES:.*]]:2 = "tf.ShapeN"(%{{.*}}, %arg1) : (tensor<?x3x5x7xf32>, tensor<1x1x3x4xf32>)
// CHECK-NOT: tf.GatherV2
// CHECK: "tf.Conv2DBackpropInput"(%[[SIZES]]#0, %arg1, {{.*}}"NCHW"
// CHECK: "tf.Conv2DBackpropFilter"(%{{.*}}, %[[SIZES]]#1, {{.*}}"NCHW"{{.*}} -> tensor<1x1x3x4xf32>
func.func @gradients(%x: tensor<?x5x7x3xf32>, %w: tensor<1x1x3x4xf32>, %dy: tensor<?x5x7x4xf32>) -> (tensor<?x5x7x3xf32>, tensor<1x1x3x4xf32>) {
  %0 = "tf.Relu"(%x) : (tensor<?x5x7x3xf32>) -> tensor<?x5x7x3xf32>
  %s:2 = "tf.ShapeN"(%0, %w) : (tensor<?x5x7x3xf32>, tensor<1x1x3x4xf32>) -> (tensor<4xi32>, tensor<4xi32>)
  %1 = "tf.Conv2DBackpropInput"(%s#0, %w, %dy) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<4xi32>, tensor<1x1x3x4xf32>, tensor<?x5x7x4xf32>) -> tensor<?x5x7x3xf32>
  %2 = "tf.Conv2DBackpropFilter"(%0, %s#1, %dy) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x5x7x3xf32>, tensor<4xi32>, tensor<?x5x7x4xf32>) -> tensor<1x1x3x4xf32>
  return %1, %2 : tensor<?x5x7x3xf32>, tensor<1x1x3x4xf32>
}

// CHECK-LABEL: func.func @amounts_at_run_time
// CHECK: "tf.MaxPool"
// CHECK-NEXT: %[[AMOUNTS:.*]] = "tf.GatherV2"(%arg1,
// CHECK-NEXT: "tf.Pad"(%{{.*}}, %[[AMOUNTS]])
// CHECK-NEXT: "tf.MaxPool"
func.func @amounts_at_run_time(%x: tensor<2x5x7x3xf32>, %amounts: tensor<4x2xi32>) -> tensor<?x?x?x?xf32> {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %1 = "tf.Pad"(%0, %amounts) : (tensor<2x5x7x3xf32>, tensor<4x2xi32>) -> tensor<?x?x?x?xf32>
  %2 = "tf.MaxPool"(%1) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x?x?x?xf32>) -> tensor<?x?x?x?xf32>
  return %2 : tensor<?x?x?x?xf32>
}

// The other user of the constant keeps the original.
// CHECK-LABEL: func.func @shared_constant
// CHECK: %[[OLD:.*]] = "tf.Const"{{.*}} tensor<2x3xi32>
// CHECK: "tf.Const"() <{value = dense<{{\[\[\[}}1, 4]], {{\[\[}}2, 5]], {{\[\[}}3, 6]]]> : tensor<3x1x2xi32>
// CHECK: return %{{.*}}, %[[OLD]]
func.func @shared_constant(%x: tensor<2x5x2x3xi32>) -> (tensor<2x5x2x3xi32>, tensor<2x3xi32>) {
  %c = "tf.Const"() {value = dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>} : () -> tensor<2x3xi32>
  %0 = "tf.Mul"(%x, %c) : (tensor<2x5x2x3xi32>, tensor<2x3xi32>) -> tensor<2x5x2x3xi32>
  %1 = "tf.MaxPool"(%0) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x2x3xi32>) -> tensor<2x5x2x3xi32>
  return %1, %c : tensor<2x5x2x3xi32>, tensor<2x3xi32>
}

// CHECK-LABEL: func.func @axes_of_size_one
// CHECK-NOT: tf.Transpose
// CHECK: "tf.Reshape"(%arg0, {{.*}} -> tensor<?x1x5x7xf32>
// CHECK-NOT: tf.Transpose
// CHECK: "tf.Squeeze"(%arg1)
// CHECK-NEXT: "tf.ExpandDims"{{.*}} -> tensor<?x1x?x?xf32>
// CHECK-NOT: tf.Transpose
// CHECK: return
func.func @axes_of_size_one(%x: tensor<?x5x7x1xf32>, %y: tensor<?x?x?x1xf32>) -> (tensor<?x5x7x1xf32>, tensor<?x?x?x1xf32>) {
  %0 = "tf.AvgPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x5x7x1xf32>) -> tensor<?x5x7x1xf32>
  %1 = "tf.AvgPool"(%y) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x?x?x1xf32>) -> tensor<?x?x?x1xf32>
  return %0, %1 : tensor<?x5x7x1xf32>, tensor<?x?x?x1xf32>
}

// CHECK-LABEL: func.func @transposes_cancel
// CHECK-NEXT: %[[Y:.*]] = "tf.Elu"(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @transposes_cancel(%x: tensor<2x5x7xf32>) -> tensor<2x5x7xf32> {
  %there = "tf.Const"() {value = dense<[2, 0, 1]> : tensor<3xi32>} : () -> tensor<3xi32>
  %back = "tf.Const"() {value = dense<[1, 2, 0]> : tensor<3xi32>} : () -> tensor<3xi32>
  %0 = "tf.Transpose"(%x, %there) : (tensor<2x5x7xf32>, tensor<3xi32>) -> tensor<7x2x5xf32>
  %1 = "tf.Elu"(%0) : (tensor<7x2x5xf32>) -> tensor<7x2x5xf32>
  %2 = "tf.Transpose"(%1, %back) : (tensor<7x2x5xf32>, tensor<3xi32>) -> tensor<2x5x7xf32>
  return %2 : tensor<2x5x7xf32>
}

// CHECK-LABEL: func.func @nothing_to_gain
// CHECK: "tf.Transpose"(%arg0
// CHECK-NEXT: "tf.Elu"
func.func @nothing_to_gain(%x: tensor<2x5xf32>) -> tensor<5x2xf32> {
  %swap = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Transpose"(%x, %swap) : (tensor<2x5xf32>, tensor<2xi32>) -> tensor<5x2xf32>
  %1 = "tf.Elu"(%0) : (tensor<5x2xf32>) -> tensor<5x2xf32>
  return %1 : tensor<5x2xf32>
}

// CHECK-LABEL: func.func @resize
// CHECK: "tf.MaxPool"
// CHECK-NOT: tf.Transpose
// CHECK: "tf.ResizeBilinear"{{.*}} : (tensor<?x?x?x1xf32>, tensor<2xi32>) -> tensor<?x?x?x1xf32>
// CHECK-NOT: tf.Transpose
// CHECK: "tf.MaxPool"{{.*}} : (tensor<?x3x?x?xf32>)
func.func @resize(%x: tensor<?x?x?x3xf32>, %size: tensor<2xi32>) -> tensor<?x?x?x3xf32> {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x?x?x3xf32>) -> tensor<?x?x?x3xf32>
  %1 = "tf.ResizeBilinear"(%0, %size) : (tensor<?x?x?x3xf32>, tensor<2xi32>) -> tensor<?x?x?x3xf32>
  %2 = "tf.MaxPool"(%1) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x?x?x3xf32>) -> tensor<?x?x?x3xf32>
  return %2 : tensor<?x?x?x3xf32>
}

// The bias between two dense layers would cost two transposes.
// CHECK-LABEL: func.func @dense_layers
// CHECK-NOT: tf.Transpose
// CHECK: return
func.func @dense_layers(%x: tensor<2x5x7x3xf32>, %w: tensor<3x3xf32>, %b: tensor<3xf32>) -> tensor<2x5x7x3xf32> {
  %0 = "tf.BatchMatMulV2"(%x, %w) : (tensor<2x5x7x3xf32>, tensor<3x3xf32>) -> tensor<2x5x7x3xf32>
  %1 = "tf.BiasAdd"(%0, %b) : (tensor<2x5x7x3xf32>, tensor<3xf32>) -> tensor<2x5x7x3xf32>
  %2 = "tf.BatchMatMulV2"(%1, %w) : (tensor<2x5x7x3xf32>, tensor<3x3xf32>) -> tensor<2x5x7x3xf32>
  return %2 : tensor<2x5x7x3xf32>
}

// CHECK-LABEL: func.func @other_ranks
// CHECK-NEXT: "tf.BiasAdd"(%arg0, %arg2) <{data_format = "NHWC"}>
// CHECK-NEXT: "tf.BiasAdd"(%arg1, %arg2) <{data_format = "NHWC"}>
// CHECK-NEXT: return
func.func @other_ranks(%x: tensor<2x3xf32>, %y: tensor<2x3x3xf32>, %b: tensor<3xf32>) -> (tensor<2x3xf32>, tensor<2x3x3xf32>) {
  %0 = "tf.BiasAdd"(%x, %b) {data_format = "NHWC"} : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %1 = "tf.BiasAdd"(%y, %b) {data_format = "NHWC"} : (tensor<2x3x3xf32>, tensor<3xf32>) -> tensor<2x3x3xf32>
  return %0, %1 : tensor<2x3xf32>, tensor<2x3x3xf32>
}
