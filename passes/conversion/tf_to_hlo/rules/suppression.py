"""Non-maximum suppression, where padding gives the result a fixed size."""

from math import inf

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.regions import loop
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import sizes_in
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


def _edges(boxes: Term) -> list[Term]:
    """The top, left, bottom and right of each box."""
    columns = (boxes.of(boxes.build.slice_axis(boxes.value, 1, i, i + 1)) for i in range(4))
    y0, x0, y1, x1 = (
        column.of(boxes.build.reshape(column.value, boxes.dims[:1])) for column in columns
    )
    return [y0.minimum(y1), x0.minimum(x1), y0.maximum(y1), x0.maximum(x1)]


def _overlaps(edges: list[Term], chosen: Term) -> Term:
    """Intersection over union of each box with the one for which `chosen` is true."""
    top, left, bottom, right = edges
    y0, x0, y1, x1 = (edge.where(chosen, 0).sum([0]) for edge in edges)
    area, areas = (y1 - y0) * (x1 - x0), (bottom - top) * (right - left)
    height, width = bottom.minimum(y1) - top.maximum(y0), right.minimum(x1) - left.maximum(x0)
    shared = height.maximum(0) * width.maximum(0)
    return (shared / (area + areas - shared)).where((area > 0) & (areas > 0), 0)


@lowers(tf.NonMaxSuppressionV4Op)
def suppress(build: HloBuilder, op: tf.NonMaxSuppressionV4Op) -> list[SSAValue]:
    """Each turn of a loop takes the best box that is left, and strikes those that it overlaps.

    A box that is out has the score -inf, which no threshold lets in.
    """
    if not op.is_padded:
        raise Declined("the size of its result is not known without pad_to_max_output_size")
    boxes, scores, _, overlap, floor = map(Term.widened, terms_of(build, op.operands))
    (limit,) = sizes_in(build, op.max_output_size, op.selected_indices)
    zero, chosen = terms_of(build, [build.scalar(0), build.fill(0, i32, [limit])])
    if 0 in (limit, *scores.dims):
        return [chosen.value, zero.value]
    edges = _edges(boxes)

    def goes_on(count: Term, _: Term, scores: Term) -> Term:
        return (count < limit) & (scores.reduce(hlo.MaximumOp, [0]) > -inf)

    def take_best(count: Term, chosen: Term, scores: Term) -> list[Term]:
        index, slot = (x.of(x.build.iota(i32, x.dims, 0)) for x in (scores, chosen))
        leads = scores.compare("EQ", scores.reduce(hlo.MaximumOp, [0]))
        best = index.where(leads, scores.dims[0]).reduce(hlo.MinimumOp, [0])
        is_best = index.compare("EQ", best)
        shares = _overlaps([count.of(edge.value) for edge in edges], is_best)
        struck = is_best | (shares > count.of(overlap.value))
        chosen = best.where(slot.compare("EQ", count), chosen)
        return [count + 1, chosen, scores.like(-inf).where(struck, scores)]

    count, chosen, _ = loop([zero, chosen, scores.where(scores > floor, -inf)], goes_on, take_best)
    return [chosen.value, count.value]
