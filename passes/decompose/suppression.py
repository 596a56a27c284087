"""Non-maximum suppression, where padding gives the result a fixed size."""

from math import inf

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.tensor import Tensor, where
from conv_opt.passes.decompose.operands import sizes_in
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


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
