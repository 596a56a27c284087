"""What tells the formats apart, without the libraries that read them."""

import mmap
import re
import struct
from pathlib import Path

BYTECODE = b"ML\xefR"
HDF5 = b"\x89HDF\r\n\x1a\n"
_ZIP = b"PK\x03\x04"

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")

_NO_MODELS = {
    **dict.fromkeys((".pt", ".pth"), "it is a PyTorch file; export the model to ONNX"),
    **dict.fromkeys((".npz", ".npy"), "it holds NumPy arrays, and no model"),
}


def is_tflite(path: Path, head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def is_onnx(path: Path, head: bytes) -> bool:
    """It starts with the version of its IR, from 3. A SavedModel has 1 in that place."""
    return bool(re.match(rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]", head))


def is_saved_model(path: Path, head: bytes) -> bool:
    """People give frozen graphs the name of its main file too."""
    if path.is_dir():
        return any((path / name).is_file() for name in SAVED_MODEL_FILES)
    return path.name in SAVED_MODEL_FILES and bool(head) and not is_graph_def(path, head)


def is_keras_model(path: Path, head: bytes) -> bool:
    if path.is_dir():
        return (path / "config.json").is_file()
    return head.startswith((_ZIP, HDF5)) and path.suffix.lower() not in _NO_MODELS


def is_graph_def(path: Path, head: bytes) -> bool:
    """Protocol buffers have no magic number. This one starts with the name of a node."""
    return bool(re.match(rb"\n[\x80-\xff]*[\0-\x7f]\n(?s:.*)[\x12]|\s*node\s*[:{]", head))


def holds_bytecode(path: Path, head: bytes) -> bool:
    if not head:
        return False
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return bytecode_in(data) is not None


def bytecode_in(data: bytes | mmap.mmap) -> slice | None:
    """`jax.export` writes a FlatBuffer, with the bytecode as a field of its root table."""
    if data[:4] == BYTECODE:
        return slice(None)

    def read(format: str, offset: int) -> int:
        return struct.unpack_from(format, data, offset)[0] if 0 <= offset <= len(data) - 4 else 0

    table = read("<I", 0)
    vtable = table - read("<i", table)
    for entry in range(vtable + 4, vtable + read("<H", vtable), 2):
        field = table + read("<H", entry)
        start = field + read("<I", field) + 4
        if field > table and data[start : start + 4] == BYTECODE:
            return slice(start, start + read("<I", start - 4))
    return None


def why_no_model(path: Path, head: bytes, *, is_text: bool) -> str | None:
    """For a path that no format recognizes."""
    if path.is_dir():
        return "it is a folder without a saved_model.pb"
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer: fetch the model with 'git lfs pull'"
    return _NO_MODELS.get(path.suffix.lower()) if head or is_text else "it is empty"
