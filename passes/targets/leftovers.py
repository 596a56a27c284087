"""The error for the ops that a target has left: a line for each kind."""

from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation

from conv_opt.diagnostics import CompileError, Diagnostic, clipped, obstacle_to, op_name
from conv_opt.dialects import tf
from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.locations import layer_name, position_of
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import is_tensor, rank_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.argument_shapes import GIVE_SHAPES

_MAX_NAME = 80
_MAX_REASON = 200


def require_lowered(
    top: ModuleOp,
    is_lowered: Callable[[Operation], bool],
    verdict: str,
    advice: Callable[[Operation], str | None] = lambda op: None,
) -> None:
    """`verdict` is like "has no builtin form in LiteRT"."""
    ops = (op for function in all_functions(top) for op in ops_of(function))
    left = [op for op in ops if not is_lowered(op) and not isinstance(op, ReturnOp)]
    kinds: dict[str, list[Operation]] = {}
    for op in [op for op in left if not _follows_from_another(op, is_lowered)] or left:
        kinds.setdefault(op_name(op), []).append(op)
    if kinds:
        raise CompileError(*(_diagnostic(ops, verdict, advice(ops[0])) for ops in kinds.values()))


def _follows_from_another(op: Operation, is_lowered: Callable[[Operation], bool]) -> bool:
    if not isinstance(op.parent_op(), FuncOp | ControlFlowInterface):
        return True
    if is_constant(op):
        users = (use.operation for use in op.results[0].uses)
        return not any(is_lowered(user) or isinstance(user, ReturnOp) for user in users)
    unranked = (x.owner for x in op.operands if is_tensor(x) and rank_of(x) is None)
    return isinstance(op, tf.YieldOp) or any(isinstance(owner, Operation) for owner in unranked)


def _diagnostic(ops: list[Operation], verdict: str, advice: str | None) -> Diagnostic:
    op, count = ops[0], "1 op" if len(ops) == 1 else f"{len(ops)} ops"
    if layer := layer_name(op.location):
        count += f", {'the first ' if ops[1:] else ''}in layer '{clipped(layer, _MAX_NAME)}'"
    elided = "its value is elided, or is not made of numbers"
    reason = elided if is_constant(op) else obstacle_to(op)
    because = f": {clipped(reason, _MAX_REASON)}" if reason else ""
    if any(is_tensor(x) and rank_of(x) is None for x in op.operands):
        advice = GIVE_SHAPES
    message = f"'{clipped(op_name(op), _MAX_NAME)}' op {verdict}{because} ({count})"
    return Diagnostic(f"{message}; {advice}" if advice else message, position_of(op.location))
