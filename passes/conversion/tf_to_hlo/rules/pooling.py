"""Max and average pooling, their gradients, and local response normalization."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from math import prod
from typing import Any, cast

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, Dims
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Window
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import sizes_in
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term

MAX_TAPS = 27
"""The largest window whose gradient is spelled out element by element."""

Pads = Sequence[tuple[Dim, Dim]]


def _settings(window: Window, pads: Pads) -> dict[str, Any]:
    settings = {"window_dimensions": window.sizes, "window_strides": window.strides}
    return settings | {"padding": pads} if any(map(any, pads)) else settings


def _is_static(dims: Dims) -> bool:
    return shapes.is_static(static_part(dims))


def _pool(x: Term, combine: type[hlo.ElementwiseOp], window: Window) -> Term:
    build, initial, dims = x.build, x.identity_of(combine), x.dims
    pads = build.window_pads(window, dims)
    if not _is_static(dims):
        # The amounts may be dynamic, and IREE takes no padding on any dynamic tensor's window.
        x, pads = x.of(build.pad(x.value, pads, initial)), []
    pooled = _reduce_window(x, combine, window, pads).value
    moving = _moving_axes(window)
    kept = [
        axis not in moving or window.padding == "SAME" and window.strides[axis] == 1
        for axis in range(len(dims))
    ]
    return x.of(
        build.declare(pooled, [n if same else None for n, same in zip(dims, kept, strict=True)])
    )


def _reduce_window(x: Term, combine: type[hlo.ElementwiseOp], window: Window, pads: Pads) -> Term:
    build, dims = x.build, x.dims
    if not _is_static(dims) and len(dims) == 4 and 3 in _moving_axes(window):
        # On a dynamic tensor, IREE only compiles windows that leave the last axis alone.
        window = Window((*window.sizes, 1), (*window.strides, 1), (1,) * 5, "VALID")
        volume = x.of(build.broadcast(x.value, (*dims, 1), range(4)))
        return _reduce_window(volume, combine, window, pads).reduce(combine, [4])
    settings = _settings(window, pads) | {"regions": [hlo.body_applying(combine, x.element)]}
    return x.of(build(hlo.ReduceWindowOp, x.value, x.identity_of(combine), **settings))


def _moving_axes(window: Window) -> list[int]:
    pads = window.pads((0,) * len(window.sizes))
    axes = enumerate(zip(window.sizes, window.strides, pads, strict=True))
    return [axis for axis, settings in axes if settings != (1, 1, (0, 0))]


def window_sums(x: Term, window: Window) -> Term:
    return _pool(x, hlo.AddOp, window)


def _averaged(totals: Term, window: Window, dims: Dims) -> Term:
    """Divided by how many elements of each window are not padding."""
    build, moving = totals.build, _moving_axes(window)
    if not any(map(any, build.window_pads(window, dims))):
        return totals / prod(cast(tuple[int, ...], window.sizes))
    ones = build.fill(1, totals.element, [n if a in moving else 1 for a, n in enumerate(dims)])
    return totals / _pool(totals.of(ones), hlo.AddOp, window).broadcast_to(totals.dims)


@lowers(tf.MaxPoolingOp, tf.MaxPoolV2Op)
def max_pool(build: HloBuilder, op: tf.MaxPoolingOp | tf.MaxPoolV2Op) -> SSAValue:
    if (window := op.window) is None:
        raise Declined("needs constants as its window and strides")
    return _pool(Term(build, op.input), hlo.MaximumOp, window).value


@lowers(tf.AveragePoolingOp)
def average_pool(build: HloBuilder, op: tf.AveragePoolingOp) -> SSAValue:
    x = Term(build, op.input).widened()
    return _averaged(_pool(x, hlo.AddOp, op.window), op.window, x.dims).value


@lowers(tf.MaxPoolingGradientOp)
def max_pool_gradient(build: HloBuilder, op: tf.MaxPoolingGradientOp) -> SSAValue:
    """Of equal maxima in a window, the first takes the whole gradient, as in TensorFlow."""
    x, gradient = Term(build, op.orig_input).widened(), Term(build, op.grad).widened()
    window, sizes = op.window, cast(tuple[int, ...], op.window.sizes)
    shapes.merge(window.output_sizes(static_part(x.dims)), static_part(gradient.dims))
    pads = build.window_pads(window, x.dims)
    if prod(sizes) <= MAX_TAPS and 0 not in gradient.dims:
        return _gradient_by_taps(x, gradient, window, pads).value
    none = [(0, 0)] * len(pads)
    inside, outside = (pads, none) if _is_static(sum(pads, ())) else (none, pads)
    regions = [
        hlo.body_applying(hlo.CompareOp, x.element, comparison_direction="GE"),
        hlo.body_applying(hlo.AddOp, x.element),
    ]
    image = build.pad(x.value, outside, x.identity_of(hlo.MaximumOp))
    operands = (image, gradient.value, x.like(0).value)
    total = build(hlo.SelectAndScatterOp, *operands, regions=regions, **_settings(window, inside))
    return build.declare(build.pad(total, [(-low, -high) for low, high in outside]), x.dims)


def _gradient_by_taps(x: Term, gradient: Term, window: Window, pads: Pads) -> Term:
    """One strided slice per position in the window.

    With select_and_scatter, back ends choose how ties are broken, and IREE refuses overlaps.
    """
    build, gaps = x.build, [stride - 1 for stride in window.strides]
    maxima = _pool(x, hlo.MaximumOp, window)
    # NaN equals nothing, so the padding never wins.
    filler = (
        x.like(float("nan")).value if x.scalar.kind == "float" else x.identity_of(hlo.MaximumOp)
    )
    image = x.of(build.pad(x.value, pads, filler))
    spans = [
        (count - 1) * step + 1 for count, step in zip(maxima.dims, window.strides, strict=True)
    ]
    unclaimed, parts = gradient.broadcast_to(maxima.dims), list[Term]()
    for tap in product(*map(range, cast(tuple[int, ...], window.sizes))):
        limits = list(map(operator.add, spans, tap))
        seen = build.declare(build.slice(image.value, tap, limits, window.strides), maxima.dims)
        wins = maxima.compare("EQ", x.of(seen))
        axes = zip(tap, limits, image.dims, pads, strict=True)
        margins = [(start - low, size - limit - high) for start, limit, size, (low, high) in axes]
        part = build.pad(unclaimed.where(wins, 0).value, margins, interior=gaps)
        parts.append(x.of(build.declare(part, x.dims)))
        unclaimed = x.like(0).where(wins, unclaimed)
    return reduce(operator.add, parts)


@lowers(tf.AveragePoolingGradientOp)
def average_pool_gradient(build: HloBuilder, op: tf.AveragePoolingGradientOp) -> SSAValue:
    """Each share is put where its window starts, and summed into all that the window covers."""
    window, dims = op.window, sizes_in(build, op.orig_input_shape, op.result)
    shapes.merge(window.output_sizes(static_part(dims)), hlo.sizes_of(op.grad))
    moving, given = _moving_axes(window), build.dims(op.grad)
    dims = tuple(size if axis in moving else given[axis] for axis, size in enumerate(dims))
    shares = _averaged(Term(build, op.grad).widened(), window, dims)
    margins = [(size - 1, size - 1) for size in cast(tuple[int, ...], window.sizes)]
    spread = build.pad(shares.value, margins, interior=[stride - 1 for stride in window.strides])
    every_position = replace(window, strides=(1,) * len(dims), padding="VALID")
    covered = _pool(shares.of(spread), hlo.AddOp, every_position)
    axes = zip(build.window_pads(window, dims), dims, covered.dims, strict=True)
    amounts = [(-before, size + before - reach) for (before, _), size, reach in axes]
    return build.declare(build.pad(covered.value, amounts), dims)


@lowers(tf.LRNOp)
def local_response(build: HloBuilder, op: tf.LRNOp) -> SSAValue:
    x = Term(build, op.input).widened()
    squares = window_sums(x * x, op.window)
    return (x / (squares * op.alpha + op.bias).apply(hlo.PowerOp, op.beta)).value
