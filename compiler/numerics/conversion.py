"""Changing an array's element type as XLA does."""

from typing import Any

from conv_opt.lazy import Array, np


def convert(x: Array, dtype: "np.dtype[Any]") -> Array:
    """A float that an integer type cannot hold becomes the nearest integer, and NaN becomes 0."""
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = np.real(x)
    if dtype.name == "bfloat16":
        x = x.astype(np.float32, copy=False)  # XLA and TensorFlow both round twice.
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype, copy=False)
    limits, fits = np.iinfo(dtype), fits_integer(x, dtype)
    nearest = np.where(x > 0, np.array(limits.max, dtype), np.array(limits.min, dtype))
    return np.where(fits | np.isnan(x), np.where(fits, x, 0).astype(dtype), nearest)


def fits_integer(x: Array, dtype: "np.dtype[Any]") -> Array:
    """Where a float, rounded towards zero, is in the range of an integer type."""
    limits, whole = np.iinfo(dtype), np.trunc(x.astype(np.float64))
    # Unlike the highest integer, the one after it is exact as a float.
    return (whole >= float(limits.min)) & (whole < float(limits.max + 1))
