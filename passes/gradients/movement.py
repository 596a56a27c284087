"""Gradient rules for ops that move, copy or drop elements: each sends the gradient back."""

from collections.abc import Sequence

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_int
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir.layout import inverse
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import normal_axis
from conv_opt.ir.tensors import element_of, rank_of, with_shape
from conv_opt.passes.general.expressions import Extent, ranked_shape
from conv_opt.passes.gradients.builder import GradientBuilder, Gradients, Rule, only, per_operand


def _undone_by(op_class: type[TensorOp]) -> Rule:
    """With the same attributes and the same further operands."""
    return per_operand(lambda b, op, dy: b.like(op, op_class, dy, *op.operands[1:]))


def _constant_axis(axis: SSAValue, value: SSAValue) -> int:
    if (index := static_int(axis)) is None:
        raise Declined("its axis is not constant")
    return normal_axis(index, len(ranked_shape(value)))


def _transpose(b: GradientBuilder, op: tf.TransposeOp, dy: SSAValue) -> SSAValue:
    if (permutation := op.permutation) is None:
        raise Declined("its permutation is not constant")
    return b.transpose(dy, inverse(permutation))


def _tile(b: GradientBuilder, op: tf.TileOp, dy: SSAValue) -> SSAValue:
    extents, split, copies = b.extents(op.input), list[Extent](), list[int]()
    for multiple, extent in zip(b.entries(op.multiples, len(extents)), extents, strict=True):
        if multiple != 1:
            copies.append(len(split))
            split.append(multiple)
        split.append(extent)
    return b.sum(b.reshape_to(dy, split), copies) if copies else dy


def _unpad(b: GradientBuilder, op: tf.PaddingOp, dy: SSAValue) -> SSAValue:
    extents = b.extents(op.input)
    pads = tf.pairs(b.entries(op.paddings, 2 * len(extents)))
    return b.cut(dy, {a: (pair[0], extents[a]) for a, pair in enumerate(pads) if pair != (0, 0)})


def _pad_value(b: GradientBuilder, op: tf.PadV2Op, dy: SSAValue) -> SSAValue:
    border = b.sub(dy, b(tf.PadOp, _unpad(b, op, dy), op.paddings))
    return b.reshape_like(b.sum(border, range(len(ranked_shape(border)))), op.constant_values)


def _slice(b: GradientBuilder, op: tf.SliceOp, dy: SSAValue) -> SSAValue:
    wholes = b.extents(op.input)
    begin, size = (b.entries(value, len(wholes)) for value in (op.begin, op.size))
    amounts = {
        axis: (start, 0 if size[axis] == -1 else b.compute(tf.SubOp, whole, start, taken))
        for axis, (start, whole, taken) in enumerate(zip(begin, wholes, b.extents(dy), strict=True))
    }
    return b.pad(dy, amounts)


def _strided_slice(b: GradientBuilder, op: tf.StridedSliceOp, dy: SSAValue) -> SSAValue:
    if (index := op.index) is None:
        raise Declined("its bounds are not constant, or the rank of its input is not known")
    taken, lengths = iter(b.extents(dy)), list[Extent]()
    for entry in index:
        length = 1 if isinstance(entry, int) else next(taken)
        lengths += [] if entry is None else [length]
    dy = b.reshape_to(dy, lengths) if None in index or len(lengths) != rank_of(dy) else dy
    entries = (entry for entry in index if entry is not None)
    for axis, (entry, whole) in enumerate(zip(entries, b.extents(op.input), strict=True)):
        if isinstance(entry, int):
            dy = _scatter(b, dy, axis, whole, entry, 1)
        elif entry.step < 0:
            # That is a forward slice of the reversed axis.
            start = 0 if entry.start is None else -1 - entry.start
            dy = _scatter(b, dy, axis, whole, start, -entry.step)
            dy = b(tf.ReverseV2Op, dy, b.ints([axis]))
        elif entry != slice(None, None, 1):
            dy = _scatter(b, dy, axis, whole, entry.start or 0, entry.step)
    return dy


_MAX_INDEX = 2**31 - 1


def _scatter(
    b: GradientBuilder, dy: SSAValue, axis: int, whole: Extent, start: int, step: int
) -> SSAValue:
    """Zeros of length `whole`, with the elements of `dy` at [start::step] along one axis."""
    extents, start = b.extents(dy), max(min(start, _MAX_INDEX), -_MAX_INDEX)
    if start < 0:
        before = b.compute(tf.MaximumOp, b.compute(tf.AddV2Op, whole, start), 0)
    else:
        before = b.compute(tf.MinimumOp, whole, start) if start else 0
    room = b.compute(tf.SubOp, whole, before)
    if step > 1 and extents[axis] not in (0, 1):
        extents[axis] = b.compute(tf.MulOp, extents[axis], step)
        spaced = b.pad(b(tf.ExpandDimsOp, dy, b.scalar(axis + 1)), {axis + 1: (0, step - 1)})
        dy = b.reshape_to(spaced, extents)
        extents[axis] = b.compute(tf.MinimumOp, extents[axis], room)
        dy = b.cut(dy, {axis: (0, extents[axis])})
    return b.pad(dy, {axis: (before, b.compute(tf.SubOp, room, extents[axis]))})


def _gather(b: GradientBuilder, op: tf.GatherOp | tf.GatherV2Op, dy: SSAValue) -> SSAValue:
    axis = batch = 0
    if isinstance(op, tf.GatherV2Op):
        axis = _constant_axis(op.axis, op.params)
        batch = op.batch_dims + len(ranked_shape(op.indices)) * (op.batch_dims < 0)
    return scatter_add(b, dy, op.indices, b.extents(op.params), axis, batch)


def scatter_add(
    b: GradientBuilder,
    dy: SSAValue,
    indices: SSAValue,
    extents: Sequence[Extent],
    axis: int,
    batch: int = 0,
) -> SSAValue:
    """Adds each slice of `dy` to where a gather from a tensor of `extents` would have taken it.

    A product with one-hot indices would carry a NaN or an infinity to all other slices too.
    """

    def product(sizes: Sequence[Extent]) -> Extent:
        return b.compute(tf.MulOp, *sizes) if sizes else 1

    tables, length = product(extents[:batch]), extents[axis]
    outer, inner = product(extents[batch:axis]), product(extents[axis + 1 :])
    picks = product(b.extents(indices)[batch:])
    rows = b.reshape_to(b.cast(indices, i32), [tables, picks])
    if batch:
        numbers = b(tf.RangeOp, *(b.cast(n, i32) for n in (0, tables, 1)))
        rows = b.add(rows, b.mul(b.reshape_to(numbers, [tables, 1]), length))
    rows = b(tf.ExpandDimsOp, rows, b.scalar(2))
    slices = b.transpose(b.reshape_to(dy, [tables, outer, picks, inner]), (0, 2, 1, 3))
    total = _scattered(b, rows, slices, [product([tables, length]), outer, inner])
    total = b.transpose(b.reshape_to(total, [tables, length, outer, inner]), (0, 2, 1, 3))
    return b.reshape_to(total, extents)


def _scattered(
    b: GradientBuilder, indices: SSAValue, updates: SSAValue, extents: Sequence[Extent]
) -> SSAValue:
    type = with_shape(updates.type, [n if isinstance(n, int) else None for n in extents])
    shape = b.cast(b.vector(extents), element_of(indices))
    return b(tf.ScatterNdOp, indices, updates, shape, type=type)


def _concat(
    b: GradientBuilder, op: tf.ConcatV2Op, dys: Gradients, wanted: Sequence[bool]
) -> Gradients:
    dy, parts = only(dys), list[SSAValue | None]()
    axis, start = _constant_axis(op.axis, dy), 0
    for value, is_wanted in zip(op.values, wanted, strict=False):
        length = b.extents(value)[axis]
        parts.append(b.cut(dy, {axis: (start, length)}) if is_wanted else None)
        start = b.compute(tf.AddV2Op, length, start)
    return parts


def _pack(b: GradientBuilder, op: tf.PackOp, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
    return b.insert(tf.UnpackOp(only(dys), axis=op.axis, type=op.operand_types)).results


def _joined(b: GradientBuilder, op: tf.SplittingOp, dys: Gradients) -> list[SSAValue]:
    return [b.zeros_like(y) if dy is None else dy for dy, y in zip(dys, op.results, strict=True)]


def _split(
    b: GradientBuilder, op: tf.SplitOp | tf.SplitVOp, dys: Gradients, wanted: Sequence[bool]
) -> Gradients:
    parts = _joined(b, op, dys)
    whole = b(tf.ConcatV2Op, *parts, op.split_dim) if len(parts) > 1 else parts[0]
    return [None] * op.MAIN + [whole]


RULES: dict[type[Operation], Rule] = {
    **dict.fromkeys(
        (tf.ReshapeOp, tf.SqueezeOp, tf.ExpandDimsOp, tf.EnsureShapeOp),
        per_operand(lambda b, op, dy: b.reshape_like(dy, op.operands[0])),
    ),
    tf.TransposeOp: per_operand(_transpose),
    tf.ReverseV2Op: _undone_by(tf.ReverseV2Op),
    tf.DepthToSpaceOp: _undone_by(tf.SpaceToDepthOp),
    tf.SpaceToDepthOp: _undone_by(tf.DepthToSpaceOp),
    tf.SpaceToBatchNDOp: _undone_by(tf.BatchToSpaceNDOp),
    tf.BatchToSpaceNDOp: _undone_by(tf.SpaceToBatchNDOp),
    tf.TileOp: per_operand(_tile),
    tf.BroadcastToOp: per_operand(lambda b, op, dy: b.unbroadcast(dy, op.input, op.results)),
    tf.FillOp: per_operand(None, lambda b, op, dy: b.unbroadcast(dy, op.value, op.results)),
    tf.PadOp: per_operand(_unpad),
    tf.PadV2Op: per_operand(_unpad, None, _pad_value),
    tf.MirrorPadOp: _undone_by(tf.MirrorPadGradOp),
    tf.MirrorPadGradOp: _undone_by(tf.MirrorPadOp),
    tf.SliceOp: per_operand(_slice),
    tf.StridedSliceOp: per_operand(_strided_slice),
    tf.GatherOp: per_operand(_gather),
    tf.GatherV2Op: per_operand(_gather),
    tf.GatherNdOp: per_operand(
        lambda b, op, dy: _scattered(b, op.indices, dy, b.extents(op.params))
    ),
    tf.ScatterNdOp: per_operand(None, lambda b, op, dy: b(tf.GatherNdOp, dy, op.indices)),
    tf.ConcatV2Op: _concat,
    tf.PackOp: _pack,
    tf.SplitOp: _split,
    tf.SplitVOp: _split,
    tf.UnpackOp: lambda b, op, dys, wanted: [b(tf.PackOp, *_joined(b, op, dys), axis=op.axis)],
}
