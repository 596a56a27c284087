"""Ops for which the position along an axis matters: ranking, scans, rotation and bands."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, static_int
from conv_opt.dialects.tf.base import PureTFOp, SingleResultOp, define_typed, to_ints
from conv_opt.dialects.tf.checks import has_rank, is_axis, literal_ints
from conv_opt.dialects.tf.permuting import axis_move
from conv_opt.ir import properties, shapes
from conv_opt.ir.compatibility import compatible
from conv_opt.ir.constraints import INDEX, NUMBER, REAL, TENSOR, one_of
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface, uniform_move
from conv_opt.ir.shapes import Shape, Size, normal_axis, require
from conv_opt.ir.tensors import element_of, rank_of, shape_of, tensor_type
from conv_opt.lazy import Array, np


@define_op
class TopKV2Op(PureTFOp, PermuteInterface):
    """Always sorted. NaN is the largest, and the first of equal elements comes first."""

    name = "tf.TopKV2"
    input = operand_def(REAL)
    k = operand_def(one_of("i16 i32 i64"))
    values = result_def(REAL)
    indices = result_def(one_of("i16 i32 i64"))
    sorted = properties.boolean(True)

    def check(self) -> None:
        require(rank_of(self.input) != 0, "requires input operand to have at least 1 dimension")
        require(has_rank(self.k, 0), "requires k operand to be 0D tensor")

    @staticmethod
    def _shape_for(shape: Shape, k: Size) -> Shape:
        require(shape != (), "needs an operand with an axis")
        require((k or 0) >= 0, "has a negative k")
        if shape is None:
            return None
        require(shape[-1] is None or (k or 0) <= shape[-1], f"needs at least {k} elements per row")
        return (*shape[:-1], k)

    def infer(self) -> Sequence[Attribute]:
        shape = self._shape_for(shape_of(self.input), static_int(self.k))
        return [tensor_type(shape, element_of(value)) for value in (self.input, self.indices)]

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims:
        return (*sizes.dims(self.input)[:-1], None)

    def evaluate(self, x: Array, k: Array) -> list[Array]:
        self._shape_for(x.shape, k.item())
        # Sorted upwards from the far end, and read backwards: negating could overflow.
        order = np.argsort(x[..., ::-1], axis=-1, kind="stable")[..., ::-1][..., : k.item()]
        indices = x.shape[-1] - 1 - order
        return [np.take_along_axis(x, indices, -1), indices]

    def permuted(self, p: Permutation) -> Move:
        require(p[-1] == len(p) - 1, "ranks along the last axis")
        return uniform_move(self, p)


class SameShapeOp(SingleResultOp, PermuteInterface):
    """Its result has the shape of its first operand."""

    def infer_shape(self) -> Shape:
        return shape_of(self.operands[0])

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims:
        return sizes.dims(self.operands[0])


class CumulativeOp(SameShapeOp):
    COMBINE: ClassVar[str]
    """NumPy's name for the arithmetic."""

    x = operand_def(NUMBER)
    axis = operand_def(INDEX)
    exclusive = properties.boolean(False)
    reverse = properties.boolean(False)

    def check(self) -> None:
        require(
            compatible(self.x.type, self.result.type),
            "failed to verify that all of {x, out} have dynamically equal types",
        )
        require(has_rank(self.axis, 0), "requires scalar axis operand")
        for axis in literal_ints(self.axis) or ():
            if (rank := rank_of(self.x)) is not None:
                message = f"axis operand should be within range [{-rank}, {rank})"
                require(is_axis(axis, rank), message)

    def evaluate(self, x: Array, axis: Array) -> Array:
        along, step = normal_axis(axis.item(), x.ndim), -1 if self.reverse else 1
        combine, rows = getattr(np, self.COMBINE), np.moveaxis(x, along, 0)[::step]
        if self.exclusive:
            rows = np.concatenate([np.full_like(rows[:1], combine.identity), rows[:-1]])
        return np.moveaxis(combine.accumulate(rows, dtype=x.dtype)[::step], 0, along)

    def permuted(self, p: Permutation) -> Move:
        return axis_move(self, p, 1, [0])


@define_typed(NUMBER, axis=INDEX)
class CumsumOp(CumulativeOp):
    name = "tf.Cumsum"
    COMBINE: ClassVar = "add"


@define_typed(NUMBER, axis=INDEX)
class CumprodOp(CumulativeOp):
    name = "tf.Cumprod"
    COMBINE: ClassVar = "multiply"


@define_op
class RollOp(SameShapeOp, RearrangeInterface):
    """The shifts of a repeated axis add up."""

    name = "tf.Roll"
    input = operand_def(TENSOR)
    shift = operand_def(INDEX)
    axis = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        require(has_rank(self.axis, 0, 1), "needs a scalar or a vector of axes")
        shapes.merge(shape_of(self.shift), shape_of(self.axis))
        return super().infer_shape()

    def evaluate(self, x: Array, shift: Array, axis: Array) -> Array:
        require(shift.shape == axis.shape, "needs a shift per axis")
        for amount, along in zip(to_ints(shift), to_ints(axis), strict=True):
            x = np.roll(x, amount % max(x.shape[normal_axis(along, x.ndim)], 1), along)
        return x

    def permuted(self, p: Permutation) -> Move:
        return axis_move(self, p, 2, [0])


@define_op
class MatrixBandPartOp(SameShapeOp):
    """A negative count keeps the whole triangle."""

    name = "tf.MatrixBandPart"
    input = operand_def(TENSOR)
    num_lower = operand_def(INDEX)
    num_upper = operand_def(INDEX)

    def check(self) -> None:
        require(
            compatible(self.input.type, self.result.type),
            "failed to verify that all of {input, band} have dynamically equal types",
        )
        rank = rank_of(self.input)
        message = f"requires `input` to have rank of at least 2, but found '{self.input.type}'"
        require(rank is None or rank >= 2, message)
        for name in ("num_lower", "num_upper"):
            count = getattr(self, name)
            message = f"requires `{name}` to have 0 dimensions, but found '{count.type}'"
            require(has_rank(count, 0), message)

    def evaluate(self, x: Array, lower: Array, upper: Array) -> Array:
        require(x.ndim >= 2, "needs matrices")
        height, width = map(int, x.shape[-2:])
        below = np.subtract.outer(np.arange(height), np.arange(width))
        inside = ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper))
        return np.where(inside, x, np.zeros((), x.dtype))

    def permuted(self, p: Permutation) -> Move:
        require(p[-2:] == (len(p) - 2, len(p) - 1), "works on the last two axes")
        return uniform_move(self, p)
