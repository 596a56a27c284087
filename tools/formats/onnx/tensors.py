"""ONNX's element types and constants."""

import os
import re
from math import prod
from pathlib import Path

import onnx
from onnx import TensorProto, numpy_helper
from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute

from conv_opt.diagnostics import Declined
from conv_opt.dialects.composite.specs import dtype_named
from conv_opt.ir.dense import Elements
from conv_opt.ir.tensors import dtype_of, tensor_type
from conv_opt.text.literals import as_booleans
from conv_opt.tools.formats.limits import require_sane, shown

_TYPES = (
    "float", "double", "float16", "bfloat16", "bool", "int8", "int16", "int32", "int64", "uint8",
    "uint16", "uint32", "uint64",
)  # fmt: skip

ELEMENTS: dict[int, Attribute] = {
    getattr(TensorProto, name.upper()): dtype_named(name) for name in _TYPES
}


def element_type(code: int) -> Attribute:
    if code not in ELEMENTS:
        name = TensorProto.DataType.Name(code) if code in TensorProto.DataType.values() else code
        raise Declined(f"has elements of type {name}, which conv-opt lacks")
    return ELEMENTS[code]


def type_in(value: onnx.ValueInfoProto) -> Attribute:
    """Some exporters write a dynamic size as -1."""
    if not value.type.HasField("tensor_type"):
        raise Declined("is not a tensor")
    given, shape = value.type.tensor_type, None
    if given.HasField("shape"):
        sizes = (dim.dim_value if dim.HasField("dim_value") else -1 for dim in given.shape.dim)
        require_sane(shape := tuple(size if size >= 0 else None for size in sizes))
    return tensor_type(shape, element_type(given.elem_type))


def elements_in(tensor: TensorProto, model: Path | None) -> Elements:
    """`model` is the file beside which external data lies."""
    require_sane(shape := tuple(tensor.dims))
    type = tensor_type(shape, element := element_type(tensor.data_type))
    length = prod(shape) * dtype_of(element).itemsize
    if tensor.data_location == TensorProto.EXTERNAL:
        data = _external_data(tensor, model, length)
    elif tensor.HasField("raw_data"):
        data = tensor.raw_data
    else:
        try:
            return Elements.from_array(numpy_helper.to_array(tensor), element)
        except ValueError:
            data = b""
    if len(data) != length:
        raise Declined(f"is damaged: its data does not fit its type, {type}")
    return Elements(type, as_booleans(data) if element == i1 else data)


def _external_data(tensor: TensorProto, model: Path | None, length: int) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, offset = os.fsdecode(entries.get("location", "")), entries.get("offset", "0")
    name, is_number = shown(location), re.fullmatch("[0-9]{1,20}", shown(offset))
    if model is None:
        raise Declined(f"lies in the file '{name}': load the model by its path, or with its data")
    if "\0" in location or not is_number or entries.get("length", str(length)) != str(length):
        raise Declined("is damaged: the place of its external data does not fit it")
    # In a cache of downloads, the model and its data are both links into another folder.
    path = Path(os.path.realpath(model.parent / location))
    folders = model.parent.resolve(), model.resolve().parent
    if not any(map(path.is_relative_to, folders)):
        raise Declined(f"has its external data in '{name}', which is outside the model's folder")
    try:
        if not path.is_file():
            raise Declined(f"has its external data in '{name}', which is missing beside the model")
        with path.open("rb") as stream:
            if int(offset) + length > os.fstat(stream.fileno()).st_size:
                raise Declined(f"has its external data in '{name}', which is cut off")
            stream.seek(int(offset))
            return stream.read(length)
    except OSError as error:
        raise Declined(f"has its external data in '{name}': {error.strerror}") from None
