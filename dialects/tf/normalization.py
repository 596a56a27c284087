"""Fused batch norm and its gradient, and local response normalization."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.diagnostics import Declined
from conv_opt.dialects.tf.base import (
    FORMATS_2D,
    FORMATS_3D,
    NARROW_FLOAT,
    SingleResultOp,
    define_typed,
)
from conv_opt.dialects.tf.bias import PerChannelOp, sum_exactly
from conv_opt.dialects.tf.checks import has_rank
from conv_opt.ir import properties
from conv_opt.ir.constraints import FLOAT, FLOAT32, TENSOR, one_of
from conv_opt.ir.geometry import Window
from conv_opt.ir.layers import Affine, AffineInterface, Channels, batch_norm_affine
from conv_opt.ir.shapes import Shape, count, ranked, require
from conv_opt.ir.tensors import is_tensor, shape_of, with_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.pooling import reduce_window


class BatchNormFamilyOp(PerChannelOp):
    """Batch norm or its gradient: an image, then per-channel results, then scratch space."""

    VECTORS: ClassVar[int]

    epsilon = properties.real(1e-4)
    is_training = properties.boolean(True)

    def infer(self) -> Sequence[Attribute]:
        vector = self.operands[2].type
        scratch = [r.type if is_tensor(r) else with_shape(vector, None) for r in self.results]
        vectors = [with_shape(vector, (self.channels(),))] * self.VECTORS
        return [self.operands[0].type, *vectors, *scratch[1 + self.VECTORS :]]

    def _with_scratch(self, *results: Array) -> list[Array]:
        shapes = (shape_of(result) or () for result in self.results[len(results) :])
        return [*results, *(np.zeros([size or 0 for size in shape]) for shape in shapes)]

    def _mean(self, image: Array) -> Array:
        total = sum_exactly(image, self._other_axes(image))
        return (total / (image.size // max(total.size, 1))).astype(image.dtype)


class BatchNormOp(BatchNormFamilyOp, AffineInterface):
    VECTORS: ClassVar = 4

    x = operand_def(FLOAT)
    scale = operand_def(FLOAT)
    offset = operand_def(FLOAT)
    mean = operand_def(FLOAT)
    variance = operand_def(FLOAT)
    y = result_def(FLOAT)
    batch_mean = result_def(FLOAT)
    batch_variance = result_def(FLOAT)
    reserve_space_1 = result_def(FLOAT)
    reserve_space_2 = result_def(FLOAT)
    exponential_avg_factor = properties.real(1.0)

    def evaluate(
        self, x: Array, scale: Array, offset: Array, mean: Array, variance: Array
    ) -> list[Array]:
        running = [mean, variance]
        # Training steps that keep no running average are exported with empty ones.
        read = [] if self.is_training and self.exponential_avg_factor == 1 else running
        self._require_vectors(x, scale, *read)
        if self.is_training:
            mean = self._mean(x)
            variance = self._mean((x - self._along_channels(mean, x)) ** 2)
            samples, factor = x.size // max(mean.size, 1), self.exponential_avg_factor
            batch = [mean, variance * samples / max(samples - 1, 1)]
            running = [
                new if factor == 1 else (1 - factor) * old + factor * new
                for old, new in zip(running, batch, strict=True)
            ]
        gain = self._along_channels(scale / np.sqrt(variance + self.epsilon), x)
        y = (x - self._along_channels(mean, x)) * gain + self._along_channels(offset, x)
        return self._with_scratch(y, *running, mean, variance)

    def require_inference(self) -> None:
        if self.is_training:
            raise Declined("not folded: it is in training mode")
        if any(result.first_use for result in self.results[1:]):
            raise Declined("not folded: its mean, variance or reserve space is used")

    def is_batch_norm(self) -> bool:
        return True

    def affine(self, x: SSAValue, channels: Channels) -> Affine:
        self.require_inference()
        return batch_norm_affine(self._vectors(x, channels), self.epsilon)


class BatchNormGradientOp(BatchNormFamilyOp):
    """The reserve spaces hold the mean and the variance, as on TensorFlow's CPU and in XLA."""

    VECTORS: ClassVar = 2
    IMAGES: ClassVar = (0, 1)

    y_backprop = operand_def(FLOAT)
    x = operand_def(FLOAT)
    scale = operand_def(FLOAT)
    mean = operand_def(FLOAT)
    variance = operand_def(FLOAT)
    x_backprop = result_def(FLOAT)
    scale_backprop = result_def(FLOAT)
    offset_backprop = result_def(FLOAT)
    reserve_space_3 = result_def(TENSOR)
    reserve_space_4 = result_def(TENSOR)

    def evaluate(
        self, dy: Array, x: Array, scale: Array, mean: Array, variance: Array, *_: Array
    ) -> list[Array]:
        require(dy.shape == x.shape, "needs a gradient of the input's shape")
        self._require_vectors(x, variance)
        spread = self._along_channels(1 / np.sqrt(variance + self.epsilon), x)
        normal, axes = (x - self._along_channels(mean, x)) * spread, self._other_axes(x)
        dx = dy
        if self.is_training:
            slope = self._along_channels(self._mean(dy * normal), x)
            dx = dy - self._along_channels(self._mean(dy), x) - normal * slope
        dx = dx * spread * self._along_channels(scale, x)
        return self._with_scratch(dx, sum_exactly(dy * normal, axes), sum_exactly(dy, axes))


_IMAGES = dict.fromkeys(("x", "y", "y_backprop", "x_backprop"), NARROW_FLOAT)


@define_typed(FLOAT32)
class FusedBatchNormOp(BatchNormOp):
    name = "tf.FusedBatchNorm"

    def check(self) -> None:
        require(has_rank(self.x, 4), "requires x to be a 4D float tensor")
        for name in ("scale", "offset", "mean", "variance"):
            require(has_rank(getattr(self, name), 1), f"requires {name} to be a 1D float tensor")


@define_typed(FLOAT32, **_IMAGES)
class FusedBatchNormV2Op(BatchNormOp):
    name = "tf.FusedBatchNormV2"


class _ThirdReserveSpace(BatchNormFamilyOp):
    """xDSL lists a class's own results before those of its bases, so this one comes as a base."""

    reserve_space_3 = result_def(TENSOR)


@define_typed(one_of("bf16 f32"), **_IMAGES)
class FusedBatchNormV3Op(BatchNormOp, _ThirdReserveSpace):
    name = "tf.FusedBatchNormV3"
    data_format = properties.string("NHWC", FORMATS_2D + FORMATS_3D)


@define_typed(FLOAT32)
class FusedBatchNormGradOp(BatchNormGradientOp):
    name = "tf.FusedBatchNormGrad"


@define_typed(FLOAT32, **_IMAGES)
class FusedBatchNormGradV2Op(BatchNormGradientOp):
    name = "tf.FusedBatchNormGradV2"


class _ScratchOperand(BatchNormFamilyOp):
    scratch = operand_def(TENSOR)


@define_typed(FLOAT32, **_IMAGES)
class FusedBatchNormGradV3Op(BatchNormGradientOp, _ScratchOperand):
    name = "tf.FusedBatchNormGradV3"
    data_format = properties.string("NHWC", FORMATS_2D + FORMATS_3D)

    def result_names(self) -> tuple[str, ...]:
        return (*super().result_names()[:3], "reserve_space_4", "reserve_space_5")


class LocalResponseOp(SingleResultOp):
    """Local response normalization, always NHWC: x / (bias + alpha * sum of nearby x²) ** beta."""

    alpha = properties.real(1.0)
    beta = properties.real(0.5)
    bias = properties.real(1.0)
    depth_radius = properties.integer(5)

    @property
    def window(self) -> Window:
        """The channels that are summed."""
        require(self.depth_radius >= 0, "has a negative depth_radius")
        return Window((1, 1, 1, 2 * self.depth_radius + 1), (1,) * 4, (1,) * 4, "SAME")

    def work(self) -> int:
        return count((*(shape_of(self.operands[0]) or ()), *self.window.sizes)) or 0


@define_typed(NARROW_FLOAT)
class LRNOp(LocalResponseOp):
    name = "tf.LRN"
    input = operand_def(FLOAT)

    def infer_shape(self) -> Shape:
        return self.window.output_sizes(ranked(shape_of(self.input), 4))

    def evaluate(self, input: Array) -> Array:
        ranked(input.shape, 4)
        squares = reduce_window(self.window, input * input, np.add, 0)
        return input / (self.bias + self.alpha * squares) ** self.beta
