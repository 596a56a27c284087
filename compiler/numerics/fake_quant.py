"""Rounding floats to the levels of an integer type, as quantization-aware training does.

The formulas take `xp`, NumPy or a stand-in with its names, so that a lowering can use them too.
They expect f32, in which TensorFlow decides close calls.
"""

from typing import Any, NamedTuple

from conv_opt.lazy import np


class Grid(NamedTuple):
    """Level q stands for (q - zero_point) * scale. Each field has the shape of the range."""

    low: Any
    high: Any
    scale: Any
    inverse_scale: Any
    zero_point: Any
    """Among the unsigned levels, as a float."""
    is_unset: Any
    """Where the range is [0, 0], as before training, or None if that is nowhere."""


def levels(num_bits: int, narrow_range: bool) -> tuple[int, int]:
    """The first and the last."""
    return int(narrow_range), (1 << num_bits) - 1


def nudged(low: Any, high: Any, num_bits: int, narrow_range: bool, xp: Any = np) -> Grid:
    """The grid for a range, which is shifted so that zero lies exactly on a level."""
    first, last = levels(num_bits, narrow_range)
    is_unset = xp.equal(low, 0) & xp.equal(high, 0)
    width = xp.where(is_unset, 1, high - low)
    scale = xp.divide(width, last - first)
    zero = xp.minimum(xp.maximum(first - xp.divide(low, scale), first), last)
    zero = round_half_up(zero, xp)
    ends = (xp.multiply(first - zero, scale), xp.multiply(last - zero, scale))
    return Grid(*ends, scale, (last - first) / width, zero, is_unset)


def round_half_up(x: Any, xp: Any = np) -> Any:
    """Adding a half first would round the float just below a half up."""
    whole = xp.floor(x)
    return xp.where(x - whole < 0.5, whole, whole + 1)


def snapped(x: Any, grid: Grid, narrow_range: bool, divides: bool, xp: Any = np) -> Any:
    """The nearest value on the grid. Some kernels divide by the scale, and others multiply."""
    shifted = xp.maximum(xp.minimum(x, grid.high), grid.low) - grid.low
    steps = xp.divide(shifted, grid.scale) if divides else xp.multiply(shifted, grid.inverse_scale)
    rounded = xp.floor(steps - (grid.zero_point - int(narrow_range)) + 0.5)
    return _unless_unset(rounded * grid.scale, 0, grid, xp)


def shares(gradient: Any, x: Any, grid: Grid, xp: Any = np) -> list[Any]:
    """The gradient where `x` is inside the range, where it is below, and where it is above."""
    inside = xp.greater_equal(x, grid.low) & xp.greater_equal(grid.high, x)
    masks = (inside, x < grid.low, x > grid.high)
    parts = (xp.where(mask, gradient, gradient * 0) for mask in masks)
    return [_unless_unset(a, b, grid, xp) for a, b in zip(parts, (gradient, 0, 0), strict=True)]


def _unless_unset(value: Any, otherwise: Any, grid: Grid, xp: Any) -> Any:
    return value if grid.is_unset is None else xp.where(grid.is_unset, otherwise, value)
