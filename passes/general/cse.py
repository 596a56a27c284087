"""-cse"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.traits import Commutative, IsTerminator
from xdsl.transforms.common_subexpression_elimination import KnownOps

from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.dense import is_stock_elided
from conv_opt.ir.effects import is_pure, may_write
from conv_opt.ir.walking import is_transparent
from conv_opt.passes.base import FunctionPass
from conv_opt.rewrite.editing import erase_dead_ops, replace
from conv_opt.rewrite.steps import Step


@dataclass(frozen=True)
class CommonSubexpressions(FunctionPass):
    """Merge ops that compute the same value, and reads of a variable with no write between."""

    name = "cse"

    def apply_to_function(self, function: FuncOp) -> None:
        merge_common_ops(function)


def merge_common_ops(function: FuncOp) -> None:
    # Unlike xDSL's driver, this knows commutativity and keeps out of unknown ops' regions.
    entry, *others = function.body.blocks
    _merge_in(entry, in_entry := KnownOps())
    for block in others:
        _merge_in(block, KnownOps(in_entry))
    erase_dead_ops(function)


CSE = Step.per_function("cse", merge_common_ops)


def _merge_in(block: Block, known: KnownOps) -> None:
    reads = KnownOps()
    for op in list(block.ops):
        for region in op.regions if is_transparent(op) else ():
            for inner in region.blocks:
                _merge_in(inner, KnownOps(known if isinstance(op, ControlFlowInterface) else None))
        if may_write(op):
            reads = KnownOps()
        elif not op.has_trait(IsTerminator) and not is_stock_elided(op.properties.get("value")):
            _merge(op, known if is_pure(op) else reads)


def _merge(op: Operation, known: KnownOps) -> None:
    first = known.get(op)
    if first is None and op.has_trait(Commutative):
        op.operands = op.operands[::-1]
        first = known.get(op)
        op.operands = op.operands[::-1]
    if first is None:
        known[op] = op
    else:
        replace(op, first.results)
