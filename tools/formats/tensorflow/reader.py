"""Reads a Keras file, a SavedModel or a frozen GraphDef, with constant weights and the entry @main.

The variables that the model writes become arguments. Paths are made absolute, so that no library
takes one for an address to fetch.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from conv_opt.diagnostics import CompileError
from conv_opt.tools import files, progress
from conv_opt.tools.formats import frameworks, signatures
from conv_opt.tools.formats.options import Options
from conv_opt.tools.formats.tensorflow import graph_defs, keras_files, saved_models
from conv_opt.tools.formats.tensorflow.conversion import to_module
from conv_opt.tools.formats.tensorflow.model import Model


def read_saved_model(name: str, options: Options) -> ModuleOp:
    path = Path(name).absolute()
    folder = path if path.is_dir() else path.parent
    return _read(name, partial(saved_models.load, folder, options.signature), options)


def read_keras(name: str, options: Options) -> ModuleOp:
    """Contents decide, since Keras 2 wrote HDF5 to `.keras` too."""
    path = Path(name).absolute()
    head = b"" if path.is_dir() else files.read_head(name)
    if not signatures.is_keras_model(path, head):
        cause = "it is neither a zip archive nor HDF5, so Keras did not write it"
        raise CompileError(f"cannot import '{name}': {cause}")
    suffix = ".h5" if head.startswith(signatures.HDF5) else ".keras"
    return _read(name, partial(keras_files.load, path, suffix), options)


def translate_keras(model: Any, package: str, options: Options) -> ModuleOp:
    """`package` is the Keras that made it, which is running."""
    keras = import_module(package)
    if (backend := keras.backend.backend()) != "tensorflow":
        advice = "save it as a .keras file, and give that to conv-opt on the command line"
        raise CompileError(f"cannot import '{model.name}': Keras runs on {backend}; {advice}")
    return _read(model.name, partial(keras_files.of_model, keras, model), options)


def read_graph_def(name: str, options: Options) -> ModuleOp:
    return _read(name, partial(graph_defs.load, Path(name).absolute()), options)


def _read(name: str, load: Callable[[list[str]], Model], options: Options) -> ModuleOp:
    failure = f"cannot import '{name}'"
    with progress.status(f"loading {name} in TensorFlow"), frameworks.running(failure):
        model = load(list(options.outputs)).with_shapes(options.input_shapes)
    with progress.status(f"freezing and converting {name}"), frameworks.running(failure):
        return to_module(model)
