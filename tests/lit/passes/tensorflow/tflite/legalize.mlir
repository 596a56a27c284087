// RUN: conv-opt %s -tfl-legalize-tf --report=json 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix WHY < %t

// The filter is transposed, and its taps stay in their order.
// CHECK-LABEL: @constant_filter
// CHECK-DAG: %[[S:.*]] = arith.constant dense<[1, 6, 5, 2]> : tensor<4xi32>
// CHECK-DAG: %[[W:.*]] = arith.constant dense<{{.*}}1.000000e+00], [3.000000e+00{{.*}}2.000000e+00], [4.000000e+00{{.*}}> : tensor<2x1x2x1xf32>
// CHECK: %0 = "tfl.no_value"()
// CHECK-NEXT: "tfl.transpose_conv"(%[[S]], %[[W]], %arg0, %0) <{fused_activation_function = "NONE", padding = "SAME", stride_h = 2 : i32, stride_w = 2 : i32}>
func.func @constant_filter(%g: tensor<1x3x3x1xf32>) -> tensor<1x6x5x2xf32> {
  %s = "tf.Const"() {value = dense<[6, 5]> : tensor<2xi32>} : () -> tensor<2xi32>
  %w = "tf.Const"() {value = dense<[[[[1.0], [2.0]], [[3.0], [4.0]]]]> : tensor<1x2x2x1xf32>} : () -> tensor<1x2x2x1xf32>
  %0 = "tf.Conv2DBackpropInput"(%s, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<2xi32>, tensor<1x2x2x1xf32>, tensor<1x3x3x1xf32>) -> tensor<1x6x5x2xf32>
  return %0 : tensor<1x6x5x2xf32>
}

// CHECK-LABEL: @two_sizes_and_a_dynamic_batch
// CHECK: %0 = "tf.Shape"(%arg2)
// CHECK-NEXT: %1 = "tf.Slice"(%0,
// CHECK-NEXT: %2 = "tf.ConcatV2"(%1, %arg0, %{{.*}} -> tensor<4xi32>
// CHECK-NEXT: %3 = "tfl.transpose"(%arg1, %{{.*}} -> tensor<5x3x2x4xf32>
// CHECK: "tfl.transpose_conv"(%2, %3, %arg2,
func.func @two_sizes_and_a_dynamic_batch(%s: tensor<2xi32>, %w: tensor<3x2x5x4xf32>, %g: tensor<?x3x3x4xf32>) -> tensor<?x?x?x5xf32> {
  %0 = "tf.Conv2DBackpropInput"(%s, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<2xi32>, tensor<3x2x5x4xf32>, tensor<?x3x3x4xf32>) -> tensor<?x?x?x5xf32>
  return %0 : tensor<?x?x?x5xf32>
}

// CHECK-LABEL: @neighbours
// CHECK: %[[ORDER:.*]] = arith.constant dense<[1, 0]> : tensor<2xi32>
// CHECK: %0 = tfl.add(%arg0, %arg1)
// CHECK-NEXT: %1 = tfl.div %0, %arg0
// CHECK-NEXT: %2 = "tfl.relu6"(%1)
// CHECK-NEXT: %3 = "tfl.transpose"(%2, %[[ORDER]])
// CHECK-NEXT: "tf.Sigmoid"(%3)
func.func @neighbours(%x: tensor<2x3xf32>, %b: tensor<3xf32>) -> tensor<3x2xf32> {
  %order = "tf.Const"() {value = dense<[-1, 0]> : tensor<2xi64>} : () -> tensor<2xi64>
  %0 = "tf.BiasAdd"(%x, %b) : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %1 = "tf.RealDiv"(%0, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = "tf.Relu6"(%1) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %3 = "tf.Transpose"(%2, %order) : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<3x2xf32>
  %4 = "tf.Sigmoid"(%3) : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}

// CHECK-LABEL: @dilated
// CHECK: "tf.Conv2DBackpropInput"
// WHY-DAG: has no dilations
func.func @dilated(%w: tensor<3x3x2x4xf32>, %g: tensor<1x3x3x4xf32>) -> tensor<1x6x6x2xf32> {
  %s = "tf.Const"() {value = dense<[1, 6, 6, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%s, %w, %g) {dilations = [1, 2, 1, 1], padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x4xf32>, tensor<1x3x3x4xf32>) -> tensor<1x6x6x2xf32>
  return %0 : tensor<1x6x6x2xf32>
}

// CHECK-LABEL: @grouped
// CHECK: "tf.Conv2DBackpropInput"
// WHY-DAG: it may have groups
func.func @grouped(%w: tensor<3x3x2x4xf32>, %g: tensor<1x3x3x4xf32>) -> tensor<1x6x6x4xf32> {
  %s = "tf.Const"() {value = dense<[1, 6, 6, 4]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%s, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x4xf32>, tensor<1x3x3x4xf32>) -> tensor<1x6x6x4xf32>
  return %0 : tensor<1x6x6x4xf32>
}

// CHECK-LABEL: @explicit
// CHECK: "tf.Conv2DBackpropInput"
// WHY-DAG: has no explicit padding
func.func @explicit(%w: tensor<3x3x2x4xf32>, %g: tensor<1x3x3x4xf32>) -> tensor<1x6x6x2xf32> {
  %s = "tf.Const"() {value = dense<[1, 6, 6, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%s, %w, %g) {explicit_paddings = [0, 0, 1, 1, 1, 1, 0, 0], padding = "EXPLICIT", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x4xf32>, tensor<1x3x3x4xf32>) -> tensor<1x6x6x2xf32>
  return %0 : tensor<1x6x6x2xf32>
}

// CHECK-LABEL: @contradiction
// CHECK: "tf.Conv2DBackpropInput"
// WHY-DAG: sizes that contradict each other
func.func @contradiction(%w: tensor<3x3x2x4xf32>, %g: tensor<1x3x3x4xf32>) -> tensor<1x9x6x2xf32> {
  %s = "tf.Const"() {value = dense<[1, 9, 6, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%s, %w, %g) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x4xf32>, tensor<1x3x3x4xf32>) -> tensor<1x9x6x2xf32>
  return %0 : tensor<1x9x6x2xf32>
}

// CHECK-LABEL: @bias_on_axis_one
// CHECK: "tf.BiasAdd"
// WHY-DAG: run --to-nhwc first
func.func @bias_on_axis_one(%x: tensor<1x3x3x3xf32>, %b: tensor<3xf32>) -> tensor<1x3x3x3xf32> {
  %0 = "tf.BiasAdd"(%x, %b) {data_format = "NCHW"} : (tensor<1x3x3x3xf32>, tensor<3xf32>) -> tensor<1x3x3x3xf32>
  return %0 : tensor<1x3x3x3xf32>
}

// CHECK-LABEL: @integer_division
// CHECK: "tf.Div"
// WHY-DAG: only f32
func.func @integer_division(%x: tensor<3xi32>) -> tensor<3xi32> {
  %0 = "tf.Div"(%x, %x) : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}
