// RUN: conv-opt %s --to-tflite --split-input-file | filecheck %s

!x = tensor<1x2x4x4xf32>
!w = tensor<2x2x3x3xf32>

// The barrier goes, the channels come last, and the layer is raised.
// CHECK-LABEL: func.func @main(
// CHECK-NOT: optimization_barrier
// CHECK: "tfl.transpose"(%arg0, {{.*}} -> tensor<1x4x4x2xf32>
// CHECK: "tfl.conv_2d"
// CHECK: "tfl.transpose"{{.*}} -> tensor<1x2x4x4xf32>
func.func @main(%x: !x) -> !x {
  %w = stablehlo.constant dense<0.5> : !w
  %0 = stablehlo.optimization_barrier %x : !x
  %1 = stablehlo.convolution(%0, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!x, !w) -> !x
  return %1 : !x
}

// -----

!s = tensor<1x2x5xf32>

// One-dimensional layers are switched together too, with the op between them.
// CHECK-LABEL: func.func @signals(
// CHECK: "tfl.conv_2d"
// CHECK-NOT: tfl.transpose
// CHECK: "tfl.conv_2d"
func.func @signals(%x: !s) -> !s {
  %w = stablehlo.constant dense<0.5> : tensor<2x2x3xf32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!s, tensor<2x2x3xf32>) -> !s
  %1 = stablehlo.floor %0 : !s
  %2 = stablehlo.convolution(%1, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!s, tensor<2x2x3xf32>) -> !s
  return %2 : !s
}

// -----

!x = tensor<1x2x3x8xf32>

// The window alone does not tell the height from the channels, but the layer before it does.
// CHECK-LABEL: func.func @pooled_rows(
// CHECK: "tfl.conv_2d"
// CHECK-NEXT: "tfl.max_pool_2d"{{.*}} -> tensor<1x3x4x2xf32>
func.func @pooled_rows(%x: !x) -> tensor<1x2x3x4xf32> {
  %w = stablehlo.constant dense<0.5> : tensor<2x2x1x1xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!x, tensor<2x2x1x1xf32>) -> !x
  %1 = "stablehlo.reduce_window"(%0, %lowest) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %max = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %max : tensor<f32>
  }) {window_dimensions = array<i64: 1, 1, 1, 2>, window_strides = array<i64: 1, 1, 1, 2>} : (!x, tensor<f32>) -> tensor<1x2x3x4xf32>
  return %1 : tensor<1x2x3x4xf32>
}
