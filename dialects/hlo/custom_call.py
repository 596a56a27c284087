"""A call of code that only the back end has."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute
from xdsl.irdl import var_operand_def, var_result_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_operands
from conv_opt.ir import properties
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import require
from conv_opt.lazy import Array
from conv_opt.text import literals


@define_op
class CustomCallOp(CustomSyntax):
    """stablehlo.custom_call @target(%0, %1) {has_side_effect = true}

    It declares no effects, so it is never dropped, merged or moved.
    """

    name = "stablehlo.custom_call"
    inputs = var_operand_def()
    outputs = var_result_def()
    call_target_name = properties.string()
    has_side_effect = properties.boolean(False)
    api_version = properties.attribute(None)
    backend_config = properties.attribute(None)
    called_computations = properties.attribute(None)
    operand_layouts = properties.attribute(None)
    result_layouts = properties.attribute(None)
    result_tilings = properties.attribute(None)
    output_operand_aliases = properties.attribute(None)

    def infer(self) -> Sequence[Attribute]:
        return self.result_types

    def evaluate(self, *operands: Array) -> list[Array]:
        """`jax.export` checks symbolic sizes with a condition, and the sizes for its message."""
        known = self.call_target_name == "shape_assertion" and operands
        require(known, f"only the back end has @{self.call_target_name}")
        condition, *sizes = operands
        if not condition.all():
            message = self.attributes.get("error_message")
            text = message.data if isinstance(message, StringAttr) else "a shape assertion fails"
            values = {f"{{{index}}}": str(size) for index, size in enumerate(sizes)}
            raise ValueError(re.sub(r"\{\d+\}", lambda m: values.get(m[0], m[0]), text))
        return []

    def print_head(self, printer: Printer) -> Collection[str]:
        printer.print_string(f" @{literals.name_or_string(self.call_target_name)}")
        with printer.in_parens():
            printer.print_list(self.inputs, printer.print_ssa_value)
        return ("call_target_name",)

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        target = parser.parse_symbol_name()
        with parser.in_parens():
            return parse_operands(parser), {"call_target_name": target}
