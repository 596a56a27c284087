"""Ops that IREE lacks, in terms of those that it has."""

from itertools import product
from typing import cast

from xdsl.dialects.builtin import i1, i32
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.dialects.formulas.sizes import product as size_product
from conv_opt.dialects.formulas.tensor import concatenate
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.regions import only_op
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import inverse, permute
from conv_opt.ir.shapes import is_static
from conv_opt.ir.stock_tensor import ReshapeOp
from conv_opt.ir.tensors import element_of, ranked_shape, scalar_in, shape_of, with_element
from conv_opt.passes.targets.iree.direct import MAX_PARTS
from conv_opt.passes.targets.iree.layer import Ints, IreeBuilder
from conv_opt.passes.targets.iree.pooling import PoolAnyBatch
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Pattern


class UseTensorReshape(Pattern):
    """stablehlo.dynamic_reshape(x, shape)    =>    tensor.reshape(x, shape)"""

    ROOT = hlo.DynamicReshapeOp

    def rewrite(self, op: hlo.DynamicReshapeOp, build: Builder) -> SSAValue:
        return build(ReshapeOp, *op.operands, result_type=op.result.type)


class MeasureAsSigned(Pattern):
    """get_dimension_size(x: ui8)    =>    get_dimension_size(convert(x): i32)

    IREE cannot measure an unsigned tensor. It drops the conversion, whose values nothing reads.
    """

    ROOT = hlo.GetDimensionSizeOp

    def rewrite(self, op: hlo.GetDimensionSizeOp, build: Builder) -> None:
        if (scalar := scalar_in(op.operand)) and scalar.kind == "uint":
            set_operand(op, 0, build(hlo.ConvertOp, op.operand, type=with_element(op.operand, i32)))


class KeepWidening(Pattern):
    """convolution(convert(x), w)    =>    convolution(optimization_barrier(convert(x)), w)

    IREE moves a conversion into the product. Its depthwise kernel then fails, and the others read
    an unsigned integer as a signed one.
    """

    ROOT = hlo.ConvolutionOp | hlo.DotGeneralOp

    def rewrite(self, op: hlo.ConvolutionOp | hlo.DotGeneralOp, build: Builder) -> None:
        is_grouped = isinstance(op, hlo.ConvolutionOp) and op.feature_group_count > 1
        for index, value in enumerate(op.operands):
            if not isinstance(value.owner, hlo.ConvertOp):
                continue
            source = scalar_in(value.owner.operands[0])
            if is_grouped or (source and source.kind in ("uint", "bool")):
                set_operand(op, index, IreeBuilder(op).barrier(value))


class FlattenProduct(Pattern):
    """dot_general(x[?, s, k], w[k, n])    =>    reshape(dot_general(reshape(x)[?, k], w))

    IREE would do the same, but with dynamic_reshape, and then refuse that. It also reshapes a
    single row or column, so such a product becomes a multiplication and a sum.
    """

    ROOT = hlo.DotGeneralOp

    def rewrite(self, op: hlo.DotGeneralOp, build: Builder) -> SSAValue | None:
        if all(is_static(ranked_shape(x)) for x in op.operands) or "algorithm" in op.properties:
            return None
        sized, (batch, rows, inner), (_, columns, _) = IreeBuilder(op), op.axes(0), op.axes(1)
        left, right = map(sized.dims, op.operands)
        outer, depth = permute(left, batch), size_product(permute(left, inner))
        dims = (*outer, *permute(left, rows), *permute(right, columns))
        lead = [size_product(outer)] if batch else []
        m, n = size_product(permute(left, rows)), size_product(permute(right, columns))
        lhs = sized.reshape(sized.transpose(op.lhs, batch + rows + inner), (*lead, m, depth))
        order = op.axes(1)[0] + op.axes(1)[2] + columns
        rhs = sized.reshape(sized.transpose(op.rhs, order), (*lead, depth, n))
        element, flat = element_of(op.result), (*lead, m, n)
        if depth == 1:
            factors = (sized.broadcast_to(sized.convert(x, element), flat) for x in (lhs, rhs))
            result = sized(hlo.MultiplyOp, *factors)
        elif 1 in (m, n):
            result = _sum_of_products(sized, lhs, rhs, element)
        else:
            result = sized.product(lhs, rhs, element, op.precision_config)
        return sized.as_type(sized.reshape(result, dims), op.result.type)


def _sum_of_products(
    build: IreeBuilder, lhs: SSAValue, rhs: SSAValue, element: Attribute
) -> SSAValue:
    """Of [batch..., rows, depth] and [batch..., depth, columns]."""
    a, b = (x.convert(element).widened() for x in build.tensors((lhs, rhs)))
    dims, rows = (*a.dims, b.dims[-1]), len(a.dims) - 2
    left = build.broadcast(a.value, dims, range(rows + 2))
    right = build.broadcast(b.value, dims, (*range(rows), rows + 1, rows + 2))
    return (a.of(left) * b.of(right)).sum([rows + 1]).convert(element).value


class GatherPerImage(Pattern):
    """dynamic_gather(x, i), of slices that span a dynamic batch    =>    gather(x, broadcast(i))

    The batch becomes a batching dimension, along which a slice has size 1.
    """

    ROOT = hlo.DynamicGatherOp

    def rewrite(self, op: hlo.DynamicGatherOp, build: Builder) -> SSAValue | None:
        offsets, collapsed, batching, _, targets, (vector,) = op.numbers
        sized = IreeBuilder(op)
        dims, sizes = sized.dims(op.operand), list(sized.entries(op.slice_sizes))
        dynamic = [axis for axis, size in enumerate(sizes) if not isinstance(size, int)]
        if batching or len(dynamic) != 1 or (axis := dynamic[0]) in collapsed + targets:
            return None
        operand = sized.slice_axis(op.operand, axis, 0, sizes[axis])
        outer = sized.dims(op.start_indices)
        indices = sized.broadcast(op.start_indices, (sizes[axis], *outer), range(1, len(outer) + 1))
        place, sizes[axis] = offsets[op.window_axes(len(dims)).index(axis)], 1
        moved = tuple(offset + (offset < place) for offset in offsets if offset != place)
        numbers = (moved, collapsed, (axis,), (0,), targets, (vector + 1,))
        result = sized(hlo.GatherOp, operand, indices, dimension_numbers=numbers, slice_sizes=sizes)
        order = (place, *(each for each in range(len(sized.dims(result))) if each != place))
        return sized.as_type(sized.transpose(result, inverse(order)), op.result.type)


class SqueezeIndices(Pattern):
    """gather(x, i[n, 1]), of rows    =>    gather(x, reshape(i)[n])

    IREE has a shortcut for the first, which neither clamps the indices nor takes dynamic sizes.
    """

    ROOT = hlo.GatherOp

    def rewrite(self, op: hlo.GatherOp, build: Builder) -> None:
        *_, targets, (vector,) = op.numbers
        if targets == (0,) and ranked_shape(op.start_indices)[vector:] == (1,):
            sized = IreeBuilder(op)
            set_operand(op, 1, sized.reshape(op.start_indices, sized.dims(op.start_indices)[:-1]))


class SkipUnitAxes(Pattern):
    """reverse(x[?, 1, 5]), dims = [1, 2]    =>    reverse(x), dims = [2]"""

    ROOT = hlo.ReverseOp

    def rewrite(self, op: hlo.ReverseOp, build: Builder) -> SSAValue | None:
        axes = [axis for axis in op.dimensions if ranked_shape(op.operand)[axis] != 1]
        if len(axes) == len(op.dimensions):
            return None
        sized = IreeBuilder(op)
        return sized.as_type(sized.reverse(op.operand, axes), op.result.type)


class ReverseByRows(Pattern):
    """reverse(slice(reverse(x[?, ...])))    =>    a concatenation of the slice's rows, last first

    IREE fuses both into one kernel, which it then cannot compile.
    """

    ROOT = hlo.ReverseOp

    def rewrite(self, op: hlo.ReverseOp, build: Builder) -> SSAValue | None:
        sizes = [ranked_shape(op.operand)[axis] for axis in op.dimensions]
        if is_static(shape_of(op.operand)) or not _follows_reverse(op.operand):
            return None
        if (
            not is_static(counts := tuple(sizes))
            or not 0 < min(counts, default=0) <= max(counts) <= _MAX_ROWS
        ):
            return None
        x = IreeBuilder(op).tensor(op.operand)
        for axis, count in zip(op.dimensions, counts, strict=True):
            x = concatenate([x.part(axis, row) for row in reversed(range(count))], axis)
        return x.build.as_type(x.value, op.result.type)


_MAX_ROWS = 64


def _follows_reverse(x: SSAValue, steps: int = 4) -> bool:
    if not steps or not isinstance(op := x.owner, Operation) or not op.operands:
        return False
    return isinstance(op, hlo.ReverseOp) or _follows_reverse(op.operands[0], steps - 1)


class DropEmptyParts(Pattern):
    """concatenate(x, an empty tensor)    =>    concatenate(x), on dynamic sizes"""

    ROOT = hlo.ConcatenateOp

    def rewrite(self, op: hlo.ConcatenateOp, build: Builder) -> SSAValue | None:
        parts = [x for x in op.inputs if ranked_shape(x)[op.dimension] != 0]
        if len(parts) in (0, len(op.inputs)) or is_static(ranked_shape(op.result)):
            return None
        sized = IreeBuilder(op)
        return sized.as_type(sized.concatenate(parts, op.dimension), op.result.type)


class CropBySlice(Pattern):
    """pad(x), with negative amounts and a dynamic size    =>    slice(pad(x))"""

    ROOT = hlo.PadOp

    def rewrite(self, op: hlo.PadOp, build: Builder) -> SSAValue | None:
        low, high, gaps = op.amounts
        if min((*low, *high), default=0) >= 0 or is_static(ranked_shape(op.operand)):
            return None
        sized, pads = IreeBuilder(op), list(zip(low, high, strict=True))
        return sized.as_type(sized.pad(op.operand, pads, op.padding_value, gaps), op.result.type)


class ScatterTapByTap(Pattern):
    """select_and_scatter(x, g), as in max pooling's gradient    =>    a sum over the window's taps
    of g where that tap has won, each padded to the size of x

    IREE takes the op only where windows do not overlap.
    """

    ROOT = hlo.SelectAndScatterOp

    def rewrite(self, op: hlo.SelectAndScatterOp, build: Builder) -> SSAValue | None:
        window, (low, high, _) = op.window, op.amounts
        if 0 in ranked_shape(op.source):
            sized = IreeBuilder(op)
            return sized.as_type(
                sized.broadcast(op.init_value, sized.dims(op.operand), []), op.result.type
            )
        taps = list(product(*map(range, cast(Ints, window.sizes)))) if _is_pooling(op) else []
        if not 0 < len(taps) <= MAX_PARTS:
            return None
        sized, pads = IreeBuilder(op), list(zip(low, high, strict=True))
        dims, counts = sized.dims(op.operand), sized.dims(op.source)
        image, inside = sized.pad(op.operand, pads), sized.pad(sized.fill(1, i1, dims), pads)
        spans = [(count - 1) * step + 1 for count, step in zip(counts, window.strides, strict=True)]

        def under(x: SSAValue, tap: Ints) -> SSAValue:
            limits = [span + start for span, start in zip(spans, tap, strict=True)]
            return sized.slice(x, tap, limits, window.strides)

        winner = _winners(sized, [(under(image, tap), under(inside, tap)) for tap in taps])
        zeros, parts = sized.fill(0, element_of(op.source), counts), list[SSAValue]()
        for index, tap in enumerate(taps):
            wins = _compare(sized, "EQ", winner, sized.fill(index, i32, counts))
            axes = zip(tap, spans, dims, low, strict=True)
            margins = [(at - a, size + a - at - span) for at, span, size, a in axes]
            share = sized(hlo.SelectOp, wins, op.source, zeros)
            parts.append(sized.pad(share, margins, interior=[step - 1 for step in window.strides]))
        return sized.as_type(sized.total(parts), op.result.type)


def has_overlap(op: hlo.SelectAndScatterOp) -> bool:
    return any(n > step for n, step in zip(op.window_dimensions, op.window.strides, strict=True))


def _is_pooling(op: hlo.SelectAndScatterOp) -> bool:
    """Whether it selects by >= and adds to zeros, with static sizes and windows that overlap."""
    select, scatter = only_op(op.select), only_op(op.scatter)
    if not (isinstance(select, hlo.CompareOp) and isinstance(scatter, hlo.AddOp)):
        return False
    if select.comparison_direction != "GE" or "TOTALORDER" in str(select.properties):
        return False
    initial = constant_of(op.init_value)
    plain = element_of(op.result) == element_of(op.source) and initial and not any(initial.raw)
    return bool(has_overlap(op) and plain) and all(is_static(ranked_shape(x)) for x in op.operands)


def _winners(build: IreeBuilder, taps: list[tuple[SSAValue, SSAValue]]) -> SSAValue:
    """For each window, the index of the tap that is selected. Each has values and a mask."""
    best = taps[0][0]
    winner = nobody = build.fill(-1, i32, dims := build.dims(best))
    for index, (values, inside) in enumerate(taps):
        beaten = build(hlo.NotOp, _compare(build, "GE", best, values))
        is_open = build(hlo.OrOp, _compare(build, "EQ", winner, nobody), beaten)
        wins = build(hlo.AndOp, inside, is_open)
        best = build(hlo.SelectOp, wins, values, best)
        winner = build(hlo.SelectOp, wins, build.fill(index, i32, dims), winner)
    return winner


def _compare(build: IreeBuilder, direction: str, a: SSAValue, b: SSAValue) -> SSAValue:
    return build(hlo.CompareOp, a, b, comparison_direction=direction)


SUBSTITUTES = (
    FlattenProduct(),
    GatherPerImage(),
    SqueezeIndices(),
    SkipUnitAxes(),
    ReverseByRows(),
    DropEmptyParts(),
    CropBySlice(),
    PoolAnyBatch(),
    ScatterTapByTap(),
)
