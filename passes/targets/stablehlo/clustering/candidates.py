"""Which ops may join a cluster."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.traits import IsTerminator

from conv_opt.analysis.aliases import passes_handles_on
from conv_opt.analysis.calls import CallGraph, functions_run_by
from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_attr, is_constant
from conv_opt.ir.effects import is_pure, is_resource
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import all_modules, body_of
from conv_opt.ir.tensors import is_tensor, rank_of, scalar_in
from conv_opt.ir.walking import all_ops, ops_of
from conv_opt.passes.targets.stablehlo.failures import lacks_rule
from conv_opt.passes.targets.stablehlo.patterns import no_rule
from conv_opt.passes.targets.stablehlo.trial import unlowerable_ops

_KEPT = "takes a variable that cannot become a value"
_HOLDS = "holds an op that cannot be lowered"


def is_variable_op(op: Operation) -> bool:
    """Whether it is one of ours that names, passes on, reads or writes a variable."""
    plain = isinstance(op, TensorOp) and not op.regions and not functions_run_by(op)
    return plain and any(map(is_resource, (*op.operands, *op.results)))


def gives_handle(op: Operation) -> bool:
    return is_variable_op(op) and any(map(is_resource, op.results))


def lookup_behind(handle: SSAValue) -> tf.VarHandleOp | None:
    """The op that finds this variable by its name."""
    while isinstance(handle, OpResult) and passes_handles_on(handle.op):
        handle = handle.op.operands[handle.index]
    return op if isinstance(op := handle.owner, tf.VarHandleOp) and op.variable_name() else None


def obstacles(top: ModuleOp, with_variables: bool) -> dict[Operation, str]:
    """The ops that cannot join a cluster, and the functions that hold any, with the reasons."""
    left, found = unlowerable_ops(top), dict[Operation, str]()
    if not with_variables:
        found = {op: _KEPT for op in all_ops(top) if any(map(is_resource, op.operands))}
    for graph in map(CallGraph, all_modules(top)):
        found |= dict.fromkeys(graph.recursive, "is recursive")
        found |= {
            f: "has no body, or has branches" for f in graph.functions.values() if not body_of(f)
        }
        for function in graph.callees_first:
            # Backwards, so that the ops in a region come before the op that holds them.
            for op in reversed(ops_of(function)):
                if reason := found.get(op) or _obstacle(op, left, graph, found):
                    found[op] = reason
                    found.setdefault(op.parent_op() or function, _HOLDS)
    return found


def _obstacle(
    op: Operation, left: dict[Operation, str], graph: CallGraph, found: dict[Operation, str]
) -> str | None:
    if op.has_trait(IsTerminator, value_if_unregistered=False) or is_variable_op(op):
        return None
    if is_constant(op):
        return None  # Its users decide.
    for name in functions_run_by(op):
        callee = graph.functions.get(name)
        if callee is None or callee in found:
            return "its function cannot be lowered"
    values = (*op.operands, *op.results)
    if op in left and not _only_for_variables(op):
        return left[op]
    # The trial may have dropped it, where its users need only its shape.
    if lacks_rule(op) and is_pure(op) and isinstance(op, tf.TFOp):
        return no_rule(op)
    if isinstance(op, tf.TFOp) and not all(map(_can_be_passed, op.operands)):
        return "takes a value that StableHLO has no type for"
    return None if all(map(is_tensor, values)) else "takes or gives a value that is not a tensor"


def _can_be_passed(value: SSAValue) -> bool:
    """Lowering drops an Assert, but would keep the argument that brings its text."""
    return bool(scalar_in(value)) or is_resource(value) or constant_attr(value) is not None


def _only_for_variables(op: Operation) -> bool:
    """A loop, branch or call stays if it carries a handle that is also used by an op that stays."""
    values = (*op.operands, *op.results)
    if not (op.regions or functions_run_by(op)) or not isinstance(op, TensorOp):
        return False
    others = [value for value in values if not is_resource(value)]
    return len(others) < len(values) and all(
        scalar_in(v) and rank_of(v) is not None for v in others
    )
