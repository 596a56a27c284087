"""The scatters as segments, and DynamicStitch."""

from math import inf

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dim, Dims, SizeBuilder, product
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.numerics.evaluation import MAX_ELEMENTS
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_SEGMENTS: dict[type[Operation], tuple[type[TensorOp], type[TensorOp]]] = {
    tf.TensorScatterAddOp: (tf.UnsortedSegmentSumOp, tf.AddV2Op),
    tf.TensorScatterSubOp: (tf.UnsortedSegmentSumOp, tf.SubOp),
    tf.TensorScatterMinOp: (tf.UnsortedSegmentMinOp, tf.MinimumOp),
    tf.TensorScatterMaxOp: (tf.UnsortedSegmentMaxOp, tf.MaximumOp),
}


def depth_of(indices: Tensor) -> int:
    """How many axes they index."""
    if not isinstance(depth := indices.dims[-1], int):
        raise Declined("the length of its indices is not known")
    return depth


def are_inside(indices: Tensor, dims: Dims) -> Tensor:
    fits = (indices >= 0) & (indices < indices.build.ints(dims, indices.element))
    return fits.reduce(tf.AllOp, [indices.axes[-1]])


@RULES.of(tf.TensorScatterUpdateOp)
def one_update(op: tf.ScatteringOp, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor | None:
    """TensorScatterUpdate(x, [[i]], y)  =>  XlaDynamicUpdateSlice(x, y, [i, 0, ...])

    That is how a loop fills a list. It clamps a bad index, for which TensorFlow has no result.
    """
    if op.ignores_bad_indices or not set(indices.dims[:-1]) <= {1}:
        return None
    depth = depth_of(indices)
    start = indices.as_index().reshape([depth]).pad([(0, len(x.dims) - depth)])
    block = updates.reshape((*[1] * depth, *updates.dims[indices.axes[-1] :]))
    return x.apply(tf.XlaDynamicUpdateSliceOp, block, start).declare(x.dims)


@RULES.of(tf.XlaDynamicUpdateSliceOp)
def update_block(op: Operation, x: Tensor, block: Tensor, start: Tensor) -> Tensor:
    """The block is padded to the whole, from a start that is clamped so that it fits."""
    pads: list[tuple[Dim, Dim]] = []
    for at, size, length in zip(start.entries(), x.dims, block.dims, strict=True):
        before = 0 if size == length else x.build.minimum(x.build.maximum(at, 0), size - length)
        pads.append((before, size - length - before))
    marks = x.build.tensor(1).broadcast_to(block.dims).pad(pads).declare(x.dims)
    return block.pad(pads).declare(x.dims).where(marks > 0, x)


@RULES.of(tf.TensorScatterOp)
def scatter(op: tf.TensorScatterOp, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Each slice of `x` is a segment. Of its updates the last one counts, or else they combine."""
    depth, count = depth_of(indices), product(indices.dims[:-1])
    if 0 in (*x.dims, *updates.dims):
        return x
    outer, rest = x.dims[:depth], x.dims[depth:]
    places = indices.as_index().reshape((count, depth))
    steps = x.build.ints([product(outer[axis + 1 :]) for axis in range(depth)], places.element)
    ids = (places * steps).sum([1]).where(are_inside(places, outer), -1)
    rows, updates = x.reshape((total := product(outer), *rest)), updates.reshape((count, *rest))
    last = ids.iota(0).apply(tf.UnsortedSegmentMaxOp, ids, total).declare([total])
    if isinstance(op, tf.TensorScatterUpdateOp):
        new = updates.take(last.maximum(0), 0)
    else:
        segments, combine = _SEGMENTS[type(op)]
        new = rows.apply(combine, updates.apply(segments, ids, total).declare(rows.dims))
        if x.scalar.kind == "float" and combine in (tf.MinimumOp, tf.MaximumOp):
            # A segment starts at the largest finite number, which must not replace an infinity.
            counts = updates.not_equal(inf if combine is tf.MinimumOp else -inf).convert(i32)
            counts = counts.apply(tf.UnsortedSegmentSumOp, ids, total).declare(rows.dims)
            return new.where(counts > 0, rows).reshape(x.dims)
    return new.where((last >= 0).along([0], rows), rows).reshape(x.dims)


@RULES.of(tf.DynamicStitchOp)
def stitch(op: tf.DynamicStitchOp, *operands: Tensor) -> Tensor:
    """With constant indices it is a gather from the joined data, and else a scatter."""
    indices, data = operands[: len(op.indices)], operands[len(op.indices) :]
    row, counts = data[0].dims[len(indices[0].dims) :], [product(i.dims) for i in indices]
    parts = [x.reshape((count, *row)) for x, count in zip(data, counts, strict=True)]
    if (known := op.known_indices()) is None:
        if not (length := (shape_of(op.result) or ())[:1]) or not is_static(length):
            raise Declined("the size of its result is not known, and depends on its indices")
        stitched = data[0].full(0, dims := (*length, *row))
        for index, count, part in zip(indices, counts, parts, strict=True):
            column = index.reshape((count, 1))
            stitched = stitched.apply(
                tf.TensorScatterUpdateOp, column, part, type=stitched.value.type
            )
        return stitched.declare(dims)
    source = {place: position for position, place in enumerate(known)}
    if (length := max(known, default=-1) + 1) > MAX_ELEMENTS >> 6:
        raise Declined("has an index that is too large")
    build, order = data[0].build, [source.get(place, len(known)) for place in range(length)]
    if rank_of(op.result) == 1 and len(source) == length and _hold_sizes(build, op):
        # Entry by entry, later ops still know which sizes are equal.
        entries = [entry for x in data for entry in x.entries()]
        return build.tensor(build.ints([entries[position] for position in order], data[0].element))
    if len(source) < length:
        parts.append(data[0].full(0, (1, *row)))
    return concatenate(parts, 0).take(build.ints(order), 0)


def _hold_sizes(build: SizeBuilder, op: tf.DynamicStitchOp) -> bool:
    sizes = list(map(build.holds_sizes, op.data))
    constant = [build.sizes.static_ints(x) is not None for x in op.data]
    return any(sizes) and all(map(max, sizes, constant))
