"""TensorFlow 1's control flow: nodes that route tensors. They are only read and printed."""

from collections.abc import Sequence
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import BoolAttr, FunctionType, IntegerAttr, StringAttr, i1, i32, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from conv_opt.dialects.tf_executor.base import (
    CONTROL,
    ExecutorOp,
    TokenType,
    check,
    data_of,
    is_control,
    parse_operands,
)
from conv_opt.ir.tensors import tensor_type

_PREDICATE = tensor_type((), i1)
_INDEX = tensor_type((), i32)
_TOKEN = TokenType()
_PARALLEL_ITERATIONS = 10

Types = list[Attribute]
Head = tuple[list[UnresolvedOperand], dict[str, Attribute]]


class RoutingOp(ExecutorOp):
    """%results = name %operands, %controls : type {attributes}

    One type stands for all where the others follow from it. Otherwise the whole signature is there.
    """

    RESULTS: ClassVar[tuple[str, ...]] = ("output", "control")
    OPERANDS: ClassVar[int] = 1
    """Those that are no control edges."""

    @classmethod
    def signature(cls, type: Attribute, head: Head) -> tuple[Types, Types]:
        """What one type stands for, without control operands."""
        return [type], [type, CONTROL]

    def result_names(self) -> tuple[str, ...]:
        return self.RESULTS

    def check(self) -> None:
        self.check_controls_come_last()
        self.check_operands(len(data_of(self.operands)))
        check(len(self.results) == len(self.result_names()), "has the wrong number of results")
        check(all(map(is_control, self.results[-1:])), "needs a control result last")

    def check_operands(self, count: int) -> None:
        check(count == self.OPERANDS, f"needs {self.OPERANDS} operands besides control edges")

    @classmethod
    def parse_head(cls, parser: Parser) -> Head:
        """The operands and properties, which stand before the colon."""
        return parse_operands(parser), {}

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        names, properties = head = cls.parse_head(parser)
        parser.parse_punctuation(":", " and a type")
        if isinstance(type := parser.parse_type(), FunctionType):
            inputs, outputs = list(type.inputs), list(type.outputs)
        else:
            inputs, outputs = cls.signature(type, head)
        inputs += [CONTROL] * (len(names) - len(inputs))
        return cls.create(
            operands=parser.resolve_operands(names, inputs, start),
            result_types=outputs,
            properties=properties,
            attributes=parser.parse_optional_attr_dict(),
        )

    def print_head(self, printer: Printer) -> None:
        _print_values(printer, self.operands)

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        printer.print_string(" : ")
        if (type := self._short_type()) is not None:
            printer.print_attribute(type)
        else:
            printer.print_function_type(self.operand_types, self.result_types)
        printer.print_op_attributes(self.attributes)

    def _short_type(self) -> Attribute | None:
        inputs = [value.type for value in data_of(self.operands)]
        type = self.result_types[0] if self.results else inputs[-1]
        head = cast(Head, (list(self.operands), self.properties))
        short = self.signature(type, head) == (inputs, list(self.result_types))
        return type if short and not isinstance(type, FunctionType) else None


def _print_values(printer: Printer, values: Sequence[SSAValue]) -> None:
    if values:
        printer.print_string(" ")
        printer.print_list(values, printer.print_ssa_value)


def _integer(attribute: Attribute | None) -> int | None:
    return attribute.value.data if isinstance(attribute, IntegerAttr) else None


class SwitchOp(RoutingOp):
    name = "tf_executor.Switch"
    RESULTS: ClassVar = ("falseOutput", "trueOutput", "control")
    OPERANDS: ClassVar = 2

    @classmethod
    def signature(cls, type: Attribute, head: Head) -> tuple[Types, Types]:
        return [type, _PREDICATE], [type, type, CONTROL]


class SwitchNOp(RoutingOp):
    name = "tf_executor._SwitchN"
    OPERANDS: ClassVar = 2
    PROPERTIES: ClassVar = frozenset({"num_outs"})
    MAX_OUTPUTS: ClassVar = 1 << 16

    @classmethod
    def signature(cls, type: Attribute, head: Head) -> tuple[Types, Types]:
        return [type, _INDEX], [*[type] * (_integer(head[1]["num_outs"]) or 0), CONTROL]

    def result_names(self) -> tuple[str, ...]:
        return ("outputs",) * (len(self.results) - 1) + ("control",)

    def check(self) -> None:
        super().check()
        count = _integer(self.properties.get("num_outs"))
        check(count == len(self.results) - 1, "needs 'num_outs' results besides the control")

    @classmethod
    def parse_head(cls, parser: Parser) -> Head:
        names = parse_operands(parser)
        parser.parse_keyword("of")
        if (count := parser.parse_integer(allow_negative=False)) > cls.MAX_OUTPUTS:
            parser.raise_error(f"a switch is limited to {cls.MAX_OUTPUTS} results")
        if parser.parse_optional_punctuation("("):
            names += parse_operands(parser)
            parser.parse_punctuation(")")
        return names, {"num_outs": IntegerAttr(count, i64)}

    def print_head(self, printer: Printer) -> None:
        _print_values(printer, self.operands[:2])
        printer.print_string(f" of {len(self.results) - 1}")
        if controls := self.operands[2:]:
            printer.print_string(" ")
            printer.print_operands(controls)


class MergeOp(RoutingOp):
    name = "tf_executor.Merge"
    RESULTS: ClassVar = ("output", "value_index", "control")

    @classmethod
    def signature(cls, type: Attribute, head: Head) -> tuple[Types, Types]:
        return [type, type], [type, _INDEX, CONTROL]

    def check_operands(self, count: int) -> None:
        check(count, "expects at least one non-control input")


class EnterOp(RoutingOp):
    name = "tf_executor.Enter"
    PROPERTIES: ClassVar = frozenset({"frame_name", "is_constant", "parallel_iterations"})

    def check(self) -> None:
        super().check()
        check(isinstance(self.properties.get("frame_name"), StringAttr), "needs a 'frame_name'")
        for key in self.properties.keys() - {"frame_name"}:
            check(_integer(self.properties[key]) is not None, f"needs an integer as '{key}'")

    @classmethod
    def parse_head(cls, parser: Parser) -> Head:
        names, count = parse_operands(parser), _PARALLEL_ITERATIONS
        parser.parse_keyword("frame")
        frame = parser.parse_str_literal()
        if parser.parse_optional_keyword("parallel_iterations"):
            count = parser.parse_integer()
        return names, {
            "frame_name": StringAttr(frame),
            "is_constant": BoolAttr.from_bool(bool(parser.parse_optional_keyword("constant"))),
            "parallel_iterations": IntegerAttr(count, i64),
        }

    def print_head(self, printer: Printer) -> None:
        super().print_head(printer)
        printer.print_string(" frame ")
        printer.print_attribute(self.properties["frame_name"])
        count = _integer(self.properties.get("parallel_iterations"))
        if count not in (None, _PARALLEL_ITERATIONS):
            printer.print_string(f" parallel_iterations {count}")
        if _integer(self.properties.get("is_constant")):
            printer.print_string(" constant ")


class ExitOp(RoutingOp):
    name = "tf_executor.Exit"


class LoopCondOp(RoutingOp):
    name = "tf_executor.LoopCond"


class NextIterationSourceOp(RoutingOp):
    name = "tf_executor.NextIteration.Source"
    RESULTS: ClassVar = ("output", "token", "control")
    OPERANDS: ClassVar = 0

    @classmethod
    def signature(cls, type: Attribute, head: Head) -> tuple[Types, Types]:
        return [], [type, _TOKEN, CONTROL]

    @property
    def token(self) -> SSAValue:
        return self.results[1]


class NextIterationSinkOp(RoutingOp):
    name = "tf_executor.NextIteration.Sink"
    RESULTS: ClassVar = ()
    OPERANDS: ClassVar = 2

    @classmethod
    def signature(cls, type: Attribute, head: Head) -> tuple[Types, Types]:
        return [_TOKEN, type], []

    @classmethod
    def parse_head(cls, parser: Parser) -> Head:
        with parser.in_square_brackets():
            token = parser.parse_unresolved_operand()
        return [token, *parse_operands(parser)], {}

    def print_head(self, printer: Printer) -> None:
        with printer.in_square_brackets():
            printer.print_ssa_value(self.operands[0])
        _print_values(printer, self.operands[1:])


class ControlTriggerOp(ExecutorOp):
    """Joins control edges, even those from a branch that was not taken."""

    name = "tf_executor.ControlTrigger"

    def check(self) -> None:
        check(not data_of(self.operands), "takes only control operands")
        check(self.result_types == (CONTROL,), "needs one control result")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        # Without operands, the next line's results would pass for some.
        before = parser.lexer.input.content[max(parser.pos - 200, 0) : parser.pos]
        names = [] if before.rstrip(" \t").endswith("\n") else parse_operands(parser)
        return cls.create(
            operands=[parser.resolve_operand(name, CONTROL) for name in names],
            result_types=[CONTROL],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)


ROUTING_OPS = (
    SwitchOp, SwitchNOp, MergeOp, EnterOp, ExitOp, LoopCondOp, NextIterationSourceOp,
    NextIterationSinkOp, ControlTriggerOp,
)  # fmt: skip
