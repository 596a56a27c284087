// RUN: conv-opt %s --to-iree --split-input-file --verify-diagnostics

func.func @double(%x: tensor<2xf64>) -> tensor<2xf64> {
  // expected-error @+1 {{uses f64, which IREE would compute in f32}}
  %0 = stablehlo.add %x, %x : tensor<2xf64>
  return %0 : tensor<2xf64>
}

// -----

func.func @unknown(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{cannot be lowered: conv-opt does not define it}}
  %0 = "tf.Unknown"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
