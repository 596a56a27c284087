"""Erf and Erfc, which StableHLO lacks, as polynomials."""

from collections.abc import Sequence
from math import factorial, pi, sqrt

from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term

# For x >= 0 and t = 4 / (4 + x), erfc(x) = t * exp(-x * x) * P(2 * t - 1). Each P interpolates
# at the Chebyshev points of its degree. Its coefficients start with the constant one.
_TAIL_F32 = (
    0.273998915, 0.24413683, 0.193302191, 0.135220551, 0.0827125861, 0.0434624199,
    0.0190970071, 0.00668744263, 0.00152482994, -3.09121226e-05, -0.000111833943,
)  # fmt: skip
_TAIL_F64 = (
    0.2739989152501222, 0.24413718227020897, 0.19330217556641371, 0.13521345782924246,
    0.08271289696594587, 0.04350273428802562, 0.01909537877292438, 0.006592513568880727,
    0.0015280136275641417, 7.023836124041662e-05, -0.00011376218963412364,
    -4.419851513371886e-05, -9.106473571178365e-07, 4.705098883112607e-06,
    1.175259306116707e-06, -3.4229238239773124e-07, -2.1146181759170507e-07,
    7.426603009331636e-09, 2.955427837812086e-08, 5.145424934612078e-09,
    -2.754280682314526e-09, -1.1244661767374385e-09,
)  # fmt: skip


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
    coefficients = _TAIL_F64 if x.scalar.bits == 64 else _TAIL_F32
    return t * _polynomial(t * 2 - 1, coefficients) * (-(x * x)).exp()


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total
