"""Reads .npz files. An array stays in the file until it is asked for, whole or in pieces."""

import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple

from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError
from conv_opt.ir.scalars import BF16
from conv_opt.ir.tensors import scalar_in
from conv_opt.lazy import Array, np

_MAX_CAUSE = 200


class Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: "np.dtype[Any]"


class Archive:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self._members = {name.removesuffix(".npy"): name for name in file.namelist()}
        self.names = list(self._members)

    def header(self, name: str) -> Header:
        with self._file.open(self._members[name]) as stream:
            return _read_header(stream)

    def whole(self, name: str) -> Array:
        with self._file.open(self._members[name]) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    def pieces(self, name: str, rows: int) -> Iterator[Array]:
        """So many rows at a time."""
        with self._file.open(self._members[name]) as stream:
            shape, is_fortran, dtype = _read_header(stream)
            if is_fortran:  # Its rows are scattered over the whole file.
                yield from np.split(self.whole(name), shape[0] // rows)
                return
            size = rows * prod(shape[1:]) * dtype.itemsize
            for _ in range(shape[0] // rows):
                if len(data := stream.read(size)) < size:
                    raise EOFError
                yield np.frombuffer(data, dtype).reshape(rows, *shape[1:])


def _read_header(stream: IO[bytes]) -> Header:
    format: Any = np.lib.format
    is_first = format.read_magic(stream) == (1, 0)
    read = format.read_array_header_1_0 if is_first else format.read_array_header_2_0
    return Header(*read(stream))


@contextmanager
def opened(path: str, stream: IO[bytes] | None = None) -> Generator[Archive]:
    """The file, or `stream` in its place. What goes wrong in the body is an error that names it."""
    try:
        with stream or Path(path).open("rb") as file:
            if file.read(2) != b"PK":
                advice = "write one with numpy.savez(path, arg0=...)"
                raise CompileError(f"'{path}' is not an .npz file: {advice}")
            with zipfile.ZipFile(file) as members:
                yield Archive(members)
    except CompileError:
        raise
    except MemoryError:
        raise CompileError(f"cannot read '{path}': its arrays do not fit in memory") from None
    except Exception as error:
        # zipfile, its decompressors and NumPy's header parser each have exceptions of their own.
        raise CompileError(f"cannot read '{path}': {_cause(error)}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    text = str(error).partition("\n")[0][:_MAX_CAUSE]
    if isinstance(error, RuntimeError) and "encrypted" in text:
        return "it is encrypted; write a plain one with numpy.savez"
    return text if isinstance(error, ValueError) else f"it is damaged: {text or 'it ends early'}"


def native(array: Array, type: Attribute) -> Array:
    if array.dtype == "V2" and scalar_in(type) == BF16:
        return array.view(BF16.dtype)  # NumPy saves bfloat16 as two raw bytes.
    return array.astype(array.dtype.newbyteorder("="), copy=False)
