"""From a loaded model to a module: TensorFlow traces, freezes and converts, and we tidy up."""

import re
from collections.abc import Sequence
from copy import copy
from types import SimpleNamespace
from typing import Any

from xdsl.dialects.builtin import (
    DictionaryAttr,
    LocationAttr,
    ModuleOp,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.dialects.func import FuncOp

from conv_opt.diagnostics import CompileError
from conv_opt.ir import locations
from conv_opt.ir.symbols import callee_of, functions_of, is_public
from conv_opt.ir.walking import all_ops
from conv_opt.pipeline import run_passes
from conv_opt.text.parser import parse
from conv_opt.tools.importing import frameworks, weights
from conv_opt.tools.importing.frameworks import Refusal
from conv_opt.tools.importing.model import Model

_CALL_SCOPE = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")


def to_module(model: Model) -> ModuleOp:
    frozen, result_names = _freeze(model)
    module = _convert(frozen)
    entry = next(filter(is_public, functions_of(module).values()))
    if len(entry.function_type.inputs) != len(model.inputs):
        raise Refusal("it has state that cannot be made constant, such as a lookup table")
    _name_entry(entry, [input.name for input in model.inputs], result_names)
    _keep_only_names(module)
    _inline_calls(module)
    return module


def _freeze(model: Model) -> tuple[Any, list[str]]:
    tf = frameworks.tensorflow()
    result_names: list[str] = []

    def main(*tensors: Any) -> list[Any]:
        results = model.call(tensors)
        result_names[:] = (name for name, _ in results)
        return [tensor for _, tensor in results]

    specs = [tf.TensorSpec(input.shape, input.dtype) for input in model.inputs]
    traced = tf.function(main, autograph=False).get_concrete_function(*specs)
    converter = frameworks.tensorflow("python.framework.convert_to_constants")
    # Lowered loops and branches would be Switch and Merge nodes, which have no plain tf form.
    frozen = converter.convert_variables_to_constants_v2(
        traced, lower_control_flow=False, aggressive_inlining=True
    )
    return frozen, result_names


def _convert(function: Any) -> ModuleOp:
    definition = copy(function.function_def)
    large = weights.take_out(definition)
    convert = frameworks.tensorflow().mlir.experimental.convert_function
    # The definition is all that it reads of a function.
    module = _read(convert(SimpleNamespace(function_def=definition), show_debug_info=True))
    weights.put_back(module, large)
    return module


def _read(text: str) -> ModuleOp:
    if "tf_executor.graph" in text:
        raise Refusal("it has TensorFlow 1 control flow (Switch, Merge), which has no plain tf ops")
    try:
        return parse(text, allow_unregistered=True)
    except CompileError as error:
        cause = error.diagnostics[0].message
        raise Refusal(f"conv-opt cannot read what TensorFlow made of it: {cause}") from None


def _name_entry(entry: FuncOp, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    names = {"control_outputs": (), "inputs": inputs, "outputs": outputs}
    entry.sym_name = StringAttr("main")
    entry.attributes["tf.entry_function"] = DictionaryAttr(
        {key: StringAttr(",".join(n.replace(",", "_") for n in names[key])) for key in names}
    )


def _keep_only_names(module: ModuleOp) -> None:
    """TensorFlow's locations hold the Python stack, with the paths of this machine."""
    for op in (module, *all_ops(module)):
        op.location = _named([locations.layer_name(op.location) or ""])
        for block in (block for region in op.regions for block in region.blocks):
            for argument in block.args:
                argument.location = UnknownLoc()


def _inline_calls(module: ModuleOp) -> None:
    """TensorFlow keeps calls that are marked for XLA, as Keras's grouped convolutions are."""
    if not any(map(callee_of, ops := all_ops(module))):
        return
    for op in ops:
        for mark in ("tf._noinline", "_noinline"):
            op.attributes.pop(mark, None)
    run_passes(module, "inline,tf-shape-inference")
    for op in all_ops(module):
        parts = locations.walk(op.location)
        op.location = _named([p.desc.data for p in parts if isinstance(p, NameLoc)][::-1])


def _named(names: Sequence[str]) -> LocationAttr:
    """The names as one path, outermost first, without the steps that stand for calls."""
    steps = (step for name in names for step in name.split("/"))
    path = "/".join(step for step in steps if step and not _CALL_SCOPE.fullmatch(step))
    return NameLoc(StringAttr(path), NoneAttr()) if path else UnknownLoc()
