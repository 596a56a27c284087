// RUN: conv-opt %s --to-iree | filecheck %s

!x = tensor<1x6x6x2xf32>
!first = tensor<1x2x6x6xf32>
!w = tensor<3x3x2x2xf32>

// The layer meets its weights, which are folded and take in the scale.
// CHECK-LABEL: func.func @called(
// CHECK-NEXT: stablehlo.constant dense<2.500000e+00>
// CHECK-NOT: stablehlo.multiply
func.func @called(%x: !x) -> !x {
  %w = stablehlo.constant dense<0.25> : !w
  %0 = call @layer(%x, %w) : (!x, !w) -> !x
  return %0 : !x
}
func.func private @layer(%x: !x, %w: !w) -> !x {
  %0 = stablehlo.add %w, %w : !w
  %1 = "tf.Conv2D"(%x, %0) {padding = "SAME", strides = [1, 1, 1, 1]} : (!x, !w) -> !x
  %s = stablehlo.constant dense<5.0> : !x
  %2 = stablehlo.multiply %1, %s : !x
  return %2 : !x
}

// IREE's kernels have their channels last.
// CHECK-LABEL: func.func @channels_first(
// CHECK: stablehlo.convolution{{.*}} -> tensor<1x6x6x2xf32>
func.func @channels_first(%x: !first, %w: !w) -> !first {
  %0 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!first, !w) -> !first
  return %0 : !first
}

// No zeros are inserted, and the last of the reshapes joins the next.
// CHECK-LABEL: func.func @transposed(
// CHECK: stablehlo.convolution(%arg0, {{.*}} -> tensor<1x6x6x8xf32>
// CHECK: stablehlo.transpose
// CHECK-NEXT: stablehlo.reshape {{.*}} -> tensor<72x4xf32>
func.func @transposed(%x: !x) -> tensor<72x4xf32> {
  %w = "tf.Const"() {value = dense<0.5> : tensor<2x2x2x2xf32>} : () -> tensor<2x2x2x2xf32>
  %sizes = arith.constant dense<[1, 12, 12, 2]> : tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %x) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x2x2xf32>, !x) -> tensor<1x12x12x2xf32>
  %1 = stablehlo.reshape %0 : (tensor<1x12x12x2xf32>) -> tensor<72x4xf32>
  return %1 : tensor<72x4xf32>
}

// The indices are squeezed, which undoes their reshape.
// CHECK-LABEL: func.func @rows(
// CHECK-NEXT: "stablehlo.gather"(%arg0, %arg1)
func.func @rows(%x: tensor<5x3xf32>, %i: tensor<4xi32>) -> tensor<4x3xf32> {
  %0 = stablehlo.reshape %i : (tensor<4xi32>) -> tensor<4x1xi32>
  %1 = "stablehlo.gather"(%x, %0) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 3>} : (tensor<5x3xf32>, tensor<4x1xi32>) -> tensor<4x3xf32>
  return %1 : tensor<4x3xf32>
}

// Once the activation has joined its layer, the reshapes cancel and the layout flows through.
// CHECK-LABEL: func.func @two_layers(
// CHECK: stablehlo.subtract {{.*}} : tensor<1x6x6x2xf32>
func.func @two_layers(%x: !first, %v: !w, %w: !w) -> !first {
  %0 = "tf.Conv2D"(%x, %v) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!first, !w) -> !first
  %1 = stablehlo.reshape %0 : (!first) -> tensor<72xf32>
  %2 = "tf.Relu"(%1) : (tensor<72xf32>) -> tensor<72xf32>
  %3 = stablehlo.reshape %2 : (tensor<72xf32>) -> !first
  %4 = "tf.Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 1, 1]} : (!first, !w) -> !first
  %5 = stablehlo.reshape %4 : (!first) -> tensor<72xf32>
  %6 = "tf.Relu"(%5) : (tensor<72xf32>) -> tensor<72xf32>
  %7 = stablehlo.reshape %6 : (tensor<72xf32>) -> !first
  %8 = stablehlo.subtract %3, %7 : !first
  return %8 : !first
}
