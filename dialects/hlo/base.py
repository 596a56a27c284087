"""The base of all HLO ops, and constants.

An op that MHLO has too keeps its behaviour in a class without a name, such as `Constant`. Each
dialect derives its own op from that.
"""

import re
from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from conv_opt.dialects.hlo.attributes import Ints
from conv_opt.dialects.hlo.syntax import CustomSyntax
from conv_opt.ir import op as ir
from conv_opt.ir import properties
from conv_opt.ir.compatibility import same_element
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.dense import DenseAttr, Elements, type_of_constant
from conv_opt.ir.op import Checks, PureOp, define_op
from conv_opt.ir.shapes import formatted, require
from conv_opt.ir.tensors import is_tensor, scalar_in
from conv_opt.lazy import Array
from conv_opt.rewrite.pattern import CanonicalizedBy
from conv_opt.text import literals

_BITS = re.compile(r"dense<(0x[0-9A-Fa-f]+)>")


class HloOp(PureOp):
    CHECKS: ClassVar = Checks.RESULTS
    traits = traits_def(CanonicalizedBy("conv_opt.dialects.hlo.canonicalization"))


class SingleResultOp(HloOp):
    output = result_def(TENSOR)


class Constant(ir.ConstantOp, CustomSyntax, SingleResultOp):
    value = properties.attribute()

    def infer(self) -> Sequence[Attribute]:
        type = type_of_constant(self.value)
        require(type and is_tensor(type), "attribute 'value' must be a constant tensor")
        return [type] if type else []

    def print(self, printer: Printer) -> None:
        if type_of_constant(self.value) != self.result.type:
            self._print_with_type(printer)
            return
        self.print_attributes(printer, ("value",))
        printer.print_string(" ")
        printer.print_attribute(self.value)

    def _print_with_type(self, printer: Printer) -> None:
        """stablehlo.constant() <{value = dense<3> : tensor<i8>}> : () -> tensor<!quant...>"""
        printer.print_string("() ")
        with printer.in_angle_brackets():
            printer.print_attr_dict(self.properties)
        self.print_attributes(printer, ("value",))
        printer.print_string(" : ")
        self.print_types(printer)

    @classmethod
    def _parse_with_type(cls, parser: Parser) -> Self:
        parser.parse_punctuation(")")
        entries: dict[str, Attribute] = {}
        if parser.parse_optional_punctuation("<"):
            entries = parser.parse_optional_attr_dict()
            parser.parse_punctuation(">", " after the properties")
        entries |= parser.parse_optional_attr_dict()
        parser.parse_punctuation(":", " and the op's type")
        return cls.assemble(parser, [], {}, entries)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if parser.parse_optional_punctuation("("):
            return cls._parse_with_type(parser)
        attributes, position = parser.parse_optional_attr_dict(), parser.pos
        value = parser.parse_attribute()
        if (type := type_of_constant(value)) is None:
            parser.raise_error("expected a constant with a type", position)
        # xDSL's own parser takes a float's bits, such as max pooling's -inf, for an integer.
        bits = _BITS.match(parser.lexer.input.content, position)
        if bits and not isinstance(value, DenseAttr) and (scalar := scalar_in(type)):
            value = DenseAttr(Elements(type, literals.read_element(bits[1], scalar)))
        return cls.create(result_types=[type], properties={"value": value}, attributes=attributes)


@define_op
class ConstantOp(Constant):
    name = "stablehlo.constant"

    def result_names(self) -> tuple[str, ...]:
        scalar = scalar_in(self.result)
        return ("c",) if scalar and scalar.kind not in ("float", "complex") else ("cst",)


def require_one_element(*values: SSAValue) -> None:
    alike = all(same_element(values[0], value) for value in values[1:])
    require(alike, "requires the same element type for all operands and results")


def require_axes(axes: Sequence[int], rank: int, what: str) -> None:
    fine = len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes)
    require(fine, f"has {what} {formatted(axes)}, which are not distinct axes of rank {rank}")


def require_per_axis(rank: int, what: str, *lists: Sequence[object]) -> None:
    require(all(len(values) == rank for values in lists), f"needs {what} for each of {rank} axes")


def ints_in(array: Array) -> Ints:
    return tuple(array.ravel().tolist())
