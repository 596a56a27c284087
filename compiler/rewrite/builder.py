"""Inserting, replacing and erasing ops."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.traits import IsTerminator, is_side_effect_free

from conv_opt.ir.op import TensorOp

Op = TypeVar("Op", bound=Operation)


class Builder:
    """Inserts ops before an op, with its location, or at the end of a block.

    build = Builder(op)
    total = build(tf.AddV2Op, x, y)
    """

    def __init__(self, place: Operation | Block, location: LocationAttr | None = None) -> None:
        self.place = place
        self.location = location or (
            place.location if isinstance(place, Operation) else UnknownLoc()
        )
        self.inserted: list[Operation] = []

    def __call__(self, op_class: type[TensorOp], *operands: SSAValue, **settings: Any) -> SSAValue:
        """Inserts `op_class.make(...)` and returns its first result."""
        return self.insert(op_class.make(*operands, **settings)).result

    def insert(self, op: Op) -> Op:
        op.location = self.location
        if isinstance(self.place, Block):
            self.place.add_op(op)
        else:
            assert self.place.parent is not None
            self.place.parent.insert_op_before(op, self.place)
        self.inserted.append(op)
        return op

    def undo(self) -> None:
        """Takes out all that was inserted, for a rewrite that gives up half way."""
        while self.inserted:
            erase(self.inserted.pop())


def erase(op: Operation) -> None:
    """Erases an op whose results are unused."""
    assert not any(result.first_use for result in op.results), f"{op.name} is still in use"
    op.detach()
    op.drop_all_references()


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    erase(op)


def retype(value: SSAValue, type: Attribute) -> SSAValue:
    """Gives a result or an argument another type. Use the returned value from then on."""
    return value if value.type is type else Rewriter.replace_value_with_new_type(value, type)


def is_pure(op: Operation) -> bool:
    """Whether the op may be dropped or moved. An op that we don't know never is."""
    if isinstance(op, TensorOp):
        return op.PURE
    return not op.has_trait(IsTerminator) and is_side_effect_free(op)


def is_dead(op: Operation) -> bool:
    return not any(result.first_use for result in op.results) and is_pure(op)


def erase_if_dead(values: Iterable[SSAValue]) -> None:
    """Erases the ops behind these values, and behind their operands in turn, once unused."""
    pending = list(values)
    while pending:
        op = pending.pop().owner
        if isinstance(op, Operation) and op.parent is not None and is_dead(op):
            pending += op.operands
            erase(op)


def erase_dead_ops(top: Operation) -> None:
    for op in reversed(ops_of(top)):
        if is_dead(op):
            erase(op)


def ops_of(top: Operation) -> list[Operation]:
    """The ops directly inside `top`. Passes use this, and so keep out of unknown ops' regions."""
    return [op for region in top.regions for block in region.blocks for op in block.ops]


def all_ops(top: Operation) -> list[Operation]:
    """Every op inside `top`, at any depth, in order."""
    found: list[Operation] = []
    for region in top.regions:
        for block in region.blocks:
            for op in block.ops:
                found.append(op)
                if op.regions:
                    found += all_ops(op)
    return found
