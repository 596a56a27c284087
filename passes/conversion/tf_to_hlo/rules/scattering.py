"""GatherNd, the scatters and DynamicStitch."""

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dims, product
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of, rank_of, shape_of, tensor_type
from conv_opt.numerics.evaluation import MAX_ELEMENTS
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.regions import region_of
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import sizes_in
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

_COMBINERS: dict[type[Operation], type[hlo.ElementwiseOp] | None] = {
    tf.ScatterNdOp: hlo.AddOp,
    tf.TensorScatterAddOp: hlo.AddOp,
    tf.TensorScatterSubOp: hlo.SubtractOp,
    tf.TensorScatterMinOp: hlo.MinimumOp,
    tf.TensorScatterMaxOp: hlo.MaximumOp,
    tf.TensorScatterUpdateOp: None,
}


def _positions(indices: Term) -> tuple[Term, int]:
    """The indices in a type that holds any size, and how many axes they index."""
    if not isinstance(depth := indices.dims[-1], int):
        raise Declined("the length of its indices is not known")
    return indices.convert(i32) if indices.scalar.bits < 32 else indices, depth


def _limits(indices: Term, dims: Dims) -> Term:
    return indices.of(indices.build.ints(dims, indices.element))


def _inside(indices: Term, dims: Dims) -> Term:
    fits = indices.compare("GE", 0) & (indices < _limits(indices, dims))
    return fits.reduce(hlo.AndOp, [len(indices.dims) - 1])


@lowers(tf.GatherNdOp)
def gather_nd(build: HloBuilder, op: tf.GatherNdOp) -> SSAValue:
    params, (indices, depth) = Term(build, op.params), _positions(Term(build, op.indices))
    outer = len(indices.dims) - 1
    dims = (*indices.dims[:-1], *params.dims[depth:])
    if 0 in params.dims or 0 in dims:
        return params.like(0).broadcast_to(dims).value
    if not depth:
        return params.broadcast_to(dims).value
    indexed, sizes = tuple(range(depth)), (*[1] * depth, *params.dims[depth:])
    numbers = (tuple(range(outer, len(dims))), indexed, (), (), indexed, (outer,))
    operands = params.value, indices.value
    if all(isinstance(size, int) for size in sizes):
        taken = build(hlo.GatherOp, *operands, dimension_numbers=numbers, slice_sizes=sizes)
    else:
        taken = build(hlo.DynamicGatherOp, *operands, build.ints(sizes), dimension_numbers=numbers)
    slices = params.of(build.declare(taken, dims))
    if op.ignores_bad_indices:
        slices = slices.where(_inside(indices, params.dims[:depth]).along(range(outer), slices), 0)
    return slices.value


def _scatter(
    whole: Term, indices: Term, updates: Term, combine: type[hlo.ElementwiseOp] | None
) -> Term:
    build, (indices, depth) = whole.build, _positions(indices)
    if 0 in whole.dims or 0 in updates.dims:
        return whole
    indexed, outer = tuple(range(depth)), len(indices.dims) - 1
    numbers = (tuple(range(outer, len(updates.dims))), indexed, (), (), indexed, (outer,))

    def update(old: Term, new: Term) -> list[Term]:
        return [old.apply(combine, new) if combine else new]

    body = region_of(build, [tensor_type((), whole.element)] * 2, update)
    operands = whole.value, indices.value, updates.value
    result = build(hlo.ScatterOp, *operands, scatter_dimension_numbers=numbers, regions=[body])
    return whole.of(build.declare(result, whole.dims))


def _overwrite(whole: Term, indices: Term, updates: Term) -> SSAValue:
    """TensorScatterUpdate(x, [[i]], y)  =>  dynamic_update_slice(x, y, i, 0, ...)"""
    build, (indices, depth) = whole.build, _positions(indices)
    entries = build.reshape(indices.value, [depth])
    starts = [build.reshape(build.slice_axis(entries, 0, i, i + 1), ()) for i in range(depth)]
    starts += [build.scalar(0, indices.element)] * (len(whole.dims) - depth)
    block = build.reshape(updates.value, (*[1] * depth, *updates.dims[len(indices.dims) - 1 :]))
    return build.declare(build(hlo.DynamicUpdateSliceOp, whole.value, block, *starts), whole.dims)


@lowers(*_COMBINERS)
def scatter_nd(build: HloBuilder, op: tf.ScatterNdOp | tf.TensorScatterOp) -> SSAValue:
    updates, (indices, depth) = Term(build, op.updates), _positions(Term(build, op.indices))
    if isinstance(op, tf.ScatterNdOp):
        whole = updates.like(0).broadcast_to(tuple(sizes_in(build, op.shape, op.result)))
    else:
        whole = Term(build, op.tensor)
    combine = _COMBINERS[type(op)]
    if combine is hlo.AddOp and whole.scalar.kind == "bool":
        combine = hlo.OrOp
    # One slice is written in place. That clamps a bad index, for which TensorFlow has no result.
    if not combine and not op.ignores_bad_indices and set(indices.dims[:-1]) <= {1}:
        return _overwrite(whole, indices, updates)
    if not op.ignores_bad_indices or not depth or 0 in whole.dims:
        return _scatter(whole, indices, updates, combine).value
    # IREE does not check bounds, so bad indices are sent to a spare row.
    inside = _inside(indices, whole.dims[:depth]).along(range(len(indices.dims) - 1), indices)
    indices = indices.where(inside, _limits(indices, (whole.dims[0], *[0] * (depth - 1))))
    pads = [(0, int(axis == 0)) for axis in range(len(whole.dims))]
    longer = whole.of(build.pad(whole.value, pads, whole.like(0).value))
    return build.slice_axis(_scatter(longer, indices, updates, combine).value, 0, 0, whole.dims[0])


@lowers(tf.DynamicStitchOp)
def stitch(build: HloBuilder, op: tf.DynamicStitchOp) -> SSAValue:
    """With constant indices it is a gather from the joined data, and else a scatter."""
    indices, data = terms_of(build, op.indices), terms_of(build, op.data)
    row, counts = data[0].dims[len(indices[0].dims) :], [product(i.dims) for i in indices]
    parts = [build.reshape(x.value, (n, *row)) for x, n in zip(data, counts, strict=True)]
    if (known := op.known_indices()) is None:
        if not (length := (shape_of(op.result) or ())[:1]) or not is_static(length):
            raise Declined("the size of its result is not known, and depends on its indices")
        whole = data[0].like(0).broadcast_to((*length, *row))
        for index, count, part in zip(indices, counts, parts, strict=True):
            column = index.of(build.reshape(index.value, (count, 1)))
            whole = _scatter(whole, column, index.of(part), None)
        return whole.value
    source = {place: position for position, place in enumerate(known)}
    if (length := max(known, default=-1) + 1) > MAX_ELEMENTS >> 6:
        raise Declined("has an index that is too large")
    order = [source.get(place, len(known)) for place in range(length)]
    if rank_of(op.result) == 1 and len(source) == length and _hold_sizes(build, op):
        # Entry by entry, later ops still know which sizes are equal.
        entries = [entry for x in op.data for entry in build.entries(x)]
        return build.ints([entries[position] for position in order], element_of(op.result))
    if len(source) < length:
        parts.append(data[0].like(0).broadcast_to((1, *row)).value)
    return build.take(build.concatenate(parts, 0), build.ints(order), 0)


def _hold_sizes(build: HloBuilder, op: tf.DynamicStitchOp) -> bool:
    sizes = list(map(build.holds_sizes, op.data))
    constant = [build.sizes.static_ints(x) is not None for x in op.data]
    return any(sizes) and all(map(max, sizes, constant))
