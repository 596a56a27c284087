"""Types, attributes, locations and their aliases."""

# pyright: reportPrivateUsage=false

import re
from functools import cached_property
from math import prod
from typing import NamedTuple, cast

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.dialects.builtin import LocationAttr, NoneAttr, StringAttr, UnknownLoc
from xdsl.ir import Attribute, TypeAttribute

from conv_opt.ir import locations, tensors
from conv_opt.ir.dense import VerbatimAttr, VerbatimType
from conv_opt.registry import is_our_dialect
from conv_opt.text import literals
from conv_opt.text.constant_parser import ConstantParser, is_repeatable
from conv_opt.text.lexer import COMMENT, SPACE, STRING, SUFFIX, Kind
from conv_opt.text.source import Source

MAX_SIZE = 2**63 - 1
MAX_INTEGER_WIDTH = 4096
MAX_ALIAS_LENGTH = 1 << 24
"""The text that an alias may gain from other aliases, which can double it on every line."""

RANGE_END = "conv_opt_range_end"
"""xDSL has no `"file":1:2 to 3:4`, so the end is noted under this name on the start."""

_ELEMENTS: dict[str, Attribute] = {
    str(type): type
    for type in (builtin.f16, builtin.bf16, builtin.f32, builtin.f64, builtin.i1, builtin.i8,
                 builtin.i16, builtin.i32, builtin.i64)
}  # fmt: skip
_PLAIN_TENSOR = re.compile(r"tensor<([0-9x?*]*+)([\w!.]++)>", re.ASCII)
_SIZES = re.compile(r"(?:(?:[0-9]{1,4}|\?)x){0,4}")
_FLAT_DICTIONARY = re.compile(r"\{[^{}\n]{0,400}+\}")
_LOCATION_ALIAS = re.compile(rf"{STRING}|{COMMENT}|(\#{SUFFIX}){SPACE}={SPACE}(?=loc\b)", re.ASCII)


class _Alias(NamedTuple):
    value: Attribute
    offset: int
    depth: int
    length: int


class AttributeParser(ConstantParser):
    def __init__(self, ctx: Context, source: Source, *, memoise: bool = True) -> None:
        super().__init__(ctx, source, memoise=memoise)
        self._types: dict[str, TypeAttribute] = {}
        self._dictionaries: dict[str, dict[str, Attribute]] = {}
        self._aliases: dict[str, _Alias] = {}
        self._expanded = 0

    # Types

    def parse_optional_type(self) -> TypeAttribute | None:
        plain = self.memoise and _PLAIN_TENSOR.match(self.text, self.pos)
        if not plain:
            return self.nested(self._parse_type_in_full, 2)
        if type := self._types.get(plain[0]) or _common_tensor(plain[1], plain[2]):
            self._resume_from(plain.end())
        else:
            type = self.nested(self._parse_type_in_full, 2)
        if type is not None:
            self._types[plain[0]] = type
        return type

    def _parse_type_in_full(self) -> TypeAttribute | None:
        start = self.pos
        if self._current_token.kind is Kind.EXCLAMATION_IDENT:
            if not isinstance(symbol := self._parse_dialect_symbol(), TypeAttribute):
                self.raise_error("this alias does not name a type", start)
            return symbol
        type = super().parse_optional_type()
        if (
            type
            and type.name == "integer_type"
            and cast(builtin.IntegerType, type).bitwidth > MAX_INTEGER_WIDTH
        ):
            self.raise_error(f"integers are limited to {MAX_INTEGER_WIDTH} bits", start)
        if type is None or not tensors.is_tensor(type):
            return type
        shape, element = tensors.shape_of(type), tensors.element_of(type)
        if prod(size or 1 for size in shape or ()) > MAX_SIZE:
            self.raise_error("the sizes of this tensor overflow 64 bits", start)
        if tensors.is_tensor(element) or isinstance(element, builtin.FunctionType):
            self.raise_error("invalid tensor element type", start)
        if tensors.has_encoding(type):
            return type
        return cast(TypeAttribute, tensors.tensor_type(shape, element))

    def parse_ranked_shape(self) -> tuple[list[int], Attribute]:
        """xDSL's own loses its place where a space follows the last `x`."""
        sizes: list[int] = []
        while self._current_token.kind in (Kind.INTEGER_LIT, Kind.QUESTION):
            sizes.append(self.parse_shape_dimension())
            self.parse_shape_delimiter()
        return sizes, self.parse_type()

    # Attributes

    def parse_optional_attribute(self) -> Attribute | None:
        return self.nested(self._parse_attribute_in_full, 2)

    def _parse_attribute_in_full(self) -> Attribute | None:
        token = self._current_token
        if token.kind is Kind.STRING_LIT:
            return self._parse_string()
        if token.kind is Kind.HASH_IDENT:
            return self._parse_dialect_symbol()
        if token.kind is Kind.L_SQUARE:
            return self._parse_optional_array_attr()
        if exact := self.parse_optional_typed_float() or self.parse_optional_float_array():
            return exact
        if token.kind is not Kind.BARE_IDENT:
            return super().parse_optional_attribute()
        if self.parse_optional_keyword("dense"):
            return self.parse_dense()
        if self.parse_optional_keyword("dense_resource"):
            return self.parse_dense_resource()
        if self.parse_optional_keyword("sparse") or self.parse_optional_keyword("distinct"):
            if self._current_token.kind is Kind.L_SQUARE:
                self.skip_brackets()
            return self._verbatim_attribute(self.verbatim(token.span.start, self.skip_brackets()))
        return super().parse_optional_attribute()

    def _parse_string(self) -> Attribute:
        text = self.parse_str_literal()
        if self._current_token.kind is Kind.COLON:
            return self._verbatim_attribute(literals.quote(text))
        try:
            text.encode()
        except UnicodeEncodeError:
            return builtin.BytesAttr(text.encode(errors="surrogateescape"))
        return StringAttr(text)

    def _verbatim_attribute(self, text: str) -> Attribute:
        type = self.parse_type() if self.parse_optional_punctuation(":") else None
        return VerbatimAttr((text, type))

    def parse_optional_dictionary_attr_dict(self) -> dict[str, Attribute]:
        flat = self.memoise and _FLAT_DICTIONARY.match(self.text, self.pos)
        if flat and (known := self._dictionaries.get(flat[0])) is not None:
            self._resume_from(flat.end())
            return dict(known)
        entries = super().parse_optional_dictionary_attr_dict()
        if flat and self.stopped_at(flat.end()) and is_repeatable(flat[0]):
            self._dictionaries[flat[0]] = dict(entries)
        return entries

    def _parse_dialect_symbol(self) -> Attribute:
        """An alias, `#dialect.name<...>` or `#dialect<name ...>`, or the same with `!`."""
        token = self._consume_token()
        start, is_type = token.span.start, token.text[0] == "!"
        name, has_body = token.text[1:], self._current_token.kind is Kind.LESS
        if "." not in name and not has_body:
            return self._resolve_alias(token.text, start)
        if self._is_defined(name, is_type):
            return self._parse_extended_type_or_attribute(name, is_type)
        dialect = name.partition(".")[0]
        if not (self.ctx.allow_unregistered or is_our_dialect(dialect)):
            self.raise_error(unknown_dialect(token.text, dialect), start)
        text = token.text + (self.verbatim(self.pos, self.skip_brackets()) if has_body else "")
        return VerbatimType(text) if is_type else self._verbatim_attribute(text)

    def _is_defined(self, name: str, is_type: bool) -> bool:
        if "." not in name:
            inner = re.compile(rf"{SPACE}([\w$.]*)").match(self.text, self.pos + 1)
            name += "." + cast(re.Match[str], inner)[1]
        found = self.ctx.get_optional_type(name) if is_type else self.ctx.get_optional_attr(name)
        return found is not None and not issubclass(found, builtin.UnregisteredAttr)

    # Aliases

    def parse_alias_definition(self) -> None:
        token = self._consume_token()
        self.parse_punctuation("=", " after the alias name")
        known = self._aliases.get(token.text)
        if known and known.offset != self.pos:
            self.raise_error(f"redefinition of alias '{token.text}'", token.span)
        self._define_alias(token.text)

    def _define_alias(self, name: str) -> _Alias:
        offset, outer = self.pos, (self.deepest, self._expanded)
        self.deepest, self._expanded = self.depth, 0
        value = self.parse_optional_location() or self.parse_attribute()
        if self._expanded > MAX_ALIAS_LENGTH:
            self.raise_error(
                f"alias '{name}' expands to over {MAX_ALIAS_LENGTH} characters", offset
            )
        alias = _Alias(value, offset, self.deepest - self.depth, self._expanded + self.pos - offset)
        self.deepest, self._expanded = outer
        self._aliases[name] = alias
        return alias

    def _resolve_alias(self, name: str, offset: int) -> Attribute:
        if (alias := self._aliases.get(name)) is None:
            if name not in self._location_aliases:
                self.raise_error(f"undefined alias '{name}'", offset)
            here = self.pos
            self._resume_from(self._location_aliases[name])
            alias = self.nested(lambda: self._define_alias(name))
            self._resume_from(here)
        self.reach(alias.depth)
        self._expanded += alias.length
        return alias.value

    @cached_property
    def _location_aliases(self) -> dict[str, int]:
        """Where each is defined. Unlike other aliases, these may follow their uses."""
        return {match[1]: match.end() for match in _LOCATION_ALIAS.finditer(self.text) if match[1]}

    # Locations

    def parse_optional_location(self) -> LocationAttr | None:
        if not self.parse_optional_keyword("loc"):
            return None
        self.parse_punctuation("(")
        location = self._parse_location()
        self.parse_punctuation(")")
        return location

    def _parse_location(self) -> LocationAttr:
        start = self.pos
        if self._current_token.kind is Kind.HASH_IDENT:
            if not isinstance(alias := self._parse_dialect_symbol(), LocationAttr):
                self.raise_error("expected a location", start)
            return alias
        if (name := self.parse_optional_str_literal()) is not None:
            return self._parse_named_location(StringAttr(name))
        if self.parse_optional_keyword("callsite"):
            with self.in_parens():
                callee = self.nested(self._parse_location)
                self.parse_keyword("at")
                return builtin.CallSiteLoc(callee, self.nested(self._parse_location))
        if self.parse_optional_keyword("fused"):
            return self.nested(self._parse_fused_location, 2)
        self.parse_keyword("unknown", " or another location")
        return UnknownLoc()

    def _parse_named_location(self, name: StringAttr) -> LocationAttr:
        if self.parse_optional_punctuation(":"):
            return self._parse_file_location(name)
        inner = UnknownLoc()
        if self.parse_optional_punctuation("("):
            inner = self.nested(self._parse_location)
            self.parse_punctuation(")")
        return builtin.NameLoc(name, NoneAttr() if isinstance(inner, UnknownLoc) else inner)

    def _parse_file_location(self, file: StringAttr) -> LocationAttr:
        line = self.parse_integer(False, False)
        column = self.parse_integer(False, False) if self.parse_optional_punctuation(":") else 0
        location = builtin.FileLineColLoc(file, builtin.IntAttr(line), builtin.IntAttr(column))
        if self.parse_optional_keyword("to"):
            last_line = self.parse_optional_integer(False, False)
            self.parse_punctuation(":")
            end = f"{'' if last_line in (None, line) else last_line}:{self.parse_integer()}"
            vars(location)[RANGE_END] = end
        return location

    def _parse_fused_location(self) -> LocationAttr:
        metadata = NoneAttr()
        if self.parse_optional_punctuation("<"):
            metadata = self.parse_attribute()
            self.parse_punctuation(">")
        parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
        return locations.fused(parts, metadata)


def unknown_dialect(what: str, dialect: str) -> str:
    return f"'{what}' is from the unknown dialect '{dialect}'; pass -allow-unregistered-dialect"


def _common_tensor(sizes: str, element: str) -> TypeAttribute | None:
    """Builds the types that are too small to overflow and too plain to be wrong."""
    if element not in _ELEMENTS or not _SIZES.fullmatch(sizes):
        return None
    shape = [None if size == "?" else int(size) for size in sizes.split("x")[:-1]]
    return cast(TypeAttribute, tensors.tensor_type(shape, _ELEMENTS[element]))
