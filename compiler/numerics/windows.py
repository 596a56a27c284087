"""Padding an array and sliding a window over it."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, cast

from conv_opt.ir.geometry import Window, dilated
from conv_opt.ir.shapes import count
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size

MAX_TAPS = 1 << 20


def pad(array: Array, pads: Sequence[tuple[int, int]], value: Any = 0) -> Array:
    """Negative amounts crop."""
    if not any(map(any, pads)):
        return array
    if any(before > 0 or after > 0 for before, after in pads):
        grown = [(max(before, 0), max(after, 0)) for before, after in pads]
        shape = [size + sum(amounts) for size, amounts in zip(array.shape, grown, strict=True)]
        check_size(shape)
        padded = np.full(shape, value, array.dtype)
        padded[tuple(slice(b, b + n) for (b, _), n in zip(grown, array.shape, strict=True))] = array
        array = padded
    sizes = zip(pads, array.shape, strict=True)
    return array[tuple(slice(max(-b, 0), max(size + min(a, 0), 0)) for (b, a), size in sizes)]


def unpad(array: Array, pads: Sequence[tuple[int, int]]) -> Array:
    return pad(array, [(-before, -after) for before, after in pads])


def taps(
    window: Window, input_sizes: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...]]]:
    """Each position in the window, with the slices of the padded input that it meets."""
    if (count(window.sizes) or 0) > MAX_TAPS:
        raise ValueError(f"is too large to evaluate: its window has over {MAX_TAPS} elements")
    outputs = cast(tuple[int, ...], window.output_sizes(tuple(input_sizes)))
    for tap in product(*map(range, cast(tuple[int, ...], window.sizes))):
        axes = zip(tap, window.dilations, window.strides, outputs, strict=True)
        yield tap, tuple(slice(i * d, i * d + dilated(n, s), s) for i, d, s, n in axes)
