"""The global tensors and initializers of a `tf_saved_model` module."""

from collections.abc import Collection
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation

from conv_opt.analysis.calls import CallGraph
from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects import tf
from conv_opt.ir.dense import Elements, elements_of
from conv_opt.ir.effects import is_pure
from conv_opt.ir.saved_models import (
    bound_inputs,
    global_tensors,
    initializer_lists,
    named_by_ops,
)
from conv_opt.ir.signatures import attribute_dictionaries, set_attribute_dictionaries
from conv_opt.ir.symbols import body_of, functions_of, symbols_named_by
from conv_opt.passes.normalize.handles import expose_accesses, read_constant, require_only_reads
from conv_opt.rewrite.editing import erase

_Binding = tuple[FuncOp, int]
"""A function, and the index of its argument that stands for a global tensor."""


def drop_idle_initializers(module: ModuleOp) -> None:
    graph = CallGraph(module)
    for listing in initializer_lists(module):
        if not isinstance(listed := listing.get_attr_or_prop("initializers"), ArrayAttr):
            continue
        kept: list[Attribute] = []
        for symbol in cast(ArrayAttr[Attribute], listed):
            function = graph.functions.get(next(symbols_named_by(symbol), ""))
            if function and graph.users(function) == [listing] and _does_nothing(function):
                erase(function)
            else:
                kept.append(symbol)
        home = listing.properties if "initializers" in listing.properties else listing.attributes
        home["initializers"] = ArrayAttr(kept)
        if not kept:
            erase(listing)


def _does_nothing(function: FuncOp) -> bool:
    body = body_of(function)
    return body is not None and all(
        isinstance(op, tf.NoOp | ReturnOp) or is_pure(op) for op in body.ops
    )


def freeze_globals(module: ModuleOp) -> bool:
    """@f(%x, %w {bound_input = @w}) { Mul(%x, Read(%w)) }    =>    @f(%x) { Mul(%x, Const) }

    Only for a global tensor that no function of the module can write. Returns whether it has any.
    """
    if not (tensors := global_tensors(module)):
        return False
    expose_accesses(module, [f for f in functions_of(module).values() if bound_inputs(f)])
    bindings: dict[str, list[_Binding]] = {name: [] for name in tensors}
    for function in functions_of(module).values():
        for index, name in bound_inputs(function).items():
            bindings.setdefault(name, []).append((function, index))
    graph, named = CallGraph(module), set(named_by_ops(module))
    frozen: dict[FuncOp, list[int]] = {}
    for name, tensor in tensors.items():
        with declining(tensor):
            if name in named:
                raise Declined("stays a variable: an op refers to it by name")
            value = _constant_value(tensor, bindings[name], graph)
            for function, index in bindings[name]:
                read_constant(function.args[index], value)
                frozen.setdefault(function, []).append(index)
            erase(tensor)
    for function, indices in frozen.items():
        _erase_arguments(function, set(indices))
    return True


def _constant_value(tensor: Operation, bindings: list[_Binding], graph: CallGraph) -> Elements:
    if (value := elements_of(tensor.get_attr_or_prop("value"))) is None:
        raise Declined("stays a variable: the module does not hold its value as numbers")
    for function, index in bindings:
        if body_of(function) is None or graph.users(function):
            raise Declined(f"stays a variable: @{function.sym_name.data} must keep its signature")
        require_only_reads(function.args[index], value)
    return value


def _erase_arguments(function: FuncOp, indices: Collection[int]) -> None:
    """With all that the function's attributes say about them."""
    block, dictionaries = function.body.block, attribute_dictionaries(function, "arg_attrs")
    count = len(block.args)
    kept = [index for index in range(count) if index not in indices]
    for index in sorted(indices, reverse=True):
        block.erase_arg(block.args[index])
    function.update_function_type()
    set_attribute_dictionaries(function, "arg_attrs", [dictionaries[index] for index in kept])
    shapes = function.attributes.get("tf._input_shapes")
    if isinstance(shapes, ArrayAttr) and len(listed := cast(ArrayAttr[Attribute], shapes)) == count:
        function.attributes["tf._input_shapes"] = ArrayAttr(listed.data[index] for index in kept)
    if isinstance(entry := function.attributes.get("tf.entry_function"), DictionaryAttr):
        names = str(getattr(entry.data.get("inputs"), "data", "")).split(",")
        if len(names) == count:
            inputs = StringAttr(",".join(names[index] for index in kept))
            function.attributes["tf.entry_function"] = DictionaryAttr(
                {**entry.data, "inputs": inputs}
            )
