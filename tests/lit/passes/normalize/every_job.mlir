// RUN: conv-opt %s --lift-convs | filecheck %s --check-prefixes=CHECK,TF
// RUN: conv-opt %s --to-nchw | filecheck %s --check-prefixes=CHECK,TF
// RUN: conv-opt %s --to-nhwc | filecheck %s --check-prefixes=CHECK,TF
// RUN: conv-opt %s --backprop-to-conv | filecheck %s --check-prefixes=CHECK,TF
// RUN: conv-opt %s --quantize=mode=weights | filecheck %s --check-prefixes=CHECK,TF
// RUN: conv-opt %s --cluster | filecheck %s --check-prefixes=CHECK,TF
// RUN: conv-opt %s --gradients | filecheck %s --check-prefixes=CHECK,TF
// RUN: conv-opt %s --to-stablehlo | filecheck %s --check-prefixes=CHECK,HLO
// RUN: conv-opt %s --to-iree | filecheck %s --check-prefixes=CHECK,HLO
// RUN: conv-opt %s --to-linalg | filecheck %s --check-prefixes=CHECK,LINALG
// RUN: conv-opt %s --to-tflite | filecheck %s --check-prefixes=CHECK,TFL
// RUN: conv-opt %s --to-onnx | filecheck %s --check-prefixes=CHECK,TF

!t = tensor<2xi32>

// Every job makes a plain function of a graph, and regions of the functions that a branch names.
// CHECK-LABEL: func.func @branch
// CHECK-NOT: tf_executor
// TF: "tf.IfRegion"
// HLO: stablehlo.if
// TFL: tfl.if
// LINALG: scf.if
// CHECK-NOT: tf_executor
func.func @branch(%c: tensor<i1>, %x: !t) -> !t {
  %0 = tf_executor.graph {
    %y, %done = tf_executor.island wraps "tf.If"(%c, %x) {then_branch = @square, else_branch = @double, is_stateless = true} : (tensor<i1>, !t) -> !t
    tf_executor.fetch %y : !t
  }
  return %0 : !t
}
func.func private @square(%x: !t) -> !t {
  %0 = "tf.Mul"(%x, %x) : (!t, !t) -> !t
  return %0 : !t
}
func.func private @double(%x: !t) -> !t {
  %0 = "tf.AddV2"(%x, %x) : (!t, !t) -> !t
  return %0 : !t
}
