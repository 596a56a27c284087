// RUN: conv-opt %s --to-stablehlo --verify-diagnostics
// RUN: conv-opt %s --to-stablehlo=partial=true | filecheck %s

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<!t>>

// CHECK-LABEL: @either(%arg0: tensor<i1>, %arg1: tensor<!tf_type.resource
// CHECK: "tf.AssignVariableOp"
func.func @either(%c: tensor<i1>, %a: !v, %b: !v, %x: !t) {
  %v = "tf.IfRegion"(%c) <{is_stateless = false}> ({
    "tf.Yield"(%a) : (!v) -> ()
  }, {
    "tf.Yield"(%b) : (!v) -> ()
  }) : (tensor<i1>) -> !v
  // expected-error @+1 {{uses the variable arg1 or the variable arg2, as only a run can tell}}
  "tf.AssignVariableOp"(%v, %x) : (!v, !t) -> ()
  return
}

// expected-error @+1 {{writes one variable that is arg0 and arg1}}
func.func @same_id(%a: !v {tf._resource_arg_unique_id = 0}, %b: !v {tf._resource_arg_unique_id = 0}, %x: !t) -> !t {
  "tf.AssignVariableOp"(%a, %x) : (!v, !t) -> ()
  %0 = "tf.ReadVariableOp"(%b) : (!v) -> !t
  return %0 : !t
}

// expected-error @+1 {{writes arg0 or the variable 'w', which may be one}}
func.func @argument_and_name(%a: !v, %x: !t) -> !t {
  %w = "tf.VarHandleOp"() <{container = "", shared_name = "w"}> : () -> !v
  "tf.AssignVariableOp"(%a, %x) : (!v, !t) -> ()
  %0 = "tf.ReadVariableOp"(%w) : (!v) -> !t
  return %0 : !t
}

func.func @two_containers() {
  %a = "tf.VarHandleOp"() <{container = "a", shared_name = "w"}> : () -> !v
  // expected-error @+1 {{looks up 'w' in a second container or device}}
  %b = "tf.VarHandleOp"() <{container = "b", shared_name = "w"}> : () -> !v
  return
}

func.func @nameless() {
  // expected-error @+1 {{makes a variable without a name}}
  %a = "tf.VarHandleOp"() <{container = "", shared_name = ""}> : () -> !v
  return
}

func.func @unknown_user(%v: !v) {
  // expected-error @+1 {{conv-opt does not know what it does with it}}
  "tf.Checkpoint"(%v) : (!v) -> ()
  return
}

func.func @returned(%v: !v) -> !v {
  // expected-error @+1 {{returns the handle of a variable}}
  return %v : !v
}

// expected-error @+1 {{does not tell the type of the variable arg0}}
func.func @untyped(%v: tensor<!tf_type.resource>) -> !t {
  %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource>) -> !t
  return %0 : !t
}

func.func @other_shape(%v: !v, %x: tensor<3xf32>) {
  // expected-error @+1 {{has tensor<3xf32> for a variable of tensor<2xf32>}}
  "tf.AssignVariableOp"(%v, %x) : (!v, tensor<3xf32>) -> ()
  return
}

func.func @own_accumulator(%v: !v, %rate: tensor<f32>, %x: !t) {
  // expected-error @+1 {{is given one variable twice}}
  "tf.ResourceApplyMomentum"(%v, %v, %rate, %x, %rate) : (!v, !v, tensor<f32>, !t, tensor<f32>) -> ()
  return
}

func.func @recursive(%v: !v) {
  // expected-error @+1 {{runs a function with variables that cannot be inlined}}
  func.call @recursive(%v) : (!v) -> ()
  return
}
