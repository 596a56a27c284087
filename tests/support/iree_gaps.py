"""Functions with ops that IREE lacks. Each comes with its arguments' shapes, and that op."""

RESIZE = """func.func @main(%x: tensor<?x5x6x3xf32>) -> tensor<?x8x11x3xf32> {
  %s = "tf.Const"() {value = dense<[8, 11]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.ResizeBilinear"(%x, %s) {half_pixel_centers = true}
    : (tensor<?x5x6x3xf32>, tensor<2xi32>) -> tensor<?x8x11x3xf32>
  return %0 : tensor<?x8x11x3xf32>
}"""

POOLING_GRADIENT = """!image = tensor<2x6x5xf32>
func.func @main(%x: !image, %g: tensor<2x3x5xf32>) -> !image {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = "stablehlo.select_and_scatter"(%x, %g, %zero) <{
    padding = dense<[[0, 0], [1, 1], [0, 1]]> : tensor<3x2xi64>,
    window_dimensions = array<i64: 1, 3, 2>, window_strides = array<i64: 1, 2, 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (!image, tensor<2x3x5xf32>, tensor<f32>) -> !image
  return %0 : !image
}"""

ATTENTION = """!heads = tensor<?x5x2xDEPTHxf32>
func.func @main(%q: !heads, %k: !heads) -> tensor<?x2x5x5xf32> {
  %0 = stablehlo.dot_general %q, %k, batching_dims = [0, 2] x [0, 2], contracting_dims = [3] x [3]
    : (!heads, !heads) -> tensor<?x2x5x5xf32>
  return %0 : tensor<?x2x5x5xf32>
}"""

GAPS = {
    "resize": (RESIZE, [(3, 5, 6, 3)], "dynamic_gather"),
    "pooling gradient": (POOLING_GRADIENT, [(2, 6, 5), (2, 3, 5)], "select_and_scatter"),
    "attention": (ATTENTION.replace("DEPTH", "4"), [(3, 5, 2, 4)] * 2, "[0, 2] x [0, 2]"),
    "outer product": (ATTENTION.replace("DEPTH", "1"), [(3, 5, 2, 1)] * 2, "dot_general"),
}
