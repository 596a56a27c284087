// RUN: conv-opt %s -tf-move-transposes | filecheck %s --check-prefix=BEGIN
// RUN: conv-opt %s -tf-move-transposes=direction=end | filecheck %s --check-prefix=END
// RUN: conv-opt %s -tf-layout-optimization=force-data-format=NCHW -canonicalize | filecheck %s --check-prefix=ALL

// BEGIN-LABEL: func.func @up
// BEGIN: "tf.Transpose"(%arg0, {{.*}} -> tensor<3x2x5xf32>
// BEGIN-NEXT: "tf.Relu"
// BEGIN-NEXT: "tf.Transpose"(%arg1, {{.*}} -> tensor<3x1x1xf32>
// BEGIN-NEXT: "tf.AddV2"
// BEGIN-NEXT: return
func.func @up(%x: tensor<2x5x3xf32>, %y: tensor<1x1x3xf32>) -> tensor<3x2x5xf32> {
  %p = "tf.Const"() {value = dense<[2, 0, 1]> : tensor<3xi32>} : () -> tensor<3xi32>
  %0 = "tf.Relu"(%x) : (tensor<2x5x3xf32>) -> tensor<2x5x3xf32>
  %1 = "tf.AddV2"(%0, %y) : (tensor<2x5x3xf32>, tensor<1x1x3xf32>) -> tensor<2x5x3xf32>
  %2 = "tf.Transpose"(%1, %p) : (tensor<2x5x3xf32>, tensor<3xi32>) -> tensor<3x2x5xf32>
  return %2 : tensor<3x2x5xf32>
}

// BEGIN-LABEL: func.func @second_user
// BEGIN: "tf.Relu"(%arg0)
func.func @second_user(%x: tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3x3xf32>) {
  %p = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Relu"(%x) : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %1 = "tf.Transpose"(%0, %p) : (tensor<3x3xf32>, tensor<2xi32>) -> tensor<3x3xf32>
  return %0, %1 : tensor<3x3xf32>, tensor<3x3xf32>
}

// END-LABEL: func.func @down
// END: "tf.MaxPool"(%arg0) <{data_format = "NCHW", explicit_paddings = [0, 0, 0, 0, 1, 0, 0, 1], ksize = [1, 1, 2, 2]
// END-NEXT: dense<2> : tensor<1xi32>
// END-NEXT: "tf.Mean"{{.*}} -> tensor<2x3x7xf32>
// END-NEXT: dense<[0, 2, 1]>
// END-NEXT: "tf.Transpose"{{.*}} -> tensor<2x7x3xf32>
func.func @down(%x: tensor<2x3x5x7xf32>) -> tensor<2x7x3xf32> {
  %p = "tf.Const"() {value = dense<[0, 2, 3, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %height = "tf.Const"() {value = dense<-3> : tensor<1xi32>} : () -> tensor<1xi32>
  %0 = "tf.Transpose"(%x, %p) : (tensor<2x3x5x7xf32>, tensor<4xi32>) -> tensor<2x5x7x3xf32>
  %1 = "tf.MaxPool"(%0) {explicit_paddings = [0, 0, 1, 0, 0, 1, 0, 0], ksize = [1, 2, 2, 1], padding = "EXPLICIT", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %2 = "tf.Mean"(%1, %height) : (tensor<2x5x7x3xf32>, tensor<1xi32>) -> tensor<2x7x3xf32>
  return %2 : tensor<2x7x3xf32>
}

// ALL-LABEL: func.func @classifier
// ALL: "tf.Transpose"(%arg0
// ALL-NEXT: "tf.Conv2D"{{.*}}"NCHW"
// ALL-NEXT: "tf.Relu"
// ALL-NEXT: "tf.MaxPool"{{.*}}"NCHW"
// ALL-NEXT: "tf.Mean"
// ALL-NEXT: "tf.BiasAdd"(%{{.*}}, %arg2) : (tensor<2x4xf32>
func.func @classifier(%x: tensor<2x5x7x3xf32>, %w: tensor<2x2x3x4xf32>, %b: tensor<4xf32>) -> tensor<2x4xf32> {
  %pixels = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>, tensor<2x2x3x4xf32>) -> tensor<2x5x7x4xf32>
  %1 = "tf.Relu"(%0) : (tensor<2x5x7x4xf32>) -> tensor<2x5x7x4xf32>
  %2 = "tf.MaxPool"(%1) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x4xf32>) -> tensor<2x5x7x4xf32>
  %3 = "tf.Mean"(%2, %pixels) : (tensor<2x5x7x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
  %4 = "tf.BiasAdd"(%3, %b) : (tensor<2x4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
  return %4 : tensor<2x4xf32>
}
