// RUN: conv-opt %s | conv-opt -mlir-print-op-generic -mlir-print-debuginfo | conv-opt | filecheck %s

// CHECK-LABEL: @loop
func.func @loop(%x: tensor<2xf32>, %go: tensor<i1>) -> tensor<2xf32> {
  %0 = tf_executor.graph {
    // CHECK: %output, %token, %control = tf_executor.NextIteration.Source : tensor<2xf32>
    %again, %token, %a = tf_executor.NextIteration.Source : tensor<2xf32>
    // CHECK-NEXT: tf_executor.Enter %arg0 frame "turns" parallel_iterations 3 : tensor<2xf32>
    %first, %b = tf_executor.Enter %x frame "turns" parallel_iterations 3 : tensor<2xf32>
    // CHECK-NEXT: tf_executor.Enter %arg1 frame "turns" constant : tensor<i1>
    %flag, %c = tf_executor.Enter %go frame "turns" constant : tensor<i1>
    %now, %which, %d = tf_executor.Merge %first, %again : tensor<2xf32>
    // CHECK: tf_executor.LoopCond %output_2, %control_5 : tensor<i1>
    %more, %e = tf_executor.LoopCond %flag, %d : tensor<i1>
    %last, %next, %f = tf_executor.Switch %now, %more : (tensor<2xf32>, tensor<i1>) -> (tensor<2xf32>, tensor<2xf32>, !tf_executor.control)
    // CHECK: tf_executor.NextIteration.Sink[%token] %trueOutput, %control_8 : tensor<2xf32>
    tf_executor.NextIteration.Sink[%token] %next, %f : tensor<2xf32>
    // CHECK-NEXT: tf_executor.Exit %falseOutput : tensor<2xf32> {name = "done"}
    %y, %g = tf_executor.Exit %last : tensor<2xf32> {name = "done"}
    tf_executor.fetch %y : tensor<2xf32>
  }
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @cases
func.func @cases(%x: tensor<2xf32>, %index: tensor<i32>) -> tensor<2xf32> {
  %0 = tf_executor.graph {
    // CHECK: %1 = tf_executor.ControlTrigger
    %start = tf_executor.ControlTrigger
    // CHECK-NEXT: %outputs:3, %control = tf_executor._SwitchN %arg0, %arg1 of 3 (%1) : tensor<2xf32>
    %ways:3, %a = tf_executor._SwitchN %x, %index of 3 (%start) : tensor<2xf32>
    // CHECK-NEXT: %2 = tf_executor.ControlTrigger %1, %control
    %both = tf_executor.ControlTrigger %start, %a
    // CHECK-NEXT: tf_executor.island(%2) {
    %y, %b = tf_executor.island(%both) {
      %1 = "tf.Neg"(%ways#2) : (tensor<2xf32>) -> tensor<2xf32>
      tf_executor.yield %1 : tensor<2xf32>
    } {name = "last"}
    // CHECK: } {name = "last"}
    // CHECK-NEXT: tf_executor.island(%control_1) wraps "tf.NoOp"()
    %c = tf_executor.island(%b) wraps "tf.NoOp"() : () -> ()
    tf_executor.fetch %y, %c : tensor<2xf32>, !tf_executor.control
  }
  return %0 : tensor<2xf32>
}
