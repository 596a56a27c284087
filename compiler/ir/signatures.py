"""What passes have done to the layout of a public function's arguments and results.

The numerical check follows this, since types alone don't tell where sizes are equal.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.ir import properties
from conv_opt.ir.layout import Permutation, is_identity, is_permutation, permute

TRANSPOSED = "conv_opt.transposed"
"""On a function: `{arg0 = [0, 3, 1, 2], out0 = ...}` says that its first argument and its first
result are the original ones, transposed by these permutations."""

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
