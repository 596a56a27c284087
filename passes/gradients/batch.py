"""Which values have the same dynamic batch size.

Types don't tell whether one `?` is broadcast against another. Where both come from one argument,
as in a residual connection, it is not, and the gradient needs no arithmetic on shapes.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.constants import static_int
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import rank_of, shape_of


class Batches:
    def __init__(self, ops: Iterable[Operation]) -> None:
        self._origins: dict[SSAValue, SSAValue] = {}
        for op in ops:
            if op.results and (shape := shape_of(op.results[0])) and shape[0] is None:
                with suppress(ShapeError):
                    origins = {self._origin(value) for value in _sources(op, len(shape))}
                    if len(origins) == 1:
                        self._origins[op.results[0]] = origins.pop()

    def same(self, a: SSAValue, b: SSAValue) -> bool:
        """Whether the first axes of the two are known to be of one size."""
        return self._origin(a) is self._origin(b)

    def _origin(self, value: SSAValue) -> SSAValue:
        return self._origins.get(value, value)


def _sources(op: Operation, rank: int) -> Sequence[SSAValue]:
    """The first axis of the result is these operands' first axes, broadcast together."""
    if isinstance(op, tf.ElementwiseOp):
        if None in map(rank_of, op.operands):
            return ()
        return [v for v in op.operands if rank_of(v) == rank and (shape_of(v) or ())[:1] != (1,)]
    if isinstance(op, tf.BackpropInputOp):
        return [op.out_backprop]
    return op.operands[:1] if _keeps_batch(op, rank) else ()


_PER_EXAMPLE = (
    tf.ForwardConvolutionOp,
    tf.BiasAddOp,
    tf.BatchNormOp,
    tf.LastAxisOp,
    tf.ResizeOp,
    tf.PixelShuffleOp,
)


def _keeps_batch(op: Operation, rank: int) -> bool:
    match op:
        case tf.MaxPoolingOp() | tf.AveragePoolingOp():
            pads = getattr(op, "explicit_paddings", ())[:2]
            return op.ksize[:1] == op.strides[:1] == (1,) and not any(pads)
        case tf.ConcatV2Op():
            return (static_int(op.axis) or 0) % rank != 0
        case tf.ReductionOp():
            return op.axes is not None and 0 not in op.axes
        case tf.PaddingOp():
            return (op.pads or ())[:1] == ((0, 0),)
        case tf.TransposeOp():
            return (op.permutation or ())[:1] == (0,)
        case tf.MatMulOp():
            return not op.transpose_a
        case tf.ReshapingOp():
            before, after = (shape_of(v) for v in (op.operands[0], op.result))
            per_example = shapes.count(before[1:]) if before else None
            return bool(per_example) and per_example == shapes.count((after or ())[1:])
        case _:
            return isinstance(op, _PER_EXAMPLE)
