// RUN: conv-opt %s --gradients | filecheck %s
// RUN: conv-opt %s --gradients=function=square | filecheck %s --check-prefix=ONE

// ONE-NOT: @conv_grad
// ONE-NOT: @calls_grad
// ONE: func.func @square_grad(

// CHECK-LABEL: func.func @conv_grad(
// CHECK-DAG: %[[X:.*]] = "tf.Const"{{.*}}[1, 6, 8, 3]
// CHECK-DAG: %[[W:.*]] = "tf.Const"{{.*}}[2, 2, 3, 5]
// CHECK: %0 = "tf.Conv2DBackpropInput"(%[[X]], %arg1, %arg2) <{padding = "SAME", strides = [1, 2, 1, 1]}>
// CHECK-NEXT: %1 = "tf.Conv2DBackpropFilter"(%arg0, %[[W]], %arg2) <{padding = "SAME", strides = [1, 2, 1, 1]}>
// CHECK-NEXT: return %0, %1
func.func @conv(%x: tensor<1x6x8x3xf32>, %w: tensor<2x2x3x5xf32>) -> tensor<1x3x8x5xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 2, 1, 1]} : (tensor<1x6x8x3xf32>, tensor<2x2x3x5xf32>) -> tensor<1x3x8x5xf32>
  return %0 : tensor<1x3x8x5xf32>
}

// Both sides of the sum have the batch of %x, so neither is broadcast.
// CHECK-LABEL: func.func @residual_with_dynamic_batch_grad(
// CHECK-NEXT: %0:2 = "tf.ShapeN"(%arg0, %arg1)
// CHECK-NEXT: "tf.Const"
// CHECK-NEXT: %1 = "tf.Conv2DBackpropInput"(%0#0, %arg1, %arg2)
// CHECK-NEXT: %2 = "tf.Conv2DBackpropFilter"
// CHECK-NEXT: %3 = "tf.AddN"(%arg2, %1)
// CHECK-NEXT: return %3, %2
func.func @residual_with_dynamic_batch(%x: tensor<?x6x8x3xf32>, %w: tensor<2x2x3x3xf32>) -> tensor<?x6x8x3xf32> {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x6x8x3xf32>, tensor<2x2x3x3xf32>) -> tensor<?x6x8x3xf32>
  %1 = "tf.AddV2"(%0, %x) : (tensor<?x6x8x3xf32>, tensor<?x6x8x3xf32>) -> tensor<?x6x8x3xf32>
  return %1 : tensor<?x6x8x3xf32>
}

// Every result has an incoming gradient, and every float argument an outgoing one.
// CHECK-LABEL: func.func @integers_and_unused_arguments_grad(
// CHECK-SAME: %arg0: tensor<2xf32>, %arg1: tensor<2xi32>, %arg2: tensor<3xf16>, %arg3: tensor<2xi32>, %arg4: tensor<2xf32>, %arg5: tensor<2xf32>) -> (tensor<2xf32>, tensor<3xf16>)
// CHECK-NEXT: %0 = "tf.AddN"(%arg4, %arg5)
// CHECK-NEXT: %1 = "tf.ZerosLike"(%arg2)
// CHECK-NEXT: return %0, %1
func.func @integers_and_unused_arguments(%x: tensor<2xf32>, %n: tensor<2xi32>, %unused: tensor<3xf16>) -> (tensor<2xi32>, tensor<2xf32>, tensor<2xf32>) {
  return %n, %x, %x : tensor<2xi32>, tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: func.func @ops_that_need_no_rule_grad(
// CHECK-NEXT: %0 = "tf.Weights"()
// CHECK-NEXT: %1 = "tf.Mul"(%arg1, %0)
// CHECK-NEXT: return %1
func.func @ops_that_need_no_rule(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Weights"() : () -> tensor<2xf32>
  %1 = "tf.Unused"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "tf.Stopped"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %3 = "tf.StopGradient"(%2) : (tensor<2xf32>) -> tensor<2xf32>
  %4 = "tf.Mul"(%x, %0) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %5 = "tf.AddV2"(%4, %3) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %5 : tensor<2xf32>
}

// CHECK-LABEL: func.func @variables_are_read_but_not_written_grad(
// CHECK-NEXT: %0 = "tf.ReadVariableOp"(%arg1)
// CHECK-NEXT: %1 = "tf.Mul"(%arg2, %0)
// CHECK-NEXT: return %1
func.func @variables_are_read_but_not_written(%x: tensor<2xf32>, %v: tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32> {
  %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<tensor<2xf32>>>) -> tensor<2xf32>
  %1 = "tf.Mul"(%x, %0) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  "tf.AssignVariableOp"(%v, %1) : (tensor<!tf_type.resource<tensor<2xf32>>>, tensor<2xf32>) -> ()
  return %1 : tensor<2xf32>
}

// The call keeps its place in @calls, and gives the callee its sizes in @calls_grad.
// CHECK-LABEL: func.func @calls(
// CHECK-NEXT: "tf.PartitionedCall"
// CHECK-LABEL: func.func @calls_grad(
// CHECK-NEXT: %0 = "tf.Mul"(%arg1, %arg0) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: %1 = "tf.AddN"(%0, %0)
// CHECK-NEXT: return %1
func.func @calls(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.PartitionedCall"(%x) {f = @square} : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-NOT: @square_grad
func.func private @square(%x: tensor<*xf32>) -> tensor<*xf32> attributes {tf._noinline = true} {
  %0 = "tf.Mul"(%x, %x) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
