"""Convolutions and matrix products of dequantized operands, computed on their integers."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import f32, i8, i16, i32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.quant import UniformType
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import permute
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import dtype_of, element_of, ranked_shape, with_element
from conv_opt.lazy import Array, np
from conv_opt.passes.general import qdq
from conv_opt.rewrite.editing import retype

Product = hlo.ConvolutionOp | hlo.DotGeneralOp

_MAX_STEPS = 255
"""How far an 8-bit integer can be from its zero point."""
_TOO_WIDE = "computes in float: its sums might not fit into i32"


class Integers(NamedTuple):
    """Floats that are (value - zero_point) * scale."""

    value: SSAValue
    zero_point: int
    scale: float | SSAValue
    """A vector along `axis`, if it is measured at run time."""
    axis: int = 0
    type: UniformType | None = None

    @staticmethod
    def of(value: SSAValue, type: UniformType) -> "Integers":
        return Integers(value, type.zero_points[0], type.scales[0], type=type)


def multiplied(build: HloBuilder, op: Product, x: Integers, other: Integers | None) -> SSAValue:
    """The op's float result. `other` is its second operand, unless that is constant."""
    if any(each and each.type and dtype_of(each.type).itemsize > 1 for each in (x, other)):
        raise Declined(_TOO_WIDE)
    if element_of(op.result) != f32 or op.properties.get("algorithm"):
        raise Declined("computes in float: it asks for a precision of its own")
    summed, kept = _weight_axes(op)
    sample_axis = None if isinstance(x.scale, float) else _result_axis(op, x.axis)
    if weights := qdq.steps_behind(op.rhs):
        scales = _over(weights.scales, summed)
        total = _with_weights(build, op, x, weights.counts)
    elif other and isinstance(other.scale, float):
        sizes = permute(ranked_shape(op.rhs), summed)
        if not is_static(sizes) or prod(sizes) * _MAX_STEPS**2 >= 2**31:
            raise Declined(_TOO_WIDE)
        scales = np.full([1] * len(kept), other.scale, np.float32)
        total = _product(build, op, _centred(build, x), _centred(build, other))
    else:
        raise Declined("computes in float: its second operand is not quantized")
    result = total.convert(f32)
    if not isinstance(x.scale, SSAValue):
        return (result * spread(result, scales * np.float32(x.scale), kept)).value
    per_sample = result.of(x.scale).along([sample_axis or 0], result)
    return (result * spread(result, scales, kept) * per_sample).value


def _weight_axes(op: Product) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The axes of `rhs` that are summed over, and the result's axis for each of the others."""
    if isinstance(op, hlo.ConvolutionOp):
        _, kernel, output = op.dimension_numbers
        return (*kernel.spatial, kernel.channel), (output.channel,)
    (batch, free, summed), rank = op.axes(1), len(ranked_shape(op.result))
    places = {a: i for i, a in enumerate(batch)} | {
        a: i for i, a in enumerate(free, rank - len(free))
    }
    return summed, tuple(places[axis] for axis in sorted(places))


def _result_axis(op: Product, axis: int) -> int:
    """For an axis of `lhs`."""
    if isinstance(op, hlo.ConvolutionOp):
        input, _, output = op.dimension_numbers
        places = {input.batch: output.batch} if op.batch_group_count == 1 else {}
    else:
        batch, free, _ = op.axes(0)
        places = {each: index for index, each in enumerate(batch + free)}
    if axis not in places:
        raise Declined("computes in float: it sums over samples, which have scales of their own")
    return places[axis]


def _over(scales: Array, summed: Sequence[int]) -> Array:
    """The scales without the axes that are summed over, along which they must not vary."""
    least = scales.min(axis=tuple(summed))
    if (least != scales.max(axis=tuple(summed))).any():
        raise Declined("computes in float: the weights in one sum have different scales")
    return least


def _with_weights(build: HloBuilder, op: Product, x: Integers, counts: Array) -> Tensor:
    summed, kept = _weight_axes(op)
    if np.abs(counts).sum(summed, np.float64).max(initial=0) * _MAX_STEPS >= 2**31:
        raise Declined(_TOO_WIDE)
    if np.abs(counts).max(initial=0) >= 2**15:
        raise Declined(_TOO_WIDE)
    is_conv = isinstance(op, hlo.ConvolutionOp)
    # The gaps of a transposed convolution are zeros, and filling them would forbid its phases.
    has_gaps = is_conv and max(op.lhs_dilation, default=1) > 1 and x.zero_point != 0
    fits = element_of(x.value) == i8 and ((counts >= -128) & (counts <= 127)).all()
    if has_gaps or not fits:
        return _product(build, op, _centred(build, x), build.array(counts, i16))
    image, pads = x.value, op.padding if is_conv and x.zero_point else ()
    if is_conv and pads:
        amounts = op.dimension_numbers.input.arrange((0, 0), pads, (0, 0))
        image = build.pad(image, amounts, x.zero_point)
    total = _product(build, op, image, build.array(counts, i8), is_padded=bool(pads))
    offsets = x.zero_point * counts.sum(summed, np.float64)
    return total - spread(total, offsets, kept) if x.zero_point else total


def _centred(build: HloBuilder, x: Integers) -> SSAValue:
    wide = Tensor(build, x.value).convert(i16)
    return (wide - x.zero_point if x.zero_point else wide).value


def _product(
    build: HloBuilder, op: Product, lhs: SSAValue, rhs: SSAValue, is_padded: bool = False
) -> Tensor:
    if isinstance(op, hlo.ConvolutionOp) and "depthwise" in (op.layer_kind() or ""):
        # IREE 3.14 gives garbage for a depthwise convolution that sums in a wider type.
        lhs, rhs = _widened(build, lhs), _widened(build, rhs)
    copy = build.copy(op, {})
    copy.operands = [lhs, rhs]
    if is_padded and isinstance(copy, hlo.ConvolutionOp):
        copy.padding = ((0, 0),) * len(copy.padding)
    return Tensor(build, retype(copy.result, with_element(op.result, i32)))


def _widened(build: HloBuilder, x: SSAValue) -> SSAValue:
    elements = constant_of(x)
    return build.array(elements.array(), i32) if elements else build.convert(x, i32)


def spread(like: Tensor, values: Array, axes: Sequence[int] | None = None) -> Tensor:
    """A constant beside `like`, among whose axes it has these, or else the last."""
    rank = len(like.dims)
    axes = range(rank - values.ndim, rank) if axes is None else axes
    varying = [a for a in range(values.ndim) if (values != values.take([0], a)).any()]
    values = values[tuple(slice(None) if a in varying else 0 for a in range(values.ndim))]
    constant = like.of(like.build.array(np.asarray(values), like.element))
    return constant.along([axes[a] for a in varying], like)
