"""Convolutions and matrix products, as named ops where both xDSL and MLIR have one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from xdsl.dialects.builtin import f32, f64, i32, i64
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineExpr

from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers, filter_layout
from conv_opt.ir.dense import DenseAttr, Elements, as_stock
from conv_opt.ir.layout import NCHW, NHWC, is_identity, permute
from conv_opt.ir.scalars import F64, Scalar
from conv_opt.ir.tensors import element_of, ranked_shape, scalar_in, with_shape
from conv_opt.passes.targets.linalg.builder import Access, LinalgBuilder, Tensor, loop, spread_dims
from conv_opt.passes.targets.linalg.reductions import padded_for_windows
from conv_opt.passes.targets.linalg.scalars import Number
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.rules import Rules

RULES = Rules[Callable[..., Any]]()

_HWCF = filter_layout(4)
_NAMED: dict[tuple[DimensionNumbers, bool], Any] = {
    (DimensionNumbers(NCHW, NCHW, NCHW), False): linalg.Conv2DNchwFchwOp,
    (DimensionNumbers(NHWC, _HWCF, NHWC), False): linalg.Conv2DNhwc_HwcfOp,
    (DimensionNumbers(NHWC, NHWC, NHWC), False): linalg.Conv2DNhwc_FhwcOp,
    (DimensionNumbers(NCHW, NCHW, NCHW), True): linalg.Conv2DNgchwGfchwOp,
    (DimensionNumbers(NHWC, NHWC, NHWC), True): linalg.Conv2DNhwgcGfhwcOp,
}
"""By the layouts, and by whether there are feature groups."""


class ArrangeConvolution(Pattern):
    """convolution(x: NCHW, w: HWCF), reversed    =>    convolution(x, transpose(reverse(w)): FCHW)

    This is done in StableHLO, where a constant filter folds.
    """

    ROOT = hlo.ConvolutionOp

    def rewrite(self, op: hlo.ConvolutionOp, build: Builder) -> SSAValue | None:
        old, is_grouped = op.dimension_numbers, op.feature_group_count > 1
        new = old
        if old.input.rank == 4 and op.batch_group_count == 1 and (old, is_grouped) not in _NAMED:
            image = NCHW if old.input.channel < 2 else NHWC
            new = DimensionNumbers(image, image if is_grouped or image == NCHW else _HWCF, image)
        if new == old and not op.reversed_axes:
            return None

        def transposed(x: SSAValue, permutation: Sequence[int]) -> SSAValue:
            return x if is_identity(permutation) else build.transpose(x, permutation)

        filter = op.rhs
        if op.reversed_axes:
            filter = build(hlo.ReverseOp, filter, dimensions=op.reversed_axes)
        lhs = transposed(op.lhs, old.input.permutation_to(new.input))
        rhs = transposed(filter, old.kernel.permutation_to(new.kernel))
        shape = permute(ranked_shape(op.result), old.output.permutation_to(new.output))
        settings = replace(op.general, numbers=new).settings
        result = build(hlo.ConvolutionOp, lhs, rhs, type=with_shape(op.result, shape), **settings)
        return transposed(result, new.output.permutation_to(old.output))


@RULES.of(hlo.ConvolutionOp)
def convolution(build: LinalgBuilder, op: hlo.ConvolutionOp, *operands: Tensor) -> Tensor:
    """Groups get an axis of their own, in front of the one that they divide."""
    if op.reversed_axes:
        raise Declined("reverses its filter")
    general, (input, kernel, output) = op.general, op.dimension_numbers
    image, filter, element = _factors(build, op, *operands)
    zero = build.number(0, image.element)
    low, high = zip(*input.arrange((0, 0), general.pads, (0, 0)), strict=True)
    gaps = input.arrange(0, [gap - 1 for gap in general.lhs_dilation], 0)
    spans = spread_dims(kernel.spatial_of(filter.dims), [gap - 1 for gap in general.rhs_dilation])
    window = input.arrange(1, spans, 1), input.arrange(1, general.strides, 1)
    image, counts = padded_for_windows(build, image, zero, (low, high, gaps), *window)
    batch, features = counts[input.batch] // general.batch_groups, filter.dims[kernel.batch]
    dims = list(output.arrange(batch, input.spatial_of(counts), features))
    if 0 in (*filter.dims, *dims):
        return build.fill(build.number(0, element_of(op.result)), dims)
    if (groups := general.feature_groups * general.batch_groups) > 1:
        image = build.split_axis(image, _grouped_axis(op), groups)
        filter = build.split_axis(filter, kernel.batch, groups)
        dims[output.channel : output.channel + 1] = groups, features // groups
    total = build.fill(build.number(0, element), dims)
    if general.batch_groups == 1 and (named := _NAMED.get((general.numbers, groups > 1))):
        steps = {"strides": _pair(general.strides), "dilations": _pair(general.rhs_dilation)}
        value = build(
            named([image.value, filter.value], [total.value], [total.value.type], **steps)
        )
        total = Tensor(value, element, total.dims)
    else:
        total = _convolution_loops(build, op, image, filter, total)
    if groups > 1:
        total = build.collapse(total, [1 + (a == output.channel) for a in range(output.rank)])
    return build.convert(total, element_of(op.result))


def _grouped_axis(op: hlo.ConvolutionOp) -> int:
    input = op.dimension_numbers.input
    return input.batch if op.batch_group_count > 1 else input.channel


def _pair(values: Sequence[int]) -> Attribute:
    return as_stock(DenseAttr(Elements.from_values(values, (2,), i64)))


def _convolution_loops(
    build: LinalgBuilder, op: hlo.ConvolutionOp, image: Tensor, filter: Tensor, total: Tensor
) -> Tensor:
    """The loops are the result's axes, then the taps, then the input channels."""
    general, (input, kernel, output) = op.general, op.dimension_numbers
    counters = [loop(axis) for axis in range(total.rank)]
    group = counters.pop(output.channel) if total.rank > output.rank else None
    *taps, channel = map(loop, range(total.rank, loops := total.rank + kernel.rank - 1))
    axes = zip(
        output.spatial_of(counters), general.strides, taps, general.rhs_dilation, strict=True
    )
    places = [counter * stride + tap * gap for counter, stride, tap, gap in axes]
    in_image: list[AffineExpr] = list(input.arrange(counters[output.batch], places, channel))
    in_filter: list[AffineExpr] = list(kernel.arrange(counters[output.channel], taps, channel))
    if group is not None:
        in_image.insert(_grouped_axis(op), group)
        in_filter.insert(kernel.batch, group)
    return _sum_of_products(build, loops, image.at(in_image), filter.at(in_filter), total)


@RULES.of(hlo.DotGeneralOp, hlo.DotOp)
def dot(build: LinalgBuilder, op: hlo.DotGeneralOp | hlo.DotOp, *operands: Tensor) -> Tensor:
    if "algorithm" in op.properties:
        raise Declined("asks for an algorithm of its own")
    lhs, rhs, element = _factors(build, op, *operands)
    if isinstance(op, hlo.DotGeneralOp):
        left, right = op.axes(0), op.axes(1)
    else:
        left = (), tuple(range(lhs.rank - 1)), (lhs.rank - 1,)
        right = (), tuple(range(1, rhs.rank)), (0,)
    dims = (*permute(lhs.dims, left[0] + left[1]), *permute(rhs.dims, right[1]))
    is_matmul = not left[0] and all((left[1], left[2], right[1]))
    if is_matmul and 0 not in lhs.dims and element in (lhs.element, i32):
        matrices = _as_matrix(build, lhs, *left[1:]), _as_matrix(build, rhs, right[2], right[1])
        total = build.expand(
            _matmul(build, *matrices, element), [*map(len, (left[1], right[1]))], dims
        )
    else:
        loops, outer = len(dims) + len(left[2]), len(left[0] + left[1])
        summed = range(len(dims), loops)
        in_lhs = dict(zip(sum(left, ()), (*range(outer), *summed), strict=True))
        counters = (*range(len(left[0])), *range(outer, loops))
        in_rhs = dict(zip(sum(right, ()), counters, strict=True))
        read = (
            lhs.at(map(in_lhs.__getitem__, range(lhs.rank))),
            rhs.at(map(in_rhs.__getitem__, range(rhs.rank))),
        )
        total = _sum_of_products(build, loops, *read, build.fill(build.number(0, element), dims))
    return build.convert(total, element_of(op.result))


def _as_matrix(
    build: LinalgBuilder, x: Tensor, rows: Sequence[int], columns: Sequence[int]
) -> Tensor:
    return build.collapse(build.transpose(x, (*rows, *columns)), [len(rows), len(columns)])


def _matmul(build: LinalgBuilder, lhs: Tensor, rhs: Tensor, element: Attribute) -> Tensor:
    """xDSL's `linalg.matmul` cannot widen its operands, and its quantized one can."""
    zero = build.number(0, element)
    total = build.fill(zero, (lhs.dims[0], rhs.dims[1]))
    if lhs.element == element:
        op = linalg.MatmulOp([lhs.value, rhs.value], [total.value])
    else:
        op = linalg.QuantizedMatmulOp([lhs.value, rhs.value, zero.value, zero.value], [total.value])
    return Tensor(build(op), element, total.dims)


def _sum_of_products(
    build: LinalgBuilder, loops: int, lhs: Access, rhs: Access, zeros: Tensor
) -> Tensor:
    def add_product(a: Number, b: Number, total: Number) -> list[Number]:
        return [total + a.convert(total.element) * b.convert(total.element)]

    return build.generic(loops, [lhs, rhs], [zeros.at(range(zeros.rank))], add_product)[0]


def _factors(
    build: LinalgBuilder, op: Operation, lhs: Tensor, rhs: Tensor
) -> tuple[Tensor, Tensor, Attribute]:
    """Also gives the type of the sums. The named ops only widen signed integers."""
    left, right, result = (cast(Scalar, scalar_in(x)) for x in (*op.operands, *op.results))
    if result.kind == "bool":
        raise Declined("sums booleans")
    if "float" in (left.kind, right.kind, result.kind):
        element = f64 if F64 in (left, right, result) else f32
    else:
        element = element_of(op.results[0])
        if left == right and left.kind == "int" and left.bits < result.bits:
            return lhs, rhs, element
    return build.convert(lhs, element), build.convert(rhs, element), element
