"""The ops that have no builtin form: an error that lists them, or Flex ops."""

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import CompileError, Declined, Diagnostic, Remarks, clipped, op_name
from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.locations import layer_name, position_of
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import is_tensor, rank_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.argument_shapes import GIVE_SHAPES

_USE_FLEX = "conv-export --flex (--to-tflite=flex=true) leaves it to TensorFlow's kernel"


def use_flex(function: FuncOp, reasons: Remarks) -> None:
    from conv_opt.passes.conversion.tf_to_tfl.flex import to_flex

    for op in ops_of(function):
        if op_name(op).startswith("tf.") and not is_constant(op):
            try:
                to_flex(op)
            except Declined as reason:
                reasons[op] = str(reason)


def _is_lowered(op: Operation) -> bool:
    return op_name(op).startswith("tfl.") or isinstance(op, func.ReturnOp)


def require_none(top: ModuleOp, reasons: Remarks, *, suggest_flex: bool) -> None:
    """Raises an error with a line for each kind of op that is left."""
    left = [op for f in all_functions(top) for op in ops_of(f) if not _is_lowered(op)]
    causes = [op for op in left if not _follows_from_another(op)]
    kinds: dict[str, list[Operation]] = {}
    for op in causes or left:
        kinds.setdefault(op_name(op), []).append(op)
    if kinds:
        raise CompileError(*(_diagnostic(ops, reasons, suggest_flex) for ops in kinds.values()))


def _follows_from_another(op: Operation) -> bool:
    if not isinstance(op.parent_op(), FuncOp | ControlFlowInterface):
        return True
    if is_constant(op):
        return not any(_is_lowered(use.operation) for use in op.results[0].uses)
    unranked = (x.owner for x in op.operands if is_tensor(x) and rank_of(x) is None)
    return op.name == "tf.Yield" or any(isinstance(owner, Operation) for owner in unranked)


def _diagnostic(ops: list[Operation], reasons: Remarks, suggest_flex: bool) -> Diagnostic:
    op, name = ops[0], clipped(op_name(ops[0]), 80)
    count = "1 op" if len(ops) == 1 else f"{len(ops)} ops"
    if layer := layer_name(op.location):
        count += f", {'the first ' if ops[1:] else ''}in layer '{clipped(layer, 80)}'"
    reason = (
        "its value is elided, or is not made of numbers" if is_constant(op) else reasons.get(op)
    )
    because = f": {clipped(reason, 200)}" if reason and not reason.startswith("not folded") else ""
    message = f"'{name}' op has no builtin form in LiteRT{because} ({count})"
    if any(is_tensor(x) and rank_of(x) is None for x in op.operands):
        message += f"; {GIVE_SHAPES}"
    elif suggest_flex and name.startswith("tf.") and not (op.regions or is_constant(op)):
        message += f"; {_USE_FLEX}"
    return Diagnostic(message, position_of(op.location))
