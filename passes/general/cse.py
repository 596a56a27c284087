"""-cse"""

from collections import ChainMap
from collections.abc import Hashable, MutableMapping
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region

from conv_opt.ir.dense import is_stock_elided
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.simplify import commutes
from conv_opt.rewrite.builder import erase_dead_ops, is_pure, replace


@dataclass(frozen=True)
class CommonSubexpressions(FunctionPass):
    """Merge ops that have no side effects and compute the same value."""

    name = "cse"

    def apply_to_function(self, function: FuncOp) -> None:
        entry, *others = function.body.blocks
        in_entry: dict[Hashable, Operation] = {}
        _merge_in(entry, in_entry)
        for block in others:
            _merge_in(block, ChainMap({}, in_entry))
        erase_dead_ops(function)


def _merge_in(block: Block, known: MutableMapping[Hashable, Operation]) -> None:
    for op in filter(is_pure, list(block.ops)):
        first = known.setdefault(_key(op), op)
        if first is not op and all(
            map(Region.is_structurally_equivalent, first.regions, op.regions)
        ):
            replace(op, first.results)


def _key(op: Operation) -> Hashable:
    if is_stock_elided(op.properties.get("value")):
        return op
    operands = frozenset(op.operands) if commutes(op) else tuple(op.operands)
    settings = frozenset(op.properties.items()), frozenset(op.attributes.items())
    return type(op), operands, settings, op.result_types, len(op.regions)
