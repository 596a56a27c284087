"""A cluster stays a function: its callers read and write the variables around each call."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.variables import Key, Variables
from conv_opt.dialects import tf
from conv_opt.ir.compatibility import compatible
from conv_opt.ir.walking import ops_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import rebuilt
from conv_opt.rewrite.editing import replace, replace_uses


def merge_handles(call: Operation, cluster: FuncOp, outer: Variables) -> None:
    """Gives the cluster one handle for each variable of its only call, whose caller has `outer`."""
    first: dict[Key, SSAValue] = {}
    lookups = [op for op in ops_of(cluster) if isinstance(op, tf.VarHandleOp)]
    for argument, operand in zip(cluster.args, call.operands, strict=True):
        if len(targets := outer.targets.get(operand, ())) == 1:
            [key] = targets
            if first.setdefault(key, argument).type == argument.type and first[key] is not argument:
                replace_uses(argument, first[key])
    for op in lookups:
        if (argument := first.get(op.variable_name())) and argument.type == op.result.type:
            replace_uses(op.result, argument)


def passes_distinct_variables(call: Operation, own: Variables, outer: Variables) -> bool:
    """`own` are the variables of the cluster, and `outer` those of the function that calls it."""
    reached: list[Key] = []
    for key in own.in_use:
        targets = {key} if isinstance(key, str) else outer.targets[call.operands[key]]
        if len(targets) != 1:
            return False
        [target] = targets
        if not compatible(outer.usages[target].type, own.usages[key].type):
            return False
        if own.usages[key].is_read or own.usages[key].is_written:
            reached.append(target)
    return len(set(reached)) == len(reached)


def access_around(call: Operation, cluster: FuncOp, variables: Variables) -> None:
    """y = Call(x, v)    =>    y, new = Call(x, Read(v)) ; Assign(v, new)

    That is the call for the signature that the cluster is about to get.
    """
    build, usages = Builder(call), variables.usages
    lookups = {op.variable_name(): op for op in ops_of(cluster) if isinstance(op, tf.VarHandleOp)}
    handles: dict[Key, SSAValue] = {
        key: build.copy(lookups[key], {}).result if isinstance(key, str) else call.operands[key]
        for key in variables.in_use
    }
    operands = [
        build(tf.ReadVariableOp, handles[key], type=usages[key].type)
        if key in handles
        else call.operands[int(key)]
        for key in (*range(len(call.operands)), *variables.named_inputs)
    ]
    count, written = len(call.results), variables.written
    new = rebuilt(call, operands, [*call.result_types, *(usages[key].type for key in written)])
    for key, value in zip(written, new.results[count:], strict=True):
        build.insert(tf.AssignVariableOp(handles[key], value))
    replace(call, new.results[:count])
