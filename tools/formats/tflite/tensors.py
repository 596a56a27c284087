"""The types and the constants of a `.tflite` file's tensors."""

from functools import cache
from importlib import import_module
from math import prod
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import i1, i8
from xdsl.ir import Attribute
from xdsl.parser import Parser

from conv_opt.diagnostics import Declined
from conv_opt.dialects.quant import UniformType
from conv_opt.ir import shapes
from conv_opt.ir.dense import Elements
from conv_opt.ir.scalars import scalar_of
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of, is_integer, tensor_type
from conv_opt.lazy import Array, np
from conv_opt.text.literals import as_booleans
from conv_opt.tools.formats.limits import require_rank, require_sane
from conv_opt.tools.formats.tflite.operators import ELEMENTS

SCHEMA: Any = import_module("tflite")  # It has no type annotations.

MAX_GROWTH = 200
"""A file's constants may take this many times its size, once the sparse ones are dense."""

_SPELLINGS = {name: text for text, name in ELEMENTS.items()} | {"INT4": "i8"}


@cache
def _members(enum: str) -> dict[int, str]:
    codes: dict[str, Any] = dict(getattr(SCHEMA, enum).__dict__)
    return {code: name for name, code in codes.items() if name[0] != "_"}


def member(enum: str, code: int) -> str:
    """Its name in one of the schema's enums, or else its number."""
    return _members(enum).get(code, f"number {code}")


def numbers(table: Any, field: str) -> Array:
    return getattr(table, f"{field}AsNumpy")() if getattr(table, f"{field}Length")() else _NONE


_NONE = np.zeros(0, np.int32)


def item(table: Any, field: str, index: int) -> Any:
    """Of a vector of tables, which `flatbuffers` would read past its end."""
    length = getattr(table, f"{field}Length")()
    if not 0 <= index < length:
        raise IndexError(f"it names number {index} of {length} {field.lower()}")
    return getattr(table, field)(index)


def opened(kind: str, union: Any) -> Any:
    table = getattr(SCHEMA, kind)()
    table.Init(union.Bytes, union.Pos)
    return table


def shape_in(tensor: Any, field: str = "ShapeSignature") -> tuple[int | None, ...]:
    sizes = numbers(tensor, field if getattr(tensor, f"{field}Length")() else "Shape")
    require_rank(len(sizes))
    require_sane(shape := tuple(None if size == -1 else size for size in sizes.tolist()))
    return shape


class Tensors:
    def __init__(self, data: bytes, model: Any, ctx: Context) -> None:
        self._data, self._model, self._ctx = data, model, ctx
        self._elements: dict[str, Attribute] = {}
        self._constants: dict[object, Elements] = {}
        self._room = MAX_GROWTH * len(data) + 2**20

    def storage_of(self, tensor: Any) -> Attribute:
        if (name := member("TensorType", tensor.Type())) not in _SPELLINGS:
            raise Declined(f"has elements of type {name}, which conv-opt lacks")
        if name not in self._elements:
            self._elements[name] = Parser(self._ctx, _SPELLINGS[name]).parse_type()
        return self._elements[name]

    def element_of(self, tensor: Any, may_be_wide: bool = False) -> Attribute:
        """Old files have scales on sizes too, so those of 32 bits count only if `may_be_wide`."""
        storage, given = self.storage_of(tensor), tensor.Quantization()
        if given is None or storage == i1 or not is_integer(tensor_type((), storage)):
            return storage
        require(not given.DetailsType(), "is quantized in blocks or in a custom way")
        scales, points = numbers(given, "Scale"), numbers(given, "ZeroPoint")
        if not scales.any() or (dtype_of(storage).itemsize > 2 and not may_be_wide):
            return storage
        points = points.tolist() if len(points) > 1 else int(points.sum())
        if len(scales) == 1:
            return UniformType.of(scales.item(), points, storage=storage)
        # Converters have given a bias its filter's axis, and a channel of zeros no scale.
        shape = shape_in(tensor)
        axis = 0 if len(shape) == 1 else given.QuantizedDimension()
        fits = 0 <= axis < len(shape) and shape[axis] in (None, len(scales))
        require(fits, "needs a scale for each index along an axis")
        scales = np.where(scales == 0, np.finfo(np.float32).tiny, scales)
        return UniformType.of(scales, points, axis=axis, storage=storage)

    def beyond(self, offset: int, size: int) -> bytes:
        """What a file of over 2 GB keeps behind its FlatBuffer."""
        if offset + size > len(self._data):
            raise IndexError("it has data past its end")
        return self._data[offset : offset + size]

    def constant(self, tensor: Any) -> Elements | None:
        """What the tensor stores, if anything."""
        shape, storage = shape_in(tensor, "Shape"), self.storage_of(tensor)
        key = (tensor.Buffer(), shape, tensor.Type(), tensor.Sparsity())
        if key not in self._constants:
            buffer = item(self._model, "Buffers", tensor.Buffer())
            if buffer.Offset() > 1:
                data = self.beyond(buffer.Offset(), buffer.Size())
            else:
                data = numbers(buffer, "Data").tobytes()
            if not shapes.is_static(shape) or (not data and prod(shape) and not tensor.Sparsity()):
                return None
            require(scalar_of(storage), f"has a constant of type {storage}, which conv-opt lacks")
            self._room -= prod(shape) * dtype_of(storage).itemsize
            require(self._room >= 0, f"needs constants of over {MAX_GROWTH} times the file's size")
            data = _unpacked(tensor, data, tuple(shape), storage)
            self._constants[key] = Elements(tensor_type(shape, storage), data)
        return self._constants[key]


def _unpacked(tensor: Any, data: bytes, shape: tuple[int, ...], storage: Attribute) -> bytes:
    dtype = dtype_of(storage)
    if tensor.Type() == SCHEMA.TensorType.INT4:
        pairs = np.frombuffer(data, dtype_of(i8))
        data = (np.stack([pairs << 4, pairs], 1) >> 4).tobytes()
    if sparsity := tensor.Sparsity():
        data = _dense(np.frombuffer(data, dtype), shape, sparsity).tobytes()
    # Like the runtime, it takes a buffer that is padded.
    if len(data) < (length := prod(shape) * dtype.itemsize):
        raise IndexError(f"a constant has too little data for {tensor_type(shape, storage)}")
    return as_booleans(data[:length]) if storage == i1 else data[:length]


def _dense(values: Array, shape: tuple[int, ...], sparsity: Any) -> Array:
    """The values are the leaves of a tree, with a level for each axis and each axis of a block."""
    order: list[int] = numbers(sparsity, "TraversalOrder").tolist()
    blocked: list[int] = numbers(sparsity, "BlockMap").tolist()
    rank, misfit = len(shape), "has a sparse tensor whose indices do not fit it"
    require(len(set(blocked)) == len(blocked) and set(blocked) <= set(range(rank)), misfit)
    require(sorted(order) == list(range(rank + len(blocked))), misfit)
    levels = {axis: item(sparsity, "DimMetadata", place) for place, axis in enumerate(order)}
    sizes, steps = list(shape), [prod(shape[axis + 1 :]) for axis in range(rank)]
    for axis in blocked:
        block: int = levels[len(sizes)].DenseSize()
        require(block > 0 and sizes[axis] % block == 0, misfit)
        sizes, steps = [*sizes, block], [*steps, steps[axis]]
        sizes[axis], steps[axis] = sizes[axis] // block, steps[axis] * block
    places: Array = np.zeros(1, np.int64)
    sparse = (level for level in levels.values() if level.Format() != SCHEMA.DimensionType.DENSE)
    most = max([1, len(values), *(len(_indices(level, "ArraySegments")) for level in sparse)])
    for axis, level in levels.items():
        if level.Format() == SCHEMA.DimensionType.DENSE:
            require(level.DenseSize() == sizes[axis], misfit)
            require(len(places) * sizes[axis] <= most, misfit)
            places = (places[:, None] + np.arange(sizes[axis]) * steps[axis]).ravel()
            continue
        counts, indices = np.diff(_indices(level, "ArraySegments")), _indices(level, "ArrayIndices")
        require(len(counts) == len(places) and counts.sum() == len(indices), misfit)
        require((counts >= 0).all() and ((indices >= 0) & (indices < sizes[axis])).all(), misfit)
        places = places.repeat(counts) + indices * steps[axis]
    require(len(values) >= len(places), misfit)
    dense = np.zeros(prod(shape), values.dtype)
    dense[places] = values[: len(places)]
    return dense


def _indices(level: Any, field: str) -> Array:
    kind = member("SparseIndexVector", getattr(level, f"{field}Type")())
    return numbers(opened(kind, getattr(level, field)()), "Values").astype(np.int64)
