"""The op of MLIR's `tensor` dialect that IREE takes in place of `stablehlo.dynamic_reshape`."""

from collections.abc import Collection
from typing import Any

from xdsl.ir import Dialect
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.dialects.hlo.dynamic import DynamicReshape
from conv_opt.dialects.hlo.factory import HloFactory
from conv_opt.ir.op import define_op


@define_op
class ReshapeOp(DynamicReshape):
    """tensor.reshape %0(%shape)"""

    name = "tensor.reshape"

    def print_head(self, printer: Printer) -> Collection[str]:
        printer.print_string(" ")
        printer.print_ssa_value(self.operand)
        printer.print_operands([self.output_shape])
        return ()

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        source = parser.parse_unresolved_operand()
        with parser.in_parens():
            return [source, parser.parse_unresolved_operand()], {}


TENSOR = Dialect("tensor", [ReshapeOp], [], [HloFactory("stablehlo")])
