"""How each element type is stored: little-endian, in whole bytes, as MLIR's hex constants are."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, cast

from xdsl.dialects.builtin import (
    BFloat16Type,
    ComplexType,
    Float16Type,
    Float32Type,
    Float64Type,
    IndexType,
    IntegerType,
    Signedness,
)
from xdsl.ir import Attribute

from conv_opt.ir.shapes import ShapeError
from conv_opt.lazy import np

_STRUCT_CODES = {16: "e", 32: "f", 64: "d"}


@dataclass(frozen=True)
class Scalar:
    kind: Literal["bool", "int", "uint", "float", "complex"]
    bits: int
    precision: int = 0
    """The bits in a float's significand, with the hidden one."""

    @property
    def size(self) -> int:
        return (self.bits + 7) // 8

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def part(self) -> "Scalar":
        """The type of a complex number's two halves."""
        return Scalar("float", self.bits // 2, self.precision)

    @cached_property
    def dtype(self) -> "np.dtype[Any]":
        if self == BF16:
            from ml_dtypes import bfloat16

            return np.dtype(bfloat16)
        try:
            return np.dtype("bool" if self.kind == "bool" else f"{self.kind}{self.bits}")
        except TypeError:
            raise ShapeError(f"has {self.bits}-bit elements, which NumPy lacks") from None

    def pack(self, value: float) -> bytes:
        """Rounds a float to nearest, and wraps an integer around."""
        if self.kind != "float":
            return (int(value) % (1 << self.bits)).to_bytes(self.size, "little")
        if self == BF16:
            return BFloat16Type().pack([value])
        code = "<" + _STRUCT_CODES[self.bits]
        try:
            return struct.pack(code, value)
        except OverflowError:
            return struct.pack(code, value * float("inf"))

    def pack_all(self, values: Sequence[float]) -> bytes:
        if self.kind == "float" and self != BF16:
            with suppress(OverflowError):
                return struct.pack(f"<{len(values)}{_STRUCT_CODES[self.bits]}", *values)
        return b"".join(map(self.pack, values))

    def unpack(self, raw: bytes) -> Sequence[Any]:
        if self.kind == "float" and self != BF16:
            return struct.unpack(f"<{len(raw) // self.size}{_STRUCT_CODES[self.bits]}", raw)
        words = self.split(raw)
        if self.kind == "float":
            return [struct.unpack("<f", b"\0\0" + word)[0] for word in words]
        if self.kind == "complex":
            return [complex(*self.part.unpack(word)) for word in words]
        if self.kind == "bool":
            return [word != b"\0" for word in words]
        span = 1 << self.bits
        lowest = -span // 2 if self.kind == "int" else 0
        return [(int.from_bytes(word, "little") - lowest) % span + lowest for word in words]

    def split(self, raw: bytes) -> list[bytes]:
        size = self.size
        return [raw[start : start + size] for start in range(0, len(raw), size)]


BF16 = Scalar("float", 16, 8)
F64 = Scalar("float", 64, 53)
_FIXED: dict[type[Attribute], Scalar] = {
    Float16Type: Scalar("float", 16, 11),
    BFloat16Type: BF16,
    Float32Type: Scalar("float", 32, 24),
    Float64Type: F64,
    IndexType: Scalar("int", 64),
}


def scalar_of(element: Attribute) -> Scalar | None:
    """None for what we carry but cannot compute with: strings, resources, 8-bit floats."""
    if fixed := _FIXED.get(type(element)):
        return fixed
    if isinstance(element, IntegerType):
        integer = cast(IntegerType, element)
        return _integer(integer.bitwidth, integer.signedness.data == Signedness.UNSIGNED)
    if isinstance(element, ComplexType):
        part = scalar_of(cast(ComplexType, element).element_type)
        if part and part.kind == "float":
            return Scalar("complex", 2 * part.bits, part.precision)
    return None


@cache
def _integer(bits: int, unsigned: bool) -> Scalar | None:
    if not 0 < bits <= 128:
        return None
    if bits == 1:
        return Scalar("bool", bits)
    return Scalar("uint" if unsigned else "int", bits)
