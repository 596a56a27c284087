// RUN: conv-opt %s --to-stablehlo | filecheck %s
// RUN: conv-opt %s --to-iree | filecheck %s

!q = !quant.uniform<i8:f32, 0.5>

// An op that moves quantized values moves their integers.
// CHECK-LABEL: func.func @quantized
// CHECK: stablehlo.transpose {{.*}} -> tensor<3x2xi8>
func.func @quantized(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %0 = stablehlo.uniform_quantize %x : (tensor<2x3xf32>) -> tensor<2x3x!q>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x3x!q>) -> tensor<3x2x!q>
  %2 = stablehlo.uniform_dequantize %1 : (tensor<3x2x!q>) -> tensor<3x2xf32>
  return %2 : tensor<3x2xf32>
}

// XLA cannot work out sizes that are reversed.
// CHECK-LABEL: func.func @sizes
// CHECK-NOT: stablehlo.reverse
// CHECK: stablehlo.concatenate
func.func @sizes(%x: tensor<?xf32>, %sizes: tensor<2xi32>) -> tensor<?x?xf32> {
  %0 = stablehlo.reverse %sizes, dims = [0] : tensor<2xi32>
  %1 = stablehlo.dynamic_reshape %x, %0 : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %1 : tensor<?x?xf32>
}

// A portable artifact cannot hold TensorFlow's attributes.
// CHECK-LABEL: func.func @attributes
// CHECK-NOT: tf_type
// CHECK: return
func.func @attributes(%x: tensor<2xf32>) -> tensor<2xf32> attributes {tf._input_shapes = [#tf_type.shape<2>]} {
  return %x : tensor<2xf32>
}
