"""Hands the written globals of a SavedModel to the caller."""

from xdsl.dialects.builtin import ModuleOp, StringAttr

from conv_opt.ir.forms import (
    BOUND_INPUT,
    INITIAL_VALUE,
    bound_inputs,
    global_tensors,
    initializers_of,
    named_by_ops,
)
from conv_opt.ir.signatures import attribute_dictionaries, set_attribute_dictionaries
from conv_opt.ir.symbols import functions_of
from conv_opt.rewrite.editing import erase


def unbind_globals(module: ModuleOp) -> None:
    """%w {bound_input = @w}    =>    %w {tf.resource_name = "w", conv_opt.initial_value = ...}

    For targets without globals, where the caller holds the state. It is then no SavedModel.
    """
    tensors = global_tensors(module)
    if not tensors or initializers_of(module):  # After those, the stored values may be stale.
        return
    for function in functions_of(module).values():
        dictionaries = attribute_dictionaries(function, "arg_attrs")
        for index, name in bound_inputs(function).items():
            if name in tensors:
                del dictionaries[index][BOUND_INPUT]
                dictionaries[index]["tf.resource_name"] = StringAttr(name)
                if (value := tensors[name].get_attr_or_prop("value")) is not None:
                    dictionaries[index][INITIAL_VALUE] = value
        set_attribute_dictionaries(function, "arg_attrs", dictionaries)
        function.attributes.pop("tf_saved_model.exported_names", None)
    module.attributes.pop("tf_saved_model.semantics", None)
    named = set(named_by_ops(module))
    for name, tensor in tensors.items():
        if name not in named:
            erase(tensor)
