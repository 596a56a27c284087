// RUN: conv-opt %s -cse | filecheck %s

// CHECK-LABEL: @merged
// CHECK-NEXT: %cst = "tf.Const"
// CHECK-NEXT: %0 = "tf.Mul"(%arg0, %cst)
// CHECK-NEXT: return %0, %0
func.func @merged(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = "tf.Const"() {value = dense<[1.0, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %b = "tf.Const"() {value = dense<"0x0000803F00000040"> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "tf.Mul"(%x, %a) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Mul"(%x, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @kept_apart
// CHECK: return %0, %1, %2, %3, %cst, %cst_0, %cst_1, %cst_2
func.func @kept_apart(%v: tensor<!tf_type.resource>) -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %0 = "tf.Noise"() : () -> tensor<f32>
  %1 = "tf.Noise"() : () -> tensor<f32>
  %2 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> tensor<f32>
  "tf.AssignVariableOp"(%v, %0) : (tensor<!tf_type.resource>, tensor<f32>) -> ()
  %3 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> tensor<f32>
  %4 = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %5 = "tf.Const"() {value = dense<-0.0> : tensor<f32>} : () -> tensor<f32>
  %6 = "tf.Const"() {value = dense_resource<__elided__> : tensor<f32>} : () -> tensor<f32>
  %7 = "tf.Const"() {value = dense_resource<__elided__> : tensor<f32>} : () -> tensor<f32>
  return %0, %1, %2, %3, %4, %5, %6, %7 : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}
