"""Models as files, for Python programs."""

import os
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from conv_opt.context import new_context
from conv_opt.diagnostics import CompileError, require_module
from conv_opt.ir.locations import layer_name
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.verifier import verify
from conv_opt.ir.walking import all_ops
from conv_opt.pipeline import run_passes
from conv_opt.text.printer import PrintOptions
from conv_opt.tools.formats import table
from conv_opt.tools.formats.options import GivenShape, Options

_KERAS = ("keras", "tf_keras")


def load(
    model: Any,
    *,
    input_shapes: Sequence[Sizes] | Mapping[str, Sizes] = (),
    ctx: Context | None = None,
) -> ModuleOp:
    """Reads a file in any format, an `onnx.ModelProto` or a Keras model.

    `input_shapes` fixes dynamic sizes, in the inputs' order or by their names.
    """
    options = Options(ctx or new_context(), _given_shapes(input_shapes))
    if isinstance(model, str | os.PathLike):
        return table.read(os.fspath(cast(str, model)), options)
    # By name, as importing either package to ask would take seconds.
    kinds = [(kind.__module__.partition(".")[0], kind.__name__) for kind in type(model).__mro__]
    if keras := next((home for home, name in kinds if name == "Model" and home in _KERAS), None):
        module = table.function("tensorflow.reader:translate_keras")(model, keras, options)
    elif kinds[0][1] == "ModelProto":
        module = table.function("onnx.reader:translate")(model, options)
    else:
        expected = "a path, an onnx.ModelProto or a Keras model"
        raise CompileError(f"cannot load a {kinds[0][1]}: expected {expected}")
    verify(module)
    return module


def _given_shapes(shapes: Sequence[Sizes] | Mapping[str, Sizes]) -> list[GivenShape]:
    named = shapes.items() if isinstance(shapes, Mapping) else zip(repeat(None), shapes)
    try:
        return [GivenShape.of(name, list(map(str, sizes))) for name, sizes in named]
    except (TypeError, ValueError):
        expected = "a shape for each input, as in [(1, 224, 224, 3)]"
        raise CompileError(f"input_shapes needs {expected}, but got {shapes!r}") from None


def save(
    module: ModuleOp,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    flex: bool = False,
    opset: int | None = None,
) -> None:
    """Lowers a copy of the module for the format that the suffix names, and writes it."""
    require_module(module)
    target, options = os.fspath(path), Options(flex=flex, opset=opset)
    if any(layer_name(op.location) for op in all_ops(module)):  # Text keeps them in locations.
        options.printing = PrintOptions(debuginfo=True, local_scope=True)
    chosen = table.choose(target, format, default=None)
    table.require_options(chosen, options, table.WRITERS_OPTIONS, target)
    table.write(
        run_passes(module.clone(), table.lowering(chosen, options)), target, chosen, options
    )
