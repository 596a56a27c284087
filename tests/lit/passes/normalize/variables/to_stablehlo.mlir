// RUN: conv-opt %s --split-input-file --verify-numerics --to-stablehlo | filecheck %s

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<!t>>

// The function gets one variable twice, so it reads what it has written.
// CHECK-LABEL: func.func @call(%arg0: tensor<2xf32> {tf.aliasing_output = 1 : i64}, %arg1: tensor<2xf32>)
// CHECK-NEXT: %0 = stablehlo.subtract %arg0, %arg1
// CHECK-NEXT: return %0, %0
// CHECK-NOT: @write_then_read
func.func @call(%v: !v, %x: !t) -> !t {
  %0 = "tf.StatefulPartitionedCall"(%v, %v, %x) <{config = "", config_proto = "", executor_type = "", f = @write_then_read}> : (!v, !v, !t) -> !t
  return %0 : !t
}
func.func private @write_then_read(%a: !v, %b: !v, %x: !t) -> !t attributes {tf._noinline = true} {
  "tf.AssignSubVariableOp"(%a, %x) : (!v, !t) -> ()
  %0 = "tf.ReadVariableOp"(%b) : (!v) -> !t
  return %0 : !t
}

// A write that may not happen needs the initial value.
// CHECK-LABEL: func.func @branch(%arg0: tensor<i1>, %arg1: tensor<2xf32>, %arg2: tensor<2xf32> {tf.aliasing_output = 0 : i64, tf.resource_name = "best"})
// CHECK-NEXT: %0 = "stablehlo.if"(%arg0)
// CHECK-NEXT: stablehlo.return %arg1
// CHECK: stablehlo.return %arg2
// CHECK: return %0
func.func @branch(%c: tensor<i1>, %x: !t) {
  "tf.IfRegion"(%c) <{is_stateless = false}> ({
    %v = "tf.VarHandleOp"() <{container = "", shared_name = "best"}> : () -> !v
    "tf.AssignVariableOp"(%v, %x) : (!v, !t) -> ()
    "tf.Yield"() : () -> ()
  }, {
    "tf.Yield"() : () -> ()
  }) : (tensor<i1>) -> ()
  return
}

// The loop carries what it writes, and reads the rest from outside.
// CHECK-LABEL: func.func @loop(
// CHECK: %[[LOOP:.*]]:2 = stablehlo.while(%{{.*}} = %{{.*}}, %[[V:.*]] = %arg0) : tensor<i32>, tensor<2xf32>
// CHECK: stablehlo.add %[[V]], %arg1
// CHECK: return %[[LOOP]]#1
func.func @loop(%v: !v, %step: !v) {
  %three = "tf.Const"() <{value = dense<3> : tensor<i32>}> : () -> tensor<i32>
  %one = "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %0 = "tf.WhileRegion"(%one) <{is_stateless = false}> ({
  ^bb0(%i: tensor<i32>):
    %go = "tf.Less"(%i, %three) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>):
    %s = "tf.ReadVariableOp"(%step) : (!v) -> !t
    "tf.AssignAddVariableOp"(%v, %s) : (!v, !t) -> ()
    %next = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    "tf.Yield"(%next) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<i32>
  return
}

// -----

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<!t>>

// CHECK-NOT: global_tensor
// CHECK: func.func @accumulate(
// CHECK-SAME: %arg1: tensor<2xf32> {conv_opt.initial_value = dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>, tf.aliasing_output = 0 : i64, tf.resource_name = "total"})
// CHECK-SAME: -> (tensor<2xf32> {tf_saved_model.index_path = ["total"]})
// CHECK-NEXT: stablehlo.add %arg1, %arg0
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() <{is_mutable, sym_name = "total", type = !t, value = dense<[1.0, 2.0]> : !t}> : () -> ()
  func.func @accumulate(%x: !t {tf_saved_model.index_path = [0]}, %v: !v {tf_saved_model.bound_input = @total}) attributes {tf_saved_model.exported_names = ["accumulate"]} {
    "tf.AssignAddVariableOp"(%v, %x) : (!v, !t) -> ()
    return
  }
}
