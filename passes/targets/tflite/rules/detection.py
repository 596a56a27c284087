"""Non-maximum suppression, on LiteRT's builtin."""

import operator
from functools import reduce
from math import inf
from typing import cast

from xdsl.dialects.builtin import f32, i32

from conv_opt.analysis.sizes import static_int, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import shape_of, tensor_type
from conv_opt.lazy import np
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_MAX_SUPPRESSIONS = 256
"""Each class of each image takes about 20 ops."""


def _largest(x: Tensor, count: Dim) -> list[Tensor]:
    types = [tensor_type(static_part([count]), element) for element in (f32, i32)]
    return x.build.results_of(tf.TopKV2Op, x, count, type=types)


def _suppress(
    boxes: Tensor, scores: Tensor, limit: Tensor, overlap: Tensor, floor: Tensor
) -> tuple[Tensor, Tensor]:
    """`limit` indices, and how many of them are valid.

    The builtin takes equal scores in any order, so it is given their ranks. And it drops a box that
    overlaps by just the threshold, which TensorFlow keeps.
    """
    threshold = constant_of(overlap.value)
    if threshold is None or not 0 <= threshold.array().item() < 1 or boxes.element != f32:
        raise Declined("it needs f32 boxes, and a constant threshold of overlap below 1")
    above = boxes.like(np.nextafter(threshold.array().reshape(()), np.float32(1)))
    if (count := scores.dims[0]) == 0:
        raise Declined("it has no boxes")
    ordered, order = _largest(scores.where(scores > floor, -inf), count)
    ranks = (order.like(count) - scores.iota(0)).convert(f32).where(ordered > floor, 0)
    types = [tensor_type((static_int(limit.value),), i32), tensor_type((), i32)]
    operands = (boxes.take(order, 0), ranks, limit, above, boxes.like(0))
    chosen, valid = boxes.build.results_of(tfl.NonMaxSuppressionV4Op, *operands, type=types)
    # One more entry gives the padding a row to read, where there are no boxes.
    return order.pad_axis(0, 0, 1).take(chosen, 0), valid


@RULES.of(tf.NonMaxSuppressionV2Op, tf.NonMaxSuppressionV3Op, tf.NonMaxSuppressionV4Op)
def suppress(op: tf.SuppressionOp, boxes: Tensor, *others: Tensor) -> Results:
    indices, valid = _suppress(boxes, *[*others, boxes.like(-inf)][:4])
    if op.is_padded:
        return indices.where(indices.iota(0) < valid, 0), valid
    return indices.slice_axis(0, 0, valid.entries()[0]), valid


@RULES.of(tf.CombinedNonMaxSuppressionOp)
def suppress_each_class(op: tf.CombinedNonMaxSuppressionOp, boxes: Tensor, *_: Tensor) -> Results:
    scores, room = shape_of(op.scores), shapes.ranked(shape_of(op.infer()[1]), 2)[1]
    each = static_int(op.max_output_size_per_class)
    if not (shapes.is_static(boxes.shape) and shapes.is_static(scores) and room and each):
        raise Declined("it needs static sizes and limits")
    if not 0 < scores[0] * scores[2] <= _MAX_SUPPRESSIONS:
        raise Declined(f"it needs 1 to {_MAX_SUPPRESSIONS} classes, in all of its images together")
    images = [
        _best_of_image(op, boxes.part(0, image), boxes.of(op.scores).part(0, image), each, room)
        for image in range(scores[0])
    ]
    return [boxes.build.apply(tf.PackOp, *parts) for parts in zip(*images, strict=True)]


def _best_of_image(
    op: tf.CombinedNonMaxSuppressionOp, boxes: Tensor, scores: Tensor, each: int, room: int
) -> list[Tensor]:
    (_, count, sets, _), classes = boxes.dims, cast(int, scores.dims[2])
    limits = boxes.build.tensors(
        (op.max_output_size_per_class, op.iou_threshold, op.score_threshold)
    )
    found: list[tuple[Tensor, Tensor, Tensor]] = []
    for kind in range(classes):
        own = boxes.part(2, kind if sets != 1 else 0).reshape((count, 4))
        ratings = scores.part(2, kind).reshape((count,))
        chosen, valid = _suppress(own, ratings, *limits)
        ratings = ratings.take(chosen, 0).where(chosen.iota(0) < valid, -inf)
        found.append((own.take(chosen, 0), ratings, valid))
    all_boxes, all_scores, counts = zip(*found, strict=True)
    scores, best = _largest(concatenate(all_scores, 0), kept := min(room, each * classes))
    boxes = concatenate(all_boxes, 0).take(best, 0)
    results = (boxes.clip(0, 1) if op.clip_boxes else boxes, scores, (best // each).convert(f32))
    valid = reduce(operator.add, counts).minimum(kept)
    masked = (x.where((best.iota(0) < valid).along([0], x), 0) for x in results)
    return [*(x.pad_axis(0, 0, room - kept) for x in masked), valid]
