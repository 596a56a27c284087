"""Following a variable's handle to the ops that use it, and reading a constant in its place."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.calls import MAX_EXPANDED_OPS, CallGraph, calls_in
from conv_opt.diagnostics import Declined, declining, op_name
from conv_opt.dialects import tf
from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.dense import Elements
from conv_opt.ir.effects import is_resource
from conv_opt.ir.interfaces import CopyInterface
from conv_opt.ir.walking import block_of, ops_of
from conv_opt.passes.general.inline import inline_call
from conv_opt.passes.general.symbol_dce import erase_unreachable_functions
from conv_opt.passes.normalize.to_regions import use_regions
from conv_opt.passes.normalize.variables.accesses import on_values
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, replace, replace_uses, retype

_IS_INITIALIZED = "tf.VarIsInitializedOp"


def expose_accesses(module: ModuleOp, functions: Sequence[FuncOp]) -> None:
    """Brings into these functions the ops that use their handles in calls, branches and loops."""
    graph = CallGraph(module)
    if graph.recursive or sum(graph.ops_behind_calls.values()) > MAX_EXPANDED_OPS:
        return
    stays: set[Operation] = set()
    while True:
        inlined = [_inline_users_of_handles(f, graph.functions, stays) for f in functions]
        ops = [op for function in functions for op in ops_of(function)]
        flows = {op for op in ops if isinstance(op, tf.ControlFlowOp) and _takes_handle(op)}
        if not flows or (not any(inlined) and flows <= stays):
            break
        use_regions(module)
        stays |= flows
    erase_unreachable_functions(module)


def _takes_handle(op: Operation) -> bool:
    return any(map(is_resource, op.operands))


def _inline_users_of_handles(
    function: FuncOp, functions: dict[str, FuncOp], stays: set[Operation]
) -> bool:
    """Returns whether it had any. Those that cannot be inlined join `stays`."""
    found = False
    while calls := [(c, n) for c, n in calls_in(function) if _takes_handle(c) and c not in stays]:
        found = True
        for call, name in calls:
            stays.add(call)
            with declining(call):
                if name in functions:
                    inline_call(call, functions[name])
    return found


def _only_reads(op: Operation) -> bool:
    if op_name(op) == _IS_INITIALIZED:
        return len(op.operands) == len(op.results) == 1
    return isinstance(op, tf.VariableReadOp)


def _users(handle: SSAValue) -> tuple[list[Operation], list[tuple[Operation, int]]]:
    """The ops that use it, and those that copy it, each with the index and after its source."""
    users: list[Operation] = []
    copies: list[tuple[Operation, int]] = []
    pending = [handle]
    while pending:
        for use in pending.pop().uses:
            op = use.operation
            if isinstance(op, CopyInterface | tf.CastOp) and is_resource(op.results[use.index]):
                copies.append((op, use.index))
                pending.append(op.results[use.index])
            else:
                users.append(op)
    return users, copies


def require_only_reads(handle: SSAValue, value: Elements) -> None:
    """Raises Declined unless `read_constant` can do without this argument."""
    read = [handle] if not is_resource(handle) else []
    for op in _users(handle)[0] if is_resource(handle) else ():
        if not _only_reads(op):
            raise Declined(f"stays a variable: {op_name(op)} may write it")
        if isinstance(op, tf.ReadVariableOp):
            read.append(op.output)
        elif isinstance(op, tf.ResourceGatherOp):
            op.infer()
    if not all_compatible([each.type for each in read], [value.type] * len(read)):
        raise Declined("stays a variable: it is read as another type than its value has")


def read_constant(handle: SSAValue, value: Elements) -> None:
    """ReadVariableOp(Identity(%w))    =>    Const. Leaves the argument unused."""
    if not handle.first_use:
        return
    assert (block := block_of(handle)) is not None and block.first_op is not None
    top = Builder(block.first_op, dialect="tf")
    constant = top.constant(value)
    if not is_resource(handle):  # So older modules bind a tensor that is not mutable.
        replace_uses(handle, top.as_type(constant, handle.type))
        return
    users, copies = _users(handle)
    for op in users:
        build = Builder(op, dialect="tf")
        is_read = isinstance(op, tf.VariableReadOp)
        [new] = on_values(op, [constant], build) if is_read else [build.scalar(True, i1)]
        replace(op, [build.as_type(new, op.result_types[0])])
    for op, index in reversed(copies):
        if len(op.results) == 1:
            erase(op)
        else:  # An IdentityN, whose other results may be in use. This one no longer is.
            op.operands[index] = constant
            retype(op.results[index], constant.type)
