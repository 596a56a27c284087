// RUN: conv-opt %s | conv-opt | filecheck %s
// RUN: conv-opt %s -mlir-print-op-generic | conv-opt | filecheck %s

!image = tensor<1 x ? x 4 x f32>
#settings = {b = 1, a = "x"}

// CHECK: module {
// CHECK-NEXT: func.func private @"declared function"(tensor<*xf32> {tf.tag}) -> (i32 {tf.n = 1 : i32})
func.func private @"declared function"(tensor<*xf32> {tf.tag}) -> (i32 {tf.n = 1 : i32})

// CHECK: func.func @names(%arg0: tensor<1x?x4xf32>) -> tensor<1x?x2xf32> attributes {settings = {a = "x", b = 1 : i64}} {
func.func @names(!image) -> tensor<1x?x2xf32> attributes {settings = #settings} {
^entry(%x: !image):
  // CHECK-NEXT: %cst = "tf.Const"() <{value = dense<2> : tensor<i32>}> {device = ""}
  %axis = "tf.Const"() {device = "", value = dense<2> : tensor<i32>} : () -> tensor<i32>
  // CHECK-NEXT: %0:2 = "tf.Split"(%cst, %arg0) : (
  %left, %right = "tf.Split"(%axis, %x) // the type follows
      : (tensor<i32>, !image)
      -> (tensor<1x?x2xf32>, tensor<1x?x2xf32>)
  // CHECK-NEXT: %cst_0 = arith.constant dense<1.000000e+00> : tensor<f32>
  %one = arith.constant dense<1.0> : tensor<f32>
  // CHECK-NEXT: %c3_i32 = arith.constant 3 : i32
  %three = arith.constant 3 : i32
  // CHECK-NEXT: %1 = "tf.LeakyRelu"(%0#1) <{alpha = 5.000000e-01 : f32}> {T = f32}
  %y = "tf.LeakyRelu"(%right) <{T = f32}> {alpha = 0.5 : f32} : (tensor<1x?x2xf32>) -> tensor<1x?x2xf32>
  // CHECK-NEXT: %values, %indices = "tf.TopKV2"(%1, %cst) <{sorted = true}>
  %top:2 = "tf.TopKV2"(%y, %axis) <{sorted = true}> : (tensor<1x?x2xf32>, tensor<i32>) -> (tensor<1x?x2xf32>, tensor<1x?x2xi32>)
  // CHECK-NEXT: return %values : tensor<1x?x2xf32>
  func.return %top#0 : tensor<1x?x2xf32>
}

// A nested region is numbered after all of the region around it.
// CHECK-LABEL: @regions
func.func @regions(%c: tensor<i1>) -> tensor<i1> {
  // CHECK-NEXT: %0 = "tf.Unknown"() ({
  // CHECK-NEXT: ^bb0(%arg1: i32):
  // CHECK-NEXT: %2 = "tf.LogicalNot"(%arg0)
  // CHECK-NEXT: "tf.Jump"()[^bb1]
  // CHECK-NEXT: ^bb1: // pred: ^bb0
  %0 = "tf.Unknown"() ({
  ^start(%i: i32):
    %n = "tf.LogicalNot"(%c) : (tensor<i1>) -> tensor<i1>
    "tf.Jump"()[^end] : () -> ()
  ^end:
    "tf.Yield"(%n) : (tensor<i1>) -> ()
  }) : () -> tensor<i1>
  // CHECK: %1 = call @regions(%0)
  %1 = func.call @regions(%0) : (tensor<i1>) -> tensor<i1>
  return %1 : tensor<i1>
}

// CHECK-LABEL: @types
// CHECK-SAME: tensor<!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.resource<tensor<i32>>>
// CHECK-SAME: tensor<2x!quant.uniform<i8<-127:127>:f32:0, {1.000000e-01,5.000000e-01:3}>>
// CHECK-SAME: tensor<!quant.uniform<u8:f32, 2.500000e-01:128>>
// CHECK-SAME: tensor<!tf_type.qint8>
// CHECK-SAME: callee = #tf_type.func<@names, {a = 2 : i64, b}>
// CHECK-SAME: proto = #tf_type<tensor_proto : "0x0A"> : tensor<!tf_type.variant>
// CHECK-SAME: shapes = [#tf_type.shape<2x?>, #tf_type.shape<*>, #tf_type.shape<>]
func.func private @types(
  tensor<!tf_type.resource<tensor<2 x f32>>>,
  tensor<!tf_type.resource<tensor<i32>>>,
  tensor<2x!quant.uniform<i8<-127:127>:f32:0, {0.1:0, 0.5:3}>>,
  tensor<!quant.uniform<u8<0:255>:f32, 0.25:128>>,
  tensor<!tf_type.qint8>
) attributes {
  shapes = [#tf_type.shape<2 x ?>, #tf_type<shape<*>>, #tf_type.shape<>],
  proto = #tf_type<tensor_proto : "0x0A"> : tensor<!tf_type.variant>,
  callee = #tf_type.func<@names, {b, a = 2}>
}
