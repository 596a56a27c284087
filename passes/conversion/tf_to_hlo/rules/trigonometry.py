"""The inverse and hyperbolic functions that StableHLO lacks, for real numbers."""

from collections.abc import Callable
from math import log

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term

_LARGE = 2.0**28
"""From here on, x * x + 1 rounds to x * x in every type."""


def _sqrt(x: Term) -> Term:
    return x.apply(hlo.SqrtOp)


def _log1p(x: Term) -> Term:
    return x.apply(hlo.LogPlusOneOp)


def _other_leg(x: Term) -> Term:
    """sqrt(1 - x * x), without losing digits near 1."""
    return _sqrt((1 - x) * (x + 1))


def _sinh(x: Term) -> Term:
    """The square of exp(x / 2) is halved first, as exp(x) overflows before sinh(x) does."""
    size = abs(x)
    grown, root = size.apply(hlo.ExponentialMinusOneOp), (size * 0.5).exp()
    small = (grown + grown / (grown + 1)) * 0.5
    return (root * 0.5 * root).where(size > 20, small) * x.apply(hlo.SignOp)


def _cosh(x: Term) -> Term:
    root = (abs(x) * 0.5).exp()
    return root * 0.5 * root + 0.5 / root / root


def _asinh(x: Term) -> Term:
    size, square = abs(x), x * x
    small = _log1p(size + square / (_sqrt(square + 1) + 1))
    return (size.apply(hlo.LogOp) + log(2)).where(size > _LARGE, small) * x.apply(hlo.SignOp)


def _acosh(x: Term) -> Term:
    small = _log1p(x - 1 + _sqrt(x - 1) * _sqrt(x + 1))
    return (x.apply(hlo.LogOp) + log(2)).where(x > _LARGE, small)


_FORMULAS: dict[type[Operation], Callable[[Term], Term]] = {
    tf.AcosOp: lambda x: _other_leg(x).apply(hlo.Atan2Op, x),
    tf.AcoshOp: _acosh,
    tf.AsinOp: lambda x: x.apply(hlo.Atan2Op, _other_leg(x)),
    tf.AsinhOp: _asinh,
    tf.AtanOp: lambda x: x.apply(hlo.Atan2Op, 1),
    tf.AtanhOp: lambda x: (_log1p(x) - _log1p(-x)) * 0.5,
    tf.CoshOp: _cosh,
    tf.SinhOp: _sinh,
}


@lowers(*_FORMULAS)
def formula(build: HloBuilder, op: tf.UnaryOp) -> SSAValue:
    x = Term(build, op.x).widened()
    if x.scalar.kind == "complex":
        raise Declined("is only lowered for real numbers")
    return _FORMULAS[type(op)](x).value
