"""Resizing images, and moving pixels to and from the channels or the batch."""

import operator
from functools import reduce
from math import prod

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, product, quotient
from conv_opt.layout import inverse, permute
from conv_opt.lazy import Array, np
from conv_opt.numerics.resize import Axis
from conv_opt.passes.lowering.rules import constant_ints, lowers
from conv_opt.passes.lowering.rules.reshaping import pads_in
from conv_opt.passes.lowering.rules.terms import Term
from conv_opt.tensors import shape_of

MAX_TABLE = 1 << 20
"""The most indices and weights that the constants for one axis of a resize may hold."""

Samples = list[tuple[Term, Term | None]]
"""Pairs of an input index and a weight per output pixel. No weights means a plain copy."""


@lowers(tf.ResizeOp)
def resize(build: HloBuilder, op: tf.ResizeOp) -> SSAValue:
    """Along the width and then the height, a weighted sum of a few gathers."""
    x, copies = Term(build, op.images), isinstance(op, tf.ResizeNearestNeighborOp)
    x, declared = x if copies else x.convert(f32), shape_of(op.result) or (None,) * 4
    targets = [n or entry for n, entry in zip(declared[1:3], build.entries(op.size), strict=True)]
    known = [[n if isinstance(n, int) else 1 for n in dims] for dims in (x.dims[1:3], targets)]
    for position, axis in reversed(list(enumerate(op.axes(*known), 1))):
        source, target = x.dims[position], targets[position - 1]
        if not isinstance(source, int) or not isinstance(target, int):
            x = _sampled(x, position, _computed_samples(x, op, axis, source, target))
        elif max(target, source * isinstance(op, tf.ResizeAreaOp)) > MAX_TABLE:
            raise Declined("resizes an axis that is too long")
        else:
            x = _resized(x, position, type(op).METHOD(axis))
    return x.value


def _resized(x: Term, axis: int, samples: list[tuple[Array, Array | None]]) -> Term:
    build, (indices, weights) = x.build, samples[0]
    factor = len(indices) // x.dims[axis]
    repeats = isinstance(factor, int) and np.array_equal(
        indices, np.arange(x.dims[axis]).repeat(factor)
    )
    if weights is None and repeats:
        before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
        axes = [a + (a > axis) for a in range(len(x.dims))]
        copies = build.broadcast(x.value, (*before, size, factor, *after), axes)
        return x.of(build.reshape(copies, (*before, len(indices), *after)))
    constants: Samples = [
        (x.of(build.array(at, i32)), None if weight is None else x.of(build.array(weight, f32)))
        for at, weight in samples
    ]
    return _sampled(x, axis, constants)


def _sampled(x: Term, axis: int, samples: Samples) -> Term:
    parts: list[Term] = []
    for indices, weights in samples:
        part = x.of(x.build.take(x.value, indices.value, axis))
        parts.append(part if weights is None else part * weights.along([axis], part))
    return reduce(operator.add, parts)


def _computed_samples(x: Term, op: tf.ResizeOp, axis: Axis, source: Dim, target: Dim) -> Samples:
    """What `numerics.resize` works out, as ops. Gather moves indices inside the image itself."""
    if not isinstance(op, tf.ResizeNearestNeighborOp | tf.ResizeBilinearOp):
        raise Declined("needs a static height and width")
    pixels, half = x.of(x.build.iota(f32, [target], 0)), 0.5 * axis.half_pixel_centers
    if axis.align_corners:
        source, target = source - 1, x.build.maximum(target - 1, 1)
    centers = (pixels + half) * (pixels.like(source) / target)
    if isinstance(op, tf.ResizeNearestNeighborOp):
        rounding = hlo.RoundNearestAfzOp if axis.align_corners else hlo.FloorOp
        return [(centers.apply(rounding).convert(i32), None)]
    at = centers - half
    low, high = at.apply(hlo.FloorOp), at.apply(hlo.CeilOp)
    return [(low.convert(i32), 1 - (at - low)), (high.convert(i32), at - low)]


@lowers(tf.PixelShuffleOp)
def pixel_shuffle(build: HloBuilder, op: tf.PixelShuffleOp) -> SSAValue:
    """Splits the axes into blocks, transposes, and merges them again."""
    layout, block = op.layout, op.block_size
    n, h, w, c = permute(build.dims(op.input), layout.to_channels_last)
    to_space = isinstance(op, tf.DepthToSpaceOp)
    h, w, c = (h, w, c // block**2) if to_space else (h // block, w // block, c)
    sizes: dict[str, Dim] = {"n": n, "h": h, "w": w, "c": c, "i": block, "j": block}
    deep, wide = layout.arrange("n", "hw", "ijc"), layout.arrange("n", ("hi", "wj"), "c")
    source, target = (deep, wide) if to_space else (wide, deep)
    labels = "".join(source)
    x = build.reshape(op.input, [sizes[label] for label in labels])
    x = build.transpose(x, [labels.index(label) for label in "".join(target)])
    return build.reshape(x, [product(sizes[label] for label in group) for group in target])


@lowers(tf.BatchShuffleOp)
def batch_shuffle(build: HloBuilder, op: tf.BatchShuffleOp) -> SSAValue:
    """[batch, rows, block, ...]  <=>  [block, batch, rows, ...]"""
    block, x = constant_ints(op.block_shape, "block shape"), op.input
    rest, last = build.dims(x)[1 + len(block) :], 1 + 2 * len(block)
    pads = [(0, 0), *pads_in(build, op.amounts), *[(0, 0)] * len(rest)]
    order = [*range(2, last, 2), 0, *range(1, last, 2), *range(last, last + len(rest))]
    if isinstance(op, tf.SpaceToBatchNDOp):
        batch, *sizes = build.dims(x := build.pad(x, pads))
        pairs = [(size // factor, factor) for size, factor in zip(sizes, block, strict=False)]
        x = build.reshape(x, (batch, *(n for pair in pairs for n in pair), *rest))
        merged = (batch * prod(block), *(rows for rows, _ in pairs), *rest)
        return build.reshape(build.transpose(x, order), merged)
    batch, *sizes = build.dims(x)
    batch = quotient([batch], block)
    x = build.transpose(build.reshape(x, (*block, batch, *sizes)), inverse(order))
    x = build.reshape(x, (batch, *map(operator.mul, sizes, block), *rest))
    return build.pad(x, [(-before, -after) for before, after in pads])
