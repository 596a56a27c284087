"""A reordering of the channels, folded into the weights of the layers before or after it."""

from math import prod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis, static_int, static_ints
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import inverse, is_permutation
from conv_opt.ir.tensors import rank_of, scalar_in, shape_of
from conv_opt.lazy import np
from conv_opt.passes.fusion.weights import ChannelWeights
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern

_MAX_OPS = 16
"""How many ops may stand between the reordering and its layers."""


class _Reordering(NamedTuple):
    """Index i of the result along the axis is `order[i]` of `x`."""

    x: SSAValue
    axis: int
    order: tuple[int, ...]


class FoldChannelOrder(Pattern):
    """Reshape(Transpose(Reshape(Conv2D(x, w))))  =>  Conv2D(x, w with its columns reordered)

    That is a channel shuffle. A Gather may do the same, and the layers may also come after it.
    """

    ROOT = (tf.ReshapeOp, tf.GatherV2Op)

    def rewrite(self, op: tf.ReshapeOp | tf.GatherV2Op, build: Builder) -> SSAValue | None:
        found = _shuffle(op) if isinstance(op, tf.ReshapeOp) else _gather(op)
        if found is None or found.x.type != op.result.type or rank_of(found.x) != 4:
            return None
        weights, order = _weights_before(found.x, found.axis), found.order
        if weights is None:
            weights, order = _weights_after(op.result, found.axis), inverse(order)
        if weights is None or any(w.elements.shape[w.axis] != len(order) for w in weights):
            return None
        for each in weights:
            each.reorder(order, "tf")
        return found.x


def _gather(op: tf.GatherV2Op) -> _Reordering | None:
    x, indices, given = op.operands
    order, axis, shape = static_ints(indices), static_int(given), shape_of(x)
    if not (order and shape and rank_of(indices) == 1) or axis is None or op.batch_dims:
        return None
    axis = shapes.normal_axis(axis, len(shape))
    fits = shape[axis] == len(order) and is_permutation(order)
    return _Reordering(x, axis, order) if fits else None


def _shuffle(op: tf.ReshapeOp) -> _Reordering | None:
    """One axis is split in two, which are swapped and joined again."""
    transpose = op.tensor.owner
    if not isinstance(transpose, tf.TransposeOp) or not op.tensor.has_one_use():
        return None
    split, p = transpose.x.owner, transpose.permutation or ()
    moved = [axis for axis, source in enumerate(p) if axis != source]
    if not isinstance(split, tf.ReshapeOp) or len(moved) != 2 or moved[0] + 1 != moved[1]:
        return None
    if not split.result.has_one_use() or None in map(rank_of, (split.tensor, op.result)):
        return None
    dims, axis = SizeAnalysis().dims, moved[0]
    parts, pair = dims(split.result), shapes.ranked(shape_of(split.result), len(p))[axis : axis + 2]
    if not shapes.is_static(pair):
        return None
    joined = (*parts[:axis], prod(pair), *parts[axis + 2 :])
    if not dims(split.tensor) == dims(op.result) == joined:
        return None
    order = np.arange(prod(pair)).reshape(pair).T.ravel().tolist()
    return _Reordering(split.tensor, axis, tuple(order))


def _weights_before(x: SSAValue, axis: int) -> list[ChannelWeights] | None:
    """Up to the layer that makes `x`, if nothing else sees its channels."""
    found: list[ChannelWeights] = []
    for _ in range(_MAX_OPS):
        if not x.has_one_use() or not isinstance(op := x.owner, Operation):
            return None
        if mixed := _mixing_filter(op, axis, 3):
            return [*found, mixed]
        if (own := _per_channel(op, axis)) is None:
            return None
        found, x = found + own, op.operands[0]
    return None


def _weights_after(y: SSAValue, axis: int) -> list[ChannelWeights] | None:
    """Down to the layers that take `y` in."""
    values, found = [y], list[ChannelWeights]()
    for value in values:
        for use in value.uses:
            if use.index or len(values) > _MAX_OPS:
                return None
            if mixed := _mixing_filter(use.operation, axis, 2):
                found.append(mixed)
            elif (own := _per_channel(use.operation, axis)) is not None:
                found += own
                values.append(use.operation.results[0])
            else:
                return None
    return found


def _mixing_filter(op: Operation, axis: int, side: int) -> ChannelWeights | None:
    if not isinstance(op, tf.Conv2DOp) or not (filter := constant_of(op.filter)):
        return None
    fits = op.layout.channel == axis and op.geometry.groups == 1
    return ChannelWeights(op, 1, filter, side) if fits else None


def _per_channel(op: Operation, axis: int) -> list[ChannelWeights] | None:
    """The weights of an op that treats each channel of its first operand by itself."""
    constants = list(map(constant_of, op.operands[1:]))
    if len(op.results) != 1 or not all(constants) or scalar_in(op.results[0]) is None:
        return None
    given = [(index, each) for index, each in enumerate(constants, 1) if each]
    if isinstance(op, tf.DepthwiseConv2dNativeOp):
        fits = op.layout.channel == axis and given[0][1].shape[3:] == (1,)
        return [ChannelWeights(op, *given[0], 2)] if fits else None
    if isinstance(op, tf.BiasAddOp):
        return [ChannelWeights(op, *given[0], 0)] if op.channel_axis(4) == axis else None
    if isinstance(op, tf.PadOp):
        return [] if (pads := op.zero_pads()) and pads[axis] == (0, 0) else None
    if not isinstance(op, tf.UnaryOp | tf.BinaryOp) or op.result.type != op.operands[0].type:
        return None
    places = [(index, each, axis - 4 + len(each.shape)) for index, each in given]
    return [ChannelWeights(op, *row) for row in places if row[2] >= 0 and row[1].shape[row[2]] != 1]
