"""The regions in which reductions and scatters combine scalars."""

import operator
from collections.abc import Sequence
from typing import Any, Self, cast

from xdsl.dialects.builtin import AnyFloat, ComplexType, IntegerType, i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoMemoryEffect, ReturnLike

from conv_opt.dialects.hlo import elementwise
from conv_opt.dialects.hlo.base import ConstantOp, require_one_element
from conv_opt.dialects.hlo.movement import ConvertOp
from conv_opt.dialects.hlo.syntax import CustomSyntax, parse_operands, parse_type_list
from conv_opt.dialects.quant import UniformType
from conv_opt.ir.constants import is_constant
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of, element_of, rank_of, tensor_type
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import evaluate_op

_NOT_ASSOCIATIVE = (
    elementwise.DivideOp,
    elementwise.PowerOp,
    elementwise.RemainderOp,
    elementwise.SubtractOp,
)


class Return(CustomSyntax):
    values = var_operand_def()
    traits = traits_def(IsTerminator(), ReturnLike(), NoMemoryEffect())

    def infer(self) -> Sequence[Attribute]:
        return []

    def print(self, printer: Printer) -> None:
        self.print_attributes(printer, self.print_head(printer))
        if self.values:
            printer.print_string(" : ")
            printer.print_list(self.operand_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names, attributes = parse_operands(parser), parser.parse_optional_attr_dict()
        position = parser.pos
        types = parse_type_list(parser) if names and parser.parse_punctuation(":") else []
        operands = parser.resolve_operands(names, types, position)
        return cls.create(operands=operands, attributes=attributes)


@define_op
class ReturnOp(Return):
    name = "stablehlo.return"


def body_applying(
    op_class: type[elementwise.ElementwiseOp], element: Attribute, **properties: Any
) -> Region:
    """A region that gives the op's result on two scalars."""
    block = Block(arg_types=[tensor_type((), element)] * 2)
    op = op_class(*block.args, **properties)
    block.add_ops([op, ReturnOp(op.result)])
    return Region(block)


def returned_types(body: Region) -> Sequence[Attribute]:
    block = body.blocks.first
    last = block.last_op if block and not block.next_block else None
    require(isinstance(last, ReturnOp), "needs a region of one block that ends in a return")
    return last.operand_types if last else ()


def check_body(body: Region, inputs: Sequence[SSAValue], predicate: bool = False) -> None:
    """The region may compute in wider types than those of the inputs, unless it is a predicate."""
    returned = returned_types(body)
    scalars = tuple(body.block.arg_types[: len(inputs)])
    paired = len(scalars) == len(inputs) and body.block.arg_types == scalars * 2
    fits = operator.eq if predicate else _is_promotable
    fitting = all(map(fits, map(element_of, inputs), map(element_of, scalars)))
    require(
        paired and fitting and all(rank_of(scalar) == 0 for scalar in scalars),
        "needs a region that takes two scalars each",
    )
    results = (tensor_type((), i1),) if predicate else scalars
    require(returned == results, "has a region that returns the wrong types")


def check_initial(body: Region, inputs: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
    """An initial value has its input's element type, or another that the region can widen."""
    for input, value, element in zip(inputs, values, body_elements(body, inputs), strict=True):
        if not _is_promotable(element_of(value), element):
            require_one_element(input, value)


def _is_promotable(source: Attribute, target: Attribute) -> bool:
    """Whether `target` is the same kind of number, and at least as wide."""
    if isinstance(source, UniformType) and isinstance(target, UniformType):
        alike = source.expressed_type == target.expressed_type
        return alike and _is_promotable(source.storage_type, target.storage_type)
    if isinstance(source, ComplexType) and isinstance(target, ComplexType):
        return _is_promotable(cast(Any, source).element_type, cast(Any, target).element_type)
    if any(
        isinstance(source, kind) and isinstance(target, kind) for kind in (IntegerType, AnyFloat)
    ):
        return cast(Any, source).bitwidth <= cast(Any, target).bitwidth
    return source == target


def body_elements(body: Region, inputs: Sequence[SSAValue]) -> list[Attribute]:
    """The element type that the region combines each input in, which its result has too."""
    check_body(body, inputs)
    return list(map(element_of, body.block.args[: len(inputs)]))


def promoted(body: Region, arrays: Sequence[Array]) -> tuple[Array, ...]:
    """An array for each of the region's arguments, in the type of that argument."""
    pairs = zip(arrays, body.block.args, strict=True)
    return tuple(array.astype(dtype_of(argument), copy=False) for array, argument in pairs)


def require_foldable(body: Region, operands: Sequence[Array]) -> None:
    """A back end chooses the order in which the region combines elements."""
    for op in body.block.ops:
        require(not isinstance(op, _NOT_ASSOCIATIVE), "depends on the order of its elements")
        if isinstance(op, elementwise.ExtremumOp):
            elementwise.require_ordered(operands)


def run_body(body: Region, arguments: Sequence[Array]) -> list[Array]:
    """Applies a region on scalars to whole arrays at once."""
    values: dict[SSAValue, Array] = dict(zip(body.block.args, arguments, strict=True))
    *ops, terminator = body.block.ops
    for op in (*ops, terminator):
        plain = isinstance(op, elementwise.ElementwiseOp | ConvertOp | ConstantOp | ReturnOp)
        for value in op.operands:
            # Canonicalizers move a region's constants out of it.
            if (
                value not in values
                and isinstance(value.owner, Operation)
                and is_constant(value.owner)
            ):
                values[value] = np.broadcast_to(evaluate_op(value.owner, [])[0], arguments[0].shape)
        closed = all(value in values for value in op.operands)
        require(plain and closed, "its region is not just element-wise ops on its arguments")
        if op is not terminator:
            (result,) = evaluate_op(op, [values[value] for value in op.operands], has_shapes=False)
            values[op.results[0]] = np.broadcast_to(result, arguments[0].shape)
    return [values[value] for value in terminator.operands]


def only_op(body: Region) -> Operation | None:
    """If the body returns what one op makes of its arguments, in their order."""
    *ops, terminator = body.block.ops
    if len(ops) != 1 or tuple(ops[0].operands) != body.block.args:
        return None
    return ops[0] if tuple(terminator.operands) == tuple(ops[0].results) else None
