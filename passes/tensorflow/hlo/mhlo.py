"""-hlo-legalize-to-stablehlo"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.targets.stablehlo.mhlo import MhloToStableHLO
from conv_opt.rewrite.pattern import apply_patterns

_IGNORED = "accepted as in TensorFlow; no op that conv-opt defines depends on it"


@dataclass(frozen=True)
class HloLegalizeToStableHLO(FunctionPass):
    """Turn mhlo convolutions, and the ops around them, into stablehlo ops."""

    name = "hlo-legalize-to-stablehlo"

    allow_experimental_features: bool = option(False, _IGNORED)
    allow_xla_features: bool = option(True, _IGNORED)

    def apply_to_function(self, function: FuncOp) -> None:
        apply_patterns(function, MhloToStableHLO())
