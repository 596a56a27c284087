"""Arithmetic that LiteRT has no builtin for, in terms of what it has."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import factorial, inf, log, pi, sqrt
from typing import Any, cast

from xdsl.dialects.builtin import f32, i1, i32, i64
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import element_of, is_float, rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.error_function import ERFC_TAIL_F32
from conv_opt.passes.conversion.tf_to_tfl.whole.expansion import expands
from conv_opt.passes.general.expressions import ExpressionBuilder, Operand, ranked_shape

B = ExpressionBuilder


def _is(b: B, x: SSAValue, y: Operand) -> SSAValue:
    return b.binary(tf.EqualOp, x, y)


def _below(b: B, x: Operand, y: Operand) -> SSAValue:
    return b.binary(tf.LessOp, x, y)


def clip(b: B, x: SSAValue, low: Operand, high: Operand) -> SSAValue:
    return b.binary(tf.MaximumOp, b.binary(tf.MinimumOp, x, high), low)


def _log1p(b: B, x: SSAValue) -> SSAValue:
    """Near 1, XNNPACK's log has few digits, so the series of 2 * atanh(x / (x + 2)) takes over."""
    ratio = b.div(x, b.add(x, 2))
    near = b.mul(ratio, _polynomial(b, b.mul(ratio, ratio), (2, 2 / 3, 2 / 5)))
    return b.where(_below(b, b(tf.AbsOp, x), 0.2), near, b(tf.LogOp, b.add(x, 1)))


def _expm1(b: B, x: SSAValue) -> SSAValue:
    return b.mul(b(tf.TanhOp, b.mul(x, 0.5)), b.add(b(tf.ExpOp, x), 1))


def _softplus(b: B, x: SSAValue) -> SSAValue:
    return b.add(b(tf.ReluOp, x), _log1p(b, b(tf.ExpOp, b.neg(b(tf.AbsOp, x)))))


def _selu(b: B, x: SSAValue) -> SSAValue:
    negative = b.mul(b(tf.EluOp, b.binary(tf.MinimumOp, x, 0)), tf.SELU_ALPHA)
    return b.mul(b.add(b(tf.ReluOp, x), negative), tf.SELU_SCALE)


def _polynomial(b: B, x: SSAValue, coefficients: Sequence[float]) -> SSAValue:
    total: Operand = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = b.add(b.mul(x, total), coefficient)
    return cast(SSAValue, total)


def _erfc(b: B, x: SSAValue) -> SSAValue:
    t = b.div(4, b.add(b(tf.AbsOp, x), 4))
    factor = _polynomial(b, b.sub(b.mul(t, 2), 1), ERFC_TAIL_F32)
    tail = b.mul(b.mul(t, factor), b(tf.ExpOp, b.neg(b.mul(x, x))))
    return b.where(_below(b, x, 0), b.sub(2, tail), tail)


def _erf(b: B, x: SSAValue) -> SSAValue:
    """Near zero, 1 - erfc(x) would lose its digits, so the Taylor series takes over there."""
    series = [2 / sqrt(pi) * (-1) ** n / (factorial(n) * (2 * n + 1)) for n in range(6)]
    near = b.mul(x, _polynomial(b, b.mul(x, x), series))
    return b.where(_below(b, b(tf.AbsOp, x), 0.5), near, b.sub(1, _erfc(b, x)))


def _half_exp(b: B, x: SSAValue) -> SSAValue:
    return b(tf.ExpOp, b.sub(x, log(2)))


def _cosh(b: B, x: SSAValue) -> SSAValue:
    """XNNPACK's exp makes 0 of a NaN."""
    return b.where(_is(b, x, x), b.add(_half_exp(b, x), _half_exp(b, b.neg(x))), x)


def _other_leg(b: B, x: SSAValue) -> SSAValue:
    """sqrt(1 - x * x)"""
    return b(tf.SqrtOp, b.mul(b.sub(1, x), b.add(x, 1)))


def _truncated(b: B, x: SSAValue) -> SSAValue:
    return b.where(_below(b, x, 0), b(tf.CeilOp, x), b(tf.FloorOp, x))


def _remainder(b: B, x: SSAValue, y: SSAValue) -> SSAValue:
    rest = b(tf.FloorModOp, b(tf.AbsOp, x), b(tf.AbsOp, y))
    return b.where(_below(b, x, 0), b.neg(rest), rest)


def _filled_like(b: B, x: SSAValue, value: int) -> SSAValue:
    return b(tf.FillOp, b.shape(x), b.scalar(value, element_of(x)))


_Formula = Callable[..., SSAValue]
_Unary = Callable[[B, SSAValue], SSAValue]
_Binary = Callable[[B, SSAValue, SSAValue], SSAValue]

_UNARY: dict[type[Operation], _Unary] = {
    tf.AcosOp: lambda b, x: b(tf.Atan2Op, _other_leg(b, x), x),
    tf.AsinOp: lambda b, x: b(tf.Atan2Op, x, _other_leg(b, x)),
    tf.AtanOp: lambda b, x: b(tf.Atan2Op, x, _filled_like(b, x, 1)),
    tf.AtanhOp: lambda b, x: b.mul(b.sub(_log1p(b, x), _log1p(b, b.neg(x))), 0.5),
    tf.CoshOp: _cosh,
    tf.ErfOp: _erf,
    tf.ErfcOp: _erfc,
    tf.Expm1Op: _expm1,
    tf.InvertOp: lambda b, x: b.binary(tf.BitwiseXorOp, x, -1),
    tf.IsFiniteOp: lambda b, x: _below(b, b(tf.AbsOp, x), inf),
    tf.IsInfOp: lambda b, x: _is(b, b(tf.AbsOp, x), inf),
    tf.IsNanOp: lambda b, x: b(tf.NotEqualOp, x, x),
    tf.L2LossOp: lambda b, x: b.mul(b.sum(b.mul(x, x), range(len(ranked_shape(x)))), 0.5),
    tf.Log1pOp: _log1p,
    tf.OnesLikeOp: lambda b, x: _filled_like(b, x, 1),
    tf.ReciprocalOp: lambda b, x: b.binary(tf.DivOp, 1, x),
    tf.RintOp: lambda b, x: b(tf.RoundOp, x),
    tf.SeluOp: _selu,
    tf.SinhOp: lambda b, x: b.mul(b(tf.TanhOp, x), _cosh(b, x)),
    tf.SoftplusOp: _softplus,
    tf.SoftsignOp: lambda b, x: b.div(x, b.add(b(tf.AbsOp, x), 1)),
    tf.TanOp: lambda b, x: b.div(b(tf.SinOp, x), b(tf.CosOp, x)),
    tf.ZerosLikeOp: lambda b, x: _filled_like(b, x, 0),
}
_BINARY: dict[type[Operation], _Binary] = {
    tf.DivNoNanOp: lambda b, x, y: b.where(_is(b, y, 0), 0, b.div(x, y)),
    tf.ModOp: _remainder,
    tf.MulNoNanOp: lambda b, x, y: b.where(_is(b, y, 0), 0, b.mul(x, y)),
    tf.TruncateModOp: _remainder,
    tf.XdivyOp: lambda b, x, y: b.where(_is(b, x, 0), x, b.div(x, y)),
    tf.Xlog1pyOp: lambda b, x, y: b.where(_is(b, x, 0), x, b.mul(x, _log1p(b, y))),
    tf.XlogyOp: lambda b, x, y: b.where(_is(b, x, 0), x, b.mul(x, b(tf.LogOp, y))),
}
_FORMULAS: dict[type[Operation], _Formula] = {**_UNARY, **_BINARY, tf.ClipByValueOp: clip}


@expands(*_FORMULAS)
def by_formula(b: B, op: Operation) -> SSAValue:
    if element_of(op.operands[0]).name == "complex":
        raise Declined("LiteRT has no arithmetic on complex numbers")
    return _FORMULAS[type(op)](b, *op.operands)


@expands(tf.TruncateDivOp)
def truncated_quotient(b: B, op: tf.BinaryOp) -> SSAValue:
    quotient = b(tf.DivOp, op.x, op.y)
    return _truncated(b, quotient) if is_float(quotient) else quotient


@expands(tf.ReluOp, tf.Relu6Op, tf.SquareOp, tf.RoundOp)
def on_integers(b: B, op: tf.UnaryOp) -> SSAValue | None:
    if is_float(op.x):
        return None
    if isinstance(op, tf.RoundOp):
        return op.x
    if isinstance(op, tf.SquareOp):
        return b.mul(op.x, op.x)
    return clip(b, op.x, 0, 6) if isinstance(op, tf.Relu6Op) else b.binary(tf.MaximumOp, op.x, 0)


@expands(tf.FloorDivOp)
def floor_of_quotient(b: B, op: tf.BinaryOp) -> SSAValue | None:
    """The builtin stops the model at a zero divisor, even among floats."""
    return b(tf.FloorOp, b.div(op.x, op.y)) if is_float(op.x) else None


@expands(tf.FloorDivOp, tf.DivOp)
def divide_sizes(b: B, op: tf.BinaryOp) -> SSAValue | None:
    """LiteRT divides no i64, but the sizes of tensors fit i32."""
    if element_of(op.x) != i64:
        return None
    for ints in map(SizeAnalysis().ints, op.operands):
        if ints is None or not all(
            abs(n) < 2**31 if isinstance(n, int) else n.is_axis for n in ints
        ):
            return None
    return b.cast(b(type(op), b.cast(op.x, i32), b.cast(op.y, i32)), i64)


@expands(tf.AbsOp, tf.SignOp)
def on_wide_integers(b: B, op: tf.UnaryOp) -> SSAValue | None:
    if element_of(op.x) != i64:
        return None
    return (
        b.binary(tf.MaximumOp, op.x, b.neg(op.x))
        if isinstance(op, tf.AbsOp)
        else clip(b, op.x, -1, 1)
    )


@expands(tf.AddNOp)
def sum_in_pairs(b: B, op: tf.AddNOp) -> SSAValue:
    """XNNPACK has no ADD_N."""
    return reduce(b.add, op.inputs[1:], op.inputs[0])


@expands(tf.BitwiseAndOp)
def mask_bits(b: B, op: tf.BinaryOp) -> SSAValue:
    """x & 0b1100  =>  x % 16 - x % 4"""
    masks = [(x, constant_of(y)) for x, y in ((op.x, op.y), (op.y, op.x))]
    x, mask = next(((x, m) for x, m in masks if m and m.is_splat), (op.x, None))
    if mask is None or element_of(x) != i32 or shape_of(x) != shape_of(op.result):
        raise Declined("LiteRT can only mask 32-bit integers with one constant")

    def lowest(count: int) -> SSAValue:
        if count == 31:
            return b.sub(x, b.where(_below(b, x, 0), b.scalar(-(2**31)), 0))
        return x if count == 32 else b.binary(tf.FloorModOp, x, 1 << count)

    bits = cast(int, mask.splat_value()) % 2**32
    edges = [n for n in range(33) if (bits ^ bits << 1) >> n & 1]
    runs = [b.sub(lowest(end), lowest(start)) for start, end in tf.pairs(edges)]
    return reduce(b.add, runs) if runs else b.zeros_like(x)


@expands(tf.ToBoolOp)
def to_bool(b: B, op: tf.ToBoolOp) -> SSAValue:
    return truth_of(b, op.input)


def truth_of(b: B, x: SSAValue) -> SSAValue:
    """A scalar is true if it is not zero, and any other tensor if it has elements."""
    if ranked_shape(x):
        return _below(b, 0, b(tf.ProdOp, b.shape(x), b.ints([0])))
    return x if element_of(x) == i1 else b.binary(tf.NotEqualOp, x, 0)


@expands(tf.FakeQuantOp)
def snap_to_grid(b: B, op: tf.FakeQuantOp) -> SSAValue:
    """In floats, and so with the op's own results. --quantize makes integer kernels of it."""
    if (grid := op.constant_grid()) is None:
        raise Declined("its range is only known at run time")

    def constant(array: Any) -> SSAValue:
        return b.array(np.asarray(array), f32)

    low, high, scale = map(constant, (grid.low, grid.high, grid.scale))
    shifted = b.sub(clip(b, op.operands[0], low, high), low)
    steps = b.div(shifted, scale) if op.DIVIDES else b.mul(shifted, constant(grid.inverse_scale))
    steps = b.sub(steps, constant(grid.zero_point - int(op.narrow_range)))
    unit: Array = np.where(grid.is_unset, 0, grid.scale)
    return b.mul(b(tf.FloorOp, b.add(steps, 0.5)), constant(unit))


@expands(tf.BatchNormOp)
def normalize_by_batch(b: B, op: tf.BatchNormOp) -> Sequence[SSAValue] | None:
    """In training mode, as some generators run. `DecomposeBatchNorm` takes the other."""
    if not op.is_training:
        if any(result.first_use for result in op.results[1:]):
            raise Declined("its statistics are used, though it is not training")
        return None
    if any(result.first_use for result in op.results[1:3]) and op.exponential_avg_factor != 1:
        raise Declined("it updates its running statistics")
    rank = len(op.data_format)
    channel = 1 if op.has_format(channels_first=True) else rank - 1
    axes = b.ints([axis for axis in range(rank) if axis != channel])
    mean = b(tf.MeanOp, op.x, axes, keep_dims=True)
    centered = b.sub(op.x, mean)
    variance = b(tf.MeanOp, b.mul(centered, centered), axes, keep_dims=True)
    scale, offset = (b.reshape(v, (None, *[1] * (rank - 1 - channel))) for v in op.operands[1:3])
    y = b.add(b.mul(centered, b.mul(b(tf.RsqrtOp, b.add(variance, op.epsilon)), scale)), offset)
    sizes = [size for axis, size in enumerate(b.extents(op.x)) if axis != channel]
    samples = b.cast(b.compute(tf.MulOp, *sizes), element_of(op.x))
    mean, variance = b.reshape(mean, (None,)), b.reshape(variance, (None,))
    unbiased = b.mul(variance, b.div(samples, b.binary(tf.MaximumOp, b.sub(samples, 1), 1)))
    # The last result is scratch space, which only the gradient takes, and ignores.
    sizes = [size or 0 for size in shape_of(op.results[-1]) or ()]
    scratch = b.array(np.zeros(sizes), element_of(op.results[-1]))
    return [y, mean, unbiased, mean, variance, scratch][: len(op.results)]


@expands(tf.SquaredDifferenceOp)
def difference_times_itself(b: B, op: tf.BinaryOp) -> SSAValue | None:
    """The builtin broadcasts up to rank 4."""
    if (rank_of(op.result) or 0) <= 4 and is_float(op.x):
        return None
    difference = b.sub(op.x, op.y)
    return b.mul(difference, difference)
