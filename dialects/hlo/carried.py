"""Ops that networks have no use for, defined only for their syntax.

They declare no effects, so passes leave them alone. Those that StableHLO prints in the generic
form, such as the collectives, need no definition at all.
"""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from xdsl.dialects.builtin import TupleType
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def, var_operand_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_key, parse_operands
from conv_opt.ir import properties
from conv_opt.ir.op import define_op

_Head = tuple[list[UnresolvedOperand], dict[str, Any]]
_Types = tuple[Sequence[Attribute], Sequence[Attribute]]


class CarriedOp(CustomSyntax):
    def infer(self) -> Sequence[Attribute]:
        return self.result_types


class _OneResult(CarriedOp):
    output = result_def()


class _Source(_OneResult):
    ONE_TYPE: ClassVar = True


@define_op
class CreateTokenOp(_Source):
    name = "stablehlo.create_token"


@define_op
class PartitionIdOp(_Source):
    name = "stablehlo.partition_id"


@define_op
class ReplicaIdOp(_Source):
    name = "stablehlo.replica_id"


@define_op
class AfterAllOp(_Source):
    name = "stablehlo.after_all"
    inputs = var_operand_def()


@define_op
class SetDimensionSizeOp(_OneResult):
    name = "stablehlo.set_dimension_size"
    KEYWORDS: ClassVar = {"dim": "dimension"}
    operand = operand_def()
    size = operand_def()
    dimension = properties.integer()


@define_op
class CholeskyOp(_OneResult):
    """stablehlo.cholesky %0, lower = true"""

    name = "stablehlo.cholesky"
    ONE_TYPE: ClassVar = True
    a = operand_def()
    lower = properties.boolean(False)

    def print_head(self, printer: Printer) -> Collection[str]:
        super().print_head(printer)
        printer.print_string(", lower = true" if self.lower else "")
        return ("lower",)

    @classmethod
    def parse_head(cls, parser: Parser) -> _Head:
        operands = parse_operands(parser)
        if not parser.parse_optional_keyword("lower"):
            return operands, {}
        parser.parse_punctuation("=")
        return operands, {"lower": parser.parse_boolean()}


class _Einsum(_OneResult):
    """stablehlo.einsum %0, %1, config = "ab,bc->ac" : ..."""

    einsum_config = properties.string()

    def print_head(self, printer: Printer) -> Collection[str]:
        super().print_head(printer)
        printer.print_string(", config = ")
        printer.print_attribute(self.properties["einsum_config"])
        return ("einsum_config",)

    @classmethod
    def parse_head(cls, parser: Parser) -> _Head:
        operands = parse_operands(parser)
        parse_key(parser, "config")
        return operands, {"einsum_config": parser.parse_str_literal()}


@define_op
class EinsumOp(_Einsum):
    name = "stablehlo.einsum"
    lhs = operand_def()
    rhs = operand_def()


@define_op
class UnaryEinsumOp(_Einsum):
    name = "stablehlo.unary_einsum"
    operand = operand_def()


@define_op
class TupleOp(_OneResult):
    """stablehlo.tuple %0, %1 : tuple<tensor<f32>, tensor<i32>>"""

    name = "stablehlo.tuple"
    inputs = var_operand_def()

    def needs_generic_form(self) -> bool:
        return self.expand_types([self.output.type], 0)[0] != self.operand_types

    def print_types(self, printer: Printer) -> None:
        printer.print_attribute(self.output.type)

    @classmethod
    def expand_types(cls, types: list[Attribute], count: int) -> _Types:
        return (types[0].types.data if isinstance(types[0], TupleType) else ()), types


@define_op
class GetTupleElementOp(_OneResult):
    """stablehlo.get_tuple_element %0[1]"""

    name = "stablehlo.get_tuple_element"
    operand = operand_def()
    index = properties.integer(bits=32)

    def print_head(self, printer: Printer) -> Collection[str]:
        super().print_head(printer)
        printer.print_string(f"[{self.index}]")
        return ("index",)

    @classmethod
    def parse_head(cls, parser: Parser) -> _Head:
        operand = parser.parse_unresolved_operand()
        with parser.in_square_brackets():
            return [operand], {"index": parser.parse_integer(allow_boolean=False)}
