"""Convolutions, matrix products and pooling, in NCHW."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import inf
from typing import Any, cast

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_ints, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Amounts, Dim
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant.casts import Quantize
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.geometry import Convolution, Window
from conv_opt.ir.walking import sole_user
from conv_opt.lazy import np
from conv_opt.passes.general import qdq
from conv_opt.passes.targets.onnx.nodes import node
from conv_opt.passes.targets.onnx.quantized import weights
from conv_opt.passes.targets.windows import WINDOWED, constant_window, in_format, is_rectified
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

RULES.add(dict.fromkeys(WINDOWED, partial(in_format, channels_first=True)))
RULES.add({tf.MaxPoolV2Op: constant_window})


@RULES.of(tf.BiasAddOp, tf.AddV2Op)
def fuse_bias(op: Operation, x: Tensor, bias: Tensor) -> Tensor | None:
    """BiasAdd(Conv2D(x, w), b)  =>  Conv(x, w, b), and likewise ConvTranspose and Gemm"""
    layer = x.value.owner
    if not isinstance(layer, tf.MatMulOp | tf.ForwardConvolutionOp | tf.BackpropInputOp):
        return None
    axis = op.channel_axis(len(x.dims)) if isinstance(op, tf.BiasAddOp) else x.axes[-1]
    if sole_user(x.value) is not op or axis != 1 or x.scalar.kind != "float":
        return None
    if bias.dims != x.dims[1:2] or not qdq.is_weights(bias.value):
        return None
    operands = x.build.tensors(layer.operands)
    if isinstance(layer, tf.MatMulOp):
        return product(layer, *operands, bias)
    if not layer.has_format(channels_first=True):
        return None
    rule = transposed if isinstance(layer, tf.BackpropInputOp) else convolution
    return cast(Callable[..., Tensor], rule)(layer, *operands, bias)


@RULES.of(tf.MatrixProductOp)
def product(op: tf.MatrixProductOp, a: Tensor, b: Tensor, *bias: Tensor) -> Tensor:
    a, b = (
        x.transpose((*x.axes[:-2], *x.axes[:-3:-1])) if swapped else x
        for x, swapped in zip((a, b), op.transposes, strict=True)
    )
    a, b = (x.convert(x.of(op.result).element) for x in (a, b))
    return node("Gemm" if bias else "MatMul", a, weights(b), *bias, shape=op)


# Padding


def _flat(pads: Amounts) -> list[Dim]:
    return [*(before for before, _ in pads), *(after for _, after in pads)]


def _padded(x: Tensor, window: Window, filler: float) -> tuple[Tensor, dict[str, Any]]:
    """The input, and the attributes that pad it. They take in a Pad before it with that filler."""
    pads = x.build.window_pads(window, x.dims[2:])
    if not shapes.is_static(static_part(_flat(pads))):
        # ONNX Runtime lets its padding be negative, and has none that is automatic with dilations.
        is_plain = all(map(operator.ge, cast(Sequence[int], window.sizes), window.strides))
        if is_plain and max(window.dilations) == 1:
            return x, {"auto_pad": "SAME_UPPER"}
        return x.pad([(0, 0), (0, 0), *pads], filler), {}
    if found := _padding_before(x.value, filler):
        total = [(a + c, b + d) for (a, b), (c, d) in zip(pads, found[1], strict=True)]
        if filler == 0 or _reaches_image(window, total):
            x, pads = x.of(found[0]), total
    return x, {"pads": _flat(pads)}


def _reaches_image(window: Window, pads: Amounts) -> bool:
    """Whether no window lies wholly in the padding, which ONNX Runtime's pooling demands."""
    return all(max(cast(tuple[int, int], pad)) < window.extent(a) for a, pad in enumerate(pads))


def _padding_before(x: SSAValue, filler: float) -> tuple[SSAValue, Amounts] | None:
    rounding = qdq.source_type(x)
    if rounding and isinstance(first := cast(Operation, x.owner).operands[0].owner, Quantize):
        x = first.operands[0]
    if not isinstance(pad := x.owner, tf.ConstantPaddingOp):
        return None
    image, amounts = pad.operands[0], static_ints(pad.operands[1])
    if amounts is None or any(amounts[:4]) or (rounding and qdq.source_type(image) != rounding):
        return None
    given = constant_of(pad.operands[2]) if isinstance(pad, tf.PadV2Op) else 0
    value = given.splat_value() if given else given
    is_alike = value == filler or (value == 0 and filler < 0 and is_rectified(image))
    return (image, tf.pairs(amounts[4:])) if is_alike else None


# Convolutions


def _filter(conv: Convolution, filter: Tensor) -> Tensor:
    """From [*window, inputs, outputs] to [outputs, inputs, *window]."""
    if not shapes.is_static(shape := conv.grouped_filter_shape) or conv.groups is None:
        raise Declined("it has a dynamic filter or number of channels")
    last = len(shape) - 1
    moved = filter.reshape(shape).transpose((last, last - 1, *range(last - 1)))
    return weights(moved, is_depthwise=conv.groups == conv.input_channels == conv.output_channels)


def _steps(conv: Convolution) -> dict[str, Any]:
    window = conv.window
    return {
        "kernel_shape": window.sizes,
        "strides": window.strides,
        "dilations": window.dilations,
        "group": conv.groups,
    }


@RULES.of(tf.ForwardConvolutionOp)
def convolution(op: tf.ForwardConvolutionOp, x: Tensor, filter: Tensor, *bias: Tensor) -> Tensor:
    conv = op.geometry
    filter = _filter(conv, filter)
    x, padding = _padded(x, conv.window, 0)
    return node("Conv", x, filter, *bias, shape=op, **_steps(conv), **padding)


@RULES.of(tf.BackpropInputOp)
def transposed(
    op: tf.BackpropInputOp, given: Tensor, filter: Tensor, x: Tensor, *bias: Tensor
) -> Tensor:
    """Its padding crops the full result, and `output_padding` adds what no window reached."""
    conv, window = op.geometry, op.geometry.window
    filter, front = _filter(conv, filter), (x.dims[0], cast(int, conv.input_channels))
    is_static = shapes.is_static(conv.input_sizes)
    wanted = conv.input_sizes if is_static else given.entries()[-len(window.strides) :]
    steps = conv.output_shape[2:] if is_static else x.dims[2:]
    full = [(cast(Dim, n) - 1) * window.strides[a] + window.extent(a) for a, n in enumerate(steps)]
    ends = zip(x.build.window_pads(window, cast(Sequence[Dim], wanted)), full, wanted, strict=True)
    crops = [(before, size - before - cast(Dim, goal)) for (before, _), size, goal in ends]
    if is_static:
        pads = _flat([(before, max(cast(int, after), 0)) for before, after in crops])
        extras = [max(-cast(int, after), 0) for _, after in crops]
        settings: dict[str, Any] = {**_steps(conv), "pads": pads, "output_padding": extras}
        return node("ConvTranspose", x, filter, *bias, shape=op, **settings)
    y = node("ConvTranspose", x, filter, shape=(*front, *full), **_steps(conv))
    y = y.pad([(0, 0), (0, 0), *((-before, -after) for before, after in crops)])
    return reduce(operator.add, (each.along([1], y) for each in bias), y)


# Pooling


@RULES.of(tf.MaxPoolingOp, tf.AveragePoolingOp)
def pool(op: tf.PoolingOp, x: Tensor) -> Tensor | None:
    whole, is_max = op.window, isinstance(op, tf.MaxPoolingOp)
    if {0, 1} & {*whole.moving_axes} or 0 in (op.infer_shape() or ()):
        return None
    padding = whole.padding if isinstance(whole.padding, str) else whole.padding[2:]
    window = Window(whole.sizes[2:], whole.strides[2:], whole.dilations[2:], padding)
    if op.padding == "EXPLICIT" and not _reaches_image(window, cast(Amounts, padding)):
        return None
    # Nothing is NaN's equal, and an average has no filler that leaves it as it is.
    padded, settings = _padded(x, window, -inf if is_max else np.nan)
    if not settings and not is_max:
        return None
    settings |= {"kernel_shape": window.sizes, "strides": window.strides}
    return node("MaxPool" if is_max else "AveragePool", padded, shape=op, **settings)
