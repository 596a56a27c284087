"""The options of a Flex op: a FlexBuffer of a TensorFlow op's name and its NodeDef message."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, BytesAttr, FloatAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute

from conv_opt.diagnostics import Declined
from conv_opt.dialects.tf_type import ShapeAttr
from conv_opt.ir.dense import elements_of
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import element_of

_TYPE_NAMES = """- f32 f64 i32 ui8 i16 i8 string complex<f32> i64 i1 qint8 quint8 qint32 bf16 qint16
    quint16 ui16 complex<f64> f16 resource variant ui32 ui64"""
_DATA_TYPES = _TYPE_NAMES.split()
"""In the order of TensorFlow's DataType."""

# The numbers of the fields of NodeDef, and of AttrValue and its ListValue.
_OP, _INPUT, _ATTR, _DEBUG_INFO = 2, 3, 5, 6
_LIST, _STRING, _INT, _FLOAT, _BOOL, _TYPE, _SHAPE, _TENSOR = range(1, 9)
# Protobuf's wire types, and FlexBuffers' types.
_VARINT, _SIZED, _FIXED32 = 0, 2, 5
_WIRE = {_INT: _VARINT, _FLOAT: _FIXED32, _BOOL: _VARINT, _TYPE: _VARINT}
_FLEX_STRING, _FLEX_VECTOR = 5, 10


def encode(name: str, inputs: int, attributes: Mapping[str, Attribute]) -> bytes:
    """Raises Declined for an attribute that a NodeDef cannot hold."""
    node = _field(_OP, name.encode()) + _field(_INPUT, b"") * inputs
    for key, value in sorted(attributes.items()):
        node += _field(_ATTR, _field(1, key.encode()) + _field(2, _attr_value(value)))
    return _flex_strings([name.encode(), node + _field(_DEBUG_INFO, b"")])


def _varint(number: int) -> bytes:
    number, digits = number % 2**64, bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes([*digits, number])


def _field(number: int, payload: bytes, wire: int = _SIZED) -> bytes:
    return (
        _varint(number << 3 | wire) + (_varint(len(payload)) if wire == _SIZED else b"") + payload
    )


def _attr_value(attribute: Attribute) -> bytes:
    if attribute.name != ArrayAttr.name:
        number, payload = _single(attribute)
        return _field(number, payload, _WIRE.get(number, _SIZED))
    items = list(map(_single, cast(ArrayAttr[Attribute], attribute).data))
    if len(numbers := {number for number, _ in items}) > 1:
        raise Declined("it has a list of values of several kinds")
    if numbers & _WIRE.keys():  # Numbers are packed.
        items = [(numbers.pop(), b"".join(payload for _, payload in items))]
    return _field(_LIST, b"".join(_field(*item) for item in items))


def _single(attribute: Attribute) -> tuple[int, bytes]:
    value: Any = attribute
    if isinstance(attribute, StringAttr | BytesAttr):
        return _STRING, value.data if isinstance(attribute, BytesAttr) else value.data.encode()
    if isinstance(attribute, IntegerAttr):
        is_bool = value.type == builtin.i1
        return (
            (_BOOL, _varint(bool(value.value.data)))
            if is_bool
            else (_INT, _varint(value.value.data))
        )
    if isinstance(attribute, FloatAttr):
        return _FLOAT, struct.pack("<f", FloatAttr(value.value.data, 32).value.data)
    if isinstance(attribute, ShapeAttr):
        return _SHAPE, _shape(attribute.data)
    if elements := elements_of(attribute):
        type = _field(1, _data_type(element_of(elements.type)), _VARINT)
        content = _field(4, elements.array().tobytes())
        return _TENSOR, type + _field(2, _shape(elements.shape)) + content
    return _TYPE, _data_type(attribute)


def _shape(shape: Shape) -> bytes:
    if shape is None:
        return _field(3, _varint(1), _VARINT)
    return b"".join(_field(2, _field(1, _varint(-1 if n is None else n), _VARINT)) for n in shape)


def _data_type(type: Attribute) -> bytes:
    name = str(type)
    name = name.removeprefix("!tf_type.").partition("<")[0] if name.startswith("!") else name
    if name not in _DATA_TYPES:
        raise Declined("it has an attribute or a type that a Flex op cannot hold")
    return _varint(_DATA_TYPES.index(name))


def _flex_strings(strings: Sequence[bytes]) -> bytes:
    """A vector of strings. All its sizes and offsets have the least width that holds them."""
    for log in range(4):
        width, data, starts = 1 << log, bytearray(), list[int]()
        try:
            for string in strings:
                _append(data, len(string), width)
                starts.append(len(data))
                data += string + b"\0"
            _append(data, len(strings), width)
            vector = len(data)
            for start in starts:
                _append(data, len(data) - start, width)
            data += bytes([_FLEX_STRING << 2 | log] * len(strings))
            data += bytes(-len(data) % width)
            _append(data, len(data) - vector, width)
        except OverflowError:
            continue
        return bytes(data) + bytes([_FLEX_VECTOR << 2 | log, width])
    raise Declined("its attributes are too large")


def _append(data: bytearray, number: int, width: int) -> None:
    data += bytes(-len(data) % width) + number.to_bytes(width, "little")


def decode(options: bytes) -> dict[str, Attribute]:
    """The attributes that are strings, numbers or lists of those. Raises ValueError if damaged."""
    flexbuffers: Any = import_module("flatbuffers.flexbuffers")  # It has no type annotations.
    try:
        node: bytes = flexbuffers.GetRoot(options).AsVector[1].AsStringBytes
        entries = [dict(_fields(entry)) for number, entry in _fields(node) if number == _ATTR]
        decoded = {entry[1].decode(): _decoded(entry[2]) for entry in entries}
    except (TypeError, LookupError, struct.error) as error:
        raise ValueError("its options are damaged") from error
    return {key: value for key, value in decoded.items() if value is not None}


def _decoded(message: bytes) -> Attribute | None:
    (number, payload), *_ = _fields(message)
    if number != _LIST:
        return _scalars(number, payload)[0] if number <= _BOOL else None
    fields = list(_fields(payload))
    if any(number > _BOOL for number, _ in fields):
        return None
    return ArrayAttr([item for field in fields for item in _scalars(*field)])


def _scalars(number: int, payload: bytes) -> list[Attribute]:
    if number == _STRING:
        return [StringAttr(payload.decode())]
    if number == _FLOAT:
        return [FloatAttr(value, 32) for (value,) in struct.iter_unpack("<f", payload)]
    values, at = list[Attribute](), 0
    while at < len(payload):
        value, at = _read_varint(payload, at)
        values.append(IntegerAttr(value - (value >> 63 << 64), 1 if number == _BOOL else 64))
    return values


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    end = next((i for i in range(at, min(at + 10, len(data))) if data[i] < 128), len(data)) + 1
    require(end <= len(data), "its options are damaged")
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[at:end])) % 2**64, end


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(message):
        tag, start = _read_varint(message, at)
        if tag & 7 == _SIZED:
            length, start = _read_varint(message, start)
            at = start + length
        else:
            at = _read_varint(message, start)[1] if tag & 7 == _VARINT else start + 4
        yield tag >> 3, message[start:at]
