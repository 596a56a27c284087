"""Ops that keep a back end from computing more exactly, or in another order, than was written."""

import re
from collections.abc import Collection, Sequence
from importlib import import_module
from typing import Any, ClassVar, Self

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, var_operand_def, var_result_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.dialects.hlo.elementwise import UnaryOp
from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_key, parse_operands, parse_type_list
from conv_opt.ir import properties
from conv_opt.ir.constraints import FLOAT
from conv_opt.ir.op import Checks, define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of
from conv_opt.lazy import Array, np


@define_op
class ReducePrecisionOp(UnaryOp):
    """stablehlo.reduce_precision %0, format = e5m10"""

    name = "stablehlo.reduce_precision"
    operand = operand_def(FLOAT)
    exponent_bits = properties.integer(bits=32)
    mantissa_bits = properties.integer(bits=32)

    def check(self) -> None:
        fine = self.exponent_bits > 0 and self.mantissa_bits >= 0
        require(fine, "needs an exponent bit, and no negative number of mantissa bits")

    def compute(self, x: Array) -> Array:
        """Rounds the bits to even. A narrower exponent has no subnormal numbers."""
        stored = import_module("ml_dtypes").finfo(dtype_of(self.operand))
        require(stored.bits >= 16, "its elements have under 16 bits")
        rounded = x.astype(stored.dtype)
        if (dropped := stored.nmant - self.mantissa_bits) > 0:
            bits = rounded.view(f"uint{stored.bits}")
            bits = bits + ((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1)
            rounded = np.asarray(bits >> dropped << dropped).view(stored.dtype)
        y = rounded.astype(np.float64)
        if self.exponent_bits < stored.nexp:
            bias = (1 << (self.exponent_bits - 1)) - 1
            y = np.where(abs(y) >= 2.0 ** (bias + 1), np.copysign(np.inf, y), y)
            y = np.where(abs(y) < 2.0 ** (1 - bias), np.copysign(0.0, y), y)
        return np.where(x != x, x if self.mantissa_bits else np.inf, y)

    def check_foldable(self, *operands: Array) -> None:
        require(not np.isnan(operands[0].astype(np.float64)).any(), "rounds a NaN")

    def print_head(self, printer: Printer) -> Collection[str]:
        super().print_head(printer)
        printer.print_string(f", format = e{self.exponent_bits}m{self.mantissa_bits}")
        return ("exponent_bits", "mantissa_bits")

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        operands = parse_operands(parser)
        parse_key(parser, "format")
        position = parser.pos
        if not (bits := re.fullmatch(r"e(\d{1,9})m(\d{1,9})", parser.parse_identifier())):
            parser.raise_error("expected a format such as e5m10", position)
        return operands, {"exponent_bits": int(bits[1]), "mantissa_bits": int(bits[2])}


@define_op
class OptimizationBarrierOp(CustomSyntax):
    """Gives its operands back. It declares no effects, so nothing folds, merges or moves it."""

    name = "stablehlo.optimization_barrier"
    CHECKS: ClassVar = Checks.RESULTS
    inputs = var_operand_def()
    outputs = var_result_def()

    def infer(self) -> Sequence[Attribute]:
        return self.operand_types

    def evaluate(self, *operands: Array) -> list[Array]:
        return list(operands)

    def needs_generic_form(self) -> bool:
        return self.operand_types != self.result_types

    def print(self, printer: Printer) -> None:
        self.print_attributes(printer, ())
        self.print_head(printer)
        printer.print_string(" : " if self.inputs else "()")
        printer.print_list(self.operand_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        if parser.parse_optional_punctuation("("):
            parser.parse_punctuation(")")
            return cls.create(attributes=attributes)
        operands = parse_operands(parser)
        parser.parse_punctuation(":", " and the op's types")
        return cls.assemble(parser, operands, {}, attributes)

    @classmethod
    def parse_types(
        cls, parser: Parser, count: int
    ) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        types = parse_type_list(parser)
        return types, types
