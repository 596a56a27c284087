"""Loops and branches. Their regions may use the values that are defined around them."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    operand_def,
    region_def,
    traits_def,
    var_operand_def,
    var_region_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import RecursiveMemoryEffect

from conv_opt.dialects.hlo.regions import returned_types
from conv_opt.dialects.hlo.syntax import parse_type_list
from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.constraints import BOOL, INT32
from conv_opt.ir.control_flow import BranchInterface, LoopInterface
from conv_opt.ir.op import Checks, TensorOp, define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import rank_of, tensor_type
from conv_opt.lazy import Array
from conv_opt.rewrite.pattern import CanonicalizedBy
from conv_opt.text.attribute_printer import AttributePrinter

_TRAITS = (RecursiveMemoryEffect(), CanonicalizedBy("conv_opt.rewrite.control_flow"))


@define_op
class WhileOp(TensorOp, LoopInterface):
    """stablehlo.while(%iterArg = %0) : tensor<i32> cond {...} do {...}"""

    name = "stablehlo.while"
    CHECKS: ClassVar = Checks.RESULTS
    ARGUMENT_NAME: ClassVar = "iterArg"
    inputs = var_operand_def()
    outputs = var_result_def()
    cond = region_def()
    body = region_def()
    traits = traits_def(*_TRAITS)

    def infer(self) -> Sequence[Attribute]:
        return self.operand_types

    def check(self) -> None:
        condition, carried = returned_types(self.cond), returned_types(self.body)
        fine = all_compatible(condition, [tensor_type((), i1)])
        require(fine, "needs a condition that returns a tensor<i1>")
        for region in self.regions:
            fine = all_compatible(region.block.arg_types, self.operand_types)
            require(fine, "needs regions that take the types of its operands")
        fine = all_compatible(carried, self.operand_types)
        require(fine, "needs a body that returns the types of its operands")

    def needs_generic_form(self) -> bool:
        """The custom syntax has room for only one type per variable."""
        others = (self.result_types, *(region.block.arg_types for region in self.regions))
        return any(types != self.operand_types for types in others)

    def print(self, printer: Printer) -> None:
        def print_variable(index: int) -> None:
            printer.print_ssa_value(self.cond.block.args[index])
            printer.print_string(" = ")
            printer.print_ssa_value(self.inputs[index])

        with printer.in_parens():
            printer.print_list(range(len(self.inputs)), print_variable)
        if self.inputs:
            printer.print_string(" : ")
            printer.print_list(self.operand_types, printer.print_attribute)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string("\ncond ")
        printer.print_region(self.cond, print_entry_block_args=False)
        printer.print_string(" do ")
        self._print_body(printer)

    def _print_body(self, printer: Printer) -> None:
        """Both regions must call the variables by one name, but xDSL's printer names each anew."""
        if isinstance(printer, AttributePrinter):
            printer.print_region(self.body, print_entry_block_args=False)
            return
        values = dict[SSAValue, SSAValue](
            zip(self.body.block.args, self.cond.block.args, strict=True)
        )
        copy = Region(Block([op.clone(values) for op in self.body.block.ops]))
        printer.print_region(copy)
        copy.drop_all_references()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_variable() -> tuple[Parser.UnresolvedArgument, UnresolvedOperand]:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            return argument, parser.parse_unresolved_operand()

        pairs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_variable)
        position = parser.pos
        types = parse_type_list(parser) if pairs and parser.parse_punctuation(":") else []
        operands = parser.resolve_operands([operand for _, operand in pairs], types, position)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        arguments = [name.resolve(type) for (name, _), type in zip(pairs, types, strict=True)]
        regions: list[Region] = []
        for keyword in ("cond", "do"):
            parser.parse_keyword(keyword)
            regions.append(parser.parse_region(arguments))
        return cls.create(
            operands=operands,
            result_types=types,
            attributes=dict(attributes.data) if attributes else {},
            regions=regions,
        )


class _Branching(TensorOp, BranchInterface):
    outputs = var_result_def()
    traits = traits_def(*_TRAITS)

    def infer(self) -> Sequence[Attribute]:
        """A branch may know sizes that another does not, so declared types stay."""
        require(self.regions, "needs a branch")
        return self.result_types or returned_types(self.regions[0])

    def _first_types(self, given: Attribute | Sequence[Attribute] | None) -> Sequence[Attribute]:
        return [] if given is None else super()._first_types(given)

    def check(self) -> None:
        require(rank_of(self.operands[0]) == 0, "needs a scalar to choose a branch with")
        require(self.regions, "needs a branch")
        for region in self.regions:
            fine = all_compatible(returned_types(region), self.result_types)
            require(fine, "needs branches that return the types of its results")
            require(not region.block.args, "needs branches without arguments")


@define_op
class IfOp(_Branching):
    name = "stablehlo.if"
    pred = operand_def(BOOL)
    true_branch = region_def()
    false_branch = region_def()

    def choose(self, selector: Array) -> int:
        return 0 if selector.item() else 1


@define_op
class CaseOp(_Branching):
    """An index that is out of range, on either side, chooses the last branch."""

    name = "stablehlo.case"
    index = operand_def(INT32)
    branches = var_region_def()

    def choose(self, selector: Array) -> int:
        index = int(selector.item())
        return index if 0 <= index < len(self.regions) else len(self.regions) - 1
