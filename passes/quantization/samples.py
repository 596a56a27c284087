"""Calibration samples, read from an .npz file one at a time."""

import zipfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import prod
from typing import IO, Any, NamedTuple

from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError, warn
from conv_opt.ir import shapes
from conv_opt.ir.tensors import dtype_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.archives import native, reading

Batch = list[Array]
"""The arguments of one run."""

_OUTLIER = 4
"""A sample is dropped if its peak is this many times that of nine samples in ten."""
_MIN_TO_COMPARE = 4
_MIN_TO_SET_ASIDE = 8
_MAX_SET_ASIDE = 32


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: "np.dtype[Any]"


class Samples:
    """`arg0`, `arg1`, ... are each stacked along their first axis.

    A sample is one row of each, if all arguments have one batch size. Otherwise it is one run.
    """

    def __init__(self, path: str, types: Sequence[Attribute]) -> None:
        self._path, self._types = path, types
        sizes = [(shape_of(type) or (1,))[0] or 1 for type in types]
        shared = len(set(sizes)) == 1
        self._batch = sizes[0] if shared else 1
        self._rows = [1] * len(types) if shared else sizes
        """Of each array, in one sample."""
        with self._opened() as streams:
            self._count = self._checked_count(list(map(_read_header, streams)))
        usable = self._usable()
        aside = min(len(usable) // 4, _MAX_SET_ASIDE) if len(usable) >= _MIN_TO_SET_ASIDE else 0
        # Not every fourth: sets that take their classes in turn would lose whole classes.
        chosen = np.random.default_rng(0).permutation(usable)[:aside]
        self.all, self.set_aside = usable, sorted(chosen.tolist())
        self.for_fitting = sorted(set(usable) - set(self.set_aside))

    def runs(self, indices: Sequence[int]) -> int:
        return -(-len(indices) // self._batch)

    def batches(self, indices: Sequence[int]) -> Iterator[Batch]:
        """The last batch is filled up by repeating its samples."""
        waiting: list[Batch] = []
        for count, sample in enumerate(self._read(indices), 1):
            waiting.append(sample)
            if len(waiting) == self._batch or count == len(indices):
                filled = [waiting[i % len(waiting)] for i in range(self._batch)]
                yield list(map(_joined, zip(*filled, strict=True), self._types))
                waiting = []

    @contextmanager
    def _opened(self) -> Generator[list[IO[bytes]]]:
        with reading(self._path), ExitStack() as stack:
            if not zipfile.is_zipfile(file := stack.enter_context(open(self._path, "rb"))):  # noqa: PTH123
                advice = "write one with numpy.savez(path, arg0=...)"
                raise CompileError(f"'{self._path}' is not an .npz file: {advice}")
            archive = stack.enter_context(zipfile.ZipFile(file))
            self._check_names([name.removesuffix(".npy") for name in archive.namelist()])
            names = (f"arg{index}.npy" for index in range(len(self._types)))
            yield [stack.enter_context(archive.open(name)) for name in names]

    def _check_names(self, held: list[str]) -> None:
        for index, type in enumerate(self._types):
            if f"arg{index}" not in held:
                found = ", ".join(held) or "no array"
                message = f"has no array arg{index}, with samples of {type}: it has {found}"
                raise CompileError(f"'{self._path}' {message}")
        if not self._types or f"arg{len(self._types)}" in held:
            count = len(self._types)
            raise CompileError(f"'{self._path}' does not fit a function of {count} arguments")

    def _checked_count(self, headers: list[_Header]) -> int:
        counts: list[int] = []
        for index, (header, type) in enumerate(zip(headers, self._types, strict=True)):
            shape, rows = shape_of(type), self._rows[index]
            stacked = None if shape is None else (None, *shape[1:])
            fits = header.shape and shapes.compatible(header.shape, stacked)
            fits = fits and native(np.empty(0, header.dtype), type).dtype == dtype_of(type)
            if not fits or not prod(header.shape) or header.shape[0] % rows:
                raise self._misfit(index, header, stacked)
            counts.append(header.shape[0] // rows)
            if counts[-1] != counts[0]:
                message = f"has {counts[-1]} samples, but arg0 has {counts[0]}"
                raise CompileError(f"arg{index} in '{self._path}' {message}")
        return counts[0]

    def _misfit(self, index: int, header: _Header, stacked: shapes.Shape) -> CompileError:
        type, rows = self._types[index], self._rows[index]
        sizes = ["N", *("?" if size is None else str(size) for size in (stacked or ())[1:])]
        count = f"a multiple of {rows}" if rows > 1 else "at least 1"
        empty = ", which is empty" if 0 in header.shape else ""
        return CompileError(
            f"arg{index} in '{self._path}' is {header.dtype}{shapes.spell(header.shape)}{empty}; "
            f"expected {dtype_of(type)}[{', '.join(sizes)}] with N {count}, for {type}"
        )

    def _read(self, indices: Sequence[int]) -> Iterator[Batch]:
        wanted = set(indices)
        with self._opened() as streams:
            arrays = zip(*map(_pieces, streams, self._rows), strict=True)
            for index, sample in zip(range(max(wanted, default=-1) + 1), arrays, strict=False):
                if index in wanted:
                    yield list(map(native, sample, self._types))

    def _usable(self) -> list[int]:
        """One NaN or one wild value would otherwise set the range of every tensor."""
        peaks = np.array([list(map(_peak, sample)) for sample in self._read(range(self._count))])
        keep = np.asarray(np.isfinite(peaks).all(axis=1))
        if not keep.any():
            name = f"arg{np.isfinite(peaks).sum(axis=0).argmin()}"
            message = "has NaN or infinity in its samples; expected some with finite numbers"
            raise CompileError(f"{name} in '{self._path}' {message}")
        self._warn_of(~np.isfinite(peaks), "NaN or infinity")
        if keep.sum() >= _MIN_TO_COMPARE:
            usual = np.quantile(peaks[keep], 0.9, axis=0, method="lower")
            wild = keep[:, None] & (usual > 0) & (peaks > _OUTLIER * usual)
            self._warn_of(wild, f"a value over {_OUTLIER} times the usual peak")
            keep &= ~wild.any(axis=1)
        return np.flatnonzero(keep).tolist()

    def _warn_of(self, dropped: Array, what: str) -> None:
        if found := np.argwhere(dropped).tolist():
            (sample, index), more = found[0], int(dropped.any(axis=1).sum()) - 1
            rest = f", as {more} more are" if more else ""
            warn(f"sample {sample} of arg{index} in '{self._path}' has {what}: left out{rest}")


def _read_header(stream: IO[bytes]) -> _Header:
    format: Any = np.lib.format
    is_first = format.read_magic(stream) == (1, 0)
    read = format.read_array_header_1_0 if is_first else format.read_array_header_2_0
    return _Header(*read(stream))


def _pieces(stream: IO[bytes], rows: int) -> Iterator[Array]:
    shape, is_fortran, dtype = _read_header(stream)
    if is_fortran:  # Its rows are scattered over the whole file.
        whole = np.frombuffer(stream.read(), dtype).reshape(shape, order="F")
        yield from np.split(whole, shape[0] // rows)
        return
    size = rows * prod(shape[1:]) * dtype.itemsize
    for _ in range(shape[0] // rows):
        if len(data := stream.read(size)) < size:
            raise EOFError
        yield np.frombuffer(data, dtype).reshape(rows, *shape[1:])


def _joined(parts: Sequence[Array], type: Attribute) -> Array:
    array = np.concatenate(parts)
    return array.reshape(()) if shape_of(type) == () else array


def _peak(array: Array) -> float:
    return 0.0 if array.dtype.kind in "biu" else float(np.abs(array).max())
