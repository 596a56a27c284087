"""Max and average pooling, their gradients, and local response normalisation."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any, cast

from xdsl.ir import SSAValue

from conv_opt import shapes
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, Dims, static_part
from conv_opt.geometry import Window
from conv_opt.passes.lowering.rules import lowers
from conv_opt.passes.lowering.rules.reshaping import sizes_in
from conv_opt.passes.lowering.rules.terms import Term

Pads = Sequence[tuple[Dim, Dim]]


def _settings(window: Window, pads: Pads) -> dict[str, Any]:
    settings = {"window_dimensions": window.sizes, "window_strides": window.strides}
    return settings | {"padding": pads} if any(map(any, pads)) else settings


def _is_static(pads: Pads) -> bool:
    return all(isinstance(amount, int) for pair in pads for amount in pair)


def _pool(x: Term, combine: type[hlo.ElementwiseOp], window: Window) -> Term:
    build, initial, dims = x.build, x.identity_of(combine), x.dims
    pads = build.window_pads(window, dims)
    if not _is_static(pads):
        x, pads = x.of(build.pad(x.value, pads, initial)), []
    body = hlo.body_applying(combine, x.element)
    pooled = build(hlo.ReduceWindowOp, x.value, initial, regions=[body], **_settings(window, pads))
    moving = _moving_axes(window)
    kept = [
        axis not in moving or window.padding == "SAME" and window.strides[axis] == 1
        for axis in range(len(dims))
    ]
    return x.of(
        build.declare(pooled, [n if same else None for n, same in zip(dims, kept, strict=True)])
    )


def _moving_axes(window: Window) -> list[int]:
    pads = window.pads((0,) * len(window.sizes))
    axes = enumerate(zip(window.sizes, window.strides, pads, strict=True))
    return [axis for axis, settings in axes if settings != (1, 1, (0, 0))]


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
    """With `GE`, the first of equal maxima keeps the gradient, as in TensorFlow."""
    x, gradient = Term(build, op.orig_input).widened(), Term(build, op.grad).widened()
    pads = build.window_pads(op.window, x.dims)
    none = [(0, 0)] * len(pads)
    inside, outside = (pads, none) if _is_static(pads) else (none, pads)
    regions = [
        hlo.body_applying(hlo.CompareOp, x.element, comparison_direction="GE"),
        hlo.body_applying(hlo.AddOp, x.element),
    ]
    image = build.pad(x.value, outside, x.identity_of(hlo.MaximumOp))
    operands = (image, gradient.value, x.like(0).value)
    scatter = hlo.SelectAndScatterOp.make(
        *operands, regions=regions, **_settings(op.window, inside)
    )
    build.insert(scatter).check()
    cropped = build.pad(scatter.result, [(-before, -after) for before, after in outside])
    return build.declare(cropped, x.dims)


@lowers(tf.AveragePoolingGradientOp)
def average_pool_gradient(build: HloBuilder, op: tf.AveragePoolingGradientOp) -> SSAValue:
    """Each share is put where its window starts, and summed into all that the window covers."""
    window, dims = op.window, sizes_in(build, op.orig_input_shape, op.result)
    shapes.merge(window.output_sizes(static_part(dims)), hlo.sizes_of(op.grad))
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
    squares = _pool(x * x, hlo.AddOp, op.window)
    return (x / (squares * op.alpha + op.bias).apply(hlo.PowerOp, op.beta)).value
