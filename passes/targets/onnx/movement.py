"""Ops that move, pick or count elements."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import i1, i64

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.indexing import index_of, indexed
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import MAX_SIZE, Dim, product
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import normal_axis
from conv_opt.passes.decompose.scattering import depth_of
from conv_opt.passes.targets.onnx.nodes import node, nodes, result_shape, sizes
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_END = 2**63 - 1
"""Beyond any axis."""


@RULES.of(tf.EnsureShapeOp)
def drop_check(op: TensorOp, x: Tensor) -> Tensor:
    return x


@RULES.of(tf.ShapeOp)
def measure(op: TensorOp, x: Tensor) -> Tensor:
    return node("Shape", x, shape=[len(x.dims)], element=i64)


@RULES.of(tf.RangeOp)
def count_up(op: TensorOp, *bounds: Tensor) -> Tensor:
    return node("Range", *(bound.widened() for bound in bounds), shape=op)


@RULES.of(tf.ReshapeOp)
def reshape(op: tf.ReshapeOp, x: Tensor, given: Tensor) -> Tensor:
    """Unless it is told otherwise, ONNX takes a size of 0 for that of the operand's axis."""
    shape = result_shape(op)
    if shape is not None and shape.count(None) <= 1 and 0 not in shape:
        return node("Reshape", x, sizes(x, [size or -1 for size in shape]), shape=op)
    return node("Reshape", x, given.convert(i64), shape=op, allowzero=1)


@RULES.of(tf.ExpandDimsOp)
def add_axis(op: TensorOp, x: Tensor, axis: Tensor) -> Tensor:
    return node("Unsqueeze", x, sizes(x, [axis.axis_of(x, added=1)]), shape=op)


@RULES.of(tf.SqueezeOp)
def drop_axes(op: tf.SqueezeOp, x: Tensor) -> Tensor | None:
    axes = sorted({normal_axis(axis, len(x.dims)) for axis in op.squeeze_dims})
    return node("Squeeze", x, sizes(x, axes), shape=op) if axes else None


@RULES.of(tf.TransposeOp)
def transpose(op: tf.TransposeOp, x: Tensor, _: Tensor) -> Tensor:
    if (order := op.permutation) is None:
        raise Declined("its permutation is only known at run time")
    return node("Transpose", x, shape=op, perm=order) if order else x


@RULES.of(tf.BroadcastToOp, tf.TileOp)
def repeat(op: TensorOp, x: Tensor, amounts: Tensor) -> Tensor:
    if amounts.shape == (0,):
        return x
    return node(
        "Tile" if isinstance(op, tf.TileOp) else "Expand", x, amounts.convert(i64), shape=op
    )


@RULES.of(tf.PixelShuffleOp)
def shuffle_pixels(op: tf.PixelShuffleOp, x: Tensor) -> Tensor | None:
    if op.data_format != "NCHW":
        return None
    return node(op.name.removeprefix("tf."), x, shape=op, blocksize=op.block_size)


# Joining and splitting


@RULES.of(tf.ConcatV2Op)
def join(op: TensorOp, *operands: Tensor) -> Tensor:
    *parts, axis = operands
    return node("Concat", *parts, shape=op, axis=axis.axis_of(parts[0]))


@RULES.of(tf.PackOp)
def stack(op: tf.PackOp, *parts: Tensor) -> Tensor:
    axis = normal_axis(op.axis, len(parts[0].dims) + 1)
    return concatenate([part.apply(tf.ExpandDimsOp, axis) for part in parts], axis)


@RULES.of(tf.SplitOp, tf.SplitVOp)
def split(op: tf.SplittingOp, *operands: Tensor) -> Results | None:
    x, given = operands[::-1] if isinstance(op, tf.SplitOp) else operands[::2]
    axis, parts = given.axis_of(x), [result_shape(op, index) for index in range(len(op.results))]
    lengths = tuple(shapes.ranked(part, len(x.dims))[axis] for part in parts)
    if not shapes.is_static(lengths):
        return None
    return nodes("Split", [x, sizes(x, lengths)], [(part, None) for part in parts], axis=axis)


@RULES.of(tf.PaddingOp)
def pad(op: tf.PaddingOp, x: Tensor, given: Tensor, *filler: Tensor) -> Tensor | None:
    mode = getattr(op, "mode", "constant").lower()
    if mode == "symmetric":
        return None
    if not (amounts := given.entries()):
        return x
    pads = sizes(x, [*amounts[::2], *amounts[1::2]])
    return node("Pad", x, pads, *(value.reshape(()) for value in filler), shape=op, mode=mode)


# Slices


def _sliced(x: Tensor, parts: dict[int, tuple[Dim, Dim, int]], shape: Any) -> Tensor:
    """`parts` has a start, a limit and a step for each axis that it cuts."""
    if not parts:
        return x
    starts, limits, steps = zip(*parts.values(), strict=True)
    if not shapes.is_static(static_part(limits)):
        limits = [MAX_SIZE if limit == _END else limit for limit in limits]
    bounds = (sizes(x, each) for each in (starts, limits, list(parts), steps))
    return node("Slice", x, *bounds, shape=shape)


@RULES.of(tf.SliceOp)
def block(op: tf.SliceOp, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    parts: dict[int, tuple[Dim, Dim, int]] = {}
    for axis, (start, length) in enumerate(zip(begin.entries(), size.entries(), strict=True)):
        if start != 0 or length not in (-1, x.dims[axis]):
            end = _END if isinstance(length, int) else MAX_SIZE
            parts[axis] = start, x.build.if_negative(length, end, start + length), 1
    return _sliced(x, parts, op)


@RULES.of(tf.ReverseV2Op)
def reverse(op: TensorOp, x: Tensor, given: Tensor) -> Tensor:
    axes = (normal_axis(axis, len(x.dims)) for axis in given.constant_ints("axes"))
    return _sliced(x, dict.fromkeys(axes, (-1, -_END, -1)), op)


@RULES.of(tf.StridedSliceOp)
def index(op: tf.StridedSliceOp, x: Tensor, *bounds: Tensor) -> Tensor:
    """x[2, None, 1::2]  =>  Unsqueeze(Gather(Slice(x), 2))

    With a negative step, ONNX clamps the start unlike NumPy, so the axis is reversed first.
    """
    whole: list[Any] = index_of(op, len(x.dims), *bounds)
    entries: Sequence[Any] = [entry for entry in whole if entry is not None]
    ranges: dict[int, Any] = {a: e for a, e in enumerate(entries) if isinstance(e, slice)}
    if any(entry.step < 0 for entry in ranges.values()):
        return indexed(x, whole)
    parts = {
        axis: (entry.start or 0, _END if entry.stop is None else entry.stop, entry.step)
        for axis, entry in ranges.items()
        if entry != slice(None, None, 1)
    }
    x = _sliced(x, parts, [None if axis in parts else size for axis, size in enumerate(x.dims)])
    for axis in reversed(x.axes_except(list(ranges))):
        x = node("Gather", x, x.build.tensor(entries[axis]), shape=_without(x, axis), axis=axis)
    for axis, is_new in enumerate(e is None for e in whole if e is None or type(e) is slice):
        x = x.apply(tf.ExpandDimsOp, axis) if is_new else x
    return x


def _without(x: Tensor, axis: int) -> list[Dim]:
    return [x.dims[other] for other in x.axes_except([axis])]


# Gathering and scattering


@RULES.of(tf.GatherV2Op)
def gather(op: tf.GatherV2Op, x: Tensor, indices: Tensor, given: Tensor) -> Tensor:
    """With batch axes, the gathered axis moves next to them."""
    axis, count = given.axis_of(x), len(indices.dims)
    if not (batch := op.batch_dims + count * (op.batch_dims < 0)):
        return node("Gather", x, indices.convert(i64), shape=op, axis=axis)
    front = x.transpose([*range(batch), axis, *x.axes_except([axis])[batch:]])
    dims = (*indices.dims, *front.dims[batch + 1 :])
    places = indices.convert(i64).expand(count)
    taken = node("GatherND", front, places, shape=dims, batch_dims=batch)
    end = count + axis - batch
    return taken.transpose(
        [*range(batch), *range(count, end), *range(batch, count), *taken.axes[end:]]
    )


@RULES.of(tf.GatherNdOp)
def gather_places(op: tf.GatherNdOp, x: Tensor, indices: Tensor) -> Tensor:
    if op.ignores_bad_indices:
        raise Declined("ONNX's GatherND stops at a bad index")
    if not depth_of(indices):
        return x.broadcast_to((*indices.dims[:-1], *x.dims))
    return node("GatherND", x, indices.convert(i64), shape=op)


@RULES.of(tf.ScatterNdOp)
def scatter(op: tf.ScatterNdOp, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    zeros = updates.full(0, shape.entries())
    return zeros.apply(
        tf.TensorScatterAddOp, indices, updates, type=zeros.value.type, **op.properties
    )


_COMBINED = {"add": "add", "multiply": "mul", "maximum": "max", "minimum": "min"}


@RULES.of(tf.SegmentOp)
def segments(op: tf.SegmentOp, x: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    """Slices with a negative id go to one more segment, which is cut off."""
    [total], rest = count.entries(), x.dims[len(ids.dims) :]
    rows = x.widened().reshape((product(ids.dims), *rest))
    ids = ids.convert(i64).reshape(rows.dims[:1])
    places = ids.where(ids >= 0, total).along([0], rows)
    start = rows.full(op.initial(), dims := (total + 1, *rest))
    sums = node("ScatterElements", start, places, rows, shape=dims, reduction=_COMBINED[op.UFUNC])
    return sums.slice_axis(0, 0, total)


@RULES.of(tf.WhereOp)
def places_of(op: TensorOp, x: Tensor) -> Tensor:
    if not x.dims:
        raise Declined("ONNX's NonZero gives a scalar one axis")
    chosen = x if x.element == i1 else x.not_equal(0)
    return node("NonZero", chosen, shape=(len(x.dims), None), element=i64).transpose((1, 0))


@RULES.of(tf.NonMaxSuppressionV2Op, tf.NonMaxSuppressionV3Op, tf.NonMaxSuppressionV4Op)
def suppress(op: tf.SuppressionOp, boxes: Tensor, scores: Tensor, *limits: Tensor) -> Results:
    count, *thresholds = limits
    given = [boxes.widened().expand(0), scores.widened().expand(0).expand(0)]
    given += (each.widened().reshape([1]) for each in (count.convert(i64), *thresholds))
    found = node("NonMaxSuppression", *given, shape=(None, 3), element=i64)
    chosen = found.take(2, 1)
    [valid], [room] = chosen.dims, count.entries()
    return chosen.pad_axis(0, 0, room - valid) if op.is_padded else chosen, count.like(valid)
