"""The options of a Flex op: a FlexBuffer of a TensorFlow op's name and its NodeDef message."""

import struct
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, BytesAttr, FloatAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute

from conv_opt.diagnostics import Declined
from conv_opt.dialects.tf_type import ShapeAttr
from conv_opt.ir.dense import elements_of
from conv_opt.ir.shapes import Shape
from conv_opt.ir.tensors import element_of
from conv_opt.text.messages import message_class, parse_message

_TYPE_NAMES = """- f32 f64 i32 ui8 i16 i8 string complex<f32> i64 i1 qint8 quint8 qint32 bf16 qint16
    quint16 ui16 complex<f64> f16 resource variant ui32 ui64"""
_DATA_TYPES = _TYPE_NAMES.split()
"""In the order of TensorFlow's DataType."""

_SCHEMA = """
NodeDef: 2 bytes op, 3 bytes[] input, 5 Entry[] attr, 6 bytes debug_info
Entry: 1 bytes key, 2 Value value
Value: 1 List list, 2 bytes s, 3 int64 i, 4 float f, 5 bool b, 6 int32 type, 7 Shape shape, 8 Tensor t
List: 2 bytes[] s, 3 int64[] i, 4 float[] f, 5 bool[] b, 6 int32[] type, 7 Shape[] shape, 8 Tensor[] t
Tensor: 1 int32 dtype, 2 Shape shape, 4 bytes content
Shape: 2 Dim[] dim, 3 bool unknown_rank
Dim: 1 int64 size
"""  # noqa: E501

_READERS: dict[str, Callable[[Any], Attribute]] = {
    "s": lambda text: StringAttr(text.decode()),
    "i": lambda number: IntegerAttr(number, 64),
    "f": lambda number: FloatAttr(number, 32),
    "b": builtin.BoolAttr.from_bool,
}


class _Encoded(bytes):
    """The runtime wants the message as a string, on which `flatbuffers` calls `encode`."""

    def encode(self, encoding: str) -> bytes:
        return self


def encode(name: str, inputs: int, attributes: Mapping[str, Attribute]) -> bytes:
    """Raises Declined for an attribute that a NodeDef cannot hold."""
    entries = [{"key": k.encode(), "value": _value(v)} for k, v in sorted(attributes.items())]
    node = message_class(_SCHEMA)(
        op=name.encode(), input=[b""] * inputs, attr=entries, debug_info=b""
    )
    builder: Any = import_module("flatbuffers.flexbuffers").Builder()
    with builder.Vector():
        builder.String(name)
        builder.String(_Encoded(node.SerializeToString()))
    return bytes(builder.Finish())


def _value(attribute: Attribute) -> dict[str, Any]:
    if attribute.name != ArrayAttr.name:
        return dict([_single(attribute)])
    items = list(map(_single, cast(ArrayAttr[Attribute], attribute).data))
    if len(kinds := {kind for kind, _ in items}) > 1:
        raise Declined("it has a list of values of several kinds")
    return {"list": {kind: [item for _, item in items] for kind in kinds}}


def _single(attribute: Attribute) -> tuple[str, Any]:
    value: Any = attribute
    if isinstance(attribute, StringAttr | BytesAttr):
        return "s", value.data if isinstance(attribute, BytesAttr) else value.data.encode()
    if isinstance(attribute, IntegerAttr):
        number = (value.value.data + 2**63) % 2**64 - 2**63
        return ("b", bool(number)) if value.type == builtin.i1 else ("i", number)
    if isinstance(attribute, FloatAttr):
        return "f", FloatAttr(value.value.data, 32).value.data
    if isinstance(attribute, ShapeAttr):
        return "shape", _shape(attribute.data)
    if elements := elements_of(attribute):
        dtype, content = _data_type(element_of(elements.type)), elements.array().tobytes()
        return "t", {"dtype": dtype, "shape": _shape(elements.shape), "content": content}
    return "type", _data_type(attribute)


def _shape(shape: Shape) -> dict[str, Any]:
    if shape is None:
        return {"unknown_rank": True}
    return {"dim": [{"size": -1 if size is None else size} for size in shape]}


def _data_type(type: Attribute) -> int:
    name = str(type)
    name = name.removeprefix("!tf_type.").partition("<")[0] if name.startswith("!") else name
    if name not in _DATA_TYPES:
        raise Declined("it has an attribute or a type that a Flex op cannot hold")
    return _DATA_TYPES.index(name)


def decode(options: bytes) -> dict[str, Attribute]:
    """The attributes that are strings, numbers or lists of those. Raises ValueError if damaged."""
    flexbuffers: Any = import_module("flatbuffers.flexbuffers")  # It has no type annotations.
    try:
        node = parse_message(_SCHEMA, flexbuffers.GetRoot(options).AsVector[1].AsStringBytes)
    except (TypeError, LookupError, struct.error):
        node = None
    if node is None or not all(entry.value.ListFields() for entry in node.attr):
        raise ValueError("its options are damaged")
    decoded = {entry.key.decode(): _decoded(entry.value) for entry in node.attr}
    return {key: value for key, value in decoded.items() if value is not None}


def _decoded(message: Any) -> Attribute | None:
    field, value = message.ListFields()[0]
    if field.name != "list":
        return _READERS[field.name](value) if field.name in _READERS else None
    lists = {field.name: items for field, items in value.ListFields()}
    if lists.keys() - _READERS.keys():
        return None
    return ArrayAttr([_READERS[kind](item) for kind, items in lists.items() for item in items])
