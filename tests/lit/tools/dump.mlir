// RUN: conv-opt %s --gradients -mlir-print-ir-after-all -o /dev/null 2>&1 | filecheck %s --match-full-lines

// Each step is dumped, whether or not it changes the module, and then the job.
// CHECK:      // -----// IR Dump After to-functions (in gradients) //----- //
// CHECK-NEXT: module {
// CHECK-NEXT:   func.func @f(%arg0: tensor<f32>) -> tensor<f32> {
// CHECK-NEXT:     return %arg0 : tensor<f32>
// CHECK-NEXT:   }
// CHECK-NEXT: }
// CHECK:      // -----// IR Dump After to-regions (in gradients) //----- //
// CHECK-NOT:  func.func @f_grad{{.*}}
// CHECK:      // -----// IR Dump After differentiate (in gradients) //----- //
// CHECK:      func.func @f_grad{{.*}}
// CHECK:      // -----// IR Dump After gradients //----- //
// CHECK:      func.func @f_grad{{.*}}
func.func @f(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
