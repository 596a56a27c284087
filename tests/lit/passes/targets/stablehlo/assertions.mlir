// RUN: conv-opt %s --to-stablehlo 2>&1 | filecheck %s

// CHECK: assertions.mlir:10:3: remark: 'tf.Assert' op is dropped, with 1 more: StableHLO has no assertions
// CHECK: func.func @main
// CHECK-NEXT: stablehlo.sqrt
// CHECK-NEXT: return
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %text = "tf.Const"() {value = dense<"not finite"> : tensor<!tf_type.string>} : () -> tensor<!tf_type.string>
  %fine = "tf.IsFinite"(%x) : (tensor<f32>) -> tensor<i1>
  "tf.Assert"(%fine, %text) : (tensor<i1>, tensor<!tf_type.string>) -> ()
  "tf.Assert"(%fine, %x) : (tensor<i1>, tensor<f32>) -> ()
  %root = "tf.Sqrt"(%x) : (tensor<f32>) -> tensor<f32>
  return %root : tensor<f32>
}
