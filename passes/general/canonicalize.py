"""-canonicalize"""

from dataclasses import dataclass
from typing import Literal

from xdsl.dialects.func import FuncOp

from conv_opt.options import option, unsupported
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.cse import CommonSubexpressions
from conv_opt.passes.general.folding import fold, hoist_constants
from conv_opt.passes.general.simplify import put_constant_last, simplify
from conv_opt.rewrite.builder import erase_dead_ops, ops_of

_ALL_PATTERNS = "every pattern is applied"


@dataclass(frozen=True)
class Canonicalize(FunctionPass):
    """Fold constants, drop ops that change nothing or are unused, and merge equal constants."""

    name = "canonicalize"

    max_iterations: int = option(10, "Any limit is met: one sweep is enough")
    test_convergence: bool = option(False, "Never fails: one sweep is enough")
    cse_between_iterations: bool = option(False, "Run -cse after the sweep, and sweep again")
    region_simplify: Literal["disabled", "normal", "aggressive"] = unsupported(
        "normal", "unused ops are dropped, and blocks are never merged"
    )
    top_down: bool = unsupported(True, "ops are visited from the top down")
    max_num_rewrites: int = unsupported(-1, "there is no limit on rewrites")
    disable_patterns: str = unsupported("", _ALL_PATTERNS)
    enable_patterns: str = unsupported("", _ALL_PATTERNS)
    filter_dialects: str = unsupported("", _ALL_PATTERNS)

    def apply_to_function(self, function: FuncOp) -> None:
        canonicalize(function)
        if self.cse_between_iterations:
            CommonSubexpressions().apply_to_function(function)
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
