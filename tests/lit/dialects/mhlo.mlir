// RUN: conv-opt %s -mlir-print-op-generic | conv-opt | filecheck %s
// RUN: conv-opt %s -canonicalize | filecheck %s --check-prefix=FOLDED

// FOLDED: %0 = mhlo.constant dense<1.000000e+00> : tensor<2x3x2x3xf32>
// FOLDED-NEXT: mhlo.convolution(%arg0, %0)

// CHECK-LABEL: @main(
// CHECK-NEXT{LITERAL}: %0 = mhlo.constant dense<1.000000e+00> : tensor<36xf32>
// CHECK-NEXT{LITERAL}: %1 = mhlo.reshape %0 : (tensor<36xf32>) -> tensor<3x2x2x3xf32>
// CHECK-NEXT{LITERAL}: %2 = "mhlo.transpose"(%1) <{permutation = dense<[1, 0, 2, 3]> : tensor<4xi64>}> : (tensor<3x2x2x3xf32>) -> tensor<2x3x2x3xf32>
// CHECK-NEXT{LITERAL}: %3 = "mhlo.reverse"(%2) <{dimensions = dense<1> : tensor<1xi64>}> {note = "kept"} : (tensor<2x3x2x3xf32>) -> tensor<2x3x2x3xf32>
// CHECK-NEXT{LITERAL}: %4 = mhlo.convolution(%arg0, %3) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [0, 0]], lhs_dilate = [2, 1], reverse = [1, 0]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#mhlo<precision HIGHEST>, #mhlo<precision DEFAULT>]} : (tensor<1x4x5x2xf32>, tensor<2x3x2x3xf32>) -> tensor<1x8x3x3xf32>
func.func @main(%x: tensor<1x4x5x2xf32>) -> tensor<1x8x3x3xf32> {
  %0 = mhlo.constant dense<1.000000e+00> : tensor<36xf32>
  %1 = mhlo.reshape %0 : (tensor<36xf32>) -> tensor<3x2x2x3xf32>
  %2 = "mhlo.transpose"(%1) <{permutation = dense<[1, 0, 2, 3]> : tensor<4xi64>}> : (tensor<3x2x2x3xf32>) -> tensor<2x3x2x3xf32>
  %3 = "mhlo.reverse"(%2) <{dimensions = dense<1> : tensor<1xi64>}> {note = "kept"} : (tensor<2x3x2x3xf32>) -> tensor<2x3x2x3xf32>
  %4 = mhlo.convolution(%x, %3) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [0, 0]], lhs_dilate = [2, 1], reverse = [1, 0]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#mhlo<precision HIGHEST>, #mhlo<precision DEFAULT>]} : (tensor<1x4x5x2xf32>, tensor<2x3x2x3xf32>) -> tensor<1x8x3x3xf32>
  return %4 : tensor<1x8x3x3xf32>
}

// CHECK-LABEL: @raw_dimension_numbers(
// CHECK-NEXT: dim_numbers = [0, f, b]x[o, i, 0]->[b, f, 0], window = {stride = [2]}
func.func @raw_dimension_numbers(%x: tensor<5x2x1xf32>, %w: tensor<4x2x3xf32>) -> tensor<1x4x2xf32> {
  %0 = "mhlo.convolution"(%x, %w) {
    batch_group_count = 1, feature_group_count = 1, window_strides = dense<2> : tensor<1xi64>,
    dimension_numbers = #mhlo.conv<raw
      input_batch_dimension = 2, input_feature_dimension = 1, input_spatial_dimensions = [0],
      kernel_input_feature_dimension = 1, kernel_spatial_dimensions = [2],
      output_feature_dimension = 1, output_spatial_dimensions = [2]>
  } : (tensor<5x2x1xf32>, tensor<4x2x3xf32>) -> tensor<1x4x2xf32>
  return %0 : tensor<1x4x2xf32>
}
