// RUN: conv-opt %s --verify-numerics -hlo-legalize-to-stablehlo | filecheck %s

// CHECK-LABEL: @main(
// CHECK-NEXT: %cst = stablehlo.constant dense<1.000000e+00> : tensor<36xf32>
// CHECK-NEXT: %0 = stablehlo.reshape %cst
// CHECK-NEXT: %1 = stablehlo.transpose %0, dims = [1, 0, 2, 3]
// CHECK-NEXT: %2 = stablehlo.reverse %1, dims = [1] {note = "kept"}
// CHECK-NEXT: %3 = stablehlo.convolution(%arg0, %2)
// CHECK-SAME{LITERAL}: window = {pad = [[1, 1], [0, 0]], lhs_dilate = [2, 1], reverse = [true, false]}
// CHECK-SAME: precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision DEFAULT>]
func.func @main(%x: tensor<1x4x5x2xf32>) -> tensor<1x8x3x3xf32> {
  %0 = mhlo.constant dense<1.000000e+00> : tensor<36xf32>
  %1 = mhlo.reshape %0 : (tensor<36xf32>) -> tensor<3x2x2x3xf32>
  %2 = "mhlo.transpose"(%1) <{permutation = dense<[1, 0, 2, 3]> : tensor<4xi64>}> : (tensor<3x2x2x3xf32>) -> tensor<2x3x2x3xf32>
  %3 = "mhlo.reverse"(%2) <{dimensions = dense<1> : tensor<1xi64>}> {note = "kept"} : (tensor<2x3x2x3xf32>) -> tensor<2x3x2x3xf32>
  %4 = mhlo.convolution(%x, %3) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [0, 0]], lhs_dilate = [2, 1], reverse = [true, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#mhlo<precision HIGHEST>, #mhlo<precision DEFAULT>]} : (tensor<1x4x5x2xf32>, tensor<2x3x2x3xf32>) -> tensor<1x8x3x3xf32>
  return %4 : tensor<1x8x3x3xf32>
}

// CHECK-LABEL: @unknown_op(
// CHECK-NEXT: "mhlo.erf"
func.func private @unknown_op(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "mhlo.erf"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
