"""Constant tensors. Splats stay splats, and hex stays hex until someone needs the numbers."""

from __future__ import annotations

from binascii import unhexlify
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, nan, prod
from typing import Any, NoReturn, TypeVar, cast

from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, DenseResourceAttr, ShapedType
from xdsl.ir import Attribute, BuiltinAttribute, Data, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from conv_opt.ir.scalars import scalar_of
from conv_opt.ir.tensors import tensor_type, with_shape
from conv_opt.lazy import Array, np
from conv_opt.text import hex_digits, literals
from conv_opt.text.file_slice import Buffer as Buffer
from conv_opt.text.file_slice import in_chunks, loaded, view_of

T = TypeVar("T")

ELIDED = "__elided__"
_MAX_EXPANDED_SPLAT = 1 << 16
_SAMPLE = 512
_WHOLE_IN_HEX_BELOW = {32: 1e9, 64: 1e17}


class Elements:
    """The immutable contents of a constant: one element for a splat, or else all of them."""

    __slots__ = ("_hex", "_raw", "is_splat", "scalar", "shape", "type")

    def __init__(self, type: Attribute, data: Buffer, *, is_hex: bool = False) -> None:
        """`data` is the bytes or, with `is_hex`, their digits in upper case."""
        scalar = scalar_of(cast(Any, type).element_type)
        assert scalar is not None and isinstance(type, ShapedType)
        self.type: Attribute = type
        self.scalar = scalar
        self.shape = type.get_shape()
        width = scalar.size * (2 if is_hex else 1)
        self.is_splat = self.count > 0 and _repeats(data, width)
        if self.is_splat or not self.count:
            data = bytes(data[: width if self.count else 0])
        self._hex = data if is_hex else None
        self._raw = None if is_hex else bytes(data)

    @staticmethod
    def from_values(values: Sequence[float], shape: Sequence[int], element: Attribute) -> Elements:
        """From all values in row-major order, or from one for a splat. Needs no NumPy."""
        scalar = scalar_of(element)
        assert scalar is not None and len(values) in (1, prod(shape))
        return Elements(tensor_type(shape, element), scalar.pack_all(values))

    @staticmethod
    def from_array(array: Array, element: Attribute) -> Elements:
        scalar = scalar_of(element)
        assert scalar is not None
        stored = array.flat[:1] if array.size and not any(array.strides) else array
        raw = stored.astype(scalar.dtype, copy=False).tobytes()
        return Elements(tensor_type(array.shape, element), raw)

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def stored_count(self) -> int:
        return 1 if self.is_splat else self.count

    @property
    def raw(self) -> bytes:
        if self._raw is None:
            self._raw = hex_digits.decode(self.hex)
        return self._raw

    @property
    def hex(self) -> Buffer:
        return b"".join(self.hex_chunks()) if self._hex is None else self._hex

    def hex_chunks(self) -> Iterator[bytes | memoryview]:
        return hex_digits.encode(self.raw) if self._hex is None else in_chunks(self._hex)

    @property
    def prints_as_hex(self) -> bool:
        # Versions of MLIR disagree on booleans in hex, but all read a list.
        return self.stored_count > literals.MAX_LISTED and self.scalar.kind != "bool"

    def array(self) -> Array:
        """A read-only array. A splat's takes no memory."""
        stored = np.frombuffer(self.raw, self.scalar.dtype)
        if self.is_splat:
            return np.broadcast_to(stored.reshape(()), self.shape)
        return stored.reshape(self.shape)

    def new_array(self) -> Array:
        """An array to write to. Decoding it leaves no second copy behind."""
        if self._raw is not None or self.is_splat:
            return self.array().copy()
        return hex_digits.decode_to_array(self.hex).view(self.scalar.dtype).reshape(self.shape)

    def values(self) -> tuple[Any, ...]:
        """All elements as Python numbers, without NumPy. For small constants."""
        return tuple(self.scalar.unpack(self.raw)) * (self.count if self.is_splat else 1)

    def splat_value(self) -> Any | None:
        return self.scalar.unpack(self.raw)[0] if self.is_splat else None

    def reshaped(self, shape: Sequence[int]) -> Elements:
        """The same data, not decoded. A splat may take any shape."""
        assert self.is_splat or prod(shape) == self.count
        data = self.raw if self._hex is None else self._hex
        return Elements(with_shape(self.type, shape), data, is_hex=self._hex is not None)

    def literal(self) -> str:
        """What stands between `dense<` and `>`."""
        if self.prints_as_hex:
            return f'"0x{str(loaded(self.hex), "ascii")}"'
        words = literals.format_elements(self.raw, self.scalar)
        return literals.nest(words, () if self.is_splat else self.shape)

    def _ends(self) -> tuple[bytes, bytes]:
        """Enough of the data to tell most constants apart without decoding them."""
        if self._hex is None:
            return self.raw[:_SAMPLE], self.raw[-_SAMPLE:]
        first, last = self._hex[: 2 * _SAMPLE], self._hex[-2 * _SAMPLE :]
        return unhexlify(loaded(first)), unhexlify(loaded(last))

    def __hash__(self) -> int:
        return hash((self.shape, self._ends()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Elements):
            return False
        return self is other or (
            self.type == other.type and self._ends() == other._ends() and self.raw == other.raw
        )

    def __repr__(self) -> str:
        return f"Elements({self.type})"


def _repeats(data: Buffer, width: int) -> bool:
    """Its start tells nearly all data from a splat, so the rest is seldom read."""
    views = (memoryview(loaded(part)) for part in (view_of(data)[:_SAMPLE], data))
    return all(view[width:] == view[: max(len(view) - width, 0)] for view in views)


class _Builtin(Data[T], BuiltinAttribute):
    """An attribute with builtin syntax, which only our own parser makes."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> NoReturn:
        parser.raise_error(f"{cls.name} has no syntax of its own")

    def print_parameter(self, printer: Printer) -> None:
        self.print_builtin(printer)


@irdl_attr_definition
class DenseAttr(_Builtin[Elements]):
    name = "conv_opt.dense"

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(f"dense<{self.data.literal()}> : ")
        printer.print_attribute(self.data.type)


@dataclass(eq=False)
class Blob:
    """A named resource. Its digits come at the end of the file, if at all."""

    name: str
    hex: Buffer | None = None
    """Four bytes of alignment, then the data."""


@irdl_attr_definition
class ResourceAttr(_Builtin[tuple[Blob, Attribute]]):
    """`dense_resource<name> : type`. It owns its blob, so names cannot clash between modules."""

    name = "conv_opt.dense_resource"

    @property
    def elements(self) -> Elements | None:
        blob, type = self.data
        if blob.hex is None or scalar_of(cast(Any, type).element_type) is None:
            return None
        return Elements(type, view_of(blob.hex)[8:], is_hex=True)

    def print_builtin(self, printer: Printer) -> None:
        # xDSL's printer would not know the blob, so the data goes inline.
        elements = self.elements
        name = literals.name_or_string(self.data[0].name)
        printer.print_string(
            f"dense<{elements.literal()}>" if elements else f"dense_resource<{name}>"
        )
        printer.print_string(" : ")
        printer.print_attribute(self.data[1])


@irdl_attr_definition
class VerbatimAttr(_Builtin[tuple[str, Attribute | None]]):
    """An attribute that we carry but never look into: its text, and the type after its colon."""

    name = "conv_opt.verbatim"

    def print_builtin(self, printer: Printer) -> None:
        text, type = self.data
        printer.print_string(text)
        if type is not None:
            printer.print_string(" : ")
            printer.print_attribute(type)


@irdl_attr_definition
class VerbatimType(_Builtin[str], TypeAttribute):
    name = "conv_opt.verbatim_type"

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(self.data)


def elements_of(attribute: Attribute | None) -> Elements | None:
    """The numbers in one of our constants or xDSL's. None if they are elided, or not numbers."""
    if isinstance(attribute, DenseAttr):
        return attribute.data
    if isinstance(attribute, ResourceAttr):
        return attribute.elements
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        stock = cast(DenseIntOrFPElementsAttr, attribute)
        if scalar := scalar_of(stock.get_element_type()):
            raw = stock.data.data
            return Elements(stock.type, literals.as_booleans(raw) if scalar.bits == 1 else raw)
    return None


def is_stock_elided(attribute: Attribute | None) -> bool:
    """xDSL's parser makes all elided constants equal, though they may hold anything."""
    return isinstance(attribute, DenseResourceAttr) and attribute.resource_handle.data == ELIDED


def may_be_misread(attribute: Attribute | None) -> bool:
    """xDSL's parser takes a float's bits for an integer: 0xFF800000 is 4.3e9, and not -inf.

    MLIR prints the bits of infinities, of NaN, and of whole numbers that need over six digits.
    """
    if not isinstance(attribute, DenseIntOrFPElementsAttr):
        return False
    elements = elements_of(cast(Attribute, attribute))
    if elements is None or elements.stored_count > literals.MAX_LISTED:
        return False
    scalar = elements.scalar
    if scalar.kind != "float" or scalar.bits < 16:
        return False
    special = {scalar.pack(x) for x in (inf, -inf, nan, -nan)}
    for value in scalar.unpack(elements.raw):
        if 0 < value < 1 << scalar.bits and value == int(value):
            raw = int(value).to_bytes(scalar.size, "little")
            limit = _WHOLE_IN_HEX_BELOW.get(scalar.bits, 0)
            if raw in special or 1e6 <= abs(scalar.unpack(raw)[0]) < limit:
                return True
    return False


def type_of_constant(attribute: Attribute) -> Attribute | None:
    """The type after the colon, also where the contents are not known."""
    if isinstance(attribute, DenseAttr):
        return attribute.data.type
    if isinstance(attribute, ResourceAttr | VerbatimAttr):
        return attribute.data[1]
    return getattr(attribute, "type", None)


def as_stock(value: DenseAttr) -> Attribute:
    """For `arith.constant`, where xDSL's verifier accepts only its own attribute."""
    elements = value.data
    if elements.count > _MAX_EXPANDED_SPLAT and elements.is_splat:
        return value
    raw = elements.raw * (elements.count if elements.is_splat else 1)
    return DenseIntOrFPElementsAttr(cast(Any, elements.type), BytesAttr(raw))
