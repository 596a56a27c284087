"""Telling a file of Keras 2 from one of Keras 3, and what must not be loaded from it."""

import json
import zipfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from conv_opt.tools.importing.frameworks import HOLDS_CODE, Refusal

_OWN_PACKAGES = ("keras", "tf_keras", "tensorflow", "builtins")


def config_of(path: Path) -> Any | None:
    """The model's description, if Keras 2 wrote it. What is damaged is left for Keras to report."""
    try:
        version, config = _from_archive(path) if zipfile.is_zipfile(path) else _from_hdf5(path)
        return json.loads(config) if version.startswith(("1.", "2.")) else None
    except (OSError, KeyError, ValueError, zipfile.BadZipFile):
        return None


def _from_archive(path: Path) -> tuple[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        metadata = json.loads(archive.read("metadata.json"))
        return str(metadata["keras_version"]), archive.read("config.json")


def _from_hdf5(path: Path) -> tuple[str, bytes]:
    with import_module("h5py").File(path, "r") as file:
        version, config = file.attrs["keras_version"], file.attrs["model_config"]
    return (version.decode() if isinstance(version, bytes) else str(version)), config


def refuse_code(config: Any) -> None:
    """Keras 2 has no safe mode for HDF5, and imports any module that an archive names."""
    for entry in _dictionaries(config):
        if entry.get("class_name") in ("Lambda", "__lambda__") or "function_type" in entry:
            raise Refusal(HOLDS_CODE)
        if (module := entry.get("module")) and str(module).split(".")[0] not in _OWN_PACKAGES:
            raise Refusal(HOLDS_CODE)


def refuse_changed_meanings(config: Any) -> None:
    """Keras 3 would load these, and compute something else."""
    for entry in _dictionaries(config):
        if "hard_sigmoid" in (entry.get("activation"), entry.get("recurrent_activation")):
            raise Refusal("its hard_sigmoid has another slope")


def _dictionaries(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield (entry := cast(dict[str, Any], item))
            pending += entry.values()
        elif isinstance(item, list):
            pending += cast(list[Any], item)
