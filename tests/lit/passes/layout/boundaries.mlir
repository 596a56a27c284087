// RUN: conv-opt %s --to-nchw -allow-unregistered-dialect | filecheck %s
// RUN: conv-opt %s --to-nchw -allow-unregistered-dialect --report=json -o /dev/null 2>&1 | filecheck %s --check-prefix=WHY

// One transpose serves the unknown op and the use in its region.
// CHECK-LABEL: func.func @unknown_op
// CHECK: "tf.MaxPool"{{.*}}"NCHW"
// CHECK-NEXT: %[[BACK:.*]] = "tf.Transpose"
// CHECK-NEXT: "tf.Mystery"(%[[BACK]])
// CHECK-NEXT: "tf.MaxPool"(%[[BACK]]) <{ksize = [1, 2, 2, 1]
// CHECK: "tf.Transpose"
// CHECK-NEXT: "tf.MaxPool"{{.*}}"NCHW"
// WHY-DAG: forced by tf.Mystery, which we don't know
// WHY-DAG: forced by the signature of @unknown_op
func.func @unknown_op(%x: tensor<4x4x4x4xf32>) -> tensor<4x4x4x4xf32> {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<4x4x4x4xf32>) -> tensor<4x4x4x4xf32>
  %1 = "tf.Mystery"(%0) ({
    %inner = "tf.MaxPool"(%0) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<4x4x4x4xf32>) -> tensor<4x4x4x4xf32>
    "tf.Yield"(%inner) : (tensor<4x4x4x4xf32>) -> ()
  }) : (tensor<4x4x4x4xf32>) -> tensor<4x4x4x4xf32>
  %2 = "tf.MaxPool"(%1) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<4x4x4x4xf32>) -> tensor<4x4x4x4xf32>
  return %2 : tensor<4x4x4x4xf32>
}

// The reason is found through the ops that the Softmax holds back. In 16 bits it is not spelled out.
// CHECK-LABEL: func.func @softmax
// CHECK: "tf.MaxPool"
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: "tf.Tile"
// CHECK-NEXT: "tf.Softmax"{{.*}} -> tensor<2x10x7x3xf16>
// WHY-DAG: forced by tf.Softmax, which works along the last axis
func.func @softmax(%x: tensor<2x5x7x3xf16>) -> tensor<2x10x7x3xf16> {
  %twice = "tf.Const"() {value = dense<[1, 2, 1, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf16>) -> tensor<2x5x7x3xf16>
  %1 = "tf.Tile"(%0, %twice) : (tensor<2x5x7x3xf16>, tensor<4xi32>) -> tensor<2x10x7x3xf16>
  %2 = "tf.Softmax"(%1) : (tensor<2x10x7x3xf16>) -> tensor<2x10x7x3xf16>
  return %2 : tensor<2x10x7x3xf16>
}

// A convolution says that its input has rank 4. An addition and a bias don't.
// CHECK-LABEL: func.func @unknown_rank
// CHECK: "tf.Transpose"(%arg0
// CHECK-NEXT: "tf.Conv2D"{{.*}}"NCHW"
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: "tf.AddV2"
// CHECK-NEXT: "tf.BiasAdd"(%{{.*}}, %arg2) :
// WHY-DAG: forced by tf.AddV2, which has a tensor of unknown rank
// WHY-DAG: not switched: it has a tensor of unknown rank
func.func @unknown_rank(%x: tensor<*xf32>, %w: tensor<1x1x3x4xf32>, %b: tensor<4xf32>) -> tensor<*xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<*xf32>, tensor<1x1x3x4xf32>) -> tensor<*xf32>
  %1 = "tf.AddV2"(%0, %x) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %2 = "tf.BiasAdd"(%1, %b) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// CHECK-LABEL: func.func @axes_at_run_time
// CHECK: "tf.MaxPool"
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: "tf.Sum"(%{{.*}}, %arg1)
// WHY-DAG: forced by tf.Sum, which has axes or amounts that are only known at run time
func.func @axes_at_run_time(%x: tensor<2x5x7x3xf32>, %axes: tensor<2xi32>) -> tensor<?x?xf32> {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %1 = "tf.Sum"(%0, %axes) : (tensor<2x5x7x3xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %1 : tensor<?x?xf32>
}

// CHECK-LABEL: func.func @branches
// CHECK: "tf.MaxPool"{{.*}}"NCHW"
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: "flow.branch"
// CHECK: ^bb1(%{{.*}}: tensor<2x5x7x3xf32>)
// CHECK: "tf.Transpose"
// CHECK-NEXT: "tf.AddV2"{{.*}} -> tensor<2x3x5x7xf32>
// CHECK-NEXT: "tf.MaxPool"{{.*}}"NCHW"
func.func @branches(%x: tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32> {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  "flow.branch"(%0)[^next] : (tensor<2x5x7x3xf32>) -> ()
^next(%y: tensor<2x5x7x3xf32>):
  %1 = "tf.AddV2"(%y, %0) : (tensor<2x5x7x3xf32>, tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %2 = "tf.MaxPool"(%1) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  return %2 : tensor<2x5x7x3xf32>
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: NCHW"
// CHECK: return
// WHY-DAG: not switched: it has strides of the wrong length
// WHY-DAG: not switched: it has the format NCHW_VECT_C
// WHY-DAG: not switched: it has a type that may depend on the order of its axes
// WHY-DAG: its permutation is not constant
func.func @left_alone(%x: tensor<2x5x7x3xf32>, %e: tensor<2x5x7x3xf32, "tiled">, %p: tensor<4xi32>) {
  %0 = "tf.AvgPool"(%x) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %1 = "tf.MaxPool"(%x) {data_format = "NCHW_VECT_C", ksize = [1, 1, 1, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32>) -> tensor<2x5x7x3xf32>
  %2 = "tf.MaxPool"(%e) {ksize = [1, 2, 2, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<2x5x7x3xf32, "tiled">) -> tensor<2x5x7x3xf32>
  %3 = "tf.Transpose"(%x, %p) : (tensor<2x5x7x3xf32>, tensor<4xi32>) -> tensor<?x?x?x?xf32>
  return
}

// CHECK-LABEL: @sizes_that_are_no_vector(
// CHECK-NEXT: "tf.AvgPoolGrad"(%arg0, %arg1) <{data_format = "NHWC"
func.func @sizes_that_are_no_vector(%sizes: tensor<i32>, %dy: tensor<1x2x2x3xf32>) -> tensor<1x2x2x3xf32> {
  %0 = "tf.AvgPoolGrad"(%sizes, %dy) {data_format = "NHWC", ksize = [1, 1, 1, 1], padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<i32>, tensor<1x2x2x3xf32>) -> tensor<1x2x2x3xf32>
  return %0 : tensor<1x2x2x3xf32>
}
