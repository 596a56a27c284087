"""Models as files, for Python programs."""

import os
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from conv_opt.context import new_context
from conv_opt.ir.shapes import Sizes
from conv_opt.ir.verifier import verify
from conv_opt.pipeline import run_passes
from conv_opt.tools.formats import table
from conv_opt.tools.formats.options import GivenShape, Options

if TYPE_CHECKING:
    from onnx import ModelProto


def load(
    model: "str | os.PathLike[str] | ModelProto",
    *,
    input_shapes: Sequence[Sizes] | Mapping[str, Sizes] = (),
    ctx: Context | None = None,
) -> ModuleOp:
    """Reads a file in any format, or an `onnx.ModelProto`.

    `input_shapes` fixes dynamic sizes, in the inputs' order or by their names.
    """
    named = (
        input_shapes.items()
        if isinstance(input_shapes, Mapping)
        else zip(repeat(None), input_shapes)
    )
    options = Options(
        ctx or new_context(), [GivenShape(name, tuple(sizes)) for name, sizes in named]
    )
    if isinstance(model, str | os.PathLike):
        return table.read(os.fspath(model), options)
    module = table.function("onnx.reader:translate")(model, options)
    verify(module)
    return module


def save(
    module: ModuleOp,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    flex: bool = False,
    opset: int | None = None,
) -> None:
    """Lowers a copy of the module for the format that the suffix names, and writes it."""
    target, options = os.fspath(path), Options(flex=flex, opset=opset)
    chosen = table.choose(target, format, default=None)
    table.require_options(chosen, options, table.WRITERS_OPTIONS, target)
    table.write(
        run_passes(module.clone(), table.lowering(chosen, options)), target, chosen, options
    )
