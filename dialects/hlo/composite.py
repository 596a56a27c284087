"""A call that a back end may replace by a kernel of its own."""

from collections.abc import Collection
from typing import Any

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import prop_def, var_operand_def, var_result_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_operands
from conv_opt.ir import properties
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.op import CallOp, define_op
from conv_opt.ir.shapes import require


@define_op
class CompositeOp(CallOp, CustomSyntax):
    """stablehlo.composite "namespace.op" %0, %1 {decomposition = @f}"""

    name = "stablehlo.composite"
    inputs = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)
    decomposition = properties.symbol()
    composite_attributes = properties.attribute(None)
    version = properties.integer(0, bits=32)
    composite_name = prop_def(StringAttr, prop_name="name")

    def callee_name(self) -> str:
        return self.decomposition

    def check(self) -> None:
        require("." in self.composite_name.data, "needs a name with a namespace, as in 'my.op'")

    def print_head(self, printer: Printer) -> Collection[str]:
        printer.print_string(" ")
        printer.print_attribute(self.composite_name)
        super().print_head(printer)
        return ("name",)

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        name = StringAttr(parser.parse_str_literal())
        return parse_operands(parser), {"name": name}
