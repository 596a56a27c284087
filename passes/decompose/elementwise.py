"""Element-wise ops. Most are one row of a table."""

import operator
from collections.abc import Callable
from functools import reduce
from math import inf

from xdsl.dialects.builtin import i1, i32, i64
from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results, exact, widened
from conv_opt.dialects.formulas.tensor import Tensor, where
from conv_opt.lazy import np
from conv_opt.numerics.error_function import erf, erfc, polynomial
from conv_opt.passes.decompose.operands import require_order
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


def _round(x: Tensor) -> Tensor:
    require_order(x)
    return x if x.scalar.is_integer else x.apply(tf.RintOp)


def _rounds_up(remainder: Tensor, y: Tensor) -> Tensor:
    """Where division towards zero differs from division towards minus infinity."""
    return remainder.not_equal(0) & (remainder < 0).not_equal(y < 0)


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    require_order(x)
    quotient = x / y
    if not x.scalar.is_integer:
        return quotient.floor()
    return (quotient - 1).where(_rounds_up(x.apply(tf.ModOp, y), y), quotient)


def _truncate_divide(x: Tensor, y: Tensor) -> Tensor:
    require_order(x)
    return x / y if x.scalar.is_integer else (x / y).truncated()


# A target has one kind of remainder, and gets the other from it.


def _floor_modulo(x: Tensor, y: Tensor) -> Tensor:
    remainder = x.apply(tf.ModOp, y)
    return (remainder + y).where(_rounds_up(remainder, y), remainder)


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    if not x.scalar.is_integer:
        rest = abs(x) % abs(y)
        return (-rest).where(x < 0, rest)
    # The lowest integer is its own Abs, and dividing it by -1 traps.
    rest = x % (y := abs(y))
    return (rest - y).where(rest.not_equal(0) & (x < 0).not_equal(y < 0), rest)


def _common_bits(x: Tensor, y: Tensor) -> Tensor:
    """x + y is 2 * (x & y) + (x ^ y). Halved, no term overflows."""
    a, b, differing = (n.apply(tf.RightShiftOp, 1) for n in (x, y, x.apply(tf.BitwiseXorOp, y)))
    return a + b + (x - a * 2) * (y - b * 2) - differing


def _shift_left(x: Tensor, amount: Tensor) -> Tensor:
    powers = x.like(1 << np.arange(bits := x.scalar.bits))
    return x * powers.take(amount.clip(0, bits - 1).convert(i32), 0)


def _squared_magnitude(x: Tensor) -> Tensor:
    return x * x.conjugate()


def _angle(z: Tensor) -> Tensor:
    return z.apply(tf.ImagOp).apply(tf.Atan2Op, z.apply(tf.RealOp))


def _log1p(x: Tensor) -> Tensor:
    """Near 1, XNNPACK's log has few digits, so the series of 2 * atanh(x / (x + 2)) takes over."""
    ratio = x / (x + 2)
    series = [2 / (2 * n + 1) for n in range(9 if x.scalar.bits == 64 else 3)]
    return (ratio * polynomial(ratio * ratio, series)).where(abs(x) < 0.2, (x + 1).log())


def _times(x: Tensor, y: Tensor) -> Tensor:
    """Zero where `y` is, even if `x` is NaN or infinite."""
    return (x * y).where(y.not_equal(0), 0)


def _selu(x: Tensor) -> Tensor:
    return (x.apply(tf.Expm1Op) * tf.SELU_ALPHA).where(x < 0, x) * tf.SELU_SCALE


def _selu_gradient(dy: Tensor, y: Tensor) -> Tensor:
    return dy * where(y >= 0, tf.SELU_SCALE, y + tf.SELU_SCALE * tf.SELU_ALPHA)


_Unary = dict[type[Operation], Callable[[Tensor], Tensor]]
_Binary = dict[type[Operation], Callable[[Tensor, Tensor], Tensor]]

_EXACT_UNARY: _Unary = {
    tf.AngleOp: _angle,
    tf.InvertOp: lambda x: x.apply(tf.BitwiseXorOp, -1),
    tf.IsFiniteOp: lambda x: abs(x) < inf,
    tf.IsInfOp: lambda x: abs(x).equal(inf),
    tf.IsNanOp: Tensor.is_nan,
    tf.OnesLikeOp: lambda x: x.full(1),
    tf.ReciprocalOp: lambda x: 1 / x,
    tf.ReluOp: lambda x: x.maximum(0),
    tf.Relu6Op: lambda x: x.clip(0, 6),
    tf.RoundOp: _round,
    tf.SquareOp: lambda x: x * x,
    tf.ZerosLikeOp: lambda x: x.full(0),
}

_EXACT_BINARY: _Binary = {
    tf.BitwiseAndOp: _common_bits,
    tf.BitwiseOrOp: lambda x, y: x - (x & y) + y,
    tf.DivNoNanOp: lambda x, y: (x / y).where(y.not_equal(0), 0),
    tf.LeftShiftOp: _shift_left,
    tf.ModOp: _remainder,
    tf.MulNoNanOp: _times,
    tf.ReluGradOp: lambda dy, x: dy * (x > 0).convert(dy.element),
    tf.Relu6GradOp: lambda dy, x: dy * ((x > 0) & (x < 6)).convert(dy.element),
    tf.TruncateModOp: _remainder,
}

_UNARY: _Unary = {
    tf.EluOp: lambda x: x.apply(tf.Expm1Op).where(x < 0, x),
    tf.ErfOp: lambda x: erf(x, x.scalar.bits),
    tf.ErfcOp: lambda x: erfc(x, x.scalar.bits),
    tf.Expm1Op: lambda x: (x * 0.5).apply(tf.TanhOp) * (x.exp() + 1),
    tf.Log1pOp: _log1p,
    tf.SeluOp: _selu,
    tf.SoftplusOp: lambda x: x.maximum(0) + (-abs(x)).exp().apply(tf.Log1pOp),
    tf.SoftsignOp: lambda x: x / (abs(x) + 1),
}

_BINARY: _Binary = {
    tf.FloorDivOp: _floor_divide,
    tf.FloorModOp: _floor_modulo,
    tf.SquaredDifferenceOp: lambda x, y: _squared_magnitude(x - y),
    tf.TruncateDivOp: _truncate_divide,
    tf.XdivyOp: lambda x, y: x.where(x.equal(0), x / y),
    tf.XlogyOp: lambda x, y: x.where(x.equal(0), x * y.log()),
    tf.Xlog1pyOp: lambda x, y: x.where(x.equal(0), x * y.apply(tf.Log1pOp)),
    tf.EluGradOp: lambda dy, y: (dy * (y + 1)).where(y < 0, dy),
    tf.SeluGradOp: _selu_gradient,
    tf.SoftplusGradOp: lambda dy, x: dy * x.apply(tf.SigmoidOp),
    tf.SoftsignGradOp: lambda dy, x: dy / _squared_magnitude(abs(x) + 1),
    tf.ReciprocalGradOp: lambda y, dy: _times(-(y * y).conjugate(), dy),
    tf.RsqrtGradOp: lambda y, dy: _times((y * y * y).conjugate() * -0.5, dy),
    tf.SigmoidGradOp: lambda y, dy: dy * y * (1 - y),
    tf.SqrtGradOp: lambda y, dy: _times(0.5 / y.conjugate(), dy),
    tf.TanhGradOp: lambda y, dy: dy * (1 - y * y),
}

RULES.add({op: exact(function) for op, function in {**_EXACT_UNARY, **_EXACT_BINARY}.items()})
RULES.add({op: widened(function) for op, function in {**_UNARY, **_BINARY}.items()})


@RULES.of(tf.AbsOp, tf.SignOp)
def on_integers(op: Operation, x: Tensor) -> Tensor | None:
    if x.scalar.kind != "int":
        return None
    return x.maximum(-x) if isinstance(op, tf.AbsOp) else x.clip(-1, 1)


@RULES.of(tf.LeakyReluOp, tf.LeakyReluGradOp)
def leaky_relu(op: tf.LeakyReluOp | tf.LeakyReluGradOp, *operands: Tensor) -> Tensor:
    passed = operands[0].widened()
    return passed.where(operands[-1] > 0, passed * op.alpha)


@RULES.of(tf.AddNOp)
def add_n(op: Operation, *terms: Tensor) -> Tensor:
    return reduce(operator.add, map(Tensor.widened, terms))


@RULES.of(tf.ClipByValueOp)
def clip(op: Operation, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Where the bounds cross, TensorFlow's lower one wins."""
    return x.minimum(high).maximum(low)


@RULES.of(tf.SelectOp)
def select(op: Operation, condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    return then.where(condition.along(condition.axes, then), otherwise)


@RULES.of(tf.CopyOp, tf.IdentityNOp, tf.NoOp)
def copy(op: Operation, *operands: Tensor) -> Results:
    return operands


@RULES.of(tf.ToBoolOp)
def truth(op: Operation, x: Tensor) -> Tensor:
    """A scalar is true if it is not zero, and any other tensor if it has elements."""
    x = x.of(x.build.count(x.dims, i64)) if x.dims else x
    return x if x.element == i1 else x.not_equal(0)
