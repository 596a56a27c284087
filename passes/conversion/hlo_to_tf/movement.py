"""Ops that move elements or tell sizes."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis, static_int
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import broadcasting, dynamic, gather, movement
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of, is_positive_zero
from conv_opt.ir.geometry import Pads
from conv_opt.ir.layout import inverse, permute
from conv_opt.ir.tensors import element_of, is_float, rank_of, shape_of, with_element, with_shape
from conv_opt.lazy import np
from conv_opt.passes.conversion.hlo_to_tf.rules import (
    IDIOMS,
    as_i32,
    broadcast_to,
    compact,
    origin_of,
    raises,
    reshaped,
    sizes,
    transposed,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern

_MAX = 2**31 - 1


@raises("transpose")
def _transpose(op: movement.Transpose, build: Builder) -> SSAValue:
    return build.transpose(op.operand, op.permutation)


@raises("reverse")
def _reverse(op: movement.Reverse, build: Builder) -> SSAValue:
    return build(tf.ReverseV2Op, op.operand, build.ints(op.dimensions))


@raises("concatenate")
def _concatenate(op: movement.Concatenate, build: Builder) -> SSAValue:
    if len(op.inputs) == 1:
        return op.inputs[0]
    return build(tf.ConcatV2Op, *op.inputs, build.scalar(op.dimension))


@raises("reshape", "dynamic_reshape")
def _reshape(op: Operation, build: Builder) -> SSAValue:
    shape = sizes(op.results[0])
    if None not in shape or (shape.count(None) == 1 and 0 not in shape):
        return reshaped(build, op.operands[0], shape)
    return build(tf.ReshapeOp, op.operands[0], as_i32(build, op.operands[1]))


@raises("reshape", "dynamic_reshape", table=IDIOMS)
def _upsampling(op: Operation, build: Builder) -> SSAValue | None:
    """reshape(broadcast(x)), as `repeat` is printed    =>    ResizeNearestNeighbor(x)"""
    x, axes = origin_of(repeated := op.operands[0])
    before, after = sizes(x), sizes(op.results[0])
    if not (len(before) == len(after) == 4 and is_float(x)) or before[::3] != after[::3]:
        return None
    old, new = before[1:], after[1:]
    if not (shapes.is_static(old) and shapes.is_static(new)) or old == new or 0 in old + new:
        return None
    sources = {target: axis for axis, target in axes.items()}
    found = [(size, sources.get(axis)) for axis, size in enumerate(sizes(repeated)) if size != 1]
    height, width = ([(old[i], i + 1), (new[i] / old[i], None)] for i in (0, 1))
    wanted = [(before[0], 0), *height, *width, (old[2], 3)]
    return nearest(build, x, new[:2]) if found == [p for p in wanted if p[0] != 1] else None


def nearest(build: Builder, x: SSAValue, size: Sequence[int]) -> SSAValue:
    """With pixel centers no coordinate is a whole number, so rounding cannot pick another pixel."""
    settings = {"align_corners": False, "half_pixel_centers": True}
    return build(tf.ResizeNearestNeighborOp, x, build.ints(size), **settings)


@raises("broadcast_in_dim")
def _broadcast(op: broadcasting.Broadcasting, build: Builder) -> SSAValue:
    return broadcast_to(build, compact(build, op.result), sizes(op.result))


@raises("dynamic_broadcast_in_dim")
def _dynamic_broadcast(op: broadcasting.Broadcasting, build: Builder) -> SSAValue:
    x, shape = compact(build, op.result), sizes(op.result)
    if shapes.is_static(shape):
        return broadcast_to(build, x, shape)
    return build(tf.BroadcastToOp, x, as_i32(build, op.operands[1]))


@raises("iota", "dynamic_iota")
def _iota(op: Any, build: Builder) -> SSAValue:
    shape, axis = sizes(op.result), op.iota_dimension
    if (length := shape[axis]) is None:
        count = _entry(build, as_i32(build, op.operands[0]), axis)
        steps = build(tf.RangeOp, build.scalar(0), count, build.scalar(1))
        steps = build.as_type(steps, with_element(steps, element_of(op.result)))
    else:
        steps = build.array(np.arange(length), element_of(op.result))
    steps = reshaped(build, steps, (length, *[1] * (len(shape) - axis - 1)))
    if shapes.is_static(shape):
        return broadcast_to(build, steps, shape)
    return build(tf.BroadcastToOp, steps, as_i32(build, op.operands[0]))


def _entry(build: Builder, vector: SSAValue, index: int) -> SSAValue:
    return tf.strided_slice(build, vector, [index], [index + 1], [1], shrink_axis_mask=1)


def _size(build: Builder, x: SSAValue, axis: int) -> SSAValue:
    size = sizes(x)[axis]
    return _entry(build, build(tf.ShapeOp, x), axis) if size is None else build.scalar(size)


@raises("get_dimension_size")
def _dimension_size(op: movement.GetDimensionSize, build: Builder) -> SSAValue:
    return _size(build, op.operand, op.dimension)


def padded(build: Builder, x: SSAValue, pads: Pads, value: SSAValue | None = None) -> SSAValue:
    """A negative amount crops. The default value is zero."""
    if any(grown := [max(amount, 0) for pair in pads for amount in pair]):
        amounts = build.ints(grown, shape=(len(pads), 2))
        plain = value is None or is_positive_zero(value)
        x = build(tf.PadOp, x, amounts) if plain else build(tf.PadV2Op, x, amounts, value or x)
    if any(min(pair) < 0 for pair in pads):
        begin, end = [max(-low, 0) for low, _ in pads], [min(high, 0) for _, high in pads]
        to_the_end = sum(1 << axis for axis, stop in enumerate(end) if not stop)
        x = tf.strided_slice(build, x, begin, end, [1] * len(pads), end_mask=to_the_end)
    return x


@raises("pad")
def _pad(op: movement.Pad, build: Builder) -> SSAValue:
    """Interior padding is a Pad along a new axis, whose last gap is cropped again."""
    x, pads = op.operand, list[tuple[int, int]]()
    for axis, (low, high, gap) in enumerate(zip(*op.amounts, strict=True)):
        size = (shape := sizes(x))[axis]
        if gap := gap * (size != 0):
            x = reshaped(build, x, (*shape[: axis + 1], 1, *shape[axis + 1 :]))
            gaps = tuple((0, gap * (each == axis + 1)) for each in range(len(shape) + 1))
            x = padded(build, x, gaps, op.padding_value)
            x = reshaped(build, x, shapes.replaced(shape, axis, size and size * (gap + 1)))
        pads.append((low, high - gap))
    return padded(build, x, tuple(pads), op.padding_value)


@raises("slice")
def _slice(op: movement.Slice, build: Builder) -> SSAValue:
    starts, limits, strides = op.bounds
    if max(strides, default=1) > 1:
        return tf.strided_slice(build, op.operand, starts, limits, strides)
    lengths = [limit - start for start, limit in zip(starts, limits, strict=True)]
    return build(tf.SliceOp, op.operand, build.ints(starts), build.ints(lengths))


@raises("real_dynamic_slice")
def _real_dynamic_slice(op: dynamic.RealDynamicSliceOp, build: Builder) -> SSAValue:
    bounds = [as_i32(build, bound) for bound in op.operands[1:]]
    masks = {f"{kind}_mask": 0 for kind in ("begin", "ellipsis", "end", "new_axis", "shrink_axis")}
    return build(tf.StridedSliceOp, op.operand, *bounds, **masks, type=op.result.type)


def _clamped(build: Builder, x: SSAValue, highest: SSAValue) -> SSAValue:
    """As 32-bit integers. Wider ones are clamped first, so that they don't wrap around."""
    x = x if element_of(x) == i32 else build.as_type(x, with_element(x, i64))
    highest = build.as_type(highest, with_element(highest, element_of(x)))
    x = build(tf.MaximumOp, build(tf.MinimumOp, x, highest), build.scalar(0, element_of(x)))
    return as_i32(build, x)


def _shape(build: Builder, x: SSAValue) -> SSAValue:
    return build.ints(shape) if shapes.is_static(shape := sizes(x)) else build(tf.ShapeOp, x)


@raises("dynamic_slice")
def _dynamic_slice(op: dynamic.DynamicSliceOp, build: Builder) -> SSAValue:
    if not op.start_indices:
        return op.operand
    lengths = build.ints(op.slice_sizes)
    room = build(tf.SubOp, _shape(build, op.operand), lengths)
    starts = _clamped(build, build(tf.PackOp, *op.start_indices), room)
    return build(tf.SliceOp, op.operand, starts, lengths, type=op.result.type)


@raises("dynamic_update_slice")
def _dynamic_update_slice(op: dynamic.DynamicUpdateSliceOp, build: Builder) -> SSAValue:
    if not op.start_indices:
        return op.update
    starts = build(tf.PackOp, *op.start_indices)
    if element_of(starts) != i32:
        starts = _clamped(build, starts, _shape(build, op.operand))
    return build(tf.XlaDynamicUpdateSliceOp, op.operand, op.update, starts)


@raises("gather", "dynamic_gather")
def _gather_one_slice(op: gather.GatheringOp, build: Builder) -> SSAValue | None:
    """JAX writes a slice so if the tensor has a symbolic size."""
    _, _, batch, _, targets, _ = op.numbers
    x, axes = op.operand, range(len(sizes(op.operand)))
    if batch or not targets or shapes.count(sizes(op.start_indices)) != len(targets):
        return None
    if isinstance(op, gather.GatherOp):
        lengths, known = build.ints(op.slice_sizes), op.slice_sizes
    else:
        lengths, known = as_i32(build, op.operands[2]), dynamic.entries_of(op.operands[2])
    given = _clamped(build, reshaped(build, op.start_indices, (len(targets),)), build.scalar(_MAX))
    starts = [
        _entry(build, given, targets.index(axis)) if axis in targets else build.scalar(0)
        for axis in axes
    ]
    whole = [_takes_all(op, axis) for axis in axes]
    room = build(tf.SubOp, _shape(build, x), lengths)
    # Constant bounds keep the Slice from depending on the batch.
    if all(whole[axis] or None not in (known[axis], sizes(x)[axis]) for axis in axes):
        lengths = build.ints([-1 if whole[axis] else known[axis] or 0 for axis in axes])
        spare = [0 if whole[a] else (sizes(x)[a] or 0) - (known[a] or 0) for a in axes]
        room = build.ints(spare)
    first = build(tf.MinimumOp, build(tf.PackOp, *starts), room)
    part = build(tf.SliceOp, x, first, lengths, type=with_shape(x, known))
    return build.factory.reshape_ones(build, part, known, sizes(op.result))


@raises("gather", "dynamic_gather")
def _gather(op: gather.GatheringOp, build: Builder) -> SSAValue:
    """Of single elements along some axes, and of everything along the others."""
    offsets, collapsed, batch, _, targets, (vector,) = op.numbers
    x, indices, shape = op.operand, op.start_indices, sizes(op.result)
    window = op.window_axes(len(sizes(x)))
    lengths = dict(zip(window, permute(shape, offsets), strict=True))
    rest = [axis for axis in range(len(sizes(x))) if axis not in targets]
    if batch or not targets or any(lengths.get(axis, 1) != 1 for axis in targets):
        raise Declined("has batching dimensions, or gathers slices that may overlap")
    if not all(axis not in collapsed and _takes_all(op, axis) for axis in rest):
        raise Declined("gathers parts of an axis that it has no indices for")
    if vector == rank_of(indices):
        indices = build(tf.ExpandDimsOp, indices, build.scalar(vector))
    rank = len(sizes(indices))
    indices = transposed(build, indices, [*(a for a in range(rank) if a != vector), vector])
    lasts = [build(tf.SubOp, _size(build, x, axis), build.scalar(1)) for axis in targets]
    indices = _clamped(build, indices, build(tf.PackOp, *lasts))
    # The result's axes, in the order in which the tf op gives them.
    outer = [axis for axis in range(len(shape)) if axis not in offsets]
    inner = [offsets[window.index(axis)] for axis in rest]
    if len(targets) == 1:
        indices = build(tf.SqueezeOp, indices, squeeze_dims=[rank - 1])
        value = build(tf.GatherV2Op, x, indices, build.scalar(targets[0]), batch_dims=0)
        order = [*inner[: targets[0]], *outer, *inner[targets[0] :]]
    else:
        value = build(tf.GatherNdOp, transposed(build, x, [*targets, *rest]), indices)
        order = [*outer, *inner]
    value = transposed(build, value, inverse(order))
    return value if len(order) == len(shape) else reshaped(build, value, shape)


def _takes_all(op: gather.GatheringOp, axis: int) -> bool:
    if isinstance(op, gather.GatherOp):
        return op.slice_sizes[axis] == sizes(op.operand)[axis]
    analysis = SizeAnalysis()
    lengths = analysis.ints(op.operands[2])
    return lengths is not None and lengths[axis] == analysis.dims(op.operand)[axis]


@raises("top_k")
def _top_k(op: Any, build: Builder) -> Sequence[SSAValue]:
    top = tf.TopKV2Op(op.operand, build.scalar(op.k), type=op.result_types, sorted=True)
    return build.insert(top).results


class GatherAsResize(Pattern):
    """GatherV2(x, [0, 0, 1, 1, ...], height or width)    =>    ResizeNearestNeighbor(x)"""

    ROOT = tf.GatherV2Op

    def rewrite(self, op: tf.GatherV2Op, build: Builder) -> SSAValue | None:
        indices, axis, shape = constant_of(op.indices), static_int(op.axis), shape_of(op.params)
        if not (indices and shape and len(shape) == 4 and axis in (1, 2) and is_float(op.params)):
            return None
        size, old = shape[1:3], shape[axis]
        if op.batch_dims or len(indices.shape) != 1 or not (old and shapes.is_static(size)):
            return None
        factor = indices.count // old
        if factor < 2 or not np.array_equal(indices.array(), np.arange(old).repeat(factor)):
            return None
        size = (indices.count, size[1]) if axis == 1 else (size[0], indices.count)
        return nearest(build, op.params, size)


class MergeResizes(Pattern):
    """Resize(Resize(x, [2h, w]), [2h, 2w])    =>    Resize(x, [2h, 2w])"""

    ROOT = tf.ResizeNearestNeighborOp

    def rewrite(self, op: tf.ResizeNearestNeighborOp, build: Builder) -> None:
        inner = op.images.owner
        if isinstance(inner, tf.ResizeNearestNeighborOp) and inner.properties == op.properties:
            steps = (shape_of(x) or (None,) * 4 for x in (inner.images, op.images, op.result))
            axes = list(zip(*steps, strict=True))[1:3]
            if all(middle is not None and middle in (first, last) for first, middle, last in axes):
                set_operand(op, 0, inner.images)
