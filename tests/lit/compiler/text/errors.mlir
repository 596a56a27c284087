// RUN: conv-opt %s -split-input-file -verify-diagnostics

// expected-error @+1 {{the 3 elements listed do not form the shape [2, 2]}}
func.func private @f() attributes {a = dense<[[1, 2], [3]]> : tensor<2x2xi32>}

// -----

// expected-error @+1 {{256 is out of range for 8 bits}}
func.func private @f() attributes {a = dense<256> : tensor<i8>}

// -----

// expected-error @+1 {{write 1 with a trailing dot}}
func.func private @f() attributes {a = dense<1> : tensor<f32>}

// -----

// expected-error @+1 {{a constant needs a tensor type with a static shape}}
func.func private @f() attributes {a = dense<1> : tensor<?xi32>}

// -----

// expected-error @+1 {{resource 'w' has 2 bytes, but tensor<2xi32> needs 8}}
func.func private @f() attributes {a = dense_resource<w> : tensor<2xi32>}
{-# dialect_resources: {builtin: {w: "0x040000000102"}} #-}

// -----

// expected-error @+1 {{undefined alias '#nowhere'}}
func.func private @f() loc(#nowhere)

// -----

func.func @f() {
  // expected-error @below {{'mine.op' is from the unknown dialect 'mine'; pass -allow-unregistered-dialect}}
  "mine.op"() : () -> ()
  return
}

// -----

func.func @f() {
  "tf_executor.node"() : () -> ()
  // expected-error @above {{'tf_executor.node' is not an op}}
  return
}

// -----

func.func @f() -> tensor<f32> {
  // expected-error-re @+1 {{use of undeclared value %{{[a-z]+}}}}
  return %missing : tensor<f32>
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{operand is used with type tensor<2xf32>}}
  %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{block with no terminator}}
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
}

// -----

func.func @f(%x: tensor<f32>) -> tensor<i32> {
  // expected-error @+1 {{same types as the function output types}}
  return %x : tensor<f32>
}

// -----

func.func private @twice()
// expected-error @+1 {{redefinition of symbol named "twice"}}
func.func private @twice()

// -----

func.func @f() {
  // expected-error @+1 {{'absent' does not reference a valid function}}
  call @absent() : () -> ()
  return
}

// -----

// An op with a location of its own is still reported where it stands in the file.
func.func @f() {
  // expected-error @+1 {{refers to an undefined function: @absent}}
  "tf.PartitionedCall"() {f = @absent} : () -> () loc("model.py":1:1)
  return
}

// -----

func.func @one_way_skips_the_definition(%x: tensor<f32>, %c: i1) -> tensor<f32> {
  cf.cond_br %c, ^negate, ^end
^negate:
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  cf.br ^end
^end:
  // expected-error @+1 {{operand #0 does not dominate this use}}
  return %0 : tensor<f32>
}

// -----

func.func @defined_further_down_but_earlier(%x: tensor<f32>, %c: i1) -> tensor<f32> {
  cf.br ^negate
^end:
  return %0 : tensor<f32>
^negate:
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  cf.cond_br %c, ^negate, ^end
}

// -----

func.func @early_yield(%x: tensor<f32>, %c: tensor<i1>) -> tensor<f32> {
  %0 = "tf.IfRegion"(%c) <{is_stateless = true}> ({
    "tf.Yield"(%x) : (tensor<f32>) -> ()
  }, {
    // expected-error @+1 {{must be the last operation in its parent block}}
    "tf.Yield"(%x) : (tensor<f32>) -> ()
    "tf.Yield"(%x) : (tensor<f32>) -> ()
  }) : (tensor<i1>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @like_an_earlier_constant() {
  %0 = "tf.Const"() <{value = dense<[1, 2]> : tensor<2xi8>}> : () -> tensor<2xi8>
  // expected-error @+1 {{300 is out of range for 8 bits}}
  %1 = "tf.Const"() <{value = dense<[1, 300]> : tensor<2xi8>}> : () -> tensor<2xi8>
  return
}
