"""Gradient rules for convolutions, pooling, normalization, resizing and matrix products."""

from collections.abc import Sequence
from string import ascii_letters
from typing import Any

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.sizes import Dim, product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.layout import permute
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of, tensor_type, with_shape
from conv_opt.lazy import np
from conv_opt.passes.gradients.builder import (
    Gradients,
    Rule,
    like,
    only,
    per_operand,
    shared_properties,
    sizes_of,
    total,
    unbroadcast,
    zeros_like,
)
from conv_opt.passes.gradients.movement import scatter_add
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()

# Convolutions


def _add_convolution(
    forward: type[TensorOp], of_input: type[TensorOp], of_filter: type[TensorOp]
) -> None:
    """The three ops relate an image, a filter and an output. Each has the others as gradients."""

    @RULES.of(forward)
    def _(op: Operation, dys: Gradients, wanted: object, x: Tensor, w: Tensor) -> Gradients:
        dy, (x_sizes, w_sizes) = only(dys), _both_sizes(x, w)
        return [like(op, of_input, x_sizes, w, dy), like(op, of_filter, x, w_sizes, dy)]

    @RULES.of(of_input)
    def _(
        op: Operation, dys: Gradients, wanted: object, _: Tensor, w: Tensor, y: Tensor
    ) -> Gradients:
        dx = only(dys)
        return [None, like(op, of_filter, dx, sizes_of(w), y), like(op, forward, dx, w)]

    @RULES.of(of_filter)
    def _(
        op: Operation, dys: Gradients, wanted: object, x: Tensor, _: Tensor, y: Tensor
    ) -> Gradients:
        dw = only(dys)
        return [like(op, of_input, sizes_of(x), dw, y), None, like(op, forward, x, dw)]


def _both_sizes(*pair: Tensor) -> list[Tensor]:
    """Constants, or else from one ShapeN, as TensorFlow has them."""
    types = tuple(tensor_type((x.rank,), i32) for x in pair)
    queried = zip(pair, pair[0].build.results_of(tf.ShapeNOp, *pair, type=types), strict=True)
    return [sizes_of(x) if is_static(x.shape) else sizes for x, sizes in queried]


_add_convolution(tf.Conv2DOp, tf.Conv2DBackpropInputOp, tf.Conv2DBackpropFilterOp)
_add_convolution(tf.Conv3DOp, tf.Conv3DBackpropInputV2Op, tf.Conv3DBackpropFilterV2Op)
_add_convolution(
    tf.DepthwiseConv2dNativeOp,
    tf.DepthwiseConv2dNativeBackpropInputOp,
    tf.DepthwiseConv2dNativeBackpropFilterOp,
)

# Pooling and resizing


@RULES.of(tf.MaxPoolingOp, tf.MaxPoolV2Op, tf.MaxPoolWithArgmaxOp)
@per_operand
def max_pool(op: Any, dy: Tensor, x: Tensor, *_: Tensor) -> Tensor:
    if (window := op.window) is None:
        raise Declined("its window is not constant")
    gradient = tf.MaxPool3DGradOp if isinstance(op, tf.MaxPool3DOp) else tf.MaxPoolGradOp
    settings = {"ksize": window.sizes, "strides": window.strides, "padding": op.padding}
    settings |= shared_properties(op, gradient)
    return x.apply(gradient, op.result, dy, **settings)


@RULES.of(tf.AveragePoolingOp)
@per_operand
def average_pool(op: Operation, dy: Tensor, x: Tensor) -> Tensor:
    gradient = tf.AvgPool3DGradOp if isinstance(op, tf.AvgPool3DOp) else tf.AvgPoolGradOp
    return like(op, gradient, sizes_of(x), dy)


@RULES.of(tf.AveragePoolingGradientOp)
def average_pool_gradient(op: Operation, dys: Gradients, *_: object) -> Gradients:
    forward = tf.AvgPool3DOp if isinstance(op, tf.AvgPool3DGradOp) else tf.AvgPoolOp
    return [None, like(op, forward, only(dys))]


_MAX_RESIZED = 4096


@RULES.of(tf.ResizeOp)
@per_operand
def resized(op: tf.ResizeOp, dy: Tensor, x: Tensor, _: Tensor) -> Tensor:
    if isinstance(op, tf.ResizeBilinearOp):
        return like(op, tf.ResizeBilinearGradOp, dy, x)
    if isinstance(op, tf.ResizeNearestNeighborOp):
        return like(op, tf.ResizeNearestNeighborGradOp, dy, x.build.ints(x.dims[1:3]))
    # We have no gradient op for the others, but along each axis a resize weighs gathered pixels.
    source, target = static_part(x.dims[1:3]), static_part(dy.dims[1:3])
    if not is_static(source) or not is_static(target) or max(source + target) > _MAX_RESIZED:
        raise Declined(f"its height or width is dynamic, or over {_MAX_RESIZED}")
    for position, axis in enumerate(op.axes(source, target), 1):
        indices, weights = (np.array(each) for each in zip(*type(op).METHOD(axis), strict=True))
        terms = dy.expand(position) * weights.reshape(*weights.shape, *[1] * (3 - position))
        dims = (*dy.dims[:position], axis.source, *dy.dims[position + 1 :])
        dy = scatter_add(terms, dy.build.tensor(indices), dims, position)
    return dy.convert(x.element)


# Normalization

_BATCH_NORM_GRADIENTS: dict[type[Operation], type[TensorOp]] = {
    tf.FusedBatchNormOp: tf.FusedBatchNormGradOp,
    tf.FusedBatchNormV2Op: tf.FusedBatchNormGradV2Op,
    tf.FusedBatchNormV3Op: tf.FusedBatchNormGradV3Op,
}


@RULES.of(*_BATCH_NORM_GRADIENTS)
def batch_norm(
    op: tf.BatchNormOp, dys: Gradients, wanted: object, x: Tensor, *_: Tensor
) -> Gradients:
    dy, dmean, dvariance, *reserved = dys
    if any(each is not None for each in reserved):
        raise Declined("its reserve spaces have no defined value")
    own = [None] * 5 if dy is None else _normalized(op, dy)
    more = [None, None, None, dmean, dvariance]
    if op.is_training:
        kept = 1 - op.exponential_avg_factor
        running = [None if d is None or not kept else d * kept for d in (dmean, dvariance)]
        more = [_statistics(op, x, dmean, dvariance), None, None, *running]
    return list(map(total, zip(own, more, strict=True)))


def _normalized(op: tf.BatchNormOp, dy: Tensor) -> Gradients:
    """What the gradient of the first result gives the five operands."""
    moments = op.results[3:5] if op.is_training else (op.mean, op.variance)
    types = (op.x.type, op.scale.type, op.offset.type, *[with_shape(op.scale, (0,))] * 2)
    gradient = _BATCH_NORM_GRADIENTS[type(op)]
    operands, settings = (
        (op.x, op.scale, *moments, *op.results[5:]),
        shared_properties(op, gradient),
    )
    dx, dscale, doffset, *_ = dy.build.results_of(gradient, dy, *operands, type=types, **settings)
    if op.is_training:
        return [dx, dscale, doffset, None, None]
    variance = dy.of(op.variance) + op.epsilon
    dmean = -(doffset * op.scale * variance.rsqrt())
    return [dx, dscale, doffset, dmean, dscale * op.scale * -0.5 / variance]


def _statistics(
    op: tf.BatchNormOp, x: Tensor, dmean: Tensor | None, dvariance: Tensor | None
) -> Tensor | None:
    """What the gradients of the running mean and the unbiased running variance give the input."""
    if dmean is None and dvariance is None:
        return None
    others, wide = x.axes_except([op.channel_axis(len(x.dims))]), x.convert(element_of(op.scale))
    samples, terms = product(permute(x.dims, others)), list[Tensor]()

    def share(gradient: Tensor, among: Dim) -> Tensor:
        scaled = gradient * op.exponential_avg_factor / among
        return scaled.reshape([1 if axis in others else n for axis, n in enumerate(x.dims)])

    if dmean is not None:
        terms.append(share(dmean, samples).apply(tf.BroadcastToOp, sizes_of(x)))
    if dvariance is not None:
        freedom = x.build.maximum(samples - 1, 1)
        terms.append((wide - wide.mean(others, keep=True)) * (share(dvariance, freedom) * 2))
    return only([total(terms)]).convert(x.element)


@RULES.of(tf.BiasAddOp)
def bias_add(op: Operation, dys: Gradients, *_: object) -> Gradients:
    return [dys[0], like(op, tf.BiasAddGradOp, only(dys))]


@RULES.of(tf.BiasAddGradOp)
@per_operand
def spread_bias(op: Operation, dy: Tensor, x: Tensor) -> Tensor:
    return like(op, tf.BiasAddOp, zeros_like(x), dy)


@RULES.of(tf.LRNOp)
@per_operand
def local_response(op: tf.LRNOp, dy: Tensor, x: Tensor) -> Tensor:
    return like(op, tf.LRNGradOp, dy, x, op.result)


@RULES.of(tf.LRNGradOp)
def local_response_gradient(
    op: tf.LRNGradOp, dys: Gradients, wanted: object, dy: Tensor, x: Tensor, y: Tensor
) -> Gradients:
    """Of dy * norm ** -beta - 2 * alpha * beta * x * nearby(dy * y / norm)."""

    def nearby(value: Tensor) -> Tensor:
        return value.pool(tf.SumOp, op.window)

    norm = nearby(x * x) * op.alpha + op.bias
    direct, pull = only(dys) * norm**-op.beta, only(dys) * (-2 * op.alpha * op.beta)
    spread, ratio = nearby(pull * x) / norm, dy / norm
    of_norm = ratio * (direct * -op.beta - spread * y)
    of_x = pull * nearby(ratio * y) + x * (2 * op.alpha) * nearby(of_norm)
    return [direct + spread * y, of_x, spread * dy]


_FAKE_QUANT_GRADIENTS: dict[type[Operation], type[TensorOp]] = {
    tf.FakeQuantWithMinMaxArgsOp: tf.FakeQuantWithMinMaxArgsGradientOp,
    tf.FakeQuantWithMinMaxVarsOp: tf.FakeQuantWithMinMaxVarsGradientOp,
    tf.FakeQuantWithMinMaxVarsPerChannelOp: tf.FakeQuantWithMinMaxVarsPerChannelGradientOp,
}


@RULES.of(*_FAKE_QUANT_GRADIENTS)
def straight_through(op: Operation, dys: Gradients, *_: object) -> Gradients:
    """As in TensorFlow, rounding counts as the identity. Its true gradient would stop training."""
    dy, gradient = only(dys), _FAKE_QUANT_GRADIENTS[type(op)]
    return dy.build.results_of(gradient, dy, *op.operands, **shared_properties(op, gradient))


# Matrix products


@RULES.of(tf.MatrixProductOp)
def matrix_product(
    op: tf.MatrixProductOp, dys: Gradients, wanted: Sequence[bool], a: Tensor, b: Tensor
) -> Gradients:
    if len({element_of(value) for value in (*op.operands, op.result)}) > 1:
        raise Declined("its operands and result have different element types")
    batched = isinstance(op, tf.BatchMatrixProductOp)
    names = ("adj_x", "adj_y") if batched else ("transpose_a", "transpose_b")

    def gradient(x: Tensor, swapped: bool, *factors: tuple[Tensor, bool]) -> Tensor:
        # The transpose of a product is the product of the transposes, in reverse.
        values, swaps = zip(*(factors[::-1] if swapped else factors), strict=True)
        settings = {name: swap != swapped for name, swap in zip(names, swaps, strict=True)}
        dx = x.build.apply(type(op), *values, **settings)
        broadcasts = isinstance(op, tf.BatchMatMulV2Op | tf.BatchMatMulV3Op)
        return unbroadcast(dx, x, op.operands, matrix_axes=2) if broadcasts else dx

    dy, (swap_a, swap_b) = (only(dys), False), op.transposes
    return [
        gradient(a, swap_a, dy, (b, not swap_b)) if wanted[0] else None,
        gradient(b, swap_b, (a, not swap_a), dy) if wanted[1] else None,
    ]


@RULES.of(tf.EinsumOp)
def einsum(op: tf.EinsumOp, dys: Gradients, wanted: Sequence[bool], *_: Tensor) -> Gradients:
    """ab,bc->ac    =>    ac,bc->ab  and  ac,ab->bc"""
    if op.labels() is None:
        raise Declined("the rank of its operands is not known")
    return [_einsum_operand(op, only(dys), i) if w else None for i, w in enumerate(wanted)]


def _einsum_operand(op: tf.EinsumOp, dy: Tensor, index: int) -> Tensor:
    (inputs, output), operands = op.labels() or ([], []), dy.build.tensors(op.inputs)
    own, x = inputs[index], operands[index]
    if len(set(own)) < len(own) or len(set(output)) < len(output):
        raise Declined("its equation repeats a label within one term")
    labels = {label for term in inputs for label in term}
    letters = dict(zip(sorted(labels), ascii_letters, strict=False))
    # Letters, unlike `...`, don't broadcast.
    full = {label: size for label, size in zip(output, dy.dims, strict=True) if label.isdigit()}
    others = [
        (other, term) for other, term in zip(operands, inputs, strict=True) if term is not own
    ]
    sources = [other.broadcast_to(list(map(full.get, term, other.dims))) for other, term in others]
    terms = [output, *(term for _, term in others)]
    kept = [label for label in own if any(label in term for term in terms)]
    *given, wanted = ("".join(letters[label] for label in term) for term in (*terms, kept))
    dx = dy.apply(tf.EinsumOp, *sources, equation=f"{','.join(given)}->{wanted}")
    if kept != own:
        found = dict(zip(kept, dx.dims, strict=True))
        dx = dx.broadcast(list(map(found.get, own, x.dims)), list(map(own.index, kept)))
    return unbroadcast(dx, x, [dx.value]) if any(map(str.isdigit, own)) else dx
