"""`dense<...>`, `dense_resource<...>` and the resource section at the end of a file."""

# pyright: reportPrivateUsage=false
import re
from binascii import unhexlify
from math import prod
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.dialects.builtin import AnyFloat, ComplexType, IntegerType, ShapedType
from xdsl.ir import Attribute

from conv_opt.ir.dense import ELIDED, Blob, DenseAttr, Elements, ResourceAttr, VerbatimAttr
from conv_opt.ir.scalars import Scalar, scalar_of
from conv_opt.text import literals, wide_floats
from conv_opt.text.base_parser import BaseParser
from conv_opt.text.file_slice import Buffer
from conv_opt.text.lexer import COMMENT, SPACE, STRING, Kind
from conv_opt.text.source import CUT, Source

_BODY = re.compile(rf'(?:[^>"/\0]++|{STRING}|{COMMENT})*+')
_ONE_STRING = re.compile(rf"{SPACE}({STRING}){SPACE}")
_ELEMENT = re.compile(rf'({STRING}|\([^()]*+\)|(?:- )?[^\s\[\],"()]++)')
_FLOAT_TYPE = r"(b?f16|f32|f64|f80|f128)\b"
_TYPED_FLOAT = re.compile(rf"(-? ?[0-9][\w.+-]*+){SPACE}:{SPACE}{_FLOAT_TYPE}", re.ASCII)
_FLOAT_ARRAY = re.compile(rf"array{SPACE}<{SPACE}{_FLOAT_TYPE}{SPACE}:({_BODY.pattern})>")
_NOT_HEX = re.compile(r"[^0-9A-Fa-f]")


class ConstantParser(BaseParser):
    def __init__(self, ctx: Context, source: Source, *, memoise: bool = True) -> None:
        super().__init__(ctx, source, memoise=memoise)
        self._blobs: dict[str, Blob] = {}
        self._resource_uses: list[tuple[ResourceAttr, int]] = []

    def parse_dense(self) -> Attribute:
        """From the `<` after `dense`."""
        start = self.pos + 1
        if self._current_token.kind is not Kind.LESS:
            self.raise_error("expected '<' after 'dense'")
        end = cast(re.Match[str], _BODY.match(self.text, start)).end()
        self._resume_from(end)
        self.parse_punctuation(">", " to end the constant")
        type = self._parse_constant_type()
        element = cast(Any, type).element_type
        try:
            if scalar := scalar_of(element):
                return DenseAttr(self.read_numbers(start, end, type, scalar))
            if str(element) in wide_floats.FORMATS and not _ONE_STRING.match(self.text, start, end):
                return VerbatimAttr((f"dense<{self._read_wide_floats(start, end, type)}>", type))
            if isinstance(element, AnyFloat | IntegerType | ComplexType):
                return VerbatimAttr((f"dense<{self.verbatim(start, end)}>", type))
            return VerbatimAttr((f"dense<{self._read_strings(start, end, type)}>", type))
        except ValueError as error:
            self.raise_error(str(error), start)

    def parse_optional_typed_float(self) -> Attribute | None:
        """`1.5 : f32` or `0x7FC00001 : f32`, with every bit kept."""
        if not (match := _TYPED_FLOAT.match(self.text, self.pos)):
            return None
        type = getattr(builtin, match[2])
        if match[2] in wide_floats.FORMATS:
            text = wide_floats.reformat(match[1], match[2])
            self._resume_from(match.end())
            return VerbatimAttr((text, type))
        scalar = cast(Scalar, scalar_of(type))
        raw = literals.read_element(match[1], scalar)
        self._resume_from(match.end())
        (value,) = scalar.unpack(raw)
        if scalar.pack(value) != raw:  # Python's floats cannot hold every NaN.
            return VerbatimAttr((literals.format_float(raw, scalar), type))
        return builtin.FloatAttr(value, type)

    def parse_optional_float_array(self) -> Attribute | None:
        """`array<f32: 1.5, 0x4B800000>`. xDSL cannot read the hex that MLIR prints there."""
        if not (match := _FLOAT_ARRAY.match(self.text, self.pos)):
            return None
        type = getattr(builtin, match[1])
        words = self.verbatim(*match.span(2)).split(",")
        if match[1] in wide_floats.FORMATS:
            text = ", ".join(wide_floats.reformat(word, match[1]) for word in words)
            self._resume_from(match.end())
            return VerbatimAttr((f"array<{match[1]}: {text}>", None))
        raw = literals.read_elements(words, cast(Scalar, scalar_of(type)))
        self._resume_from(match.end())
        return builtin.DenseArrayBase(type, builtin.BytesAttr(raw))

    def _parse_constant_type(self) -> Attribute:
        self.parse_punctuation(":", " and a type after the constant")
        start = self.pos
        type = self.parse_type()
        if not isinstance(type, ShapedType) or min(type.get_shape(), default=0) < 0:
            self.raise_error("a constant needs a tensor type with a static shape", start)
        return type

    def read_numbers(self, start: int, end: int, type: Attribute, scalar: Scalar) -> Elements:
        shape = cast(ShapedType, type).get_shape()
        if not (string := _ONE_STRING.fullmatch(self.text, start, end)):
            words = _words(self.verbatim(start, end), shape)
            return Elements(type, literals.read_elements(words, scalar))
        digits, count = self._hex_digits(*string.span(1)), prod(shape)
        size = len(digits) // 2
        if scalar.kind == "bool":
            return Elements(type, literals.read_hex_booleans(unhexlify(bytes(digits)), count))
        if size not in (scalar.size, scalar.size * count):
            raise ValueError(
                f"the hex data has {size} bytes, but {type} needs {scalar.size * count}"
            )
        return Elements(type, digits, is_hex=True)

    def _read_wide_floats(self, start: int, end: int, type: Attribute) -> str:
        shape, name = cast(ShapedType, type).get_shape(), str(cast(Any, type).element_type)
        words = [wide_floats.reformat(w, name) for w in _words(self.verbatim(start, end), shape)]
        return words[0] if len(set(words)) == 1 else literals.nest(words, shape)

    def _read_strings(self, start: int, end: int, type: Attribute) -> str:
        shape = cast(ShapedType, type).get_shape()
        words = _words(self.verbatim(start, end), shape)
        if not all(word.startswith('"') for word in words):
            raise ValueError(f"expected strings as the elements of {type}")
        words = [literals.quote(literals.unquote(word)) for word in words]
        return words[0] if len(set(words)) == 1 else literals.nest(words, shape)

    def _hex_digits(self, start: int, end: int) -> Buffer:
        """The digits, in upper case, of the string literal between these offsets."""
        if not self.text.startswith('"0x', start):
            self.raise_error('expected hex data that begins with "0x"', start)
        if bad := _NOT_HEX.search(self.text, start + 3, end - 1):
            self.raise_error(f"{bad[0]!r} is not a hex digit", bad.start())
        digits = self.source.cuts.get(start + 3) or self.text[start + 3 : end - 1].upper().encode()
        if len(digits) % 2:
            self.raise_error("the hex data has an odd number of digits", start)
        return digits

    def parse_dense_resource(self) -> Attribute:
        start = self.pos
        with self.in_angle_brackets():
            blob = self._parse_blob_name()
        resource = ResourceAttr((blob, self._parse_constant_type()))
        self._resource_uses.append((resource, start))
        return resource

    def _parse_blob_name(self) -> Blob:
        name = self.expect(
            self.parse_optional_identifier_or_str_literal, "expected a resource name"
        )
        # Elided constants look alike but may hold anything, so no pass may merge them.
        return Blob(name) if name == ELIDED else self._blobs.setdefault(name, Blob(name))

    def parse_file_metadata(self) -> None:
        self.parse_comma_separated_list(self.Delimiter.METADATA_TOKEN, self._parse_section)

    def _parse_section(self) -> None:
        section = self.parse_keyword_in(("dialect_resources", "external_resources"))
        self.parse_punctuation(":")
        if section == "external_resources":
            # Notes for other tools, such as a crash reproducer's pipeline. MLIR drops them too.
            self.skip_brackets()
        else:
            self.parse_comma_separated_list(self.Delimiter.BRACES, self._parse_dialect_blobs)

    def _parse_dialect_blobs(self) -> None:
        self.parse_keyword("builtin", ", the only dialect whose resources can be read")
        self.parse_punctuation(":")
        self.parse_comma_separated_list(self.Delimiter.BRACES, self._parse_blob)

    def _parse_blob(self) -> None:
        blob = self._parse_blob_name()
        self.parse_punctuation(":")
        span = self._parse_token(Kind.STRING_LIT, "expected the resource's hex data").span
        blob.hex = self._hex_digits(span.start, span.end)

    def check_resources(self) -> None:
        for resource, offset in self._resource_uses:
            blob, type = resource.data
            scalar = scalar_of(cast(Any, type).element_type)
            if blob.hex is None or scalar is None:
                continue
            size = len(blob.hex) // 2 - 4
            if size != (needed := scalar.size * prod(cast(ShapedType, type).get_shape())):
                message = f"resource '{blob.name}' has {size} bytes, but {type} needs {needed}"
                self.raise_error(message, offset)


def is_repeatable(text: str) -> bool:
    """Whether the same text elsewhere means the same, so that it need not be parsed again."""
    return CUT not in text and ELIDED not in text


def _words(body: str, shape: tuple[int, ...]) -> list[str]:
    """The elements of a splat, or of nested lists that must have this shape."""
    pieces = _ELEMENT.split(body)
    words = pieces[1::2]
    brackets = "e".join(pieces[::2]).replace(" ", "")
    if brackets == "e" or (not brackets and 0 in shape):
        return words
    expected = "e"
    for size in reversed(shape[: shape.index(0) + 1] if 0 in shape else shape):
        if size * len(expected) > len(brackets):
            expected = "too long"
            break
        expected = f"[{','.join([expected] * size)}]"
    if brackets != expected:
        raise ValueError(f"the {len(words)} elements listed do not form the shape {list(shape)}")
    return words
