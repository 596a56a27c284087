"""Tells which dynamic sizes are the same, so that a Reshape between them can be understood.

Keras upsamples by a Tile and a Reshape whose shape is cut out of a Shape. Its types are all `?`.
"""

from typing import cast

from xdsl.ir import OpResult, SSAValue

from conv_opt.dialects import tf
from conv_opt.ir.constants import known_ints, static_int, static_ints
from conv_opt.ir.shapes import Size, Sizes, is_static
from conv_opt.ir.tensors import rank_of, shape_of

_MAX_DEPTH = 24

# Ops that only copy the elements of their first operand, or of all their `values`.
_PICKING = (
    tf.StridedSliceOp,
    tf.SliceOp,
    tf.GatherV2Op,
    tf.UnpackOp,
    tf.CopyOp,
    tf.DataFormatVecPermuteOp,
)
_JOINING = (tf.PackOp, tf.ConcatV2Op)


class NamedSizes:
    """Gives shapes with a number below -1 for each dynamic size. Equal numbers are equal sizes."""

    def __init__(self) -> None:
        self._shapes: dict[SSAValue, Sizes] = {}
        self._contents: dict[SSAValue, Sizes | None] = {}
        self._last_name = -1

    def shape(self, value: SSAValue, depth: int = 0) -> Sizes:
        """Of a ranked value."""
        if is_static(declared := shape_of(value) or ()):
            return declared
        if value not in self._shapes:
            traced = self._trace(value, len(declared), depth + 1) if depth < _MAX_DEPTH else None
            if traced is None or len(traced) != len(declared):
                traced = declared
            self._shapes[value] = tuple(map(self._size, declared, traced))
        return self._shapes[value]

    def _size(self, declared: Size, traced: Size) -> int:
        if declared is not None:
            return declared
        if traced is not None and traced != -1:
            return traced
        self._last_name -= 1
        return self._last_name

    def _trace(self, value: SSAValue, rank: int, depth: int) -> Sizes | None:
        op = value.owner
        if isinstance(op, tf.ReshapeOp):
            return self._ints(op.shape, depth)
        if not isinstance(op, tf.TFOp) or None in map(rank_of, op.operands):
            return None
        if isinstance(op, tf.ElementwiseOp):
            shapes = [self.shape(operand, depth) for operand in op.operands]
            padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
            sizes = [set(column) - {1} or {1} for column in zip(*padded, strict=False)]
            return tuple(size.pop() if len(size) == 1 else None for size in sizes)
        if isinstance(op, tf.TileOp):
            pairs = zip(self.shape(op.input, depth), static_ints(op.multiples) or (), strict=False)
            return tuple(size if times == 1 else None for size, times in pairs)
        if isinstance(op, tf.ExpandDimsOp) and (axis := static_int(op.dim)) is not None:
            shape = self.shape(op.input, depth)
            return (*shape[: axis % rank], 1, *shape[axis % rank :])
        if isinstance(op, tf.ReductionOp) and op.keep_dims and (axes := op.axes) is not None:
            return tuple(1 if i in axes else n for i, n in enumerate(self.shape(op.input, depth)))
        return None

    def _ints(self, value: SSAValue, depth: int) -> Sizes | None:
        """`known_ints`, with names for the sizes that come from a Shape."""
        if value not in self._contents:
            found = self._copied(value, depth + 1) if depth < _MAX_DEPTH else None
            if found is None and (found := known_ints(value)):
                # No Reshape accepts these, and they would pass for names.
                found = tuple(None if n is not None and n < -1 else n for n in found)
            self._contents[value] = found
        return self._contents[value]

    def _copied(self, value: SSAValue, depth: int) -> Sizes | None:
        op = value.owner
        if isinstance(op, tf.ShapesOp) and len(op.operands) == len(op.results):
            operand = op.operands[cast(OpResult, value).index]
            return None if rank_of(operand) is None else self.shape(operand, depth)
        if not isinstance(op, _PICKING + _JOINING):
            return None
        data = set(op.values if isinstance(op, _JOINING) else op.operands[:1])
        if isinstance(op, _PICKING) and not data.isdisjoint(op.operands[1:]):
            return None
        return op.infer_ints(
            cast(OpResult, value).index,
            lambda operand: self._ints(operand, depth) if operand in data else known_ints(operand),
        )
