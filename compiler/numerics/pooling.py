"""Pooling and its gradients. The window covers every axis, so layout plays no part."""

from collections.abc import Sequence
from typing import Any

from conv_opt.ir.geometry import Window
from conv_opt.lazy import Array, np
from conv_opt.numerics.windows import pad, taps, unpad


def lowest(dtype: "np.dtype[Any]") -> Any:
    return np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


def reduce_window(window: Window, image: Array, combine: Any, initial: Any) -> Array:
    """`combine` is a ufunc such as `np.add`. The padding holds `initial`."""
    padded = pad(image, window.pads(image.shape), initial)
    output = None
    for _, at in taps(window, image.shape):
        output = padded[at].copy() if output is None else combine(output, padded[at], out=output)
    assert output is not None
    return output


def max_pool(window: Window, image: Array) -> Array:
    return reduce_window(window, image, np.maximum, lowest(image.dtype))


def average_pool(window: Window, image: Array) -> Array:
    return reduce_window(window, image, np.add, 0) / window_counts(window, image.shape, image.dtype)


def max_pool_gradient(window: Window, image: Array, gradient: Array) -> Array:
    """Of equal maxima in a window, the first takes the whole gradient."""
    pads, maxima = window.pads(image.shape), max_pool(window, image)
    padded, inside = pad(image, pads), pad(np.ones(image.shape, bool), pads, False)
    total, unclaimed = np.zeros(padded.shape, gradient.dtype), np.ones(maxima.shape, bool)
    for _, at in taps(window, image.shape):
        wins = unclaimed & inside[at] & (padded[at] == maxima)
        total[at] += np.where(wins, gradient, 0)
        unclaimed &= ~wins
    return unpad(total, pads)


def average_pool_gradient(window: Window, shape: tuple[int, ...], gradient: Array) -> Array:
    pads = window.pads(shape)
    total = pad(np.zeros(shape, gradient.dtype), pads)
    share = gradient / window_counts(window, shape, gradient.dtype)
    for _, at in taps(window, shape):
        total[at] += share
    return unpad(total, pads)


def window_counts(window: Window, shape: Sequence[int], dtype: "np.dtype[Any]") -> Array:
    """How many elements of each window are not padding."""
    axes = zip(shape, window.sizes, window.strides, window.pads(tuple(shape)), strict=True)
    moving = [1 if (size, step, pads) == (1, 1, (0, 0)) else n for n, size, step, pads in axes]
    return reduce_window(window, np.ones(moving, dtype), np.add, 0)


def max_positions(window: Window, image: Array) -> Array:
    """Where in the flattened image each window has its first maximum, or its first NaN."""
    pads, maxima = window.pads(image.shape), max_pool(window, image)
    padded, positions = pad(image, pads), pad(np.arange(image.size).reshape(image.shape), pads, -1)
    found = np.full(maxima.shape, -1)
    for _, at in taps(window, image.shape):
        wins = (padded[at] == maxima) | (padded[at] != padded[at])
        found = np.where(wins & (found < 0), positions[at], found)
    return found
