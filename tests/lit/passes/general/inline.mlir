// RUN: conv-opt %s -split-input-file -inline -verify-diagnostics | filecheck %s
// RUN: conv-opt %s -split-input-file -inline="default-pipeline=''" -verify-diagnostics | filecheck %s --check-prefix=BARE

// CHECK-LABEL: @main
// CHECK-NEXT: %0 = "tf.Cast"(%arg0) <{Truncate = false}> : (tensor<2xf32>) -> tensor<?xf32>
// CHECK-NEXT: %1 = "tf.Tanh"(%0)
// CHECK-NEXT: %2 = "tf.Cast"(%1) <{Truncate = false}> : (tensor<?xf32>) -> tensor<2xf32>
// CHECK-NEXT: %3 = "tf.StatefulPartitionedCall"(%2) {{.*}}@kept
// CHECK-NEXT: %4 = call @external(%3)
// CHECK-NOT: @outer
// CHECK-NOT: @inner
// CHECK: private @kept
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.PartitionedCall"(%x) {f = @outer} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.StatefulPartitionedCall"(%0) {config = "", config_proto = "", executor_type = "", f = @kept} : (tensor<2xf32>) -> tensor<2xf32>
  %2 = call @external(%1) : (tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}
func.func private @outer(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = call @inner(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
func.func private @inner(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = "tf.Tanh"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
func.func private @kept(%x: tensor<2xf32>) -> tensor<2xf32> attributes {tf._noinline = true} {
  return %x : tensor<2xf32>
}
func.func private @external(tensor<2xf32>) -> tensor<2xf32>

// -----

func.func @forever() {
  // expected-error @+1 {{cannot be inlined: @forever is recursive}}
  call @forever() : () -> ()
  return
}

// -----

// CHECK-LABEL: @placed
// CHECK-NEXT: "tf.Neg"(%arg0) {device = "/gpu:0"}
// CHECK-NEXT: "tf.Abs"(%0) {device = "/cpu:0"}
func.func @placed(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.PartitionedCall"(%x) {f = @body, device = "/gpu:0"} : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @body(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Neg"(%x) {device = ""} : (tensor<f32>) -> tensor<f32>
  %1 = "tf.Abs"(%0) {device = "/cpu:0"} : (tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}

// -----

// CHECK-LABEL: @cancels
// CHECK-NEXT: return %arg0
// BARE-LABEL: @cancels
// BARE-NEXT: %0 = "tf.Neg"(%arg0)
// BARE-NEXT: %1 = "tf.Neg"(%0)
func.func @cancels(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @negate(%x) : (tensor<f32>) -> tensor<f32>
  %1 = call @negate(%0) : (tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}
func.func private @negate(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
