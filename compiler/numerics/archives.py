"""Reads .npz and .npy files. An array stays in the file until it is asked for."""

import io
import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any, Protocol

from conv_opt.diagnostics import CompileError
from conv_opt.lazy import Array, np

_MAX_CAUSE = 200
_NPY = b"\x93NUMPY"


class LazyArray(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> "np.dtype[Any]": ...

    def pieces(self, size: int) -> Iterator[Array]:
        """Its elements in row-major order, so many at a time. `size` divides their count."""
        ...


@dataclass(frozen=True)
class InMemory:
    array: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> "np.dtype[Any]":
        return self.array.dtype

    def pieces(self, size: int) -> Iterator[Array]:
        return iter(self.array.reshape(-1, size))


class _InFile:
    def __init__(self, path: str, data: bytes | None, member: str | None, stream: IO[bytes]):
        self._place = path, data, member
        self.shape, self._is_fortran, self.dtype = _read_header(stream)

    def pieces(self, size: int) -> Iterator[Array]:
        path, data, member = self._place
        with (
            _opened(path, data) as file,
            file if member is None else zipfile.ZipFile(file).open(member) as stream,
        ):
            if self._is_fortran:  # Its rows are scattered over the whole file.
                yield from np.lib.format.read_array(stream, allow_pickle=False).reshape(-1, size)
                return
            _read_header(stream)
            length = size * self.dtype.itemsize
            for _ in range(prod(self.shape) // size):
                if len(piece := stream.read(length)) < length:
                    raise EOFError
                yield np.frombuffer(piece, self.dtype)


def arrays_in(path: str, data: bytes | None = None) -> dict[str, LazyArray]:
    """By name, which is empty for an .npy file's. `data` stands in for the file's contents."""
    with _opened(path, data) as file:
        head = file.read(len(_NPY))
        file.seek(0)
        if head == _NPY:
            return {"": _InFile(path, data, None, file)}
        if not head.startswith(b"PK"):
            advice = "write one with numpy.savez(path, arg0=...)"
            raise CompileError(f"'{path}' is not an .npz file, an .npy file or a folder: {advice}")
        found: dict[str, LazyArray] = {}
        with zipfile.ZipFile(file) as archive:
            for member in archive.namelist():
                with archive.open(member) as stream:
                    if stream.peek(len(_NPY)).startswith(_NPY):  # pyright: ignore
                        found[member.removesuffix(".npy")] = _InFile(path, data, member, stream)
        if not found and archive.namelist():
            raise CompileError(f"'{path}' holds no array: if it is a zip of images, unpack it")
        return found


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, "np.dtype[Any]"]:
    format: Any = np.lib.format
    is_first = format.read_magic(stream) == (1, 0)
    return (format.read_array_header_1_0 if is_first else format.read_array_header_2_0)(stream)


@contextmanager
def _opened(path: str, data: bytes | None) -> Generator[IO[bytes]]:
    with reading(path), Path(path).open("rb") if data is None else io.BytesIO(data) as file:
        yield file


@contextmanager
def reading(path: object) -> Generator[None]:
    """What goes wrong in the body is an error that names the file."""
    try:
        yield
    except CompileError:
        raise
    except MemoryError:
        raise CompileError(f"cannot read '{path}': it does not fit in memory") from None
    except Exception as error:
        # zipfile, its decompressors, NumPy's header parser and Pillow have exceptions of their own.
        raise CompileError(f"cannot read '{path}': {_cause(error)}") from None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    text = str(error).partition("\n")[0][:_MAX_CAUSE]
    if isinstance(error, RuntimeError) and "encrypted" in text:
        return "it is encrypted; write a plain one with numpy.savez"
    return text if isinstance(error, ValueError) else f"it is damaged: {text or 'it ends early'}"
