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

// CHECK-LABEL: @either_order
// CHECK: return %0, %0, %1, %2
func.func @either_order(%x: tensor<f32>, %y: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
  %0 = "tf.AddV2"(%x, %y) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %1 = "tf.AddV2"(%y, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %2 = "tf.Sub"(%x, %y) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %3 = "tf.Sub"(%y, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %0, %1, %2, %3 : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @settings_differ
// CHECK: return %0, %1
func.func @settings_differ(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %0 = "tf.LeakyRelu"(%x) {alpha = 0.0 : f32} : (tensor<f32>) -> tensor<f32>
  %1 = "tf.LeakyRelu"(%x) {alpha = -0.0 : f32} : (tensor<f32>) -> tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @branches
// CHECK: ^bb1:
// CHECK-NEXT: %1 = "tf.Abs"(%0)
// CHECK: ^bb2:
// CHECK-NEXT: %2 = "tf.Abs"(%0)
func.func @branches(%x: tensor<f32>, %c: i1) -> tensor<f32> {
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  cf.cond_br %c, ^left, ^right
^left:
  %1 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  %2 = "tf.Abs"(%1) : (tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
^right:
  %3 = "tf.Abs"(%0) : (tensor<f32>) -> tensor<f32>
  return %3 : tensor<f32>
}

// CHECK-LABEL: @regions
// CHECK: return %0, %0, %1
func.func @regions(%x: tensor<2xf32>, %y: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %0 = stablehlo.reduce(%x init: %y) applies stablehlo.add across dimensions = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
  %1 = stablehlo.reduce(%x init: %y) applies stablehlo.add across dimensions = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
  %2 = stablehlo.reduce(%x init: %y) applies stablehlo.maximum across dimensions = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
  return %0, %1, %2 : tensor<f32>, tensor<f32>, tensor<f32>
}
