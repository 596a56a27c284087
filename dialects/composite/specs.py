"""TensorFlow's op-spec strings, such as `'bias: T'` and `'padding: {"SAME", "VALID"}'`."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, ComplexType, IntegerType, Signedness
from xdsl.ir import Attribute, TypeAttribute

from conv_opt.ir import properties
from conv_opt.ir.properties import REQUIRED, Property
from conv_opt.ir.shapes import ShapeError, require

_WIDTHS = (8, 16, 32, 64)
DTYPES: dict[str, Attribute] = {
    "half": builtin.f16,
    "bfloat16": builtin.bf16,
    "float": builtin.f32,
    "double": builtin.f64,
    **{f"int{bits}": IntegerType(bits) for bits in _WIDTHS},
    **{f"uint{bits}": IntegerType(bits, Signedness.UNSIGNED) for bits in _WIDTHS},
    "complex64": ComplexType(builtin.f32),
    "complex128": ComplexType(builtin.f64),
    "bool": builtin.i1,
}
_ALIASES = {"float16": "half", "float32": "float", "float64": "double"}
_FAMILIES = {
    "numbertype": tuple(name for name in DTYPES if name != "bool"),
    "realnumbertype": tuple(name for name in DTYPES if not name.startswith(("bool", "complex"))),
}


def _canonical(name: str) -> str:
    name = name[3:].lower() if name.startswith("DT_") else name
    return _ALIASES.get(name, name)


def dtype_named(name: object) -> Attribute:
    """From "float", "float32" or "DT_FLOAT"."""
    dtype = DTYPES.get(_canonical(str(name)))
    if dtype is None:
        raise ShapeError(f"{name!r} is not a dtype: use one of {', '.join(DTYPES)}")
    return dtype


def dtype_name(element: Attribute) -> str:
    return next((name for name, dtype in DTYPES.items() if dtype == element), str(element))


def _decode_dtype(attribute: Attribute) -> str:
    if not isinstance(attribute, TypeAttribute):
        raise TypeError("expected a type")
    return dtype_name(attribute)


# Each kind of attribute: how it is stored, the Python types that it takes, and what to call it.
_KINDS: dict[str, tuple[Property[Any], tuple[type, ...], str]] = {
    "int": (properties.integer(), (int,), "an integer"),
    "float": (properties.real(), (float, int), "a float"),
    "bool": (properties.boolean(), (bool,), "true or false"),
    "string": (properties.string(), (str,), "a string"),
    "type": (Property("type", _decode_dtype, dtype_named), (str,), "a type"),
}


@dataclass(frozen=True)
class AttrSpec:
    """The values of a `type` attribute are names such as "float"."""

    name: str
    kind: str
    is_list: bool = False
    allowed: tuple[str, ...] = ()
    minimum: int | None = None
    """Of an integer, or of a list's length."""
    default: Any = REQUIRED

    @property
    def expectation(self) -> str:
        each = _KINDS[self.kind][2]
        if self.allowed:
            each = "one of " + ", ".join(map(self._format, self.allowed))
        if self.is_list:
            length = "" if self.minimum is None else f" of at least {self.minimum} entries"
            return f"a list{length}, each {each}"
        return each if self.minimum is None else f"{each} of at least {self.minimum}"

    def checked(self, value: Any) -> Any:
        """A Python value as the body gets it. Raises ShapeError if it is not allowed."""
        is_list = isinstance(value, list | tuple)
        entries = list(cast(Sequence[Any], value)) if is_list else [value]
        fits = is_list == self.is_list and all(type(e) in _KINDS[self.kind][1] for e in entries)
        if fits and self.kind in ("type", "float"):
            entries = list(map(_canonical if self.kind == "type" else float, entries))
        if fits and self.allowed:
            fits = set(entries) <= set(self.allowed)
        if fits and self.minimum is not None:
            fits = (len(entries) if is_list else value) >= self.minimum
        if not fits:
            raise self._refusal(self._format(value))
        return entries if is_list else entries[0]

    def decode(self, attribute: Attribute) -> Any:
        def entry(attribute: Attribute) -> Any:
            if self.kind == "int" and getattr(attribute, "type", None) == builtin.i1:
                raise TypeError("expected an integer")
            return _KINDS[self.kind][0].decode(attribute)

        try:
            if not self.is_list:
                return entry(attribute)
            return list(map(entry, properties.expect(attribute, ArrayAttr).data))
        except TypeError:
            raise self._refusal(str(attribute)) from None

    def _refusal(self, spelled: str) -> ShapeError:
        return ShapeError(f"attribute '{self.name}' must be {self.expectation}, but is {spelled}")

    def _format(self, value: object) -> str:
        return f'"{value}"' if isinstance(value, str) and self.kind != "type" else str(value)


@dataclass(frozen=True)
class TensorSpec:
    """An input or an output."""

    name: str
    dtype: str
    """A dtype, or the `type` attribute that holds it."""
    length: str | None = None
    """For `N * T`, the attribute that says how many tensors there are."""


_NAME = r"[A-Za-z]\w*"
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_SET = rf"\{{(?:{_STRING}|[^{{}}\"'])*\}}"
_ATTR = re.compile(
    rf"""(?P<name>{_NAME}) \s*:\s* (?P<list>list\s*\(\s*)? (?P<kind>\w+|{_SET}) (?(list)\s*\))
    (?:\s*>=\s*(?P<minimum>-?\d+))? (?:\s*=\s*(?P<default>.+))?""",
    re.VERBOSE | re.ASCII,
)
_TENSOR = re.compile(rf"({_NAME})\s*:\s*(?:({_NAME})\s*\*\s*)?({_NAME})", re.ASCII)
_KIND_HELP = (
    f'{", ".join([*_KINDS, *_FAMILIES])}, a set such as {{"SAME", "VALID"}} or {{float, int8}}, '
    "or list(...) of one of these"
)


def parse_attr(text: str) -> AttrSpec:
    if not (match := _ATTR.fullmatch(text.strip())):
        raise ShapeError(f"expected 'name: kind' or 'name: kind = default', of kind {_KIND_HELP}")
    kind, allowed = _kind(match["kind"])
    minimum = None if match["minimum"] is None else int(match["minimum"])
    require(minimum is None or match["list"] or kind == "int", "only an int or a list takes '>='")
    spec = AttrSpec(match["name"], kind, bool(match["list"]), allowed, minimum)
    if match["default"] is None:
        return spec
    return replace(spec, default=spec.checked(_literal(match["default"], bare=kind == "type")))


def _kind(text: str) -> tuple[str, tuple[str, ...]]:
    if text in _KINDS:
        return text, tuple(DTYPES) if text == "type" else ()
    if text in _FAMILIES:
        return "type", _FAMILIES[text]
    require(text.startswith("{"), f"'{text}' is not a kind of attribute: use {_KIND_HELP}")
    quoted = text[1:].lstrip().startswith(("'", '"'))
    entries = _literal(f"[{text[1:-1]}]", bare=not quoted)
    require(entries and all(type(e) is str for e in entries), "a set holds strings, or dtypes")
    if quoted:
        return "string", tuple(entries)
    names = (_FAMILIES.get(entry) or [dtype_name(dtype_named(entry))] for entry in entries)
    return "type", tuple(dict.fromkeys(name for family in names for name in family))


def _literal(text: str, bare: bool) -> Any:
    """Numbers, strings, booleans and lists of them. With `bare`, a word is a string."""

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.List):
            return list(map(value, node.elts))
        if isinstance(node, ast.Name):
            return node.id if bare else _WORDS[node.id]
        return ast.literal_eval(node)

    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError):
        examples = '1, 0.5, true, "SAME", DT_FLOAT or [1, 1]'
        raise ShapeError(f"cannot read {text}: write values as in {examples}") from None


_WORDS = {"true": True, "false": False, "inf": float("inf")}


def parse_tensor(text: str, attrs: Mapping[str, AttrSpec]) -> TensorSpec:
    if not (match := _TENSOR.fullmatch(text.strip())):
        raise ShapeError("expected 'name: T', 'name: float' or 'name: N * T'")
    name, length, dtype = match.groups()
    types, ints = (
        [spec.name for spec in attrs.values() if spec.kind == kind and not spec.is_list]
        for kind in ("type", "int")
    )
    require(length is None or length in ints, f"'{length}' must be declared, as in '{length}: int'")
    require(
        dtype in types or _canonical(dtype) in DTYPES,
        f"'{dtype}' is neither a dtype nor declared, as in '{dtype}: {{float, int8}}': "
        f"use one of {', '.join([*types, *DTYPES])}",
    )
    return TensorSpec(name, dtype if dtype in types else _canonical(dtype), length)


@dataclass(frozen=True)
class Signature:
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    attrs: Mapping[str, AttrSpec]

    @staticmethod
    def parse(inputs: Iterable[str], outputs: Iterable[str], attrs: Iterable[str]) -> "Signature":
        """Raises ShapeError with the spec that is wrong, and what is allowed there."""
        declared = _parse_all("attrs", attrs, parse_attr)
        by_name = {spec.name: spec for spec in declared}
        signature = Signature(
            _parse_all("inputs", inputs, lambda text: parse_tensor(text, by_name)),
            _parse_all("outputs", outputs, lambda text: parse_tensor(text, by_name)),
            by_name,
        )
        names = [spec.name for spec in (*signature.inputs, *declared)]
        for name in names:
            require(names.count(name) == 1, f"declares '{name}' twice")
        require(signature.outputs, "needs an output")
        lists = [spec for spec in signature.inputs if spec.length]
        require(len(lists) <= 1, "can have only one input of the form 'N * T'")
        return signature

    @property
    def derived(self) -> set[str]:
        """The attributes that follow from the operands."""
        used = {name for spec in self.inputs for name in (spec.dtype, spec.length)}
        return {name for name in self.attrs if name in used}


def _parse_all(what: str, texts: Iterable[object], parse: Callable[[str], Any]) -> list[Any]:
    require(isinstance(texts, list | tuple), f"needs a list of strings for its {what}")
    specs: list[Any] = []
    for text in texts:
        try:
            specs.append(parse(str(text)))
        except ShapeError as error:
            raise ShapeError(f"has a bad spec {text!r}: {error}") from None
    return specs
