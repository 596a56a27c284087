"""What passes have done to the layout and the signs of a function's arguments and results.

The numerical check follows this, since types alone don't tell where sizes are equal.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    StringAttr,
    f32,
    i32,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.ir import properties
from conv_opt.ir.layout import Permutation, inverse, is_identity, is_permutation, permute
from conv_opt.ir.tensors import scalar_in, with_element

TRANSPOSED = "conv_opt.transposed"
"""On a function: `{arg0 = [0, 3, 1, 2], out0 = ...}` says that its first argument and its first
result are the original ones, transposed by these permutations."""

UNSIGNED = "conv_opt.unsigned"
"""On a function: `["arg0", "out1"]` says that these hold unsigned integers in a signless type."""

_SCALE, _ZERO_POINT = "conv_opt.scale", "conv_opt.zero_point"
_PERMUTATION = properties.integers()


class Transposes(NamedTuple):
    """By the index of the argument or result."""

    arguments: dict[int, Permutation]
    results: dict[int, Permutation]


def signature_transposes(function: FuncOp) -> Transposes:
    noted, signature = _noted(function), function.function_type

    def among(prefix: str, count: int) -> dict[int, Permutation]:
        return {i: noted[key] for i in range(count) if (key := f"{prefix}{i}") in noted}

    return Transposes(among("arg", len(signature.inputs)), among("out", len(signature.outputs)))


def transposes_between(old: FuncOp, new: FuncOp) -> Transposes:
    """Those that lead from one form of a function to another."""

    def since(earlier: dict[int, Permutation], now: dict[int, Permutation]):
        undone = {index: inverse(permutation) for index, permutation in earlier.items()}
        return undone | {i: permute(undone[i], p) if i in undone else p for i, p in now.items()}

    return Transposes(*map(since, signature_transposes(old), signature_transposes(new)))


def _noted(function: FuncOp) -> dict[str, Permutation]:
    entries = function.attributes.get(TRANSPOSED)
    noted: dict[str, Permutation] = {}
    for key, entry in entries.data.items() if isinstance(entries, DictionaryAttr) else ():
        with suppress(TypeError):
            if is_permutation(permutation := _PERMUTATION.decode(entry)):
                noted[key] = permutation
    return noted


def note_transposed(function: FuncOp, key: str, permutation: Permutation) -> None:
    """Adds to what is noted under `key`, such as "arg0" or "out1"."""
    noted = _noted(function)
    earlier = noted.pop(key, ())
    total = permute(earlier, permutation) if len(earlier) == len(permutation) else permutation
    if not is_identity(total):
        noted[key] = total
    function.attributes.pop(TRANSPOSED, None)
    if noted:
        entries = {name: _PERMUTATION.encode(entry) for name, entry in noted.items()}
        function.attributes[TRANSPOSED] = DictionaryAttr(entries)


def _ports(function: FuncOp, prefix: str) -> dict[str, Attribute]:
    types = function.function_type.inputs if prefix == "arg" else function.function_type.outputs
    return {f"{prefix}{index}": type for index, type in enumerate(types)}


def mark_unsigned(function: FuncOp) -> None:
    """Before its types lose their signs."""
    ports = (_ports(function, "arg") | _ports(function, "out")).items()
    if keys := [key for key, type in ports if (s := scalar_in(type)) and s.kind == "uint"]:
        function.attributes[UNSIGNED] = ArrayAttr(map(StringAttr, keys))


def outer_types(function: FuncOp, prefix: str) -> list[Attribute]:
    """Of the arguments ("arg") or results ("out"), with the signs that their values have."""
    marked = function.attributes.get(UNSIGNED)
    keys = cast(ArrayAttr[Attribute], marked).data if isinstance(marked, ArrayAttr) else ()

    def outer_type(key: str, type: Attribute) -> Attribute:
        if keys and StringAttr(key) in keys and (s := scalar_in(type)) and s.kind == "int":
            return with_element(type, IntegerType(s.bits, Signedness.UNSIGNED))
        return type

    return [outer_type(*port) for port in _ports(function, prefix).items()]


class Scale(NamedTuple):
    """Of an argument or result of plain integers, which stand for (x - zero_point) * scale."""

    scale: float
    zero_point: int


def note_scales(function: FuncOp, key: str, scales: Sequence[Scale | None]) -> None:
    dictionaries = attribute_dictionaries(function, key)
    for entries, each in zip(dictionaries, scales, strict=True):
        if each:
            entries[_SCALE] = FloatAttr(each.scale, f32)
            entries[_ZERO_POINT] = IntegerAttr(each.zero_point, i32)
    set_attribute_dictionaries(function, key, dictionaries)


def noted_scales(function: FuncOp, key: str) -> list[Scale | None]:
    pairs = ((d.get(_SCALE), d.get(_ZERO_POINT)) for d in attribute_dictionaries(function, key))
    return [
        Scale(scale.value.data, zero_point.value.data)
        if isinstance(scale, FloatAttr) and isinstance(zero_point, IntegerAttr)
        else None
        for scale, zero_point in pairs
    ]


def attribute_dictionaries(function: FuncOp, key: str) -> list[dict[str, Attribute]]:
    """A copy of "arg_attrs" or "res_attrs", with an entry for every argument or result."""
    if (given := getattr(function, key)) is not None:
        return [dict(entries.data) for entries in given]
    signature = function.function_type
    return [{} for _ in (signature.inputs if key == "arg_attrs" else signature.outputs)]


def set_attribute_dictionaries(
    function: FuncOp, key: str, dictionaries: Sequence[dict[str, Attribute]]
) -> None:
    function.properties.pop(key, None)
    if any(dictionaries):
        function.properties[key] = ArrayAttr(map(DictionaryAttr, dictionaries))
