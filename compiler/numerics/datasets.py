"""Samples as people have them, matched to a function's inputs."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError, first_few
from conv_opt.ir import shapes
from conv_opt.ir.layout import into_format, permute
from conv_opt.ir.names import port_names
from conv_opt.ir.scalars import BF16
from conv_opt.ir.tensors import dtype_of, is_float, scalar_in, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.archives import InMemory, LazyArray, arrays_in
from conv_opt.numerics.images import Images, Pixels, names_images

Batch = list[Array]
"""The arguments of one run."""

MAX_ITEMS, MAX_BYTES = 100_000, 4 << 30
"""Of an iterable, which is read to its end and may have none."""
_GIVEN = "the data"
_MAX_LISTED = 6


class Input(NamedTuple):
    name: str
    type: Attribute
    stored: "np.dtype[Any] | None" = None
    """For a quantized input that is given as a float one: integers that it takes as they are."""

    def takes(self, dtype: "np.dtype[Any]") -> bool:
        if dtype.kind == "f" and is_float(self.type):
            return True
        if dtype == "V2":  # NumPy saves bfloat16 as two raw bytes.
            return scalar_in(self.type) == BF16
        is_stored = self.stored is not None and dtype == self.stored
        return is_stored or dtype.newbyteorder("=") == dtype_of(self.type)

    def converted(self, array: Array) -> Array:
        if self.stored is not None and array.dtype == self.stored:
            return array
        with np.errstate(over="ignore"):
            array = array.view(BF16.dtype) if array.dtype == "V2" else array
            return array.astype(dtype_of(self.type), copy=False)

    def stacked(self, sizes: tuple[int, ...]) -> tuple[int, ...] | None:
        """The shape of such an array as samples along the first axis, if it holds samples."""
        if (shape := shape_of(self.type)) is None:
            return sizes or (1,)
        shape = shape or (1,)
        if len(sizes) == len(shape) + 1 and shapes.compatible(sizes[1:2], shape[:1]):
            sizes = (sizes[0] * sizes[1], *sizes[2:])
        elif len(sizes) == len(shape) - 1:
            sizes = (1, *sizes)
        return sizes if shapes.compatible(sizes, (None, *shape[1:])) else None

    def fits(self, array: LazyArray) -> bool:
        return self.takes(array.dtype) and self.stacked(array.shape) is not None

    def switch_for(self, sizes: tuple[int, ...]) -> tuple[int, ...] | None:
        """The transpose that would bring the channels of such an array to the right side."""
        spatial = len(shape_of(self.type) or ()) - 2
        if spatial < 2 or (lead := len(sizes) - spatial - 1) < 0 or self.stacked(sizes):
            return None
        for channels_first in (True, False):
            moved = into_format(channels_first, spatial + 2)[1:]
            order = (*range(lead), *(axis - 1 + lead for axis in moved))
            if self.stacked(permute(sizes, order)):
                return order
        return None


def inputs_of(function: FuncOp, types: Sequence[Attribute]) -> list[Input]:
    """`types` may go on past the arguments, with variables."""
    names = dict(enumerate(port_names(function)[0]))
    return [Input(names.get(index, f"arg{index}"), type) for index, type in enumerate(types)]


class Dataset:
    """An array of samples for each input, read one sample at a time.

    A sample is one row of each, if all inputs have one batch size. Otherwise it is one run, as it
    is for arrays that hold whole batches along an axis of their own.
    """

    def __init__(self, name: str, arrays: Mapping[str, LazyArray], inputs: Sequence[Input]) -> None:
        self.name, self.inputs = name, inputs
        self._keys = _matched(name, arrays, inputs)
        self._arrays = [arrays[key] for key in self._keys]
        wanted = [shape_of(each.type) or (1,) for each in inputs]
        sizes = [shape[0] or 1 for shape in wanted]
        pairs = zip(self._arrays, wanted, strict=True)
        has_runs = any(len(array.shape) > len(shape) for array, shape in pairs)
        shared = len(set(sizes)) == 1 and not has_runs
        self.batch = sizes[0] if shared else 1
        """How many samples one run takes."""
        self._rows = [1] * len(inputs) if shared else sizes

    def label(self, index: int) -> str:
        return f"{self._keys[index]} in {self.name}" if self._keys[index] else self.name

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        found: list[tuple[int, ...]] = []
        for index, (array, each) in enumerate(zip(self._arrays, self.inputs, strict=True)):
            shape = each.stacked(array.shape) if each.takes(array.dtype) else None
            if shape is None or min(array.shape, default=1) < 1 or shape[0] % self._rows[index]:
                raise self._misfit(index)
            found.append(shape)
        return found

    @cached_property
    def count(self) -> int:
        counts = [shape[0] // rows for shape, rows in zip(self._shapes, self._rows, strict=True)]
        for index, count in enumerate(counts):
            if count != counts[0]:
                message = f"has {count} samples, but {self._keys[0]} has {counts[0]}"
                raise CompileError(f"{self.label(index)} {message}")
        return counts[0] if counts else 1

    def samples(self) -> Iterator[Batch]:
        sizes = [(rows, *shape[1:]) for shape, rows in zip(self._shapes, self._rows, strict=True)]
        return self._read(sizes, self.count)

    def runs(self) -> Iterator[Batch]:
        """Each sample once."""
        if self.count % self.batch:
            message = f"has {self.count} samples, but the model takes {self.batch} at a time"
            raise CompileError(f"{self.name} {message}")
        sizes = [
            () if shape_of(each.type) == () else (rows * self.batch, *shape[1:])
            for each, shape, rows in zip(self.inputs, self._shapes, self._rows, strict=True)
        ]
        return self._read(sizes, self.count // self.batch)

    def single_run(self) -> Batch | None:
        """The arrays themselves, if the function takes them in the shapes that they have."""
        pairs = list(zip(self._arrays, self.inputs, strict=True))
        if any(isinstance(array, Images) for array in self._arrays) or not all(
            each.takes(array.dtype) and shapes.compatible(array.shape, shape_of(each.type))
            for array, each in pairs
        ):
            return None
        return [each.converted(_loaded(array)) for array, each in pairs]

    def _read(self, sizes: Sequence[tuple[int, ...]], count: int) -> Iterator[Batch]:
        pieces = [array.pieces(prod(size)) for array, size in zip(self._arrays, sizes, strict=True)]
        for _ in range(count):
            parts = zip(self.inputs, pieces, sizes, strict=True)
            yield [each.converted(next(rest).reshape(size)) for each, rest, size in parts]

    def _misfit(self, index: int) -> CompileError:
        array, each, rows = self._arrays[index], self.inputs[index], self._rows[index]
        found = f"{self.label(index)} is {_described(array)}"
        if order := each.switch_for(array.shape):
            is_last = order[-1] == len(order) - 2
            side, other = ("last", "first") if is_last else ("first", "last")
            return CompileError(
                f"{found}, with its channels {side}, but {each.type} has them {other}: "
                f"use x.transpose{order}"
            )
        rest = (shape_of(each.type) or ())[1:]
        sizes = ", ".join(["N", *("?" if size is None else str(size) for size in rest)])
        count = f"a multiple of {rows}" if rows > 1 else "at least 1"
        found += ", which is empty" if 0 in array.shape else ""
        found += ", which holds Python objects" if array.dtype == object else ""
        expected = f"{dtype_of(each.type)}[{sizes}] with N {count}"
        is_raw = array.dtype.kind in "iu" and is_float(each.type) and each.stacked(array.shape)
        advice = ": convert them, to the scale that the model was trained on" if is_raw else ""
        return CompileError(f"{found}; expected {expected}, for {each.type}{advice}")


def read(
    path: str, *choices: Sequence[Input], pixels: Pixels = "", data: bytes | None = None
) -> Dataset:
    """A file of arrays, an image, or a folder of images. `data` stands in for a file's contents.

    It is for the first list of inputs, unless it has `arg0`, `arg1`, ... for another.
    """
    path = os.path.expanduser(path)  # noqa: PTH111 - The shell leaves a ~ in a pass's options.
    if data is None and names_images(path):
        if len(inputs := choices[0]) != 1:
            count = len(inputs)
            raise CompileError(f"'{path}' gives one input, but the model has {count}: use an .npz")
        return Dataset(f"'{path}'", {"": Images(path, inputs[0].type, pixels)}, inputs)
    arrays = arrays_in(path, data)
    if pixels:
        raise CompileError(f"pixels={pixels} scales images, but '{path}' holds arrays")
    count = sum(f"arg{index}" in arrays for index in range(len(arrays)))
    inputs = next((each for each in choices if len(each) == count), choices[0])
    return Dataset(f"'{path}'", arrays, inputs)


def gather(given: Any, inputs: Sequence[Input]) -> Dataset:
    """An array, a dictionary or tuple of arrays, or an iterable of samples or batches like that."""
    if hasattr(given, "__array__") or isinstance(given, Mapping) or _is_per_input(given, inputs):
        arrays = _by_name(given, inputs)
    elif isinstance(given, Iterable):
        columns = _columns(cast(Iterable[Any], given), inputs)
        keys = _matched(_GIVEN, {key: InMemory(each[0]) for key, each in columns.items()}, inputs)
        arrays = {key: _joined(columns[key], each) for key, each in zip(keys, inputs, strict=True)}
    else:
        got = "a function: call it" if callable(given) else type(given).__name__
        raise CompileError(f"expected arrays as samples, but got {got}")
    return Dataset(_GIVEN, {key: InMemory(array) for key, array in arrays.items()}, inputs)


def _is_per_input(given: Any, inputs: Sequence[Input]) -> bool:
    """Whether a list is an array for each input, or for one with its labels, and no samples."""
    parts = cast(Sequence[Any], given) if isinstance(given, list | tuple) else ()
    if len(parts) < 2 or not all(hasattr(part, "__array__") for part in parts):
        return False
    return len(inputs) > 1 or (isinstance(given, tuple) and len(parts) == 2)


def _by_name(item: Any, inputs: Sequence[Input]) -> dict[str, Array]:
    """Named as `numpy.savez` would."""
    try:
        if isinstance(item, Mapping):
            return {str(k): np.asarray(x) for k, x in cast(Mapping[Any, Any], item).items()}
        parts = cast(Sequence[Any], item) if isinstance(item, list | tuple) else ()
        if len(inputs) > 1 or any(hasattr(part, "__array__") for part in parts):
            return {f"arr_{index}": np.asarray(part) for index, part in enumerate(parts or [item])}
        return {"": np.asarray(cast(Any, item))}
    except (TypeError, ValueError, RuntimeError) as error:
        raise CompileError(f"a sample is no array: {error}") from None


def _columns(items: Iterable[Any], inputs: Sequence[Input]) -> dict[str, list[Array]]:
    columns, size = dict[str, list[Array]](), 0
    for index, item in enumerate(items):
        arrays = _by_name(item, inputs)
        if index and arrays.keys() != columns.keys():
            raise CompileError(f"sample {index} has other arrays than sample 0")
        size += sum(array.nbytes for array in arrays.values())
        if index >= MAX_ITEMS or size > MAX_BYTES:
            limit = f"{MAX_ITEMS} items or {MAX_BYTES >> 30} GB"
            raise CompileError(f"the samples go on past {limit}: take some with itertools.islice")
        for key, array in arrays.items():
            # A loader may fill the same buffer again.
            columns.setdefault(key, []).append(array.copy())
    if not columns:
        raise CompileError("there are no samples: the iterable is empty, or has been used up")
    return columns


def _joined(parts: Sequence[Array], input: Input) -> Array:
    shape = shape_of(input.type)
    if shape and (shape[0] or 1) > 1 and all(part.shape == shape for part in parts):
        return np.stack(parts)
    stacked = [part.reshape(input.stacked(part.shape) or part.shape or (1,)) for part in parts]
    for index, part in enumerate(stacked):
        are_floats = part.dtype.kind == stacked[0].dtype.kind == "f"
        is_alike = are_floats or part.dtype == stacked[0].dtype
        if not is_alike or part.shape[1:] != stacked[0].shape[1:]:
            this, first = _described(parts[index]), _described(parts[0])
            raise CompileError(f"sample {index} is {this}, but sample 0 is {first}")
    return np.concatenate(stacked) if input.stacked(parts[0].shape) else parts[0]


def _matched(name: str, arrays: Mapping[str, LazyArray], inputs: Sequence[Input]) -> list[str]:
    """For each input, the array that has its name or its place, or else the only one that fits."""
    if f"arg{len(inputs)}" in arrays:
        raise CompileError(f"{name} does not fit a function of {len(inputs)} arguments")
    keys = [_named(arrays, index, each) for index, each in enumerate(inputs)]
    positional = [key for key in arrays if re.fullmatch(r"arr_\d+", key)]
    in_order = [f"arr_{index}" for index in range(len(inputs))]
    if not any(keys) and set(in_order) <= set(positional):
        # More of them may be labels, but another that fits may as well be the one that is meant.
        rest = [arrays[key] for key in positional if key not in in_order]
        if not any(each.fits(array) for each in inputs for array in rest):
            return in_order
    free = {k: x for k, x in arrays.items() if k not in keys and not re.fullmatch(r"out\d+", k)}
    chosen = [key or _only_fit(name, free, each) for key, each in zip(keys, inputs, strict=True)]
    if len(set(chosen)) < len(chosen):
        names = ", ".join(each.name for each in inputs)
        raise CompileError(f"{name} needs an array for each input: name them {names}")
    return chosen


def _named(arrays: Mapping[str, LazyArray], index: int, input: Input) -> str | None:
    # TensorFlow decorates the names that a user gave.
    short = input.name.removeprefix("serving_default_").removesuffix(":0")
    return next((key for key in (f"arg{index}", input.name, short) if key in arrays), None)


def _only_fit(name: str, arrays: Mapping[str, LazyArray], input: Input) -> str:
    """If none fits, the one that was surely meant, of which `Dataset` says what is wrong."""
    fitting = [key for key, array in arrays.items() if input.fits(array)]
    if len(fitting) > 1:
        raise CompileError(
            f"{name} has several arrays that fit {input.type}: {first_few(fitting, _MAX_LISTED)}; "
            f"name the right one '{input.name}', or stack them if each is a sample"
        )
    near = [k for k, x in arrays.items() if input.stacked(x.shape) or input.switch_for(x.shape)]
    if len(found := fitting or near or list(arrays)) == 1:
        return found[0]
    held = first_few([f"{key} ({_described(array)})" for key, array in arrays.items()], _MAX_LISTED)
    others = f": it has {held}" if held else ""
    raise CompileError(f"{name} has no array '{input.name}' with samples of {input.type}{others}")


def _loaded(array: LazyArray) -> Array:
    size = prod(array.shape)
    return (next(array.pieces(size)) if size else np.empty(0, array.dtype)).reshape(array.shape)


def _described(array: LazyArray | Array) -> str:
    return f"{array.dtype}{shapes.formatted(array.shape)}"
