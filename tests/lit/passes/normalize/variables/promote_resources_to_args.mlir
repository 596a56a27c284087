// RUN: conv-opt %s --split-input-file --verify-numerics -tf-promote-resources-to-args | filecheck %s

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<!t>>

// A variable that is only read, or not used at all, gives no result.
// CHECK-LABEL: func.func @main(%arg0: tensor<2xf32> {tf.aliasing_output = 1 : i64}, %arg1: tensor<2xf32>, %arg2: tensor<2xf32>, %arg3: tensor<2xf32> {tf.aliasing_output = 2 : i64})
// CHECK-SAME: -> (tensor<2xf32>, tensor<*xf32>, tensor<2xf32>)
// CHECK-NEXT: %0 = "tf.Mul"(%arg0, %arg1) : (tensor<2xf32>, tensor<2xf32>) -> tensor<*xf32>
// CHECK-NEXT: return %arg1, %0, %arg0
func.func @main(%a: !v, %read: !v, %idle: !v, %b: !v) -> tensor<*xf32> {
  %0 = "tf.ReadVariableOp"(%a) : (!v) -> !t
  "tf.AssignVariableOp"(%b, %0) : (!v, !t) -> ()
  %1 = "tf.ReadVariableOp"(%read) : (!v) -> tensor<*xf32>
  %2 = "tf.Mul"(%0, %1) : (!t, tensor<*xf32>) -> tensor<*xf32>
  "tf.AssignVariableOp"(%a, %2) : (!v, tensor<*xf32>) -> ()
  return %1 : tensor<*xf32>
}

// CHECK-LABEL: func.func @other(%arg0: tensor<!tf_type.resource<tensor<2xf32>>>)
// CHECK-NEXT: "tf.ReadVariableOp"
func.func @other(%v: !v) -> !t {
  %0 = "tf.ReadVariableOp"(%v) : (!v) -> !t
  return %0 : !t
}

// -----

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<!t>>

// One that is looked up by name is an argument only if it is read.
// CHECK-LABEL: func.func @main(%arg0: tensor<2xf32>, %arg1: tensor<2xf32> {tf.aliasing_output = 1 : i64, tf.resource_name = "sum"})
// CHECK-SAME: -> (tensor<2xf32> {tf.resource_name = "last"}, tensor<2xf32>)
// CHECK-NEXT: %0 = "tf.AddV2"(%arg1, %arg0)
// CHECK-NEXT: return %0, %0
func.func @main(%x: !t) {
  %last = "tf.VarHandleOp"() <{container = "", shared_name = "last"}> : () -> !v
  %idle = "tf.VarHandleOp"() <{container = "", shared_name = "idle"}> : () -> !v
  %sum = "tf.VarHandleOp"() <{container = "", shared_name = "sum"}> : () -> !v
  %again = "tf.VarHandleOp"() <{container = "", shared_name = "sum"}> : () -> !v
  "tf.AssignAddVariableOp"(%sum, %x) : (!v, !t) -> ()
  %0 = "tf.ReadVariableOp"(%again) : (!v) -> !t
  "tf.AssignVariableOp"(%last, %0) : (!v, !t) -> ()
  return
}
