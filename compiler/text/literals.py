"""Numbers, strings and element lists, read and printed exactly as MLIR does."""

import math
import re
from collections.abc import Callable, Sequence

from conv_opt.ir.scalars import Scalar

MAX_LISTED = 100
"""MLIR prints a constant with more elements than this in hex."""

_BARE_NAME = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t", b"\\": b"\\", b'"': b'"'}
_FLOAT = re.compile(r"-?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"-?(?:[0-9]{1,40}|0x[0-9A-Fa-f]{1,40})")
_TO_BOOLEAN = bytes([0] + [1] * 255)


def as_booleans(raw: bytes) -> bytes:
    return raw.translate(_TO_BOOLEAN)


def read_hex_booleans(raw: bytes, count: int) -> bytes:
    """A byte for each boolean, or one for a splat. Raises ValueError if `raw` is neither form.

    MLIR up to version 22 packs eight into a byte, and later ones give each a byte.
    """
    if len(raw) == count:
        return as_booleans(raw)
    if len(raw) == (packed := (count + 7) // 8):
        bits = f"{int.from_bytes(raw, 'little'):0{8 * packed}b}"[::-1][:count]
        return bits.encode().translate(bytes.maketrans(b"01", b"\0\1"))
    if raw in (b"\x00", b"\x01", b"\xff"):
        return as_booleans(raw)
    raise ValueError(
        f"the hex data has {len(raw)} bytes, but {count} booleans need {packed} or {count}"
    )


def unquote(literal: str) -> bytes:
    def unescape(match: re.Match[bytes]) -> bytes:
        return _NAMED_ESCAPES.get(match[1]) or bytes.fromhex(match[1].decode())

    return _ESCAPE.sub(unescape, literal[1:-1].encode(errors="surrogateescape"))


def quote(text: str | bytes) -> str:
    def escape(match: re.Match[bytes]) -> bytes:
        return b"\\\\" if match[0] == b"\\" else b"\\%02X" % match[0][0]

    raw = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return f'"{_NEEDS_ESCAPE.sub(escape, raw).decode()}"'


def name_or_string(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quote(name)


def read_elements(words: list[str], scalar: Scalar) -> bytes:
    if scalar.kind == "float" and all(map(_FLOAT.fullmatch, words)):
        return scalar.pack_all(list(map(float, words)))
    if scalar.kind == "bool" and set(words) <= {"true", "false"}:
        return bytes([word == "true" for word in words])
    return b"".join([read_element(word, scalar) for word in words])


def read_element(word: str, scalar: Scalar) -> bytes:
    """The bytes of one element of a `dense<...>` list. Raises ValueError with the cause."""
    word = word.replace(" ", "")
    if scalar.kind == "float" and _FLOAT.fullmatch(word):
        return scalar.pack(float(word))
    if scalar.kind == "complex":
        parts = word[1:-1].split(",")
        if word[:1] != "(" or len(parts) != 2:
            raise ValueError(f"expected a complex number such as (1.0, 0.0), but got {word}")
        return b"".join(read_element(part, scalar.part) for part in parts)
    if scalar.kind == "bool" and word in ("true", "false"):
        return scalar.pack(word == "true")
    if not _INTEGER.fullmatch(word):
        wanted = "a floating-point" if scalar.kind == "float" else "an integer"
        raise ValueError(f"expected {wanted} element, but got {word}")
    value = int(word, 16 if "x" in word else 10)
    if scalar.kind == "float" and not word.startswith("0x"):
        raise ValueError(f"expected a floating-point element: write {word} with a trailing dot")
    if not (0 if scalar.kind == "uint" else -(1 << scalar.bits - 1)) <= value < 1 << scalar.bits:
        raise ValueError(f"{word} is out of range for {scalar.bits} bits")
    return (value % (1 << scalar.bits)).to_bytes(scalar.size, "little")


def format_elements(raw: bytes, scalar: Scalar) -> list[str]:
    if scalar.kind == "float":
        return [format_float(word, scalar) for word in scalar.split(raw)]
    if scalar.kind == "bool":
        return ["true" if byte else "false" for byte in raw]
    if scalar.kind == "complex":
        parts = format_elements(raw, scalar.part)
        return [f"({re},{im})" for re, im in zip(parts[::2], parts[1::2], strict=True)]
    return [str(value) for value in scalar.unpack(raw)]


def nest(words: list[str], shape: Sequence[int]) -> str:
    """Row-major words as nested lists."""
    if not words:
        return ""
    for size in reversed(shape):
        words = [f"[{', '.join(words[i : i + size])}]" for i in range(0, len(words), size)]
    return words[0]


def format_float(raw: bytes, scalar: Scalar) -> str:
    """Six digits if they read back exactly, else all that the type needs, else the bits in hex."""
    (value,) = scalar.unpack(raw)
    decimal = format_decimal(value, scalar.precision, lambda text: scalar.pack(float(text)) == raw)
    return decimal or f"0x{int.from_bytes(raw, 'little'):X}"


def format_decimal(value: float, precision: int, is_exact: Callable[[str], bool]) -> str | None:
    """For a type with a significand of `precision` bits. None where MLIR prints the bits."""
    if not math.isfinite(value):
        return None
    sign = "-" if math.copysign(1, value) < 0 else ""
    digits, exponent = _decimal(abs(value), 6)
    short = f"{sign}{digits[0]}.{digits[1:]:0<6}e{exponent + len(digits) - 1:+03d}"
    if is_exact(short):
        return short
    full = _format_in_full(abs(value), 2 + precision * 59 // 196)
    return full and sign + full


def _format_in_full(value: float, precision: int) -> str | None:
    """None where LLVM would print an integer, which MLIR could not read back as a float."""
    digits, exponent = _decimal(value, precision)
    whole = len(digits) + exponent
    if exponent > 3 or whole > precision or whole < -2:
        return f"{digits[0]}.{digits[1:] or '0'}E{whole - 1:+d}"
    if exponent >= 0:
        return None
    return f"{digits[:whole]}.{digits[whole:]}" if whole > 0 else f"0.{'0' * -whole}{digits}"


def _decimal(value: float, precision: int) -> tuple[str, int]:
    """Digits, without trailing zeros, and the power of ten that they are multiplied by.

    LLVM first drops digits by an estimate from the bit length and only then rounds, so its last
    digit is not always the nearest. Python's own formatting would not match.
    """
    if value == 0:
        return "0", 0
    number, denominator = value.as_integer_ratio()
    exponent = 1 - denominator.bit_length()
    number *= 5**-exponent
    dropped = max(number.bit_length() - (precision * 196 + 58) // 59, 0) * 59 // 196
    digits = str(number // 10**dropped)
    exponent += dropped
    if len(digits) > precision:
        exponent += len(digits) - precision
        digits = str(int(digits[:precision]) + (digits[precision] >= "5"))
    kept = digits.rstrip("0")
    return kept, exponent + len(digits) - len(kept)


def symbols_in(text: str) -> list[str]:
    """The `@names` in the text of an attribute that we don't parse."""
    names = re.findall(r'@([\w$.]+|"(?:[^"\\]|\\.)*+")', text)
    return [unquote(n).decode(errors="surrogateescape") if n[0] == '"' else n for n in names]
