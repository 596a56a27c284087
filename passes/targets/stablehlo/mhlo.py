"""From mhlo to StableHLO."""

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Operation

from conv_opt.diagnostics import Declined, op_name
from conv_opt.dialects.hlo.factory import hlo_ops
from conv_opt.dialects.hlo.mhlo import MhloOp
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace
from conv_opt.rewrite.pattern import Pattern


class MhloToStableHLO(Pattern):
    """mhlo.reverse(x)    =>    stablehlo.reverse(x)"""

    ROOT = (MhloOp, UnregisteredOp)

    def rewrite(self, op: Operation, build: Builder) -> None:
        if not isinstance(op, MhloOp):
            if op_name(op).startswith("mhlo."):
                raise Declined("is an mhlo op outside the convolution family")
            return
        # Properties read as the same Python values, however each dialect spells them.
        op_class = hlo_ops("stablehlo")[op.name.removeprefix("mhlo.")]
        settings = {key: getattr(op, key) for key in op.properties}
        new = build.insert(op_class(*op.operands, type=op.result_types, **settings))
        new.attributes = dict(op.attributes)
        replace(op, new.results)
