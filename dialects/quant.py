"""`!quant.uniform` types, which we carry and print as MLIR does, and never compute with."""

import re

from xdsl.ir import Data, Dialect, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from conv_opt.scalars import F64
from conv_opt.text.literals import spell_float


@irdl_attr_definition
class UniformType(Data[str], TypeAttribute):
    """`<i8<-127:127>:f32, 0.5:-1>`, or per axis `<i8:f32:0, {0.5:-1, 0.25}>`, in normal form."""

    name = "quant.uniform"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            text = _parse_storage(parser)
            parser.parse_punctuation(":")
            text += f":{parser.parse_type()}"
            per_axis = parser.parse_optional_punctuation(":")
            text += f":{parser.parse_integer()}" if per_axis else ""
            parser.parse_punctuation(",")
            if not per_axis:
                return f"{text}, {_parse_scale(parser)}"
            braces = parser.Delimiter.BRACES
            scales = parser.parse_comma_separated_list(braces, lambda: _parse_scale(parser))
            return f"{text}, {{{','.join(scales)}}}"

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


def _parse_storage(parser: AttrParser) -> str:
    """The range is left out where it is the type's whole range."""
    name = parser.parse_identifier()
    if not parser.parse_optional_punctuation("<"):
        return name
    low = parser.parse_integer()
    parser.parse_punctuation(":")
    high = parser.parse_integer()
    parser.parse_punctuation(">")
    span = 1 << int(bits[1]) if (bits := re.fullmatch(r"[su]?i?(\d\d?)", name)) else 0
    whole = (0, span - 1) if name[0] == "u" else (-span // 2, span // 2 - 1)
    return name if (low, high) == whole else f"{name}<{low}:{high}>"


def _parse_scale(parser: AttrParser) -> str:
    start = parser.pos
    number = parser.parse_number()
    # MLIR prints the bits of a float that is a large whole number.
    bits = isinstance(number, int) and parser.lexer.input.content.startswith("0x", start)
    scale = spell_float(int(number).to_bytes(8, "little") if bits else F64.pack(number), F64)
    zero_point = parser.parse_integer() if parser.parse_optional_punctuation(":") else 0
    return f"{scale}:{zero_point}" if zero_point else scale


QUANT = Dialect("quant", [], [UniformType])
