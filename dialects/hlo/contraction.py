"""The general matrix product."""

from collections.abc import Collection
from typing import Any, cast

from xdsl.ir import Attribute
from xdsl.irdl import operand_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo.attributes import (
    DotAlgorithmAttr,
    DotAttr,
    Ints,
    PrecisionAttr,
    format_ints,
    parse_ints,
    record,
)
from conv_opt.dialects.hlo.base import SingleResultOp, require_axes
from conv_opt.dialects.hlo.convolution import precisions
from conv_opt.dialects.hlo.kernels import as_matrices, summing_dtype
from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_key, parse_operands
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.layers import LayerInterface, WeightAxes
from conv_opt.ir.layout import permute
from conv_opt.ir.op import define_op
from conv_opt.ir.scalars import scalar_of
from conv_opt.ir.shapes import Shape, Sizes, require
from conv_opt.ir.tensors import dtype_of, element_of, is_tensor, ranked_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.conversion import convert


@define_op
class DotGeneralOp(CustomSyntax, SingleResultOp, LayerInterface):
    """The result has the batch axes, the other axes of `lhs`, then the other axes of `rhs`.

    stablehlo.dot_general %0, %1, batching_dims = [0] x [0], contracting_dims = [2] x [1]
    """

    name = "stablehlo.dot_general"
    lhs = operand_def(TENSOR)
    rhs = operand_def(TENSOR)
    dot_dimension_numbers = record(DotAttr)
    precision_config = precisions(PrecisionAttr)
    algorithm = properties.attribute(None)

    def axes(self, side: int) -> tuple[Ints, Ints, Ints]:
        """The batch, free and contracted axes of `lhs` (side 0) or `rhs`."""
        batch, contracted = self.dot_dimension_numbers[side::2]
        rank = len(ranked_shape(self.operands[side]))
        require_axes(batch + contracted, rank, "the batching and contracting dimensions")
        return batch, tuple(a for a in range(rank) if a not in batch + contracted), contracted

    def _product_shape(self, *operands: Sizes) -> Sizes:
        left, right = ([permute(s, a) for a in self.axes(i)] for i, s in enumerate(operands))
        shapes.merge(left[2], right[2])
        return (*(shapes.merge(left[0], right[0]) or ()), *left[1], *right[1])

    def infer_shape(self) -> Shape:
        return self._product_shape(ranked_shape(self.lhs), ranked_shape(self.rhs))

    def infer_element(self) -> Attribute:
        return element_of(self.result if is_tensor(self.result) else self.lhs)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        (batch, rows, _), (_, columns, _) = self.axes(0), self.axes(1)
        return permute(sizes.dims(self.lhs), batch + rows) + permute(sizes.dims(self.rhs), columns)

    def layer_kind(self) -> str | None:
        batch, free, contracted = self.axes(1)
        if len(free) != 1 or len(contracted) != 1:
            return "einsum" if contracted else None
        return "batch_matmul" if batch else "matmul"

    def weight_axes(self, shape: tuple[int, ...], channels: int) -> WeightAxes:
        if not (free := self.axes(1)[1]):
            raise Declined("not folded: the layer's weights have no axis of output channels")
        return WeightAxes(free[-1])

    def contracted_axes(self) -> tuple[int, int] | None:
        left, right = self.axes(0)[2], self.axes(1)[2]
        return (left[0], right[0]) if len(left) == len(right) == 1 else None

    def work(self) -> int:
        inner = permute(ranked_shape(self.lhs), self.axes(0)[2])
        return shapes.count((*(self.infer_shape() or ()), *inner)) or 0

    def evaluate(self, lhs: Array, rhs: Array) -> Array:
        shape = cast(Ints, self._product_shape(lhs.shape, rhs.shape))
        factors = self._factors(lhs, rhs)
        left, right = (as_matrices(x, self.axes(side)) for side, x in enumerate(factors))
        return convert(np.matmul(left, right.swapaxes(1, 2)), dtype_of(self.result)).reshape(shape)

    def _factors(self, lhs: Array, rhs: Array) -> list[Array]:
        """The operands as the algorithm rounds them, in the type that they are summed in."""
        total = dtype_of(self.result)
        if isinstance(self.algorithm, DotAlgorithmAttr):
            algorithm = self.algorithm.data
            total = dtype_of(algorithm.accumulation_type)
            # Several products of components stand in for one in full precision.
            if algorithm.num_primitive_operations == 1:
                lhs = _rounded(lhs, algorithm.lhs_precision_type, total)
                rhs = _rounded(rhs, algorithm.rhs_precision_type, total)
        dtype = summing_dtype(total, lhs, rhs)
        return [x.astype(dtype, copy=False) for x in (lhs, rhs)]

    def check_foldable(self, *operands: Array) -> None:
        plain = "algorithm" not in self.properties
        require(plain, "has an algorithm, whose rounding depends on the device")

    def print_head(self, printer: Printer) -> Collection[str]:
        super().print_head(printer)
        numbers = list(map(format_ints, self.dot_dimension_numbers))
        if self.dot_dimension_numbers[0]:
            printer.print_string(f", batching_dims = {' x '.join(numbers[:2])}")
        printer.print_string(f", contracting_dims = {' x '.join(numbers[2:])}")
        if "precision_config" in self.properties:
            printer.print_string(f", precision = [{', '.join(self.precision_config)}]")
        shown = ["dot_dimension_numbers", "precision_config"]
        if isinstance(self.algorithm, DotAlgorithmAttr):
            printer.print_string(", algorithm = ")
            self.algorithm.print_parameter(printer)
            shown.append("algorithm")
        return shown

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        def parse_pair() -> tuple[Ints, Ints]:
            parser.parse_punctuation("=")
            left, _ = parse_ints(parser), parser.parse_keyword("x")
            return left, parse_ints(parser)

        operands, batch = parse_operands(parser), ((), ())
        if parser.parse_optional_keyword("batching_dims"):
            batch, _ = parse_pair(), parser.parse_punctuation(",")
        parser.parse_keyword("contracting_dims")
        properties: dict[str, Any] = {"dot_dimension_numbers": (*batch, *parse_pair())}
        more = parser.parse_optional_punctuation(",")
        if more and parser.parse_optional_keyword("precision"):
            parser.parse_punctuation("=")
            words = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: PrecisionAttr.parse_parameter(parser)
            )
            properties["precision_config"] = tuple(words)
            more = parser.parse_optional_punctuation(",")
        if more:
            parse_key(parser, "algorithm")
            properties["algorithm"] = DotAlgorithmAttr(DotAlgorithmAttr.parse_parameter(parser))
        return operands, properties


def _rounded(x: Array, precision: Attribute, total: "np.dtype[Any]") -> Array:
    """A type that NumPy lacks, such as tf32, rounds nothing."""
    scalar = scalar_of(precision)
    return (x.astype(scalar.dtype) if scalar else x).astype(summing_dtype(total))
