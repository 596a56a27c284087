// RUN: conv-opt %s -split-input-file -verify-diagnostics

func.func @f(%x: tensor<1x4x4x2xi8>, %w: tensor<1x1x2x3xi8>, %s: tensor<i32>, %p: tensor<2x2xi32>, %d: tensor<2xi32>, %g: tensor<i32>) {
  // expected-error@+1 {{requires window_strides to be 1D}}
  %0 = "tf.XlaConvV2"(%x, %w, %s, %p, %d, %d, %g) {dimension_numbers = "", precision_config = ""} : (tensor<1x4x4x2xi8>, tensor<1x1x2x3xi8>, tensor<i32>, tensor<2x2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<i32>) -> tensor<1x4x4x3xi32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xi8>, %w: tensor<1x1x2x3xi8>, %s: tensor<2xi32>, %p: tensor<2x3xi32>, %d: tensor<2xi32>, %g: tensor<i32>) {
  // expected-error@+1 {{matrix of two columns}}
  %0 = "tf.XlaConvV2"(%x, %w, %s, %p, %d, %d, %g) {dimension_numbers = "", precision_config = ""} : (tensor<1x4x4x2xi8>, tensor<1x1x2x3xi8>, tensor<2xi32>, tensor<2x3xi32>, tensor<2xi32>, tensor<2xi32>, tensor<i32>) -> tensor<1x4x4x3xi32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xi8>, %w: tensor<1x1x2x3xi8>, %s: tensor<2xi32>, %p: tensor<2x2xi32>, %d: tensor<2xi32>, %g: tensor<1xi32>) {
  // expected-error@+1 {{requires feature_group_count to be 0D}}
  %0 = "tf.XlaConvV2"(%x, %w, %s, %p, %d, %d, %g) {dimension_numbers = "", precision_config = ""} : (tensor<1x4x4x2xi8>, tensor<1x1x2x3xi8>, tensor<2xi32>, tensor<2x2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<1xi32>) -> tensor<1x4x4x3xi32>
  return
}
