// RUN: conv-opt %s --to-stablehlo --verify-diagnostics
// RUN: conv-opt %s --to-stablehlo=partial=true --report 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=REPORT --input-file=%t

// CHECK-LABEL: @unknown(
// CHECK-NEXT: %0 = stablehlo.tanh %arg0
// CHECK-NEXT: %1 = "tf.Lgamma"(%0)
// CHECK-NEXT: %2 = stablehlo.negate %1
func.func @unknown(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Tanh"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  // expected-error @+1 {{'tf.Lgamma' op cannot be lowered: conv-opt does not define it}}
  %1 = "tf.Lgamma"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "tf.Neg"(%1) : (tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}

// CHECK-LABEL: @effect(
// CHECK-NEXT: "tf.CheckNumerics"
func.func @effect(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{has side effects}}
  %0 = "tf.CheckNumerics"(%x) {message = "x"} : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// REPORT: needs a constant as its permutation
// CHECK-LABEL: @run_time_permutation(
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: return
func.func @run_time_permutation(%x: tensor<2x2xf32>, %p: tensor<2xi32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{needs a constant as its permutation}}
  %0 = "tf.Transpose"(%x, %p) : (tensor<2x2xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{has an operand of unknown rank}}
  %0 = "tf.Relu"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

func.func @strings() -> tensor<!tf_type.string> {
  // expected-error @+1 {{is not a tensor of numbers}}
  %0 = "tf.Const"() {value = dense<"a"> : tensor<!tf_type.string>} : () -> tensor<!tf_type.string>
  return %0 : tensor<!tf_type.string>
}

// A rule that gives up half way leaves nothing behind.
// CHECK-LABEL: @wrong_result_size(
// CHECK-NEXT: "tf.AvgPool"
// CHECK-NEXT: return
func.func @wrong_result_size(%x: tensor<1x4x4x1xf32>) -> tensor<1x3x3x1xf32> {
  // expected-error @+1 {{needs equal shapes, but got [1, 3, 3, 1] and [1, 2, 2, 1]}}
  %0 = "tf.AvgPool"(%x) {ksize = [1, 2, 2, 1], padding = "VALID", strides = [1, 2, 2, 1]} : (tensor<1x4x4x1xf32>) -> tensor<1x3x3x1xf32>
  return %0 : tensor<1x3x3x1xf32>
}
