"""Max and average pooling, and their gradients."""

import itertools
import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from math import nan, prod
from typing import cast

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dim, Dims
from conv_opt.dialects.formulas.tensor import Tensor, where
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Window
from conv_opt.passes.decompose.operands import sizes_in
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

MAX_TAPS = 256
"""Of a window for each element of which a rule writes a few ops."""


def taps_of(window: Window, counts: Dims) -> Iterator[tuple[list[int], list[Dim]]]:
    """The starts and the limits of what each place in the window meets, in row-major order."""
    if prod(sizes := cast(tuple[int, ...], window.sizes)) > MAX_TAPS:
        raise Declined(f"its window has over {MAX_TAPS} elements")
    spans = [(n - 1) * stride + 1 for n, stride in zip(counts, window.strides, strict=True)]
    for tap in itertools.product(*map(range, sizes)):
        starts = list(map(operator.mul, tap, window.dilations))
        yield starts, list(map(operator.add, spans, starts))


def _averaged(totals: Tensor, window: Window, dims: Dims) -> Tensor:
    """Divided by how many elements of each window are not padding."""
    if not any(map(any, totals.build.window_pads(window, dims))):
        return totals / prod(cast(tuple[int, ...], window.sizes))
    ones = totals.full(1, [n if axis in window.moving_axes else 1 for axis, n in enumerate(dims)])
    return totals / ones.pool(tf.SumOp, window).broadcast_to(totals.dims)


@RULES.of(tf.MaxPoolingOp, tf.MaxPoolV2Op)
def max_pool(op: tf.MaxPoolingOp | tf.MaxPoolV2Op, x: Tensor, *_: Tensor) -> Tensor:
    if (window := op.window) is None:
        raise Declined("needs constants as its window and strides")
    return x.pool(tf.MaxOp, window)


@RULES.of(tf.AveragePoolingOp)
def average_pool(op: tf.AveragePoolingOp, x: Tensor) -> Tensor:
    return _averaged(x.widened().pool(tf.SumOp, op.window), op.window, x.dims)


@RULES.of(tf.MaxPoolingGradientOp)
def max_pool_gradient(op: tf.MaxPoolingGradientOp, x: Tensor, _: Tensor, dy: Tensor) -> Tensor:
    """One strided slice per place in the window. Of equal maxima, the first takes the gradient."""
    x, window = x.widened(), op.window
    shapes.merge(window.output_sizes(static_part(x.dims)), dy.shape)
    if 0 in dy.dims:
        return x.full(0)
    pads, maxima = x.build.window_pads(window, x.dims), x.pool(tf.MaxOp, window)
    # NaN equals nothing, so the padding never wins.
    image = x.pad(pads, nan if x.scalar.kind == "float" else x.identity_of(tf.MaxOp))
    unclaimed, parts = dy.widened().broadcast_to(maxima.dims), list[Tensor]()
    for starts, limits in taps_of(window, maxima.dims):
        wins = maxima.equal(image.slice(starts, limits, window.strides).declare(maxima.dims))
        axes = zip(starts, limits, image.dims, pads, strict=True)
        margins = [(start - low, size - limit - high) for start, limit, size, (low, high) in axes]
        parts.append(unclaimed.where(wins, 0).pad(margins, 0, _gaps(window)).declare(x.dims))
        unclaimed = where(wins, 0, unclaimed)
    return reduce(operator.add, parts)


def _gaps(window: Window) -> list[int]:
    return [stride - 1 for stride in window.strides]


@RULES.of(tf.AveragePoolingGradientOp)
def average_pool_gradient(op: tf.AveragePoolingGradientOp, shape: Tensor, dy: Tensor) -> Tensor:
    """Each share is put where its window starts, and summed into all that the window covers."""
    window, dims = op.window, sizes_in(shape, op.result)
    shapes.merge(window.output_sizes(static_part(dims)), dy.shape)
    dims = tuple(n if axis in window.moving_axes else dy.dims[axis] for axis, n in enumerate(dims))
    margins = [(size - 1, size - 1) for size in cast(tuple[int, ...], window.sizes)]
    spread = _averaged(dy.widened(), window, dims).pad(margins, 0, _gaps(window))
    covered = spread.pool(tf.SumOp, replace(window, strides=(1,) * len(dims), padding="VALID"))
    axes = zip(dy.build.window_pads(window, dims), dims, covered.dims, strict=True)
    amounts = [(-before, size + before - reach) for (before, _), size, reach in axes]
    return covered.pad(amounts).declare(dims)
