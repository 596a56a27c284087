"""Barriers that keep IREE from optimizations after which it fails to compile."""

from xdsl.ir import Operation, OpResult

from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import constant_of
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import shape_of
from conv_opt.passes.targets.iree.pooling import sums_a_broadcast
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern

_Padding = hlo.PadOp | hlo.ReduceWindowOp | hlo.ConvolutionOp


def hide_operand(op: Operation, index: int, build: Builder) -> None:
    """Only if its sizes are static: IREE cannot follow the others through a barrier."""
    if is_static(shape_of(value := op.operands[index])):
        set_operand(op, index, build.insert(hlo.OptimizationBarrierOp(value)).results[0])


class KeepPadsApart(Pattern):
    """pad(pad(x))    =>    pad(optimization_barrier(pad(x))), and likewise for a padded layer

    IREE would have the op that computes x write through both.
    """

    ROOT = _Padding

    def rewrite(self, op: _Padding, build: Builder) -> None:
        amounts = op.general.pads if isinstance(op, hlo.ConvolutionOp) else op.amounts
        if isinstance(op.operands[0].owner, hlo.PadOp) and any(map(any, amounts)):
            hide_operand(op, 0, build)


class HideBroadcast(Pattern):
    """reduce_window(broadcast(x))    =>    reduce_window(optimization_barrier(broadcast(x)))"""

    ROOT = hlo.ReduceWindowOp

    def rewrite(self, op: hlo.ReduceWindowOp, build: Builder) -> None:
        if sums_a_broadcast(op):
            hide_operand(op, 0, build)


class HideCarriedValues(Pattern):
    """while(a, b) {return b, constant}    =>    while(a, b) {return barrier(b), barrier(constant)}

    IREE would plan one buffer for all that a loop passes on without computing it. A first value
    that the body does not read needs a barrier too.
    """

    ROOT = hlo.WhileOp

    def rewrite(self, op: hlo.WhileOp, build: Builder) -> None:
        body = op.body.block
        assert (end := body.last_op) is not None
        for index, (value, own) in enumerate(zip(end.operands, body.args, strict=True)):
            is_local = isinstance(value, OpResult) and value.op.parent is body
            if value is not own and not (is_local and constant_of(value) is None):
                hide_operand(end, index, Builder(end))
            if not own.first_use:
                hide_operand(op, index, build)


BARRIERS = (KeepPadsApart(), HideBroadcast(), HideCarriedValues())
