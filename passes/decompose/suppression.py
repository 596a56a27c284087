"""Non-maximum suppression, where padding gives the result a fixed size."""

import operator
from functools import reduce
from math import inf
from typing import cast

from xdsl.dialects.builtin import f32, i32

from conv_opt.analysis.sizes import static_int, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.formulas.tensor import Tensor, concatenate, where
from conv_opt.ir import shapes
from conv_opt.ir.tensors import shape_of, tensor_type
from conv_opt.passes.decompose.operands import sizes_in
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


_MAX_SUPPRESSIONS = 256
"""Each class of each image takes about 20 ops."""


def _edges(boxes: Tensor) -> list[Tensor]:
    """The top, left, bottom and right of each box."""
    y0, x0, y1, x1 = (boxes.part(1, index).squeeze([1]) for index in range(4))
    return [y0.minimum(y1), x0.minimum(x1), y0.maximum(y1), x0.maximum(x1)]


def _overlaps(edges: list[Tensor], chosen: Tensor) -> Tensor:
    """Intersection over union of each box with the one for which `chosen` is true."""
    top, left, bottom, right = edges
    y0, x0, y1, x1 = (edge.where(chosen, 0).sum([0]) for edge in edges)
    area, areas = (y1 - y0) * (x1 - x0), (bottom - top) * (right - left)
    height, width = bottom.minimum(y1) - top.maximum(y0), right.minimum(x1) - left.maximum(x0)
    shared = height.maximum(0) * width.maximum(0)
    return (shared / (area + areas - shared)).where((area > 0) & (areas > 0), 0)


@RULES.of(tf.NonMaxSuppressionV4Op)
def suppress(op: tf.NonMaxSuppressionV4Op, *operands: Tensor) -> Results:
    """Each turn of a loop takes the best box that is left, and strikes those that it overlaps.

    A box that is out has the score -inf, which no threshold lets in.
    """
    if not op.is_padded:
        raise Declined("the size of its result is not known without pad_to_max_output_size")
    boxes, scores, size, overlap, floor = map(Tensor.widened, operands)
    (limit,), zero = sizes_in(size, op.selected_indices), size.like(0)
    if 0 in (limit, *scores.dims):
        return [zero.broadcast_to([limit]), zero]
    edges = _edges(boxes)

    def goes_on(count: Tensor, _: Tensor, scores: Tensor) -> Tensor:
        return (count < limit) & (scores.max([0]) > -inf)

    def take_best(count: Tensor, chosen: Tensor, scores: Tensor) -> list[Tensor]:
        index = scores.iota(0)
        best = index.where(scores.equal(scores.max([0])), scores.dims[0]).min([0])
        is_best = index.equal(best)
        shares = _overlaps([count.of(edge.value) for edge in edges], is_best)
        chosen = best.where(chosen.iota(0).equal(count), chosen)
        return [count + 1, chosen, where(is_best | (shares > overlap), -inf, scores)]

    state = [zero, zero.broadcast_to([limit]), scores.where(scores > floor, -inf)]
    count, chosen, _ = zero.build.loop(state, goes_on, take_best)
    return [chosen, count]


def largest(x: Tensor, count: Dim) -> list[Tensor]:
    types = [tensor_type(static_part([count]), element) for element in (f32, i32)]
    return x.build.results_of(tf.TopKV2Op, x, count, type=types)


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
        chosen, valid = boxes.build.results_of(
            tf.NonMaxSuppressionV4Op, own, ratings, *limits, pad_to_max_output_size=True
        )
        ratings = ratings.take(chosen, 0).where(chosen.iota(0) < valid, -inf)
        found.append((own.take(chosen, 0), ratings, valid))
    all_boxes, all_scores, counts = zip(*found, strict=True)
    scores, best = largest(concatenate(all_scores, 0), kept := min(room, each * classes))
    boxes = concatenate(all_boxes, 0).take(best, 0)
    results = (boxes.clip(0, 1) if op.clip_boxes else boxes, scores, (best // each).convert(f32))
    valid = reduce(operator.add, counts).minimum(kept)
    masked = (x.where((best.iota(0) < valid).along([0], x), 0) for x in results)
    return [*(x.pad_axis(0, 0, room - kept) for x in masked), valid]
