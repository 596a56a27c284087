// RUN: conv-opt %s --to-stablehlo | filecheck %s --check-prefixes=CHECK,CALL
// RUN: conv-opt %s --to-stablehlo=composites=true | filecheck %s --check-prefixes=CHECK,COMPOSITE
// RUN: conv-opt %s --to-stablehlo | conv-opt --to-stablehlo=composites=true | filecheck %s --check-prefixes=CHECK,COMPOSITE

// StableHLO that still has TensorFlow's mark loses it, and its calls can become composites.
// CHECK-LABEL: @main(
// CHECK-NOT: tf.signature.is_stateful
// CALL: call @composite_abs_fn_1(%arg0)
// COMPOSITE: stablehlo.composite "conv_opt.composite_abs" %arg0 {decomposition = @composite_abs_fn_1}
// CHECK: @composite_abs_fn_1({{.*}} attributes {conv_opt.lifted = true} {
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> attributes {tf.signature.is_stateful} {
  %0 = call @composite_abs_fn_1(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func private @composite_abs_fn_1(%x: tensor<2xf32>) -> tensor<2xf32> attributes {tf_quant.composite_function} {
  %0 = stablehlo.abs %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
