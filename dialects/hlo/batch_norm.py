"""Batch normalization, as PyTorch's exporters print it. JAX writes it out as arithmetic."""

from collections.abc import Sequence
from functools import reduce

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo.base import HloOp, require_one_element
from conv_opt.ir import properties, shapes
from conv_opt.ir.broadcasts import compact_constant
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.layers import Affine, AffineInterface, Channels, batch_norm_affine, per_channel
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface, renamed_axes, require_ranks
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import ranked_shape, with_shape
from conv_opt.lazy import Array, np


class _BatchNorm(HloOp, PermuteInterface):
    """The first result has the operand's shape, and the others one value per feature."""

    epsilon = properties.real()
    feature_index = properties.integer()

    def _images(self) -> Sequence[int]:
        """The operands that are no vectors."""
        return (0,)

    def check(self) -> None:
        require_one_element(*self.operands)

    def infer(self) -> Sequence[Attribute]:
        x, images = self.operands[0], self._images()
        shape = reduce(shapes.merge, (ranked_shape(self.operands[i]) for i in images)) or ()
        require(0 <= self.feature_index < len(shape), "needs a feature_index among its axes")
        features = (shape[self.feature_index],)
        vectors = (ranked_shape(v) for i, v in enumerate(self.operands) if i not in images)
        fine = all(shapes.compatible(features, vector) for vector in vectors)
        require(fine, "needs vectors with one value per feature")
        return [with_shape(x, shape), *[with_shape(x, features)] * (len(self.results) - 1)]

    def permuted(self, p: Permutation) -> Move:
        require_ranks(p, self.operands[0])
        (axis,) = renamed_axes([self.feature_index], p)
        return Move(dict.fromkeys(self._images(), p), {0: p}, {"feature_index": axis})

    def _other_axes(self, x: Array) -> tuple[int, ...]:
        return tuple(axis for axis in range(x.ndim) if axis != self.feature_index)

    def _spread(self, vector: Array, x: Array) -> Array:
        fine = vector.shape == (x.shape[self.feature_index],)
        require(fine, "needs vectors with one value per feature")
        return np.expand_dims(vector, self._other_axes(x))

    def _mean(self, x: Array) -> Array:
        count = x.size // max(x.shape[self.feature_index], 1)
        return (x.sum(self._other_axes(x), np.float64) / count).astype(x.dtype)

    def _normalized(self, x: Array, mean: Array, variance: Array) -> Array:
        return (x - self._spread(mean, x)) / np.sqrt(self._spread(variance, x) + self.epsilon)


@define_op
class BatchNormInferenceOp(_BatchNorm, AffineInterface):
    name = "stablehlo.batch_norm_inference"
    operand = operand_def(TENSOR)
    scale = operand_def(TENSOR)
    offset = operand_def(TENSOR)
    mean = operand_def(TENSOR)
    variance = operand_def(TENSOR)
    output = result_def(TENSOR)

    def evaluate(self, x: Array, scale: Array, offset: Array, *moments: Array) -> Array:
        return self._normalized(x, *moments) * self._spread(scale, x) + self._spread(offset, x)

    def is_batch_norm(self) -> bool:
        return True

    def affine(self, x: SSAValue, channels: Channels) -> Affine:
        if x is not self.operand or self.feature_index != channels.axis:
            raise Declined("not folded: it normalizes another axis than the layer's channels")
        along = Channels(1, 0, channels.size)
        vectors = [per_channel(compact_constant(v), along) for v in self.operands[1:]]
        return batch_norm_affine(vectors, self.epsilon)


@define_op
class BatchNormTrainingOp(_BatchNorm):
    name = "stablehlo.batch_norm_training"
    operand = operand_def(TENSOR)
    scale = operand_def(TENSOR)
    offset = operand_def(TENSOR)
    output = result_def(TENSOR)
    batch_mean = result_def(TENSOR)
    batch_var = result_def(TENSOR)

    def evaluate(self, x: Array, scale: Array, offset: Array) -> list[Array]:
        mean = self._mean(x)
        variance = self._mean(np.square(x - self._spread(mean, x)))
        normal = self._normalized(x, mean, variance)
        return [normal * self._spread(scale, x) + self._spread(offset, x), mean, variance]


@define_op
class BatchNormGradOp(_BatchNorm):
    name = "stablehlo.batch_norm_grad"
    operand = operand_def(TENSOR)
    scale = operand_def(TENSOR)
    mean = operand_def(TENSOR)
    variance = operand_def(TENSOR)
    grad_output = operand_def(TENSOR)
    grad_operand = result_def(TENSOR)
    grad_scale = result_def(TENSOR)
    grad_offset = result_def(TENSOR)

    def _images(self) -> Sequence[int]:
        return (0, 4)

    def evaluate(
        self, x: Array, scale: Array, mean: Array, variance: Array, dy: Array
    ) -> list[Array]:
        require(dy.shape == x.shape, "needs a gradient of the operand's shape")
        normal, axes = self._normalized(x, mean, variance), self._other_axes(x)
        slope = self._spread(self._mean(dy * normal), x)
        centered = dy - self._spread(self._mean(dy), x) - normal * slope
        gain = self._spread(scale, x) / np.sqrt(self._spread(variance, x) + self.epsilon)
        return [centered * gain, (dy * normal).sum(axes, np.float64), dy.sum(axes, np.float64)]
