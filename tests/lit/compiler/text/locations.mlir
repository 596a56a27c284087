// RUN: conv-opt %s -mlir-print-debuginfo | conv-opt -mlir-print-debuginfo -mlir-print-local-scope | filecheck %s
// RUN: conv-opt %s -mlir-print-debuginfo | filecheck %s --check-prefix=ALIASES

// ALIASES: #loc2 = loc("input")
// ALIASES-NEXT: module {
// CHECK: (%arg0: tensor<f32> loc("input"))
func.func @main(%x: tensor<f32> loc("input")) {
  // CHECK-NEXT: loc("model.py":12:4)
  // ALIASES: "tf.Neg"{{.*}} loc(#loc3)
  %0 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32> loc(#later)
  // CHECK-NEXT: loc(fused<"tag">["Neg:", "block"("model.py":12:4)])
  %1 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32> loc(fused<"tag">["Neg:", "block"(#later)])
  // CHECK-NEXT: loc(callsite("inner" at "model.py":1:2 to 3:4))
  %2 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
      loc(callsite("inner" at "model.py":1:2 to 3:4))
  // CHECK-NEXT: loc("once")
  %3 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32> loc(fused["once", unknown, "once"])
  // CHECK-NEXT: locations.mlir":19:8)
  %4 = "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>
  // CHECK-NEXT: return loc(unknown)
  return loc(unknown)
}
// ALIASES: #loc3 = loc("model.py":12:4)
#later = loc("model.py":12:4)
