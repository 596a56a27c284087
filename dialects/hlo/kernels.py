"""Element-wise arithmetic as XLA does it, where NumPy's differs."""

import math
from collections.abc import Sequence
from typing import Any

from conv_opt.ir.shapes import require
from conv_opt.lazy import Array, np


def divide(x: Array, y: Array) -> Array:
    """Integers round towards zero."""
    return (x - remainder(x, y)) // y if x.dtype.kind in "iu" else x / y


def remainder(x: Array, y: Array) -> Array:
    require(x.dtype.kind not in "iu" or y.all(), "integer division by zero")
    return np.fmod(x, y)


def power(x: Array, y: Array) -> Array:
    """An integer to a negative power is 0, unless it is 1 or -1."""
    if x.dtype.kind != "i":
        return np.power(x, y)
    powers = np.power(x, np.where(y < 0, y & 1, y))
    return np.where((y < 0) & (x != 1) & (x != -1), np.zeros_like(powers), powers)


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x)


def round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def sign(x: Array) -> Array:
    """A zero keeps its sign."""
    return np.where(x == 0, x, x / np.abs(x) if x.dtype.kind == "c" else np.sign(x))


def maximum(x: Array, y: Array) -> Array:
    """0.0 is above -0.0."""
    return _break_ties(np.maximum(x, y), x, y, negative=False)


def minimum(x: Array, y: Array) -> Array:
    return _break_ties(np.minimum(x, y), x, y, negative=True)


def _break_ties(result: Array, x: Array, y: Array, *, negative: bool) -> Array:
    """Of two zeros, NumPy returns whichever the processor does."""
    if result.dtype.kind != "f" or not (tied := x == y).any():
        return result
    return np.where(tied, np.where(np.signbit(x) == negative, x, y), result)


def total_order(x: Array) -> Array:
    """Integers that order floats as -NaN < -inf < -0 < 0 < inf < NaN."""
    if x.dtype.kind != "f":
        return x
    bits = x.view(f"int{8 * x.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def as_indices(x: Array) -> Array:
    """As int64, where an unsigned value that is too large does not turn negative."""
    if x.dtype == np.uint64:
        x = np.minimum(x, np.uint64(np.iinfo(np.int64).max))
    return np.asarray(x, np.int64)


def summing_dtype(result: "np.dtype[Any]", *operands: Array) -> "np.dtype[Any]":
    """Products are summed in the result's type where that is wider than the operands'."""
    if result.kind in "iu" and all(x.dtype.kind in "biu" for x in operands):
        return result  # Integers wrap around alike before and after the sum.
    narrow_float = result.itemsize == 2 and result.kind not in "iu"
    return np.result_type(*(x.dtype for x in operands), np.float32 if narrow_float else result)


def atan2(y: Array, x: Array) -> Array:
    if y.dtype.kind != "c":
        return np.arctan2(y, x)
    return -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y))


def _unsigned(x: Array) -> Array:
    return x.view(f"uint{8 * x.itemsize}")


def shift_left(x: Array, count: Array) -> Array:
    """In all shifts the count is unsigned, and may exceed the width. So it is in NumPy."""
    return np.left_shift(_unsigned(x), _unsigned(count)).view(x.dtype)


def shift_unsigned(x: Array, count: Array) -> Array:
    return np.right_shift(_unsigned(x), _unsigned(count)).view(x.dtype)


def shift_signed(x: Array, count: Array) -> Array:
    signed = f"int{8 * x.itemsize}"
    count = np.minimum(_unsigned(count), 8 * x.itemsize - 1).astype(signed)
    return np.right_shift(x.view(signed), count).view(x.dtype)


def count_ones(x: Array) -> Array:
    octets = np.ascontiguousarray(x).view(np.uint8).reshape(*x.shape, x.itemsize)
    return np.unpackbits(octets, -1).sum(-1)


def leading_zeros(x: Array) -> Array:
    bits, width = _unsigned(x), 8 * x.itemsize
    return np.sum([bits >> shift == 0 for shift in range(width)], 0)


def as_matrices(array: Array, groups: Sequence[Sequence[int]]) -> Array:
    """An operand of a general product, with its batch, free and contracted axes merged."""
    ordered = array.transpose([axis for group in groups for axis in group])
    return ordered.reshape([math.prod(array.shape[axis] for axis in group) for group in groups])
