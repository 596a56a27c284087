"""What detectors do with their boxes, in ops that LiteRT has."""

from collections.abc import Sequence
from functools import reduce
from math import inf

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_int, static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import element_of, shape_of, tensor_type
from conv_opt.lazy import np
from conv_opt.passes.conversion.tf_to_tfl.whole.expansion import expands
from conv_opt.passes.conversion.tf_to_tfl.whole.formulas import clip
from conv_opt.passes.general.expressions import ExpressionBuilder, Extent

B = ExpressionBuilder

_MAX_SUPPRESSIONS = 256
"""Each class of each image takes about 20 ops."""


def _rows(b: B, x: SSAValue, indices: SSAValue) -> SSAValue:
    return b(tf.GatherV2Op, x, indices, b.scalar(0))


def _count_up(b: B, count: Extent) -> SSAValue:
    return b(tf.RangeOp, b.scalar(0), b.cast(count, i32), b.scalar(1))


def _largest(b: B, x: SSAValue, count: Extent) -> Sequence[SSAValue]:
    shape = (count if isinstance(count, int) else None,)
    types = [tensor_type(shape, f32), tensor_type(shape, i32)]
    return b.insert(tf.TopKV2Op(x, b.cast(count, i32), type=types)).results


def _suppress(
    b: B, boxes: SSAValue, scores: SSAValue, limit: SSAValue, overlap: SSAValue, floor: SSAValue
) -> tuple[SSAValue, SSAValue]:
    """`limit` indices, and how many of them are valid.

    The builtin takes equal scores in any order, so it is given their ranks. And it drops a box that
    overlaps by just the threshold, which TensorFlow keeps.
    """
    threshold = constant_of(overlap)
    if threshold is None or not 0 <= threshold.array().item() < 1 or element_of(boxes) != f32:
        raise Declined("it needs f32 boxes, and a constant threshold of overlap below 1")
    above = b.array(np.nextafter(threshold.array().reshape(()), np.float32(1)), f32)
    (count,) = b.extents(scores)
    if count == 0:
        raise Declined("it has no boxes")
    ordered, order = _largest(b, b.where(b(tf.GreaterOp, scores, floor), scores, -inf), count)
    ranks = b.cast(b.sub(b.cast(count, i32), _count_up(b, count)), f32)
    ranks = b.where(b(tf.GreaterOp, ordered, floor), ranks, 0)
    types = [tensor_type((static_int(limit),), i32), tensor_type((), i32)]
    operands = (_rows(b, boxes, order), ranks, limit, above, b.scalar(0, f32))
    chosen, valid = b.insert(tfl.NonMaxSuppressionV4Op(*operands, type=types)).results
    # One more entry gives the padding a row to read, where there are no boxes.
    return _rows(b, b.pad(order, {0: (0, 1)}), chosen), valid


@expands(tf.NonMaxSuppressionV2Op, tf.NonMaxSuppressionV3Op, tf.NonMaxSuppressionV4Op)
def suppress(b: B, op: tf.SuppressionOp) -> Sequence[SSAValue]:
    boxes, scores, limit, overlap, floor = [*op.operands, b.scalar(-inf, f32)][:5]
    indices, valid = _suppress(b, boxes, scores, limit, overlap, floor)
    if not op.is_padded:
        return b.cut(indices, {0: (0, valid)}), valid
    is_valid = b(tf.LessOp, b(tf.RangeOp, b.scalar(0), limit, b.scalar(1)), valid)
    return b.where(is_valid, indices, 0), valid


@expands(tf.CombinedNonMaxSuppressionOp)
def suppress_each_class(b: B, op: tf.CombinedNonMaxSuppressionOp) -> Sequence[SSAValue]:
    shape, scores = shape_of(op.boxes), shape_of(op.scores)
    room = shapes.ranked(shape_of(op.infer()[1]), 2)[1]
    each = static_int(op.max_output_size_per_class)
    if not (shapes.is_static(shape) and shapes.is_static(scores) and room and each):
        raise Declined("it needs static sizes and limits")
    if not 0 < scores[0] * scores[2] <= _MAX_SUPPRESSIONS:
        raise Declined(f"it needs 1 to {_MAX_SUPPRESSIONS} classes, in all of its images together")
    images = [_best_of_image(b, op, image, each, room) for image in range(scores[0])]
    return [b(tf.PackOp, *parts) for parts in zip(*images, strict=True)]


def _best_of_image(
    b: B, op: tf.CombinedNonMaxSuppressionOp, image: int, each: int, room: int
) -> list[SSAValue]:
    _, count, sets, _ = shapes.ranked(shape_of(op.boxes), 4)
    classes = shapes.ranked(shape_of(op.scores), 3)[2] or 0
    found: list[tuple[SSAValue, SSAValue, SSAValue]] = []
    for kind in range(classes):
        boxes = b.cut(op.boxes, {0: (image, 1), 2: (kind if sets != 1 else 0, 1)})
        boxes = b.reshape(boxes, (count, 4))
        scores = b.reshape(b.cut(op.scores, {0: (image, 1), 2: (kind, 1)}), (count,))
        limits = (op.max_output_size_per_class, op.iou_threshold, op.score_threshold)
        chosen, valid = _suppress(b, boxes, scores, *limits)
        is_valid = b(tf.LessOp, b.ints(range(each)), valid)
        found.append(
            (_rows(b, boxes, chosen), b.where(is_valid, _rows(b, scores, chosen), -inf), valid)
        )
    all_boxes, all_scores, counts = zip(*found, strict=True)
    kept = min(room, each * classes)
    scores, best = _largest(b, b(tf.ConcatV2Op, *all_scores, b.scalar(0)), kept)
    boxes = _rows(b, b(tf.ConcatV2Op, *all_boxes, b.scalar(0)), best)
    boxes = clip(b, boxes, 0, 1) if op.clip_boxes else boxes
    kinds = b.cast(b.binary(tf.FloorDivOp, best, each), f32)
    valid = b.binary(tf.MinimumOp, reduce(b.add, counts), kept)
    is_valid = b(tf.LessOp, b.ints(range(kept)), valid)
    masks = (b.reshape(is_valid, (kept, 1)), is_valid, is_valid)
    masked = map(b.where, masks, (boxes, scores, kinds), (0, 0, 0))
    return [*(b.pad(x, {0: (0, room - kept)}) for x in masked), valid]


@expands(tf.CropAndResizeOp)
def crop_by_gathering(b: B, op: tf.CropAndResizeOp) -> SSAValue:
    """Each pixel of a crop is read from the list of all pixels, or blended from four."""
    if (size := static_ints(op.crop_size)) is None:
        raise Declined("the size of its crops is only known at run time")
    batch, height, width, channels = b.extents(op.image)
    count = b.compute(tf.MulOp, batch, height, width)
    pixels = b.reshape_to(b.cast(op.image, f32), [count, channels])
    (outside_y, ys, down), (outside_x, xs, across) = (
        _positions(b, op, axis, source, size[axis]) for axis, source in enumerate((height, width))
    )
    first_row = b.mul(b.reshape(b.cast(op.box_ind, i32), (None, 1, 1)), b.cast(height, i32))

    def blend(values: list[SSAValue], fraction: SSAValue) -> SSAValue:
        weight = b(tf.ExpandDimsOp, fraction, b.scalar(3))
        return b.add(values[0], b.mul(b.sub(*values[::-1]), weight)) if values[1:] else values[0]

    def row(y: SSAValue) -> SSAValue:
        start = b.mul(b.add(first_row, y), b.cast(width, i32))
        return blend([_rows(b, pixels, b.add(start, x)) for x in xs], across)

    outside = b(tf.ExpandDimsOp, b(tf.LogicalOrOp, outside_y, outside_x), b.scalar(3))
    return b.where(outside, op.extrapolation_value, blend(list(map(row, ys)), down))


def _positions(
    b: B, op: tf.CropAndResizeOp, axis: int, source: Extent, target: int
) -> tuple[SSAValue, list[SSAValue], SSAValue]:
    """`numerics.sampling.crop`, in tensors of [boxes, height, 1] or [boxes, 1, width]."""
    start, end = (b.reshape(b.cut(op.boxes, {1: (i, 1)}), (None, 1, 1)) for i in (axis, axis + 2))
    last = b.sub(b.cast(source, f32), 1)
    if target > 1:
        steps = b.array(np.arange(target).reshape((1, -1) if axis else (-1, 1)), f32)
        at = b.add(
            b.mul(start, last), b.mul(steps, b.div(b.mul(b.sub(end, start), last), target - 1))
        )
    else:
        at = b.mul(b.mul(b.add(start, end), 0.5), last)
    outside = b(tf.LogicalOrOp, b.binary(tf.LessOp, at, 0), b(tf.GreaterOp, at, last))
    at = b.where(outside, 0, at)
    low, high = b(tf.FloorOp, at), b(tf.CeilOp, at)
    fraction, places = b.sub(at, low), [low, high]
    if op.method == "nearest":
        places = [b.where(b.binary(tf.LessOp, fraction, 0.5), low, high)]
    return outside, [b.cast(place, i32) for place in places], fraction
