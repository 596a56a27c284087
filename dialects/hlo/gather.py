"""Reading and updating slices at positions that a tensor of indices gives."""

from typing import cast

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, region_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.hlo.attributes import Dimensions, GatherAttr, Ints, ScatterAttr, record
from conv_opt.dialects.hlo.base import (
    SingleResultOp,
    ints_in,
    require_axes,
    require_one_element,
    require_per_axis,
)
from conv_opt.dialects.hlo.dynamic import entries_of
from conv_opt.dialects.hlo.kernels import as_indices
from conv_opt.dialects.hlo.movement import sliced_shape
from conv_opt.dialects.hlo.regions import (
    body_elements,
    check_body,
    promoted,
    require_foldable,
    run_body,
)
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INTEGER, TENSOR
from conv_opt.ir.layout import Permutation, permute
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface, per_axis_move, renamed_axes
from conv_opt.ir.shapes import Shape, Sizes, replaced, require
from conv_opt.ir.tensors import ranked_shape
from conv_opt.lazy import Array, np


class IndexedOp(SingleResultOp):
    """It relates an operand to a tensor of slices of it.

    There, the `offset_dims` run along a slice, and the other axes are those of the indices.
    """

    indices_are_sorted = properties.boolean(False)

    @property
    def numbers(self) -> tuple[Ints, ...]:
        """The fields of `GatherAttr`."""
        raise NotImplementedError

    def window_axes(self, rank: int) -> list[int]:
        """The operand's axes that the `offset_dims` stand for."""
        offsets, collapsed, batch, *_ = self.numbers
        require_axes(collapsed + batch, rank, "the collapsed and batching dimensions")
        require_per_axis(rank - len(collapsed + batch), "an offset dimension", offsets)
        return [axis for axis in range(rank) if axis not in collapsed + batch]

    def slices_shape(self, operand: Sizes, indices: Sizes, sizes: Sizes) -> Sizes:
        offsets, collapsed, batch, index_batch, targets, (vector,) = self.numbers
        rank, kept = len(operand), self.window_axes(len(operand))
        sliced_shape(operand, (0,) * rank, sizes, (1,) * rank)
        require_axes(targets + batch, rank, "the indexed and batching dimensions")
        require_axes((*index_batch, vector), len(indices) + (vector == len(indices)), "index axes")
        shapes.merge(permute(operand, batch), permute(indices, index_batch))
        shapes.merge(indices[vector:][:1] or (1,), (len(targets),))
        dropped = permute(sizes, collapsed + batch)
        require(set(dropped) <= {0, 1, None}, "collapses an axis that is larger than 1")
        shape = list(replaced(indices, vector))
        require_axes(offsets, len(shape) + len(kept), "the offset dimensions")
        require(list(offsets) == sorted(offsets), "needs sorted offset dimensions")
        for axis, size in zip(offsets, permute(sizes, kept), strict=True):
            shape.insert(axis, size)
        return tuple(shape)

    def positions(
        self, operand: Ints, indices: Array, sizes: Ints, clamp: bool
    ) -> tuple[Array, ...]:
        """For each axis of the operand, where each element of the slices lies on it."""
        offsets, _, batch, index_batch, targets, (vector,) = self.numbers
        shape = cast(Ints, self.slices_shape(operand, indices.shape, sizes))
        grid = np.indices(shape, sparse=True)
        starts = np.moveaxis(indices, vector, 0) if vector < indices.ndim else indices[None]
        outer = [axis for axis in range(len(shape)) if axis not in offsets]
        index: list[Array] = [np.zeros((), np.int64)] * len(operand)
        for axis, start in zip(targets, as_indices(starts), strict=True):
            start = np.clip(start, 0, operand[axis] - sizes[axis]) if clamp else start
            index[axis] = np.expand_dims(start, offsets)
        for axis, position in zip(batch, index_batch, strict=True):
            index[axis] = grid[outer[position - (position > vector)]]
        for axis, offset in zip(self.window_axes(len(operand)), offsets, strict=True):
            index[axis] = index[axis] + grid[offset]
        return tuple(np.broadcast_to(along, shape) for along in index)


class GatheringOp(IndexedOp):
    """Starts are moved so that each slice lies inside the operand."""

    operand = operand_def(TENSOR)
    start_indices = operand_def(INTEGER)
    dimension_numbers = record(GatherAttr)

    @property
    def numbers(self) -> tuple[Ints, ...]:
        return self.dimension_numbers

    def gather(self, operand: Array, indices: Array, sizes: Ints) -> Array:
        return operand[self.positions(operand.shape, indices, sizes, clamp=True)]


@define_op
class GatherOp(GatheringOp, PermuteInterface):
    name = "stablehlo.gather"
    slice_sizes = Dimensions()

    def permuted(self, p: Permutation) -> Move:
        """Only where it takes whole slices along one axis, as nearest-neighbour resizing does."""
        offsets, collapsed, batch, _, targets, vector = self.numbers
        others = tuple(axis for axis in range(len(p)) if axis not in collapsed)
        along_one = len(collapsed) == 1 and (offsets, targets, batch) == (others, collapsed, ())
        require(along_one, "does not gather along just one axis")
        axis, rest = renamed_axes(collapsed, p), tuple(sorted(renamed_axes(others, p)))
        move = per_axis_move(self, p, [0], "slice_sizes")
        numbers = (rest, axis, (), (), axis, vector)
        return move._replace(properties={**move.properties, "dimension_numbers": numbers})

    def infer_shape(self) -> Shape:
        operand, indices = map(ranked_shape, self.operands)
        return self.slices_shape(operand, indices, self.slice_sizes)

    def evaluate(self, operand: Array, indices: Array) -> Array:
        return self.gather(operand, indices, self.slice_sizes)


@define_op
class DynamicGatherOp(GatheringOp):
    name = "stablehlo.dynamic_gather"
    operand = operand_def(TENSOR)
    start_indices = operand_def(INTEGER)
    slice_sizes = operand_def(INTEGER)

    def infer_shape(self) -> Shape:
        operand, indices = map(ranked_shape, self.operands[:2])
        return self.slices_shape(operand, indices, entries_of(self.slice_sizes))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        offsets, *_, (vector,) = self.numbers
        lengths, rank = sizes.ints(self.slice_sizes), len(ranked_shape(self.operand))
        if lengths is None or len(lengths) != rank:
            return None
        dims = [dim for axis, dim in enumerate(sizes.dims(self.start_indices)) if axis != vector]
        for offset, axis in zip(offsets, self.window_axes(rank), strict=True):
            dims.insert(offset, lengths[axis])
        return dims

    def evaluate(self, operand: Array, indices: Array, sizes: Array) -> Array:
        return self.gather(operand, indices, ints_in(sizes))


@define_op
class ScatterOp(IndexedOp):
    """Combines one input with the updates. Those that fall outside it are dropped."""

    name = "stablehlo.scatter"
    input = operand_def(TENSOR)
    scatter_indices = operand_def(INTEGER)
    updates = operand_def(TENSOR)
    update_computation = region_def()
    scatter_dimension_numbers = record(ScatterAttr)
    unique_indices = properties.boolean(False)

    @property
    def numbers(self) -> tuple[Ints, ...]:
        return self.scatter_dimension_numbers

    def _slice_sizes(self, input: Sizes, indices: Sizes, updates: Sizes) -> Sizes:
        require_axes(offsets := self.numbers[0], len(updates), "the window dimensions")
        window = dict(zip(self.window_axes(len(input)), permute(updates, offsets), strict=True))
        sizes = tuple(window.get(axis, int(size != 0)) for axis, size in enumerate(input))
        shapes.merge(self.slices_shape(input, indices, sizes), updates)
        return sizes

    def check(self) -> None:
        require_one_element(self.input, self.updates)
        check_body(self.update_computation, [self.input])
        self._slice_sizes(*map(ranked_shape, self.operands))

    def infer_shape(self) -> Shape:
        return ranked_shape(self.input)

    def infer_element(self) -> Attribute:
        return body_elements(self.update_computation, [self.input])[0]

    def check_foldable(self, *operands: Array) -> None:
        require_foldable(self.update_computation, operands)

    def evaluate(self, input: Array, indices: Array, updates: Array) -> Array:
        input, updates = promoted(self.update_computation, [input, updates])
        sizes = cast(Ints, self._slice_sizes(input.shape, indices.shape, updates.shape))
        flat, inside = np.zeros(updates.shape, np.int64), np.ones(updates.shape, bool)
        positions = self.positions(input.shape, indices, sizes, clamp=False)
        for along, size in zip(positions, input.shape, strict=True):
            flat, inside = flat * size + along, inside & (along >= 0) & (along < size)
        total, pending, values = input.flatten(), flat[inside], updates[inside]
        # In each round, an element takes the first update that is still waiting for it.
        while pending.size:
            places, first = np.unique(pending, return_index=True)
            (total[places],) = run_body(self.update_computation, [total[places], values[first]])
            pending, values = np.delete(pending, first), np.delete(values, first)
        return total.reshape(input.shape)
