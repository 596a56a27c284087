"""From a loaded model to a module: TensorFlow traces, freezes and converts, and we tidy up."""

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
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.symbols import callee_of, functions_of, is_public
from conv_opt.ir.walking import all_ops
from conv_opt.pipeline import run_passes
from conv_opt.rewrite.editing import erase_if_dead
from conv_opt.text.parser import parse
from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.tensorflow import repairs, state, weights
from conv_opt.tools.formats.tensorflow.freezing import freeze
from conv_opt.tools.formats.tensorflow.model import Model
from conv_opt.tools.formats.tensorflow.nodes import layer_path


def to_module(model: Model) -> ModuleOp:
    frozen = freeze(model)
    module = _convert(frozen.function)
    entry = next(filter(is_public, functions_of(module).values()))
    if not frozen.outputs:
        _drop_results(entry)
    state.describe_variables(entry, frozen.variables)
    _name_entry(entry, [*frozen.inputs, *map(state.name_of, frozen.variables)], frozen.outputs)
    _keep_only_names(module)
    _inline_calls(module)
    if frozen.variables:
        state.spread_types(module, entry)
    return module


def _drop_results(entry: FuncOp) -> None:
    end = terminator_of(entry.body.block)
    results, end.operands = list(end.operands), []
    erase_if_dead(results)
    entry.update_function_type()
    entry.properties.pop("res_attrs", None)


def _convert(function: Any) -> ModuleOp:
    definition = copy(function.function_def)
    large = weights.take_out(definition)
    convert = frameworks.tensorflow().mlir.experimental.convert_function
    # The definition is all that it reads of a function.
    module = _read(convert(SimpleNamespace(function_def=definition), show_debug_info=True))
    weights.put_back(module, large)
    repairs.restore_full_spectra(module)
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
    path = layer_path(*names)
    return NameLoc(StringAttr(path), NoneAttr()) if path else UnknownLoc()
