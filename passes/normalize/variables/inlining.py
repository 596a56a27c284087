"""Brings all that a function does to variables into its own body, where it can be followed."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.calls import MAX_EXPANDED_OPS, CallGraph, functions_run_by
from conv_opt.analysis.variables import has_handles
from conv_opt.diagnostics import declining
from conv_opt.dialects import tf
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.variables import AccessInterface
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.inline import inline_call
from conv_opt.passes.normalize.to_regions import UseRegions
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import rebuilt
from conv_opt.rewrite.editing import attempt, erase, replace


def functions_with_variables(graph: CallGraph) -> set[FuncOp]:
    """Those that have a handle, and those that lead to them."""
    pending, found = list(filter(has_handles, graph.callees_first)), set[FuncOp]()
    while pending:
        if (function := pending.pop()) not in found:
            found.add(function)
            pending += filter(None, map(_function_around, graph.users(function)))
    return found


def _function_around(op: Operation) -> FuncOp | None:
    parent = op.parent_op()
    while parent is not None and not isinstance(parent, FuncOp):
        parent = parent.parent_op()
    return parent


def inline_accesses(function: FuncOp, graph: CallGraph, concerned: set[FuncOp]) -> None:
    """Copies in the `concerned` functions that it runs. What cannot be copied stays."""
    if graph.ops_behind_calls[function] > MAX_EXPANDED_OPS:
        return
    pending = ops_of(function)
    while pending:
        op = pending.pop()
        callees = [graph.functions.get(name) for name in functions_run_by(op)]
        if concerned.isdisjoint(callees) or any(f is None or f in graph.recursive for f in callees):
            continue
        build = Builder(op)
        if isinstance(op, tf.ControlFlowOp):
            with attempt(op):
                UseRegions(graph, set()).rewrite(op, build)
            added = [new for new in build.inserted if new.parent is not None]
        else:
            added = list[Operation]()
            with declining(op):
                added = inline_call(op, graph.functions[functions_run_by(op)[0]], forced=True)
        pending += (inner for new in added for inner in (new, *ops_of(new)))


def move_writes_out_of_conditions(function: FuncOp) -> None:
    """Inner loops come first, since a condition is copied with the loops that it has."""
    for op in reversed(ops_of(function)):
        if isinstance(op, tf.WhileRegionOp) and any(map(writes, op.cond.walk())):
            _rotate(op)


def writes(op: Operation) -> bool:
    return isinstance(op, AccessInterface) and op.WRITES


def _rotate(loop: tf.WhileRegionOp) -> None:
    """while (c(x)) { x = f(x) }    =>    go = c(x); while (go) { x = f(x); go = c(x) }

    StableHLO's conditions yield nothing but their verdict.
    """
    condition, body = loop.cond.block, loop.body.block
    *ops, verdict = condition.ops

    def test(user: Operation) -> list[SSAValue]:
        """Runs the condition on the user's operands. Returns what goes on, then the verdict."""
        build = Builder(user)
        given = map(build.as_type, user.operands, condition.arg_types)
        values: dict[SSAValue, SSAValue] = dict(zip(condition.args, given, strict=True))
        for op in ops:
            build.copy(op, values)
        go, *forwarded = (values.get(value, value) for value in verdict.operands)
        return [*(forwarded or user.operands), go]

    operands, end = test(loop), terminator_of(body)
    end.operands = test(end)
    type = operands[-1].type
    body.insert_arg(type, len(body.args))
    verdict.operands = [condition.insert_arg(type, len(condition.args))]
    for op in reversed(ops):
        erase(op)
    replace(loop, rebuilt(loop, operands, [*loop.result_types, type]).results[:-1])
