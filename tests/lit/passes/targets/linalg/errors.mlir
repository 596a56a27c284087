// RUN: conv-opt %s --to-linalg --split-input-file --verify-diagnostics

// One error for each kind of op, and none for the ops that only follow from them.
func.func @kinds(%x: tensor<8xf32>, %y: tensor<2xf64>) -> (tensor<5xf32>, tensor<2xf64>) {
  // expected-error @+1 {{'stablehlo.fft' op has no lowering to linalg (1 op)}}
  %0 = stablehlo.fft %x, type = RFFT, length = [8] : (tensor<8xf32>) -> tensor<5xcomplex<f32>>
  %1 = stablehlo.abs %0 : (tensor<5xcomplex<f32>>) -> tensor<5xf32>
  // expected-error @+1 {{has no lowering to linalg: needs arith.remf for f64, which xDSL lacks (2 ops)}}
  %2 = stablehlo.remainder %y, %y : tensor<2xf64>
  %3 = stablehlo.remainder %2, %y : tensor<2xf64>
  return %1, %3 : tensor<5xf32>, tensor<2xf64>
}

// -----

// expected-error @+1 {{has no lowering to linalg: has values of type complex<f32>}}
func.func @complex(%x: tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
  return %x : tensor<2xcomplex<f32>>
}

// -----

func.func @elided() -> tensor<2xf32> {
  // expected-error @+1 {{its value is elided}}
  %0 = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @unknown(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{cannot be lowered: conv-opt does not define it}}
  %0 = "tf.Unknown"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
