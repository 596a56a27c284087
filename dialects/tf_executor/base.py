"""The types of control edges, and what all ops of the dialect check."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Operation, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import VerifyException


@irdl_attr_definition
class ControlType(ParametrizedAttribute, TypeAttribute):
    """An edge without data: its user runs after its source."""

    name = "tf_executor.control"


@irdl_attr_definition
class TokenType(ParametrizedAttribute, TypeAttribute):
    """Ties together the two halves of a loop's back edge."""

    name = "tf_executor.token"


CONTROL = ControlType()


def is_control(value: SSAValue) -> bool:
    return type(value.type) is ControlType


def data_of(values: Sequence[SSAValue]) -> list[SSAValue]:
    return [value for value in values if not is_control(value)]


def check(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


class ExecutorOp(Operation):
    """Not declared in IRDL, whose checks would take longer than reading the graph does."""

    traits = traits_def()
    PARENT: ClassVar[str | None] = "tf_executor.graph"
    REGIONS: ClassVar[int] = 0
    PROPERTIES: ClassVar[frozenset[str]] = frozenset()

    def verify_(self) -> None:
        if self.PARENT and getattr(self.parent_op(), "name", None) != self.PARENT:
            raise VerifyException(f"expects parent op '{self.PARENT}'")
        if len(self.regions) != self.REGIONS or self.successors:
            raise VerifyException(f"requires {self.REGIONS} regions and no successors")
        if self.properties and (unknown := self.properties.keys() - self.PROPERTIES):
            raise VerifyException(f"has no property '{min(unknown)}'")
        self.check()

    def check(self) -> None:
        raise NotImplementedError

    def check_controls_come_last(self) -> None:
        data = data_of(self.operands)
        in_order = not any(map(is_control, self.operands[: len(data)]))
        check(in_order, "found non-control operand after control operand")


def parse_operands(parser: Parser) -> list[UnresolvedOperand]:
    """`%a, %b`, or nothing."""
    found = parser.parse_optional_undelimited_comma_separated_list(
        parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
    )
    return found or []


def parse_controls(parser: Parser) -> list[SSAValue]:
    """`(%a, %b)`, or nothing."""
    names = parser.parse_optional_comma_separated_list(
        parser.Delimiter.PAREN, parser.parse_unresolved_operand
    )
    return [parser.resolve_operand(name, CONTROL) for name in names or ()]
