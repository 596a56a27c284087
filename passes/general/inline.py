"""-inline"""

from dataclasses import dataclass
from itertools import chain

from xdsl.context import Context
from xdsl.dialects.builtin import CallSiteLoc, LocationAttr, ModuleOp, UnknownLoc
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from conv_opt.analysis.calls import MAX_EXPANDED_OPS, CallGraph, calls_in, functions_run_by
from conv_opt.diagnostics import CompileError, Declined, declining, op_error, op_name
from conv_opt.ir import locations
from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.symbols import all_functions, all_modules, body_of, callee_of, is_public
from conv_opt.ir.walking import all_ops, is_transparent, ops_of
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.symbol_dce import erase_unreachable_functions, reachable_functions
from conv_opt.pipeline import parse_pipeline
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace

_MAX_CALL_SITES = 32


@dataclass(frozen=True)
class Inline(ModulePass):
    """Replace calls by their functions' bodies, canonicalize, and delete unused functions."""

    name = "inline"

    default_pipeline: str = option(
        "canonicalize", "What runs on each function before and after; '' for nothing"
    )
    op_pipelines: str = option("", "Runs in place of default-pipeline, as in func.func(cse)")
    inlining_threshold: int = option(
        -1, "Keep calls of functions that have over N% of their caller's ops; -1 for no limit"
    )
    max_iterations: int = option(4, "Any limit is met: it only bounds recursion")

    def nested_passes(self) -> list[FunctionPass]:
        passes: list[FunctionPass] = []
        for step in parse_pipeline(self.op_pipelines or self.default_pipeline):
            if not isinstance(step, FunctionPass):
                raise CompileError(f"inline: {step.name} cannot run on a single function")
            passes.append(step)
        return passes

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pipeline = self.nested_passes()
        for function in all_functions(op):
            _run(pipeline, function)
        for module in all_modules(op):
            calls = CallGraph(module)
            _require_bounded(calls)
            # From the top down: filling functions that are about to go would take quadratic time.
            for function in reachable_functions(module):
                if inline_into(function, calls.functions, self.inlining_threshold):
                    _run(pipeline, function)
            erase_unreachable_functions(module)


def _run(pipeline: list[FunctionPass], function: FuncOp) -> None:
    for step in pipeline:
        step.apply_to_function(function)


def _require_bounded(calls: CallGraph) -> None:
    for callee, caller in calls.recursive.items():
        name = callee.sym_name.data
        call = next(op for op in ops_of(caller) if name in functions_run_by(op))
        raise op_error(call, f"cannot be inlined: @{name} is recursive")
    growth = 0
    for function, behind in calls.ops_behind_calls.items():
        growth += behind if is_public(function) else 0
        if max(growth, behind) > MAX_EXPANDED_OPS:
            raise op_error(function, f"would add over {MAX_EXPANDED_OPS} ops after inlining")


def inline_all(module: ModuleOp) -> None:
    """For a back end that has no calls, so even those that are marked to stay."""
    calls = CallGraph(module)
    _require_bounded(calls)
    inline_reachable(calls, forced=True)


def inline_reachable(calls: CallGraph, *, forced: bool = False) -> None:
    """Fills the functions that stay, and erases the others. The calls must not be recursive."""
    for function in reachable_functions(calls.module):
        inline_into(function, calls.functions, forced=forced)
    erase_unreachable_functions(calls.module)


def inline_into(
    function: FuncOp, functions: dict[str, FuncOp], threshold: int = -1, *, forced: bool = False
) -> bool:
    """Inlines the calls of these functions, at any depth. Returns whether there were calls."""
    if not (pending := calls_in(function)):
        return False
    size = len(all_ops(function))
    while pending:
        call, name = pending.pop()
        if name not in functions:
            continue
        with declining(call):
            if threshold >= 0 and not _is_small(functions[name], size, threshold):
                raise Declined("not inlined: its function is over inlining-threshold")
            copies = inline_call(call, functions[name], forced)
            inner = (
                op
                for copy in copies
                for op in (copy, *ops_of(copy))
                if op is copy or is_transparent(copy)
            )
            pending += ((op, callee) for op in inner if (callee := callee_of(op)) is not None)
    return True


def _is_small(callee: FuncOp, caller_size: int, threshold: int) -> bool:
    return threshold > 0 and len(all_ops(callee)) * 100 // caller_size <= threshold


def inline_call(call: Operation, callee: FuncOp, forced: bool = False) -> list[Operation]:
    """%y = call @f(%x)    =>    the ops of @f on %x, with casts where the types differ

    Returns the new ops. Those of TensorFlow that have no device get the call's.
    `forced` overrules a mark that the call is to stay.
    """
    body = _inlinable_body(call, callee, forced)
    build = Builder(call)
    arguments = map(build.as_type, call.operands, body.arg_types)
    values: dict[SSAValue, SSAValue] = dict(zip(body.args, arguments, strict=True))
    *ops, terminator = body.ops
    for op in ops:
        copy = build.insert(op.clone(values))
        copy.location = _called_from(op, call)
        if _device_of(call) and not _device_of(op) and op_name(op).startswith("tf."):
            copy.attributes["device"] = call.attributes["device"]
    results = [values[value] for value in terminator.operands]
    replace(call, list(map(build.as_type, results, call.result_types)))
    return build.inserted


def _device_of(op: Operation) -> str:
    return getattr(op.attributes.get("device"), "data", "")


def _is_marked_to_stay(call: Operation, callee: FuncOp) -> bool:
    """TensorFlow's mark binds only its own calls, and not those of a `jit_compile` function."""
    if "no_inline" in callee.attributes | call.attributes:
        return True
    if not op_name(call).startswith("tf.") or "tf._XlaMustCompile" in callee.attributes:
        return False
    return str(callee.attributes.get("tf._noinline")) == "true"


def fits_signature(call: Operation, callee: FuncOp) -> bool:
    given, signature = (*call.operand_types, *call.result_types), callee.function_type
    return all_compatible(given, (*signature.inputs, *signature.outputs))


def _inlinable_body(call: Operation, callee: FuncOp, forced: bool) -> Block:
    if (body := body_of(callee)) is None:
        raise Declined("not inlined: its function has no body, or has branches")
    if not forced and _is_marked_to_stay(call, callee):
        raise Declined("not inlined: it is marked so")
    if not fits_signature(call, callee):
        raise Declined("not inlined: its types don't fit its function's")
    return body


def _called_from(op: Operation, call: Operation) -> LocationAttr:
    if isinstance(call.location, UnknownLoc):
        return op.location
    parts = chain(locations.walk(op.location), locations.walk(call.location))
    if sum(type(part) is CallSiteLoc for part in parts) >= _MAX_CALL_SITES:
        return op.location
    return CallSiteLoc(op.location, call.location)
