"""What GradientTape exports: types that say less than the ops do, and gradient ops of its own."""

import pytest
from support.networks import assert_same_results

import conv_opt

WINDOW = '{padding = "SAME", strides = [1, 2, 2, 1]}'
VAGUE = "tensor<?x?x?x?xf32>"
# The gradient of x in Conv2D(Concat(y, x)[:, 1:-1, 1:-1], w).
TAPE = f"""
func.func @main(%y: tensor<2x6x8x3xf32>, %x: tensor<2x6x8x2xf32>, %part: tensor<2x4x6x5xf32>,
                %w: tensor<3x3x5x4xf32>, %dy: tensor<2x2x3x4xf32>) -> {VAGUE} {{
  %axis = "tf.Const"() {{value = dense<3> : tensor<i32>}} : () -> tensor<i32>
  %whole = "tf.Const"() {{value = dense<[2, 6, 8, 5]> : tensor<4xi32>}} : () -> tensor<4xi32>
  %begin = "tf.Const"() {{value = dense<[0, 1, 1, 0]> : tensor<4xi32>}} : () -> tensor<4xi32>
  %end = "tf.Const"() {{value = dense<[0, -1, -1, 0]> : tensor<4xi32>}} : () -> tensor<4xi32>
  %ones = "tf.Const"() {{value = dense<1> : tensor<4xi32>}} : () -> tensor<4xi32>
  %n:3 = "tf.ShapeN"(%y, %x, %part)
    : (tensor<2x6x8x3xf32>, tensor<2x6x8x2xf32>, tensor<2x4x6x5xf32>)
    -> (tensor<4xi32>, tensor<4xi32>, tensor<4xi32>)
  %0 = "tf.Conv2DBackpropInput"(%n#2, %w, %dy) {WINDOW}
    : (tensor<4xi32>, tensor<3x3x5x4xf32>, tensor<2x2x3x4xf32>) -> {VAGUE}
  %1 = "tf.StridedSliceGrad"(%whole, %begin, %end, %ones, %0) {{begin_mask = 9, end_mask = 9}}
    : (tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, tensor<4xi32>, {VAGUE}) -> {VAGUE}
  %at:2 = "tf.ConcatOffset"(%axis, %n#0, %n#1)
    : (tensor<i32>, tensor<4xi32>, tensor<4xi32>) -> (tensor<4xi32>, tensor<4xi32>)
  %2 = "tf.Slice"(%1, %at#1, %n#1) : ({VAGUE}, tensor<4xi32>, tensor<4xi32>) -> {VAGUE}
  return %2 : {VAGUE}
}}
"""


@pytest.mark.parametrize("first", ["", "lift-convs", "lift-convs,to-nchw", "to-nchw,lift-convs"])
@pytest.mark.parametrize("lowering", ["to-stablehlo", "backprop-to-conv{target=tf}"])
def test_the_gradient_lowers_after_other_jobs(first, lowering):
    module = assert_same_results(TAPE, f"{first},{lowering}")
    assert "BackpropInput" not in conv_opt.to_text(module)


def test_the_layout_reaches_the_smallest_tensor():
    text = conv_opt.to_text(assert_same_results(TAPE, "to-nchw"))
    transposes = [line for line in text.splitlines() if "tf.Transpose" in line]
    assert len(transposes) == 2
    assert "(tensor<2x2x6x8xf32>," in transposes[1]
