"""Ops that ask for shapes, or compute with them."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import ClassVar, TypeVar

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def, var_operand_def, var_result_def

from conv_opt.analysis.sizes import (
    Dim,
    PartialDims,
    SizeAnalysis,
    converted,
    static_int,
    static_ints,
    static_part,
)
from conv_opt.dialects.tf.base import (
    FLOATS,
    SIGNED,
    PureTFOp,
    SingleResultOp,
    define_typed,
    to_ints,
)
from conv_opt.dialects.tf.checks import (
    broadcast_or_fail,
    has_rank,
    is_axis,
    literal_ints,
    require_same_element,
    require_same_type,
    same_size,
)
from conv_opt.dialects.tf.gathering import GatherV2Op
from conv_opt.ir import properties, shapes
from conv_opt.ir.compatibility import same_element
from conv_opt.ir.constraints import INDEX, INT32, REAL, TENSOR, one_of
from conv_opt.ir.layout import Permutation, into_format, inverse, is_permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import SizeQueryInterface
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import element_of, is_tensor, rank_of, shape_of, tensor_type, with_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import MAX_ELEMENTS
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, replace_uses

T = TypeVar("T")


class ShapeQueryOp(PureTFOp, SizeQueryInterface):
    """It reads only the shapes of its operands. Results are i32 unless `type` says otherwise."""

    def infer_element(self) -> Attribute:
        return element_of(self.result) if self.results and is_tensor(self.result) else i32


class ShapesOp(ShapeQueryOp):
    def check(self) -> None:
        needed, given = len(self.operands), len(self.results)
        require(needed == given, f"requires {needed} result(s), got {given} result(s)")
        for i, (operand, result) in enumerate(zip(self.operands, self.results, strict=True)):
            number = f" #{i}" if isinstance(self, ShapeNOp) else ""
            require(has_rank(result, 1), f"requires 1D type for result{number}")
            require(
                not rank_of(operand) or same_size(shapes.count(shape_of(result)), rank_of(operand)),
                f"requires dimension size of result{number} to match rank of operand{number}",
            )

    def infer(self) -> Sequence[Attribute]:
        return [tensor_type((rank_of(value),), self.infer_element()) for value in self.operands]

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        if index >= len(self.operands) or rank_of(self.operands[index]) is None:
            return None
        return sizes.dims(self.operands[index])

    def evaluate(self, *inputs: Array) -> list[Array]:
        return [np.array(input.shape, np.int64) for input in inputs]

    def read_permuted(self, index: int, p: Permutation, build: Builder) -> None:
        """Shape(x)    =>    GatherV2(Shape(x permuted), order)"""
        shape, permute_sizes = self.results[index], build.factory.permute_rows
        uses, restored = list(shape.uses), permute_sizes(build, shape, inverse(p))
        for use in uses:
            user = use.operation
            user.operands[use.index] = restored
            # An earlier switch may have left a permutation here, which this one can cancel.
            if use.index == 0 and (again := vector_permutation(user, len(p))):
                result = user.results[0]
                replace_uses(
                    result, build.as_type(permute_sizes(build, restored, again), result.type)
                )
                erase(user)


@define_op
class ShapeOp(ShapesOp):
    name = "tf.Shape"
    input = operand_def(TENSOR)
    output = result_def(INDEX)


@define_op
class ShapeNOp(ShapesOp):
    name = "tf.ShapeN"
    inputs = var_operand_def(TENSOR)
    outputs = var_result_def(INDEX)


class ScalarQueryOp(ShapeQueryOp):
    input = operand_def(TENSOR)
    output = result_def(INDEX)

    def infer_shape(self) -> Shape:
        return ()


@define_op
class SizeOp(ScalarQueryOp):
    name = "tf.Size"

    def check(self) -> None:
        require(has_rank(self.result, 0), "requires scalar output")

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        return (shapes.count(shape_of(self.input)),)

    def evaluate(self, input: Array) -> int:
        return input.size


@define_typed(TENSOR, output=INT32)
class RankOp(ScalarQueryOp):
    name = "tf.Rank"

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        return (rank_of(self.input),)

    def evaluate(self, input: Array) -> int:
        return input.ndim


@define_typed(one_of(f"{FLOATS} {SIGNED} ui16 ui32 ui64"))
class RangeOp(SingleResultOp):
    name = "tf.Range"
    start = operand_def(REAL)
    limit = operand_def(REAL)
    delta = operand_def(REAL)

    def check(self) -> None:
        require_same_element(*self.operands, self.result)

    def infer_shape(self) -> Shape:
        start, limit, delta = map(static_int, self.operands)
        if start is None or limit is None or not delta:
            return (None,)
        return (max(-((start - limit) // delta), 0),)

    def evaluate(self, start: Array, limit: Array, delta: Array) -> Array:
        require(
            delta != 0 and (limit == start or (limit > start) == (delta > 0)),
            "never reaches its limit",
        )
        span, step = limit.item() - start.item(), delta.item()
        count = -(-span // step) if start.dtype.kind in "iu" else np.ceil((limit - start) / delta)
        require(count <= MAX_ELEMENTS, "is too large to evaluate")
        return start + np.arange(int(count)).astype(start.dtype) * delta


@define_typed(INDEX)
class DataFormatVecPermuteOp(SingleResultOp):
    """Reorders the sizes of all axes, or of the spatial ones, from one format to another."""

    name = "tf.DataFormatVecPermute"
    x = operand_def(INDEX)
    dst_format = properties.string("NCHW")
    src_format = properties.string("NHWC")

    def check(self) -> None:
        require_same_type(self)
        require(has_rank(self.x, 1, 2), "requires input of rank 1 or 2")
        shape = shape_of(self.x) or (None,)
        if len(shape) == 1:
            require(shape[0] in (None, 2, 4), "requires 1D input of size 4 or size 2")
        else:
            require(shape[0] in (None, 4), "requires first dimensions of 2D input to be of size 4")
            require(shape[1] in (None, 2), "requires second dimensions of 2D input to be of size 2")

    def infer_shape(self) -> Shape:
        return shape_of(self.x)

    def reordered(self, values: Sequence[T]) -> tuple[T, ...]:
        source, target = self.src_format, self.dst_format
        if len(values) == len(source) - 2:
            source, target = ("".join(a for a in f if a not in "NC") for f in (source, target))
        require(
            len(values) == len(source) and sorted(source) == sorted(target),
            "has formats that don't fit its operand",
        )
        return tuple(values[source.index(axis)] for axis in target)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        ints = sizes.ints(self.x) if rank_of(self.x) == 1 else None
        return ints and self.reordered(ints)

    def evaluate(self, x: Array) -> Array:
        return x[list(self.reordered(range(len(x))))]


@define_op
class ConcatOffsetOp(PureTFOp):
    """Where tensors of these shapes begin in their concatenation."""

    name = "tf.ConcatOffset"
    MAIN: ClassVar = 1
    concat_dim = operand_def(INT32)
    shape = var_operand_def(INDEX)
    offset = var_result_def(INDEX)

    def check(self) -> None:
        require(len(self.shape) >= 2, f"requires N to be at least 2, got {len(self.shape)}")
        alike = len(self.shape) == len(self.offset)
        require(alike, "requires sizes of shapes and offsets to be the same")
        require(has_rank(self.concat_dim, 0), "requires concat_dim to be a scalar")
        for i, (shape, offset) in enumerate(zip(self.shape, self.offset, strict=True)):
            fits = shapes.compatible(shape_of(shape), shape_of(offset))
            require(fits, f"requires operand and result {i} to have compatible shapes")
            require(has_rank(shape, 1), f"requires shape tensor operand {i} to be of rank 1")
        lengths = {shapes.count(shape_of(shape)) for shape in self.shape} - {None}
        require(len(lengths) <= 1, "requires shape tensors of one length")

    def infer(self) -> Sequence[Attribute]:
        return [shape.type for shape in self.shape]

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        parts, axis = [sizes.ints(shape) for shape in self.shape], static_int(self.concat_dim)
        if axis is None or any(part is None or len(part) != len(parts[0] or ()) for part in parts):
            return None
        if not is_axis(axis, rank := len(parts[0] or ())):
            return None
        start = shapes.total(static_part(part[axis] for part in parts[:index] if part))
        return converted(shapes.replaced((0,) * rank, axis % rank, start), self.offset[index].type)

    def evaluate(self, axis: Array, *parts: Array) -> list[Array]:
        sizes = np.stack(parts)
        rank = int(sizes.shape[1])
        along = np.equal(np.arange(rank), shapes.normal_axis(axis.item(), rank))
        require((sizes == sizes[0])[:, ~along].all(), "has shapes that cannot be concatenated")
        return list((np.cumsum(sizes, 0) - sizes) * along)


@define_typed(INDEX)
class BroadcastArgsOp(SingleResultOp):
    """The shape that two shapes broadcast to."""

    name = "tf.BroadcastArgs"
    s0 = operand_def(INDEX)
    s1 = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        lengths = [shapes.ranked(shape_of(shape), 1)[0] for shape in self.operands]
        return (max(lengths) if shapes.is_static(lengths) else None,)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        first, second = sizes.ints(self.s0), sizes.ints(self.s1)
        if first is None or second is None:
            return None
        known = shapes.broadcast(static_part(first), static_part(second)) or ()
        pairs = reversed(list(zip_longest(first[::-1], second[::-1], fillvalue=1)))
        entries: list[Dim | None] = []
        for (a, b), size in zip(pairs, known, strict=True):
            if a in (1, b):
                entries.append(b)
            else:
                entries.append(a if b == 1 else size)
        return entries

    def evaluate(self, first: Array, second: Array) -> Array:
        require(first.ndim == second.ndim == 1, "needs two vectors")
        return np.array(shapes.broadcast(to_ints(first), to_ints(second)))


@define_op
class BroadcastGradientArgsOp(PureTFOp):
    """The axes along which each of two shapes is broadcast."""

    name = "tf.BroadcastGradientArgs"
    s0 = operand_def(INDEX)
    s1 = operand_def(INDEX)
    r0 = result_def(INDEX)
    r1 = result_def(INDEX)

    def check(self) -> None:
        for noun, values in (("operand", self.operands), ("result", self.results)):
            for i, value in enumerate(values):
                require(has_rank(value, 1), f"failed to verify that {noun} {i} is 1-D")
        alike = all(same_element(self.s0, value) for value in (self.s1, *self.results))
        require(alike, "requires the same element type for all operands and results")
        first, second = map(literal_ints, self.operands)
        if first is None or second is None:
            return
        broadcast_or_fail(
            (first, second), "requires broadcast compatible shape tensors for 's0' and 's1'"
        )
        for i, axes in enumerate(_broadcast_axes(first, second)):
            size = shapes.count(shape_of(self.results[i]))
            require(
                same_size(size, len(axes)),
                f"requires dimension 0 size of 'r{i}' to be {len(axes)} but got {size}",
            )

    def infer(self) -> Sequence[Attribute]:
        first, second = map(static_ints, self.operands)
        if first is None or second is None:
            return [with_shape(self.s0, (None,))] * 2
        return [with_shape(self.s0, (len(axes),)) for axes in _broadcast_axes(first, second)]

    def evaluate(self, first: Array, second: Array) -> list[Array]:
        return [np.array(axes) for axes in _broadcast_axes(to_ints(first), to_ints(second))]


def _broadcast_axes(first: tuple[int, ...], second: tuple[int, ...]) -> list[list[int]]:
    if first == second:
        return [[], []]
    rank = len(shapes.broadcast(first, second) or ())
    padded = ((1,) * (rank - len(shape)) + shape for shape in (first, second))
    return [[axis for axis, size in enumerate(shape) if size == 1] for shape in padded]


def vector_permutation(op: object, length: int) -> Permutation | None:
    """Of a GatherV2 that reorders a vector, or a DataFormatVecPermute between NHWC and NCHW."""
    if isinstance(op, GatherV2Op) and shape_of(op.params) == shape_of(op.indices) == (length,):
        order, plain = static_ints(op.indices), static_int(op.axis) == 0 and not op.batch_dims
        return order if plain and order and is_permutation(order) else None
    if not isinstance(op, DataFormatVecPermuteOp) or not shape_of(op.x) == (length,) == (4,):
        return None
    switches = {op.src_format, op.dst_format} == {"NHWC", "NCHW"}
    return into_format(op.dst_format == "NCHW", 4) if switches else None
