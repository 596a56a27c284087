"""Slice, StridedSlice and Gather."""

from typing import Any, cast

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import MAX_SIZE, Dim
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import element_of, rank_of
from conv_opt.passes.conversion.tf_to_hlo.rules import constant_ints, lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import axis_in, sizes_in


@lowers(tf.SliceOp)
def slice_by_size(build: HloBuilder, op: tf.SliceOp) -> SSAValue:
    starts, sizes = build.entries(op.begin), sizes_in(build, op.size, op.result)
    axes = zip(starts, sizes, build.dims(op.input), strict=True)
    limits = [build.if_negative(size, whole, start + size) for start, size, whole in axes]
    return build.slice(op.input, starts, limits)


@lowers(tf.StridedSliceOp)
def strided_slice(build: HloBuilder, op: tf.StridedSliceOp) -> SSAValue:
    """x[::-1, 2, None]  =>  reverse, slice, reshape"""
    dims = build.dims(op.input)
    index = _index(build, op, len(dims))
    ranges = [
        _range(build, entry, size)
        for entry, size in zip((e for e in index if e is not None), dims, strict=True)
    ]
    x = build.reverse(op.input, [axis for axis, (_, _, step) in enumerate(ranges) if step < 0])
    x = build.slice(x, [r[0] for r in ranges], [r[1] for r in ranges], [abs(r[2]) for r in ranges])
    sizes = iter(build.dims(x))
    sliced = [(entry, 1 if entry is None else next(sizes)) for entry in index]
    return build.reshape(x, [n for entry, n in sliced if entry is None or isinstance(entry, slice)])


@lowers(tf.StridedSliceGradOp)
def strided_slice_gradient(build: HloBuilder, op: tf.StridedSliceGradOp) -> SSAValue:
    """dx[::-1, 2, None] = dy  =>  reshape, pad, reverse"""
    dims = build.entries(op.shape)
    index, taken = _index(build, op, len(dims)), build.dims(op.dy)
    kept = [i for i, entry in enumerate(index) if entry is None or isinstance(entry, slice)]
    require(len(kept) == len(taken), "has a gradient of another rank than the slice")
    length_of = dict(zip(kept, taken, strict=True))
    axes = [(entry, length_of.get(i, 1)) for i, entry in enumerate(index) if entry is not None]
    pads, steps = list[tuple[Dim, Dim]](), list[int]()
    for (entry, length), size in zip(axes, dims, strict=True):
        start, _, step = _range(build, entry, size)
        span = length if abs(step) == 1 else build.maximum((length - 1) * abs(step) + 1, 0)
        pads.append((0, 0) if entry == slice(None, None, 1) else (start, size - start - span))
        steps.append(step)
    dx = build.reshape(op.dy, [length for _, length in axes])
    dx = build.pad(dx, pads, interior=[abs(step) - 1 for step in steps])
    return build.reverse(dx, [axis for axis, step in enumerate(steps) if step < 0])


def _index(build: HloBuilder, op: tf.StridingOp, rank: int) -> list[Any]:
    """Its bounds may be sizes that are only known at run time."""
    steps = constant_ints(op.operands[3], "strides")
    begin, end = (cast(Any, build.entries(bounds)) for bounds in op.operands[1:3])
    return op.index_for(rank, begin, end, steps)


def _range(build: HloBuilder, entry: Any, size: Dim) -> tuple[Dim, Dim, int]:
    """The start, the limit and the step. With a negative step, they apply to the reversed axis."""
    if not isinstance(entry, slice):
        start = build.if_negative(entry, size + entry, entry)
        return start, start + 1, 1
    bounds = cast("slice[Dim | None, Dim | None, int]", entry)
    first, last, step = bounds.start, bounds.stop, bounds.step
    if not isinstance(size, int) or size <= MAX_SIZE:
        # Any larger step takes one element too.
        step = max(-MAX_SIZE, min(step, MAX_SIZE))

    def clamped(bound: Dim) -> Dim:
        # Counted from the other end, index i is -1 - i.
        bound = bound if step > 0 else -1 - bound
        if isinstance(bound, int) and not isinstance(size, int) and abs(bound) >= MAX_SIZE:
            return size if bound > 0 else 0
        if bound == 0:
            return 0
        return build.if_negative(bound, build.maximum(size + bound, 0), build.minimum(bound, size))

    start, limit = 0 if first is None else clamped(first), size if last is None else clamped(last)
    return start, limit if start == 0 else build.maximum(limit, start), step


@lowers(tf.GatherOp, tf.GatherV2Op)
def gather(build: HloBuilder, op: tf.GatherOp | tf.GatherV2Op) -> SSAValue:
    axis = batch_dims = 0
    if isinstance(op, tf.GatherV2Op):
        axis = axis_in(build, op.axis, op.params)
        batch_dims = op.batch_dims + len(build.dims(op.indices)) * (op.batch_dims < 0)
    indices = static_ints(op.indices)
    if indices and rank_of(op.params) == 1 and build.holds_sizes(op.params):
        # Entry by entry, later ops still know which sizes are equal.
        entries = build.entries(op.params)
        if all(0 <= i < len(entries) for i in indices):
            picked = build.ints([entries[i] for i in indices], element_of(op.params))
            return build.reshape(picked, build.dims(op.indices))
    return build.take(op.params, op.indices, axis, batch_dims)
