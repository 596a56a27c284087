// RUN: conv-opt %s -quant-cast-bf16-ops-to-f32 | filecheck %s

!h = tensor<2xbf16>
!f = tensor<2xf32>

// CHECK-LABEL: func.func @inside(
// CHECK-NEXT: %cst = "tf.Const"() <{value = dense<1.500000e+00> : tensor<2xf32>}>
// CHECK-NEXT: %0 = "tf.Mul"(%arg0, %cst)
// CHECK-NEXT: %1 = "tf.Tanh"(%0)
// CHECK-NEXT: return %1
func.func @inside(%x: !f) -> !f {
  %c = "tf.Const"() {value = dense<1.5> : !h} : () -> !h
  %0 = "tf.Cast"(%x) : (!f) -> !h
  %1 = "tf.Mul"(%0, %c) : (!h, !h) -> !h
  %2 = "tf.Tanh"(%1) : (!h) -> !h
  %3 = "tf.Cast"(%2) : (!h) -> !f
  return %3 : !f
}

// Signatures, calls and unknown ops keep their types.
// CHECK-LABEL: func.func @edges(%arg0: tensor<2xbf16>) -> tensor<2xbf16>
// CHECK-NEXT: %0 = "tf.Cast"(%arg0) {{.*}} -> tensor<2xf32>
// CHECK-NEXT: %1 = "tf.Relu"(%0)
// CHECK-NEXT: %2 = "tf.Cast"(%1) {{.*}} -> tensor<2xbf16>
// CHECK-NEXT: %3 = "tf.Unknown"(%2) : (tensor<2xbf16>) -> tensor<2xbf16>
// CHECK-NEXT: %4 = "tf.PartitionedCall"(%3) {{.*}} -> tensor<2xbf16>
func.func @edges(%x: !h) -> !h {
  %0 = "tf.Relu"(%x) : (!h) -> !h
  %1 = "tf.Unknown"(%0) : (!h) -> !h
  %2 = "tf.PartitionedCall"(%1) {f = @edges} : (!h) -> !h
  return %2 : !h
}

// CHECK-LABEL: @bits
// CHECK-NEXT: "tf.Bitcast"(%arg0) : (tensor<2xbf16>) -> tensor<2xi16>
func.func @bits(%x: !h) -> tensor<2xi16> {
  %0 = "tf.Bitcast"(%x) : (!h) -> tensor<2xi16>
  return %0 : tensor<2xi16>
}
