"""What kind of model a path holds. Contents decide, since Keras 2 wrote HDF5 to `.keras` too."""

from enum import Enum
from pathlib import Path

from conv_opt.diagnostics import CompileError
from conv_opt.tools.importing import bytecode


class Format(Enum):
    KERAS = "a Keras model"
    HDF5 = "a Keras model in HDF5"
    SAVED_MODEL = "a SavedModel"
    GRAPH_DEF = "a GraphDef"
    BYTECODE = "MLIR bytecode"


EXPECTED = "expected a .keras or .h5 file, a SavedModel folder or a frozen GraphDef"

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_MAGIC = {b"PK\x03\x04": Format.KERAS, b"\x89HDF\r\n\x1a\n": Format.HDF5}
_OTHER_SUFFIXES = {
    ".mlir": "it is MLIR already: give it to conv-opt",
    ".tflite": f"it is a TFLite model; {EXPECTED}",
    ".onnx": f"it is an ONNX model; {EXPECTED}",
    **dict.fromkeys((".pt", ".pth"), f"it is a PyTorch file; {EXPECTED}"),
    **dict.fromkeys((".npz", ".npy"), f"it holds NumPy arrays; {EXPECTED}"),
}


def identify(name: str) -> tuple[Format, Path]:
    """The path comes back absolute, so that no library takes it for an address to fetch."""
    path = Path(name).absolute()
    try:
        if path.name in _SAVED_MODEL_FILES and path.is_file() and _starts_saved_model(path):
            path = path.parent
        return (_of_folder(path) if path.is_dir() else _of_file(path)), path
    except OSError as error:
        raise CompileError(f"cannot read '{name}': {error.strerror}") from None
    except ValueError as error:
        raise CompileError(f"cannot import '{name}': {error}") from None


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(64)


def _starts_saved_model(path: Path) -> bool:
    """People give frozen graphs this file's name too. Those start with their first node."""
    head = _head(path)
    return not (head.startswith(b"\n") if path.suffix == ".pb" else head.startswith(b"node"))


def _of_folder(path: Path) -> Format:
    if any((path / name).is_file() for name in _SAVED_MODEL_FILES):
        return Format.SAVED_MODEL
    if (path / "config.json").is_file():
        return Format.KERAS
    raise ValueError(f"it is a folder without a saved_model.pb; {EXPECTED}")


def _of_file(path: Path) -> Format:
    head, suffix = _head(path), path.suffix.lower()
    if not head:
        raise ValueError("it is empty")
    if bytecode.holds_bytecode(path):
        return Format.BYTECODE
    if suffix in _OTHER_SUFFIXES:
        raise ValueError(_OTHER_SUFFIXES[suffix])
    if head.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer: fetch the model with 'git lfs pull'")
    for magic, format in _MAGIC.items():
        if head.startswith(magic):
            return format
    if suffix in (".keras", ".h5", ".hdf5"):
        raise ValueError("it is neither a zip archive nor HDF5, so Keras did not write it")
    return Format.GRAPH_DEF  # Protocol buffers have no magic number.
