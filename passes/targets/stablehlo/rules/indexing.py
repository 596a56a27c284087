"""Gathers, scatters and sorting."""

from typing import cast

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import tensor_type
from conv_opt.passes.decompose.operands import size_in, sizes_in
from conv_opt.passes.decompose.scattering import are_inside, depth_of, one_update
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.GatherV2Op)
def gather(op: tf.GatherV2Op, x: Tensor, indices: Tensor, axis: Tensor) -> Tensor:
    known = static_ints(op.indices)
    if known and x.rank == 1 and x.build.holds_sizes(x.value):
        # Entry by entry, later ops still know which sizes are equal.
        entries = x.entries()
        if all(0 <= index < len(entries) for index in known):
            picked = x.build.ints([entries[index] for index in known], x.element)
            return x.of(picked).reshape(indices.dims)
    return x.take(indices, axis.axis_of(x), op.batch_dims + len(indices.dims) * (op.batch_dims < 0))


@RULES.of(tf.GatherNdOp)
def gather_nd(op: tf.GatherNdOp, x: Tensor, indices: Tensor) -> Tensor:
    indices, depth, outer = indices.as_index(), depth_of(indices), indices.axes[-1]
    dims = (*indices.dims[:-1], *x.dims[depth:])
    if 0 in x.dims or 0 in dims:
        return x.full(0, dims)
    if not depth:
        return x.broadcast_to(dims)
    indexed, sizes = tuple(range(depth)), (*[1] * depth, *x.dims[depth:])
    numbers = (tuple(range(outer, len(dims))), indexed, (), (), indexed, (outer,))
    taken = cast(HloBuilder, x.build).gather(x.value, indices.value, numbers, sizes)
    slices = x.of(taken).declare(dims)
    if op.ignores_bad_indices:
        return slices.where(are_inside(indices, x.dims[:depth]).along(range(outer), slices), 0)
    return slices


Combiner = type[TensorOp] | None

_COMBINERS: dict[type[Operation], Combiner] = {
    tf.ScatterNdOp: tf.AddV2Op,
    tf.TensorScatterAddOp: tf.AddV2Op,
    tf.TensorScatterSubOp: tf.SubOp,
    tf.TensorScatterMinOp: tf.MinimumOp,
    tf.TensorScatterMaxOp: tf.MaximumOp,
    tf.TensorScatterUpdateOp: None,
    tf.UnsortedSegmentSumOp: tf.AddV2Op,
    tf.UnsortedSegmentProdOp: tf.MulOp,
    tf.UnsortedSegmentMinOp: tf.MinimumOp,
    tf.UnsortedSegmentMaxOp: tf.MaximumOp,
}


def _scatter(whole: Tensor, indices: Tensor, updates: Tensor, combine: Combiner) -> Tensor:
    if 0 in whole.dims or 0 in updates.dims:
        return whole
    indexed, outer = tuple(range(depth_of(indices))), indices.axes[-1]
    numbers = (tuple(updates.axes[outer:]), indexed, (), (), indexed, (outer,))

    def update(old: Tensor, new: Tensor) -> list[Tensor]:
        return [old.apply(combine, new) if combine else new]

    body = whole.build.region([tensor_type((), whole.element)] * 2, update)
    settings = {"scatter_dimension_numbers": numbers, "regions": [body]}
    [result] = whole.build.results_of(hlo.ScatterOp, whole, indices, updates, **settings)
    return result.declare(whole.dims)


@RULES.of(tf.SegmentOp)
def segments(op: tf.SegmentOp, data: Tensor, ids: Tensor, number: Tensor) -> Tensor:
    """IREE does not check bounds, so the slices to drop are sent to a spare segment."""
    data, ids, count = data.widened(), ids.as_index(), size_in(number, op.result, 0)
    length, rest = product(ids.dims), data.dims[len(ids.dims) :]
    ids = ids.where((ids >= 0) & (ids < count), count).reshape((length, 1))
    whole = data.full(op.initial(), (count + 1, *rest))
    scattered = _scatter(whole, ids, data.reshape((length, *rest)), _COMBINERS[type(op)])
    return scattered.slice_axis(0, 0, count)


@RULES.of(tf.ScatterNdOp)
def scatter_nd(op: tf.ScatterNdOp, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    return scatter_into(op, updates.full(0, sizes_in(shape, op.result)), indices, updates)


@RULES.of(tf.TensorScatterOp)
def scatter_into(op: tf.ScatteringOp, whole: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    indices, depth, combine = indices.as_index(), depth_of(indices), _COMBINERS[type(op)]
    if combine is tf.AddV2Op and whole.element == i1:
        combine = tf.LogicalOrOp
    if not combine and (updated := one_update(op, whole, indices, updates)) is not None:
        return updated
    if not op.ignores_bad_indices or not depth or 0 in whole.dims:
        return _scatter(whole, indices, updates, combine)
    # IREE does not check bounds, so bad indices are sent to a spare row.
    inside = are_inside(indices, whole.dims[:depth]).along(indices.axes[:-1], indices)
    spare = whole.build.ints((whole.dims[0], *[0] * (depth - 1)), indices.element)
    longer = _scatter(whole.pad_axis(0, 0, 1), indices.where(inside, spare), updates, combine)
    return longer.slice_axis(0, 0, whole.dims[0])


def _ranks_before(a: Tensor, b: Tensor, a_index: Tensor, b_index: Tensor) -> list[Tensor]:
    """The indices settle ties, since not every back end's sort is stable."""
    larger, smaller = a > b, a < b
    if a.scalar.kind == "float":
        a_nan, b_nan = a.is_nan(), b.is_nan()
        larger, smaller = larger | (a_nan & ~b_nan), smaller | (b_nan & ~a_nan)
    return [larger | (~smaller & (a_index < b_index))]


@RULES.of(tf.TopKV2Op)
def top_k(op: tf.TopKV2Op, x: Tensor, k: Tensor) -> Results:
    """TopKV2(x, k)  =>  slice(sort(x, iota))"""
    last, count = x.axes[-1], size_in(k, op.values, -1)
    inputs = x, x.iota(last)
    scalars = [tensor_type((), each.element) for each in inputs for _ in range(2)]
    order, types = x.build.region(scalars, _ranks_before), [each.value.type for each in inputs]
    results = x.build.results_of(
        hlo.SortOp, *inputs, type=types, dimension=last, is_stable=True, regions=[order]
    )
    return [each.declare(x.dims).slice_axis(last, 0, count) for each in results]
