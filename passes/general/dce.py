"""-dce"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.transforms.dead_code_elimination import region_dce

from conv_opt.passes.base import FunctionPass


@dataclass(frozen=True)
class DeadCode(FunctionPass):
    """Delete ops that have no effect and whose results are not used."""

    name = "dce"

    def apply_to_function(self, function: FuncOp) -> None:
        region_dce(function.body)
