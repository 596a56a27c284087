// RUN: conv-opt %s --allow-unregistered-dialect --backprop-to-conv=phases=true --report=json 2>%t | filecheck %s
// RUN: filecheck %s --check-prefix=REPORT < %t

// CHECK-LABEL: @constant_filter(
// CHECK-NEXT{LITERAL}: %cst = stablehlo.constant dense<[[[3.000000e+00, 1.000000e+00]]]>
// CHECK-NEXT: %0 = stablehlo.convolution(%arg0, %cst) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], {{.*}} HIGHEST
// CHECK-NEXT: %cst_0 = stablehlo.constant dense<2.000000e+00> : tensor<1x1x1xf32>
// CHECK-NEXT: %1 = stablehlo.convolution(%arg0, %cst_0)
// CHECK-NEXT: stablehlo.concatenate %0, %1, dim = 1
// CHECK: stablehlo.transpose
// CHECK-NEXT: stablehlo.reshape {{.*}} -> tensor<2x1x8xf32>
// CHECK-NEXT: return
func.func @constant_filter(%x: tensor<2x1x4xf32>) -> tensor<2x1x8xf32> {
  %c = stablehlo.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %r = stablehlo.reverse %c, dims = [0] : tensor<3xf32>
  %w = stablehlo.reshape %r : (tensor<3xf32>) -> tensor<1x1x3xf32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {pad = [[2, 1]], lhs_dilate = [2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]} : (tensor<2x1x4xf32>, tensor<1x1x3xf32>) -> tensor<2x1x8xf32>
  return %0 : tensor<2x1x8xf32>
}

// The stride divides the filter, so one convolution does. Its sums stay wide.
// CHECK-LABEL: @one_convolution(
// CHECK: stablehlo.convolution(%arg0, {{.*}} (tensor<?x3x5x4xi8>, tensor<1x1x4x28xi8>) -> tensor<?x3x5x28xi32>
// CHECK-NOT: convolution
// CHECK: return {{.*}} tensor<?x6x10x7xi32>
func.func @one_convolution(%x: tensor<?x3x5x4xi8>, %w: tensor<2x2x4x7xi8>) -> tensor<?x6x10x7xi32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]], lhs_dilate = [2, 2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<?x3x5x4xi8>, tensor<2x2x4x7xi8>) -> tensor<?x6x10x7xi32>
  return %0 : tensor<?x6x10x7xi32>
}

// REPORT-DAG: "reason": "has lhs_dilate on a dynamic size"
// REPORT-DAG: "reason": "has batch groups"
// REPORT-DAG: "reason": "is inside an unknown op"
// CHECK-LABEL: @left_alone(
// CHECK-COUNT-3: lhs_dilate = [2]
func.func @left_alone(%x: tensor<2x?x2xf32>, %y: tensor<2x3x2xf32>, %w: tensor<2x2x4xf32>) -> (tensor<2x?x4xf32>, tensor<1x4x4xf32>) {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {lhs_dilate = [2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x?x2xf32>, tensor<2x2x4xf32>) -> tensor<2x?x4xf32>
  %1 = stablehlo.convolution(%y, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {lhs_dilate = [2]} {batch_group_count = 2 : i64, feature_group_count = 1 : i64} : (tensor<2x3x2xf32>, tensor<2x2x4xf32>) -> tensor<1x4x4xf32>
  "other.scope"() ({
    %2 = stablehlo.convolution(%y, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {lhs_dilate = [2]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x2xf32>, tensor<2x2x4xf32>) -> tensor<2x4x4xf32>
    "other.yield"(%2) : (tensor<2x4x4xf32>) -> ()
  }) : () -> ()
  return %0, %1 : tensor<2x?x4xf32>, tensor<1x4x4xf32>
}
