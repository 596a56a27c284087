// RUN: conv-opt %s --cluster -split-input-file -o %t
// RUN: filecheck %s --input-file=%t
// RUN: conv-opt %t --cluster -split-input-file | diff %t -

!t = tensor<2xf32>

// Ops that don't depend on the unknown one join the first cluster, wherever they stand.
// Each user of a constant gets its own. A copy alone is no cluster.
// CHECK-LABEL: func.func @around(
// CHECK-NEXT: %0:2 = "tf.PartitionedCall"(%arg0) {{.*}}f = @cluster_0}> {_XlaMustCompile = true}
// CHECK-NEXT: %1 = "tf.Mystery"(%0#0)
// CHECK-NEXT: %2 = "tf.PartitionedCall"(%1, %0#1) {{.*}}f = @cluster_1}>
// CHECK-NEXT: %3 = "tf.Mystery"(%2)
// CHECK-NEXT: %4 = "tf.Identity"(%3)
// CHECK-NEXT: return %4
// CHECK: func.func private @cluster_0(%arg0: tensor<2xf32>) {{.*}}tf._XlaMustCompile = true
// CHECK-NEXT: "tf.Const"
// CHECK-NEXT: "tf.Mul"
// CHECK-NEXT: "tf.Tanh"
// CHECK-NEXT: return
// CHECK: func.func private @cluster_1(
// CHECK-NEXT: "tf.Const"
// CHECK-NEXT: "tf.Rsqrt"
// CHECK-NEXT: "tf.AddN"
// CHECK-NEXT: return
func.func @around(%x: !t) -> !t {
  %c = "tf.Const"() {value = dense<[2.0, 3.0]> : !t} : () -> !t
  %r = "tf.Rsqrt"(%c) : (!t) -> !t
  %0 = "tf.Mul"(%x, %c) : (!t, !t) -> !t
  %1 = "tf.Mystery"(%0) : (!t) -> !t
  %2 = "tf.Tanh"(%x) : (!t) -> !t
  %3 = "tf.AddN"(%1, %2, %r) : (!t, !t, !t) -> !t
  %4 = "tf.Mystery"(%3) : (!t) -> !t
  %5 = "tf.Identity"(%4) : (!t) -> !t
  return %5 : !t
}

// -----

!t = tensor<2x2xf32>
!p = tensor<2xi32>

// A rule's refusal counts. An axis that is computed from constants is one in every cluster.
// CHECK-LABEL: func.func @declined(
// CHECK-NEXT: %0 = "tf.PartitionedCall"(%arg0)
// CHECK-NEXT: %1 = "tf.Transpose"(%0, %arg1)
// CHECK-NEXT: %2 = "tf.PartitionedCall"(%1)
// CHECK: @cluster_1(
// CHECK-NEXT: dense<[1, 0]>
// CHECK-NEXT: "tf.Transpose"
func.func @declined(%x: !t, %p: !p) -> !t {
  %c = "tf.Const"() {value = dense<[-1, 0]> : !p} : () -> !p
  %q = "tf.Abs"(%c) : (!p) -> !p
  %0 = "tf.Transpose"(%x, %q) : (!t, !p) -> !t
  %1 = "tf.Transpose"(%0, %p) : (!t, !p) -> !t
  %2 = "tf.Transpose"(%1, %q) : (!t, !p) -> !t
  return %2 : !t
}

// -----

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<tensor<2xf32>>>

// The read of %v waits for the write. That of another variable need not.
// CHECK-LABEL: func.func @variables(
// CHECK-NEXT: "tf.StatefulPartitionedCall"(%arg2, %arg1)
// CHECK-NEXT: "tf.Transpose"
// CHECK-NEXT: "tf.StatefulPartitionedCall"(%arg0,
// CHECK: @cluster_0(
// CHECK-NEXT: "tf.Neg"
// CHECK-NEXT: "tf.ReadVariableOp"
// CHECK: @cluster_1(
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0,
// CHECK-NEXT: "tf.ReadVariableOp"(%arg0)
func.func @variables(%v: !v, %w: !v, %x: !t, %p: tensor<1xi32>) -> (!t, !t) {
  %0 = "tf.Neg"(%x) : (!t) -> !t
  %1 = "tf.Transpose"(%0, %p) : (!t, tensor<1xi32>) -> !t
  "tf.AssignVariableOp"(%v, %1) : (!v, !t) -> ()
  %2 = "tf.ReadVariableOp"(%v) : (!v) -> !t
  %3 = "tf.ReadVariableOp"(%w) : (!v) -> !t
  return %2, %3 : !t, !t
}

// -----

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<tensor<2xf32>>>

// An unknown op may do anything, so no access passes it.
// CHECK-LABEL: func.func @unknown_effects(
// CHECK-NEXT: "tf.StatefulPartitionedCall"(%arg0, %arg1)
// CHECK-NEXT: "tf.Mystery"()
// CHECK-NEXT: %0 = "tf.StatefulPartitionedCall"(%arg0)
func.func @unknown_effects(%v: !v, %x: !t) -> !t {
  "tf.AssignVariableOp"(%v, %x) : (!v, !t) -> ()
  "tf.Mystery"() : () -> ()
  %0 = "tf.ReadVariableOp"(%v) : (!v) -> !t
  return %0 : !t
}

// -----

!t = tensor<2xf32>

// A call goes by its body. One that stays is inlined, unless its function has other calls.
// CHECK-LABEL: func.func @calls(
// CHECK-NEXT: %0 = "tf.StatefulPartitionedCall"(%arg0) {{.*}}@cluster_0
// CHECK-NEXT: %1 = "tf.Mystery"(%0)
// CHECK-NEXT: %2 = call @twice(%1)
// CHECK-NEXT: %3 = call @twice(%2)
// CHECK: func.func private @fine(
// CHECK-NEXT: "tf.Abs"
// CHECK-NOT: @once
// CHECK: func.func private @twice(
// CHECK-NEXT: "tf.Mystery"
// CHECK-NEXT: @cluster_1
// CHECK: func.func private @cluster_0(
// CHECK-NEXT: call @fine
// CHECK-NEXT: "tf.Neg"
func.func @calls(%x: !t) -> !t {
  %0 = call @fine(%x) : (!t) -> !t
  %1 = call @once(%0) : (!t) -> !t
  %2 = call @twice(%1) : (!t) -> !t
  %3 = call @twice(%2) : (!t) -> !t
  return %3 : !t
}
func.func private @fine(%x: !t) -> !t {
  %0 = "tf.Abs"(%x) : (!t) -> !t
  return %0 : !t
}
func.func private @once(%x: !t) -> !t {
  %0 = "tf.Neg"(%x) : (!t) -> !t
  %1 = "tf.Mystery"(%0) : (!t) -> !t
  return %1 : !t
}
func.func private @twice(%x: !t) -> !t {
  %0 = "tf.Mystery"(%x) : (!t) -> !t
  %1 = "tf.Exp"(%0) : (!t) -> !t
  return %1 : !t
}

// -----

!t = tensor<2xf32>

// So does a branch. One that stays has clusters of its own.
// CHECK-LABEL: func.func @branches(
// CHECK-NEXT: %0 = "tf.PartitionedCall"(%arg0, %arg1) {{.*}}@cluster_0
// CHECK-NEXT: "tf.IfRegion"(%arg0)
// CHECK-NEXT: "tf.Mystery"(%0)
// CHECK: "tf.PartitionedCall"(%0) {{.*}}@cluster_1
// CHECK: func.func private @cluster_0(
// CHECK-NEXT: "tf.IfRegion"(%arg0)
// CHECK-NEXT: "tf.Neg"(%arg1)
func.func @branches(%c: tensor<i1>, %x: !t) -> !t {
  %0 = "tf.IfRegion"(%c) ({
    %a = "tf.Neg"(%x) : (!t) -> !t
    "tf.Yield"(%a) : (!t) -> ()
  }, {
    "tf.Yield"(%x) : (!t) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> !t
  %1 = "tf.IfRegion"(%c) ({
    %a = "tf.Mystery"(%0) : (!t) -> !t
    "tf.Yield"(%a) : (!t) -> ()
  }, {
    %a = "tf.Exp"(%0) : (!t) -> !t
    "tf.Yield"(%a) : (!t) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> !t
  return %1 : !t
}

// -----

!t = tensor<2xf32>

// XLA needs a body to compile, and one that ends.
// CHECK-LABEL: func.func @no_cluster(
// CHECK-NOT: @cluster_
func.func @no_cluster(%x: !t) -> !t {
  %0 = call @external(%x) : (!t) -> !t
  %1 = call @endless(%0) : (!t) -> !t
  return %1 : !t
}
func.func private @external(!t) -> !t
func.func private @endless(%x: !t) -> !t {
  %0 = call @endless(%x) : (!t) -> !t
  return %0 : !t
}
