"""-tfl-optimize and -tfl-legalize-tf keep results while they fuse what surrounds a convolution."""

import pytest
from support.functions import Function, names
from support.networks import assert_same_results
from xdsl.dialects.builtin import UnitAttr

from conv_opt.dialects import tf, tfl
from conv_opt.dialects.quant import UniformType
from conv_opt.ir.tensors import with_element

NONE = {"fused_activation_function": "NONE"}


def conv(f, x, padding="VALID", stride=1, depthwise=False, filter=None, bias=None):
    settings = {"dilation_h_factor": 1, "dilation_w_factor": 1, "padding": padding, **NONE}
    settings |= {"stride_h": stride, "stride_w": stride}
    bias = bias or f.random(4)
    if depthwise:
        return f(
            tfl.DepthwiseConv2DOp, x, f.random(1, 3, 3, 4), bias, depth_multiplier=2, **settings
        )
    return f(tfl.Conv2DOp, x, filter or f.random(4, 3, 3, 2), bias, **settings)


def optimized(f, result, pipeline="tfl-optimize"):
    module = assert_same_results(f.text(result), pipeline)
    ops = [name.removeprefix("tfl.") for name in names(module)]
    return [name for name in ops if "." not in name and name not in ("pseudo_const", "no_value")]


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("padding", ["VALID", "SAME"])
@pytest.mark.parametrize("op", [tfl.AddOp, tfl.SubOp, tfl.MulOp, tfl.DivOp])
def test_a_scalar_before_a_convolution(op, padding, depthwise):
    f = Function()
    x = f(op, f.argument(1, 6, 7, 2), f.random(), **NONE)
    shifts_zeros = padding == "SAME" and op in (tfl.AddOp, tfl.SubOp)
    assert len(optimized(f, conv(f, x, padding, depthwise=depthwise))) == 1 + shifts_zeros


@pytest.mark.parametrize(
    ("stride", "amounts", "fuses"),
    [(1, (1, 1, 1, 1), True), (2, (0, 1, 1, 1), True), (2, (1, 1, 1, 1), False)],
)
def test_only_the_padding_of_same_is_fused(stride, amounts, fuses):
    f = Function()
    x = f(tfl.PadOp, f.argument(1, 6, 7, 2), f.ints([0, 0, *amounts, 0, 0], shape=(4, 2)))
    assert ("pad" not in optimized(f, conv(f, x, stride=stride))) == fuses


def test_a_volume_is_lowered_and_takes_its_padding():
    f = Function()
    x = f(
        tfl.PadOp, f.argument(1, 4, 5, 6, 2), f.ints([0, 0, 1, 1, 0, 1, 0, 0, 0, 0], shape=(5, 2))
    )
    y = f(tf.Conv3DOp, x, f.random(3, 2, 1, 2, 3), strides=[1] * 5, padding="VALID")
    assert optimized(f, y, "tfl-legalize-tf,tfl-optimize") == ["conv_3d"]


@pytest.mark.parametrize(("has_bias", "left"), [(True, []), (False, ["add"])])
def test_a_bias_moves_before_the_transpose_into_nchw(has_bias, left):
    f = Function()
    bias = None if has_bias else f(tfl.NoValueOp, value=UnitAttr())
    y = f(tfl.TransposeOp, conv(f, f.argument(1, 6, 6, 2), bias=bias), f.ints([0, 3, 1, 2]))
    y = f(tfl.AddOp, y, f.random(1, 4, 1, 1), fused_activation_function="RELU")
    assert optimized(f, y) == ["conv_2d", *left, "transpose"]


@pytest.mark.parametrize("transposed", [False, True])
def test_a_scale_joins_a_quantized_filter(transposed):
    f = Function()
    weights = f.random(3, 3, 2, 4) if transposed else f.random(4, 3, 3, 2)
    steps = UniformType.of([0.02, 0.05, 0.1, 0.2], axis=3 * transposed, narrow_range=True)
    type = with_element(weights, steps)
    filter = f(
        tfl.DequantizeOp, f(tfl.QuantizeOp, weights, type=type, qtype=type), type=weights.type
    )
    filter = f(tfl.TransposeOp, filter, f.ints([3, 0, 1, 2])) if transposed else filter
    y = f(tfl.MulOp, conv(f, f.argument(1, 6, 7, 2), filter=filter), f.random(4), **NONE)
    assert "mul" not in optimized(f, y)


@pytest.mark.parametrize(("divisor", "first"), [(6, "hard_swish"), (5, "add")])
def test_hard_swish(divisor, first):
    f = Function()
    x = f.argument(1, 6, 7, 2)
    ramp = f(tfl.AddOp, x, f.numbers(3), fused_activation_function="RELU6")
    y = f(tfl.DivOp, f(tfl.MulOp, x, ramp, **NONE), f.numbers(divisor), **NONE)
    assert optimized(f, conv(f, y))[0] == first
