// RUN: conv-opt %s | conv-opt -canonicalize | filecheck %s

// The casts are never folded, and go once nothing uses them.
// CHECK-LABEL: func.func @casts(
// CHECK-NEXT: %cst = "tf.Const"
// CHECK-NEXT: %0 = "quantization.qcast"(%cst) : (tensor<2xf32>) -> tensor<2x!quant.uniform<i8:f32, 2.500000e-01:3>>
// CHECK-NEXT: %1 = "quantization.dcast"(%0) : (tensor<2x!quant.uniform<i8:f32, 2.500000e-01:3>>) -> tensor<2xf32>
// CHECK-NEXT: return %1
!q = tensor<2x!quant.uniform<i8:f32, 0.25:3>>
func.func @casts(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = "tf.Const"() {value = dense<[0.3, 0.7]> : tensor<2xf32>} : () -> tensor<2xf32>
  %unused = "quantization.qcast"(%x) : (tensor<2xf32>) -> !q
  %0 = "quantization.qcast"(%w) : (tensor<2xf32>) -> !q
  %1 = "quantization.dcast"(%0) : (!q) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// CHECK-LABEL: func.func @blocks(
// CHECK-NEXT: "quantization.scast"(%arg0) : (tensor<2x4xi8>) -> tensor<2x4x!quant.uniform<i8:f32:{0:1, 1:2}, {{[{][{]}}5.000000e-01:1, 2.000000e+00}, {1.000000e+00, 4.000000e+00:-2}}>>
!blocks = tensor<2x4x!quant.uniform<i8:f32:{0:1, 1:2}, {{0.5:1, 2.0}, {1.0, 4.0:-2}}>>
func.func @blocks(%stored: tensor<2x4xi8>) -> tensor<2x4xf32> {
  %0 = "quantization.scast"(%stored) : (tensor<2x4xi8>) -> !blocks
  %1 = "quantization.dcast"(%0) : (!blocks) -> tensor<2x4xf32>
  return %1 : tensor<2x4xf32>
}
