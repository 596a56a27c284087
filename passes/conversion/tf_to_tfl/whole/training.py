"""The gradient ops of a training step or a saliency map, in forward ops."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product
from math import inf, prod
from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Window, dilated
from conv_opt.ir.layout import into_format
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import np
from conv_opt.numerics.pooling import window_counts
from conv_opt.passes.conversion.tf_to_tfl.whole.expansion import expands
from conv_opt.passes.general.expressions import ExpressionBuilder, ranked_shape

B = ExpressionBuilder

_MAX_TAPS = 256
"""Each place in a window takes a few ops."""


def _positive(b: B, x: SSAValue) -> SSAValue:
    return b.binary(tf.GreaterOp, x, 0)


_ACTIVATIONS: dict[type[Operation], Callable[[B, SSAValue, SSAValue], SSAValue]] = {
    tf.EluGradOp: lambda b, dy, y: b.mul(dy, b.add(b.binary(tf.MinimumOp, y, 0), 1)),
    tf.ReciprocalGradOp: lambda b, y, dy: b(tf.MulNoNanOp, b.neg(b.mul(y, y)), dy),
    tf.Relu6GradOp: lambda b, dy, x: b.where(_positive(b, b.sub(6, x)), b(tf.ReluGradOp, dy, x), 0),
    tf.ReluGradOp: lambda b, dy, x: b.where(_positive(b, x), dy, 0),
    tf.RsqrtGradOp: lambda b, y, dy: b(tf.MulNoNanOp, b.mul(b.mul(y, y), b.mul(y, -0.5)), dy),
    tf.SigmoidGradOp: lambda b, y, dy: b.mul(b.mul(dy, y), b.sub(1, y)),
    tf.SoftplusGradOp: lambda b, dy, x: b.mul(dy, b(tf.SigmoidOp, x)),
    tf.SqrtGradOp: lambda b, y, dy: b(tf.MulNoNanOp, b.div(0.5, y), dy),
    tf.TanhGradOp: lambda b, y, dy: b.mul(dy, b.sub(1, b.mul(y, y))),
}


def _require_f32(op: Operation) -> None:
    if (element := element_of(op.results[0])) != f32:
        raise Declined(f"LiteRT's kernels take no {element}")


@expands(*_ACTIVATIONS)
def activation_gradient(b: B, op: Operation) -> SSAValue:
    _require_f32(op)
    return _ACTIVATIONS[type(op)](b, *op.operands)


@expands(tf.LeakyReluGradOp)
def leaky_relu_gradient(b: B, op: tf.LeakyReluGradOp) -> SSAValue:
    return b.where(_positive(b, op.y), op.x, b.mul(op.x, op.alpha))


@expands(tf.BiasAddGradOp)
def bias_gradient(b: B, op: tf.BiasAddGradOp) -> SSAValue:
    rank = len(ranked_shape(op.out_backprop))
    return b.sum(op.out_backprop, [axis for axis in range(rank) if axis != op.channel_axis(rank)])


@expands(tf.SoftmaxCrossEntropyWithLogitsOp, tf.SparseSoftmaxCrossEntropyWithLogitsOp)
def cross_entropy(b: B, op: Operation) -> Sequence[SSAValue]:
    features, labels = op.operands
    if isinstance(op, tf.SoftmaxCrossEntropyWithLogitsOp):
        features = b.add(features, b.zeros_like(labels))
        terms = b.mul(labels, logs := b(tf.LogSoftmaxOp, features))
    else:
        count = b.cast(b.extents(features)[1], element_of(labels))
        zero, one = (b.scalar(n, element_of(labels)) for n in (0, 1))
        column = b(tf.ExpandDimsOp, labels, b.scalar(1))
        chosen = b(tf.EqualOp, column, b(tf.RangeOp, zero, count, one))
        terms = b.where(chosen, logs := b(tf.LogSoftmaxOp, features), 0)
        labels = b.cast(chosen, element_of(features))
    return b.neg(b.sum(terms, [1])), b.sub(b(tf.ExpOp, logs), labels)


@expands(tf.BatchNormGradientOp)
def batch_norm_gradient(b: B, op: tf.BatchNormGradientOp) -> Sequence[SSAValue]:
    if any(result.first_use for result in op.results[3:]):
        raise Declined("its reserve spaces are used")
    dy, rank = op.y_backprop, len(op.data_format)
    channel = 1 if op.has_format(channels_first=True) else rank - 1
    axes = [axis for axis in range(rank) if axis != channel]
    scale, mean, variance = (
        b.reshape(v, (None, *[1] * (rank - 1 - channel))) for v in op.operands[2:5]
    )
    spread = b(tf.RsqrtOp, b.add(variance, op.epsilon))
    normal = b.mul(b.sub(op.x, mean), spread)
    dx, weighted = dy, b.mul(dy, normal)
    if op.is_training:
        offset, slope = (b(tf.MeanOp, v, b.ints(axes), keep_dims=True) for v in (dy, weighted))
        dx = b.sub(b.sub(dy, offset), b.mul(normal, slope))
    return b.mul(dx, b.mul(spread, scale)), b.sum(weighted, axes), b.sum(dy, axes)


def _static(shape: shapes.Shape) -> tuple[int, ...]:
    if not shapes.is_static(shape) or 0 in shape:
        raise Declined("it needs static sizes that are not zero")
    return shape


def tap_starts(window: Window) -> Iterator[list[int]]:
    """Where each tap first meets the padded tensor, in row-major order."""
    if prod(sizes := _static(window.sizes)) > _MAX_TAPS:
        raise Declined(f"its window has over {_MAX_TAPS} elements")
    for tap in product(*map(range, sizes)):
        yield [place * step for place, step in zip(tap, window.dilations, strict=True)]


def _seen_by(
    b: B, x: SSAValue, start: Sequence[int], window: Window, counts: Sequence[int]
) -> SSAValue:
    """The elements that one tap meets."""
    ends = [
        at + dilated(n, step) for at, n, step in zip(start, counts, window.strides, strict=True)
    ]
    return tf.strided_slice(b, x, start, ends, window.strides)


def spread_out(b: B, x: SSAValue, steps: Sequence[int]) -> SSAValue:
    """With `step - 1` zeros between the elements of each axis."""
    for axis, step in ((axis, step) for axis, step in enumerate(steps) if step > 1):
        shape = _static(shape_of(x))
        spaced = b.pad(b.reshape(x, (prod(shape[: axis + 1]), 1, None)), {1: (0, step - 1)})
        spaced = b.reshape(spaced, shapes.replaced(shape, axis, shape[axis] * step))
        x = b.cut(spaced, {axis: (0, dilated(shape[axis], step))})
    return x


def _scattered(
    b: B, shares: Sequence[SSAValue], window: Window, shape: tuple[int, ...]
) -> SSAValue:
    """The sum of each tap's share, at the elements that the tap has met."""
    pads = window.pads(shape)
    terms: list[SSAValue] = []
    for share, start in zip(shares, tap_starts(window), strict=True):
        spaced = spread_out(b, share, window.strides)
        axes = zip(start, shape, pads, _static(shape_of(spaced)), strict=True)
        amounts = [(at, size + sum(pad) - at - taken) for at, size, pad, taken in axes]
        terms.append(b.pad(spaced, dict(enumerate(amounts))))
    return b.cut(reduce(b.add, terms), {axis: (pads[axis][0], n) for axis, n in enumerate(shape)})


@expands(tf.MaxPoolingGradientOp)
def max_pool_gradient(b: B, op: tf.MaxPoolingGradientOp) -> SSAValue:
    """Of equal maxima in a window, the first takes the whole gradient."""
    _require_f32(op)
    window, shape = op.window, _static(shape_of(op.orig_input))
    counts, pads = _static(window.output_sizes(shape)), window.pads(shape)
    amounts = b.ints(sum(pads, ()), shape=(len(shape), 2))
    padded = b(tf.PadV2Op, op.orig_input, amounts, b.scalar(-inf, f32))
    taps = [_seen_by(b, padded, start, window, counts) for start in tap_starts(window)]
    maxima = reduce(lambda x, y: b(tf.MaximumOp, x, y), taps)
    unclaimed, shares = op.grad, list[SSAValue]()
    for tap in taps:
        wins = b(tf.EqualOp, tap, maxima)
        shares.append(b.where(wins, unclaimed, 0))
        unclaimed = b.where(wins, 0, unclaimed)
    return _scattered(b, shares, window, shape)


@expands(tf.AveragePoolingGradientOp)
def average_pool_gradient(b: B, op: tf.AveragePoolingGradientOp) -> SSAValue:
    _require_f32(op)
    window, shape = op.window, _static(op.infer_shape())
    _static(shape_of(op.grad))
    share = b.div(op.grad, b.array(window_counts(window, shape, np.dtype(np.float32)), f32))
    return _scattered(b, [share for _ in tap_starts(window)], window, shape)


@expands(tf.BackpropFilterOp)
def filter_gradient(b: B, op: tf.BackpropFilterOp) -> SSAValue:
    """For each tap and group, the product of the pixels that it meets and of the gradient."""
    _require_f32(op)
    conv, image, gradient = op.geometry, op.input, op.out_backprop
    batch = _static(conv.input_shape)[conv.layout.batch]
    *taps, inputs, outputs = _static(conv.grouped_filter_shape)
    if op.has_format(channels_first=True):
        image, gradient = (b.transpose(x, into_format(False, op.RANK)) for x in (image, gradient))
    groups, own = cast(int, conv.groups), conv.window
    window = Window((1, *taps, 1), (1, *own.strides, 1), (1, *own.dilations, 1), "VALID")
    counts = (batch, *_static(own.output_sizes(conv.input_sizes)), groups * inputs)
    image = b.pad(image, dict(enumerate(conv.pads, 1)))

    def by_group(x: SSAValue, channels: int) -> SSAValue:
        return b.transpose(b.reshape(x, (None, groups, channels)), (1, 0, 2))

    gradient = by_group(gradient, outputs // groups)
    pixels = (
        by_group(_seen_by(b, image, start, window, counts), inputs) for start in tap_starts(window)
    )
    products = [b(tf.BatchMatMulV2Op, each, gradient, adj_x=True) for each in pixels]
    return b.reshape(b.transpose(b(tf.PackOp, *products), (0, 2, 1, 3)), conv.filter_shape)
