"""-cse"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.transforms.common_subexpression_elimination import cse

from conv_opt.builder import erase_dead_ops
from conv_opt.passes.base import FunctionPass


@dataclass(frozen=True)
class CommonSubexpressions(FunctionPass):
    """Merge ops that have no side effects and compute the same value."""

    name = "cse"

    def apply_to_function(self, function: FuncOp) -> None:
        cse(function.body)
        erase_dead_ops(function)
