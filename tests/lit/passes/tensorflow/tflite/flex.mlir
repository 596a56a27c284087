// RUN: conv-opt %s -quant-raise-flex-fallback | filecheck %s --check-prefixes=CHECK,DEFAULT
// RUN: conv-opt %s -quant-raise-flex-fallback=mode=LEGACY_INTEGER | filecheck %s --check-prefixes=CHECK,LEGACY

// A bias and a clamp between -1 and 1 stay with their layer.
// CHECK-LABEL: func.func @layer
// CHECK: "tf.MatMul"
// CHECK-NEXT: "tf.Sub"
// CHECK-NEXT: "tf.Minimum"
// CHECK-NEXT: "tf.Maximum"
// DEFAULT-NEXT: "tfl.custom"({{.*}}) <{custom_code = "FlexMul", custom_option = #tfl<const_bytes : "0x034D756C00{{.*}}">}>
// LEGACY-NEXT: "tf.Mul"
// CHECK-NEXT: custom_code = "FlexErf"
func.func @layer(%x: tensor<3x2xf32>, %w: tensor<2x2xf32>) -> tensor<3x2xf32> {
  %b = "tf.Const"() {value = dense<[0.5, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %low = "tf.Neg"(%one) : (tensor<f32>) -> tensor<f32>
  %read = "tf.Identity"(%b) : (tensor<2xf32>) -> tensor<2xf32>
  %0 = "tf.MatMul"(%x, %w) : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  %1 = "tf.Sub"(%0, %read) : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %2 = "tf.Minimum"(%one, %1) : (tensor<f32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %3 = "tf.Maximum"(%2, %low) : (tensor<3x2xf32>, tensor<f32>) -> tensor<3x2xf32>
  %4 = "tf.Mul"(%3, %x) : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %5 = "tf.Erf"(%4) : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %5 : tensor<3x2xf32>
}

// TensorFlow has no kernel for it.
// CHECK-LABEL: func.func @unknown
// CHECK-NEXT: "tf.OurOwnOp"
func.func @unknown(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.OurOwnOp"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
