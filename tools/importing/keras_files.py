"""A `Model` from a .keras or .h5 file."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from conv_opt.tools.importing import frameworks
from conv_opt.tools.importing.frameworks import Refusal
from conv_opt.tools.importing.model import Input, Model, Results


def load(path: Path, suffix: str) -> Model:
    keras = frameworks.keras()
    with TemporaryDirectory() as folder:
        if path.is_file() and path.suffix != suffix:  # Keras goes by the name.
            path = shutil.copyfile(path, Path(folder, f"model{suffix}"))
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    if not getattr(model, "built", False) or not getattr(model, "inputs", None):
        raise Refusal("it does not record its inputs: start the model with keras.Input")
    for layer in _layers_in(model):
        # Keras takes any name, but a graph's nodes can only have these characters.
        layer.name = re.sub(r"^[^A-Za-z0-9.]|[^\w.\->]", ".", layer.name, flags=re.ASCII)

    def call(tensors: Sequence[Any]) -> Results:
        arguments = tensors[0] if len(tensors) == 1 else list(tensors)
        if not isinstance(model, keras.Sequential):
            arguments = keras.tree.pack_sequence_as(model.input, list(tensors))
        results = model(arguments, training=False)
        return list(zip(_result_names(model, results), keras.tree.flatten(results), strict=True))

    return Model([Input(t.name, tuple(t.shape), t.dtype) for t in model.inputs], call)


def _layers_in(model: Any) -> list[Any]:
    """The model and its layers at any depth, apart from inputs, whose names we pass on."""
    input_layer = frameworks.keras().layers.InputLayer
    inner = (layer for layer in getattr(model, "layers", ()) if not isinstance(layer, input_layer))
    return [model, *(nested for layer in inner for nested in _layers_in(layer))]


def _result_names(model: Any, results: Any) -> list[str]:
    paths = [path for path, _ in frameworks.keras().tree.flatten_with_path(results)]
    layers = getattr(model, "output_names", None) or [model.layers[-1].name] * len(paths)
    return [
        path[-1] if path and isinstance(path[-1], str) else layer
        for path, layer in zip(paths, layers, strict=True)
    ]
