"""Winograd's minimal filtering: a tile of m results of r taps takes m + r - 1 products, not m * r.

A tile of the image and the filter are both evaluated at a few points, as polynomials. Their
products are one batched matrix product over the channels, from which the results are interpolated.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from conv_opt.lazy import Array, np
from conv_opt.passes.targets.iree.layer import Layer

_POINTS = {
    1: (),
    2: (0,),
    3: (1, -1),
    4: (0, 1, -1),
    5: (0, 1, -1, 0.5),
    6: (0, 0.625, -0.625, 1.5, -1.5),
}
"""By the span of a tile. The last point is infinity. Points near 1 keep the rounding error low, and
with these the transforms of the image and the results are exact in f32."""


class Transforms(NamedTuple):
    """Along one axis: results = output @ ((filter @ taps) * (input @ tile))"""

    input: Array
    filter: Array
    output: Array


def transforms(tile: int, taps: int) -> Transforms:
    points = np.array(_POINTS[tile + taps - 1], np.float64)
    others = [np.delete(points, index) for index in range(len(points))]
    input = np.zeros((len(points) + 1,) * 2)
    for row, roots in zip(input, (*others, points), strict=True):
        row[: len(roots) + 1] = np.atleast_1d(np.poly(roots))[::-1]
    scales = [prod((points[index] - rest).tolist()) for index, rest in enumerate(others)]
    filter = _powers(points, taps) / np.array([*scales, 1.0])[:, None]
    return Transforms(input, filter, _powers(points, tile).T)


def _powers(points: Array, count: int) -> Array:
    """Evaluates a polynomial of `count` coefficients. At infinity, that gives the last one."""
    return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])


def tile_counts(layer: Layer, tile: Sequence[int]) -> list[int]:
    return [-(-size // side) for size, side in zip(layer.sizes, tile, strict=True)]


def as_winograd(layer: Layer, tile: Sequence[int]) -> SSAValue:
    """For constant weights, and no strides, dilations or groups."""
    build, counts = layer.build, tile_counts(layer, tile)
    axes = [transforms(side, taps) for side, taps in zip(tile, layer.taps, strict=True)]
    spans = [len(axis.input) for axis in axes]
    whole = [count * side for count, side in zip(counts, tile, strict=True)]
    x = layer.padded([size - used for size, used in zip(whole, layer.sizes, strict=True)])

    # Each step puts its points in front, so the last axis's come first.
    for index, axis in enumerate(axes):
        along = 2 * index + 1
        parts = [build.every(x, along, i, counts[index], tile[index]) for i in range(spans[index])]
        x = _combined(layer, parts, axis.input, 0)
    x = build.reshape(x, (prod(spans), layer.batch * prod(counts), layer.inputs))
    x = build.product(x, _transformed_filter(layer, axes), layer.element)
    x = build.reshape(x, (*reversed(spans), layer.batch, *counts, layer.outputs))

    # Each step takes its points off the front, and puts a tile's results after their tile's index.
    for index, axis in reversed(list(enumerate(axes))):
        rest = build.dims(x)[1:]
        parts = [build.reshape(build.every(x, 0, i, 1), rest) for i in range(spans[index])]
        x = _combined(layer, parts, axis.output, 2 * index + 2)
    x = build.reshape(x, (layer.batch, *whole, layer.outputs))
    return build.slice(x, [0] * (layer.rank + 2), layer.result_dims)


def _combined(layer: Layer, parts: Sequence[SSAValue], matrix: Array, axis: int) -> SSAValue:
    """matrix @ parts, along a new axis. IREE makes one loop of these element-wise ops."""
    build = layer.build
    dims = list(build.dims(parts[0]))
    dims.insert(axis, len(matrix))
    kept = [each for each in range(len(dims)) if each != axis]
    terms = [
        build.scale(build.broadcast(part, dims, kept), build.array(column, layer.element), axis)
        for part, column in zip(parts, matrix.T, strict=True)
    ]
    return build.total(terms)


def _transformed_filter(layer: Layer, axes: Sequence[Transforms]) -> SSAValue:
    """[points, inputs, outputs], computed in f64 and rounded once."""
    assert layer.weights is not None
    weights = layer.weights.array().astype(np.float64)
    for index, axis in enumerate(axes):
        weights = np.tensordot(axis.filter, weights, (1, index))
    return layer.build.array(weights.reshape(-1, layer.inputs, layer.outputs), layer.element)
