"""A module's functions by name, and who refers to them. xDSL's own lookup is a linear scan."""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import NamedTuple, cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, ParametrizedAttribute

from conv_opt.ir.dense import VerbatimAttr
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import CallOp
from conv_opt.rewrite.builder import all_ops, ops_of
from conv_opt.text.literals import symbols_in

MAX_EXPANDED_OPS = 1_000_000
"""Each level of calls can double the ops that a function stands for."""
_TRANSPOSES = "conv_opt_transposes"

COMPOSITE = "tf_quant.composite_function"
"""The attribute that marks a lifted function."""


def functions_of(module: ModuleOp) -> dict[str, func.FuncOp]:
    return {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}


def all_modules(module: ModuleOp) -> list[ModuleOp]:
    """The module and those nested in it. Each has symbols of its own."""
    inner = (op for op in module.ops if isinstance(op, ModuleOp))
    return [module, *(nested for op in inner for nested in all_modules(op))]


def all_functions(module: ModuleOp) -> list[func.FuncOp]:
    """Every function that has a body, those of nested modules too."""
    functions = (f for scope in all_modules(module) for f in functions_of(scope).values())
    return [function for function in functions if not function.is_declaration]


def is_public(function: func.FuncOp) -> bool:
    return function.sym_visibility is None or function.sym_visibility.data == "public"


def body_of(function: func.FuncOp) -> Block | None:
    """The function's only block, if it has just one and that ends in `return`."""
    block = function.body.blocks.first
    if block is None or block.next_block or not isinstance(block.last_op, func.ReturnOp):
        return None
    return block


def callee_of(op: Operation) -> str | None:
    if isinstance(op, CallOp):
        return op.callee_name()
    return op.callee.string_value() if isinstance(op, func.CallOp) else None


def calls_in(function: func.FuncOp) -> list[tuple[Operation, str]]:
    """Each call, with the name of its function."""
    return [(op, name) for op in ops_of(function) if (name := callee_of(op)) is not None]


def ops_behind_calls(functions: Mapping[str, func.FuncOp]) -> dict[str, int]:
    """How many ops each function's calls lead to, at any depth. Recursion is not followed."""
    callees = {
        name: [callee for _, callee in calls_in(function) if callee in functions]
        for name, function in functions.items()
    }
    own = {name: len(ops_of(function)) for name, function in functions.items()}
    behind: dict[str, int] = {}
    pending = [(name, False) for name in functions]
    while pending:
        name, callees_are_done = pending.pop()
        if callees_are_done:
            behind[name] = sum(own[callee] + behind[callee] for callee in callees[name])
        elif name not in behind:
            behind[name] = 0
            pending += [(name, True), *((callee, False) for callee in callees[name])]
    return behind


def references(op: Operation) -> Iterator[str]:
    """The symbols that the op's own attributes and properties name."""
    pending = [*op.properties.values(), *op.attributes.values()]
    while pending:
        attribute = pending.pop()
        if attribute.name in ("string", "integer"):
            continue
        if isinstance(attribute, SymbolRefAttr):
            yield attribute.root_reference.data
        elif isinstance(attribute, ArrayAttr):
            pending += cast(ArrayAttr[Attribute], attribute).data
        elif isinstance(attribute, DictionaryAttr):
            pending += attribute.data.values()
        elif isinstance(attribute, VerbatimAttr) or attribute.name == "builtin.unregistered":
            yield from symbols_in(str(attribute))
        elif isinstance(attribute, ParametrizedAttribute) and "." in attribute.name:
            pending += attribute.parameters


def users_by_symbol(module: ModuleOp) -> dict[str, list[Operation]]:
    """Every op that names each symbol: calls, and others such as `tf.While` or the module."""
    users: dict[str, list[Operation]] = {}
    for op in (module, *all_ops(module)):
        for name in references(op):
            users.setdefault(name, []).append(op)
    return users


class NameSupply:
    """Hands out symbol names that the module does not use yet."""

    def __init__(self, module: ModuleOp) -> None:
        names = (op.get_attr_or_prop("sym_name") for op in module.ops)
        self._taken = {getattr(name, "data", None) for name in names}
        self._counts: dict[str, int] = {}

    def numbered(self, stem: str) -> str:
        """`stem_1`, `stem_2` and so on."""
        while True:
            self._counts[stem] = self._counts.get(stem, 0) + 1
            if (name := f"{stem}_{self._counts[stem]}") not in self._taken:
                self._taken.add(name)
                return name


class Transposes(NamedTuple):
    """By index: each new argument or result is the old one, transposed like this."""

    arguments: dict[int, Permutation]
    results: dict[int, Permutation]


def signature_transposes(function: func.FuncOp) -> Transposes:
    """What passes have done to the layout of a public signature since the function was read.

    The numerical check follows this, since types alone don't tell where sizes are equal.
    """
    noted = getattr(function.location, _TRANSPOSES, Transposes({}, {}))
    return Transposes(dict(noted.arguments), dict(noted.results))


def note_signature_transposes(function: func.FuncOp, transposes: Transposes) -> None:
    """In memory only. The note is on a copy of the location, so that later clones have it too."""
    function.location = copy(function.location)
    vars(function.location)[_TRANSPOSES] = transposes
