"""Resizing images: along the width and then the height, a weighted sum of a few gathers.

A matrix product would carry one NaN to the whole image, through its weights of zero.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from xdsl.dialects.builtin import f32, i32

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir.layout import inverse
from conv_opt.lazy import np
from conv_opt.numerics import resize as methods
from conv_opt.passes.decompose.operands import target_sizes
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

MAX_LENGTH = 1 << 18
"""The longest axis whose indices and weights become constants."""

MAX_GATHERS = 4
"""ResizeArea reads as many pixels as it shrinks by, which are too many for a gather each."""

Samples = list[tuple[Tensor, Tensor | None]]
"""Pairs of an input index and a weight per output pixel. No weights means a plain copy."""


class _Axis(NamedTuple):
    position: int
    source: Dim
    target: Dim
    method: methods.Method
    static: methods.Axis
    """Its sizes only hold where `source` and `target` are static."""

    @property
    def is_static(self) -> bool:
        sizes = (self.source, self.target)
        return all(isinstance(size, int) and size <= MAX_LENGTH for size in sizes)

    def repeats(self) -> int | None:
        """How many copies it makes of each pixel, if that is all it does."""
        if self.method is not methods.nearest or not self.is_static:
            return None
        factor, indices = self.static.target // self.static.source, self.method(self.static)[0][0]
        copies = np.arange(self.static.source).repeat(factor)
        return factor if np.array_equal(indices, copies) else None

    def samples(self, build: FormulaBuilder) -> Samples:
        if not self.is_static:
            return self._computed_samples(build)
        return [
            (build.tensor(at, i32), None if weights is None else build.tensor(weights, f32))
            for at, weights in self.method(self.static)
        ]

    def _computed_samples(self, build: FormulaBuilder) -> Samples:
        """What `numerics.resize` works out, as ops."""
        if self.method not in (methods.nearest, methods.bilinear):
            raise Declined(f"needs a static height and width of at most {MAX_LENGTH}")
        corners, half = self.static.align_corners, 0.5 * self.static.half_pixel_centers
        [pixels] = build.grid([self.target], f32)
        scale = pixels.like(self.source - corners) / build.maximum(self.target - corners, 1)
        centers = (pixels + half) * scale

        def index(position: Tensor) -> Tensor:
            return position.convert(i32).clip(0, self.source - 1)

        if self.method is methods.nearest:
            return [(index(centers.rounded_away() if corners else centers.floor()), None)]
        at = centers - half
        fraction = at - at.floor()
        return [(index(at.floor()), 1 - fraction), (index(at.ceil()), fraction)]


def _axes(op: tf.ResizeFamilyOp, sources: Sequence[Dim], targets: Sequence[Dim]) -> Iterator[_Axis]:
    known = ([n if isinstance(n, int) else 1 for n in dims] for dims in (sources, targets))
    for index, axis in reversed(list(enumerate(op.axes(*known)))):
        yield _Axis(index + 1, sources[index], targets[index], type(op).METHOD, axis)


def _weighted(x: Tensor, axis: int, weights: Tensor | None) -> Tensor:
    return x if weights is None else x * weights.along([axis], x)


@RULES.of(tf.ResizeOp)
def resize(op: tf.ResizeOp, x: Tensor, size: Tensor) -> Tensor:
    x = x if isinstance(op, tf.ResizeNearestNeighborOp) else x.convert(f32)
    for axis in _axes(op, x.dims[1:3], target_sizes(size, op.result)):
        at = axis.position
        if factor := axis.repeats():
            x = _repeated(x, at, factor)
        elif axis.is_static and len(samples := axis.method(axis.static)) > MAX_GATHERS:
            x = sum_of_samples(x, at, samples)
        else:
            parts = (_weighted(x.take(i, at), at, weights) for i, weights in axis.samples(x.build))
            x = reduce(operator.add, parts)
    return x


def sum_of_samples(x: Tensor, axis: int, samples: methods.Samples) -> Tensor:
    """One gather for all samples, along a new axis that is then summed over."""
    indices, weights = (np.array(column).T for column in zip(*samples, strict=True))
    taken = x.take(indices, axis)
    return (taken * x.like(weights).along([axis, axis + 1], taken)).sum([axis + 1])


def _repeated(x: Tensor, axis: int, factor: int) -> Tensor:
    """A broadcast, which back ends run far faster than a gather."""
    if factor == 1:
        return x
    before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
    copies = x.broadcast((*before, size, factor, *after), [a + (a > axis) for a in x.axes])
    return copies.reshape((*before, size * factor, *after))


@RULES.of(tf.ResizeGradientOp)
def resize_gradient(op: tf.ResizeGradientOp, dy: Tensor, original: Tensor) -> Tensor:
    """Adds each pixel's gradient onto the pixels that it was read from."""
    is_image = isinstance(op, tf.ResizeBilinearGradOp)
    sources = original.dims[1:3] if is_image else target_sizes(original, op.result)
    x = dy.widened()
    for axis in _axes(op, sources, x.dims[1:3]):
        order = [axis.position, *x.axes_except([axis.position])]
        rows = x.transpose(order)
        samples = axis.samples(x.build)
        shares = concatenate([_weighted(rows, 0, weights) for _, weights in samples], 0)
        ids = concatenate([indices for indices, _ in samples], 0)
        sums = shares.apply(tf.UnsortedSegmentSumOp, ids, axis.source)
        x = sums.declare((axis.source, *rows.dims[1:])).transpose(inverse(order))
    return x
