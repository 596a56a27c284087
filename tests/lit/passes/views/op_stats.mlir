// RUN: conv-opt %s --allow-unregistered-dialect -o /dev/null --print-op-stats \
// RUN:   --print-op-stats=json=true --print-op-stats=per-function=true \
// RUN:   --print-op-stats='json=true per-function=true' 2>&1 \
// RUN:   | filecheck %s --strict-whitespace --match-full-lines

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Relu"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Relu"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  "a.b.c"() ({ "nodot"() : () -> () }) : () -> ()
  return %1 : tensor<2xf32>
}
func.func private @declared()
module @inner {
  func.func @main() {
    return
  }
}

//      CHECK:Operations encountered:
// CHECK-NEXT:-----------------------
// CHECK-NEXT:        a.b.c    , 1
// CHECK-NEXT:  builtin.module , 2
// CHECK-NEXT:     func.func   , 3
// CHECK-NEXT:     func.return , 2
// CHECK-NEXT:          nodot  , 1
// CHECK-NEXT:       tf.Relu   , 2

// CHECK-NEXT:{
// CHECK-NEXT:  "a.b.c" : 1,
// CHECK-NEXT:  "builtin.module" : 2,
// CHECK-NEXT:  "func.func" : 3,
// CHECK-NEXT:  "func.return" : 2,
// CHECK-NEXT:  "nodot" : 1,
// CHECK-NEXT:  "tf.Relu" : 2
// CHECK-NEXT:}

// CHECK-NEXT:@main: 5 ops
// CHECK-NEXT:------------
// CHECK-NEXT:     a.b.c    , 1
// CHECK-NEXT:  func.return , 1
// CHECK-NEXT:       nodot  , 1
// CHECK-NEXT:    tf.Relu   , 2
//      CHECK:@inner::@main: 1 op
// CHECK-NEXT:-------------------
// CHECK-NEXT:  func.return , 1

// CHECK-NEXT:{
// CHECK-NEXT:  "main" : {
// CHECK-NEXT:    "size" : 5,
// CHECK-NEXT:    "ops" : {
// CHECK-NEXT:      "a.b.c" : 1,
//      CHECK:  "inner::@main" : {
// CHECK-NEXT:    "size" : 1,
