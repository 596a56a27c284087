// RUN: conv-opt %s --cluster -split-input-file | filecheck %s
// RUN: conv-opt %s --cluster --to-stablehlo -split-input-file | filecheck %s --check-prefix=HLO

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<tensor<2xf32>>>

// Lookups stay outside and split nothing. One variable is one argument.
// CHECK-LABEL: func.func @named(
// CHECK: "tf.VarHandleOp"
// CHECK: func.func private @cluster_0(%arg0: tensor<!tf_type.resource<tensor<2xf32>>>, %arg1: tensor<2xf32>) ->
// CHECK-NEXT: "tf.AssignAddVariableOp"(%arg0, %arg1)
// CHECK-NEXT: "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: return
// HLO-LABEL: func.func @named(
// HLO-NEXT: call @cluster_0(
// HLO-NEXT: "tf.Mystery"
// HLO: func.func private @cluster_0(
// HLO-NEXT: stablehlo.add
func.func @named(%x: !t) -> !t {
  %a = "tf.VarHandleOp"() {shared_name = "total"} : () -> !v
  "tf.AssignAddVariableOp"(%a, %x) : (!v, !t) -> ()
  %b = "tf.VarHandleOp"() {shared_name = "total"} : () -> !v
  %0 = "tf.ReadVariableOp"(%b) : (!v) -> !t
  %1 = "tf.Mystery"(%0) : (!t) -> !t
  return %1 : !t
}

// -----

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<tensor<2xf32>>>

// A variable that an unknown op takes cannot become a value. Its accesses then leave the clusters.
// HLO-LABEL: func.func @shared(
// HLO-NEXT: "tf.ReadVariableOp"
// HLO-NEXT: call @cluster_0(
// HLO-NEXT: "tf.AssignVariableOp"
// HLO-NEXT: "tf.ResourceMystery"
// HLO: stablehlo.tanh
func.func @shared(%v: !v) {
  %0 = "tf.ReadVariableOp"(%v) : (!v) -> !t
  %1 = "tf.Tanh"(%0) : (!t) -> !t
  "tf.AssignVariableOp"(%v, %1) : (!v, !t) -> ()
  "tf.ResourceMystery"(%v) : (!v) -> ()
  return
}
