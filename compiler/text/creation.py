"""Makes the ops and locations that the parser has read.

xDSL's constructors are general, and for an op that repeats they would cost more than reading it.
"""

# pyright: reportPrivateUsage=false

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues, Use
from xdsl.irdl import IRDLOperation

from conv_opt.ir.dense import DenseAttr, as_stock
from conv_opt.ir.locations import NOWHERE, READ_AT, Position
from conv_opt.ir.op import TensorOp

_new, _set = object.__new__, object.__setattr__


class Tail(NamedTuple):
    """All that a generic op's text says after its operands."""

    op_class: type[Operation]
    properties: dict[str, Attribute]
    attributes: dict[str, Attribute]
    operand_types: Sequence[Attribute]
    result_types: Sequence[Attribute]


def make_tail(
    op_class: type[Operation],
    properties: dict[str, Attribute],
    attributes: dict[str, Attribute],
    inputs: Sequence[Attribute],
    outputs: Sequence[Attribute],
) -> Tail:
    """What the op declares is a property and the rest are attributes, however it was written."""
    if issubclass(op_class, IRDLOperation):
        declared, entries = op_class.get_irdl_definition().properties, attributes | properties
        properties = {key: value for key, value in entries.items() if key in declared}
        attributes = {key: value for key, value in entries.items() if key not in declared}
    return Tail(op_class, as_declared(op_class, properties), attributes, inputs, outputs)


def as_declared(
    op_class: type[Operation], properties: dict[str, Attribute]
) -> dict[str, Attribute]:
    """xDSL's own ops take only its own kind of constant."""
    if not op_class.name.startswith(("arith.", "linalg.")):
        return properties
    return {k: as_stock(v) if isinstance(v, DenseAttr) else v for k, v in properties.items()}


def create(
    tail: Tail,
    operands: Sequence[SSAValue],
    location: LocationAttr = NOWHERE,
    regions: Sequence[Region] = (),
) -> Operation:
    op_class, properties, attributes, _, result_types = tail
    if regions or len(result_types) != 1 or not _needs_only_fields(op_class):
        return op_class.create(
            operands=operands,
            result_types=result_types,
            properties=properties,
            attributes=attributes,
            location=location,
            regions=regions,
        )
    op = _new(op_class)
    uses: list[Use] = []
    for index, operand in enumerate(operands):
        uses.append(use := Use(op, index))
        operand.add_use(use)
    op._operands, op._operand_uses = SSAValues(operands), tuple(uses)
    op.results = SSAValues((OpResult(result_types[0], op, 0),))
    op.properties, op.attributes, op.location = properties.copy(), attributes.copy(), location
    return op


def append(block: Block, op: Operation) -> None:
    """`block.add_op`, for a new op without regions, and a block that has ops."""
    last = block._last_op
    assert last is not None
    op.parent, op._prev_op = block, last
    last._next_op = block._last_op = op


@cache
def _needs_only_fields(op_class: type[Operation]) -> bool:
    """Whether `create` would do nothing else, such as fill in a default."""
    if not issubclass(op_class, TensorOp) or op_class.__post_init__ is not TensorOp.__post_init__:
        return False
    definition = op_class.get_irdl_definition()
    fields = (*definition.properties.values(), *definition.attributes.values())
    return all(field.default_value is None for field in fields)


def file_location(file: StringAttr, position: Position) -> LocationAttr:
    location = _new(FileLineColLoc)
    _set(location, "filename", file)
    _set(location, "line", _number(position.line))
    _set(location, "column", _column(position.column))
    return location


def _number(value: int) -> IntAttr:
    number = _new(IntAttr)
    _set(number, "data", value)
    return number


_column = lru_cache(maxsize=256)(_number)


def noted(written: LocationAttr, position: Position) -> LocationAttr:
    """A copy that tells where it was read."""
    location = _new(type(written))
    vars(location).update(vars(written), **{READ_AT: position})
    return location
