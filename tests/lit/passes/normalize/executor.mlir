// RUN: conv-opt %s -split-input-file -tf-executor-graph-pruning --verify-numerics | filecheck %s --check-prefix=PRUNED
// RUN: conv-opt %s -split-input-file -tf-executor-to-functional-conversion -verify-diagnostics | filecheck %s --check-prefixes=CHECK,ALL
// RUN: conv-opt %s -split-input-file --to-nchw -verify-diagnostics | filecheck %s --check-prefixes=CHECK,JOB

// A write that the fetch waits for stays, in its place. One that it does not wait for never runs.
// PRUNED-LABEL: @ordered
// PRUNED-NEXT: tf_executor.graph {
// PRUNED-NEXT: %control = tf_executor.island wraps "tf.AssignVariableOp"(%arg1, %arg0)
// PRUNED-NEXT: %outputs, %control_0 = tf_executor.island(%control) wraps "tf.ReadVariableOp"
// PRUNED-NEXT: tf_executor.island(%control_0) wraps "tf.AssignAddVariableOp"
// PRUNED-NEXT: tf_executor.fetch %outputs, %control_1 : tensor<2xf32>, !tf_executor.control
// CHECK-LABEL: @ordered
// CHECK-NEXT: "tf.AssignVariableOp"(%arg1, %arg0)
// CHECK-NEXT: %0 = "tf.ReadVariableOp"(%arg1)
// CHECK-NEXT: "tf.AssignAddVariableOp"(%arg1, %0)
// ALL-NEXT: "tf.AssignSubVariableOp"
// CHECK-NEXT: return %0
func.func @ordered(%x: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32> {
  %0 = tf_executor.graph {
    %a = tf_executor.island wraps "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
    %y, %b = tf_executor.island(%a) wraps "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
    %c = tf_executor.island(%b) wraps "tf.AssignAddVariableOp"(%v, %y) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
    %d = tf_executor.island(%c) wraps "tf.AssignSubVariableOp"(%v, %y) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
    tf_executor.fetch %y, %c : tensor<2xf32>, !tf_executor.control
  }
  return %0 : tensor<2xf32>
}

// Without tf.entry_function, the graph of @main does not say what its results are.
// PRUNED-LABEL: @main
// PRUNED: "tf.Neg"
// PRUNED-NEXT: "tf.Abs"
// PRUNED-NEXT: tf_executor.yield
// JOB-LABEL: @main
// JOB-NOT: tf_executor
func.func @main(%x: tensor<2xf32>) {
  tf_executor.graph {
    %y, %c = tf_executor.island {
      %0 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
      %1 = "tf.Abs"(%0) : (tensor<2xf32>) -> tensor<2xf32>
      tf_executor.yield %1 : tensor<2xf32>
    }
    tf_executor.fetch
  }
  return
}

// -----

// PRUNED-LABEL: @switches
// PRUNED: %falseOutput, %trueOutput, %control = tf_executor.Switch %arg0, %arg1 : tensor<2xf32>
// PRUNED: %output, %value_index, %control_1 = tf_executor.Merge %outputs, %trueOutput : tensor<2xf32>
func.func @switches(%x: tensor<2xf32>, %p: tensor<i1>) -> tensor<2xf32> {
  %0 = tf_executor.graph {
    // expected-error @+1 {{it is TensorFlow 1 control flow}}
    %no, %yes, %a = tf_executor.Switch %x, %p : tensor<2xf32>
    %n, %b = tf_executor.island wraps "tf.Neg"(%no) : (tensor<2xf32>) -> tensor<2xf32>
    %y, %i, %c = tf_executor.Merge %n, %yes : tensor<2xf32>
    tf_executor.fetch %y : tensor<2xf32>
  }
  return %0 : tensor<2xf32>
}
