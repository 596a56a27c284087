"""Ops that move elements or tell sizes."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import broadcasting, dynamic, movement
from conv_opt.ir import shapes
from conv_opt.ir.constants import is_positive_zero
from conv_opt.ir.geometry import Pads
from conv_opt.ir.tensors import element_of, is_float, with_element
from conv_opt.lazy import np
from conv_opt.passes.raising.hlo.rules import (
    Rule,
    as_i32,
    broadcast_to,
    compact,
    origin_of,
    reshaped,
    sizes,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()
IDIOMS = Rules[Rule]()


@RULES.of("transpose")
def _transpose(op: movement.Transpose, build: Builder) -> SSAValue:
    return build.transpose(op.operand, op.permutation)


@RULES.of("reverse")
def _reverse(op: movement.Reverse, build: Builder) -> SSAValue:
    return build(tf.ReverseV2Op, op.operand, build.ints(op.dimensions))


@RULES.of("concatenate")
def _concatenate(op: movement.Concatenate, build: Builder) -> SSAValue:
    if len(op.inputs) == 1:
        return op.inputs[0]
    return build(tf.ConcatV2Op, *op.inputs, build.scalar(op.dimension))


@RULES.of("reshape", "dynamic_reshape")
def _reshape(op: Operation, build: Builder) -> SSAValue:
    shape = sizes(op.results[0])
    if None not in shape or (shape.count(None) == 1 and 0 not in shape):
        return reshaped(build, op.operands[0], shape)
    return build(tf.ReshapeOp, op.operands[0], as_i32(build, op.operands[1]))


@IDIOMS.of("reshape", "dynamic_reshape")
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


@RULES.of("broadcast_in_dim")
def _broadcast(op: broadcasting.Broadcasting, build: Builder) -> SSAValue:
    return broadcast_to(build, compact(build, op.result), sizes(op.result))


@RULES.of("dynamic_broadcast_in_dim")
def _dynamic_broadcast(op: broadcasting.Broadcasting, build: Builder) -> SSAValue:
    x, shape = compact(build, op.result), sizes(op.result)
    if shapes.is_static(shape):
        return broadcast_to(build, x, shape)
    analysis = SizeAnalysis()
    before, after = ([n for n in analysis.dims(v) if n != 1] for v in (op.operands[0], op.result))
    if before == after and list(op.broadcast_dimensions) == sorted(op.broadcast_dimensions):
        return build.factory.reshape_ones(build, x, sizes(x), shape)
    return build(tf.BroadcastToOp, x, as_i32(build, op.operands[1]))


@RULES.of("iota", "dynamic_iota")
def _iota(op: Any, build: Builder) -> SSAValue:
    shape, axis = sizes(op.result), int(op.iota_dimension)
    if (length := shape[axis]) is None:
        count = entry(build, as_i32(build, op.operands[0]), axis)
        steps = build(tf.RangeOp, build.scalar(0), count, build.scalar(1))
        steps = build.as_type(steps, with_element(steps, element_of(op.result)))
    else:
        steps = build.array(np.arange(length), element_of(op.result))
    steps = reshaped(build, steps, (length, *[1] * (len(shape) - axis - 1)))
    if shapes.is_static(shape):
        return broadcast_to(build, steps, shape)
    return build(tf.BroadcastToOp, steps, as_i32(build, op.operands[0]))


def entry(build: Builder, vector: SSAValue, index: int) -> SSAValue:
    return tf.strided_slice(build, vector, [index], [index + 1], [1], shrink_axis_mask=1)


def size_along(build: Builder, x: SSAValue, axis: int) -> SSAValue:
    size = sizes(x)[axis]
    return entry(build, build(tf.ShapeOp, x), axis) if size is None else build.scalar(size)


@RULES.of("get_dimension_size")
def _dimension_size(op: movement.GetDimensionSize, build: Builder) -> SSAValue:
    return size_along(build, op.operand, op.dimension)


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


@RULES.of("pad")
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


@RULES.of("slice")
def _slice(op: movement.Slice, build: Builder) -> SSAValue:
    starts, limits, strides = op.bounds
    if max(strides, default=1) > 1:
        return tf.strided_slice(build, op.operand, starts, limits, strides)
    lengths = [limit - start for start, limit in zip(starts, limits, strict=True)]
    return build(tf.SliceOp, op.operand, build.ints(starts), build.ints(lengths))


@RULES.of("real_dynamic_slice")
def _real_dynamic_slice(op: dynamic.RealDynamicSliceOp, build: Builder) -> SSAValue:
    bounds = [as_i32(build, bound) for bound in op.operands[1:]]
    masks = {f"{kind}_mask": 0 for kind in ("begin", "ellipsis", "end", "new_axis", "shrink_axis")}
    return build(tf.StridedSliceOp, op.operand, *bounds, **masks, type=op.result.type)


def clamped(build: Builder, x: SSAValue, highest: SSAValue) -> SSAValue:
    """As 32-bit integers. Wider ones are clamped first, so that they don't wrap around."""
    x = x if element_of(x) == i32 else build.as_type(x, with_element(x, i64))
    highest = build.as_type(highest, with_element(highest, element_of(x)))
    x = build(tf.MaximumOp, build(tf.MinimumOp, x, highest), build.scalar(0, element_of(x)))
    return as_i32(build, x)


def shape_vector(build: Builder, x: SSAValue) -> SSAValue:
    return build.ints(shape) if shapes.is_static(shape := sizes(x)) else build(tf.ShapeOp, x)


@RULES.of("dynamic_slice")
def _dynamic_slice(op: dynamic.DynamicSliceOp, build: Builder) -> SSAValue:
    if not op.start_indices:
        return op.operand
    lengths = build.ints(op.slice_sizes)
    room = build(tf.SubOp, shape_vector(build, op.operand), lengths)
    starts = clamped(build, build(tf.PackOp, *op.start_indices), room)
    return build(tf.SliceOp, op.operand, starts, lengths, type=op.result.type)


@RULES.of("dynamic_update_slice")
def _dynamic_update_slice(op: dynamic.DynamicUpdateSliceOp, build: Builder) -> SSAValue:
    if not op.start_indices:
        return op.update
    starts = build(tf.PackOp, *op.start_indices)
    if element_of(starts) != i32:
        starts = clamped(build, starts, shape_vector(build, op.operand))
    return build(tf.XlaDynamicUpdateSliceOp, op.operand, op.update, starts)


@RULES.of("top_k")
def _top_k(op: Any, build: Builder) -> Sequence[SSAValue]:
    top = tf.TopKV2Op(op.operand, build.scalar(op.k), type=op.result_types, sorted=True)
    return build.insert(top).results
