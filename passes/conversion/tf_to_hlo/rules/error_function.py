"""Erf and Erfc, which StableHLO lacks, as polynomials.

The tests hold their relative error under 5e-6 in f32 and 1e-13 in f64.
"""

from collections.abc import Sequence
from math import factorial, pi, sqrt

from conv_opt.numerics.error_function import ERFC_TAIL_F32, ERFC_TAIL_F64
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term


def erfc(x: Term) -> Term:
    tail = _tail(abs(x))
    return (2 - tail).where(x < 0, tail)


def erf(x: Term) -> Term:
    """Near zero, 1 - erfc(x) would lose its digits, so the Taylor series takes over there."""
    terms = range(12 if x.scalar.bits == 64 else 6)
    series = [2 / sqrt(pi) * (-1) ** n / (factorial(n) * (2 * n + 1)) for n in terms]
    magnitude = abs(x)
    far = 1 - _tail(magnitude)
    return (x * _polynomial(x * x, series)).where(magnitude < 0.5, (-far).where(x < 0, far))


def _tail(x: Term) -> Term:
    t = 4 / (x + 4)
    coefficients = ERFC_TAIL_F64 if x.scalar.bits == 64 else ERFC_TAIL_F32
    return t * _polynomial(t * 2 - 1, coefficients) * (-(x * x)).exp()


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total
