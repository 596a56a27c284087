// RUN: conv-opt %s -tf-stablehlo-nchw-convolution-to-nhwc | filecheck %s --check-prefix=SWITCH
// RUN: conv-opt %s -stablehlo-process-nchw-tensor --verify-numerics --report=json 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=REPORT < %t

// SWITCH-LABEL: @layer(
// SWITCH: %1 = stablehlo.transpose %arg0, dims = [0, 2, 3, 1]
// SWITCH-NEXT: %2 = stablehlo.transpose %{{.*}}, dims = [2, 3, 1, 0]
// SWITCH-NEXT: %3 = stablehlo.convolution(%1, %2) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]
// SWITCH-NEXT: %4 = stablehlo.transpose %3, dims = [0, 3, 1, 2]
// SWITCH-NEXT: stablehlo.add %4, %0

// CHECK-LABEL: @layer(
// CHECK: stablehlo.constant {{.*}} tensor<1x2x1x3xf32>
// CHECK: %1 = stablehlo.transpose %arg0, dims = [0, 2, 3, 1]
// CHECK-NEXT: %2 = stablehlo.convolution(%1,
// CHECK-NEXT: %3 = stablehlo.transpose %0, dims = [0, 2, 3, 1]
// CHECK-NEXT: %4 = stablehlo.add %2, %3
// CHECK-NEXT: %5 = stablehlo.maximum %4,
// CHECK-NEXT: %6 = "stablehlo.reduce_window"(%5, {{.*}} window_dimensions = array<i64: 1, 2, 3, 1>
// CHECK: %7 = stablehlo.transpose %6, dims = [0, 3, 1, 2]
// CHECK-NEXT: return %7
func.func @layer(%x: tensor<2x1x5x8xf32>) -> tensor<2x3x5x5xf32> {
  %w = stablehlo.constant dense<[[[[1.0, 2.0]]], [[[-3.0, 4.0]]], [[[5.0, -6.0]]]]> : tensor<3x1x1x2xf32>
  %b = stablehlo.constant dense<[0.5, -1.0, 2.0]> : tensor<3xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<2x3x5x7xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %bias = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<3xf32>) -> tensor<2x3x5x7xf32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x1x5x8xf32>, tensor<3x1x1x2xf32>) -> tensor<2x3x5x7xf32>
  %1 = stablehlo.add %0, %bias : tensor<2x3x5x7xf32>
  %2 = stablehlo.maximum %1, %zero : tensor<2x3x5x7xf32>
  %3 = "stablehlo.reduce_window"(%2, %lowest) <{padding = dense<[[0, 0], [0, 0], [1, 0], [0, 0]]> : tensor<4x2xi64>, window_dimensions = array<i64: 1, 1, 2, 3>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %m = stablehlo.maximum %p, %q : tensor<f32>
    stablehlo.return %m : tensor<f32>
  }) : (tensor<2x3x5x7xf32>, tensor<f32>) -> tensor<2x3x5x5xf32>
  return %3 : tensor<2x3x5x5xf32>
}

// A residual would need a transpose of its own.
// CHECK-LABEL: @residual(
// CHECK: %3 = stablehlo.transpose %2, dims = [0, 3, 1, 2]
// CHECK-NEXT: stablehlo.add %3, %arg0
func.func @residual(%x: tensor<2x3x4x5xf32>, %w: tensor<3x3x1x1xf32>) -> tensor<2x3x4x5xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x4x5xf32>, tensor<3x3x1x1xf32>) -> tensor<2x3x4x5xf32>
  %1 = stablehlo.add %0, %x : tensor<2x3x4x5xf32>
  return %1 : tensor<2x3x4x5xf32>
}

// REPORT: "reason": "is not 2-D with NCHW images and an OIHW filter"
// CHECK-LABEL: @other_filter(
// CHECK-NEXT: stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, f, 0, 1]x[0, 1, i, o]
func.func @other_filter(%x: tensor<2x3x4x5xf32>, %w: tensor<1x1x3x6xf32>) -> tensor<2x6x4x5xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0, 1]x[0, 1, i, o]->[b, f, 0, 1], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x4x5xf32>, tensor<1x1x3x6xf32>) -> tensor<2x6x4x5xf32>
  return %0 : tensor<2x6x4x5xf32>
}
