// RUN: conv-opt %s --to-tflite --verify-diagnostics
// RUN: conv-opt %s --to-tflite=flex=true | filecheck %s

// CHECK: tfl.custom{{.*}}FlexMatrixSquareRoot
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{--flex}}
  %0 = "tf.MatrixSquareRoot"(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
