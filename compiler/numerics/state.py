"""The values that a model's variables start with."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt.diagnostics import op_error
from conv_opt.ir.dense import elements_of
from conv_opt.ir.saved_models import INITIAL_VALUE, bound_inputs, global_tensors, initializers_of
from conv_opt.ir.signatures import attribute_dictionaries, signature_transposes
from conv_opt.lazy import Array

Run = Callable[[FuncOp, Sequence[Any], bool], list[Array]]
"""As `Interpreter.run`."""


def completed(module: ModuleOp, function: FuncOp, given: Sequence[Any], run: Run) -> list[Any]:
    """The given arguments and then, if all others are variables with a stored value, those."""
    missing = range(len(given), len(function.function_type.inputs))
    stored = _stored_values(module, function, run) if missing else {}
    rest = [stored[index] for index in missing] if stored.keys() >= set(missing) else []
    return [*given, *rest]


def count_before_variables(function: FuncOp) -> int:
    """How many arguments come before the variables that bring their own values."""
    dictionaries, bound = attribute_dictionaries(function, "arg_attrs"), bound_inputs(function)
    own = (i for i, each in enumerate(dictionaries) if i not in bound and INITIAL_VALUE not in each)
    return max(own, default=-1) + 1


def _stored_values(module: ModuleOp, function: FuncOp, run: Run) -> dict[int, Array]:
    values: dict[int, Array] = {}
    moved = signature_transposes(function).arguments
    for index, entries in enumerate(attribute_dictionaries(function, "arg_attrs")):
        if (elements := elements_of(entries.get(INITIAL_VALUE))) is not None:
            array, order = elements.array(), moved.get(index, ())
            values[index] = array.transpose(order) if len(order) == array.ndim else array
    if bound := bound_inputs(function):
        loaded = _loaded_globals(module, run)
        values |= {index: loaded[name] for index, name in bound.items() if name in loaded}
    return values


def _loaded_globals(module: ModuleOp, run: Run) -> dict[str, Array]:
    """As they are once the initializers have run."""
    stored = {
        n: elements_of(o.get_attr_or_prop("value")) for n, o in global_tensors(module).items()
    }
    values = {name: elements.array() for name, elements in stored.items() if elements is not None}
    for initializer in initializers_of(module):
        names = list(bound_inputs(initializer).values())
        if len(names) != len(initializer.function_type.inputs) or not values.keys() >= set(names):
            raise op_error(initializer, "cannot be evaluated: it initializes from files")
        finals = run(initializer, [values[name] for name in names], True)
        values.update(zip(names[::-1], finals[::-1], strict=False))
    return values
