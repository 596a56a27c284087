"""Classes for protocol buffers, without a compiled schema. `protobuf` is imported on first use."""

from functools import cache
from importlib import import_module
from typing import Any


@cache
def message_class(schema: str) -> Any:
    """That of the schema's first line. A line is `Name: 1 int64 size, 2 Other[] others`.

    A field that is set is written even if it is zero, and lists of numbers are packed.
    """
    descriptors: Any = import_module("google.protobuf.descriptor_pb2")
    kinds, file = descriptors.FieldDescriptorProto, descriptors.FileDescriptorProto(name="schema")
    for name, fields in (line.split(":") for line in schema.strip().splitlines()):
        message = file.message_type.add(name=name)
        for number, type, key in map(str.split, fields.split(",")):
            element, is_list = type.removesuffix("[]"), type.endswith("[]")
            field = message.field.add(name=key, number=int(number))
            field.label = kinds.LABEL_REPEATED if is_list else kinds.LABEL_OPTIONAL
            if element.islower():
                field.type = kinds.Type.Value(f"TYPE_{element.upper()}")
                field.options.packed = is_list and element != "bytes"
            else:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{element}"
    classes = import_module("google.protobuf.message_factory").GetMessages([file])
    return classes[file.message_type[0].name]


def parse_message(schema: str, data: bytes) -> Any:
    """None if the data is damaged."""
    try:
        return message_class(schema).FromString(data)
    except import_module("google.protobuf.message").DecodeError:
        return None
