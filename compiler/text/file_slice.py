"""Parts of a large input that stay on disk until someone needs them.

A memory mapping would show later writes to the file, and kill the process if the file shrank.
A copy would cost as much memory as the file has bytes.
"""

import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

from conv_opt.diagnostics import CompileError

_FIRST_CHUNK = 1 << 12
_MAX_CHUNK = 1 << 18


class UnchangedFile:
    """Each read gives the file as it was when it was opened, or raises CompileError."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._name = name
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)
        self._opened = os.fstat(descriptor)

    def whole(self) -> "FileSlice":
        return FileSlice(self, 0, self._opened.st_size)

    def read(self, start: int, size: int) -> bytes:
        try:
            data = os.pread(self._descriptor, size, start)
            # One call reads at most 2 GB.
            while len(data) < size and (
                more := os.pread(self._descriptor, size - len(data), start + len(data))
            ):
                data += more
            require_unchanged(self._opened, os.fstat(self._descriptor), self._name)
        except OSError as error:
            raise CompileError(f"cannot read '{self._name}': {error.strerror}") from None
        if len(data) < size:
            raise _changed(self._name)
        return data


def require_unchanged(before: os.stat_result, after: os.stat_result, name: str) -> None:
    # A writer can put the modification time back, but not the change time. That one also moves
    # when the file is deleted or replaced, which leaves the contents that we have open alone.
    is_touched = before.st_ctime_ns != after.st_ctime_ns and before.st_nlink == after.st_nlink
    if is_touched or (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise _changed(name)


def _changed(name: str) -> CompileError:
    return CompileError(f"cannot read '{name}': it changed while it was in use")


@dataclass(frozen=True, slots=True)
class FileSlice:
    """Like a memoryview: slicing it reads nothing, and `bytes` gives its contents."""

    file: UnchangedFile
    start: int
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, part: slice) -> "FileSlice":
        start, stop, _ = part.indices(self.size)
        return FileSlice(self.file, self.start + start, max(stop - start, 0))

    def __bytes__(self) -> bytes:
        return self.file.read(self.start, self.size)

    def find(self, needle: bytes, start: int) -> int:
        for at, end in chunk_bounds(start, self.size):
            if (found := bytes(self[at : end + len(needle) - 1]).find(needle)) >= 0:
                return at + found
        return -1


Buffer = bytes | memoryview | FileSlice


def view_of(data: Buffer) -> memoryview | FileSlice:
    """Something that can be sliced without a copy."""
    return data if isinstance(data, FileSlice) else memoryview(data)


def loaded(data: Buffer) -> bytes | memoryview:
    return bytes(data) if isinstance(data, FileSlice) else data


def in_chunks(data: Buffer, size: int = _MAX_CHUNK) -> Iterator[bytes | memoryview]:
    view = view_of(data)
    return (loaded(view[at : at + size]) for at in range(0, len(view), size))


def chunk_bounds(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Small at first, for a search that soon ends, and never too large for the cache."""
    size = _FIRST_CHUNK
    while start < end:
        yield start, min(start + size, end)
        start, size = start + size, min(4 * size, _MAX_CHUNK)
