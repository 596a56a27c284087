"""Ops that move, pad or convert elements, with sizes that are known at compile time."""

from collections.abc import Collection, Sequence
from functools import reduce
from typing import Any, ClassVar

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, var_operand_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, converted
from conv_opt.dialects.hlo.attributes import Dimensions, Ints
from conv_opt.dialects.hlo.base import (
    SingleResultOp,
    require_axes,
    require_one_element,
    require_per_axis,
)
from conv_opt.dialects.hlo.syntax import CustomSyntax
from conv_opt.ir import properties, shapes
from conv_opt.ir.constants import is_positive_zero
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.geometry import Pads, dilated
from conv_opt.ir.interfaces import RearrangeInterface, ReshapeInterface
from conv_opt.ir.layers import PadInterface
from conv_opt.ir.layout import Permutation, is_permutation, permute
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import (
    ElementwiseInterface,
    Move,
    PermuteInterface,
    SizeQueryInterface,
    TransposeInterface,
    matching_permutation,
    per_axis_move,
    renamed_axes,
    uniform_move,
)
from conv_opt.ir.shapes import Shape, Size, Sizes, replaced, require
from conv_opt.ir.tensors import dtype_of, element_of, rank_of, ranked_shape, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.conversion import convert
from conv_opt.numerics.windows import pad
from conv_opt.rewrite.builder import Builder


class Rearranging(SingleResultOp, RearrangeInterface):
    pass


class Reshaping(Rearranging, ReshapeInterface, PermuteInterface):
    TAKES_ANY_SHAPE: ClassVar = True

    def permuted(self, p: Permutation) -> Move:
        return Move({0: matching_permutation(self.result, self.operands[0], p)}, {0: p})

    def permuted_from_operand(self, p: Permutation) -> Move:
        return self.permuted(matching_permutation(self.operands[0], self.result, p))


class Reshape(CustomSyntax, Reshaping):
    """The result's type says the shape, so its constructor needs `type`."""

    operand = operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        shape, count = static_result(self), shapes.count(ranked_shape(self.operand))
        require(count in (None, shapes.count(shape)), "changes the number of elements")
        return shape

    def evaluate(self, operand: Array) -> Array:
        return operand.reshape(static_result(self))


def static_result(op: SingleResultOp) -> Ints:
    shape = shape_of(op.result)
    if not shapes.is_static(shape):
        raise shapes.ShapeError("needs a result with a static shape")
    return shape


class Transpose(Rearranging, TransposeInterface):
    operand = operand_def(TENSOR)
    permutation = Dimensions()

    def infer_shape(self) -> Shape:
        shape = shapes.ranked(shape_of(self.operand), len(self.permutation))
        require_axes(self.permutation, len(shape), "the permutation")
        return permute(shape, self.permutation)

    def evaluate(self, operand: Array) -> Array:
        return operand.transpose(self.permutation)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return permute(sizes.dims(self.operand), self.permutation)

    def constant_permutation(self) -> Permutation | None:
        return self.permutation if is_permutation(self.permutation) else None


class Reverse(Rearranging, PermuteInterface):
    operand = operand_def(TENSOR)
    dimensions = Dimensions()

    def infer_shape(self) -> Shape:
        require_axes(self.dimensions, len(shape := ranked_shape(self.operand)), "the dimensions")
        return shape

    def evaluate(self, operand: Array) -> Array:
        return np.flip(operand, self.dimensions)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return sizes.dims(self.operand)

    def permuted(self, p: Permutation) -> Move:
        renamed = sorted(renamed_axes(self.dimensions, p))
        return uniform_move(self, p, properties={"dimensions": renamed})


class Pad(SingleResultOp, PermuteInterface, PadInterface):
    operand = operand_def(TENSOR)
    padding_value = operand_def(TENSOR)
    edge_padding_low = Dimensions()
    edge_padding_high = Dimensions()
    interior_padding = Dimensions()

    @property
    def amounts(self) -> tuple[Ints, Ints, Ints]:
        return self.edge_padding_low, self.edge_padding_high, self.interior_padding

    def zero_pads(self) -> Pads | None:
        low, high, interior = self.amounts
        plain = not any(interior) and min((0, *low, *high)) == 0
        fits = plain and is_positive_zero(self.padding_value)
        return tuple(zip(low, high, strict=True)) if fits else None

    def check(self) -> None:
        require_one_element(self.operand, self.padding_value)
        require(rank_of(self.padding_value) == 0, "needs a scalar to pad with")

    def infer_shape(self) -> Shape:
        return padded_shape(ranked_shape(self.operand), *self.amounts)

    def evaluate(self, operand: Array, value: Array) -> Array:
        return padded(operand, value, *self.amounts)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        axes = zip(sizes.dims(self.operand), *self.amounts, strict=True)
        return [None if any(amounts) else size for size, *amounts in axes]

    def permuted(self, p: Permutation) -> Move:
        names = ("edge_padding_low", "edge_padding_high", "interior_padding")
        return per_axis_move(self, p, [0], *names)


def padded_shape(shape: Sizes, low: Sizes, high: Sizes, interior: Sizes) -> Sizes:
    require_per_axis(len(shape), "low, high and interior padding", low, high, interior)
    require(all(gap is None or gap >= 0 for gap in interior), "has negative interior padding")
    spread = (
        None if size is None or gap is None else dilated(size, gap + 1)
        for size, gap in zip(shape, interior, strict=True)
    )
    sizes = tuple(map(shapes.total, zip(spread, low, high, strict=True)))
    require(all(size is None or size >= 0 for size in sizes), "crops more than there is")
    return sizes


def padded(operand: Array, value: Array, low: Ints, high: Ints, interior: Ints) -> Array:
    padded_shape(operand.shape, low, high, interior)
    if any(interior):
        steps = [gap + 1 for gap in interior]
        spread = np.full(list(map(dilated, operand.shape, steps)), value, operand.dtype)
        spread[tuple(slice(None, None, step) for step in steps)] = operand
        operand = spread
    return pad(operand, list(zip(low, high, strict=True)), value)


class Slice(Rearranging, PermuteInterface):
    operand = operand_def(TENSOR)
    start_indices = Dimensions()
    limit_indices = Dimensions()
    strides = Dimensions()

    @property
    def bounds(self) -> tuple[Ints, Ints, Ints]:
        return self.start_indices, self.limit_indices, self.strides

    def infer_shape(self) -> Shape:
        return sliced_shape(ranked_shape(self.operand), *self.bounds)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        ints = sizes.ints(self.operand) if rank_of(self.operand) == 1 else None
        return ints and ints[next(map(slice, *self.bounds))]

    def evaluate(self, operand: Array) -> Array:
        return sliced(operand, *self.bounds)

    def permuted(self, p: Permutation) -> Move:
        return per_axis_move(self, p, [0], "start_indices", "limit_indices", "strides")


def sliced_shape(shape: Sizes, starts: Sizes, limits: Sizes, strides: Sizes) -> Sizes:
    require_per_axis(len(shape), "a start, a limit and a stride", starts, limits, strides)
    return tuple(map(_sliced_size, shape, starts, limits, strides))


def _sliced_size(size: Size, start: Size, limit: Size, stride: Size) -> Size:
    chain = [bound for bound in (0, start, limit, size) if bound is not None]
    require(chain == sorted(chain), "needs 0 <= start <= limit <= size on every axis")
    require(stride is None or stride > 0, "needs positive strides")
    if start is None or limit is None or stride is None:
        return None
    return -((start - limit) // stride)


def sliced(operand: Array, starts: Ints, limits: Ints, strides: Ints) -> Array:
    sliced_shape(operand.shape, starts, limits, strides)
    return operand[tuple(map(slice, starts, limits, strides))]


class Concatenate(SingleResultOp, PermuteInterface):
    inputs = var_operand_def(TENSOR)
    dimension = properties.integer()

    def check(self) -> None:
        require_one_element(*self.inputs)

    def infer_shape(self) -> Shape:
        require(self.inputs, "needs a tensor to concatenate")
        axis, rank = self.dimension, len(ranked_shape(self.inputs[0]))
        require_axes((axis,), rank, "the dimension")
        parts = [shapes.ranked(shape_of(value), rank) for value in self.inputs]
        rest = reduce(shapes.merge, (replaced(part, axis, None) for part in parts), None)
        return replaced(rest or (), axis, shapes.total(part[axis] for part in parts))

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        parts = [sizes.ints(value) if self.dimension == 0 else None for value in self.inputs]
        return None if None in parts else tuple(n for part in parts for n in part or ())

    def evaluate(self, *inputs: Array) -> Array:
        return np.concatenate(inputs, self.dimension)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        dims = enumerate(sizes.dims(self.inputs[0]))
        return [None if axis == self.dimension else size for axis, size in dims]

    def permuted(self, p: Permutation) -> Move:
        (axis,) = renamed_axes([self.dimension], p)
        return uniform_move(self, p, range(len(self.inputs)), properties={"dimension": axis})


class Convert(CustomSyntax, SingleResultOp, ElementwiseInterface):
    """It may also forget or add static sizes. Its constructor needs `type`."""

    ONE_TYPE: ClassVar = True
    operand = operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        return shape_of(self.operand)

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        return converted(sizes.ints(self.operand), self.result.type)

    def evaluate(self, operand: Array) -> Array:
        return convert(operand, dtype_of(self.result))


class GetDimensionSize(SingleResultOp, SizeQueryInterface):
    SERVES_BROADCASTS: ClassVar = True
    operand = operand_def(TENSOR)
    dimension = properties.integer()

    def infer_shape(self) -> Shape:
        require_axes((self.dimension,), len(ranked_shape(self.operand)), "the dimension")
        return ()

    def infer_element(self) -> Attribute:
        return i32

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        dims = sizes.dims(self.operand) if rank_of(self.operand) else ()
        return dims[self.dimension :][:1] or None

    def evaluate(self, operand: Array) -> int:
        return operand.shape[self.dimension]

    def read_permuted(self, index: int, p: Permutation, build: Builder) -> None:
        self.dimension = p.index(self.dimension)


@define_op
class ReshapeOp(Reshape):
    name = "stablehlo.reshape"


@define_op
class TransposeOp(CustomSyntax, Transpose):
    name = "stablehlo.transpose"
    KEYWORDS: ClassVar = {"dims": "permutation"}


@define_op
class ReverseOp(CustomSyntax, Reverse):
    name = "stablehlo.reverse"
    KEYWORDS: ClassVar = {"dims": "dimensions"}
    ONE_TYPE: ClassVar = True


@define_op
class PadOp(CustomSyntax, Pad):
    name = "stablehlo.pad"
    KEYWORDS: ClassVar = {
        "low": "edge_padding_low",
        "high": "edge_padding_high",
        "interior": "interior_padding",
    }


@define_op
class SliceOp(CustomSyntax, Slice):
    """stablehlo.slice %0 [1:3, 0:8:2]"""

    name = "stablehlo.slice"
    BOUNDS: ClassVar = ("start_indices", "limit_indices", "strides")

    def print_head(self, printer: Printer) -> Collection[str]:
        super().print_head(printer)
        ranges = (
            f"{start}:{limit}" + (f":{stride}" if stride != 1 else "")
            for start, limit, stride in zip(*self.bounds, strict=True)
        )
        printer.print_string(f" [{', '.join(ranges)}]")
        return self.BOUNDS

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        def parse_range() -> Sequence[int]:
            start, _ = parser.parse_integer(), parser.parse_punctuation(":")
            limit, strided = parser.parse_integer(), parser.parse_optional_punctuation(":")
            return start, limit, parser.parse_integer() if strided else 1

        operand = parser.parse_unresolved_operand()
        ranges = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_range)
        return [operand], {key: [r[i] for r in ranges] for i, key in enumerate(cls.BOUNDS)}


@define_op
class ConcatenateOp(CustomSyntax, Concatenate):
    name = "stablehlo.concatenate"
    KEYWORDS: ClassVar = {"dim": "dimension"}


@define_op
class ConvertOp(Convert):
    name = "stablehlo.convert"


@define_op
class GetDimensionSizeOp(CustomSyntax, GetDimensionSize):
    name = "stablehlo.get_dimension_size"
    KEYWORDS: ClassVar = {"dim": "dimension"}
