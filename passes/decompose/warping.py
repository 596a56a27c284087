"""Projective transforms are gathers, and grey-scale dilation takes a slice per tap."""

import itertools
from math import prod

from xdsl.dialects.builtin import f32, i32

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dim, ceil_quotient
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.shapes import is_static
from conv_opt.passes.decompose.operands import require_order
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_MAX_TAPS = 4096


@RULES.of(tf.Dilation2DOp)
def dilation(op: tf.Dilation2DOp, x: Tensor, filter: Tensor) -> Tensor:
    require_order(x)
    if not is_static(taps := static_part(filter.dims[:2])):
        raise Declined("has a filter of a dynamic size")
    if prod(taps) > _MAX_TAPS:
        raise Declined(f"has a filter of over {_MAX_TAPS} elements per channel")
    window, (batch, height, width, channels) = op.window(taps), x.dims
    pads = x.build.window_pads(window, (height, width))
    # The part of the padded input in which windows start.
    spans = [
        x.build.maximum(size + before + after - window.extent(axis) + 1, 0)
        for axis, (size, (before, after)) in enumerate(zip((height, width), pads, strict=True))
    ]
    best = x.like(op.lowest())
    if 0 in spans:
        return best.broadcast_to((batch, *map(ceil_quotient, spans, window.strides), channels))
    for i, j in itertools.product(*map(range, taps)):
        entry = filter.slice((i, j, 0), (i + 1, j + 1, filter.dims[2]))
        padded = (x + entry.along((1, 2, 3), x)).pad([(0, 0), *pads, (0, 0)], op.lowest())
        top, left = i * window.dilations[0], j * window.dilations[1]
        limits = (batch, top + spans[0], left + spans[1], channels)
        met = padded.slice((0, top, left, 0), limits, (1, *window.strides, 1))
        best = met.where(met > best, best)
    return best


def _folded(position: Tensor, size: Dim, mode: str) -> Tensor:
    """What `numerics.warping` works out, as ops."""
    if mode == "CONSTANT":
        return position
    length, moved = position.like(size), position
    if mode == "REFLECT":
        period = length * 2
        near = position - period * (position / period).truncated()
        below = (near + period).where(near < -length, -near - 1)
        above = near.where(near < length, period - near - 1)
        moved = below.where(position < 0, above)
    elif mode == "WRAP":
        turns = (position / (length - 1).maximum(1)).truncated()
        above = (position - length * turns).where(position > length - 1, position)
        moved = (position + length * (1 - turns)).where(position < 0, above)
    return moved.clip(0, length - 1)


def _blend(first: Tensor, second: Tensor, position: Tensor) -> Tensor:
    start = position.floor()
    weights = [weight.along(range(3), first) for weight in (start + 1 - position, position - start)]
    return weights[0] * first.convert(f32) + weights[1] * second.convert(f32)


@RULES.of(tf.ProjectiveTransformOp)
def projective_transform(
    op: tf.ProjectiveTransformOp, images: Tensor, transforms: Tensor, size: Tensor, *given: Tensor
) -> Tensor:
    batch, height, width, channels = images.dims
    grid = (batch, *size.entries())
    fill = given[0].convert(images.element) if given else images.like(0)
    if 0 in images.dims:
        return fill.broadcast_to((*grid, channels))
    _, rows, columns = images.build.grid(grid, f32)
    t = [transforms.part(1, index).along((0, 1), rows) for index in range(8)]
    depth = t[6] * columns + t[7] * rows + 1
    x = _folded((t[0] * columns + t[1] * rows + t[2]) / depth, width, op.fill_mode)
    y = _folded((t[3] * columns + t[4] * rows + t[5]) / depth, height, op.fill_mode)
    # All pixels in a row, and then one that stands for what lies outside.
    flat = images.reshape((count := batch * height * width, channels)).pad_axis(0, 0, 1, fill)
    first_row = rows.iota(0) * height

    def read(row: Tensor, column: Tensor) -> Tensor:
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        row, column = (at.where(inside, 0).convert(i32) for at in (row, column))
        return flat.take(((first_row + row) * width + column).where(inside, count), 0)

    def across(row: Tensor) -> Tensor:
        left = x.floor()
        return _blend(read(row, left), read(row, left + 1), x)

    if op.interpolation == "NEAREST":
        pixels = read(y.rounded_away(), x.rounded_away())
    else:
        top = y.floor()
        pixels = _blend(across(top), across(top + 1), y).convert(images.element)
    return pixels.where(depth.not_equal(0).along(range(3), pixels), fill)
