"""Which handles may name the same variable."""

from collections.abc import Collection, Hashable

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from conv_opt.analysis.calls import functions_run_by
from conv_opt.ir.effects import is_pure, is_resource
from conv_opt.ir.interfaces import CopyInterface
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.walking import inputs_of

UNIQUE_ID = "tf._resource_arg_unique_id"


def variable_of(handle: SSAValue) -> Hashable | None:
    """Equal for handles of one variable. None if the handle may be that of any.

    As in TensorFlow, a function's arguments are different variables, unless their attribute
    `tf._resource_arg_unique_id` is the same.
    """
    while isinstance(handle, OpResult) and passes_handles_on(handle.op):
        handle = handle.op.operands[handle.index]
    if not isinstance(handle, BlockArgument) or handle.block.prev_block is not None:
        return None
    if not isinstance(function := handle.block.parent_op(), FuncOp):
        return None
    given = (
        function.arg_attrs.data[handle.index].data.get(UNIQUE_ID) if function.arg_attrs else None
    )
    return handle if given is None else given


def passes_handles_on(op: Operation) -> bool:
    """A copy does, and so does a cast, as the only other thing to do with a lone handle."""
    copies = isinstance(op, CopyInterface) or (
        isinstance(op, ElementwiseInterface) and len(op.operands) == 1
    )
    return copies and len(op.operands) == len(op.results)


def variables_of(op: Operation) -> set[Hashable | None]:
    """Those that the op may read or write. A function that it runs can look up any by name."""
    if is_pure(op):
        return set()
    variables = {variable_of(value) for value in inputs_of(op) if is_resource(value)}
    return variables | {None} if any(map(functions_run_by, op.walk())) else variables


def may_alias(first: Collection[Hashable | None], second: Collection[Hashable | None]) -> bool:
    if not first or not second:
        return False
    return None in first or None in second or any(variable in second for variable in first)
