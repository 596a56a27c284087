"""Slices at positions that a tensor of indices gives."""

from typing import ClassVar, cast

from xdsl.irdl import operand_def

from conv_opt import properties, shapes
from conv_opt.constraints import INTEGER, TENSOR
from conv_opt.dialects.hlo.attributes import Dimensions, GatherAttr, Ints, record
from conv_opt.dialects.hlo.base import (
    SingleResultOp,
    ints_in,
    require_axes,
    require_per_axis,
    sizes_of,
)
from conv_opt.dialects.hlo.dynamic import entries_of
from conv_opt.dialects.hlo.movement import sliced_shape
from conv_opt.interfaces import define_op
from conv_opt.layout import permute
from conv_opt.lazy import Array, np
from conv_opt.shapes import Shape, Sizes, replaced, require


class GatheringOp(SingleResultOp):
    """Starts are moved so that each slice lies inside the operand.

    The result's `offset_dims` run along a slice. Its other axes are those of the indices.
    """

    REARRANGES: ClassVar = True
    operand = operand_def(TENSOR)
    start_indices = operand_def(INTEGER)
    dimension_numbers = record(GatherAttr)
    indices_are_sorted = properties.boolean(False)

    def gathered_shape(self, operand: Sizes, indices: Sizes, sizes: Sizes) -> Sizes:
        offsets, collapsed, batch, index_batch, targets, (vector,) = self.dimension_numbers
        rank, dropped = len(operand), collapsed + batch
        sliced_shape(operand, (0,) * rank, sizes, (1,) * rank)
        require_axes(dropped, rank, "the collapsed and batching dimensions")
        require_axes(targets + batch, rank, "the indexed and batching dimensions")
        require_axes((*index_batch, vector), len(indices) + (vector == len(indices)), "index axes")
        shapes.merge(permute(operand, batch), permute(indices, index_batch))
        shapes.merge(indices[vector:][:1] or (1,), (len(targets),))
        require(set(permute(sizes, dropped)) <= {0, 1, None}, "collapses an axis larger than 1")
        kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
        require_per_axis(len(kept), "an offset dimension", offsets)
        shape = list(replaced(indices, vector))
        require_axes(offsets, len(shape) + len(kept), "the offset dimensions")
        require(list(offsets) == sorted(offsets), "needs sorted offset dimensions")
        for axis, size in zip(offsets, kept, strict=True):
            shape.insert(axis, size)
        return tuple(shape)

    def gather(self, operand: Array, indices: Array, sizes: Ints) -> Array:
        offsets, collapsed, batch, index_batch, targets, (vector,) = self.dimension_numbers
        shape = cast(Ints, self.gathered_shape(operand.shape, indices.shape, sizes))
        grid = np.indices(shape, sparse=True)
        starts = np.moveaxis(indices, vector, 0) if vector < indices.ndim else indices[None]
        outer = [axis for axis in range(len(shape)) if axis not in offsets]
        kept = [axis for axis in range(operand.ndim) if axis not in collapsed + batch]
        index: list[Array] = [np.zeros((), np.int64)] * operand.ndim
        for axis, start in zip(targets, starts, strict=True):
            inside = np.clip(start.astype(np.int64), 0, operand.shape[axis] - sizes[axis])
            index[axis] = np.expand_dims(inside, offsets)
        for axis, position in zip(batch, index_batch, strict=True):
            index[axis] = grid[outer[position - (position > vector)]]
        for axis, offset in zip(kept, offsets, strict=True):
            index[axis] = index[axis] + grid[offset]
        return np.broadcast_to(operand[tuple(index)], shape)


@define_op
class GatherOp(GatheringOp):
    name = "stablehlo.gather"
    slice_sizes = Dimensions()

    def infer_shape(self) -> Shape:
        operand, indices = map(sizes_of, self.operands)
        return self.gathered_shape(operand, indices, self.slice_sizes)

    def evaluate(self, operand: Array, indices: Array) -> Array:
        return self.gather(operand, indices, self.slice_sizes)


@define_op
class DynamicGatherOp(GatheringOp):
    name = "stablehlo.dynamic_gather"
    operand = operand_def(TENSOR)
    start_indices = operand_def(INTEGER)
    slice_sizes = operand_def(INTEGER)

    def infer_shape(self) -> Shape:
        operand, indices = map(sizes_of, self.operands[:2])
        return self.gathered_shape(operand, indices, entries_of(self.slice_sizes))

    def evaluate(self, operand: Array, indices: Array, sizes: Array) -> Array:
        return self.gather(operand, indices, ints_in(sizes))
