"""Projective transforms are gathers, and grey-scale dilation takes a slice per tap."""

import itertools
from math import prod

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, ceil_quotient
from conv_opt.ir.shapes import is_static
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

MAX_TAPS = 4096


@lowers(tf.Dilation2DOp)
def dilation(build: HloBuilder, op: tf.Dilation2DOp) -> SSAValue:
    x, filter = terms_of(build, op.operands)
    if not is_static(taps := static_part(filter.dims[:2])):
        raise Declined("has a filter of a dynamic size")
    if prod(taps) > MAX_TAPS:
        raise Declined(f"has a filter of over {MAX_TAPS} elements per channel")
    window, (batch, height, width, channels) = op.window(taps), x.dims
    pads = build.window_pads(window, (height, width))
    # The part of the padded input in which windows start.
    spans = [
        build.maximum(size + before + after - window.extent(axis) + 1, 0)
        for axis, (size, (before, after)) in enumerate(zip((height, width), pads, strict=True))
    ]
    best = x.like(op.lowest())
    if 0 in spans:
        return best.broadcast_to(
            (batch, *map(ceil_quotient, spans, window.strides), channels)
        ).value
    for i, j in itertools.product(*map(range, taps)):
        entry = build.slice(filter.value, (i, j, 0), (i + 1, j + 1, filter.dims[2]))
        sums = x + x.of(entry).along((1, 2, 3), x)
        padded = build.pad(sums.value, [(0, 0), *pads, (0, 0)], op.lowest())
        top, left = i * window.dilations[0], j * window.dilations[1]
        limits = (batch, top + spans[0], left + spans[1], channels)
        met = x.of(build.slice(padded, (0, top, left, 0), limits, (1, *window.strides, 1)))
        best = met.where(met > best, best)
    return best.value


def _folded(position: Term, size: Dim, mode: str) -> Term:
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
    return moved.maximum(0).minimum(length - 1)


def _blend(first: Term, second: Term, position: Term) -> Term:
    start = position.apply(hlo.FloorOp)
    weights = [weight.along(range(3), first) for weight in (start + 1 - position, position - start)]
    return weights[0] * first.convert(f32) + weights[1] * second.convert(f32)


@lowers(tf.ProjectiveTransformOp)
def projective_transform(build: HloBuilder, op: tf.ProjectiveTransformOp) -> SSAValue:
    images, transforms, size, *given = terms_of(build, op.operands)
    batch, height, width, channels = images.dims
    grid, fill = (batch, *build.entries(size.value)), images.like(0)
    fill = given[0].convert(images.element) if given else fill
    if 0 in images.dims:
        return fill.broadcast_to((*grid, channels)).value
    rows, columns = (images.of(build.iota(f32, grid, axis)) for axis in (1, 2))
    parts = [build.slice_axis(transforms.value, 1, i, i + 1) for i in range(8)]
    t = [images.of(part).along((0, 1), rows) for part in parts]
    depth = t[6] * columns + t[7] * rows + 1
    x = _folded((t[0] * columns + t[1] * rows + t[2]) / depth, width, op.fill_mode)
    y = _folded((t[3] * columns + t[4] * rows + t[5]) / depth, height, op.fill_mode)
    # All pixels in a row, and then one that stands for what lies outside.
    flat = build.reshape(images.value, (count := batch * height * width, channels))
    flat = build.pad(flat, [(0, 1), (0, 0)], fill.value)
    first_row = images.of(build.iota(i32, grid, 0)) * height

    def read(row: Term, column: Term) -> Term:
        inside = row.compare("GE", 0) & (row < height) & column.compare("GE", 0) & (column < width)
        row, column = (at.where(inside, 0).convert(i32) for at in (row, column))
        index = ((first_row + row) * width + column).where(inside, count)
        return images.of(build.take(flat, index.value, 0))

    def across(row: Term) -> Term:
        left = x.apply(hlo.FloorOp)
        return _blend(read(row, left), read(row, left + 1), x)

    if op.interpolation == "NEAREST":
        pixels = read(y.apply(hlo.RoundNearestAfzOp), x.apply(hlo.RoundNearestAfzOp))
    else:
        top = y.apply(hlo.FloorOp)
        pixels = _blend(across(top), across(top + 1), y).convert(images.element)
    return pixels.where(depth.compare("NE", 0).along(range(3), pixels), fill).value
