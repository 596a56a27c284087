"""-hlo-legalize-to-stablehlo"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from conv_opt.diagnostics import op_name, remark
from conv_opt.dialects.hlo.mhlo import MhloOp
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.conversion.tf_to_hlo.convolution import hlo_ops
from conv_opt.rewrite.builder import Builder, ops_of, replace

_IGNORED = "accepted as in TensorFlow; no op that conv-opt defines depends on it"


@dataclass(frozen=True)
class HloLegalizeToStableHLO(FunctionPass):
    """Turn mhlo convolutions, and the ops around them, into their stablehlo twins."""

    name = "hlo-legalize-to-stablehlo"

    allow_experimental_features: bool = option(False, _IGNORED)
    allow_xla_features: bool = option(True, _IGNORED)

    def apply_to_function(self, function: FuncOp) -> None:
        for op in ops_of(function):
            if isinstance(op, MhloOp):
                to_stablehlo(op)
            elif op_name(op).startswith("mhlo."):
                remark(op, "is an mhlo op outside the convolution family")


def to_stablehlo(op: MhloOp) -> None:
    """The twins' properties read as the same Python values, however each dialect spells them."""
    twin_class = hlo_ops("stablehlo")[op.name.removeprefix("mhlo.")]
    settings = {key: getattr(op, key) for key in op.properties}
    twin = Builder(op).insert(twin_class.make(*op.operands, type=op.result_types, **settings))
    twin.attributes = dict(op.attributes)
    replace(op, twin.results)
