// RUN: conv-opt %s -dce | filecheck %s

// A write stays, and so does an op that we don't define.
// CHECK-LABEL: @effects
// CHECK-NEXT: "tf.AssignVariableOp"
// CHECK-NEXT: "tf.Noise"
// CHECK-NEXT: return
func.func @effects(%v: tensor<!tf_type.resource<tensor<f32>>>, %x: tensor<f32>) {
  %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
  %1 = "tf.Neg"(%0) : (tensor<f32>) -> tensor<f32>
  "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<f32>>>, tensor<f32>) -> ()
  %2 = "tf.Noise"() : () -> tensor<f32>
  return
}
