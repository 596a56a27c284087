// RUN: conv-opt %s --lift-convs | filecheck %s

// The sizes become an argument of the lifted function, so its result type must tell them.
// CHECK: func.func private @composite_{{.*}} -> tensor<1x4x4x2xf32>
func.func @main(%x: tensor<1x2x2x2xf32>, %w: tensor<2x2x2x2xf32>) -> tensor<?x?x?x2xf32> {
  %sizes = "tf.Const"() {value = dense<[1, 4, 4, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %0 = "tf.Conv2DBackpropInput"(%sizes, %w, %x) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<2x2x2x2xf32>, tensor<1x2x2x2xf32>) -> tensor<?x?x?x2xf32>
  return %0 : tensor<?x?x?x2xf32>
}
