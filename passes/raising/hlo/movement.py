"""Ops that move elements or tell sizes."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.hlo import broadcasting, dynamic, movement
from conv_opt.ir import shapes
from conv_opt.ir.tensors import element_of, is_float, ranked_shape
from conv_opt.passes.raising.hlo.rules import Rule, broadcast_to, compact, origin_of, reshaped
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()
IDIOMS = Rules[Rule]()


@RULES.of("transpose")
def _transpose(op: movement.Transpose, build: FormulaBuilder) -> SSAValue:
    return build.transpose(op.operand, op.permutation)


@RULES.of("reverse")
def _reverse(op: movement.Reverse, build: FormulaBuilder) -> SSAValue:
    return build(tf.ReverseV2Op, op.operand, build.ints(op.dimensions))


@RULES.of("concatenate")
def _concatenate(op: movement.Concatenate, build: FormulaBuilder) -> SSAValue:
    return build.concatenate(op.inputs, op.dimension)


@RULES.of("reshape", "dynamic_reshape")
def _reshape(op: Operation, build: FormulaBuilder) -> SSAValue:
    shape = ranked_shape(op.results[0])
    if None not in shape or (shape.count(None) == 1 and 0 not in shape):
        return reshaped(build, op.operands[0], shape)
    return build(tf.ReshapeOp, op.operands[0], build.convert(op.operands[1], i32))


@IDIOMS.of("reshape", "dynamic_reshape")
def _upsampling(op: Operation, build: FormulaBuilder) -> SSAValue | None:
    """reshape(broadcast(x)), as `repeat` is printed    =>    ResizeNearestNeighbor(x)"""
    x, axes = origin_of(repeated := op.operands[0])
    before, after = ranked_shape(x), ranked_shape(op.results[0])
    if not (len(before) == len(after) == 4 and is_float(x)) or before[::3] != after[::3]:
        return None
    old, new = before[1:], after[1:]
    if not (shapes.is_static(old) and shapes.is_static(new)) or old == new or 0 in old + new:
        return None
    sources = {target: axis for axis, target in axes.items()}
    found = [
        (size, sources.get(axis)) for axis, size in enumerate(ranked_shape(repeated)) if size != 1
    ]
    height, width = ([(old[i], i + 1), (new[i] / old[i], None)] for i in (0, 1))
    wanted = [(before[0], 0), *height, *width, (old[2], 3)]
    return nearest(build, x, new[:2]) if found == [p for p in wanted if p[0] != 1] else None


def nearest(build: Builder, x: SSAValue, size: Sequence[int]) -> SSAValue:
    """With pixel centers no coordinate is a whole number, so rounding cannot pick another pixel."""
    settings = {"align_corners": False, "half_pixel_centers": True}
    return build(tf.ResizeNearestNeighborOp, x, build.ints(size), **settings)


@RULES.of("broadcast_in_dim")
def _broadcast(op: broadcasting.Broadcasting, build: FormulaBuilder) -> SSAValue:
    return broadcast_to(build, compact(build, op.result), ranked_shape(op.result))


@RULES.of("dynamic_broadcast_in_dim")
def _dynamic_broadcast(op: broadcasting.Broadcasting, build: FormulaBuilder) -> SSAValue:
    x, shape = compact(build, op.result), ranked_shape(op.result)
    if shapes.is_static(shape):
        return broadcast_to(build, x, shape)
    analysis = SizeAnalysis()
    before, after = ([n for n in analysis.dims(v) if n != 1] for v in (op.operands[0], op.result))
    if before == after and list(op.broadcast_dimensions) == sorted(op.broadcast_dimensions):
        return build.factory.reshape_ones(build, x, ranked_shape(x), shape)
    return build(tf.BroadcastToOp, x, build.convert(op.operands[1], i32))


@RULES.of("iota", "dynamic_iota")
def _iota(op: Any, build: FormulaBuilder) -> SSAValue:
    dims = ranked_shape(op.result)
    dims = dims if shapes.is_static(dims) else _given_dims(build, op.operands[0], dims)
    return build.iota(element_of(op.result), dims, int(op.iota_dimension))


def _given_dims(build: FormulaBuilder, vector: SSAValue, known: shapes.Sizes) -> list[Dim]:
    given = build.entries(build.convert(vector, i32))
    return [given[axis] if size is None else size for axis, size in enumerate(known)]


@RULES.of("get_dimension_size")
def _dimension_size(op: movement.GetDimensionSize, build: FormulaBuilder) -> SSAValue:
    return build.scalar(build.dims(op.operand)[op.dimension])


@RULES.of("pad")
def _pad(op: movement.Pad, build: FormulaBuilder) -> SSAValue:
    low, high, gaps = op.amounts
    return build.pad(op.operand, list(zip(low, high, strict=True)), op.padding_value, gaps)


@RULES.of("slice")
def _slice(op: movement.Slice, build: FormulaBuilder) -> SSAValue:
    starts, limits, strides = op.bounds
    if max(strides, default=1) > 1:
        return tf.strided_slice(build, op.operand, starts, limits, strides)
    lengths = [limit - start for start, limit in zip(starts, limits, strict=True)]
    return build(tf.SliceOp, op.operand, build.ints(starts), build.ints(lengths))


@RULES.of("real_dynamic_slice")
def _real_dynamic_slice(op: dynamic.RealDynamicSliceOp, build: FormulaBuilder) -> SSAValue:
    bounds = [build.convert(bound, i32) for bound in op.operands[1:]]
    return build(tf.StridedSliceOp, op.operand, *bounds, **tf.slice_masks(), type=op.result.type)


def clamped(build: FormulaBuilder, x: SSAValue, highest: SSAValue) -> SSAValue:
    """As 32-bit integers. Wider ones are clamped first, so that they don't wrap around."""
    x = x if element_of(x) == i32 else build.convert(x, i64)
    highest = build.convert(highest, element_of(x))
    x = build(tf.MaximumOp, build(tf.MinimumOp, x, highest), build.scalar(0, element_of(x)))
    return build.convert(x, i32)


@RULES.of("dynamic_slice")
def _dynamic_slice(op: dynamic.DynamicSliceOp, build: FormulaBuilder) -> SSAValue:
    if not op.start_indices:
        return op.operand
    lengths = build.ints(op.slice_sizes)
    room = build(tf.SubOp, build.shape(op.operand), lengths)
    starts = clamped(build, build(tf.PackOp, *op.start_indices), room)
    return build(tf.SliceOp, op.operand, starts, lengths, type=op.result.type)


@RULES.of("dynamic_update_slice")
def _dynamic_update_slice(op: dynamic.DynamicUpdateSliceOp, build: FormulaBuilder) -> SSAValue:
    if not op.start_indices:
        return op.update
    starts = build(tf.PackOp, *op.start_indices)
    if element_of(starts) != i32:
        starts = clamped(build, starts, build.shape(op.operand))
    return build(tf.XlaDynamicUpdateSliceOp, op.operand, op.update, starts)


@RULES.of("top_k")
def _top_k(op: Any, build: FormulaBuilder) -> Sequence[SSAValue]:
    top = tf.TopKV2Op(op.operand, build.scalar(op.k), type=op.result_types, sorted=True)
    return build.insert(top).results
