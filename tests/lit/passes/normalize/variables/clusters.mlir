// RUN: conv-opt %s --cluster --to-stablehlo | filecheck %s

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<!t>>

// The cluster stays a function, and only the op outside it keeps the handle.
// CHECK-LABEL: func.func @main(%arg0: tensor<!tf_type.resource<tensor<2xf32>>>, %arg1: tensor<2xf32>)
// CHECK-NEXT: %0 = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: %1 = call @cluster_0(
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %1)
// CHECK-NEXT: "tf.Checkpoint"(%arg0)
// CHECK-LABEL: func.func private @cluster_0(
// CHECK-NEXT: stablehlo.tanh
// CHECK-NEXT: stablehlo.add
func.func @main(%v: !v, %x: !t) {
  %0 = "tf.Tanh"(%x) : (!t) -> !t
  "tf.AssignAddVariableOp"(%v, %0) : (!v, !t) -> ()
  "tf.Checkpoint"(%v) : (!v) -> ()
  return
}
