"""Writes a SavedModel whose signatures call StableHLO through TensorFlow's XlaCallModule op."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError, op_error
from conv_opt.ir import names
from conv_opt.ir.tensors import element_of, scalar_in, shape_of
from conv_opt.passes.normalize.steps import normalize
from conv_opt.pipeline import run_passes
from conv_opt.tools import files
from conv_opt.tools.formats import frameworks, stablehlo
from conv_opt.tools.formats.options import Options

_CALLING_CONVENTION = 9
_EXPAND_CHLO = "func.func(chlo-legalize-to-hlo),hlo-legalize-to-stablehlo"
_OWN_FILES = {"saved_model.pb", "fingerprint.pb", "variables", "assets"}


def write(module: ModuleOp, target: str, options: Options) -> None:
    path = Path(os.path.realpath(target))
    if target == files.STDIO:
        raise CompileError("a SavedModel is a folder, and cannot go to standard output")
    failure = f"cannot write '{target}'"
    with frameworks.running(failure):
        _check_replaceable(path)
        tf = frameworks.tensorflow()
    normalize(module)  # It removes the initializers, which are public too.
    keys = names.signature_keys(module)
    # Lowering drops the attributes that hold the names, and makes variables into arguments.
    given = {function: names.port_names(function) for function in keys}
    stablehlo.mark_dynamic_sizes(run_passes(module, "to-stablehlo"))
    draft = path.with_name(f".{path.name[:64]}.{os.urandom(4).hex()}.tmp")
    try:
        with frameworks.running(failure):
            signatures = {key: _signature(tf, module, f, given[f]) for f, key in keys.items()}
            draft.mkdir()
            tf.saved_model.save(tf.Module(), str(draft), signatures=signatures)
            if path.exists():
                shutil.rmtree(path)
            draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    inside = {entry.name for entry in path.iterdir()} if path.is_dir() else None
    if inside is None or (inside and not ("saved_model.pb" in inside and inside <= _OWN_FILES)):
        raise frameworks.Refusal("it exists, and is neither an empty folder nor a SavedModel")


def _signature(
    tf: Any, module: ModuleOp, function: FuncOp, given: tuple[list[str], list[str]]
) -> Any:
    types = function.function_type.inputs.data, function.function_type.outputs.data
    inputs, outputs = (
        _specs(tf, function, side, old if len(old) == len(side) else new)
        for side, old, new in zip(types, given, names.port_names(function), strict=True)
    )
    text = stablehlo.with_main(module, function)
    if "chlo." in text:
        text = tf.mlir.experimental.run_pass_pipeline(text, _EXPAND_CHLO)
    data = _serialize(text)
    xla = frameworks.tensorflow("compiler.tf2xla.python.xla")

    def call(*arguments: Any) -> dict[str, Any]:
        results = xla.call_module(
            arguments,
            version=_CALLING_CONVENTION,
            module=data,
            Tout=[spec.dtype for spec in outputs],
            Sout=[spec.shape for spec in outputs],
            platforms=["CPU"],
            # The module holds nothing that is particular to a device.
            disabled_checks=[xla.call_module_disable_check_platform()],
        )
        return {spec.name: result for spec, result in zip(outputs, results, strict=True)}

    return tf.function(call, autograph=False).get_concrete_function(*inputs)


def _serialize(text: str) -> bytes:
    """At the oldest version of StableHLO that holds the ops: a reader takes none after its own."""
    stablehlo = frameworks.tensorflow("compiler.mlir.stablehlo.stablehlo")
    current = stablehlo.get_current_version()
    for minor in range(int(current.split(".")[1])):
        with suppress(ValueError):
            return stablehlo.serialize_portable_artifact_str(text, f"1.{minor}.0")
    return stablehlo.serialize_portable_artifact_str(text, current)


def _specs(tf: Any, function: FuncOp, types: Sequence[Attribute], given: list[str]) -> list[Any]:
    """A signature's names are Python's keywords, and names of TensorFlow's nodes."""
    plain = [re.sub(r"\W", "_", name.removesuffix(":0"), flags=re.ASCII) for name in given]
    specs: list[Any] = []
    for type, name in zip(
        types, names.distinct([n.lstrip("_") or "x" for n in plain]), strict=True
    ):
        if (scalar := scalar_in(type)) is None:
            raise op_error(function, f"has a tensor of {element_of(type)}, which TensorFlow lacks")
        specs.append(tf.TensorSpec(shape_of(type), tf.as_dtype(scalar.dtype), name))
    return specs
