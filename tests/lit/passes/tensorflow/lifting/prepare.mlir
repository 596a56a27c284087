// RUN: conv-opt %s -quant-prepare-lifting | filecheck %s --check-prefixes=CHECK,TF
// RUN: conv-opt %s -quant-prepare-lifting=target-opset=XLA | filecheck %s --check-prefixes=CHECK,XLA

!x = tensor<1x2x2x2xf32>
!b = tensor<2xf32>

// CHECK-LABEL: func.func @copies(
// CHECK-NEXT: %cst = "tf.Const"() <{value = dense<[1.000000e+00, 2.000000e+00]>
// CHECK-NEXT: %0 = "tf.Maximum"(%arg0, %cst)
// CHECK-NEXT: %1 = "tf.Identity"(%0)
// CHECK-NEXT: return %1
func.func @copies(%x: !b) -> !b {
  %c = arith.constant dense<[1.0, 2.0]> : !b
  %0 = "tf.Identity"(%x) : (!b) -> tensor<*xf32>
  %1 = "tf.StopGradient"(%c) : (!b) -> !b
  %2 = "tf.Maximum"(%0, %1) : (tensor<*xf32>, !b) -> !b
  %3 = "tf.CheckNumerics"(%2) {message = "m"} : (!b) -> !b
  %4 = "tf.Identity"(%3) : (!b) -> !b
  return %4 : !b
}

// CHECK-LABEL: func.func @channels_first(
// CHECK-DAG: %[[SCALE:.*]] = "tf.Const"() <{value = dense<{{\[+}}2.000000e+00]], {{\[+}}4.000000e+00]]]> : tensor<2x1x1xf32>}>
// CHECK-DAG: %[[SHIFT:.*]] = "tf.Const"() <{value = dense<{{\[+}}-4.000000e+00]], {{\[+}}-2.400000e+01]]]> : tensor<2x1x1xf32>}>
// CHECK: %0 = "tf.Mul"(%arg0, %[[SCALE]])
// CHECK-NEXT: "tf.AddV2"(%0, %[[SHIFT]])
func.func @channels_first(%x: !x) -> !x {
  %v = "tf.Const"() {value = dense<[4.0, 8.0]> : !b} : () -> !b
  %variance = "tf.Const"() {value = dense<3.0> : !b} : () -> !b
  %0:5 = "tf.FusedBatchNorm"(%x, %v, %v, %v, %variance) {data_format = "NCHW", epsilon = 1.0 : f32, is_training = false} : (!x, !b, !b, !b, !b) -> (!x, !b, !b, !b, !b)
  return %0#0 : !x
}

// The second AddV2 is along the width, where the bias before it is along the channels.
// CHECK-LABEL: func.func @biases(
// CHECK: %[[SUM:.*]] = "tf.Const"() <{value = dense<[2.000000e+00, 4.000000e+00]>
// CHECK: %0 = "tf.BiasAdd"(%arg0, %[[SUM]]) <{data_format = "NHWC"}>
// CHECK-NEXT: %1 = "tf.BiasAdd"(%0, %{{.*}}) <{data_format = "NCHW"}>
// CHECK-NEXT: "tf.AddV2"(%1,
func.func @biases(%x: !x) -> !x {
  %b = "tf.Const"() {value = dense<[1.0, 2.0]> : !b} : () -> !b
  %0 = "tf.BiasAdd"(%x, %b) : (!x, !b) -> !x
  %1 = "tf.AddV2"(%0, %b) : (!x, !b) -> !x
  %2 = "tf.BiasAdd"(%1, %b) {data_format = "NCHW"} : (!x, !b) -> !x
  %3 = "tf.AddV2"(%2, %b) : (!x, !b) -> !x
  return %3 : !x
}

// CHECK-LABEL: func.func @einsum(
// TF: %0 = "tf.Transpose"(%arg1,
// TF-NEXT: "tf.BatchMatMulV2"(%arg0, %0) <{adj_x = false, adj_y = false}> : (tensor<?x3x4xf32>, tensor<4x5xf32>) -> tensor<?x3x5xf32>
// XLA-NEXT: "tf.Einsum"
func.func @einsum(%a: tensor<?x3x4xf32>, %b: tensor<5x4xf32>) -> tensor<?x3x5xf32> {
  %0 = "tf.Einsum"(%a, %b) {equation = "btc,dc->btd"} : (tensor<?x3x4xf32>, tensor<5x4xf32>) -> tensor<?x3x5xf32>
  return %0 : tensor<?x3x5xf32>
}
