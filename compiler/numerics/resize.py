"""TensorFlow's image resizing. Each method is separable: an output pixel is a weighted sum of a
few input pixels along one axis, and then along the other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import starmap

from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size


@dataclass(frozen=True)
class Axis:
    source: int
    target: int
    align_corners: bool
    half_pixel_centers: bool

    @property
    def scale(self) -> "np.float32":
        corners = self.align_corners and self.target > 1
        return np.float32(self.source - corners) / np.float32(self.target - corners)

    def centers(self) -> Array:
        """Where each output pixel lies in the input. In float32, which decides close calls."""
        return (np.arange(self.target, dtype=np.float32) + self._half) * self.scale

    def coordinates(self) -> Array:
        return self.centers() - self._half

    def clamp(self, indices: Array) -> Array:
        return np.clip(indices, 0, self.source - 1).astype(np.int64)

    @property
    def _half(self) -> "np.float32":
        return np.float32(0.5 * self.half_pixel_centers)


Samples = list[tuple[Array, Array | None]]
"""Pairs of an input index and a weight per output pixel. No weights means a plain copy."""
Method = Callable[[Axis], Samples]


def nearest(axis: Axis) -> Samples:
    centers = axis.centers().astype(np.float64)
    return [(axis.clamp(np.floor(centers + 0.5 * axis.align_corners)), None)]


def bilinear(axis: Axis) -> Samples:
    at = axis.coordinates()
    low = np.floor(at)
    return [(axis.clamp(low), 1 - (at - low)), (axis.clamp(np.ceil(at)), at - low)]


def bicubic(axis: Axis) -> Samples:
    at = axis.coordinates()
    low = np.floor(at)
    fraction = np.rint((at - low) * 1024) / 1024  # TensorFlow reads its weights from a table.
    a = -0.5 if axis.half_pixel_centers else -0.75
    weights: list[Array] = []
    for offset in range(-1, 3):
        x = np.abs(fraction - offset)
        near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
        inside = (axis.clamp(low + offset) == low + offset) | (not axis.half_pixel_centers)
        weights.append((near if offset in (0, 1) else far) * inside)
    return [(axis.clamp(low + i - 1), weight / sum(weights)) for i, weight in enumerate(weights)]


def area(axis: Axis) -> Samples:
    if axis.scale == 0:
        return [(np.zeros(axis.target, np.int64), np.ones(axis.target, np.float32))]
    edges = np.arange(axis.target + 1, dtype=np.float32) * axis.scale
    offsets = np.arange(int(np.ceil(axis.scale)) + 1, dtype=np.float32)
    pixels = np.floor(edges[:-1]) + offsets[:, None]
    overlaps = np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1])
    counts = np.maximum((overlaps > 0).sum(axis=0), 1)
    return [*equally_many(axis.clamp(pixels), overlaps / axis.scale, counts)]


def equally_many(indices: Array, weights: Array, counts: Array) -> list[tuple[Array, Array]]:
    """The samples of output pixels (columns) that read only their first `counts` rows.

    One that reads fewer than the others repeats its last pixel, whose weight the repeats share. A
    weight of zero would not do: it lets a NaN in, and makes one of an infinity.
    """
    most = int(counts.max())
    rows = np.minimum(np.arange(most)[:, None], counts - 1)
    repeats = np.where(rows == counts - 1, most - rows, 1).astype(weights.dtype)
    indices, weights = (np.take_along_axis(each, rows, 0) for each in (indices, weights))
    return list(zip(indices, weights / repeats, strict=True))


def check_sizes(*sizes: int) -> None:
    """An empty result is no excuse, as indices are made for each of its other axes."""
    check_size([size or 1 for size in sizes])


def _check_images(images: Array, *axes: Axis) -> None:
    check_sizes(len(images), *(max(axis.source, axis.target) for axis in axes), images.shape[-1])


def weighted_sum(images: Array, axis: int, samples: Iterable[tuple[Array, Array | None]]) -> Array:
    def term(indices: Array, weights: Array | None) -> Array:
        taken = images.take(indices, axis)
        if weights is None:
            return taken
        return taken.astype(np.float32, copy=False) * weights.reshape(-1, *[1] * (3 - axis))

    terms = starmap(term, samples)
    return sum(terms, next(terms))


def resize(images: Array, method: Method, height: Axis, width: Axis) -> Array:
    _check_images(images, height, width)
    return weighted_sum(weighted_sum(images, 2, method(width)), 1, method(height))


def gradient(grads: Array, method: Method, height: Axis, width: Axis) -> Array:
    """Adds each output pixel's gradient back onto the input pixels that it read."""
    _check_images(grads, height, width)
    for position, axis in ((2, width), (1, height)):
        rows = grads.swapaxes(0, position)
        total = np.zeros((axis.source, *rows.shape[1:]), rows.dtype)
        for indices, weights in method(axis):
            np.add.at(
                total, indices, rows if weights is None else rows * weights.reshape(-1, 1, 1, 1)
            )
        grads = total.swapaxes(0, position)
    return grads
