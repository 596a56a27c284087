// RUN: conv-opt %s -split-input-file -verify-diagnostics

func.func @axis(%x: tensor<2x3xf32>, %v: tensor<3xf32>) {
  // expected-error @+1 {{needs a feature_index among its axes}}
  %0 = "stablehlo.batch_norm_inference"(%x, %v, %v, %v, %v) <{epsilon = 0.1 : f32, feature_index = 2 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @features(%x: tensor<2x3xf32>, %v: tensor<3xf32>) {
  // expected-error @+1 {{needs vectors with one value per feature}}
  %0:3 = "stablehlo.batch_norm_training"(%x, %v, %v) <{epsilon = 0.1 : f32, feature_index = 0 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return
}
