// RUN: conv-opt %s --to-linalg | filecheck %s

!x = tensor<1x6x6x2xf32>
!first = tensor<1x2x6x6xf32>
!w = tensor<3x3x2x2xf32>
!any = tensor<?x?x?x2xf32>

// A bias is read in place, through an indexing map.
// CHECK-LABEL: func.func @channels_last(
// CHECK: tensor.pad %arg0 low[0, 1, 1, 0] high[0, 1, 1, 0]
// CHECK: %[[Y:.*]] = linalg.conv_2d_nhwc_hwcf
// CHECK: linalg.generic {{.*}} -> (d3)>{{.*}} ins(%[[Y]], %arg2 :
// CHECK: arith.addf
func.func @channels_last(%x: !x, %w: !w, %b: tensor<2xf32>) -> !x {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %1 = "tf.BiasAdd"(%0, %b) : (!x, tensor<2xf32>) -> !x
  return %1 : !x
}

// A constant filter is transposed at compile time.
// CHECK-LABEL: func.func @channels_first(
// CHECK-NOT: linalg.transpose
// CHECK: arith.constant dense<{{.*}}1.000000e+00{{.*}}3.000000e+00{{.*}}2.000000e+00{{.*}}> : tensor<2x2x1x1xf32>
// CHECK-NOT: linalg.transpose
// CHECK: linalg.conv_2d_nchw_fchw
func.func @channels_first(%x: !first) -> !first {
  %w = arith.constant dense<[[[[1.0, 2.0], [3.0, 4.0]]]]> : tensor<1x1x2x2xf32>
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!first, tensor<1x1x2x2xf32>) -> !first
  return %0 : !first
}

// CHECK-LABEL: func.func @depthwise(
// CHECK: linalg.conv_2d_nhwgc_gfhwc {{.*}} : tensor<1x8x8x2x1xf32>, tensor<2x1x3x3x1xf32>)
func.func @depthwise(%x: !x, %w: tensor<3x3x2x1xf32>) -> !x {
  %0 = "tf.DepthwiseConv2dNative"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, tensor<3x3x2x1xf32>) -> !x
  return %0 : !x
}

// No zeros are inserted.
// CHECK-LABEL: func.func @transposed(
// CHECK-NOT: tensor.insert_slice
// CHECK: linalg.conv_2d_nhwc_hwcf {{.*}} ins(%arg0, {{.*}} -> tensor<1x6x6x8xf32>
func.func @transposed(%x: !x) -> tensor<1x12x12x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2x2x2xf32>
  %sizes = arith.constant dense<[1, 12, 12, 2]> : tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %x) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x2x2xf32>, !x) -> tensor<1x12x12x2xf32>
  return %0 : tensor<1x12x12x2xf32>
}

// Minus infinity is a scalar, which xDSL reads as MLIR does. Sizes stay scalars too.
// CHECK-LABEL: func.func @pool_any_size(
// CHECK: arith.constant 0xFF800000 : f32
// CHECK-NOT: tensor.from_elements
// CHECK: tensor.pad
// CHECK: linalg.generic {{.*}}((d1 * 2) + d4){{.*}}"parallel", "reduction", "reduction"]
// CHECK: arith.maximumf
func.func @pool_any_size(%x: !any) -> !any {
  %0 = "tf.MaxPool"(%x) {ksize = [1, 3, 3, 1], padding = "SAME", strides = [1, 2, 2, 1]} : (!any) -> !any
  return %0 : !any
}

// CHECK-LABEL: func.func @products(
// CHECK: linalg.transpose ins(%arg1
// CHECK: linalg.matmul
// CHECK: linalg.quantized_matmul
func.func @products(%x: tensor<?x3xf32>, %w: tensor<4x3xf32>, %i: tensor<2x2xi8>) -> (tensor<?x4xf32>, tensor<2x2xi32>) {
  %0 = "tf.MatMul"(%x, %w) {transpose_b = true} : (tensor<?x3xf32>, tensor<4x3xf32>) -> tensor<?x4xf32>
  %1 = stablehlo.dot %i, %i : (tensor<2x2xi8>, tensor<2x2xi8>) -> tensor<2x2xi32>
  return %0, %1 : tensor<?x4xf32>, tensor<2x2xi32>
}

// CHECK-LABEL: func.func @unsigned(%arg0: tensor<3xi8>) -> tensor<3xf32> attributes {conv_opt.unsigned = ["arg0"]}
// CHECK: arith.uitofp
func.func @unsigned(%x: tensor<3xui8>) -> tensor<3xf32> {
  %0 = "tf.Cast"(%x) : (tensor<3xui8>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: func.func @loop(
// CHECK: scf.while
// CHECK: scf.condition
// CHECK: arith.muli
// CHECK: scf.yield
func.func @loop(%x: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
  %0 = stablehlo.while(%n = %x) : tensor<i32> cond {
    %1 = stablehlo.compare LT, %n, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %1 = stablehlo.multiply %n, %n : tensor<i32>
    stablehlo.return %1 : tensor<i32>
  }
  return %0 : tensor<i32>
}

// A function without a body is left alone, and so is its call, though nothing uses the result.
// CHECK-LABEL: func.func @external(
// CHECK-NEXT: call @elsewhere(%arg0)
// CHECK: func.func private @elsewhere(tensor<2xf32>) -> tensor<2xf32>
func.func @external(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = call @elsewhere(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %x : tensor<2xf32>
}
func.func private @elsewhere(tensor<2xf32>) -> tensor<2xf32>
