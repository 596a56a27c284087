"""-tfl-identify-dilated-conv"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from conv_opt.passes.base import FunctionPass
from conv_opt.passes.fusion.dilated import MergeDilation
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.rewrite.pattern import apply_patterns


@dataclass(frozen=True)
class IdentifyDilatedConv(FunctionPass):
    """Turn SpaceToBatchND, a convolution and BatchToSpaceND into one dilated convolution."""

    name = "tfl-identify-dilated-conv"

    def apply_to_function(self, function: FuncOp) -> None:
        canonicalize(function)
        apply_patterns(function, MergeDilation(for_tflite=True))
        canonicalize(function)
