// RUN: conv-opt %s --to-onnx=opset=21 | filecheck %s

// CHECK: module attributes {onnx.opset = 21
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
