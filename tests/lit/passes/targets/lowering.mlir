// RUN: conv-opt %s --to-stablehlo | filecheck %s --check-prefixes=CHECK,HLO
// RUN: conv-opt %s --to-iree | filecheck %s --check-prefixes=CHECK,HLO
// RUN: conv-opt %s --to-linalg | filecheck %s --check-prefixes=CHECK,LINALG
// RUN: conv-opt %s --to-tflite | filecheck %s --check-prefixes=CHECK,TFL
// RUN: conv-opt %s --to-onnx | filecheck %s --check-prefixes=CHECK,ONNX

// Every target takes variables, assertions, calls and open shapes.

!t = tensor<2xf32>
!v = tensor<!tf_type.resource<!t>>

// CHECK-LABEL: func.func @variable(%arg0: tensor<2xf32>
// HLO-NEXT: stablehlo.floor %arg0
// TFL-NEXT: "tfl.floor"(%arg0)
// ONNX-NEXT: (%arg0) <{kind = "Floor"}>
// LINALG: math.floor
func.func @variable(%v: !v) -> !t {
  %0 = "tf.ReadVariableOp"(%v) : (!v) -> !t
  %1 = "tf.Floor"(%0) : (!t) -> !t
  return %1 : !t
}

// CHECK-LABEL: func.func @assertion
// CHECK-NEXT: return %arg1
func.func @assertion(%fine: tensor<i1>, %x: !t) -> !t {
  "tf.Assert"(%fine, %x) : (tensor<i1>, !t) -> ()
  return %x : !t
}

// CHECK-LABEL: func.func @two_ranks
// CHECK-SAME: -> (tensor<2xf32>, tensor<3x2xf32>)
func.func @two_ranks(%x: !t, %y: tensor<3x2xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %0 = "tf.PartitionedCall"(%x) {config = "", config_proto = "", executor_type = "", f = @any_rank} : (!t) -> tensor<*xf32>
  %1 = "tf.PartitionedCall"(%y) {config = "", config_proto = "", executor_type = "", f = @any_rank} : (tensor<3x2xf32>) -> tensor<*xf32>
  return %0, %1 : tensor<*xf32>, tensor<*xf32>
}
func.func private @any_rank(%x: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.Softmax"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
