// RUN: conv-opt %s --to-linalg | filecheck %s

!x = tensor<1x6x6x2xf32>
!w = tensor<3x3x2x2xf32>
!q = !quant.uniform<i8:f32, 0.5>

// The layer meets its weights, which are folded and take in the scale.
// CHECK-LABEL: func.func @called(
// CHECK: arith.constant 2.500000e+00
// CHECK-NOT: arith.mulf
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

// An op that moves quantized values moves their integers.
// CHECK-LABEL: func.func @quantized
// CHECK: linalg.transpose {{.*}}tensor<3x2xi8>
func.func @quantized(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %0 = stablehlo.uniform_quantize %x : (tensor<2x3xf32>) -> tensor<2x3x!q>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x3x!q>) -> tensor<3x2x!q>
  %2 = stablehlo.uniform_dequantize %1 : (tensor<3x2x!q>) -> tensor<3x2xf32>
  return %2 : tensor<3x2xf32>
}

// Sizes are rearranged without a loop.
// CHECK-LABEL: func.func @sizes
// CHECK-NOT: linalg.generic
// CHECK: tensor.expand_shape
func.func @sizes(%x: tensor<?xf32>, %sizes: tensor<2xi32>) -> tensor<?x?xf32> {
  %0 = stablehlo.reverse %sizes, dims = [0] : tensor<2xi32>
  %1 = stablehlo.dynamic_reshape %x, %0 : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %1 : tensor<?x?xf32>
}

// Other tools don't know TensorFlow's attributes.
// CHECK-LABEL: func.func @attributes
// CHECK-NOT: tf_type
// CHECK: return
func.func @attributes(%x: tensor<2xf32>) -> tensor<2xf32> attributes {tf._input_shapes = [#tf_type.shape<2>]} {
  return %x : tensor<2xf32>
}

// CHECK-LABEL: func.func @from_tfl
// CHECK: math.tanh
func.func @from_tfl(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tfl.tanh"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// What only guides XLA, or checks JAX's symbolic sizes, is dropped.
// CHECK-LABEL: func.func @hints
// CHECK-NEXT: return %arg1
func.func @hints(%fine: tensor<i1>, %x: tensor<2xf32>) -> tensor<2xf32> {
  stablehlo.custom_call @shape_assertion(%fine) {has_side_effect = true} : (tensor<i1>) -> ()
  %0 = stablehlo.optimization_barrier %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
