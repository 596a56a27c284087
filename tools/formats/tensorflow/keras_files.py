"""A `Model` from a Keras model, or from a .keras or .h5 file."""

import re
import shutil
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from conv_opt.tools.formats import frameworks
from conv_opt.tools.formats.frameworks import Refusal
from conv_opt.tools.formats.tensorflow import keras_contents, keras_screening
from conv_opt.tools.formats.tensorflow.layers import chosen_path, numbered
from conv_opt.tools.formats.tensorflow.model import Input, Model, Results


def load(path: Path, suffix: str, outputs: Sequence[str] = ()) -> Model:
    with TemporaryDirectory() as folder:
        if path.is_file() and path.suffix != suffix:  # Keras goes by the name.
            path = shutil.copyfile(path, Path(folder, f"model{suffix}"))
        keras, model = _read(path)
    return of_model(keras, model, outputs)


def of_model(keras: Any, model: Any, outputs: Sequence[str] = ()) -> Model:
    if not getattr(model, "built", False) or not getattr(model, "inputs", None):
        raise Refusal("it does not record its inputs: start the model with keras.Input")
    paths = _layers_in(model, keras)
    records = {name: _record(paths[chosen_path(name, paths, "layer")]) for name in outputs}
    tree = frameworks.tensorflow().nest if keras.__name__ == "tf_keras" else keras.tree

    def call(tensors: Sequence[Any]) -> Results:
        arguments = tensors[0] if len(tensors) == 1 else list(tensors)
        if not isinstance(model, keras.Sequential):
            arguments = tree.pack_sequence_as(model.input, list(tensors))
        for calls in records.values():
            calls.clear()
        with _named_for_graph(paths.values(), "_name" if keras.__name__ == "tf_keras" else "name"):
            results = model(arguments, training=False)
        if records:
            return [
                each for name in records for each in _recorded(name, tree.flatten(records[name]))
            ]
        return list(zip(_result_names(model, results), tree.flatten(results), strict=True))

    return Model(
        [Input(t.name, tuple(t.shape), t.dtype) for t in model.inputs], call, bool(outputs)
    )


@contextmanager
def _named_for_graph(layers: Iterable[Any], key: str) -> Generator[None]:
    """Keras takes any name, but a graph's nodes can only have some characters."""
    names = [(layer, layer.name) for layer in layers]
    try:
        for layer, name in names:
            setattr(layer, key, re.sub(r"^[^A-Za-z0-9.]|[^\w.\->]", ".", name, flags=re.ASCII))
        yield
    finally:
        for layer, name in names:
            setattr(layer, key, name)


def _read(path: Path) -> tuple[Any, Any]:
    """The Keras that reads the file, and the model. Keras 3 reads only some files of Keras 2."""
    frameworks.tensorflow()
    contents = keras_contents.read(path)
    if not contents.is_keras_2:
        return _read_with(frameworks.keras(), path, contents.config)
    if keras := frameworks.keras_2():
        return _read_with(keras, path, contents.config)
    try:
        keras_screening.refuse_changed_meanings(contents.config)
        return _read_with(frameworks.keras(), path, contents.config)
    except MemoryError:
        raise
    except Exception as error:
        raise Refusal(
            f"Keras 2 wrote it; {frameworks.keras_2_advice()} "
            f"(Keras 3 cannot read it: {frameworks.cause(error)})"
        ) from error


def _read_with(keras: Any, path: Path, config: Any) -> tuple[Any, Any]:
    keras_screening.screen(config, keras)
    return keras, keras.models.load_model(str(path), compile=False, safe_mode=True)


def _layers_in(model: Any, keras: Any) -> dict[str, Any]:
    """The model and its layers at any depth, by path, apart from inputs, whose names we pass on."""
    found = {model.name: model}
    for layer in getattr(model, "layers", ()):
        if not isinstance(layer, keras.layers.InputLayer):
            inner = _layers_in(layer, keras).items()
            found |= {f"{model.name}/{path}": nested for path, nested in inner}
    return found


def _record(layer: Any) -> list[Any]:
    """The list that gets what each call of the layer returns from now on."""
    calls: list[Any] = []
    original = layer.call

    @wraps(original)
    def call(*arguments: Any, **settings: Any) -> Any:
        calls.append(results := original(*arguments, **settings))
        return results

    object.__setattr__(layer, "call", call)
    return calls


def _recorded(name: str, results: list[Any]) -> Results:
    if not (tensors := [result for result in results if result is not None]):
        raise Refusal(f"the layer '{name}' gives nothing in inference")
    return numbered(name, tensors)


def _result_names(model: Any, results: Any) -> list[str]:
    paths = [path for path, _ in frameworks.keras().tree.flatten_with_path(results)]
    layers = getattr(model, "output_names", None) or [model.layers[-1].name] * len(paths)
    return [
        path[-1] if path and isinstance(path[-1], str) else layer
        for path, layer in zip(paths, layers, strict=True)
    ]
