"""Why a function's variables cannot become values. All is checked before anything changes."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation

from conv_opt.analysis.aliases import UNIQUE_ID, passes_handles_on, variable_of
from conv_opt.analysis.variables import Key, Variables
from conv_opt.diagnostics import op_name
from conv_opt.dialects import tf
from conv_opt.ir.compatibility import compatible
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.effects import is_resource
from conv_opt.ir.shapes import ShapeError, require
from conv_opt.ir.symbols import body_of, references
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.normalize.variables.accesses import KNOWN_ACCESSES

Obstacle = tuple[Operation, str]


def obstacles(function: FuncOp, variables: Variables, concerned: set[str]) -> Iterator[Obstacle]:
    """`concerned` names the functions that have variables. Only the first obstacle is certain."""
    if body_of(function) is None:
        yield function, "has variables, and is not one block that ends in a return"
    lookups: dict[str, tf.VarHandleOp] = {}
    for op in all_ops(function):
        if not concerned.isdisjoint(references(op)):
            yield op, "runs a function with variables that cannot be inlined, as a recursive one"
        if isinstance(op, tf.VarHandleOp):
            yield from _in_lookup(op, lookups.setdefault(op.variable_name(), op))
        if any(map(is_resource, (*op.operands, *op.results))):
            try:
                _check_user(op, function, variables)
            except ShapeError as error:
                yield op, str(error)
    for key in variables.in_use:
        if is_resource(variables.usages[key].type):
            advice = "give its resource one, as conv-import does for a SavedModel"
            yield function, f"does not tell the type of {_describe(key)}: {advice}"
    yield from shared_ids(function, variables)


def _describe(key: Key) -> str:
    return f"the variable '{key}'" if isinstance(key, str) else f"the variable arg{key}"


def _in_lookup(op: tf.VarHandleOp, first: tf.VarHandleOp) -> Iterator[Obstacle]:
    if not op.variable_name():
        yield op, "makes a variable without a name: give it a shared_name"
    if str(op.attributes.get("_is_initialized")) == "false":
        yield op, "names a variable that has no initial value"
    (container, device), (first_container, first_device) = op.variable_home(), first.variable_home()
    if container != first_container or (device and first_device and device != first_device):
        yield op, f"looks up '{op.variable_name()}' in a second container or device"


def _check_user(op: Operation, function: FuncOp, variables: Variables) -> None:
    require(not isinstance(op, ReturnOp), "returns the handle of a variable, not its value")
    parent = op.parent_op()
    while isinstance(parent, ControlFlowInterface):
        parent = parent.parent_op()
    assert parent is not None
    require(parent is function, f"has a variable inside '{op_name(parent)}'")
    is_known = isinstance(op, (*KNOWN_ACCESSES, tf.VarHandleOp, tf.YieldOp))
    carries = isinstance(op, ControlFlowInterface) and bool(op.regions)
    require(
        is_known or carries or passes_handles_on(op),
        "takes or gives a variable, and conv-opt does not know what it does with it",
    )
    if isinstance(op, KNOWN_ACCESSES):
        targets = [variables.targets[handle] for handle in op.handles]
        require(all(targets), "has a handle that is neither an argument nor looked up by name")
        if several := next((keys for keys in targets if len(keys) > 1), None):
            choices = " or ".join(sorted(map(_describe, several)))
            raise ShapeError(f"uses {choices}, as only a run can tell")
        keys = [key for [key] in targets]
        require(len(set(keys)) == len(keys), "is given one variable twice")
        _check_types(op, [variables.usages[key].type for key in keys])
    elif not carries and op.operands and op.results:
        kinds = (list(map(is_resource, values)) for values in (op.operands, op.results))
        require(next(kinds) == next(kinds), "converts between a handle and a tensor")


def _check_types(op: Operation, held: Sequence[Attribute]) -> None:
    if any(map(is_resource, held)):
        return
    if isinstance(op, tf.OptimizerOp):
        op.check_operands()
        value = op.operands[op.GRADIENT]
    elif isinstance(op, tf.VariableShapeOp):
        return
    elif isinstance(op, tf.VariableScatterOp):
        op.check_operands(shape_of(held[0]))
        value = op.operands[2]
    else:
        value = op.value if isinstance(op, tf.VariableUpdateOp) else op.results[0]
    for type in held:
        fits = element_of(type) == element_of(value)
        if isinstance(op, tf.ResourceGatherOp):
            op.infer()
        elif not isinstance(op, tf.VariableScatterOp):
            fits = fits and compatible(type, value.type)
        require(fits, f"has {value.type} for a variable of {type}")


def shared_ids(function: FuncOp, variables: Variables) -> Iterator[Obstacle]:
    first: dict[Hashable, int] = {}
    for key, usage in variables.usages.items():
        if isinstance(key, int) and (usage.is_read or usage.is_written):
            other = first.setdefault(variable_of(function.args[key]), key)
            if other != key and (usage.is_written or variables.usages[other].is_written):
                yield (
                    function,
                    f"writes one variable that is arg{other} and arg{key} by {UNIQUE_ID}",
                )


def possible_aliases(function: FuncOp, variables: Variables) -> Iterator[Obstacle]:
    """A caller may pass the very variable that the function also looks up by name."""
    used = {key: use for key, use in variables.usages.items() if use.is_read or use.is_written}
    arguments = [key for key in used if isinstance(key, int)]
    for index, name in product(arguments, [key for key in used if isinstance(key, str)]):
        given, named = used[index], used[name]
        if (given.is_written or named.is_written) and compatible(given.type, named.type):
            advice = "if they differ, run -tf-promote-resources-to-args first"
            yield (
                function,
                f"writes arg{index} or the variable '{name}', which may be one: {advice}",
            )
