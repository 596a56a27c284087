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


def window(shape, result, combiner, settings):
    return f"""func.func @main(%x: tensor<?x{shape}xf32>) -> tensor<?x{result}xf32> {{
  %first = stablehlo.constant dense<{0.0 if combiner == "add" else 1.0}> : tensor<f32>
  %0 = "stablehlo.reduce_window"(%x, %first) <{{{settings}}}> ({{
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.{combiner} %a, %b : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }}) : (tensor<?x{shape}xf32>, tensor<f32>) -> tensor<?x{result}xf32>
  return %0 : tensor<?x{result}xf32>
}}"""


PADDED = """window_dimensions = array<i64: 1, 3, 2, 1>, window_strides = array<i64: 1, 2, 1, 1>,
  padding = dense<[[0, 0], [1, 1], [0, 1], [0, 0]]> : tensor<4x2xi64>"""
ALONG_CHANNELS = """window_dimensions = array<i64: 1, 2, 2>, window_strides = array<i64: 1, 2, 1>,
  window_dilations = array<i64: 1, 1, 2>,
  padding = dense<[[0, 0], [0, 0], [1, 1]]> : tensor<3x2xi64>"""

CROP = """func.func @main(%x: tensor<?x5xf32>) -> tensor<?x9xf32> {
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %0 = stablehlo.pad %x, %one, low = [0, -2], high = [0, 2], interior = [0, 1]
    : (tensor<?x5xf32>, tensor<f32>) -> tensor<?x9xf32>
  return %0 : tensor<?x9xf32>
}"""

ONE_WINDOW = "window_dimensions = array<i64: 1, 5, 2, 1>, window_strides = array<i64: 1, 3, 1, 1>"

ONE_COLUMN = """func.func @main(%x: tensor<?x4xf32>, %w: tensor<4x1xf32>) -> tensor<?x1xf32> {
  %0 = "tf.MatMul"(%x, %w) : (tensor<?x4xf32>, tensor<4x1xf32>) -> tensor<?x1xf32>
  return %0 : tensor<?x1xf32>
}"""

ROWS = """func.func @main(%x: tensor<3x4xf32>, %at: tensor<?x1xf32>) -> tensor<?x4xf32> {
  %i = stablehlo.convert %at : (tensor<?x1xf32>) -> tensor<?x1xi32>
  %0 = "stablehlo.gather"(%x, %i) <{slice_sizes = array<i64: 1, 4>, dimension_numbers =
    #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0],
    index_vector_dim = 1>}> : (tensor<3x4xf32>, tensor<?x1xi32>) -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}"""

TWO_PADS = """!image = tensor<1x6x5x4xf32>
func.func @main(%x: !image) -> tensor<1x8x3x5xf32> {
  %0 = "tf.AvgPool"(%x) {ksize = [1, 2, 3, 1], strides = [1, 1, 1, 1], padding = "SAME"}
    : (!image) -> !image
  %amounts = arith.constant dense<[[0, 0], [0, 2], [0, 0], [0, 1]]> : tensor<4x2xi32>
  %1 = "tf.Pad"(%0, %amounts) : (!image, tensor<4x2xi32>) -> tensor<1x8x5x5xf32>
  %2 = "tf.MaxPool"(%1) {ksize = [1, 3, 2, 1], strides = [1, 1, 2, 1], padding = "SAME"}
    : (tensor<1x8x5x5xf32>) -> tensor<1x8x3x5xf32>
  return %2 : tensor<1x8x3x5xf32>
}"""

POOLED_ONES = """!image = tensor<?x4x7x4xf32>
func.func @main(%x: !image) -> tensor<?x3x3x4xf32> {
  %0 = "tf.OnesLike"(%x) : (!image) -> !image
  %1 = "tf.AvgPool"(%0) {ksize = [1, 2, 3, 1], strides = [1, 1, 2, 1], padding = "VALID"}
    : (!image) -> tensor<?x3x3x4xf32>
  return %1 : tensor<?x3x3x4xf32>
}"""

SHIFTING_LOOP = """!row = tensor<2x4xf32>
func.func @main(%x: !row) -> !row {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %a = stablehlo.negate %x : !row
  %b = stablehlo.abs %x : !row
  %0:3 = stablehlo.while(%turn = %zero, %old = %a, %new = %b) : tensor<i32>, !row, !row
  cond {
    %more = stablehlo.compare LT, %turn, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %turn, %one : tensor<i32>
    %newer = stablehlo.tanh %new : !row
    stablehlo.return %next, %new, %newer : tensor<i32>, !row, !row
  }
  %1 = stablehlo.subtract %0#1, %0#2 : !row
  return %1 : !row
}"""

REVERSED_TWICE = """!t = tensor<?x3x4xf32>
func.func @main(%x: !t) -> !t {
  %0 = stablehlo.reverse %x, dims = [2] : !t
  %1 = stablehlo.floor %0 : !t
  %2 = stablehlo.reverse %1, dims = [1, 2] : !t
  return %2 : !t
}"""


def sliced_and_read(batch, channels, reader):
    """`channels` is a slice of eight. The reader is "gather" or "reverse"."""
    start, stop, step = channels.indices(8)
    x, part = (f"tensor<{batch}x6x5x{n}xf32>" for n in (8, len(range(start, stop, step))))
    read = {
        "gather": f'"tf.GatherV2"(%0, %rows, %axis) : ({part}, tensor<6xi32>, tensor<1xi32>)',
        "reverse": f'"tf.ReverseV2"(%0, %axis) : ({part}, tensor<1xi32>)',
    }
    return f"""!ints = tensor<4xi32>
    func.func @main(%x: {x}) -> {part} {{
      %start = arith.constant dense<[0, 0, 0, {start}]> : !ints
      %stop = arith.constant dense<[0, 0, 0, {stop}]> : !ints
      %step = arith.constant dense<[1, 1, 1, {step}]> : !ints
      %rows = arith.constant dense<[2, 0, 1, 1, 5, 3]> : tensor<6xi32>
      %axis = arith.constant dense<1> : tensor<1xi32>
      %0 = "tf.StridedSlice"(%x, %start, %stop, %step) {{end_mask = 7}}
        : ({x}, !ints, !ints, !ints) -> {part}
      %1 = {read[reader]} -> {part}
      return %1 : {part}
    }}"""


GAPS = {
    "reversed twice": (REVERSED_TWICE, [(2, 3, 4)], "dims = [1, 2]"),
    "one window": (
        window("7x4x2", "1x3x2", "add", ONE_WINDOW),
        [(2, 7, 4, 2)],
        'reduce_window"(%arg0',
    ),
    "one column": (ONE_COLUMN, [(3, 4), (4, 1)], "dot_general"),
    "rows": (ROWS, [(3, 4), (9, 1)], "tensor<?x1xi32>) -> tensor<?x4xf32>"),
    "padded pooling": (
        window("6x4x2", "3x4x2", "maximum", PADDED),
        [(2, 6, 4, 2)],
        "padding = dense",
    ),
    "channel window": (window("6x4", "3x4", "add", ALONG_CHANNELS), [(2, 6, 4)], "reduce_window"),
    "crop": (CROP, [(2, 5)], "-2"),
    "resize": (RESIZE, [(3, 5, 6, 3)], "dynamic_gather"),
    "pooling gradient": (POOLING_GRADIENT, [(2, 6, 5), (2, 3, 5)], "select_and_scatter"),
    "attention": (ATTENTION.replace("DEPTH", "4"), [(3, 5, 2, 4)] * 2, "[0, 2] x [0, 2]"),
    "outer product": (ATTENTION.replace("DEPTH", "1"), [(3, 5, 2, 1)] * 2, "dot_general"),
}
