"""BiasAdd, fused batch norm, and their gradients."""

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir import shapes
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


class _Channels:
    """The channel axis of an op's image."""

    def __init__(self, op: tf.PerChannelOp, image: Term) -> None:
        self.image = image
        self.axis = op.channel_axis(len(image.dims))
        self.others = image.axes_except([self.axis])

    def spread(self, vector: Term) -> Term:
        fits = shapes.compatible(
            static_part(vector.dims), static_part([self.image.dims[self.axis]])
        )
        shapes.require(fits, "needs one value per channel")
        return vector.along([self.axis], self.image)


@lowers(tf.BiasAddOp)
def bias_add(build: HloBuilder, op: tf.BiasAddOp) -> SSAValue:
    x, bias = terms_of(build, op.operands)
    return (x + _Channels(op, x).spread(bias)).value


@lowers(tf.BiasAddGradOp)
def bias_gradient(build: HloBuilder, op: tf.BiasAddGradOp) -> SSAValue:
    gradient = Term(build, op.out_backprop).widened()
    return gradient.sum(_Channels(op, gradient).others).value


@lowers(tf.BatchNormOp)
def batch_norm(build: HloBuilder, op: tf.BatchNormOp) -> list[SSAValue]:
    """(x - mean) * (scale / sqrt(variance + epsilon)) + offset"""
    x, scale, offset, mean, variance = _in_one_type(build, op)
    channels, running = _Channels(op, x), [mean, variance]
    if op.is_training:
        mean = x.mean(channels.others)
    centered = x - channels.spread(mean)
    if op.is_training:
        variance = (centered * centered).mean(channels.others)
        count, factor = x.count(channels.others), op.exponential_avg_factor
        unbiased = variance * (count / (count - 1).maximum(1))
        running = [
            new if factor == 1 else old * (1 - factor) + new * factor
            for old, new in zip(running, (mean, unbiased), strict=True)
        ]
    gain = scale * (variance + op.epsilon).apply(hlo.RsqrtOp)
    y = centered * channels.spread(gain) + channels.spread(offset)
    return _with_scratch(build, op, y, *running, mean, variance)


@lowers(tf.BatchNormGradientOp)
def batch_norm_gradient(build: HloBuilder, op: tf.BatchNormGradientOp) -> list[SSAValue]:
    dy, x, scale, mean, variance = _in_one_type(build, op)
    channels, inverse = _Channels(op, dy), (variance + op.epsilon).apply(hlo.RsqrtOp)
    normal = (x - channels.spread(mean)) * channels.spread(inverse)
    dx, dscale, doffset = dy, (dy * normal).sum(channels.others), dy.sum(channels.others)
    if op.is_training:
        count = dy.count(channels.others)
        dx = dy - channels.spread(doffset / count) - normal * channels.spread(dscale / count)
    return _with_scratch(build, op, dx * channels.spread(inverse * scale), dscale, doffset)


def _in_one_type(build: HloBuilder, op: tf.BatchNormFamilyOp) -> list[Term]:
    """A 16-bit image comes with f32 statistics."""
    terms = [term.widened() for term in terms_of(build, op.operands[:5])]
    widest = max(terms, key=lambda term: term.scalar.bits)
    return [term.convert(widest.element) for term in terms]


def _with_scratch(build: HloBuilder, op: tf.BatchNormFamilyOp, *results: Term) -> list[SSAValue]:
    """Nothing reads the remaining results' contents."""
    scratch = (
        build.fill(0, element_of(result), [size or 0 for size in shape_of(result) or ()])
        for result in op.results[len(results) :]
    )
    return [*(term.value for term in results), *scratch]
