"""Ops that read or write slices at positions that a tensor of indices gives."""

from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, var_operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, static_ints
from conv_opt.dialects.tf.base import NUMBERS, SingleResultOp, shape_in, to_ints
from conv_opt.dialects.tf.checks import has_rank, literal_ints, same_size
from conv_opt.ir import axes, properties, shapes
from conv_opt.ir.compatibility import same_element
from conv_opt.ir.constants import constant_of
from conv_opt.ir.constraints import INDEX, TENSOR, one_of
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface, require_ranks
from conv_opt.ir.shapes import Shape, Sizes, require
from conv_opt.ir.tensors import element_of, is_integer, rank_of, ranked_shape, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size


def slices_shape(whole: Shape, indices: Shape) -> Shape:
    require(indices != (), "needs indices with at least one axis")
    if whole is None or indices is None or (depth := indices[-1]) is None:
        return None
    require(depth <= len(whole), "has indices with more entries than its tensor has axes")
    return (*indices[:-1], *whole[depth:])


class NdIndexedOp(SingleResultOp):
    """Along its last axis, `indices` holds a position on the first axes of a tensor."""

    bad_indices_policy = properties.string("")

    @property
    def ignores_bad_indices(self) -> bool:
        return self.bad_indices_policy == "IGNORE"

    def rows(self, whole: Array, indices: Array) -> tuple[Array, Array, Array]:
        """The tensor with a row per slice, the row of each valid index, and which are valid."""
        depth, count = indices.shape[-1], prod(indices.shape[:-1])
        row, valid = np.zeros(count, np.int64), np.ones(count, bool)
        for along, size in zip(indices.reshape(count, depth).T, whole.shape, strict=False):
            row, valid = row * size + along, valid & (along >= 0) & (along < size)
        require(self.ignores_bad_indices or valid.all(), "has an index that is out of range")
        matrix = whole.reshape(prod(whole.shape[:depth]), prod(whole.shape[depth:]))
        return matrix, row[valid], valid

    def index_depth(self, p: Permutation) -> int:
        """How many axes are indexed. They must stay where they are."""
        depth = ranked_shape(self.operands[1])[-1:]
        require(depth and depth[0] is not None, "has indices of an unknown length")
        count = depth[0] or 0
        require(p[:count] == tuple(range(count)), "indexes axes that the other layout moves")
        return count

    def slices_permutation(self, p: Permutation) -> Permutation:
        """What the permutation of the indexed tensor means for the tensor of slices."""
        depth, outer = self.index_depth(p), len(ranked_shape(self.operands[1])) - 1
        return (*range(outer), *(outer + axis for axis in axes.dropping(p, range(depth))))


@define_op
class GatherNdOp(NdIndexedOp, PermuteInterface):
    name = "tf.GatherNd"
    params = operand_def(TENSOR)
    indices = operand_def(one_of("i16 i32 i64"))

    def infer_shape(self) -> Shape:
        return slices_shape(shape_of(self.params), shape_of(self.indices))

    def evaluate(self, params: Array, indices: Array) -> Array:
        shape = [size or 0 for size in slices_shape(params.shape, indices.shape) or ()]
        matrix, rows, valid = self.rows(params, indices)
        output = np.zeros((len(valid), matrix.shape[1]), params.dtype)
        output[valid] = matrix[rows]
        return output.reshape(shape)

    def permuted(self, p: Permutation) -> Move:
        require_ranks(p, self.params, self.result)
        return Move({0: p}, {0: self.slices_permutation(p)})


class ScatteringOp(NdIndexedOp):
    COMBINE: ClassVar[str | None]
    """NumPy's name for how an update meets an element. Without one, the last update stays."""

    def checked_shape(self, whole: Shape, indices: SSAValue, updates: SSAValue) -> Shape:
        require(same_element(updates, self.result), "needs updates of its result's element type")
        shapes.merge(slices_shape(whole, shape_of(indices)), shape_of(updates))
        return whole

    def scatter(self, whole: Array, indices: Array, updates: Array) -> Array:
        shapes.merge(slices_shape(whole.shape, indices.shape), updates.shape)
        matrix, rows, valid = self.rows(whole.copy(), indices)
        slices = updates.reshape(len(valid), matrix.shape[1])[valid]
        if self.COMBINE:
            getattr(np, self.COMBINE).at(matrix, rows, slices)
        else:
            places, last = np.unique(rows[::-1], return_index=True)
            matrix[places] = slices[::-1][last]
        return matrix.reshape(whole.shape)


@define_op
class ScatterNdOp(ScatteringOp):
    name = "tf.ScatterNd"
    MAIN: ClassVar = 1
    COMBINE: ClassVar = "add"
    indices = operand_def(one_of("i16 i32 i64"))
    updates = operand_def(TENSOR)
    shape = operand_def(one_of("i16 i32 i64"))

    def infer_shape(self) -> Shape:
        return self.checked_shape(shape_in(self.shape), self.indices, self.updates)

    def evaluate(self, indices: Array, updates: Array, shape: Array) -> Array:
        check_size(to_ints(shape))
        return self.scatter(np.zeros(to_ints(shape), updates.dtype), indices, updates)


class TensorScatterOp(ScatteringOp, PermuteInterface):
    tensor = operand_def(TENSOR)
    indices = operand_def(INDEX)
    updates = operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        require(
            same_element(self.tensor, self.result), "needs a result of its tensor's element type"
        )
        return self.checked_shape(shape_of(self.tensor), self.indices, self.updates)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims:
        return sizes.dims(self.tensor)

    def evaluate(self, tensor: Array, indices: Array, updates: Array) -> Array:
        return self.scatter(tensor, indices, updates)

    def permuted(self, p: Permutation) -> Move:
        require_ranks(p, self.tensor, self.updates, self.result)
        return Move({0: p, 2: self.slices_permutation(p)}, {0: p})


@define_op
class TensorScatterUpdateOp(TensorScatterOp):
    name = "tf.TensorScatterUpdate"
    COMBINE: ClassVar = None
    tensor = operand_def(TENSOR)
    indices = operand_def(one_of("i16 i32 i64 ui16"))
    updates = operand_def(TENSOR)

    def check(self) -> None:
        for name in ("tensor", "indices"):
            rank = rank_of(getattr(self, name))
            require(rank != 0, f"requires {name} operand to have at least 1 dimension")
        rank, indices = rank_of(self.tensor), shape_of(self.indices)
        require(
            rank is None or not indices or (indices[-1] or 0) <= rank,
            "requires tensor operand with rank greater than or equal to the indices operand's "
            "last dimensions",
        )


@define_op
class TensorScatterAddOp(TensorScatterOp):
    name = "tf.TensorScatterAdd"
    COMBINE: ClassVar = "add"


@define_op
class TensorScatterSubOp(TensorScatterOp):
    name = "tf.TensorScatterSub"
    COMBINE: ClassVar = "subtract"


@define_op
class TensorScatterMinOp(TensorScatterOp):
    name = "tf.TensorScatterMin"
    COMBINE: ClassVar = "minimum"


@define_op
class TensorScatterMaxOp(TensorScatterOp):
    name = "tf.TensorScatterMax"
    COMBINE: ClassVar = "maximum"


@define_op
class DynamicStitchOp(SingleResultOp):
    """Its operands are some tensors of indices, and then as many of data.

    The last of equal indices wins. A row that none names is zero: TensorFlow leaves it open.
    """

    name = "tf.DynamicStitch"
    MAIN: ClassVar = -1
    inputs = var_operand_def(TENSOR)

    @property
    def indices(self) -> tuple[SSAValue, ...]:
        return tuple(self.operands)[: len(self.operands) // 2]

    @property
    def data(self) -> tuple[SSAValue, ...]:
        return tuple(self.operands)[len(self.operands) // 2 :]

    def check(self) -> None:
        require(len(self.indices) == len(self.data) > 0, "requires attribute N with value >= 1")
        for indices in self.indices:
            require(str(element_of(indices)) == "i32", "needs 32-bit integers as indices")
            lowest = min(literal_ints(indices) or (0,))
            require(lowest >= 0, f"requires non-negative index values; found {lowest}")
        require(rank_of(self.result) != 0, "requires non scalar output")
        row, literals = self._row_shape(), list(map(constant_of, self.indices))
        if all(literals):
            named = {index for each in literals if each for index in each.values()}
            missing = next(index for index in range(len(named) + 1) if index not in named)
            require(missing == len(named), f"missing index {missing}")
            fits = row is None or shapes.compatible((missing, *row), shape_of(self.result))
            require(fits, "has invalid output type; should be compatible with inferred type")

    def known_indices(self) -> list[int] | None:
        """All of them, in order."""
        found: list[int] = []
        for value in self.indices:
            ints = elements.values() if (elements := constant_of(value)) else static_ints(value)
            if ints is None:
                return None
            found += ints
        require(min(found, default=0) >= 0, "has a negative index")
        return found

    def _row_shape(self) -> Shape:
        row = None
        for indices, data in zip(
            map(shape_of, self.indices), map(shape_of, self.data), strict=True
        ):
            row = shapes.merge(row, _past(indices, data))
        return row

    def infer_shape(self) -> Shape:
        row, known = self._row_shape(), self.known_indices()
        require(all(same_element(x, self.result) for x in self.data), "mixes element types")
        if row is None:
            return None
        return (None if known is None else max(known, default=-1) + 1, *row)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        parts = [sizes.ints(data) for data in self.data if is_integer(data)]
        if not parts or None in parts or (known := self.known_indices()) is None:
            return None
        entries = [entry for part in parts for entry in part or ()]
        if len(entries) != len(known) or max(known, default=0) >= len(known):
            return None
        by_row = dict(zip(known, entries, strict=True))
        return [by_row.get(row) for row in range(max(known, default=-1) + 1)]

    def evaluate(self, *operands: Array) -> Array:
        indices, data = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        found = {_past(i.shape, x.shape) for i, x in zip(indices, data, strict=True)}
        require(len(found) == 1, "needs slices of one shape")
        row, places = data[0].shape[indices[0].ndim :], np.concatenate(indices, axis=None)
        require(places.min(initial=0) >= 0, "has a negative index")
        count = int(places.max(initial=-1)) + 1
        check_size((count, *row))
        slices = np.concatenate(data, axis=None).reshape(len(places), *row)
        output = np.zeros((count, *row), slices.dtype)
        places, last = np.unique(places[::-1], return_index=True)
        output[places] = slices[::-1][last]
        return output


def _past(indices: Shape, data: Shape) -> Sizes | None:
    """The shape of the slice that each index stands for."""
    if indices is None or data is None:
        return None
    fits = len(data) >= len(indices) and all(map(same_size, indices, data))
    require(fits, "requires the shape of each data operand to start with that of its indices")
    return data[len(indices) :]


@define_op
class WhereOp(SingleResultOp):
    """The positions of the elements that are not zero."""

    name = "tf.Where"
    condition = operand_def(one_of(f"{NUMBERS} i1"))

    def check(self) -> None:
        require(element_of(self.result) == i64, "needs 64-bit integers as its result")

    def infer_shape(self) -> Shape:
        require(has_rank(self.result, 2), "needs a matrix as its result")
        return (None, rank_of(self.condition))

    def infer_element(self) -> Attribute:
        return i64

    def evaluate(self, condition: Array) -> Array:
        return np.argwhere(condition)
