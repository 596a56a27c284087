"""Resizing images: along the width and then the height, a weighted sum of a few gathers."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, Dims
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import np
from conv_opt.numerics import resize as methods
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term

MAX_LENGTH = 1 << 18
"""The longest axis whose indices and weights become constants."""
MAX_GATHERS = 4
"""ResizeArea reads as many pixels as it shrinks by, which are too many for a gather each."""

Samples = list[tuple[Term, Term | None]]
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
        return (
            factor
            if np.array_equal(indices, np.arange(self.static.source).repeat(factor))
            else None
        )

    def samples(self, build: HloBuilder) -> Samples:
        if not self.is_static:
            return self._computed_samples(build)
        return [
            (
                Term(build, build.array(at, i32)),
                None if w is None else Term(build, build.array(w, f32)),
            )
            for at, w in self.method(self.static)
        ]

    def _computed_samples(self, build: HloBuilder) -> Samples:
        """What `numerics.resize` works out, as ops."""
        if self.method not in (methods.nearest, methods.bilinear):
            raise Declined(f"needs a static height and width of at most {MAX_LENGTH}")
        corners, half = self.static.align_corners, 0.5 * self.static.half_pixel_centers
        pixels = Term(build, build.iota(f32, [self.target], 0))
        scale = pixels.like(self.source - corners) / build.maximum(self.target - corners, 1)
        centers = (pixels + half) * scale

        def index(position: Term, rounding: type[hlo.UnaryOp]) -> Term:
            return position.apply(rounding).convert(i32).maximum(0).minimum(self.source - 1)

        if self.method is methods.nearest:
            return [(index(centers, hlo.RoundNearestAfzOp if corners else hlo.FloorOp), None)]
        at = centers - half
        fraction = at - at.apply(hlo.FloorOp)
        return [(index(at, hlo.FloorOp), 1 - fraction), (index(at, hlo.CeilOp), fraction)]


def _axes(op: tf.ResizeFamilyOp, sources: Sequence[Dim], targets: Sequence[Dim]) -> Iterator[_Axis]:
    known = ([n if isinstance(n, int) else 1 for n in dims] for dims in (sources, targets))
    for index, axis in reversed(list(enumerate(op.axes(*known)))):
        yield _Axis(index + 1, sources[index], targets[index], type(op).METHOD, axis)


def target_sizes(build: HloBuilder, size: SSAValue, result: SSAValue) -> Dims:
    """The height and the width that an operand holds, as static as the result's type has them."""
    declared = (shape_of(result) or (None,) * 4)[1:3]
    return tuple(n or entry for n, entry in zip(declared, build.entries(size), strict=True))


def _result_sizes(build: HloBuilder, op: tf.ResizeFamilyOp) -> Sequence[Dim]:
    if isinstance(op, tf.ResizeBilinearGradOp):
        return build.dims(op.original_image)[1:3]
    return target_sizes(build, op.operands[1], op.result)


def _weighted(x: Term, axis: _Axis, weights: Term | None) -> Term:
    return x if weights is None else x * weights.along([axis.position], x)


@lowers(tf.ResizeOp)
def resize(build: HloBuilder, op: tf.ResizeOp) -> SSAValue:
    x = Term(build, op.images)
    x = x if isinstance(op, tf.ResizeNearestNeighborOp) else x.convert(f32)
    for axis in _axes(op, x.dims[1:3], _result_sizes(build, op)):
        if factor := axis.repeats():
            x = _repeated(x, axis.position, factor)
            continue
        if axis.is_static and len(samples := axis.method(axis.static)) > MAX_GATHERS:
            x = sum_of_samples(x, axis.position, samples)
            continue
        parts = [
            _weighted(x.of(build.take(x.value, indices.value, axis.position)), axis, weights)
            for indices, weights in axis.samples(build)
        ]
        x = reduce(operator.add, parts)
    return x.value


def sum_of_samples(x: Term, axis: int, samples: methods.Samples) -> Term:
    """One gather for all samples, along a new axis that is then summed over."""
    build = x.build
    indices, weights = (np.array(column).T for column in zip(*samples, strict=True))
    taken = x.of(build.take(x.value, build.array(indices, i32), axis))
    return (taken * x.of(build.array(weights, f32)).along([axis, axis + 1], taken)).sum([axis + 1])


def _repeated(x: Term, axis: int, factor: int) -> Term:
    """A broadcast, which back ends run far faster than a gather."""
    if factor == 1:
        return x
    before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
    axes = [a + (a > axis) for a in range(len(x.dims))]
    copies = x.build.broadcast(x.value, (*before, size, factor, *after), axes)
    return x.of(x.build.reshape(copies, (*before, size * factor, *after)))


@lowers(tf.ResizeGradientOp)
def resize_gradient(build: HloBuilder, op: tf.ResizeGradientOp) -> SSAValue:
    """Adds each pixel's gradient onto the pixels that it was read from."""
    x = Term(build, op.operands[0]).widened()
    for axis in _axes(op, _result_sizes(build, op), x.dims[1:3]):
        at, dims = axis.position, list(x.dims)
        dims[at] = axis.source
        total = build.fill(0, x.element, dims)
        numbers = (tuple(x.axes_except([at])), (at,), (), (), (at,), (1,))
        for indices, weights in axis.samples(build):
            operands = (total, indices.value, _weighted(x, axis, weights).value)
            body = hlo.body_applying(hlo.AddOp, x.element)
            total = build(
                hlo.ScatterOp, *operands, regions=[body], scatter_dimension_numbers=numbers
            )
        x = x.of(build.declare(total, dims))
    return x.value
