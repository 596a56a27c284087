"""Forms that copy no patches: convolutions of a shape that IREE tiles well, and sums over taps."""

from dataclasses import replace
from math import prod

from xdsl.ir import SSAValue

from conv_opt.passes.targets.iree.layer import Layer

MAX_PARTS = 64
"""Some forms write ops for each tap or group, and IREE takes time to compile each."""
_BLOCK = 64
CHUNK = 4
"""IREE reads up to 8 input channels at a time. With over 4, it finds that AVX2's registers are too
few, and falls back to vectors of half their width."""
_MAX_STEP = 512
"""The most elements between two windows of a row. IREE loads all that lies under eight windows as
one vector, and with AVX2 refuses one of over 16 KB."""


def chunk_size(channels: int) -> int:
    """How many channels the image should have, for IREE to use whole vectors."""
    if all(channels % size for size in range(CHUNK + 1, 9)):
        return channels
    return max(size for size in range(1, CHUNK + 1) if channels % size == 0)


def is_planar(layer: Layer) -> bool:
    """Whether IREE's 2-D kernel takes it, in chunks. Any axis of size 1 leads to a slow loop."""
    *_, height, width = (1, *layer.taps)
    width *= layer.inputs // chunk_size(layer.inputs)
    return min(height, width, *layer.sizes[-2:]) > 1


def without_patches(layer: Layer) -> SSAValue:
    """The best of the forms below, for one group."""
    if prod(layer.taps) == 1:
        return layer.convolution()
    if layer.rank > 2 and layer.taps[0] <= MAX_PARTS:
        return _plane_by_plane(layer)
    if layer.rank == 2 and is_planar(layer):
        return as_chunks(layer)
    return as_tap_products(layer) if has_deep_taps(layer) else layer.convolution()


def has_deep_taps(layer: Layer) -> bool:
    """Whether a product for each tap does enough work to be worth a pass over the result."""
    return layer.inputs >= 8 and prod(layer.taps) <= MAX_PARTS


def as_chunks(layer: Layer) -> SSAValue:
    """convolution(x: [n, h, w, 64], w: [3, 3, 64, o])    =>
    convolution(x: [n, h, w * 16, 4], w: [3, 3 * 16, 4, o]), stride = [1, 16]

    Both reshapes move nothing. A dilated last axis takes one such convolution for each tap.
    """
    build, chunk = layer.build, chunk_size(layer.inputs)
    count = layer.inputs // chunk
    if count == 1 or (layer.dilations[-1] > 1 and layer.taps[-1] > MAX_PARTS):
        return layer.convolution()
    if layer.strides[-1] * layer.inputs > _MAX_STEP:
        return _band_by_band(layer)
    *outer, width, _ = build.dims(padded := layer.padded())
    image = build.reshape(padded, (*outer, width * count, chunk))
    shape = (*layer.taps[:-1], layer.taps[-1] * count, chunk, layer.outputs)
    filter = build.reshape(layer.filter, shape)
    strides = (*layer.strides[:-1], layer.strides[-1] * count)
    whole = layer.on_padded(image, filter, strides=strides, dilations=(*layer.dilations[:-1], 1))
    if layer.dilations[-1] == 1:
        return whole.convolution()
    length, terms = (layer.sizes[-1] - 1) * strides[-1] + count, list[SSAValue]()
    for tap in range(layer.taps[-1]):
        part = build.every(image, layer.rank, tap * layer.dilations[-1] * count, length)
        weights = build.every(filter, layer.rank - 1, tap * count, count)
        terms.append(whole.on_padded(part, weights).convolution())
    return build.total(terms)


def _band_by_band(layer: Layer) -> SSAValue:
    """convolution(x, w)    =>    convolution(x[..., :512], w[..., :512, :]) + ..."""
    build, last, padded, terms = layer.build, layer.rank + 1, layer.padded(), list[SSAValue]()
    band = max(_MAX_STEP // layer.strides[-1] // CHUNK, 1) * CHUNK
    for start in range(0, layer.inputs, band):
        stop = min(start + band, layer.inputs)
        image = build.slice_axis(padded, last, start, stop)
        filter = build.slice_axis(layer.filter, last - 1, start, stop)
        terms.append(without_patches(layer.on_padded(image, filter)))
    return build.total(terms)


def as_tap_products(layer: Layer) -> SSAValue:
    """convolution(x, w)    =>    x[0:] @ w[0] + x[1:] @ w[1] + ..., as 1x1 convolutions"""
    build, ones, terms = layer.build, (1,) * layer.rank, list[SSAValue]()
    matrices = build.reshape(layer.filter, (prod(layer.taps), layer.inputs, layer.outputs))
    for index, under in enumerate(layer.under_each_tap(layer.padded())):
        matrix = build.every(matrices, 0, index, 1)
        filter = build.reshape(matrix, (*ones, layer.inputs, layer.outputs))
        terms.append(layer.on_padded(under, filter, strides=ones, dilations=ones).convolution())
    return build.total(terms)


def block_by_block(layer: Layer) -> SSAValue:
    """convolution(x, w)    =>    concatenate(convolution(x, w[..., :64]), ...)

    The weights that IREE goes over for each row of results then stay in the cache.
    """
    build, last, padded, parts = layer.build, layer.rank + 1, layer.padded(), list[SSAValue]()
    for start in range(0, layer.outputs, _BLOCK):
        filter = build.slice_axis(layer.filter, last, start, min(start + _BLOCK, layer.outputs))
        parts.append(without_patches(layer.on_padded(padded, filter)))
    return build.concatenate(parts, last)


def _plane_by_plane(layer: Layer) -> SSAValue:
    """A 3-D convolution    =>    a sum of 2-D ones, whose batch is the planes under one tap"""
    build, padded, terms = layer.build, layer.padded(), list[SSAValue]()
    for tap in range(layer.taps[0]):
        batch, depth, *rest = build.dims(planes := layer.under_tap(padded, 0, tap))
        image = build.reshape(planes, (batch * depth, *rest))
        filter = build.reshape(build.every(layer.filter, 0, tap, 1), layer.filter_shape[1:])
        steps = {"strides": layer.strides[1:], "dilations": layer.dilations[1:]}
        terms.append(without_patches(layer.on_padded(image, filter, **steps)))
    return build.reshape(build.total(terms), layer.result_dims)


def group_by_group(layer: Layer) -> SSAValue:
    """A grouped convolution    =>    concatenate(one convolution for each group)"""
    build, last, parts = layer.build, layer.rank + 1, list[SSAValue]()
    outputs = layer.outputs // layer.groups
    for group in range(layer.groups):
        image = build.every(layer.image, last, group * layer.inputs, layer.inputs)
        filter = build.every(layer.filter, last, group * outputs, outputs)
        part = replace(layer, image=image, filter=filter, groups=1, weights=None)
        parts.append(without_patches(part))
    return build.concatenate(parts, last)


def in_widest_type(layer: Layer) -> SSAValue:
    """convolution(x: i8, w: i8): i32    =>    convolution(convert(x): i32, convert(w): i32)"""
    image, filter = (layer.build.convert(x, layer.element) for x in (layer.image, layer.filter))
    return replace(layer, image=image, filter=filter, weights=None).convolution()


def as_weighted_taps(layer: Layer) -> SSAValue:
    """A depthwise convolution    =>    x[0:, 0:] * w[0, 0] + x[0:, 1:] * w[0, 1] + ..."""
    build, last = layer.build, layer.rank + 1
    padded = _with_repeated_channels(layer, layer.padded())
    rows = build.reshape(layer.filter, (prod(layer.taps), layer.outputs))
    rows, terms = build.convert(rows, layer.element), list[SSAValue]()
    for index, under in enumerate(layer.under_each_tap(padded)):
        weights = build.reshape(build.every(rows, 0, index, 1), (layer.outputs,))
        terms.append(build.scale(build.convert(under, layer.element), weights, last))
    return build.total(terms)


def _with_repeated_channels(layer: Layer, image: SSAValue) -> SSAValue:
    """One channel for each output."""
    if (multiplier := layer.outputs // layer.groups) == 1:
        return image
    dims = layer.build.dims(image)
    repeated = layer.build.broadcast(image, (*dims, multiplier), range(len(dims)))
    return layer.build.reshape(repeated, (*dims[:-1], layer.outputs))
