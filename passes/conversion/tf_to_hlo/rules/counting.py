"""Segments and bins are scatters. A search counts the elements on one side."""

from xdsl.dialects.builtin import f32, i32, i64
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, product
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import np
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

_COMBINERS: dict[str, type[hlo.ElementwiseOp]] = {
    "add": hlo.AddOp,
    "multiply": hlo.MultiplyOp,
    "maximum": hlo.MaximumOp,
    "minimum": hlo.MinimumOp,
}


def _segments(
    data: Term, ids: Term, count: Dim, combine: type[hlo.ElementwiseOp], initial: float
) -> SSAValue:
    """IREE does not check bounds, so the slices to drop are sent to a spare segment."""
    build, rest = data.build, data.dims[len(ids.dims) :]
    if 0 in (count, *data.dims):
        return data.like(initial).broadcast_to((count, *rest)).value
    whole = data.like(initial).broadcast_to((count + 1, *rest))
    ids = ids.where(ids.compare("GE", 0) & (ids < count), count)
    length = product(ids.dims)
    scattered = build(
        hlo.ScatterOp,
        whole.value,
        build.reshape(ids.value, (length, 1)),
        build.reshape(data.value, (length, *rest)),
        regions=[hlo.body_applying(combine, data.element)],
        scatter_dimension_numbers=(tuple(whole.axes_except([0])), (0,), (), (), (0,), (1,)),
    )
    return build.slice_axis(build.declare(scattered, whole.dims), 0, 0, count)


def _size(build: HloBuilder, size: SSAValue, result: SSAValue, axis: int) -> Dim:
    """Shape inference may have seen more than the operand still shows."""
    declared = (shape_of(result) or (None,))[axis]
    return build.entries(size)[0] if declared is None else declared


@lowers(tf.SegmentOp)
def segments(build: HloBuilder, op: tf.SegmentOp) -> SSAValue:
    data, ids = Term(build, op.data).widened(), Term(build, op.segment_ids)
    ids = ids.convert(i32) if ids.scalar.bits < 32 else ids
    count = _size(build, op.num_segments, op.result, 0)
    return _segments(data, ids, count, _COMBINERS[op.UFUNC], op.initial())


@lowers(tf.BinningOp)
def bins(build: HloBuilder, op: tf.BinningOp) -> SSAValue:
    """Each row has its own run of segments."""
    values, weights = Term(build, op.input), Term(build, op.weights)
    size = _size(build, op.size, op.result, -1)
    rows = values.dims[: len(op.infer_shape() or ()) - 1]
    ids, length = values, product(values.dims)
    if rows:
        ids = values + values.of(build.iota(values.element, values.dims, 0)) * size
        ids = ids.where(values.compare("GE", 0) & (values < size), -1)
    if op.is_binary or 0 in weights.dims:
        weights = weights.like(1).broadcast_to((length,))
    else:
        # If they turn out to be empty, padding makes ones of them.
        flat = build.reshape(weights.value, (given := product(weights.dims),))
        weights = weights.of(build.declare(build.pad(flat, [(0, length - given)], 1), (length,)))
    ids = ids.of(build.reshape(ids.value, (length,)))
    combine = hlo.MaximumOp if op.is_binary else hlo.AddOp
    return build.reshape(_segments(weights, ids, product((*rows, size)), combine, 0), (*rows, size))


def _count_last(holds: Term, op: tf.SingleResultOp) -> SSAValue:
    return holds.convert(element_of(op.result)).sum([len(holds.dims) - 1]).value


@lowers(tf.BucketizeOp)
def bucketize(build: HloBuilder, op: tf.BucketizeOp) -> SSAValue:
    x = Term(build, op.input)
    x = x.convert(f32) if x.scalar.is_integer else x
    boundaries = x.of(build.array(np.array(op.boundaries, np.float32), f32)).convert(x.element)
    spread = x.of(build.broadcast(x.value, (*x.dims, *boundaries.dims), range(len(x.dims))))
    return _count_last((spread < boundaries).apply(hlo.NotOp), op)


@lowers(tf.BoundOp)
def bound(build: HloBuilder, op: tf.BoundOp) -> SSAValue:
    rows, values = terms_of(build, op.operands)
    if values.scalar.kind == "complex":
        raise Declined("complex numbers have no order")
    values = values.of(build.broadcast(values.value, (*values.dims, rows.dims[1]), (0, 1)))
    rows = rows.along((0, 2), values)
    lower = isinstance(op, tf.LowerBoundOp)
    return _count_last(rows < values if lower else (values < rows).apply(hlo.NotOp), op)


@lowers(tf.InTopKV2Op)
def in_top_k(build: HloBuilder, op: tf.InTopKV2Op) -> SSAValue:
    scores, targets, k = terms_of(build, op.operands)
    classes = scores.of(build.iota(targets.element, scores.dims, 1))
    chosen = classes.compare("EQ", targets.along([0], scores))
    better = scores > scores.where(chosen, 0).sum([1]).along([0], scores)
    finite = scores.apply(hlo.IsFiniteOp).reduce(hlo.AndOp, [1])
    among = better.convert(i64).sum([1]) < k.convert(i64)
    return (among & finite & chosen.reduce(hlo.OrOp, [1])).value
