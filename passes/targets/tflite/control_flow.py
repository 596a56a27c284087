"""Lowers branches and loops, once the ops inside them are lowered."""

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.tensors import element_of, rank_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import take_regions
from conv_opt.rewrite.editing import replace
from conv_opt.rewrite.pattern import Legalization


class LowerControlFlow(Legalization):
    """WhileRegion(x) { ... Yield }    =>    while(x) { ... yield }"""

    ROOT = (tf.IfRegionOp, tf.WhileRegionOp)

    def rewrite(self, op: tf.ControlFlowOp, build: Builder) -> None:
        if isinstance(op, tf.WhileRegionOp) and len(terminator_of(op.cond.block).operands) > 1:
            raise Declined("its condition changes the values that the loop goes on with")
        for value in (*op.operands, *op.results):
            if rank_of(value) is None or element_of(value).name.startswith("tf_type."):
                raise Declined(f"LiteRT cannot pass a {value.type} along")
        regions = take_regions(op, tfl.YieldOp)
        kind = tfl.IfOp if isinstance(op, tf.IfRegionOp) else tfl.WhileOp
        replace(op, build.insert(kind(*op.operands, type=op.result_types, regions=regions)).results)
