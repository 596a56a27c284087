"""Each job gives a reason for every convolution that it leaves as it was."""

import pytest

import conv_opt
from conv_opt.diagnostics import collecting_remarks
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.kinds import is_convolution

TYPES = """!x = tensor<1x4x4x2xf32>
!w = tensor<1x1x2x2xf32>
!s = tensor<4xi32>
!p = tensor<2xi32>
"""
ARGUMENTS = "%x: !x, %w: !w, %s: !s, %p: !p, %pads: tensor<2x2xi32>, %n: tensor<i32>"
WINDOW = '{padding = "SAME", strides = [1, 1, 1, 1]}'
BACKPROP = f'"tf.Conv2DBackpropInput"(%s, %w, %x) {WINDOW} : (!s, !w, !x) -> !x'
DILATED = """stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
  window = {lhs_dilate = [2, 1], pad = [[0, -3], [0, 0]]}
  {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!x, !w) -> !x"""
FILTER_GRADIENT = f'"tf.Conv2DBackpropFilter"(%x, %s, %x) {WINDOW} : (!x, !s, !x) -> !w'
UNDEFINED = '"tf.Conv2DBackpropInputV2"(%x, %w, %x) : (!x, !w, !x) -> !x'
XLA = """"tf.XlaConv"(%x, %w, %p, %pads, %p, %p, %n)
  : (!x, !w, !p, tensor<2x2xi32>, !p, !p, tensor<i32>) -> !x"""
JOBS = ["lift-convs", "to-nchw", "backprop-to-conv", "backprop-to-conv{phases=true}"]


def function(op):
    result = op.rpartition("-> ")[2]
    return f"func.func @f({ARGUMENTS}) -> {result} {{\n%0 = {op}\nreturn %0 : {result}\n}}"


def in_unknown_op(op):
    return function(f'"tf.Mystery"() ({{\n%1 = {op}\n"tf.Yield"(%1) : (!x) -> ()\n}}) : () -> !x')


def function_in_unknown_op(op):
    return f'"tf.Mystery"() ({{\n{function(op)}\n}}) : () -> ()'


def reason_after(job, text):
    with collecting_remarks() as remarks:
        module = conv_opt.run_passes(conv_opt.parse(TYPES + text), job)
    (convolution,) = filter(is_convolution, all_ops(module))
    return remarks.get(convolution)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("place", [in_unknown_op, function_in_unknown_op])
@pytest.mark.parametrize("op", [BACKPROP, DILATED], ids=["tf", "stablehlo"])
def test_out_of_reach(job, place, op):
    assert reason_after(job, place(op))


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("op", [UNDEFINED, XLA], ids=["backprop", "xla"])
def test_of_another_kind(job, op):
    assert reason_after(job, function(op))


@pytest.mark.parametrize("job", ["lift-convs", "backprop-to-conv"])
def test_the_gradient_of_a_filter(job):
    assert reason_after(job, function(FILTER_GRADIENT))


def test_a_forward_convolution_is_no_business_of_backprop_to_conv():
    forward = f'"tf.Conv2D"(%x, %w) {WINDOW} : (!x, !w) -> !x'
    assert reason_after("backprop-to-conv", function(forward)) is None
