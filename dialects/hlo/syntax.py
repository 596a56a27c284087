"""The custom syntax that most StableHLO ops share.

stablehlo.pad %0, %1, low = [1], high = [0], interior = [0] {other attributes} : types
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

from xdsl.ir import Attribute, Region
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.dialects.hlo.attributes import Dimensions, Keyword, format_ints, parse_ints
from conv_opt.ir.op import TensorOp, declared_properties


class CustomSyntax(TensorOp):
    """An op with another syntax overrides `print_head` and `parse_head`, or the types' pair."""

    KEYWORDS: ClassVar[Mapping[str, str]] = {}
    """The properties that follow the operands, each under its keyword."""
    ONE_TYPE: ClassVar[bool] = False
    """Where the operands and the result have one type, it is written once."""

    def print(self, printer: Printer) -> None:
        self.print_attributes(printer, self.print_head(printer))
        printer.print_string(" : ")
        self.print_types(printer)

    def print_head(self, printer: Printer) -> Collection[str]:
        """Prints what precedes the attributes, and returns the properties that this shows."""
        separator = " "
        for operand in self.operands:
            printer.print_string(separator)
            printer.print_ssa_value(operand)
            separator = ", "
        for keyword, key in self.KEYWORDS.items():
            value: Any = getattr(self, key)
            text = value if isinstance(value, int | str) else format_ints(value)
            printer.print_string(f"{separator}{keyword} = {text}")
            separator = ", "
        return self.KEYWORDS.values()

    def print_attributes(self, printer: Printer, shown: Collection[str]) -> None:
        rest = {key: value for key, value in self.properties.items() if key not in shown}
        if rest or self.attributes:
            printer.print_op_attributes(self.attributes | rest)

    def print_types(self, printer: Printer) -> None:
        inputs, outputs = self.operand_types, self.result_types
        if self.ONE_TYPE and all(type is outputs[0] or type == outputs[0] for type in inputs):
            printer.print_attribute(outputs[0])
        else:
            printer.print_function_type(inputs, outputs)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, properties = cls.parse_head(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":", " and the op's types")
        return cls.assemble(parser, operands, properties, attributes)

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Any]]:
        """The operands, and the properties as Python values."""
        operands, properties = parse_operands(parser), dict[str, Any]()
        for keyword, key in cls.KEYWORDS.items():
            if properties:
                parser.parse_punctuation(",")
            parse_key(parser, keyword)
            properties[key] = _parse_value(parser, declared_properties(cls)[key])
        return operands, properties

    @classmethod
    def parse_types(
        cls, parser: Parser, count: int
    ) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        """The types of `count` operands and of the results."""
        inputs = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, parser.parse_type
        )
        if inputs is None:
            return cls.expand_types(parse_type_list(parser), count)
        return inputs, parse_result_types(parser)

    @classmethod
    def expand_types(
        cls, types: list[Attribute], count: int
    ) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        """What the short form of the types stands for."""
        return types * count, types

    @classmethod
    def assemble(
        cls,
        parser: Parser,
        operands: Sequence[UnresolvedOperand],
        properties: Mapping[str, Any],
        attributes: Mapping[str, Attribute],
        regions: Sequence[Region] = (),
    ) -> Self:
        """Parses the types, and makes the op."""
        position, fields = parser.pos, declared_properties(cls)
        inputs, outputs = cls.parse_types(parser, len(operands))
        entries = {
            k: fields[k].to_attribute(v) if k in fields else v for k, v in properties.items()
        }
        entries |= attributes
        declared = cls.get_irdl_definition().properties
        return cls.create(
            operands=parser.resolve_operands(operands, inputs, position),
            result_types=outputs,
            properties={key: value for key, value in entries.items() if key in declared},
            attributes={key: value for key, value in entries.items() if key not in declared},
            regions=regions,
        )


def _parse_value(parser: Parser, field: object) -> object:
    if isinstance(field, Keyword):
        return field.kind.parse_parameter(parser)
    return parse_ints(parser) if isinstance(field, Dimensions) else parser.parse_integer()


def parse_operands(parser: Parser) -> list[UnresolvedOperand]:
    """Also takes the comma after the last one."""
    operands: list[UnresolvedOperand] = []
    while operand := parser.parse_optional_unresolved_operand():
        operands.append(operand)
        if not parser.parse_optional_punctuation(","):
            break
    return operands


def parse_key(parser: Parser, keyword: str) -> None:
    parser.parse_keyword(keyword)
    parser.parse_punctuation("=")


def parse_result_types(parser: Parser) -> Sequence[Attribute]:
    """`-> a` or `-> (a, b)`"""
    parser.parse_punctuation("->")
    types = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if types is None else types


def parse_arguments(parser: Parser) -> list[Parser.Argument]:
    """`(%a: type, %b: type loc(...))`"""

    def parse_argument() -> Parser.Argument:
        argument = parser.parse_argument()
        argument.location = parser.parse_optional_location()
        return argument

    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_argument)


def parse_type_list(parser: Parser) -> list[Attribute]:
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
