"""Which attributes stay in lowered StableHLO: those that a portable artifact can hold."""

from collections.abc import Mapping
from typing import cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, UnregisteredOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.dense import elements_of
from conv_opt.ir.symbols import COMPOSITE
from conv_opt.ir.tensors import element_of, has_encoding, is_tensor
from conv_opt.ir.walking import all_ops
from conv_opt.rewrite.factory import factory_of

NAMESPACE = "conv_opt."
"""Of our composites' names."""

_INTEGERS = {"i1", "index", *(f"{sign}i{n}" for sign in ("", "u") for n in (2, 4, 8, 16, 32, 64))}
_NUMBERS = {*_INTEGERS, "bf16", "f16", "f32", "f64", "complex<f32>", "complex<f64>"}


def is_portable(value: Attribute) -> bool:
    """Whether VHLO, the dialect in which StableHLO is serialized, has a form for it."""
    if isinstance(value, ArrayAttr):
        return all(map(is_portable, cast(ArrayAttr[Attribute], value)))
    if isinstance(value, DictionaryAttr):
        return all(map(is_portable, value.data.values()))
    if isinstance(value, builtin.SymbolRefAttr):
        return not value.nested_references.data
    if isinstance(value, builtin.StringAttr):
        return True
    if isinstance(value, builtin.FunctionType):
        return all(map(is_portable, (*value.inputs, *value.outputs)))
    if isinstance(value, builtin.DenseArrayBase):
        return str(cast(builtin.DenseArrayBase, value).elt_type) in ("i1", "i64")
    if isinstance(value, builtin.IntegerAttr | builtin.FloatAttr):
        return str(cast(builtin.IntegerAttr, value).type) in _NUMBERS
    if (elements := elements_of(value)) is not None:
        return is_portable(elements.type)
    if is_tensor(value):
        return not has_encoding(value) and is_portable(element_of(value))
    return str(value) in _NUMBERS or str(value).startswith(("#stablehlo", "#sdy"))


def of_call(call: Operation) -> dict[str, Attribute]:
    """The portable attributes that say something."""
    entries = _portable(call.attributes).items()
    return {key: value for key, value in entries if str(value) not in ("[]", '""')}


def make_portable(top: ModuleOp) -> None:
    for op in (top, *all_ops(top)):
        if isinstance(op, ModuleOp):
            # A module's attributes are serialized as they are, so only their dialect must be known.
            op.attributes = {k: v for k, v in op.attributes.items() if "tf_type" not in str(v)}
        elif isinstance(op, FuncOp):
            _make_function_portable(op)
        elif op.attributes:
            op.attributes = {
                key: value
                for key, value in op.attributes.items()
                if is_portable(value) or _may_be_inherent(op, key)
            }
        ours = isinstance(op, hlo.CompositeOp) and op.composite_name.data.startswith(NAMESPACE)
        if ours and isinstance(given := op.properties.get("composite_attributes"), DictionaryAttr):
            op.properties["composite_attributes"] = DictionaryAttr(_portable(given.data))


def _may_be_inherent(op: Operation, key: str) -> bool:
    """An op that we don't define may keep its own settings among its attributes."""
    return isinstance(op, UnregisteredOp) and "." not in key and not key.startswith("_")


def _make_function_portable(function: FuncOp) -> None:
    if COMPOSITE in function.attributes:
        del function.attributes[COMPOSITE]
        factory_of("stablehlo").mark_lifted(function)
    function.attributes = _portable(function.attributes)
    for key in ("arg_attrs", "res_attrs"):
        if dictionaries := getattr(function, key):
            function.properties[key] = ArrayAttr(
                DictionaryAttr(_portable(each.data)) for each in dictionaries
            )


def _portable(entries: Mapping[str, Attribute]) -> dict[str, Attribute]:
    return {key: value for key, value in entries.items() if is_portable(value)}
