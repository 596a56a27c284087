"""The inverse and hyperbolic functions, for real numbers."""

from collections.abc import Callable
from math import log

from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_LARGE = 2.0**28
"""From here on, x * x + 1 rounds to x * x in every type."""


def _log1p(x: Tensor) -> Tensor:
    return x.apply(tf.Log1pOp)


def _other_leg(x: Tensor) -> Tensor:
    """sqrt(1 - x * x), without losing digits near 1."""
    return ((1 - x) * (x + 1)).sqrt()


def _sinh(x: Tensor) -> Tensor:
    """The square of exp(x / 2) is halved first, as exp(x) overflows before sinh(x) does."""
    size = abs(x)
    grown, root = size.apply(tf.Expm1Op), (size * 0.5).exp()
    small = (grown + grown / (grown + 1)) * 0.5
    return (root * 0.5 * root).where(size > 20, small) * x.sign()


def _cosh(x: Tensor) -> Tensor:
    """XNNPACK's exp makes 0 of a NaN."""
    root = (abs(x) * 0.5).exp()
    return x.where(x.is_nan(), root * 0.5 * root + 0.5 / root / root)


def _asinh(x: Tensor) -> Tensor:
    size, square = abs(x), x * x
    small = _log1p(size + square / ((square + 1).sqrt() + 1))
    return (size.log() + log(2)).where(size > _LARGE, small) * x.sign()


def _acosh(x: Tensor) -> Tensor:
    small = _log1p(x - 1 + (x - 1).sqrt() * (x + 1).sqrt())
    return (x.log() + log(2)).where(x > _LARGE, small)


_FUNCTIONS: dict[type[Operation], Callable[[Tensor], Tensor]] = {
    tf.AcosOp: lambda x: _other_leg(x).apply(tf.Atan2Op, x),
    tf.AcoshOp: _acosh,
    tf.AsinOp: lambda x: x.apply(tf.Atan2Op, _other_leg(x)),
    tf.AsinhOp: _asinh,
    tf.AtanOp: lambda x: x.apply(tf.Atan2Op, 1),
    tf.AtanhOp: lambda x: (_log1p(x) - _log1p(-x)) * 0.5,
    tf.CoshOp: _cosh,
    tf.SinhOp: _sinh,
    tf.TanOp: lambda x: x.apply(tf.SinOp) / x.apply(tf.CosOp),
}


@RULES.of(*_FUNCTIONS)
def function(op: Operation, x: Tensor) -> Tensor:
    if x.scalar.kind == "complex":
        raise Declined("is only lowered for real numbers")
    return _FUNCTIONS[type(op)](x.widened())
