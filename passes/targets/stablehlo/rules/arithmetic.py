"""Element-wise ops, reductions, ranges, random numbers and Fourier transforms."""

from collections.abc import Callable
from math import prod
from typing import cast

from xdsl.dialects.builtin import IntegerType, Signedness, f32, i1, i32
from xdsl.ir import Operation

from conv_opt.analysis.sizes import static_int, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import COMBINERS
from conv_opt.dialects.formulas.rules import Formula, exact
from conv_opt.dialects.formulas.sizes import MAX_SIZE, Dim, Dims, RuntimeSize, ceil_quotient
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import window_settings
from conv_opt.dialects.hlo.counterparts import COUNTERPARTS, DIRECTIONS
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import is_static, ranked, require
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.lazy import np
from conv_opt.passes.decompose.operands import require_order, sizes_in
from conv_opt.passes.targets.stablehlo.rules.bitwise import viewed
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.EqualityOp)
def unequal_shapes(op: tf.EqualityOp, x: Tensor, y: Tensor) -> Tensor | None:
    pairs = [pair for pair in zip(x.dims[::-1], y.dims[::-1], strict=False) if 1 not in pair]
    unequal = [(a, b) for a, b in pairs if a != b]
    if op.incompatible_shape_error or not unequal:
        return None
    if not any(isinstance(a, int) and isinstance(b, int) for a, b in unequal):
        raise Declined("the rank of its result depends on dynamic sizes")
    return x.build.tensor(not op.EQUAL, i1)


@RULES.of(*COUNTERPARTS, *DIRECTIONS)
def one_op(op: TensorOp, first: Tensor, *others: Tensor) -> Tensor:
    return first.apply(type(op), *others)


@RULES.of(tf.Relu6Op)
def clamp(op: Operation, x: Tensor) -> Tensor:
    return x.of(x.build(hlo.ClampOp, x.like(0).value, x.value, x.like(6).value)).declare(x.dims)


@RULES.of(tf.CastOp)
def convert(op: tf.CastOp, x: Tensor) -> Tensor:
    target = x.of(op.result).scalar
    if x.scalar.kind == "complex" and target.kind != "complex":
        x = x.apply(hlo.RealOp)
    if op.Truncate and x.scalar.kind == "float" and 0 < target.precision < x.scalar.precision:
        # With the lowest bits cleared, converting has nothing left to round.
        bits = viewed(x, IntegerType(x.scalar.bits))
        cleared = bits & -(1 << x.scalar.precision - target.precision)
        return x.where(x.is_nan(), viewed(cleared, x.element))
    return x


@RULES.of(*COMBINERS)
def reduction(op: tf.ReductionOp, x: Tensor, axes: Tensor) -> Tensor:
    axes.constant_ints("axes")
    if isinstance(op, tf.MaxOp | tf.MinOp):
        require_order(x)
    return x.widened().reduce(type(op), op.axes or (), op.keep_dims)


_MAX_TAPS = 27


@RULES.of(tf.MaxPoolingGradientOp)
def select_and_scatter(
    op: tf.MaxPoolingGradientOp, x: Tensor, _: Tensor, dy: Tensor
) -> Tensor | None:
    """Only for large windows: back ends choose how it breaks ties, and IREE refuses overlaps."""
    x, window = x.widened(), op.window
    if prod(cast(tuple[int, ...], window.sizes)) <= _MAX_TAPS:
        return None
    shapes.merge(window.output_sizes(static_part(x.dims)), dy.shape)
    pads, none = x.build.window_pads(window, x.dims), [(0, 0)] * len(x.dims)
    inside, outside = (pads, none) if is_static(static_part(sum(pads, ()))) else (none, pads)
    regions = [
        hlo.body_applying(hlo.CompareOp, x.element, comparison_direction="GE"),
        hlo.body_applying(hlo.AddOp, x.element),
    ]
    operands = (x.pad(outside, x.identity_of(tf.MaxOp)), dy.widened(), x.like(0))
    settings = window_settings(window, inside)
    total = x.build.results_of(hlo.SelectAndScatterOp, *operands, regions=regions, **settings)[0]
    return total.pad([(-low, -high) for low, high in outside]).declare(x.dims)


# Ranges


@RULES.of(tf.RangeOp)
def count_up(op: tf.RangeOp, *operands: Tensor) -> Tensor:
    """Range(start, limit, delta)  =>  iota * delta + start"""
    start, limit, delta = (x.reshape(()).widened() for x in operands)
    (length,) = ranked(shape_of(op.result), 1)
    if length is None:
        length = (_integer_length if start.scalar.is_integer else _length)(start, limit, delta)
    return start.build.grid([length], start.element)[0] * delta + start


def _length(start: Tensor, limit: Tensor, delta: Tensor) -> Dim:
    if all(constants := [constant_of(x.value) for x in (start, limit, delta)]):
        first, last, step = (elements.array() for elements in constants if elements)
        with np.errstate(all="ignore"):
            steps = np.ceil((last - first) / step)
        require(0 <= steps <= MAX_SIZE, "never reaches its limit")
        return int(steps)
    return start.build.runtime_size(((limit - start) / delta).ceil().convert(i32).value)


def _integer_length(start: Tensor, limit: Tensor, delta: Tensor) -> Dim:
    first, last, step = _size_in(start), _size_in(limit), static_int(delta.value)
    require(step != 0, "never reaches its limit")
    if first is not None and last is not None and step is not None and abs(step) <= MAX_SIZE:
        span = last - first if step > 0 else first - last
        return ceil_quotient(start.build.maximum(span, 0), abs(step))
    # The distance between two integers only fits in an unsigned one of their width.
    unsigned = IntegerType(max(start.scalar.bits, 32), Signedness.UNSIGNED)
    up = delta > 0
    low, high = start.where(up, limit), limit.where(up, start)
    distance, stride = high.convert(unsigned) - low.convert(unsigned), delta.convert(unsigned)
    return ((distance - 1) / stride.where(up, 0 - stride) + 1).where(low < high, 0).entries()[0]


def _size_in(scalar: Tensor) -> Dim | None:
    """Its value, if that is known to be from 0 to MAX_SIZE."""
    if (number := static_int(scalar.value)) is not None:
        return number if 0 <= number <= MAX_SIZE else None
    if not scalar.build.holds_sizes(scalar.value):
        return None
    (size,) = scalar.entries()
    return size if isinstance(size, RuntimeSize) and size.is_measured else None


@RULES.of(tf.RandomUniformOp)
def uniform(op: tf.RandomUniformOp, shape: Tensor) -> Tensor:
    """The back end chooses the generator and its seed, as under TensorFlow's own compiler."""
    dims, result = sizes_in(shape, op.result), shape.of(op.result)
    type = with_shape(op.result, static_part(dims))
    operands = (result.like(0), result.like(1), dims)
    drawn = shape.build.results_of(hlo.RngOp, *operands, rng_distribution="UNIFORM", type=type)
    return drawn[0].declare(dims)


# Complex numbers

_ON_COMPLEX: dict[type[Operation], Callable[[Tensor], Tensor]] = {
    tf.ComplexAbsOp: abs,
    tf.ImagOp: lambda z: z.apply(hlo.ImagOp),
    tf.RealOp: lambda z: z.apply(hlo.RealOp),
}
RULES.add({op: exact(function) for op, function in _ON_COMPLEX.items()})


@RULES.of(tf.ComplexOp)
def join_parts(op: Operation, real: Tensor, imag: Tensor) -> Tensor:
    return real.apply(hlo.ComplexOp, imag)


@RULES.of(tf.ConjOp)
def conjugate(op: Operation, z: Tensor) -> Tensor:
    if z.scalar.kind != "complex":
        return z
    return z.apply(hlo.RealOp).apply(hlo.ComplexOp, -z.apply(hlo.ImagOp))


@RULES.of(tf.FourierOp)
def fourier(op: tf.FourierOp, x: Tensor, *length: Tensor) -> Tensor:
    """StableHLO's transform reads its whole operand, so a longer one is cut first."""
    shape, leading = static_part(x.dims), x.dims[: -op.AXES]
    lengths = result = shape[-op.AXES :]
    if isinstance(op, tf.RealFourierOp):
        lengths = length[0].constant_ints("length")
        read, result = cast(tuple[tuple[int, ...], ...], op.sizes(shape, lengths))
        x = x.slice([0] * len(shape), (*leading, *read))
    if not is_static(lengths):
        raise Declined("transforms an axis of dynamic size")
    if 0 in shape:
        return x.of(x.build.fill(0, f32, (*leading, *cast(Dims, result))))
    transformed = x.build(hlo.FftOp, x.value, fft_type=op.KIND, fft_length=lengths)
    return x.of(transformed).declare((*leading, *result))
