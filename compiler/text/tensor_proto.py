"""Constants of TensorFlow's qint types, which MLIR's `dense` cannot spell.

`#tf_type<tensor_proto : "0x...">` holds, in hex, the text form of a TensorProto.
"""

import re
from importlib import import_module

from xdsl.ir import Attribute

from conv_opt.ir.dense import Elements, VerbatimAttr
from conv_opt.ir.scalars import Scalar, scalar_of
from conv_opt.ir.shapes import count, is_static
from conv_opt.ir.tensors import QuantizedElement, element_of, shape_of, tensor_type

_ATTRIBUTE = re.compile(r'#tf_type<tensor_proto *: *"0x((?:[0-9A-Fa-f]{2})*+)">')
_CONTENT = re.compile(r'tensor_content: "((?:[^"\\]|\\.)*+)"')


def encode(stored: Elements, element: Attribute) -> Attribute:
    """`element` is the qint type that these integers are stored in."""
    dims = "".join(f"dim {{ size: {size} }} " for size in stored.shape)
    if stored.is_splat:
        values = f"int_val: {stored.splat_value()}"
    else:
        escaped = import_module("google.protobuf.text_encoding").CEscape(bytes(stored.raw), False)
        values = f'tensor_content: "{escaped}"'
    dtype = element.name.removeprefix("tf_type.").upper()
    message = f"tftensor$dtype: DT_{dtype} tensor_shape {{ {dims}}} {values}"
    text = f'#tf_type<tensor_proto : "0x{message.encode().hex().upper()}">'
    return VerbatimAttr((text, tensor_type(stored.shape, element)))


def decode(attribute: Attribute) -> Elements | None:
    """The stored integers. None for any other attribute, or a damaged one."""
    text, type = attribute.data if isinstance(attribute, VerbatimAttr) else ("", None)
    if type is None or not (digits := _ATTRIBUTE.fullmatch(text)):
        return None
    element, shape = element_of(type), shape_of(type)
    if not isinstance(element, QuantizedElement) or not is_static(shape):
        return None
    message, storage = bytes.fromhex(digits[1]).decode("latin-1"), element.stored_as()
    if (scalar := scalar_of(storage)) is None:
        return None
    try:
        raw = _stored_bytes(message, scalar)
    except ValueError:
        return None
    fits = len(raw) in (scalar.size, scalar.size * (count(shape) or 0))
    return Elements(tensor_type(shape, storage), raw) if fits else None


def _stored_bytes(message: str, scalar: Scalar) -> bytes:
    if content := _CONTENT.search(message):
        return content[1].encode("latin-1").decode("unicode_escape").encode("latin-1")
    return scalar.pack_all(list(map(int, re.findall(r"int_val: (-?\d+)", message))) or [0])
