// RUN: conv-opt %s --to-stablehlo -split-input-file --verify-diagnostics

!t = tensor<2xf32>
!u = tensor<*xf32>
!s = tensor<!tf_type.string>

// One error for a kind of op, and none for those that only lack its result's rank or take its text.
func.func @main(%x: !t, %c: tensor<i1>) -> (!u, !u, !t) {
  %text = "tf.Const"() {value = dense<"a"> : !s} : () -> !s
  // expected-error @+1 {{'tf.Mystery' op cannot be lowered: conv-opt does not define it (2 ops, the first in layer 'net/odd'); define it in Python (see --load), or put --cluster before}}
  %0 = "tf.Mystery"(%x, %text) : (!t, !s) -> !u loc("net/odd")
  %1 = "tf.Relu"(%0) : (!u) -> !u
  %2 = "tf.PartitionedCall"(%1) {f = @inner} : (!u) -> !u
  %3 = "tf.IfRegion"(%c) ({
    %a = "tf.Mystery"(%x) : (!t) -> !u loc("net/other")
    "tf.Yield"(%a) : (!u) -> ()
  }, {
    "tf.Yield"(%x) : (!t) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> !u
  // expected-error @+1 {{'tf.Riddle' op cannot be lowered: conv-opt does not define it (1 op)}}
  %4 = "tf.Riddle"(%1) : (!u) -> !t
  return %2, %3, %4 : !u, !u, !t
}

func.func private @inner(%x: !u) -> !u {
  %0 = "tf.Tanh"(%x) : (!u) -> !u
  return %0 : !u
}

// -----

!u = tensor<*xf32>

func.func @main(%x: !u) -> !u {
  // expected-error @+1 {{has an operand of unknown rank (1 op); give the arguments' shapes with}}
  %0 = "tf.Relu"(%x) : (!u) -> !u
  %1 = "tf.Tanh"(%0) : (!u) -> !u
  return %1 : !u
}

// -----

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<tensor<2xf32>>>

// Its variables stay with an op that takes one.
func.func @main(%v: !v, %x: !t) -> !t {
  "tf.AssignVariableOp"(%v, %x) : (!v, !t) -> ()
  // expected-error @+1 {{'tf.ResourceMystery' op cannot be lowered}}
  "tf.ResourceMystery"(%v) : (!v) -> ()
  %0 = "tf.ReadVariableOp"(%v) : (!v) -> !t
  return %0 : !t
}

// -----

// What stands in a cluster must be lowered.
func.func private @cluster_0(%x: tensor<f32>) attributes {conv_opt.cluster = true} {
  // expected-error @+1 {{or use --to-stablehlo=partial=true}}
  "tf.Mystery"(%x) : (tensor<f32>) -> ()
  return
}
