"""Ops that take their sizes or bounds as operands."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import operand_def, var_operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, known_ints
from conv_opt.dialects.hlo import broadcasting, movement
from conv_opt.dialects.hlo.attributes import Dimensions
from conv_opt.dialects.hlo.base import (
    SingleResultOp,
    ints_in,
    require_axes,
    require_one_element,
    require_per_axis,
)
from conv_opt.dialects.hlo.kernels import as_indices
from conv_opt.dialects.hlo.movement import Rearranging
from conv_opt.dialects.hlo.syntax import CustomSyntax
from conv_opt.ir import properties, shapes
from conv_opt.ir.axes import without_new_axes
from conv_opt.ir.constraints import INTEGER, TENSOR
from conv_opt.ir.layout import Permutation, permute
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface, per_axis_move, renamed_axes, uniform_move
from conv_opt.ir.shapes import Shape, Sizes, require
from conv_opt.ir.tensors import rank_of, ranked_shape, with_shape
from conv_opt.lazy import Array, np
from conv_opt.rewrite.builder import Builder


def entries_of(vector: SSAValue) -> Sizes:
    """What is known of an operand that has an entry per axis."""
    entries = known_ints(vector)
    require(rank_of(vector) == 1 and entries is not None, "needs sizes in a vector of known length")
    return entries or ()


def _shape_in(vector: SSAValue) -> Sizes:
    shape = entries_of(vector)
    require(all(size is None or size >= 0 for size in shape), "has a negative size")
    return shape


@define_op
class DynamicReshapeOp(CustomSyntax, movement.Reshaping):
    name = "stablehlo.dynamic_reshape"
    operand = operand_def(TENSOR)
    output_shape = operand_def(INTEGER)

    def infer_shape(self) -> Shape:
        shape = _shape_in(self.output_shape)
        counts = {shapes.count(shape), shapes.count(ranked_shape(self.operand))}
        require(len(counts - {None}) <= 1, "changes the number of elements")
        return shape

    def evaluate(self, operand: Array, shape: Array) -> Array:
        require((shape >= 0).all(), "has a negative size")
        return operand.reshape(ints_in(shape))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.ints(self.output_shape)

    def permuted(self, p: Permutation) -> Move:
        return super().permuted(p)._replace(per_axis={1: p})


@define_op
class DynamicBroadcastInDimOp(broadcasting.Broadcasting):
    name = "stablehlo.dynamic_broadcast_in_dim"
    operand = operand_def(TENSOR)
    output_dimensions = operand_def(INTEGER)
    known_expanding_dimensions = Dimensions(())
    known_nonexpanding_dimensions = Dimensions(())

    def infer_shape(self) -> Shape:
        source, shape = ranked_shape(self.operand), _shape_in(self.output_dimensions)
        broadcasting.check_broadcast(source, self.broadcast_dimensions, shape)
        hints = self.known_expanding_dimensions + self.known_nonexpanding_dimensions
        require_axes(hints, len(source), "the known dimensions")
        return shape

    def evaluate(self, operand: Array, shape: Array) -> Array:
        axes, kept = self.broadcast_dimensions, self.known_nonexpanding_dimensions
        fine = all(operand.shape[axis] == shape[axes[axis]] for axis in kept)
        require(fine, "expands a dimension that it declares as nonexpanding")
        return broadcasting.broadcast(operand, axes, ints_in(shape))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.ints(self.output_dimensions)

    def permuted(self, p: Permutation) -> Move:
        move, changed = super().permuted(p), dict[str, object]()
        order = without_new_axes(move.operands[0])
        for name in ("known_expanding_dimensions", "known_nonexpanding_dimensions"):
            if axes := getattr(self, name):
                changed[name] = sorted(renamed_axes(axes, order))
        return move._replace(properties={**move.properties, **changed}, per_axis={1: p})


@define_op
class DynamicIotaOp(CustomSyntax, SingleResultOp):
    """Its constructor needs `type`."""

    name = "stablehlo.dynamic_iota"
    KEYWORDS: ClassVar = {"dim": "iota_dimension"}
    output_shape = operand_def(INTEGER)
    iota_dimension = properties.integer()

    def infer(self) -> Sequence[Attribute]:
        shape = _shape_in(self.output_shape)
        require_axes((self.iota_dimension,), len(shape), "the dimension")
        return [with_shape(self.result, shape)]

    def evaluate(self, shape: Array) -> Array:
        return broadcasting.iota(self.iota_dimension, ints_in(shape))


@define_op
class DynamicPadOp(CustomSyntax, SingleResultOp, PermuteInterface):
    name = "stablehlo.dynamic_pad"
    operand = operand_def(TENSOR)
    padding_value = operand_def(TENSOR)
    edge_padding_low = operand_def(INTEGER)
    edge_padding_high = operand_def(INTEGER)
    interior_padding = operand_def(INTEGER)

    def check(self) -> None:
        require_one_element(self.operand, self.padding_value)
        require(rank_of(self.padding_value) == 0, "needs a scalar to pad with")

    def infer_shape(self) -> Shape:
        return movement.padded_shape(
            ranked_shape(self.operand), *map(entries_of, self.operands[2:])
        )

    def evaluate(self, operand: Array, value: Array, *amounts: Array) -> Array:
        return movement.padded(operand, value, *map(ints_in, amounts))

    def permuted(self, p: Permutation) -> Move:
        return uniform_move(self, p, per_axis=dict.fromkeys((2, 3, 4), p))


@define_op
class RealDynamicSliceOp(CustomSyntax, Rearranging, PermuteInterface):
    name = "stablehlo.real_dynamic_slice"
    operand = operand_def(TENSOR)
    start_indices = operand_def(INTEGER)
    limit_indices = operand_def(INTEGER)
    strides = operand_def(INTEGER)

    def infer_shape(self) -> Shape:
        return movement.sliced_shape(
            ranked_shape(self.operand), *map(entries_of, self.operands[1:])
        )

    def evaluate(self, operand: Array, *bounds: Array) -> Array:
        return movement.sliced(operand, *map(ints_in, bounds))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        starts, limits, strides = (sizes.ints(bound) or () for bound in self.operands[1:])
        axes = zip(starts, limits, strides, strict=False)
        return [limit if (start, stride) == (0, 1) else None for start, limit, stride in axes]

    def permuted(self, p: Permutation) -> Move:
        return uniform_move(self, p, per_axis=dict.fromkeys((1, 2, 3), p))


def _permuting_starts(op: Operation, p: Permutation) -> Callable[[Builder], None]:
    """For an op whose last operands are a scalar per axis."""

    def finish(build: Builder) -> None:
        op.operands = [*op.operands[: -len(p)], *permute(op.operands[-len(p) :], p)]

    return finish


@define_op
class DynamicSliceOp(CustomSyntax, Rearranging, PermuteInterface):
    """A slice of static size. Starts are moved so that it lies inside the operand."""

    name = "stablehlo.dynamic_slice"
    KEYWORDS: ClassVar = {"sizes": "slice_sizes"}
    operand = operand_def(TENSOR)
    start_indices = var_operand_def(INTEGER)
    slice_sizes = Dimensions()

    def infer_shape(self) -> Shape:
        shape, sizes = ranked_shape(self.operand), self.slice_sizes
        require_per_axis(len(shape), "a start and a size", self.start_indices, sizes)
        require(all(rank_of(start) == 0 for start in self.start_indices), "needs scalar starts")
        require_one_element(*self.start_indices)
        return movement.sliced_shape(shape, (0,) * len(shape), sizes, (1,) * len(shape))

    def evaluate(self, operand: Array, *starts: Array) -> Array:
        sizes = np.array(self.slice_sizes, np.int64)
        first = np.clip(as_indices(np.array(starts)), 0, operand.shape - sizes)
        return movement.sliced(operand, ints_in(first), ints_in(first + sizes), (1,) * len(sizes))

    def permuted(self, p: Permutation) -> Move:
        move = per_axis_move(self, p, [0], "slice_sizes")
        return move._replace(finish=_permuting_starts(self, p))


@define_op
class DynamicUpdateSliceOp(CustomSyntax, SingleResultOp, PermuteInterface):
    """Starts are moved so that the update lies inside the operand."""

    name = "stablehlo.dynamic_update_slice"
    operand = operand_def(TENSOR)
    update = operand_def(TENSOR)
    start_indices = var_operand_def(INTEGER)

    def infer_shape(self) -> Shape:
        shape, sizes = ranked_shape(self.operand), ranked_shape(self.update)
        require_per_axis(len(shape), "a start and a size", self.start_indices, sizes)
        require(all(rank_of(start) == 0 for start in self.start_indices), "needs scalar starts")
        require_one_element(*self.start_indices)
        require_one_element(self.operand, self.update)
        movement.sliced_shape(shape, (0,) * len(shape), sizes, (1,) * len(shape))
        return shape

    def evaluate(self, operand: Array, update: Array, *starts: Array) -> Array:
        room = np.subtract(operand.shape, update.shape).astype(np.int64)
        require((room >= 0).all(), "has an update that is larger than the operand")
        first = ints_in(np.clip(as_indices(np.array(starts)), 0, room))
        output = operand.copy()
        output[tuple(slice(a, a + n) for a, n in zip(first, update.shape, strict=True))] = update
        return output

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.operand)

    def permuted(self, p: Permutation) -> Move:
        return uniform_move(self, p, (0, 1), finish=_permuting_starts(self, p))
