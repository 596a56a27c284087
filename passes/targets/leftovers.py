"""The error for the ops that a target has left: a line for each kind."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation

from conv_opt.diagnostics import CompileError, Diagnostic, clipped, obstacle_to, op_name
from conv_opt.dialects import tf
from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.locations import Position, layer_name, position_of
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import is_tensor, rank_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.argument_shapes import GIVE_SHAPES

_MAX_NAME = 80
_MAX_REASON = 200
"""These leave room for the advice, which ends the line."""


class Failure(NamedTuple):
    """The ops of one kind that cannot be lowered. The message describes the first."""

    op: str
    message: str
    position: Position | None
    advice: str | None

    @staticmethod
    def of(ops: list[Operation], verdict: str, reason: str | None, advice: str | None) -> "Failure":
        op, count = ops[0], "1 op" if len(ops) == 1 else f"{len(ops)} ops"
        if layer := layer_name(op.location):
            count += f", {'the first ' if ops[1:] else ''}in layer '{clipped(layer, _MAX_NAME)}'"
        because = f": {clipped(reason, _MAX_REASON)}" if reason else ""
        message = f"'{clipped(op_name(op), _MAX_NAME)}' op {verdict}{because} ({count})"
        return Failure(op_name(op), message, position_of(op.location), advice)

    def __str__(self) -> str:
        return self.message

    def diagnostic(self) -> Diagnostic:
        return Diagnostic(f"{self}; {self.advice}" if self.advice else self.message, self.position)


def by_kind(ops: Iterable[Operation]) -> list[list[Operation]]:
    kinds: dict[str, list[Operation]] = {}
    for op in ops:
        kinds.setdefault(op_name(op), []).append(op)
    return list(kinds.values())


def require_lowered(
    top: ModuleOp,
    is_lowered: Callable[[Operation], bool],
    verdict: str,
    advice: Callable[[Operation], str | None] = lambda op: None,
) -> None:
    """`verdict` is like "has no builtin form in LiteRT"."""
    ops = (op for function in all_functions(top) for op in ops_of(function))
    left = [op for op in ops if not is_lowered(op) and not isinstance(op, ReturnOp)]
    if kinds := by_kind([op for op in left if not _follows_from_another(op, is_lowered)] or left):
        raise CompileError(*(_failure(ops, verdict, advice(ops[0])).diagnostic() for ops in kinds))


def _follows_from_another(op: Operation, is_lowered: Callable[[Operation], bool]) -> bool:
    if not isinstance(op.parent_op(), FuncOp | ControlFlowInterface):
        return True
    if is_constant(op):
        users = (use.operation for use in op.results[0].uses)
        return not any(is_lowered(user) or isinstance(user, ReturnOp) for user in users)
    unranked = (x.owner for x in op.operands if is_tensor(x) and rank_of(x) is None)
    return isinstance(op, tf.YieldOp) or any(isinstance(owner, Operation) for owner in unranked)


def _failure(ops: list[Operation], verdict: str, advice: str | None) -> Failure:
    op = ops[0]
    elided = "its value is elided, or is not made of numbers"
    reason = elided if is_constant(op) else obstacle_to(op)
    if any(is_tensor(x) and rank_of(x) is None for x in op.operands):
        advice = GIVE_SHAPES
    return Failure.of(ops, verdict, reason, advice)
