"""Ops that ask for shapes, or compute with them."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def, var_operand_def, var_result_def

from conv_opt import properties, shapes
from conv_opt.constants import static_int, static_ints
from conv_opt.constraints import INDEX, REAL, TENSOR
from conv_opt.dialects.tf.base import SingleResultOp, TFOp, to_ints
from conv_opt.interfaces import Checks, Known, define_op
from conv_opt.lazy import Array, np
from conv_opt.shapes import Shape, Sizes, require
from conv_opt.tensors import element_of, is_tensor, rank_of, shape_of, tensor_type, with_shape

T = TypeVar("T")


class ShapeQueryOp(TFOp):
    """It reads only the shapes of its operands. Results are i32 unless `type` says otherwise."""

    CHECKS: ClassVar = Checks.RESULTS

    def infer_element(self) -> Attribute:
        return element_of(self.result) if self.results and is_tensor(self.result) else i32


class ShapesOp(ShapeQueryOp):
    def infer(self) -> Sequence[Attribute]:
        return [tensor_type((rank_of(value),), self.infer_element()) for value in self.operands]

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        return shape_of(self.operands[index]) if index < len(self.operands) else None

    def evaluate(self, *inputs: Array) -> list[Array]:
        return [np.array(input.shape, np.int64) for input in inputs]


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

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        return (shapes.count(shape_of(self.input)),)

    def evaluate(self, input: Array) -> int:
        return input.size


@define_op
class RankOp(ScalarQueryOp):
    name = "tf.Rank"

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        return (rank_of(self.input),)

    def evaluate(self, input: Array) -> int:
        return input.ndim


@define_op
class RangeOp(SingleResultOp):
    name = "tf.Range"
    start = operand_def(REAL)
    limit = operand_def(REAL)
    delta = operand_def(REAL)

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
        return start + np.arange(int(count)).astype(start.dtype) * delta


@define_op
class DataFormatVecPermuteOp(SingleResultOp):
    """Reorders a vector of sizes, of all axes or of the spatial ones, from one format to another."""

    name = "tf.DataFormatVecPermute"
    x = operand_def(INDEX)
    dst_format = properties.string("NCHW")
    src_format = properties.string("NHWC")

    def infer_shape(self) -> Shape:
        return shape_of(self.x)

    def permuted(self, values: Sequence[T]) -> tuple[T, ...]:
        source, target = self.src_format, self.dst_format
        if len(values) == len(source) - 2:
            source, target = ("".join(a for a in f if a not in "NC") for f in (source, target))
        require(
            len(values) == len(source) and sorted(source) == sorted(target),
            "has formats that don't fit its operand",
        )
        return tuple(values[source.index(axis)] for axis in target)

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        ints = known(self.x) if rank_of(self.x) == 1 else None
        return ints and self.permuted(ints)

    def evaluate(self, x: Array) -> Array:
        return x[list(self.permuted(range(len(x))))]


@define_op
class BroadcastGradientArgsOp(TFOp):
    """The axes along which each of two shapes is broadcast."""

    name = "tf.BroadcastGradientArgs"
    s0 = operand_def(INDEX)
    s1 = operand_def(INDEX)
    r0 = result_def(INDEX)
    r1 = result_def(INDEX)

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
