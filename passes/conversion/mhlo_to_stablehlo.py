"""-hlo-legalize-to-stablehlo"""

from dataclasses import dataclass

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import Declined, op_name
from conv_opt.dialects.hlo.factory import hlo_ops
from conv_opt.dialects.hlo.mhlo import MhloOp
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_IGNORED = "accepted as in TensorFlow; no op that conv-opt defines depends on it"


@dataclass(frozen=True)
class HloLegalizeToStableHLO(FunctionPass):
    """Turn mhlo convolutions, and the ops around them, into their stablehlo twins."""

    name = "hlo-legalize-to-stablehlo"

    allow_experimental_features: bool = option(False, _IGNORED)
    allow_xla_features: bool = option(True, _IGNORED)

    def apply_to_function(self, function: FuncOp) -> None:
        apply_patterns(function, UseStableHloTwin())


class UseStableHloTwin(Pattern):
    """mhlo.reverse(x)    =>    stablehlo.reverse(x)"""

    ROOT = (MhloOp, UnregisteredOp)

    def rewrite(self, op: Operation, build: Builder) -> None:
        if not isinstance(op, MhloOp):
            if op_name(op).startswith("mhlo."):
                raise Declined("is an mhlo op outside the convolution family")
            return
        # The twins' properties read as the same Python values, however each dialect spells them.
        twin_class = hlo_ops("stablehlo")[op.name.removeprefix("mhlo.")]
        settings = {key: getattr(op, key) for key in op.properties}
        twin = build.insert(twin_class(*op.operands, type=op.result_types, **settings))
        twin.attributes = dict(op.attributes)
        replace(op, twin.results)
