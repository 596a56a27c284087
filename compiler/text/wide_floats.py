"""f80 and f128 numbers. Python has no such floats, so we carry them as text."""

import math
from typing import NamedTuple

from conv_opt.ir.scalars import F64, Scalar
from conv_opt.text import literals

_EXPONENT_BITS = 15
_BIAS = (1 << _EXPONENT_BITS - 1) - 1


class _Format(NamedTuple):
    bits: int
    precision: int


FORMATS = {"f80": _Format(80, 64), "f128": _Format(128, 113)}


def reformat(word: str, type_name: str) -> str:
    """A literal as MLIR prints it, except that hex stays hex. Raises ValueError for a bad one.

    MLIR reads every decimal as an f64 first, so only hex can hold all the bits.
    """
    format, word = FORMATS[type_name], word.strip()
    if word.startswith("0x"):
        raw = literals.read_element(word, Scalar("uint", format.bits))
        return f"0x{int.from_bytes(raw, 'little'):X}"
    (value,) = F64.unpack(literals.read_element(word, F64))

    def is_exact(text: str) -> bool:
        from fractions import Fraction  # Imported late, as it brings `decimal` with it.

        half_step = Fraction(2) ** (math.frexp(value)[1] - format.precision - 1)
        return abs(Fraction(text) - Fraction(value)) < half_step

    decimal = literals.format_decimal(value, format.precision, is_exact)
    return decimal or f"0x{_bits(value, format):X}"


def _bits(value: float, format: _Format) -> int:
    """Of a number that is not zero. f80 stores its leading one, and f128 does not."""
    fraction, exponent = (0.5, _BIAS + 2) if math.isinf(value) else math.frexp(abs(value))
    stored = format.bits - 1 - _EXPONENT_BITS
    significand = int(math.ldexp(fraction, format.precision)) % (1 << stored)
    return (value < 0) << format.bits - 1 | (exponent - 1 + _BIAS) << stored | significand
