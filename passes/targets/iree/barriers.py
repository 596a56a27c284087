"""Barriers that keep IREE from optimizations after which it fails to compile."""

from collections.abc import Iterator

from xdsl.ir import Operation, OpResult, SSAValue

from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.dynamic import entries_of
from conv_opt.ir.constants import constant_of
from conv_opt.ir.shapes import is_static
from conv_opt.ir.stock_tensor import ReshapeOp
from conv_opt.ir.tensors import element_of, ranked_shape, shape_of
from conv_opt.passes.targets.iree.layer import IreeBuilder
from conv_opt.passes.targets.iree.pooling import sums_a_broadcast
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern

_Padding = hlo.PadOp | hlo.ReduceWindowOp | hlo.ConvolutionOp
_Slice = hlo.SliceOp | hlo.DynamicSliceOp | hlo.RealDynamicSliceOp
_Reshape = hlo.ReshapeOp | hlo.DynamicReshapeOp | ReshapeOp
_Broadcast = hlo.BroadcastInDimOp | hlo.DynamicBroadcastInDimOp
_View = _Slice | _Reshape | _Broadcast | hlo.TransposeOp | hlo.ConvertOp


def hide_operand(op: Operation, index: int) -> None:
    """Only if its sizes are static."""
    if is_static(shape_of(value := op.operands[index])):
        set_operand(op, index, IreeBuilder(op).barrier(value))


class KeepPadsApart(Pattern):
    """pad(pad(x))    =>    pad(optimization_barrier(pad(x))), and likewise for a padded layer

    IREE would have the op that computes x write through both.
    """

    ROOT = _Padding

    def rewrite(self, op: _Padding, build: Builder) -> None:
        amounts = op.general.pads if isinstance(op, hlo.ConvolutionOp) else op.amounts
        if isinstance(op.operands[0].owner, hlo.PadOp) and any(map(any, amounts)):
            hide_operand(op, 0)


class HideBroadcast(Pattern):
    """reduce_window(broadcast(x))    =>    reduce_window(optimization_barrier(broadcast(x)))"""

    ROOT = hlo.ReduceWindowOp

    def rewrite(self, op: hlo.ReduceWindowOp, build: Builder) -> None:
        if sums_a_broadcast(op):
            hide_operand(op, 0)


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
                hide_operand(end, index)
            if not own.first_use:
                hide_operand(op, index)


class CopySlice(Pattern):
    """gather(x[..., ::2])    =>    gather(x[..., ::2] * barrier(1)), and likewise for reverse

    IREE would index x itself, but can gather only from rows whose elements are adjacent. The
    product makes it copy the slice, and keeps dynamic sizes, which a barrier on x would hide.
    """

    ROOT = hlo.GatherOp | hlo.ReverseOp

    def rewrite(self, op: hlo.GatherOp | hlo.ReverseOp, build: Builder) -> None:
        if any(map(_leaves_gaps, _views(op.operand))):
            sized = IreeBuilder(op)
            one = sized.barrier(sized.scalar(1, element_of(op.operand)))
            ones = sized.broadcast(one, sized.dims(op.operand), ())
            set_operand(op, 0, sized(hlo.MultiplyOp, op.operand, ones))


def _views(value: SSAValue) -> Iterator[Operation]:
    """The ops before the value that IREE may fuse into its reader."""
    while isinstance(op := value.owner, _View):
        yield op
        value = op.operands[0]


def _leaves_gaps(op: Operation) -> bool:
    """Whether it is a slice that skips elements within its innermost rows."""
    if not isinstance(op, _Slice):
        return False
    source, result = ranked_shape(op.operand), ranked_shape(op.result)
    axis = max((axis for axis, size in enumerate(result) if size != 1), default=None)
    if axis is None:
        return False
    if source[axis + 1 :] != result[axis + 1 :]:
        return True
    if isinstance(op, hlo.RealDynamicSliceOp):
        return entries_of(op.strides)[axis] != 1
    return isinstance(op, hlo.SliceOp) and op.strides[axis] != 1


BARRIERS = (KeepPadsApart(), HideBroadcast(), HideCarriedValues(), CopySlice())
