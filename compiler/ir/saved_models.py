"""Tells a module of ordinary functions from the other forms in which TensorFlow prints a model."""

from collections.abc import Iterator

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import CompileError, Diagnostic, op_name
from conv_opt.ir.locations import position_of
from conv_opt.ir.signatures import attribute_dictionaries
from conv_opt.ir.symbols import all_modules, functions_of, is_public, references, symbols_named_by
from conv_opt.ir.walking import all_ops
from conv_opt.registry import to_functions

BOUND_INPUT = "tf_saved_model.bound_input"
"""On an argument: the global tensor that a SavedModel passes for it."""

INITIAL_VALUE = "conv_opt.initial_value"
"""On a variable's argument: what the variable holds before the first call."""


def is_functional(top: ModuleOp) -> bool:
    """Whether it has neither a `tf_executor` graph nor the ops of a SavedModel."""
    symbols = (op for module in all_modules(top) for op in module.ops)
    if any(op_name(op).startswith("tf_saved_model.") for op in symbols):
        return False
    return not any(op.name == "tf_executor.graph" for op in all_ops(top) if op.regions)


def runnable(module: ModuleOp, entry: str | None = None, given: int | None = None) -> ModuleOp:
    """The module if it is functional, and else a converted copy.

    A caller that has `given` a value for every argument, bound ones too, overrides the globals.
    """
    if is_functional(module):
        return module
    overrides = any(
        bound_inputs(function) and len(function.function_type.inputs) == given
        for name, function in functions_of(module).items()
        if function not in initializers_of(module) and name == (entry or name).removeprefix("@")
    )
    to_functions(copy := module.clone(), freeze=not overrides)
    return copy


def global_tensors(module: ModuleOp) -> dict[str, Operation]:
    ops = (op for op in module.ops if op_name(op) == "tf_saved_model.global_tensor")
    named = ((op.get_attr_or_prop("sym_name"), op) for op in ops)
    return {name.data: op for name, op in named if isinstance(name, StringAttr)}


def bound_inputs(function: FuncOp) -> dict[int, str]:
    """The symbol for each argument that has one, by the argument's index."""
    return {
        index: name
        for index, entries in enumerate(attribute_dictionaries(function, "arg_attrs"))
        if BOUND_INPUT in entries
        for name in symbols_named_by(entries[BOUND_INPUT])
    }


def initializer_lists(module: ModuleOp) -> list[Operation]:
    return [op for op in module.ops if op_name(op) == "tf_saved_model.session_initializer"]


def initializers_of(module: ModuleOp) -> list[FuncOp]:
    """The functions that run once, as a SavedModel is loaded, in order."""
    functions = functions_of(module)
    listed = (name for op in initializer_lists(module) for name in references(op))
    return [functions[name] for name in listed if name in functions][::-1]


def named_by_ops(module: ModuleOp) -> Iterator[str]:
    """The variables that an op can reach without an argument."""
    for op in all_ops(module):
        if not isinstance(op, FuncOp):
            yield from references(op)
        if op_name(op) == "tf.VarHandleOp":
            yield getattr(op.get_attr_or_prop("shared_name"), "data", "")


def entry_function(module: ModuleOp, name: str | None = None) -> func.FuncOp:
    functions = functions_of(module)
    initializers = initializers_of(module)
    public = [name for name, f in functions.items() if is_public(f) and f not in initializers]
    if name is None:
        name = public[0] if len(public) == 1 and "main" not in functions else "main"
    if (name := name.removeprefix("@")) in functions:
        return functions[name]
    choices = f"choose one of {', '.join(public)}" if public else "it has no public function"
    position = position_of(module.location)
    raise CompileError(Diagnostic(f"the module has no function @{name}: {choices}", position))
