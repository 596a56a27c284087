// RUN: conv-opt %s -quant-replace-cast-hacks-with-tf-xla-ops --report=json 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix WHY < %t

// CHECK-LABEL: @padded_with_the_zero_point
// CHECK-DAG: %[[Z:.*]] = "tf.Const"() <{value = dense<-3> : tensor<i8>
// CHECK-DAG: %[[TERM:.*]] = "tf.Const"() <{value = dense<-30> : tensor<1x1x1x1xi32>
// CHECK: %0 = "tf.PadV2"(%arg0, %{{.*}}, %[[Z]]) {{.*}} -> tensor<1x4x6x2xi8>
// CHECK-NEXT: %1 = "tf.XlaConvV2"(%0, {{.*}} <{dimension_numbers = "\18\02 \032\02\00\01@\03P\03Z\02\01\02b\02\01\02", precision_config = ""}>
// CHECK-NEXT: %2 = "tf.Sub"(%1, %[[TERM]])
// CHECK-NEXT: return %2
func.func @padded_with_the_zero_point(%x: tensor<1x4x5x2xi8>) -> tensor<1x4x5x1xi32> {
  %z = "tf.Const"() {value = dense<-3> : tensor<i32>} : () -> tensor<i32>
  %w = "tf.Const"() {value = dense<[[[[1], [2]], [[3], [4]]]]> : tensor<1x2x2x1xi8>} : () -> tensor<1x2x2x1xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x2xi8>) -> tensor<1x4x5x2xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x2xi32>, tensor<i32>) -> tensor<1x4x5x2xi32>
  %2 = "tf.Cast"(%w) : (tensor<1x2x2x1xi8>) -> tensor<1x2x2x1xi32>
  %3 = "tf.Conv2D"(%1, %2) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x2xi32>, tensor<1x2x2x1xi32>) -> tensor<1x4x5x1xi32>
  return %3 : tensor<1x4x5x1xi32>
}

// CHECK-LABEL: @no_zero_point
// CHECK: %[[PADS:.*]] = "tf.Const"() <{value = dense<{{.}}[0, 0], [0, 1]]>
// CHECK: %0 = "tf.XlaConvV2"(%arg0, %{{[a-z_0-9]+}}, %{{[a-z_0-9]+}}, %[[PADS]],
// CHECK-NEXT: return %0
func.func @no_zero_point(%x: tensor<1x4x5x2xi8>) -> tensor<1x4x5x1xi32> {
  %z = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %w = "tf.Const"() {value = dense<[[[[1], [2]], [[3], [4]]]]> : tensor<1x2x2x1xi8>} : () -> tensor<1x2x2x1xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x2xi8>) -> tensor<1x4x5x2xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x2xi32>, tensor<i32>) -> tensor<1x4x5x2xi32>
  %2 = "tf.Cast"(%w) : (tensor<1x2x2x1xi8>) -> tensor<1x2x2x1xi32>
  %3 = "tf.Conv2D"(%1, %2) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x2xi32>, tensor<1x2x2x1xi32>) -> tensor<1x4x5x1xi32>
  return %3 : tensor<1x4x5x1xi32>
}

// CHECK-LABEL: @depthwise_in_floats
// CHECK: dense<{{.*}}[-12, -18]{{.*}}> : tensor<1x1x1x2xi32>
// CHECK: %0 = "tf.XlaConvV2"(%arg0, {{.*}} : (tensor<1x4x5x2xi8>, tensor<1x2x1x2xi8>,
// CHECK-NEXT: %1 = "tf.Sub"(%0,
// CHECK-NEXT: return %1
func.func @depthwise_in_floats(%x: tensor<1x4x5x2xi8>) -> tensor<1x4x4x2xi32> {
  %z = "tf.Const"() {value = dense<-3.0> : tensor<f32>} : () -> tensor<f32>
  %w = "tf.Const"() {value = dense<[[[[1], [2]], [[3], [4]]]]> : tensor<1x2x2x1xi8>} : () -> tensor<1x2x2x1xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x2xi8>) -> tensor<1x4x5x2xf32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x2xf32>, tensor<f32>) -> tensor<1x4x5x2xf32>
  %2 = "tf.Cast"(%w) : (tensor<1x2x2x1xi8>) -> tensor<1x2x2x1xf32>
  %3 = "tf.DepthwiseConv2dNative"(%1, %2) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x4x5x2xf32>, tensor<1x2x2x1xf32>) -> tensor<1x4x4x2xf32>
  %4 = "tf.Cast"(%3) : (tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xi32>
  return %4 : tensor<1x4x4x2xi32>
}

// CHECK-LABEL: @huge_splat
// CHECK: dense<-300000000> : tensor<1x1x1x100000xi32>
// CHECK: "tf.XlaConvV2"
func.func @huge_splat(%x: tensor<1x4x5x10000xi8>) -> tensor<1x4x5x100000xi32> {
  %z = "tf.Const"() {value = dense<-3> : tensor<i32>} : () -> tensor<i32>
  %w = "tf.Const"() {value = dense<1> : tensor<100x100x10000x100000xi8>} : () -> tensor<100x100x10000x100000xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x10000xi8>) -> tensor<1x4x5x10000xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x10000xi32>, tensor<i32>) -> tensor<1x4x5x10000xi32>
  %2 = "tf.Cast"(%w) : (tensor<100x100x10000x100000xi8>) -> tensor<100x100x10000x100000xi32>
  %3 = "tf.Conv2D"(%1, %2) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x10000xi32>, tensor<100x100x10000x100000xi32>) -> tensor<1x4x5x100000xi32>
  return %3 : tensor<1x4x5x100000xi32>
}

// CHECK-LABEL: @float_sums_that_round
// CHECK: "tf.Conv2D"
// WHY-DAG: its float sums can round
func.func @float_sums_that_round(%x: tensor<1x4x5x64xi8>) -> tensor<1x4x5x1xi32> {
  %z = "tf.Const"() {value = dense<-128.0> : tensor<f32>} : () -> tensor<f32>
  %w = "tf.Const"() {value = dense<127> : tensor<3x3x64x1xi8>} : () -> tensor<3x3x64x1xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x64xi8>) -> tensor<1x4x5x64xf32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x64xf32>, tensor<f32>) -> tensor<1x4x5x64xf32>
  %2 = "tf.Cast"(%w) : (tensor<3x3x64x1xi8>) -> tensor<3x3x64x1xf32>
  %3 = "tf.Conv2D"(%1, %2) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x64xf32>, tensor<3x3x64x1xf32>) -> tensor<1x4x5x1xf32>
  %4 = "tf.Cast"(%3) : (tensor<1x4x5x1xf32>) -> tensor<1x4x5x1xi32>
  return %4 : tensor<1x4x5x1xi32>
}

// CHECK-LABEL: @zero_point_outside_int8
// CHECK: "tf.Conv2D"
// WHY-DAG: so it cannot pad
func.func @zero_point_outside_int8(%x: tensor<1x4x5x2xi8>) -> tensor<1x4x5x1xi32> {
  %z = "tf.Const"() {value = dense<128> : tensor<i32>} : () -> tensor<i32>
  %w = "tf.Const"() {value = dense<[[[[1], [2]], [[3], [4]]]]> : tensor<1x2x2x1xi8>} : () -> tensor<1x2x2x1xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x2xi8>) -> tensor<1x4x5x2xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x2xi32>, tensor<i32>) -> tensor<1x4x5x2xi32>
  %2 = "tf.Cast"(%w) : (tensor<1x2x2x1xi8>) -> tensor<1x2x2x1xi32>
  %3 = "tf.Conv2D"(%1, %2) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x2xi32>, tensor<1x2x2x1xi32>) -> tensor<1x4x5x1xi32>
  return %3 : tensor<1x4x5x1xi32>
}

// CHECK-LABEL: @zero_point_per_channel
// CHECK: "tf.Conv2D"
// WHY-DAG: one constant zero point
func.func @zero_point_per_channel(%x: tensor<1x4x5x2xi8>) -> tensor<1x4x5x1xi32> {
  %z = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %w = "tf.Const"() {value = dense<[[[[1], [2]], [[3], [4]]]]> : tensor<1x2x2x1xi8>} : () -> tensor<1x2x2x1xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x2xi8>) -> tensor<1x4x5x2xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x2xi32>, tensor<2xi32>) -> tensor<1x4x5x2xi32>
  %2 = "tf.Cast"(%w) : (tensor<1x2x2x1xi8>) -> tensor<1x2x2x1xi32>
  %3 = "tf.Conv2D"(%1, %2) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x2xi32>, tensor<1x2x2x1xi32>) -> tensor<1x4x5x1xi32>
  return %3 : tensor<1x4x5x1xi32>
}

// CHECK-LABEL: @filter_at_run_time
// CHECK: "tf.Conv2D"
// WHY-DAG: its filter is not a constant
func.func @filter_at_run_time(%x: tensor<1x4x5x2xi8>, %w: tensor<1x2x2x1xi8>) -> tensor<1x4x5x1xi32> {
  %z = "tf.Const"() {value = dense<-3> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x2xi8>) -> tensor<1x4x5x2xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x2xi32>, tensor<i32>) -> tensor<1x4x5x2xi32>
  %2 = "tf.Cast"(%w) : (tensor<1x2x2x1xi8>) -> tensor<1x2x2x1xi32>
  %3 = "tf.Conv2D"(%1, %2) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x2xi32>, tensor<1x2x2x1xi32>) -> tensor<1x4x5x1xi32>
  return %3 : tensor<1x4x5x1xi32>
}

// CHECK-LABEL: @filter_outside_int8
// CHECK: "tf.Conv2D"
// WHY-DAG: does not fit int8
func.func @filter_outside_int8(%x: tensor<1x4x5x2xi8>) -> tensor<1x4x5x1xi32> {
  %z = "tf.Const"() {value = dense<-3> : tensor<i32>} : () -> tensor<i32>
  %w = "tf.Const"() {value = dense<[[[[1], [2]], [[3], [4]]]]> : tensor<1x2x2x1xi8>} : () -> tensor<1x2x2x1xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x5x2xi8>) -> tensor<1x4x5x2xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x5x2xi32>, tensor<i32>) -> tensor<1x4x5x2xi32>
  %2 = "tf.Cast"(%w) : (tensor<1x2x2x1xi8>) -> tensor<1x2x2x1xi32>
  %wz = "tf.Const"() {value = dense<-125> : tensor<i32>} : () -> tensor<i32>
  %f = "tf.Sub"(%2, %wz) : (tensor<1x2x2x1xi32>, tensor<i32>) -> tensor<1x2x2x1xi32>
  %3 = "tf.Conv2D"(%1, %f) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<1x4x5x2xi32>, tensor<1x2x2x1xi32>) -> tensor<1x4x5x1xi32>
  return %3 : tensor<1x4x5x1xi32>
}

// CHECK-LABEL: @dynamic_padding
// CHECK: "tf.Shape"(%arg0)
// CHECK: %[[FLAT:.*]] = "tf.Concat"
// CHECK-NEXT: %[[PADS:.*]] = "tf.Reshape"(%[[FLAT]], {{.*}} -> tensor<4x2xi32>
// CHECK-NEXT: %[[X:.*]] = "tf.PadV2"(%arg0, %[[PADS]],
// CHECK-NEXT: "tf.XlaConvV2"(%[[X]], {{.*}} -> tensor<1x4x?x1xi32>
func.func @dynamic_padding(%x: tensor<1x4x?x2xi8>) -> tensor<1x4x?x1xi32> {
  %z = "tf.Const"() {value = dense<-3> : tensor<i32>} : () -> tensor<i32>
  %w = "tf.Const"() {value = dense<[[[[1], [2]], [[3], [4]]]]> : tensor<1x2x2x1xi8>} : () -> tensor<1x2x2x1xi8>
  %0 = "tf.Cast"(%x) : (tensor<1x4x?x2xi8>) -> tensor<1x4x?x2xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<1x4x?x2xi32>, tensor<i32>) -> tensor<1x4x?x2xi32>
  %2 = "tf.Cast"(%w) : (tensor<1x2x2x1xi8>) -> tensor<1x2x2x1xi32>
  %3 = "tf.Conv2D"(%1, %2) {padding = "SAME", strides = [1, 1, 2, 1]} : (tensor<1x4x?x2xi32>, tensor<1x2x2x1xi32>) -> tensor<1x4x?x1xi32>
  return %3 : tensor<1x4x?x1xi32>
}

// CHECK-LABEL: @product_with_weights
// CHECK: %[[TERM:.*]] = "tf.Const"() <{value = dense<{{.}}[-12, -18]]> : tensor<1x2xi32>
// CHECK: %0 = "tf.XlaDotV2"(%arg0, %{{.*}}) <{dimension_numbers = "\0A\01\01\12\01\00", precision_config = ""}>
// CHECK-NEXT: "tf.Sub"(%0, %[[TERM]])
func.func @product_with_weights(%x: tensor<3x2xi8>) -> tensor<3x2xi32> {
  %z = "tf.Const"() {value = dense<-3> : tensor<i32>} : () -> tensor<i32>
  %w = "tf.Const"() {value = dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %0 = "tf.Cast"(%x) : (tensor<3x2xi8>) -> tensor<3x2xi32>
  %1 = "tf.Sub"(%0, %z) : (tensor<3x2xi32>, tensor<i32>) -> tensor<3x2xi32>
  %2 = "tf.MatMul"(%1, %w) : (tensor<3x2xi32>, tensor<2x2xi32>) -> tensor<3x2xi32>
  return %2 : tensor<3x2xi32>
}

// CHECK-LABEL: @dynamic_batch
// CHECK: "tf.BroadcastArgs"
// CHECK: %[[W:.*]] = "tf.BroadcastTo"(%arg1, {{.*}} -> tensor<?x2x4xi8>
// CHECK-NEXT: "tf.XlaDotV2"(%{{.*}}, %[[W]])
// CHECK-NEXT: return
func.func @dynamic_batch(%x: tensor<?x3x2xi8>, %w: tensor<2x4xi8>) -> tensor<?x3x4xi32> {
  %0 = "tf.Cast"(%x) : (tensor<?x3x2xi8>) -> tensor<?x3x2xi32>
  %1 = "tf.Cast"(%w) : (tensor<2x4xi8>) -> tensor<2x4xi32>
  %2 = "tf.BatchMatMulV2"(%0, %1) : (tensor<?x3x2xi32>, tensor<2x4xi32>) -> tensor<?x3x4xi32>
  return %2 : tensor<?x3x4xi32>
}

// CHECK-LABEL: @diagonal
// CHECK: "tf.Einsum"
// WHY-DAG: no plain product of matrices
func.func @diagonal(%x: tensor<2x2xi8>) -> tensor<2xi32> {
  %0 = "tf.Cast"(%x) : (tensor<2x2xi8>) -> tensor<2x2xi32>
  %1 = "tf.Einsum"(%0, %0) {equation = "aa,ab->b"} : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2xi32>
  return %1 : tensor<2xi32>
}
