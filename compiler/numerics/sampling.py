"""Reading images between their pixels: through a filter, or inside boxes.

The formulas take `xp`, NumPy or a stand-in with its names, so that a lowering can use them too.
They expect f32, in which TensorFlow decides close calls.
"""

from collections.abc import Callable, Sequence
from math import pi
from typing import Any, NamedTuple

from conv_opt.ir.shapes import require
from conv_opt.lazy import Array, np
from conv_opt.numerics.fake_quant import round_half_up
from conv_opt.numerics.resize import check_sizes, equally_many, weighted_sum


class Filter(NamedTuple):
    radius: float
    """How far TensorFlow reads, and so how far a NaN spreads. Some of the weights may be zero."""
    weight: Callable[[Any, Any], Any]
    """From `xp` and a distance that is not negative."""


def _lanczos(radius: int) -> Filter:
    def weight(xp: Any, x: Any) -> Any:
        angle = xp.maximum(x, 1e-3) * pi
        wave = xp.sin(angle) * xp.sin(angle / radius) * radius / (angle * angle)
        return xp.where(x > radius, 0, xp.where(x > 1e-3, wave, 1))

    return Filter(radius, weight)


def _cubic(b: float, c: float) -> Filter:
    """Of Mitchell and Netravali's family."""

    def weight(xp: Any, x: Any) -> Any:
        near = (x * (2 - 1.5 * b - c) + (2 * b + c - 3)) * x * x + (1 - b / 3)
        far = ((x * (-b / 6 - c) + (b + 5 * c)) * x - (2 * b + 8 * c)) * x + (4 * b / 3 + 4 * c)
        return xp.where(x < 1, near, xp.where(x < 2, far, 0))

    return Filter(2, weight)


def _gaussian(xp: Any, x: Any) -> Any:
    return xp.where(x < 1.5, xp.exp(x * x * -2), 0)


def _box(xp: Any, x: Any) -> Any:
    return (xp.sign(0.5 - x) + 1) * 0.5


def _triangle(xp: Any, x: Any) -> Any:
    return xp.maximum(1 - x, 0)


FILTERS = {
    "lanczos1": _lanczos(1),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "gaussian": Filter(1.5, _gaussian),
    "box": Filter(1, _box),
    "triangle": Filter(1, _triangle),
    "keyscubic": _cubic(0, 0.5),
    "mitchellcubic": _cubic(1 / 3, 1 / 3),
}


class Scaling(NamedTuple):
    """Along one axis, the point p of the input goes to p * scale + translation."""

    filter: Filter
    antialias: bool
    source: Any
    scale: Any
    translation: Any

    def stretch(self, xp: Any = np) -> Any:
        """A filter that shrinks an image must widen, or it would skip pixels."""
        return xp.maximum(1 / self.scale if self.antialias else self.scale * 0, 1)

    def centers(self, outputs: Any, xp: Any = np) -> Any:
        inverse = 1 / self.scale
        return xp.multiply(outputs + 0.5, inverse) - xp.multiply(inverse, self.translation)

    def weights(self, outputs: Any, inputs: Any, xp: Any = np) -> Any:
        """Of input pixels (columns) in output pixels (rows). Zeros outside the image."""
        centers, stretch = self.centers(outputs, xp), self.stretch(xp)
        weights = self.filter.weight(xp, abs((inputs + 0.5 - centers) * (1 / stretch)))
        reach = stretch * self.filter.radius
        beyond = (inputs < centers - reach - 0.5) | (inputs > centers + reach - 0.5)
        outside = (centers < 0) | (centers > self.source) | xp.greater_equal(inputs, self.source)
        weights = xp.where(beyond | outside, 0, weights)
        total = xp.sum(weights, axis=1, keepdims=True)
        return xp.where(abs(total) < 1e-35, 0, weights / xp.where(xp.equal(total, 0), 1, total))

    def first(self, outputs: Any, xp: Any = np) -> Any:
        """The first input pixel that each output pixel reads."""
        centers = self.centers(outputs, xp)
        first = xp.ceil(centers - self.stretch(xp) * self.filter.radius - 0.5)
        first = xp.minimum(xp.maximum(first, 0), self.source - 1)
        return xp.where((centers < 0) | (centers > self.source), 0, first)

    def span(self, xp: Any = np) -> Any:
        """How many input pixels an output pixel reads, unless the image ends first."""
        return xp.minimum(xp.ceil(self.stretch(xp) * self.filter.radius) * 2 + 1, self.source)

    def samples(self, target: int) -> list[tuple[Array, Array]]:
        """Pairs of an input index and a weight per output pixel."""
        require(self.scale > 0, "needs a positive scale")
        check_sizes(target, span := int(self.span()))
        outputs = np.arange(target, dtype=np.float32)[:, None]
        first = self.first(outputs)
        require(not np.isnan(first).any(), "needs a finite scale and translation")
        inputs = first + np.arange(span, dtype=np.float32)
        counts = (inputs < self.source).sum(axis=1)
        return equally_many(inputs.astype(np.int64).T, self.weights(outputs, inputs).T, counts)


def scale_and_translate(images: Array, scalings: Sequence[Scaling], size: Sequence[int]) -> Array:
    check_sizes(len(images), images.shape[3], *map(max, images.shape[1:3], size))
    for axis, scaling, target in zip((1, 2), scalings, size, strict=True):
        images = weighted_sum(images, axis, scaling.samples(target))
    return images


class Crop(NamedTuple):
    """Where the pixels (columns) of each box (rows) lie along one axis of the image."""

    outside: Any
    pixels: list[Any]
    """The nearest, or those on either side."""
    fraction: Any


def crop(
    start: Any, end: Any, steps: Any, source: Any, target: Any, nearest: bool, xp: Any = np
) -> Crop:
    """A box goes from `start` to `end`, where 0 is the first pixel and 1 the last."""
    last = source - 1
    stride = xp.divide((end - start) * last, xp.maximum(target - 1, 1))
    spread = xp.multiply(start, last) + xp.multiply(steps, stride)
    at = xp.where(target > 1, spread, (start + end) * 0.5 * last)
    outside = (at < 0) | (at > last)
    at = xp.where(outside, 0, at)
    pixels = [round_half_up(at, xp)] if nearest else [xp.floor(at), xp.ceil(at)]
    return Crop(outside, pixels, at - xp.floor(at))


def crops(boxes: Array, source: Sequence[int], target: Sequence[int], nearest: bool) -> list[Crop]:
    """For the height and the width."""
    require(np.isfinite(boxes).all(), "needs finite boxes")
    check_sizes(len(boxes), *target)
    edges = boxes.astype(np.float32).T[:, :, None]
    return [
        crop(start, end, np.arange(m, dtype=np.float32), np.float32(n), np.float32(m), nearest)
        for start, end, n, m in zip(edges[:2], edges[2:], source, target, strict=True)
    ]


def blended(values: Sequence[Any], fraction: Any) -> Any:
    return values[0] + (values[1] - values[0]) * fraction if values[1:] else values[0]


def crop_and_resize(images: Array, owners: Array, rows: Crop, columns: Crop, fill: float) -> Array:
    check_sizes(*rows.outside.shape, columns.outside.shape[1], images.shape[3])

    def row(y: Array) -> Array:
        at = (owners[:, None, None], y.astype(np.int64)[:, :, None])
        read = [images[*at, x.astype(np.int64)[:, None]].astype(np.float32) for x in columns.pixels]
        return blended(read, columns.fraction[:, None, :, None])

    values = blended(list(map(row, rows.pixels)), rows.fraction[:, :, None, None])
    return np.where(
        rows.outside[:, :, None, None] | columns.outside[:, None, :, None], fill, values
    )
