// One layer as a composite op. Read it with --load examples/new_conv2d.py.
func.func @main(%image: tensor<2x8x12x3xf32>, %filter: tensor<3x3x3x4xf32>, %bias: tensor<4xf32>) -> tensor<2x8x6x4xf32> {
  %0 = "tf.NewConv2D"(%image, %filter, %bias) {stride_w = 2, stride_h = 1, dilation_w = 1, dilation_h = 1, padding = "SAME", act = "RELU"} : (tensor<2x8x12x3xf32>, tensor<3x3x3x4xf32>, tensor<4xf32>) -> tensor<2x8x6x4xf32>
  return %0 : tensor<2x8x6x4xf32>
}
