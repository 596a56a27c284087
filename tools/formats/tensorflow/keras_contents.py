"""Reads a Keras file's description without Keras, and sees that its weights are all inside it."""

import io
import json
import zipfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, cast

from conv_opt.tools.formats.frameworks import Refusal

_WEIGHTS = "model.weights.h5"


class Contents(NamedTuple):
    version: str
    config: Any

    @property
    def is_keras_2(self) -> bool:
        return self.version.startswith(("1.", "2."))


def read(path: Path) -> Contents:
    """Goes by the suffix, as Keras will: one file can be both HDF5 and a zip archive."""
    try:
        if path.is_dir():  # Only Keras 3 reads folders.
            return _from_members(path)._replace(version="3")
        if path.suffix == ".h5":
            return _from_hdf5(path)
        with zipfile.ZipFile(path) as archive:
            return _from_members(zipfile.Path(archive))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise Refusal("it is damaged or truncated") from error


def dictionaries(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield (entry := cast(dict[str, Any], item))
            pending += entry.values()
        elif isinstance(item, list):
            pending += cast(list[Any], item)


def _from_members(root: Path | zipfile.Path) -> Contents:
    if not (root / "config.json").exists():
        raise Refusal("it is a zip archive, but not a Keras model")
    config = json.loads((root / "config.json").read_bytes())
    if isinstance(config, dict):  # Keras drops it too, as we do not compile the model.
        cast(dict[str, Any], config).pop("compile_config", None)
    if (root / _WEIGHTS).exists():
        with import_module("h5py").File(io.BytesIO((root / _WEIGHTS).read_bytes())) as file:
            _refuse_other_files(file)
    metadata = root / "metadata.json"
    about: Any = json.loads(metadata.read_bytes()) if metadata.exists() else {}
    return Contents(str(about.get("keras_version")), config)


def _from_hdf5(path: Path) -> Contents:
    with import_module("h5py").File(path, "r") as file:
        _refuse_other_files(file)
        version, config = file.attrs.get("keras_version"), file.attrs.get("model_config")
    if config is None:
        raise Refusal("it holds only weights: save the whole model with model.save")
    version = version.decode() if isinstance(version, bytes) else str(version)
    return Contents(version, json.loads(config))


def _refuse_other_files(file: Any) -> None:
    """HDF5 can link to an object in another file, and keep an array's bytes in any file."""
    h5py, links = import_module("h5py"), dict[bytes, int]()

    def record(name: bytes, info: Any) -> None:
        links[name] = info.type

    file.id.links.visit(record, info=True)
    for name, kind in links.items():
        if kind == h5py.h5l.TYPE_SOFT:  # Its target is among the others.
            continue
        if kind != h5py.h5l.TYPE_HARD or _is_stored_outside(file[name]):
            raise Refusal(f"its '{name.decode(errors='replace')}' refers to another file")


def _is_stored_outside(item: Any) -> bool:
    return isinstance(item, import_module("h5py").Dataset) and (item.is_virtual or item.external)
