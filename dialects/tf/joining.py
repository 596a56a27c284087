"""Joining tensors along an axis, and splitting them again."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import TYPE_CHECKING, ClassVar

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import Operand, VarOperand, operand_def, var_operand_def, var_result_def

from conv_opt.analysis.sizes import Dims, PartialDims, SizeAnalysis, known_ints, static_int
from conv_opt.dialects.tf.base import PureTFOp, SingleResultOp, to_ints
from conv_opt.dialects.tf.checks import has_rank, is_axis, literal_ints, require_joinable
from conv_opt.dialects.tf.permuting import axis_move, expanding_move, with_new_axis
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INDEX, INT32, TENSOR, one_of
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import Checks, define_op
from conv_opt.ir.permuting import Move, PermuteInterface, reducing_move, renamed_axes
from conv_opt.ir.shapes import Shape, Size, Sizes, normal_axis, replaced, require
from conv_opt.ir.tensors import rank_of, shape_of, with_shape
from conv_opt.lazy import Array, np


def _chained(parts: list[Dims | None]) -> Dims | None:
    return None if None in parts else tuple(n for part in parts for n in part or ())


class ConcatenationOp(SingleResultOp):
    if TYPE_CHECKING:  # Its two ops declare them in opposite orders.
        values: VarOperand
        axis: Operand

    def check(self) -> None:
        require(
            has_rank(self.axis, 0, 1),
            "requires axis to be of scalar type (or vector type for older versions)",
        )
        require_joinable(self.values, free_axes=1)

    def infer_shape(self) -> Shape:
        require(self.values, "needs a tensor to concatenate")
        rank = next((r for r in map(rank_of, self.values) if r is not None), None)
        if rank is None or (axis := static_int(self.axis)) is None:
            return None if rank is None else (None,) * rank
        axis = normal_axis(axis, rank)
        parts = [shapes.ranked(shape_of(value), rank) for value in self.values]
        rest: Shape = reduce(shapes.merge, (replaced(part, axis, None) for part in parts), None)
        return replaced(rest or (), axis, shapes.total(part[axis] for part in parts))

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        return _chained([sizes.ints(v) if rank_of(v) == 1 else None for v in self.values])

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        first, axis = sizes.dims(self.values[0]), static_int(self.axis)
        if axis is None:
            return None
        return [None if i == normal_axis(axis, len(first)) else n for i, n in enumerate(first)]


@define_op
class ConcatV2Op(ConcatenationOp, PermuteInterface):
    name = "tf.ConcatV2"
    values = var_operand_def(TENSOR)
    axis = operand_def(INDEX)

    def evaluate(self, *operands: Array) -> Array:
        return np.concatenate(operands[:-1], operands[-1].item())

    def permuted(self, p: Permutation) -> Move:
        return axis_move(self, p, len(self.values), range(len(self.values)))


@define_op
class ConcatOp(ConcatenationOp):
    name = "tf.Concat"
    MAIN: ClassVar = -1
    axis = operand_def(INT32)
    values = var_operand_def(TENSOR)

    def evaluate(self, axis: Array, *values: Array) -> Array:
        return np.concatenate(values, axis.item())


@define_op
class PackOp(SingleResultOp, PermuteInterface):
    name = "tf.Pack"
    values = var_operand_def(TENSOR)
    axis = properties.integer(0)

    def check(self) -> None:
        require(self.values, "needs a tensor to stack")
        require_joinable(self.values, free_axes=0)
        for rank in {rank + 1 for rank in map(rank_of, self.values) if rank is not None}:
            require(
                is_axis(self.axis, rank),
                f"attribute 'axis' should be within range [{-rank}, {rank}); "
                f"actual value: {self.axis}",
            )

    def infer_shape(self) -> Shape:
        if (shape := reduce(shapes.merge, map(shape_of, self.values))) is None:
            return None
        axis = normal_axis(self.axis, len(shape) + 1)
        return (*shape[:axis], len(self.values), *shape[axis:])

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        return _chained(
            [sizes.ints(v) if self.axis == 0 or rank_of(v) == 0 else None for v in self.values]
        )

    def evaluate(self, *values: Array) -> Array:
        return np.stack(values, self.axis)

    def permuted(self, p: Permutation) -> Move:
        axis = normal_axis(self.axis, len(p))
        return expanding_move(self, p, axis, len(self.values), properties={"axis": p.index(axis)})

    def permuted_from_operand(self, p: Permutation) -> Move:
        return self.permuted(with_new_axis(p, normal_axis(self.axis, len(p) + 1)))


class SplittingOp(PureTFOp, RearrangeInterface, PermuteInterface):
    """The number of results is part of the op, so its constructor needs `type`."""

    RESULTS_SHARE_DIMS: ClassVar = True
    outputs = var_result_def(TENSOR)

    def sizes(self, whole: Size, given: Sizes | None) -> Sizes:
        return (shapes.quotient(whole, len(self.results)),) * len(self.results)

    def _checked_axis(self, split_dim: SSAValue) -> tuple[int, int] | None:
        """The axis and its size, if the verifier knows both."""
        require(has_rank(split_dim, 0), "split dimension should be an integer scalar tensor")
        shape, axes = shape_of(self.operands[self.MAIN]), literal_ints(split_dim)
        require(shape != (), "cannot split scalar input tensor")
        if shape is None or not axes:
            return None
        rank, axis = len(shape), axes[0]
        require(is_axis(axis, rank), f"split dimension must be in range [{-rank}, {rank})")
        return None if (size := shape[axis]) is None else (axis % rank, size)

    def _parts(self, axis: int | None, given: Sizes | None = None) -> Sequence[Attribute]:
        value = self.operands[self.MAIN]
        if (shape := shape_of(value)) is None or axis is None:
            return [with_shape(value, shape and (None,) * len(shape))] * len(self.results)
        axis = normal_axis(axis, len(shape))
        return [with_shape(value, replaced(shape, axis, n)) for n in self.sizes(shape[axis], given)]

    def _part_dims(self, split_dim: SSAValue, sizes: SizeAnalysis) -> PartialDims | None:
        dims, axis = sizes.dims(self.operands[self.MAIN]), static_int(split_dim)
        if axis is None:
            return None
        return [None if a == normal_axis(axis, len(dims)) else size for a, size in enumerate(dims)]

    def _part_ints(
        self, index: int, sizes: SizeAnalysis, given: Sizes | None = None
    ) -> PartialDims | None:
        value = self.operands[self.MAIN]
        if rank_of(value) != 1 or (ints := sizes.ints(value)) is None:
            return None
        lengths = self.sizes(len(ints), given)[: index + 1]
        return ints[sum(lengths[:-1]) : sum(lengths)] if shapes.is_static(lengths) else None

    def _split(self, value: Array, axis: Array, given: Sizes | None = None) -> list[Array]:
        sizes = self.sizes(value.shape[axis.item()], given)
        return np.split(value, list(accumulate(size or 0 for size in sizes[:-1])), axis.item())


@define_op
class SplitOp(SplittingOp):
    name = "tf.Split"
    MAIN: ClassVar = 1
    split_dim = operand_def(INT32)
    value = operand_def(TENSOR)

    def check(self) -> None:
        require(self.results, "needs a result")
        axis, size = self._checked_axis(self.split_dim) or (0, 0)
        require(
            size % len(self.results) == 0,
            f"dimension #{axis} not divisible by the number of result tensors",
        )

    def infer(self) -> Sequence[Attribute]:
        return self._parts(static_int(self.split_dim))

    def evaluate(self, axis: Array, value: Array) -> list[Array]:
        return self._split(value, axis)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        return self._part_ints(index, sizes)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return self._part_dims(self.split_dim, sizes)

    def permuted(self, p: Permutation) -> Move:
        return axis_move(self, p, 0, [1])


@define_op
class SplitVOp(SplittingOp):
    name = "tf.SplitV"
    value = operand_def(TENSOR)
    size_splits = operand_def(one_of("i8 i32 i64"))
    split_dim = operand_def(INT32)

    def check(self) -> None:
        require(
            shapes.compatible(shape_of(self.size_splits), (len(self.results),)),
            f"split sizes should be a 1D tensor of {len(self.results)} elements",
        )
        axis, sizes = self._checked_axis(self.split_dim), literal_ints(self.size_splits)
        if axis is None or sizes is None:
            return
        require(sizes.count(-1) <= 1, "cannot have more than one dynamic dimension in split sizes")
        total, whole = sum(size for size in sizes if size != -1), axis[1]
        bound = "be less than or equal to " if -1 in sizes else ""
        require(
            total <= whole if bound else total == whole,
            f"split sizes must sum up to {bound}the dimension size along split dimension, "
            f"found {total} vs {whole}",
        )

    def sizes(self, whole: Size, given: Sizes | None) -> Sizes:
        given = shapes.ranked(given, len(self.results))
        require(
            given.count(-1) <= 1 and all(n is None or n >= -1 for n in given),
            "has negative split sizes",
        )
        others = shapes.total(size for size in given if size != -1)
        rest = None if whole is None or others is None else whole - others
        require(
            not rest or (rest > 0 and -1 in given), "has split sizes that don't add up to the axis"
        )
        return tuple(rest if size == -1 else size for size in given)

    def infer(self) -> Sequence[Attribute]:
        return self._parts(static_int(self.split_dim), known_ints(self.size_splits))

    def evaluate(self, value: Array, sizes: Array, axis: Array) -> list[Array]:
        return self._split(value, axis, to_ints(sizes))

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        return self._part_ints(index, sizes, sizes.static_ints(self.size_splits))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return self._part_dims(self.split_dim, sizes)

    def permuted(self, p: Permutation) -> Move:
        return axis_move(self, p, 2, [0])


@define_op
class UnpackOp(SplittingOp):
    name = "tf.Unpack"
    CHECKS: ClassVar = Checks.OPERANDS
    value = operand_def(TENSOR)
    axis = properties.integer(0)

    def infer(self) -> Sequence[Attribute]:
        if (shape := shape_of(self.value)) is not None:
            rank = len(shape)
            require(
                is_axis(self.axis, rank),
                f"axis attribute must be in the range of [{-rank}, {rank})",
            )
            axis = self.axis % rank
            require(
                shape[axis] in (None, len(self.results)),
                f"result count must be equal to {shape[axis]}",
            )
            shape = replaced(shape, axis)
        return [with_shape(self.value, shape)] * len(self.results)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        ints = sizes.ints(self.value) if rank_of(self.value) == 1 else None
        return ints and ints[index : index + 1]

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        axis = normal_axis(self.axis, len(dims := sizes.dims(self.value)))
        return dims[:axis] + dims[axis + 1 :]

    def evaluate(self, value: Array) -> list[Array]:
        return list(np.moveaxis(value, self.axis, 0))

    def permuted(self, p: Permutation) -> Move:
        (axis,) = renamed_axes([self.axis], p)
        return reducing_move(self, p, [self.axis], properties={"axis": axis})
