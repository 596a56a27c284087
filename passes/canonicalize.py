"""-canonicalize"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from conv_opt.builder import erase_dead_ops, ops_of
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.folding import fold, hoist_constants
from conv_opt.passes.simplify import put_constant_last, simplify


@dataclass(frozen=True)
class Canonicalize(FunctionPass):
    """Fold constants, drop ops that change nothing or are unused, and merge equal constants."""

    name = "canonicalize"

    def apply_to_function(self, function: FuncOp) -> None:
        canonicalize(function)
        for op in ops_of(function):
            put_constant_last(op)


def canonicalize(function: FuncOp) -> None:
    """For other passes, which leave operands in the order that they were written in."""
    hoist_constants(function)
    erase_dead_ops(function)
    # Operands come before their users, so one sweep reaches the end of every chain.
    for op in ops_of(function):
        if op.parent is not None and not fold(op):
            simplify(op)
    erase_dead_ops(function)
    hoist_constants(function)
