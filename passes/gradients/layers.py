"""Gradient rules for convolutions, pooling, normalization, resizing and matrix products."""

from collections.abc import Sequence
from string import ascii_letters

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of, with_shape
from conv_opt.lazy import np
from conv_opt.passes.general.expressions import ranked_shape
from conv_opt.passes.gradients.builder import (
    GradientBuilder,
    Gradients,
    Rule,
    only,
    per_operand,
    shared_properties,
)
from conv_opt.passes.gradients.movement import scatter_add


def _convolution_rules(
    forward: type[TensorOp], of_input: type[TensorOp], of_filter: type[TensorOp]
) -> dict[type[Operation], Rule]:
    """The three ops relate an image, a filter and an output. Each has the others as gradients."""

    def forward_rule(
        b: GradientBuilder, op: tf.ForwardConvolutionOp, dys: Gradients, wanted: Sequence[bool]
    ) -> Gradients:
        input_sizes, filter_sizes = b.sizes_of(op.input, op.filter)
        return [
            b.like(op, of_input, input_sizes, op.filter, only(dys)) if wanted[0] else None,
            b.like(op, of_filter, op.input, filter_sizes, only(dys)) if wanted[1] else None,
        ]

    return {
        forward: forward_rule,
        of_input: per_operand(
            None,
            lambda b, op, dy: b.like(op, of_filter, dy, b.shape(op.filter), op.out_backprop),
            lambda b, op, dy: b.like(op, forward, dy, op.filter),
        ),
        of_filter: per_operand(
            lambda b, op, dy: b.like(op, of_input, b.shape(op.input), dy, op.out_backprop),
            None,
            lambda b, op, dy: b.like(op, forward, op.input, dy),
        ),
    }


def _max_pool(gradient: type[TensorOp]) -> Rule:
    return per_operand(lambda b, op, dy: b.like(op, gradient, op.input, op.result, dy))


def _max_pool_with_argmax(b: GradientBuilder, op: tf.MaxPoolWithArgmaxOp, dy: SSAValue) -> SSAValue:
    settings = {"ksize": op.ksize, "strides": op.strides, "padding": op.padding}
    return b(tf.MaxPoolGradOp, op.input, op.output, dy, **settings)


def _max_pool_v2(b: GradientBuilder, op: tf.MaxPoolV2Op, dy: SSAValue) -> SSAValue:
    if (window := op.window) is None:
        raise Declined("its window is not constant")
    settings = {"ksize": window.sizes, "strides": window.strides, **op.properties}
    return b(tf.MaxPoolGradOp, op.input, op.result, dy, **settings)


def _average_pool_rules(
    forward: type[TensorOp], gradient: type[TensorOp]
) -> dict[type[Operation], Rule]:
    return {
        forward: per_operand(lambda b, op, dy: b.like(op, gradient, b.shape(op.input), dy)),
        gradient: per_operand(None, lambda b, op, dy: b.like(op, forward, dy)),
    }


def _bilinear(b: GradientBuilder, op: tf.ResizeOp, dy: SSAValue) -> SSAValue:
    return b.like(op, tf.ResizeBilinearGradOp, dy, op.images)


def _nearest(b: GradientBuilder, op: tf.ResizeOp, dy: SSAValue) -> SSAValue:
    size = b.vector(b.extents(op.images)[1:3])
    return b.like(op, tf.ResizeNearestNeighborGradOp, dy, size)


_MAX_RESIZED = 4096


def _resize_by_samples(b: GradientBuilder, op: tf.ResizeOp, dy: SSAValue) -> SSAValue:
    """We have no gradient op for these, but along each axis a resize weighs gathered pixels."""
    source, target = (ranked_shape(value)[1:3] for value in (op.images, dy))
    if not is_static(source) or not is_static(target) or max(source + target) > _MAX_RESIZED:
        raise Declined(f"its height or width is dynamic, or over {_MAX_RESIZED}")
    for position, axis in enumerate(op.axes(source, target), 1):
        indices, weights = (np.array(each) for each in zip(*type(op).METHOD(axis), strict=True))
        extents = b.extents(dy)
        extents[position] = axis.source
        weights = weights.reshape(*weights.shape, *[1] * (3 - position))
        terms = b.mul(b(tf.ExpandDimsOp, dy, b.scalar(position)), b.array(weights, element_of(dy)))
        dy = scatter_add(b, terms, b.array(indices, i32), extents, position)
    return b.cast(dy, element_of(op.images))


def _batch_norm(gradient: type[TensorOp]) -> Rule:
    def rule(
        b: GradientBuilder, op: tf.BatchNormOp, dys: Gradients, wanted: Sequence[bool]
    ) -> Gradients:
        dy, dmean, dvariance, *reserved = dys
        if any(each is not None for each in reserved):
            raise Declined("its reserve spaces have no defined value")
        own = [None] * 5 if dy is None else _normalized(b, op, gradient, dy)
        if op.is_training:
            kept = 1 - op.exponential_avg_factor
            running = [b.mul(d, kept) if d and kept else None for d in (dmean, dvariance)]
            more = [_statistics(b, op, dmean, dvariance), None, None, *running]
        else:
            more = [None, None, None, dmean, dvariance]
        return [b.total(pair) for pair in zip(own, more, strict=True)]

    return rule


def _normalized(
    b: GradientBuilder, op: tf.BatchNormOp, gradient: type[TensorOp], dy: SSAValue
) -> Gradients:
    """What the gradient of the first result gives the five operands."""
    moments = op.results[3:5] if op.is_training else (op.mean, op.variance)
    types = [op.x.type, op.scale.type, op.offset.type, *[with_shape(op.scale, (0,))] * 2]
    operands = (dy, op.x, op.scale, *moments, *op.results[5:])
    made = gradient(*operands, type=types, **shared_properties(op, gradient))
    dx, dscale, doffset = b.insert(made).results[:3]
    if op.is_training:
        return [dx, dscale, doffset, None, None]
    variance = b.add(op.variance, op.epsilon)
    dmean = b.neg(b.mul(b.mul(doffset, op.scale), b(tf.RsqrtOp, variance)))
    dvariance = b.div(b.mul(b.mul(dscale, op.scale), -0.5), variance)
    return [dx, dscale, doffset, dmean, dvariance]


def _statistics(
    b: GradientBuilder, op: tf.BatchNormOp, dmean: SSAValue | None, dvariance: SSAValue | None
) -> SSAValue | None:
    """What the gradients of the running mean and the unbiased running variance give the input."""
    if dmean is None and dvariance is None:
        return None
    element, extents = element_of(op.scale), b.extents(op.x)
    channel = op.channel_axis(len(extents))
    others = [axis for axis in range(len(extents)) if axis != channel]
    samples = b.compute(tf.MulOp, *(extents[axis] for axis in others))
    along_channels = [1 if axis in others else n for axis, n in enumerate(extents)]

    def share(gradient: SSAValue, among: int | SSAValue) -> SSAValue:
        scaled = b.div(b.mul(gradient, op.exponential_avg_factor), b.cast(among, element))
        return b.reshape_to(scaled, along_channels)

    x, terms = b.cast(op.x, element), list[SSAValue]()
    if dmean is not None:
        terms.append(b(tf.BroadcastToOp, share(dmean, samples), b.shape(x)))
    if dvariance is not None:
        freedom = b.compute(tf.MaximumOp, b.compute(tf.SubOp, samples, 1), 1)
        centered = b.sub(x, b(tf.MeanOp, x, b.ints(others), keep_dims=True))
        terms.append(b.mul(centered, b.mul(share(dvariance, freedom), 2)))
    return b.cast(b.add_n(terms), element_of(op.x))


def _spread_bias(b: GradientBuilder, op: tf.BiasAddGradOp, dy: SSAValue) -> SSAValue:
    return b.like(op, tf.BiasAddOp, b.zeros_like(op.out_backprop), dy)


def _local_response(b: GradientBuilder, op: tf.LRNOp, dy: SSAValue) -> SSAValue:
    return b.like(op, tf.LRNGradOp, dy, op.input, op.result)


def _local_response_gradient(
    b: GradientBuilder, op: tf.LRNGradOp, dys: Gradients, wanted: Sequence[bool]
) -> Gradients:
    """Of dy * norm ** -beta - 2 * alpha * beta * x * nearby(dy * y / norm)."""
    (dy, x, y), given = op.operands, only(dys)
    if (channels := ranked_shape(x)[-1]) is None:
        raise Declined("its number of channels is dynamic")
    index = np.arange(channels)
    band = b.array(abs(index[:, None] - index) <= op.depth_radius, element_of(x))

    def nearby(value: SSAValue) -> SSAValue:
        return b(tf.EinsumOp, value, band, equation="nhwc,cd->nhwd")

    norm = b.add(b.mul(nearby(b(tf.SquareOp, x)), op.alpha), op.bias)
    direct = b.mul(given, b.binary(tf.PowOp, norm, -op.beta))
    pull = b.mul(given, -2 * op.alpha * op.beta)
    spread, ratio = b.div(nearby(b.mul(pull, x)), norm), b.div(dy, norm)
    of_norm = b.mul(ratio, b.sub(b.mul(direct, -op.beta), b.mul(spread, y)))
    of_x = b.add(
        b.mul(pull, nearby(b.mul(ratio, y))), b.mul(b.mul(x, 2 * op.alpha), nearby(of_norm))
    )
    return [b.add(direct, b.mul(spread, y)), of_x, b.mul(spread, dy)]


def _straight_through(gradient: type[TensorOp]) -> Rule:
    """As in TensorFlow, rounding counts as the identity. Its true gradient would stop training."""

    def rule(
        b: GradientBuilder, op: Operation, dys: Gradients, wanted: Sequence[bool]
    ) -> Gradients:
        settings = shared_properties(op, gradient)
        return b.insert(gradient(only(dys), *op.operands, **settings)).results

    return rule


def _product(
    b: GradientBuilder, op: tf.MatrixProductOp, dys: Gradients, wanted: Sequence[bool]
) -> Gradients:
    if len({element_of(value) for value in (*op.operands, op.result)}) > 1:
        raise Declined("its operands and result have different element types")
    batched = isinstance(op, tf.BatchMatrixProductOp)
    names = ("adj_x", "adj_y") if batched else ("transpose_a", "transpose_b")

    def gradient(x: SSAValue, swapped: bool, *factors: tuple[SSAValue, bool]) -> SSAValue:
        # The transpose of a product is the product of the transposes, in reverse.
        values, swaps = zip(*(factors[::-1] if swapped else factors), strict=True)
        settings = {name: swap != swapped for name, swap in zip(names, swaps, strict=True)}
        product = b(type(op), *values, **settings)
        broadcasts = isinstance(op, tf.BatchMatMulV2Op | tf.BatchMatMulV3Op)
        return b.unbroadcast(product, x, op.operands, matrix_axes=2) if broadcasts else product

    dy, (swap_a, swap_b) = (only(dys), False), op.transposes
    return [
        gradient(op.a, swap_a, dy, (op.b, not swap_b)) if wanted[0] else None,
        gradient(op.b, swap_b, (op.a, not swap_a), dy) if wanted[1] else None,
    ]


def _einsum(
    b: GradientBuilder, op: tf.EinsumOp, dys: Gradients, wanted: Sequence[bool]
) -> Gradients:
    """ab,bc->ac    =>    ac,bc->ab  and  ac,ab->bc"""
    if op.labels() is None:
        raise Declined("the rank of its operands is not known")
    return [_einsum_operand(b, op, only(dys), i) if w else None for i, w in enumerate(wanted)]


def _einsum_operand(b: GradientBuilder, op: tf.EinsumOp, dy: SSAValue, index: int) -> SSAValue:
    inputs, output = op.labels() or ([], [])
    own, x = inputs[index], op.inputs[index]
    if len(set(own)) < len(own) or len(set(output)) < len(output):
        raise Declined("its equation repeats a label within one term")
    labels = {label for term in inputs for label in term}
    letters = dict(zip(sorted(labels), ascii_letters, strict=False))
    sources, terms = [dy], [output]
    for other, term in zip(op.inputs, inputs, strict=True):
        if term is not own:
            # Letters, unlike `...`, don't broadcast.
            full = dict(zip(output, b.extents(dy), strict=True))
            stretched = [
                full.get(label, n) if label.isdigit() else n
                for label, n in zip(term, b.extents(other), strict=True)
            ]
            fixed = stretched == b.extents(other)
            sources.append(other if fixed else b(tf.BroadcastToOp, other, b.vector(stretched)))
            terms.append(term)
    kept = [label for label in own if any(label in term for term in terms)]
    spelled = ["".join(letters[label] for label in term) for term in (*terms, kept)]
    dx = b(tf.EinsumOp, *sources, equation=f"{','.join(spelled[:-1])}->{spelled[-1]}")
    if kept != own:
        found = dict(zip(kept, b.extents(dx), strict=True))
        whole = [found.get(label, n) for label, n in zip(own, b.extents(x), strict=True)]
        dx = b.reshape_to(dx, [found.get(label, 1) for label in own])
        dx = b(tf.BroadcastToOp, dx, b.vector(whole))
    return b.unbroadcast(dx, x, [dx]) if any(map(str.isdigit, own)) else dx


RULES: dict[type[Operation], Rule] = {
    **_convolution_rules(tf.Conv2DOp, tf.Conv2DBackpropInputOp, tf.Conv2DBackpropFilterOp),
    **_convolution_rules(
        tf.DepthwiseConv2dNativeOp,
        tf.DepthwiseConv2dNativeBackpropInputOp,
        tf.DepthwiseConv2dNativeBackpropFilterOp,
    ),
    **_convolution_rules(tf.Conv3DOp, tf.Conv3DBackpropInputV2Op, tf.Conv3DBackpropFilterV2Op),
    tf.MaxPoolOp: _max_pool(tf.MaxPoolGradOp),
    tf.MaxPool3DOp: _max_pool(tf.MaxPool3DGradOp),
    tf.MaxPoolV2Op: per_operand(_max_pool_v2),
    **_average_pool_rules(tf.AvgPoolOp, tf.AvgPoolGradOp),
    **_average_pool_rules(tf.AvgPool3DOp, tf.AvgPool3DGradOp),
    tf.ResizeBilinearOp: per_operand(_bilinear),
    tf.ResizeNearestNeighborOp: per_operand(_nearest),
    tf.ResizeBicubicOp: per_operand(_resize_by_samples),
    tf.ResizeAreaOp: per_operand(_resize_by_samples),
    tf.BiasAddOp: per_operand(
        lambda b, op, dy: dy, lambda b, op, dy: b.like(op, tf.BiasAddGradOp, dy)
    ),
    tf.BiasAddGradOp: per_operand(_spread_bias),
    tf.FusedBatchNormOp: _batch_norm(tf.FusedBatchNormGradOp),
    tf.FusedBatchNormV2Op: _batch_norm(tf.FusedBatchNormGradV2Op),
    tf.FusedBatchNormV3Op: _batch_norm(tf.FusedBatchNormGradV3Op),
    tf.FakeQuantWithMinMaxArgsOp: _straight_through(tf.FakeQuantWithMinMaxArgsGradientOp),
    tf.FakeQuantWithMinMaxVarsOp: _straight_through(tf.FakeQuantWithMinMaxVarsGradientOp),
    tf.FakeQuantWithMinMaxVarsPerChannelOp: _straight_through(
        tf.FakeQuantWithMinMaxVarsPerChannelGradientOp
    ),
    tf.LRNOp: per_operand(_local_response),
    tf.LRNGradOp: _local_response_gradient,
    tf.MaxPoolWithArgmaxOp: per_operand(_max_pool_with_argmax),
    **dict.fromkeys(
        (tf.MatMulOp, tf.BatchMatMulOp, tf.BatchMatMulV2Op, tf.BatchMatMulV3Op), _product
    ),
    tf.EinsumOp: _einsum,
}
