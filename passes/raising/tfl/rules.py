"""What each builtin computes, as a formula on real numbers, before its fused activation.

An operand that is left out is None.
"""

import math
from typing import Any

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.dialects.dynamic_range import DynamicQuantizeOp
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import inverse
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import is_float, with_element
from conv_opt.lazy import np
from conv_opt.passes.raising.tfl.weights import rearranged, widened
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


def activated(activation: str, x: Tensor) -> Tensor:
    if activation == "NONE":
        return x
    if activation not in tfl.CLAMPS:
        raise Declined(f"has the activation {activation}, which the runtime ignores")
    low, high = tfl.CLAMPS[activation]
    if low == 0 and is_float(x.value):
        return x.apply(tf.Relu6Op if high else tf.ReluOp)
    return x.maximum(low) if high is None else x.clip(low, high)


def _real_types(op: TensorOp) -> list[Attribute]:
    return [with_element(t, f32) if uniform_type(t) else t for t in op.result_types]


# Layers


def _input_of(op: tfl.LayerOp, x: Tensor) -> Tensor:
    return x.apply(DynamicQuantizeOp) if op.is_hybrid else x


def _with_bias(y: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return y
    bias = widened(bias if bias.rank == 1 else bias.reshape([None]))
    if (elements := constant_of(bias.value)) and elements.splat_value() == 0:
        return y  # The kernels insist on a bias.
    return y.apply(tf.BiasAddOp, bias, data_format="NHWC") if y.rank != 1 else y + bias


def _window(op: tfl.ConvolutionOp) -> dict[str, Any]:
    return {
        "dilations": (1, *op.dilations, 1),
        "padding": op.padding,
        "strides": (1, op.stride_h, op.stride_w, 1),
        "type": _real_types(op),
    }


@RULES.of(tfl.Conv2DOp)
def convolution(op: tfl.Conv2DOp, x: Tensor, filter: Tensor, bias: Tensor | None) -> Tensor:
    filter = rearranged(filter, inverse(op.FILTER_ORDER))
    return _with_bias(_input_of(op, x).apply(tf.Conv2DOp, filter, **_window(op)), bias)


@RULES.of(tfl.DepthwiseConv2DOp)
def depthwise(op: tfl.DepthwiseConv2DOp, x: Tensor, filter: Tensor, bias: Tensor | None) -> Tensor:
    channels, total = (x.shape or (None,))[-1], filter.dims[-1]
    require(filter.dims[0] == 1, "needs a filter whose first size is 1")
    multiplier = total // channels if channels and isinstance(total, int) else op.depth_multiplier
    require(multiplier > 0 and not total % multiplier, "has a filter that does not fit its input")
    filter = rearranged(filter, inverse(op.FILTER_ORDER), multiplier)
    y = _input_of(op, x).apply(tf.DepthwiseConv2dNativeOp, filter, **_window(op))
    return _with_bias(y, bias)


@RULES.of(tfl.TransposeConvOp)
def transposed(
    op: tfl.TransposeConvOp, sizes: Tensor, filter: Tensor, x: Tensor, bias: Tensor | None
) -> Tensor:
    filter = rearranged(filter, inverse(op.FILTER_ORDER))
    y = sizes.apply(tf.Conv2DBackpropInputOp, filter, _input_of(op, x), **_window(op))
    return _with_bias(y, bias)


@RULES.of(tfl.VolumeConvolutionOp)
def volume(op: tfl.VolumeConvolutionOp, *operands: Any) -> Tensor:
    return _with_bias(same_op(op, *operands[:-1])[0], operands[-1])


@RULES.of(tfl.FullyConnectedOp)
def dense(op: tfl.FullyConnectedOp, x: Tensor, filter: Tensor, bias: Tensor | None) -> Tensor:
    require(op.weights_format == "DEFAULT", "has shuffled weights, which we don't model")
    length, channels = (filter := rearranged(filter, (1, 0))).dims
    if op.keep_num_dims and (x.rank or 0) > 2 and not op.is_hybrid:
        return _with_bias(x.apply(tf.BatchMatMulV2Op, filter), bias)
    rows = x if x.rank == 2 and x.dims[1] == length else x.reshape((None, length))
    y = _with_bias(_input_of(op, rows).apply(tf.MatMulOp, filter), bias)
    return y.reshape((*x.dims[:-1], channels)) if op.keep_num_dims and x.rank != 2 else y


# Activations, spelled so that `analysis.activations` knows them


@RULES.of(tfl.ActivationOp)
def activation(op: tfl.ActivationOp, x: Tensor) -> Tensor:
    return activated(op.FUSED, x)


@RULES.of(tfl.Relu0To1Op)
def relu_0_to_1(op: tfl.Relu0To1Op, x: Tensor) -> Tensor:
    return x.clip(0, 1)


@RULES.of(tfl.HardSwishOp)
def hard_swish(op: tfl.HardSwishOp, x: Tensor) -> Tensor:
    return x * ((x + 3).apply(tf.Relu6Op) * (1 / 6))


@RULES.of(tfl.PReluOp)
def prelu(op: tfl.PReluOp, x: Tensor, slopes: Tensor) -> Tensor:
    return x.where(x >= 0, x * widened(slopes))


@RULES.of(tfl.GeluOp)
def gelu(op: tfl.GeluOp, x: Tensor) -> Tensor:
    if op.approximate:
        return x * 0.5 * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).apply(tf.TanhOp))
    return x * 0.5 * (x * -math.sqrt(0.5)).apply(tf.ErfcOp)


@RULES.of(tfl.SoftmaxOp)
def softmax(op: tfl.SoftmaxOp, x: Tensor) -> Tensor:
    return (x if op.beta == 1 else x * op.beta).apply(tf.SoftmaxOp)


# The others


@RULES.of(tfl.QuantizeOp, tfl.DequantizeOp)
def cast(op: TensorOp, x: Tensor) -> Tensor:
    """The casts that every quantized op gets are all that is left of these."""
    return x.widened()


@RULES.of(tfl.L2NormalizationOp)
def l2_normalization(op: tfl.L2NormalizationOp, x: Tensor) -> Tensor:
    return x * x.apply(tf.SquareOp).sum([-1], keep=True).maximum(op.SMALLEST_NORM**2).rsqrt()


@RULES.of(tfl.DivOp)
def divide(op: tfl.DivOp, x: Tensor, y: Tensor) -> Tensor:
    return x / y


@RULES.of(tfl.RFFT2dOp)
def spectrum(op: tfl.TFBasedOp, x: Tensor, lengths: Tensor) -> Results:
    """LiteRT has no RFFT, so files hold it as the transform of a single row."""
    known = static_ints(lengths.value)
    if known and known[0] == 1 == x.dims[-2]:
        return x.apply(tf.RFFTOp, known[1:], type=op.result.type)
    return same_op(op, x, lengths)


@RULES.of(tfl.NonMaxSuppressionV4Op)
def suppress(op: tfl.NonMaxSuppressionV4Op, *operands: Tensor) -> list[Tensor]:
    """TensorFlow's op keeps a box whose overlap is just the threshold."""
    if (overlap := constant_of(operands[3].value)) is None:
        raise Declined("needs a constant as its threshold")
    below = np.maximum(np.nextafter(overlap.array(), np.float32(-1)), 0)
    return same_op(op, *operands[:3], operands[3].like(np.asarray(below)), operands[4])


@RULES.of(tfl.ConcatenationOp, tfl.GatherOp)
def with_axis(op: tfl.ConcatenationOp | tfl.GatherOp, *operands: Tensor) -> list[Tensor]:
    return same_op(op, *operands, operands[0].build.tensor(op.axis))


@RULES.of(tfl.TFBasedOp)
def same_op(op: tfl.TFBasedOp, *operands: Tensor) -> list[Tensor]:
    build = operands[0].build
    return build.results_of(op.TF_OP, *operands, type=_real_types(op), **op.tf_settings())
