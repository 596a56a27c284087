// RUN: conv-opt %s --to-nchw | filecheck %s

// CHECK-LABEL: func.func @whole_layer
// CHECK-DAG: %[[W:.*]] = stablehlo.constant dense<1.000000e+00> : tensor<4x3x1x2xf32>
// CHECK-DAG: stablehlo.transpose %arg0, dims = [0, 3, 1, 2]
// CHECK: stablehlo.convolution(%{{.*}}, %[[W]]) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]
// CHECK-NEXT: stablehlo.broadcast_in_dim %arg1, dims = [1]
// CHECK: low = [0, 0, 1, 2]
// CHECK: across dimensions = [2, 3]
// CHECK-NEXT: return
func.func @whole_layer(%x: tensor<2x5x7x3xf32>, %b: tensor<4xf32>) -> tensor<2x4xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %w = stablehlo.constant dense<1.0> : tensor<1x2x3x4xf32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x5x7x3xf32>, tensor<1x2x3x4xf32>) -> tensor<2x5x6x4xf32>
  %1 = stablehlo.broadcast_in_dim %b, dims = [3] : (tensor<4xf32>) -> tensor<2x5x6x4xf32>
  %2 = stablehlo.add %0, %1 : tensor<2x5x6x4xf32>
  %3 = stablehlo.pad %2, %zero, low = [0, 1, 2, 0], high = [0, 0, 0, 0], interior = [0, 0, 0, 0] : (tensor<2x5x6x4xf32>, tensor<f32>) -> tensor<2x6x8x4xf32>
  %4 = stablehlo.reduce(%3 init: %zero) applies stablehlo.add across dimensions = [1, 2] : (tensor<2x6x8x4xf32>, tensor<f32>) -> tensor<2x4xf32>
  return %4 : tensor<2x4xf32>
}

// A filter that is an argument keeps its order, which costs nothing.
// CHECK-LABEL: func.func @filter_argument
// CHECK: stablehlo.convolution(%{{.*}}, %arg1) dim_numbers = [b, f, 0]x[0, i, o]->[b, f, 0]
func.func @filter_argument(%x: tensor<2x5x3xf32>, %w: tensor<2x3x4xf32>) -> tensor<2x4x4xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x5x3xf32>, tensor<2x3x4xf32>) -> tensor<2x4x4xf32>
  return %0 : tensor<2x4x4xf32>
}

// Both operands of a filter's gradient are images. Its result is not.
// CHECK-LABEL: func.func @filter_gradient
// CHECK: dim_numbers = [f, b, 0]x[i, o, 0]->[0, b, f]
// CHECK-NEXT: return
func.func @filter_gradient(%x: tensor<2x5x3xf32>, %dy: tensor<2x4x6xf32>) -> tensor<2x3x6xf32> {
  %0 = stablehlo.convolution(%x, %dy) dim_numbers = [f, 0, b]x[i, 0, o]->[0, b, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x5x3xf32>, tensor<2x4x6xf32>) -> tensor<2x3x6xf32>
  return %0 : tensor<2x3x6xf32>
}

// The region keeps the first element that is not 0, so the rows and columns may not swap.
// CHECK-LABEL: func.func @window_in_order
// CHECK: stablehlo.transpose %arg0, dims = [0, 2, 1, 3]
// CHECK-NEXT: stablehlo.reduce_window
func.func @window_in_order(%x: tensor<1x2x2x1xf32>) -> tensor<1x1x1x1xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.transpose %x, dims = [0, 2, 1, 3] : (tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32>
  %1 = "stablehlo.reduce_window"(%0, %zero) <{window_dimensions = array<i64: 1, 2, 2, 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %none = stablehlo.compare EQ, %a, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %first = stablehlo.select %none, %b, %a : tensor<i1>, tensor<f32>
    stablehlo.return %first : tensor<f32>
  }) : (tensor<1x2x2x1xf32>, tensor<f32>) -> tensor<1x1x1x1xf32>
  return %1 : tensor<1x1x1x1xf32>
}

// CHECK-LABEL: func.func @int4_constant
// CHECK: dense<{{\[\[\[}}1, 3, 5], [2, 4, 6]]]> : tensor<1x2x3xi4>
func.func @int4_constant(%x: tensor<1x3x2xf32>, %w: tensor<1x2x2xf32>) -> tensor<1x3x2xf32> {
  %q = stablehlo.constant dense<[[[1, 2], [3, 4], [5, 6]]]> : tensor<1x3x2xi4>
  %0 = stablehlo.convert %q : (tensor<1x3x2xi4>) -> tensor<1x3x2xf32>
  %1 = stablehlo.convolution(%0, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x2xf32>, tensor<1x2x2xf32>) -> tensor<1x3x2xf32>
  return %1 : tensor<1x3x2xf32>
}
