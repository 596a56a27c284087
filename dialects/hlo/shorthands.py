"""The older, simpler forms of `broadcast_in_dim` and `dot_general`."""

from collections.abc import Collection
from typing import Any, ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.dialects.hlo.attributes import Dimensions, PrecisionAttr
from conv_opt.dialects.hlo.base import SingleResultOp
from conv_opt.dialects.hlo.convolution import precisions
from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_operands
from conv_opt.ir import shapes
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import dtype_of, element_of, is_tensor, ranked_shape
from conv_opt.lazy import Array, np


@define_op
class BroadcastOp(CustomSyntax, SingleResultOp):
    """Adds leading axes."""

    name = "stablehlo.broadcast"
    KEYWORDS: ClassVar = {"sizes": "broadcast_sizes"}
    operand = operand_def(TENSOR)
    broadcast_sizes = Dimensions()

    def infer_shape(self) -> Shape:
        require(min(self.broadcast_sizes, default=0) >= 0, "has a negative size")
        return (*self.broadcast_sizes, *ranked_shape(self.operand))

    def evaluate(self, x: Array) -> Array:
        return np.broadcast_to(x, (*self.broadcast_sizes, *x.shape))


@define_op
class DotOp(CustomSyntax, SingleResultOp):
    """The product of vectors or matrices."""

    name = "stablehlo.dot"
    lhs = operand_def(TENSOR)
    rhs = operand_def(TENSOR)
    precision_config = precisions(PrecisionAttr)

    def infer_element(self) -> Attribute:
        """The result may be wider than the operands."""
        return element_of(self.result if is_tensor(self.result) else self.lhs)

    def infer_shape(self) -> Shape:
        left, right = ranked_shape(self.lhs), ranked_shape(self.rhs)
        require({len(left), len(right)} <= {1, 2}, "needs vectors or matrices")
        require(shapes.compatible(left[-1:], right[:1]), "contracts axes of different sizes")
        return (*left[:-1], *right[1:])

    def work(self) -> int:
        return (shapes.count(ranked_shape(self.lhs)) or 0) * (
            shapes.count(ranked_shape(self.rhs)[1:]) or 0
        )

    def evaluate(self, lhs: Array, rhs: Array) -> Array:
        wide = np.result_type(lhs, rhs, dtype_of(self.result))
        return lhs.astype(wide) @ rhs.astype(wide)

    def print_head(self, printer: Printer) -> Collection[str]:
        super().print_head(printer)
        if "precision_config" in self.properties:
            printer.print_string(f", precision = [{', '.join(self.precision_config)}]")
        return ("precision_config",)

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        operands = parse_operands(parser)
        if not parser.parse_optional_keyword("precision"):
            return operands, {}
        parser.parse_punctuation("=")
        words = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: PrecisionAttr.parse_parameter(parser)
        )
        return operands, {"precision_config": tuple(words)}
