"""The global tensors of a SavedModel, once the arguments for them are values."""

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from conv_opt.ir.effects import is_resource
from conv_opt.ir.saved_models import (
    BOUND_INPUT,
    INITIAL_VALUE,
    bound_inputs,
    global_tensors,
    initializer_lists,
    named_by_ops,
)
from conv_opt.ir.signatures import attribute_dictionaries, set_attribute_dictionaries
from conv_opt.ir.symbols import functions_of
from conv_opt.ir.variables import ALIASING_OUTPUT, RESOURCE_NAME
from conv_opt.rewrite.editing import erase

_INDEX_PATH = "tf_saved_model.index_path"


def unbind_globals(module: ModuleOp) -> None:
    """Each argument takes over its tensor's name and value, unless anything else needs those."""
    tensors, functions = global_tensors(module), functions_of(module).values()
    if (
        not tensors
        or initializer_lists(module)
        or not tensors.keys().isdisjoint(named_by_ops(module))
    ):
        return
    if any(is_resource(f.function_type.inputs.data[i]) for f in functions for i in bound_inputs(f)):
        return
    for function in functions:
        _unbind(function, tensors)
    for tensor in tensors.values():
        erase(tensor)


def _unbind(function: FuncOp, tensors: dict[str, Operation]) -> None:
    arguments, results = (attribute_dictionaries(function, k) for k in ("arg_attrs", "res_attrs"))
    for index, name in bound_inputs(function).items():
        marks = arguments[index]
        del marks[BOUND_INPUT]
        marks[RESOURCE_NAME] = StringAttr(name)
        if name in tensors and (value := tensors[name].get_attr_or_prop("value")) is not None:
            marks[INITIAL_VALUE] = value
        if isinstance(result := marks.get(ALIASING_OUTPUT), IntegerAttr):
            # TensorFlow's verifier wants a path for each result of an exported function.
            results[result.value.data][_INDEX_PATH] = ArrayAttr[Attribute]([StringAttr(name)])
    set_attribute_dictionaries(function, "arg_attrs", arguments)
    set_attribute_dictionaries(function, "res_attrs", results)
