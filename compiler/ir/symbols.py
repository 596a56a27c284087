"""A module's functions by name. xDSL's own lookup is a linear scan."""

from collections.abc import Iterator
from typing import cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, ParametrizedAttribute

from conv_opt.ir.dense import DenseAttr, VerbatimAttr
from conv_opt.ir.interfaces import CallInterface
from conv_opt.text.literals import symbols_in

COMPOSITE = "tf_quant.composite_function"
"""The attribute that marks a lifted function."""
LIFTED = "conv_opt.lifted"
"""Takes its place in StableHLO, whose portable artifacts cannot hold a unit attribute."""

_NAME_NOTHING = ("string", "integer", DenseAttr.name)


def is_lifted(function: func.FuncOp) -> bool:
    return COMPOSITE in function.attributes or LIFTED in function.attributes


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
    if isinstance(op, CallInterface):
        return op.callee_name()
    return op.callee.string_value() if type(op) is func.CallOp else None


def references(op: Operation) -> Iterator[str]:
    """The symbols that the op's own attributes and properties name."""
    return symbols_named_by(*op.properties.values(), *op.attributes.values())


def symbols_named_by(*attributes: Attribute) -> Iterator[str]:
    pending = list(attributes)
    while pending:
        attribute = pending.pop()
        if attribute.name in _NAME_NOTHING:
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


class NameSupply:
    """Hands out symbol names that the module does not use yet."""

    def __init__(self, module: ModuleOp) -> None:
        names = (op.get_attr_or_prop("sym_name") for op in module.ops)
        self._taken = {getattr(name, "data", None) for name in names}
        self._counts: dict[str, int] = {}

    def numbered(self, stem: str, first: int = 1) -> str:
        """`stem_1`, `stem_2` and so on."""
        while True:
            self._counts[stem] = self._counts.get(stem, first - 1) + 1
            if (name := f"{stem}_{self._counts[stem]}") not in self._taken:
                self._taken.add(name)
                return name
