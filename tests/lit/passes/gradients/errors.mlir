// RUN: conv-opt %s --gradients --split-input-file --verify-diagnostics
// RUN: not conv-opt %examples/new_conv2d.mlir --gradients=function=mian 2>&1 | filecheck %s

// CHECK: error: the module has no function @mian; did you mean '@main'?

func.func @no_rule(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{'tf.Digamma' op has no gradient rule}}
  %0 = "tf.Digamma"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @used_inside_a_region(%c: tensor<i1>, %x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{'tf.IfRegion' op has no gradient rule}}
  %0 = "tf.IfRegion"(%c) ({
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) : (tensor<i1>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @through_complex_numbers(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Cast"(%x) : (tensor<2xf32>) -> tensor<2xcomplex<f32>>
  // expected-error @+1 {{only real floats have gradients}}
  %1 = "tf.Cast"(%0) : (tensor<2xcomplex<f32>>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// -----

func.func @through_a_variable(%x: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32> {
  "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  // expected-error @+1 {{a gradient would have to pass through the variable}}
  %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @read_after_write(%x: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32> {
  %one = "tf.Const"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>
  "tf.AssignAddVariableOp"(%v, %one) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  // expected-error @+1 {{it reads a variable that the function writes}}
  %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  %1 = "tf.Mul"(%x, %0) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// -----

func.func @recursive(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{cannot be differentiated: @recursive is recursive}}
  %0 = func.call @recursive(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// expected-error @+1 {{it has no body, or has branches}}
func.func @branches(%x: tensor<2xf32>) -> tensor<2xf32> {
  cf.br ^next
^next:
  return %x : tensor<2xf32>
}

// -----

func.func @unknown_axes(%x: tensor<2x3xf32>, %axis: tensor<i32>) -> tensor<?xf32> {
  // expected-error @+1 {{'tf.Mean' op cannot be differentiated: its axes are not constant}}
  %0 = "tf.Mean"(%x, %axis) : (tensor<2x3xf32>, tensor<i32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @prevented(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{cannot be differentiated: not twice}}
  %0 = "tf.PreventGradient"(%x) {message = "not twice"} : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

// expected-error @+1 {{@taken_grad exists}}
func.func @taken() {
  return
}
func.func private @taken_grad()

// -----

func.func @result_of_another_rank(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  // expected-error @+1 {{'tf.Einsum' op cannot be differentiated}}
  %0 = "tf.Einsum"(%x) {equation = "ab->ba"} : (tensor<2x3xf32>) -> tensor<6xf32>
  return %0 : tensor<6xf32>
}
