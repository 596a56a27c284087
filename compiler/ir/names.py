"""What a function calls itself, its arguments and its results."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.signatures import attribute_dictionaries, set_attribute_dictionaries
from conv_opt.ir.symbols import all_functions, is_public
from conv_opt.ir.tensors import shape_of

_ENTRY = "tf.entry_function"
_SIZES = "conv_opt.size_names"
_KEYS = ("tf_saved_model.index_path", "tf.resource_name", "tf._user_specified_name")
"""On an argument or result. Only the first counts for more than the function's own list."""


def exported_name(function: FuncOp) -> str | None:
    return _text(function.attributes.get("tf_saved_model.exported_names")) or None


def port_names(function: FuncOp) -> tuple[list[str], list[str]]:
    """Of the arguments and of the results, all different. `arg0` and `out0` if nothing tells."""
    arguments = _names(function, "arg_attrs", "inputs", "arg")
    names = distinct([*arguments, *_names(function, "res_attrs", "outputs", "out")])
    return names[: len(arguments)], names[len(arguments) :]


def set_port_names(function: FuncOp, arguments: Sequence[str], results: Sequence[str]) -> None:
    for key, names in (("arg_attrs", arguments), ("res_attrs", results)):
        entries: list[dict[str, Attribute]] = [{_KEYS[-1]: StringAttr(name)} for name in names]
        set_attribute_dictionaries(function, key, entries)


def size_names(function: FuncOp, key: str) -> list[list[str]]:
    """For each argument or result: what its dynamic sizes are called, or nothing."""
    types = function.function_type.inputs if key == "arg_attrs" else function.function_type.outputs
    found: list[list[str]] = []
    for own, type in zip(attribute_dictionaries(function, key), types, strict=True):
        given: Any = own.get(_SIZES)
        names = list(map(_text, cast(Any, given).data)) if isinstance(given, ArrayAttr) else []
        found.append(names if len(names) == (shape_of(type) or ()).count(None) else [])
    return found


def set_size_names(function: FuncOp, key: str, names: Sequence[Sequence[str]]) -> None:
    dictionaries = attribute_dictionaries(function, key)
    for own, given in zip(dictionaries, names, strict=True):
        own |= {_SIZES: ArrayAttr(map(StringAttr, given))} if given else {}
    set_attribute_dictionaries(function, key, dictionaries)


def _names(function: FuncOp, key: str, role: str, stem: str) -> list[str]:
    dictionaries, entry = attribute_dictionaries(function, key), function.attributes.get(_ENTRY)
    listed = _text(entry.data.get(role) if isinstance(entry, DictionaryAttr) else None).split(",")
    # Variables that have become arguments and results come after those that it lists.
    fits = len(listed) <= len(dictionaries)
    listed = [*listed, *[""] * len(dictionaries)] if fits else [""] * len(dictionaries)
    names: list[str] = []
    for index, own in enumerate(dictionaries):
        first, *others = (_text(own.get(name)) for name in _KEYS)
        names.append(next(filter(None, (first, listed[index], *others)), f"{stem}{index}"))
    return names


def _text(attribute: Attribute | None) -> str:
    """A string, or the first of a list."""
    first: Any = cast(Any, attribute).data[:1] if isinstance(attribute, ArrayAttr) else [attribute]
    return next((each.data for each in first if isinstance(each, StringAttr)), "")


def distinct(names: Sequence[str]) -> list[str]:
    given, chosen, numbers = set(names), dict[str, None](), Counter[str]()
    for name in names:
        unique = name
        while unique in chosen or (unique != name and unique in given):
            numbers[name] += 1
            unique = f"{name}_{numbers[name]}"
        chosen[unique] = None
    return list(chosen)


def signature_keys(module: ModuleOp) -> dict[FuncOp, str]:
    """Of each public function. The entry comes first."""
    public = list(filter(is_public, all_functions(module)))
    keys = {f: exported_name(f) or f.sym_name.data for f in public}
    preferred = [f for key in ("serving_default", "main") for f in public if keys[f] == key]
    entry = next(iter([*preferred, *public]), None) or entry_function(module)
    if not exported_name(entry) and (len(public) < 2 or keys[entry] == "main"):
        keys[entry] = "serving_default"
    return {entry: exported_name(entry) or entry.sym_name.data} | keys
