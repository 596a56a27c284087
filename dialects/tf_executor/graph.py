"""A graph, and the islands that hold its ops."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from conv_opt.diagnostics import op_name
from conv_opt.dialects.tf_executor.base import (
    CONTROL,
    ExecutorOp,
    check,
    data_of,
    is_control,
    parse_controls,
    parse_operands,
)
from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.wrapping import WrapperInterface


class _Terminator(ExecutorOp):
    traits = traits_def(IsTerminator())

    def check(self) -> None:
        check(not self.results, "requires zero results")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, names, operands = parser.pos, parse_operands(parser), ()
        if names:
            parser.parse_punctuation(":", " and the operands' types")
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
            operands = parser.resolve_operands(names, types, start)
        return cls.create(operands=operands, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        if self.operands:
            printer.print_string(" ")
            printer.print_list(self.operands, printer.print_ssa_value)
            printer.print_string(" : ")
            printer.print_list(self.operand_types, printer.print_attribute)
        printer.print_op_attributes(self.attributes)


class FetchOp(_Terminator):
    """The graph's results, and then control edges from what else must run."""

    name = "tf_executor.fetch"

    def check(self) -> None:
        super().check()
        self.check_controls_come_last()


class YieldOp(_Terminator):
    name = "tf_executor.yield"
    PARENT: ClassVar = "tf_executor.island"


class _Container(ExecutorOp):
    REGIONS: ClassVar = 1
    TERMINATOR: ClassVar[type[_Terminator]]

    @property
    def body(self) -> Block:
        return self.regions[0].block

    @property
    def terminator(self) -> Operation:
        assert (last := self.body.last_op) is not None
        return last

    def check_body(self) -> None:
        block = self.regions[0].first_block
        if block is None or block.next_block or block.args:
            check(False, "expects a single block without arguments")
        elif not isinstance(block.last_op, self.TERMINATOR):
            check(False, f"expects regions to end with '{self.TERMINATOR.name}'")

    @classmethod
    def parse_body(cls, parser: Parser) -> tuple[Region, Operation]:
        """With its terminator, which the text may leave out."""
        region = parser.parse_region()
        if not region.blocks:
            region.add_block(Block())
        block = region.blocks[-1]
        if not isinstance(last := block.last_op, cls.TERMINATOR):
            block.add_op(last := cls.TERMINATOR.create())
        return region, last

    def print_body(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.regions[0])
        printer.print_op_attributes(self.attributes)


class GraphOp(_Container):
    """Its nodes stand in an order that every edge follows, so they can be run as written."""

    name = "tf_executor.graph"
    PARENT: ClassVar = None
    TERMINATOR: ClassVar = FetchOp

    def check(self) -> None:
        self.check_body()
        check(not self.operands, "requires zero operands")
        for op in self.body.ops:
            if not isinstance(op, ExecutorOp) or isinstance(op, GraphOp):
                check(False, f"cannot hold '{op_name(op)}' directly: wrap it in an island")
        fetched = [value.type for value in data_of(self.terminator.operands)]
        check(all_compatible(fetched, self.result_types), "has results that it does not fetch")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        region, fetch = cls.parse_body(parser)
        return cls.create(
            result_types=[value.type for value in data_of(fetch.operands)],
            attributes=parser.parse_optional_attr_dict(),
            regions=[region],
        )

    def print(self, printer: Printer) -> None:
        self.print_body(printer)


class IslandOp(_Container, WrapperInterface):
    """A node: ops that run in order, once its control operands and their inputs are ready."""

    name = "tf_executor.island"
    TERMINATOR: ClassVar = YieldOp

    @classmethod
    def wrapping(cls, op: Operation, operands: Sequence[SSAValue] = ()) -> Self:
        end = YieldOp.create(operands=op.results, location=op.location)
        return cls.create(
            operands=operands,
            result_types=(*op.result_types, CONTROL),
            regions=[Region(Block([op, end]))],
            location=op.location,
        )

    def wrapped(self) -> Operation | None:
        block = self.regions[0].first_block
        if block is None or (op := block.first_op) is None or (end := op.next_op) is None:
            return None
        if end.next_op or self.attributes or end.attributes:
            return None
        if tuple(end.operands) != tuple(op.results):
            return None
        shared = op.location is end.location is self.location
        return op if shared or op.location == end.location == self.location else None

    def result_names(self) -> tuple[str, ...]:
        return ("outputs",) * (len(self.results) - 1) + ("control",)

    def check(self) -> None:
        self.check_body()
        check(all(map(is_control, self.operands)), "takes only control operands")
        yielded = self.terminator.operands
        check(not any(map(is_control, yielded)), "cannot yield a control edge")
        check(
            self.result_types == (*[value.type for value in yielded], CONTROL),
            "needs a result for each value that it yields, and then a control result",
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        controls = parse_controls(parser)
        if parser.parse_optional_keyword("wraps"):
            if not parser.lexer.input.content.startswith('"', parser.pos):
                parser.raise_error("expected an op in the generic form")
            island = cls.wrapping(parser.parse_operation(), controls)
        else:
            region, end = cls.parse_body(parser)
            types = (*end.operand_types, CONTROL)
            island = cls.create(operands=controls, result_types=types, regions=[region])
        island.attributes.update(parser.parse_optional_attr_dict())
        return island

    def print(self, printer: Printer) -> None:
        """The long form. Our own printer knows the short one."""
        if self.operands:
            printer.print_operands(self.operands)
        self.print_body(printer)
