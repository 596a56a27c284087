"""-inline"""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from xdsl.context import Context
from xdsl.dialects.builtin import CallSiteLoc, LocationAttr, ModuleOp, UnknownLoc
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from conv_opt import locations
from conv_opt.builder import ops_of, replace
from conv_opt.diagnostics import Declined, declining, op_error
from conv_opt.dialects import tf
from conv_opt.interfaces import all_compatible
from conv_opt.passes.canonicalize import canonicalize
from conv_opt.passes.symbol_dce import erase_unreachable_functions
from conv_opt.symbols import all_modules, body_of, callee_of, functions_of

MAX_OPS = 1_000_000
"""Each level of calls can double the size."""
_MAX_CALL_SITES = 32


@dataclass(frozen=True)
class Inline(ModulePass):
    """Replace calls by their functions' bodies, canonicalize, and delete unused functions."""

    name = "inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in all_modules(op):
            functions = functions_of(module)
            for function in _callees_first(functions):
                for call in _calls_in(function):
                    with declining(call):
                        inline_call(call, functions[callee_of(call) or ""])
                if not function.is_declaration:
                    canonicalize(function)
            erase_unreachable_functions(module)


def _calls_in(function: FuncOp) -> list[Operation]:
    return [op for op in ops_of(function) if callee_of(op) is not None]


def _callees_first(functions: dict[str, FuncOp]) -> list[FuncOp]:
    callees = {name: [callee_of(c) or "" for c in _calls_in(f)] for name, f in functions.items()}
    try:
        order = list(TopologicalSorter(callees).static_order())
    except CycleError as error:
        callee, caller = error.args[1][:2]
        call = next(op for op in _calls_in(functions[caller]) if callee_of(op) == callee)
        raise op_error(call, f"cannot be inlined: @{callee} is recursive") from None
    sizes: dict[str, int] = {}
    for name in order:
        sizes[name] = len(ops_of(functions[name])) + sum(sizes[callee] for callee in callees[name])
        if sizes[name] > MAX_OPS and callees[name]:
            raise op_error(functions[name], f"would have over {MAX_OPS} ops after inlining")
    return [functions[name] for name in order]


def inline_call(call: Operation, callee: FuncOp) -> None:
    """%y = call @f(%x)    =>    the ops of @f on %x, with casts where the types differ"""
    body = _inlinable_body(call, callee)
    build = tf.TFBuilder(call)
    arguments = map(build.as_type, call.operands, body.arg_types)
    values: dict[SSAValue, SSAValue] = dict(zip(body.args, arguments, strict=True))
    *ops, terminator = body.ops
    for op in ops:
        build.insert(op.clone(values)).location = _called_from(op, call)
    results = [values[value] for value in terminator.operands]
    replace(call, list(map(build.as_type, results, call.result_types)))


def _inlinable_body(call: Operation, callee: FuncOp) -> Block:
    if (body := body_of(callee)) is None:
        raise Declined("not inlined: its function has no body, or has branches")
    marks = (callee.attributes.get("tf._noinline"), call.attributes.get("_noinline"))
    if "no_inline" in callee.attributes | call.attributes or "true" in map(str, marks):
        raise Declined("not inlined: it is marked so")
    signature = callee.function_type
    if not all_compatible(
        (*call.operand_types, *call.result_types), (*signature.inputs, *signature.outputs)
    ):
        raise Declined("not inlined: its types don't fit its function's")
    return body


def _called_from(op: Operation, call: Operation) -> LocationAttr:
    depth = sum(isinstance(part, CallSiteLoc) for part in locations.walk(op.location))
    if isinstance(call.location, UnknownLoc) or depth >= _MAX_CALL_SITES:
        return op.location
    return CallSiteLoc(op.location, call.location)
