"""BiasAdd, fused batch norm, local response normalization, and their gradients."""

from collections.abc import Sequence

from xdsl.ir import Operation

from conv_opt.analysis.sizes import static_part
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir import shapes
from conv_opt.ir.shapes import require
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


class _Channels:
    """The channel axis of an op's image."""

    def __init__(self, op: tf.PerChannelOp, image: Tensor) -> None:
        self.image = image
        self.axis = op.channel_axis(len(image.dims))
        self.others = image.axes_except([self.axis])

    def spread(self, vector: Tensor) -> Tensor:
        fits = shapes.compatible(vector.shape, static_part([self.image.dims[self.axis]]))
        require(fits, "needs one value per channel")
        return vector.along([self.axis], self.image)


@RULES.of(tf.BiasAddOp)
def bias_add(op: tf.BiasAddOp, x: Tensor, bias: Tensor) -> Tensor:
    return x + _Channels(op, x).spread(bias)


@RULES.of(tf.BiasAddGradOp)
def bias_gradient(op: tf.BiasAddGradOp, gradient: Tensor) -> Tensor:
    return gradient.widened().sum(_Channels(op, gradient).others)


@RULES.of(tf.BatchNormOp)
def batch_norm(op: tf.BatchNormOp, *operands: Tensor) -> Results:
    """(x - mean) * (scale / sqrt(variance + epsilon)) + offset"""
    x, scale, offset, mean, variance = _in_one_type(operands)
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
    gain = scale * (variance + op.epsilon).rsqrt()
    y = centered * channels.spread(gain) + channels.spread(offset)
    return _with_scratch(op, y, *running, mean, variance)


@RULES.of(tf.BatchNormGradientOp)
def batch_norm_gradient(op: tf.BatchNormGradientOp, *operands: Tensor) -> Results:
    dy, x, scale, mean, variance = _in_one_type(operands[:5])
    channels, inverse = _Channels(op, dy), (variance + op.epsilon).rsqrt()
    normal = (x - channels.spread(mean)) * channels.spread(inverse)
    dx, dscale, doffset = dy, (dy * normal).sum(channels.others), dy.sum(channels.others)
    if op.is_training:
        count = dy.count(channels.others)
        dx = dy - channels.spread(doffset / count) - normal * channels.spread(dscale / count)
    return _with_scratch(op, dx * channels.spread(inverse * scale), dscale, doffset)


def _in_one_type(operands: Sequence[Tensor]) -> list[Tensor]:
    """A 16-bit image comes with f32 statistics."""
    wide = [x.widened() for x in operands]
    widest = max(wide, key=lambda x: x.scalar.bits)
    return [x.convert(widest.element) for x in wide]


def _with_scratch(op: Operation, *results: Tensor) -> Results:
    """Nothing reads the remaining results' contents."""
    others = map(results[0].of, op.results[len(results) :])
    return [*results, *(x.full(0, [size or 0 for size in x.shape or ()]) for x in others)]


@RULES.of(tf.LRNOp)
def local_response(op: tf.LRNOp, x: Tensor) -> Tensor:
    x = x.widened()
    return x / ((x * x).pool(tf.SumOp, op.window) * op.alpha + op.bias) ** op.beta


@RULES.of(tf.LRNGradOp)
def local_response_gradient(op: tf.LRNGradOp, *operands: Tensor) -> Tensor:
    dy, x, y = map(Tensor.widened, operands)
    norm = (x * x).pool(tf.SumOp, op.window) * op.alpha + op.bias
    pull = x * (2 * op.alpha * op.beta) * (dy * y / norm).pool(tf.SumOp, op.window)
    return dy * norm**-op.beta - pull
