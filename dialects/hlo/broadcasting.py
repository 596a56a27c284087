"""Ops that repeat a tensor, or count, along new axes."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.hlo.attributes import Dimensions, Ints
from conv_opt.dialects.hlo.base import SingleResultOp, require_axes, require_per_axis
from conv_opt.dialects.hlo.movement import Rearranging, static_result
from conv_opt.dialects.hlo.syntax import CustomSyntax
from conv_opt.ir import properties, shapes
from conv_opt.ir.axes import completed
from conv_opt.ir.constants import constant_of
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.dense import Elements
from conv_opt.ir.folding import folded_sizes
from conv_opt.ir.interfaces import BroadcastInterface
from conv_opt.ir.layout import Permutation, permute
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import (
    ElementwiseInterface,
    Move,
    PermuteInterface,
    renamed_axes,
    require_ranks,
    uniform_move,
)
from conv_opt.ir.shapes import Shape, Sizes, formatted
from conv_opt.ir.tensors import ranked_shape, shape_of
from conv_opt.lazy import Array, np


class Broadcasting(CustomSyntax, Rearranging, BroadcastInterface, PermuteInterface):
    """Axis i of the operand becomes axis `broadcast_dimensions[i]`."""

    KEYWORDS: ClassVar = {"dims": "broadcast_dimensions"}
    broadcast_dimensions = Dimensions()

    def broadcast_axes(self) -> Sequence[int]:
        return self.broadcast_dimensions

    def permuted(self, p: Permutation) -> Move:
        """The operand's axes follow, so that the op does not transpose in passing."""
        require_ranks(p, self.result)
        renamed = renamed_axes(self.broadcast_dimensions, p)
        order = tuple(sorted(range(len(renamed)), key=renamed.__getitem__))
        return Move({0: order}, {0: p}, {"broadcast_dimensions": sorted(renamed)})

    def permuted_from_operand(self, p: Permutation) -> Move:
        require_ranks(p, self.operands[0])
        rank = len(ranked_shape(self.result))
        return self.permuted(completed(permute(self.broadcast_dimensions, p), rank))

    def known_results(self) -> Sequence[Elements | None]:
        """A bias stays a vector. Weights, which no element-wise op takes, are materialized."""
        elements, count = constant_of(self.operands[0]), shapes.count(shape_of(self.result))
        grows = elements is not None and not elements.is_splat and elements.count != count
        users = (use.operation for use in self.result.uses)
        if grows and any(isinstance(op, ElementwiseInterface | Broadcasting) for op in users):
            return folded_sizes(self)
        return super().known_results()


@define_op
class BroadcastInDimOp(Broadcasting):
    """Its constructor needs `type`."""

    name = "stablehlo.broadcast_in_dim"
    operand = operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        check_broadcast(ranked_shape(self.operand), self.broadcast_dimensions, static_result(self))
        return static_result(self)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.ints(self.operand) if shapes.count(shape_of(self.result)) == 1 else None

    def evaluate(self, operand: Array) -> Array:
        return broadcast(operand, self.broadcast_dimensions, static_result(self))


def check_broadcast(source: Sizes, axes: Ints, target: Sizes) -> None:
    require_per_axis(len(source), "a broadcast dimension", axes)
    require_axes(axes, len(target), "the broadcast dimensions")
    pairs = zip(source, permute(target, axes), strict=True)
    if not all(size in (None, 1, goal) or goal is None for size, goal in pairs):
        raise shapes.ShapeError(f"cannot broadcast {formatted(source)} to {formatted(target)}")


def broadcast(operand: Array, axes: Ints, shape: Ints) -> Array:
    check_broadcast(operand.shape, axes, shape)
    ordered = operand.transpose(sorted(range(len(axes)), key=axes.__getitem__))
    new_axes = tuple(axis for axis in range(len(shape)) if axis not in axes)
    return np.broadcast_to(np.expand_dims(ordered, new_axes), shape)


@define_op
class IotaOp(CustomSyntax, SingleResultOp, PermuteInterface):
    """Counts along one axis. Its constructor needs `type`."""

    name = "stablehlo.iota"
    KEYWORDS: ClassVar = {"dim": "iota_dimension"}
    ONE_TYPE: ClassVar = True
    iota_dimension = properties.integer()

    def infer(self) -> Sequence[Attribute]:
        require_axes((self.iota_dimension,), len(static_result(self)), "the dimension")
        return self.result_types

    def evaluate(self) -> Array:
        return iota(self.iota_dimension, static_result(self))

    def known_results(self) -> Sequence[Elements | None]:
        return ()  # The op is smaller than its value.

    def permuted(self, p: Permutation) -> Move:
        (axis,) = renamed_axes([self.iota_dimension], p)
        return uniform_move(self, p, (), properties={"iota_dimension": axis})


def iota(axis: int, shape: Ints) -> Array:
    return broadcast(np.arange(shape[axis]), (axis,), shape)
