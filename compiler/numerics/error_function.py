"""Erf and Erfc as polynomials, on anything that has arithmetic, `exp` and `where`.

The tests hold their relative error under 5e-6 in f32 and 1e-13 in f64.
"""

from collections.abc import Sequence
from math import factorial, pi, sqrt
from typing import Any

# For x >= 0 and t = 4 / (4 + x), erfc(x) = t * exp(-x * x) * P(2 * t - 1). Each P interpolates
# at the Chebyshev points of its degree. Its coefficients start with the constant one.
ERFC_TAIL_F32 = (
    0.273998915, 0.24413683, 0.193302191, 0.135220551, 0.0827125861, 0.0434624199,
    0.0190970071, 0.00668744263, 0.00152482994, -3.09121226e-05, -0.000111833943,
)  # fmt: skip
ERFC_TAIL_F64 = (
    0.2739989152501222, 0.24413718227020897, 0.19330217556641371, 0.13521345782924246,
    0.08271289696594587, 0.04350273428802562, 0.01909537877292438, 0.006592513568880727,
    0.0015280136275641417, 7.023836124041662e-05, -0.00011376218963412364,
    -4.419851513371886e-05, -9.106473571178365e-07, 4.705098883112607e-06,
    1.175259306116707e-06, -3.4229238239773124e-07, -2.1146181759170507e-07,
    7.426603009331636e-09, 2.955427837812086e-08, 5.145424934612078e-09,
    -2.754280682314526e-09, -1.1244661767374385e-09,
)  # fmt: skip

# Cephes's, which StableHLO's own expansion of `chlo.erfc` has for f32.
_CEPHES_NEAR = (
    1.12837911, -0.37612626, 0.112835854, -0.0268538129, 0.00518832775, -8.0101937e-4,
    7.85386146e-5,
)  # fmt: skip
_CEPHES_MIDDLE = (
    0.563825965, -0.274112701, 0.340488, -0.494451523, 0.621000468, -0.582473278, 0.368742466,
    -0.138703942, 0.0232682,
)  # fmt: skip
_CEPHES_FAR = (
    0.564189494, -0.282076746, 0.42184633, -1.01526523, 2.92101908, -7.49551868, 12.9772,
    -10.477664,
)  # fmt: skip
_LOG_OF_LARGEST_F32 = 88.7228394


def erfc(x: Any, bits: int) -> Any:
    tail = _tail(abs(x), bits)
    return (2 - tail).where(x < 0, tail)


def erf(x: Any, bits: int) -> Any:
    """Near zero, 1 - erfc(x) would lose its digits, so the Taylor series takes over there."""
    terms = range(12 if bits == 64 else 6)
    series = [2 / sqrt(pi) * (-1) ** n / (factorial(n) * (2 * n + 1)) for n in terms]
    magnitude = abs(x)
    far = 1 - _tail(magnitude, bits)
    return (x * polynomial(x * x, series)).where(magnitude < 0.5, (-far).where(x < 0, far))


def serialized_erfc(x: Any) -> Any:
    """What has become of `chlo.erfc` in an artifact of JAX's."""
    square, magnitude = x * x, abs(x)
    middle, far = (polynomial(1 / square, each) for each in (_CEPHES_MIDDLE, _CEPHES_FAR))
    tail = (-square).exp() * (1 / magnitude) * middle.where(magnitude < 2, far)
    tail = (x * 0).where(-square < -_LOG_OF_LARGEST_F32, tail)
    near = 1 - x * polynomial(square, _CEPHES_NEAR)
    return near.where(magnitude < 1, (2 - tail).where(x < 0, tail))


def _tail(x: Any, bits: int) -> Any:
    t = 4 / (x + 4)
    coefficients = ERFC_TAIL_F64 if bits == 64 else ERFC_TAIL_F32
    return t * polynomial(t * 2 - 1, coefficients) * (-(x * x)).exp()


def polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = x * total + coefficient
    return total
