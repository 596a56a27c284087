"""The ops inside an op."""

from collections.abc import Callable, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.interfaces import EvaluateInterface


def is_transparent(op: Operation) -> bool:
    """Whether passes enter the op's regions. Of an op that we don't define, nothing is assumed."""
    return isinstance(op, EvaluateInterface | ControlFlowInterface)


def ops_of(top: Operation) -> list[Operation]:
    """The ops that a pass on `top` may rewrite, in order: each before those in its regions."""
    return _collect(top, is_transparent)


def all_ops(top: Operation) -> list[Operation]:
    """Every op inside `top`, at any depth, in order."""
    return _collect(top, lambda op: True)


def _collect(top: Operation, enters: Callable[[Operation], bool]) -> list[Operation]:
    found: list[Operation] = []
    for region in top.regions:
        block = region.first_block  # xDSL's iterators take twice as long.
        while block is not None:
            op = block.first_op
            while op is not None:
                found.append(op)
                if op.regions and enters(op):
                    found += _collect(op, enters)
                op = op.next_op
            block = block.next_block
    return found


def inputs_of(op: Operation) -> Sequence[SSAValue]:
    """Its operands, and all that its regions use."""
    if not op.regions:
        return op.operands
    return [value for each in (op, *all_ops(op)) for value in each.operands]


def block_of(value: SSAValue) -> Block | None:
    return owner if isinstance(owner := value.owner, Block) else owner.parent


def sole_user(value: SSAValue) -> Operation | None:
    """The op with the only use of an op's result, if it stands in the same block."""
    user = value.get_user_of_unique_use()
    return user if user is not None and user.parent is value.owner.parent else None


def enclosing_function(op: Operation) -> FuncOp | None:
    """The function whose passes reach the op. None if it is inside an op that we don't define."""
    parent = op.parent_op()
    while parent is not None and is_transparent(parent):
        parent = parent.parent_op()
    return parent if isinstance(parent, FuncOp) else None
