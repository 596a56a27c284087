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

// -----

func.func @any_height(%x: tensor<1x?x4x2xf32>, %w: tensor<1x1x2x2xf32>) -> tensor<1x?x4x2xf32> {
  // expected-error @+1 {{before --to-iree; --to-linalg keeps it dynamic}}
  %0 = "tf.Conv2D"(%x, %w) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<1x?x4x2xf32>, tensor<1x1x2x2xf32>) -> tensor<1x?x4x2xf32>
  return %0 : tensor<1x?x4x2xf32>
}
