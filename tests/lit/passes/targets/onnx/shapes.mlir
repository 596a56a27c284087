// RUN: conv-opt %s --to-onnx | filecheck %s

!x = tensor<1x4x6x3xf32>
!w = tensor<3x3x3x3xf32>

// The file declares the sizes that are known.
// CHECK-LABEL: func.func @vague_types(
// CHECK-SAME: -> tensor<1x4x6x3xf32>
func.func @vague_types(%x: !x) -> tensor<?x?x?x?xf32> {
  %w = "tf.Const"() {value = dense<0.5> : !w} : () -> !w
  %0 = "tf.Floor"(%x) : (!x) -> tensor<?x?x?x?xf32>
  %1 = "tf.Conv2D"(%0, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<?x?x?x?xf32>, !w) -> tensor<?x?x?x?xf32>
  return %1 : tensor<?x?x?x?xf32>
}
