"""How far two arrays are apart."""

from conv_opt.lazy import Array, np


def wide(array: Array) -> Array:
    return np.atleast_1d(array).astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def is_exact(array: Array) -> bool:
    return array.dtype.kind in "biu"


def is_finite(array: Array) -> bool:
    return bool(np.isfinite(wide(array)).all())


def finite_or_zero(array: Array) -> Array:
    return np.where(np.isfinite(array), array, 0)


def scale_of(array: Array) -> float:
    """The largest finite magnitude."""
    values = wide(array)
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def distance(first: Array, second: Array) -> Array:
    """Element by element. NaN and the infinities are infinitely far from all but themselves."""
    a, b = wide(first), wide(second)
    with np.errstate(all="ignore"):
        gap = np.abs(a - b)
    if is_exact(first):
        # Beyond 2**53, float64 hides small differences.
        return np.maximum(gap, first != second)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0, np.where(np.isnan(gap), np.inf, gap))


def flipped_zeros(first: Array, second: Array) -> int:
    """How many elements are 0.0 in one array and -0.0 in the other."""
    a, b = (wide(array).ravel().view(np.float64) for array in (first, second))
    return int(np.count_nonzero((a == 0) & (b == 0) & (np.signbit(a) != np.signbit(b))))
