"""Element-wise ops. Most are one row of a table."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.tf import bitwise  # As `tf.BitwiseAndOp`, it would bring every rare op.
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, with_element
from conv_opt.numerics.error_function import erf, erfc
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

_TWINS: dict[type[Operation], type[TensorOp]] = {
    tf.AbsOp: hlo.AbsOp,
    tf.AddOp: hlo.AddOp,
    tf.AddV2Op: hlo.AddOp,
    tf.Atan2Op: hlo.Atan2Op,
    bitwise.BitwiseAndOp: hlo.AndOp,
    bitwise.BitwiseOrOp: hlo.OrOp,
    bitwise.BitwiseXorOp: hlo.XorOp,
    tf.CeilOp: hlo.CeilOp,
    tf.CosOp: hlo.CosineOp,
    tf.DivOp: hlo.DivideOp,
    tf.ExpOp: hlo.ExponentialOp,
    tf.Expm1Op: hlo.ExponentialMinusOneOp,
    tf.FloorOp: hlo.FloorOp,
    bitwise.InvertOp: hlo.NotOp,
    tf.IsFiniteOp: hlo.IsFiniteOp,
    tf.LogOp: hlo.LogOp,
    tf.Log1pOp: hlo.LogPlusOneOp,
    tf.LogicalAndOp: hlo.AndOp,
    tf.LogicalNotOp: hlo.NotOp,
    tf.LogicalOrOp: hlo.OrOp,
    tf.MaximumOp: hlo.MaximumOp,
    tf.MinimumOp: hlo.MinimumOp,
    tf.ModOp: hlo.RemainderOp,
    tf.MulOp: hlo.MultiplyOp,
    tf.NegOp: hlo.NegateOp,
    tf.PowOp: hlo.PowerOp,
    tf.RealDivOp: hlo.DivideOp,
    tf.RintOp: hlo.RoundNearestEvenOp,
    tf.RsqrtOp: hlo.RsqrtOp,
    tf.SelectV2Op: hlo.SelectOp,
    tf.SigmoidOp: hlo.LogisticOp,
    tf.SignOp: hlo.SignOp,
    tf.SinOp: hlo.SineOp,
    tf.SqrtOp: hlo.SqrtOp,
    tf.SubOp: hlo.SubtractOp,
    tf.TanOp: hlo.TanOp,
    tf.TanhOp: hlo.TanhOp,
    tf.TruncateModOp: hlo.RemainderOp,
}

_COMPARISONS: dict[type[Operation], str] = {
    tf.EqualOp: "EQ",
    tf.NotEqualOp: "NE",
    tf.GreaterOp: "GT",
    tf.GreaterEqualOp: "GE",
    tf.LessOp: "LT",
    tf.LessEqualOp: "LE",
}


def _clamp(x: Term, low: float, high: float) -> Term:
    value = x.build(hlo.ClampOp, x.like(low).value, x.value, x.like(high).value)
    return x.of(x.build.declare(value, x.dims))


def _round(x: Term) -> Term:
    if x.scalar.kind == "complex":
        raise Declined("rounds complex numbers")
    return x if x.scalar.is_integer else x.apply(hlo.RoundNearestEvenOp)


def _rounds_up(remainder: Term, y: Term) -> Term:
    """Where division towards zero differs from division towards minus infinity."""
    return remainder.compare("NE", 0) & (remainder < 0).compare("NE", y < 0)


def _floor_divide(x: Term, y: Term) -> Term:
    if x.scalar.kind == "complex":
        raise Declined("rounds complex numbers")
    if not x.scalar.is_integer:
        return (x / y).apply(hlo.FloorOp)
    quotient = x / y
    return (quotient - 1).where(_rounds_up(x.apply(hlo.RemainderOp, y), y), quotient)


def _truncate_divide(x: Term, y: Term) -> Term:
    if x.scalar.kind == "complex":
        raise Declined("rounds complex numbers")
    return x / y if x.scalar.is_integer else (x / y).truncated()


def _floor_modulo(x: Term, y: Term) -> Term:
    remainder = x.apply(hlo.RemainderOp, y)
    return (remainder + y).where(_rounds_up(remainder, y), remainder)


def _squared_magnitude(x: Term) -> Term:
    return x * x.conjugate()


def _expm1(x: Term) -> Term:
    return x.apply(hlo.ExponentialMinusOneOp)


def _times(x: Term, y: Term) -> Term:
    """Zero where `y` is, even if `x` is NaN or infinite."""
    return (x * y).where(y.compare("NE", 0), 0)


def _selu_gradient(dy: Term, y: Term) -> Term:
    slope = y.like(tf.SELU_SCALE).where(y.compare("GE", 0), y + tf.SELU_SCALE * tf.SELU_ALPHA)
    return dy * slope


# These round at most once, so 16-bit floats need no wider type.
_EXACT_UNARY: dict[type[Operation], Callable[[Term], Term]] = {
    tf.IsInfOp: lambda x: abs(x).compare("EQ", float("inf")),
    tf.IsNanOp: Term.is_nan,
    tf.OnesLikeOp: lambda x: x.full(1),
    tf.ReciprocalOp: lambda x: 1 / x,
    tf.ReluOp: lambda x: x.maximum(0),
    tf.Relu6Op: lambda x: _clamp(x, 0, 6),
    tf.RoundOp: _round,
    tf.SquareOp: lambda x: x * x,
    tf.ZerosLikeOp: lambda x: x.full(0),
}
_EXACT_BINARY: dict[type[Operation], Callable[[Term, Term], Term]] = {
    tf.DivNoNanOp: lambda x, y: (x / y).where(y.compare("NE", 0), 0),
    tf.MulNoNanOp: _times,
    tf.ReluGradOp: lambda dy, x: dy * (x > 0).convert(dy.element),
    tf.Relu6GradOp: lambda dy, x: dy * ((x > 0) & (x < 6)).convert(dy.element),
}
_UNARY: dict[type[Operation], Callable[[Term], Term]] = {
    tf.EluOp: lambda x: _expm1(x).where(x < 0, x),
    tf.ErfOp: lambda x: erf(x, x.scalar.bits),
    tf.ErfcOp: lambda x: erfc(x, x.scalar.bits),
    tf.SeluOp: lambda x: (_expm1(x) * tf.SELU_ALPHA).where(x < 0, x) * tf.SELU_SCALE,
    tf.SoftplusOp: lambda x: x.maximum(0) + (-abs(x)).exp().apply(hlo.LogPlusOneOp),
    tf.SoftsignOp: lambda x: x / (abs(x) + 1),
}
_BINARY: dict[type[Operation], Callable[[Term, Term], Term]] = {
    tf.FloorDivOp: _floor_divide,
    tf.FloorModOp: _floor_modulo,
    tf.SquaredDifferenceOp: lambda x, y: _squared_magnitude(x - y),
    tf.TruncateDivOp: _truncate_divide,
    tf.XdivyOp: lambda x, y: x.where(x.compare("EQ", 0), x / y),
    tf.XlogyOp: lambda x, y: x.where(x.compare("EQ", 0), x * y.apply(hlo.LogOp)),
    tf.Xlog1pyOp: lambda x, y: x.where(x.compare("EQ", 0), x * y.apply(hlo.LogPlusOneOp)),
    tf.EluGradOp: lambda dy, y: (dy * (y + 1)).where(y < 0, dy),
    tf.SeluGradOp: _selu_gradient,
    tf.SoftplusGradOp: lambda dy, x: dy * x.apply(hlo.LogisticOp),
    tf.SoftsignGradOp: lambda dy, x: dy / _squared_magnitude(abs(x) + 1),
    tf.ReciprocalGradOp: lambda y, dy: _times(-(y * y).conjugate(), dy),
    tf.RsqrtGradOp: lambda y, dy: _times((y * y * y).conjugate() * -0.5, dy),
    tf.SigmoidGradOp: lambda y, dy: dy * y * (1 - y),
    tf.SqrtGradOp: lambda y, dy: _times(0.5 / y.conjugate(), dy),
    tf.TanhGradOp: lambda y, dy: dy * (1 - y * y),
}
_EXACT: dict[type[Operation], Callable[..., Term]] = {**_EXACT_UNARY, **_EXACT_BINARY}
_FORMULAS: dict[type[Operation], Callable[..., Term]] = {**_UNARY, **_BINARY}


@lowers(*_TWINS)
def twin(build: HloBuilder, op: tf.ElementwiseOp) -> SSAValue:
    first, *others = terms_of(build, op.operands)
    return first.apply(_TWINS[type(op)], *others).value


@lowers(*_COMPARISONS)
def comparison(build: HloBuilder, op: tf.BinaryOp) -> SSAValue:
    x, y = terms_of(build, op.operands)
    if isinstance(op, tf.EqualityOp) and not op.incompatible_shape_error:
        pairs = [pair for pair in zip(x.dims[::-1], y.dims[::-1], strict=False) if 1 not in pair]
        unequal = [(a, b) for a, b in pairs if a != b]
        if any(isinstance(a, int) and isinstance(b, int) for a, b in unequal):
            return build.scalar(not op.EQUAL, element_of(op.result))
        if unequal:
            raise Declined("the rank of its result depends on dynamic sizes")
    return x.compare(_COMPARISONS[type(op)], y).value


@lowers(*_EXACT)
def exact_formula(build: HloBuilder, op: tf.ElementwiseOp) -> SSAValue:
    return _EXACT[type(op)](*terms_of(build, op.operands)).value


@lowers(*_FORMULAS)
def formula(build: HloBuilder, op: tf.ElementwiseOp) -> SSAValue:
    return _FORMULAS[type(op)](*map(Term.widened, terms_of(build, op.operands))).value


@lowers(tf.LeakyReluOp, tf.LeakyReluGradOp)
def leaky_relu(build: HloBuilder, op: tf.LeakyReluOp | tf.LeakyReluGradOp) -> SSAValue:
    passed, x = Term(build, op.operands[0]).widened(), Term(build, op.operands[-1])
    return passed.where(x > 0, passed * op.alpha).value


@lowers(tf.AddNOp)
def add_n(build: HloBuilder, op: tf.AddNOp) -> SSAValue:
    return reduce(operator.add, map(Term.widened, terms_of(build, op.operands))).value


@lowers(tf.ClipByValueOp)
def clip(build: HloBuilder, op: tf.ClipByValueOp) -> SSAValue:
    """Not a clamp: where the bounds cross, TensorFlow's lower one wins."""
    x, low, high = terms_of(build, op.operands)
    return x.minimum(high).maximum(low).value


@lowers(tf.SelectOp)
def select(build: HloBuilder, op: tf.SelectOp) -> SSAValue:
    condition, then, otherwise = terms_of(build, op.operands)
    return then.where(condition.along(range(len(condition.dims)), then), otherwise).value


@lowers(tf.CopyOp, tf.IdentityNOp, tf.NoOp)
def copy(build: HloBuilder, op: TensorOp) -> Sequence[SSAValue]:
    return tuple(op.operands)


@lowers(tf.CastOp)
def cast(build: HloBuilder, op: tf.CastOp) -> SSAValue:
    x, target = Term(build, op.x), Term(build, op.result).scalar
    if x.scalar.kind == "complex" and target.kind != "complex":
        x = x.apply(hlo.RealOp)
    if op.Truncate and x.scalar.kind == "float" and 0 < target.precision < x.scalar.precision:
        x = _truncated(x, x.scalar.precision - target.precision)
    return build.convert(x.value, element_of(op.result))


def _truncated(x: Term, bits: int) -> Term:
    """With the lowest bits cleared, converting has nothing left to round."""
    as_integer = with_element(x.value, IntegerType(x.scalar.bits))
    cleared = x.apply(hlo.BitcastConvertOp, type=as_integer) & -(1 << bits)
    return x.where(x.is_nan(), cleared.apply(hlo.BitcastConvertOp, type=x.value.type))
