"""The `sdy` dialect, in which JAX says how tensors are sharded. It is carried, and never read."""

from collections.abc import Collection
from typing import Any, ClassVar, Self

from xdsl.ir import Attribute, Dialect
from xdsl.irdl import (
    operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove

from conv_opt.dialects.hlo import regions
from conv_opt.dialects.hlo.carried import CarriedOp
from conv_opt.dialects.hlo.syntax import parse_arguments, parse_key, parse_operands
from conv_opt.ir import properties
from conv_opt.ir.dense import VerbatimAttr
from conv_opt.ir.op import define_op, ops_in
from conv_opt.ir.properties import Property, expect
from conv_opt.lazy import Array
from conv_opt.text import literals

_PUNCTUATION: tuple[Any, ...] = (*"<[{(", *">]})", *",=?:")


def _parse_bracketed(parser: Parser) -> str:
    """`<@mesh, [{"x"}, {}]>`, which has spaces only after its commas."""
    words, depth = list[str](), 0
    while depth > 0 or not words:
        if word := next(filter(None, map(parser.parse_optional_punctuation, _PUNCTUATION)), None):
            depth += (word in "<[{(") - (word in ">]})")
            words.append(", " if word == "," else word)
        elif (text := parser.parse_optional_str_literal()) is not None:
            words.append(literals.quote(text))
        elif symbol := parser.parse_optional_symbol_name():
            words.append(f"@{literals.name_or_string(symbol.data)}")
        elif (number := parser.parse_optional_integer(allow_boolean=False)) is not None:
            words.append(str(number))
        else:
            words.append(parser.parse_identifier())
    return "".join(words)


def _stripped(prefix: str, suffix: str = "") -> Property[str]:
    """An attribute that the custom syntax writes without its name."""

    def decode(attribute: Attribute) -> str:
        text, type = expect(attribute, VerbatimAttr).data
        inner = text.removeprefix(prefix).removesuffix(suffix)
        if type is not None or text != prefix + inner + suffix or inner[:1] not in ("<", "[", "{"):
            raise TypeError(f"expected {prefix}")
        return inner

    def encode(text: str) -> Attribute:
        return VerbatimAttr((prefix + text + suffix, None))

    return Property(f"{prefix}{suffix} attribute", decode, encode)


@define_op
class MeshOp(CarriedOp):
    """sdy.mesh @mesh = <["x"=2]>"""

    name = "sdy.mesh"
    sym_name = properties.string()
    mesh = _stripped("#sdy.mesh")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" @{literals.name_or_string(self.sym_name)} = {self.mesh}")
        self.print_attributes(printer, self.properties)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name()
        parser.parse_punctuation("=")
        op = cls(type=(), sym_name=name, mesh=_parse_bracketed(parser))
        op.attributes.update(parser.parse_optional_attr_dict())
        return op


class _Sharding(CarriedOp):
    """sdy.reshard %0 <@mesh, [{"x"}]> : tensor<8xf32>"""

    ONE_TYPE: ClassVar = True
    input = operand_def()
    output = result_def()
    sharding = _stripped("#sdy.sharding")

    def evaluate(self, x: Array) -> Array:
        return x

    def print_head(self, printer: Printer) -> Collection[str]:
        super().print_head(printer)
        printer.print_string(f" {self.sharding}")
        return ("sharding",)

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        return [parser.parse_unresolved_operand()], {"sharding": _parse_bracketed(parser)}


@define_op
class ShardingConstraintOp(_Sharding):
    name = "sdy.sharding_constraint"


@define_op
class ReshardOp(_Sharding):
    name = "sdy.reshard"


@define_op
class ManualComputationOp(CarriedOp):
    """The body of a `shard_map`, which each device runs on its own part."""

    name = "sdy.manual_computation"
    inputs = var_operand_def()
    outputs = var_result_def()
    body = region_def("single_block")
    in_shardings = _stripped("#sdy.sharding_per_value<", ">")
    out_shardings = _stripped("#sdy.sharding_per_value<", ">")
    manual_axes = _stripped("#sdy<manual_axes", ">")
    traits = traits_def(IsolatedFromAbove())

    def print(self, printer: Printer) -> None:
        printer.print_operands(self.operands)
        for key in _MANUAL:
            printer.print_string(f" {key}={getattr(self, key)}")
        printer.print_string(" (")
        printer.print_list(self.body.block.args, printer.print_block_argument)
        printer.print_string(") ")
        printer.print_region(self.body, print_entry_block_args=False)
        self.print_attributes(printer, _MANUAL)
        printer.print_string(" : ")
        self.print_types(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            operands = parse_operands(parser)
        settings: dict[str, str] = {}
        for key in _MANUAL:
            parse_key(parser, key)
            settings[key] = _parse_bracketed(parser)
        arguments = parse_arguments(parser)
        body, attributes = parser.parse_region(arguments), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":", " and the op's types")
        return cls.assemble(parser, operands, settings, attributes, [body])


_MANUAL = ("in_shardings", "out_shardings", "manual_axes")


@define_op
class ReturnOp(regions.Return):
    name = "sdy.return"


SDY = Dialect("sdy", ops_in(globals()), [])
