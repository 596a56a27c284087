"""Convolutions as matrix products, with the weights in the order that IREE reads them in."""

from collections.abc import Callable
from math import prod
from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, SSAValue

from conv_opt.passes.targets.iree.direct import CHUNK
from conv_opt.passes.targets.iree.layer import Ints, IreeBuilder, Layer

Product = Callable[[IreeBuilder, SSAValue, SSAValue, Attribute], SSAValue]

PANEL = 16
"""How many columns IREE's product computes at a time, at the least."""
_TILE = 8
"""How many positions IREE's convolution computes at a time."""
_RUN = 64
"""How many weights of one column lie together. Shorter and longer runs are both slower."""


def times_panels(build: IreeBuilder, x: SSAValue, matrix: SSAValue, element: Attribute) -> SSAValue:
    """x[m, k] @ w[k, n]    =>    transpose(broadcast(x)[n / 16, m, k] @ w[n / 16, k, 16])

    Each panel of weights is then one run of memory. In a wide matrix its rows lie far apart, and
    evict one another from the cache.
    """
    rows, depth = build.dims(x)
    columns = cast(int, build.dims(matrix)[1])
    # With AVX-512, two vectors of results share each load from x.
    panel = 2 * PANEL if element == f32 and columns % (2 * PANEL) == 0 else PANEL
    count = _count(columns, panel)
    matrix = build.pad(matrix, [(0, 0), (0, count * panel - columns)])
    panels = build.transpose(build.reshape(matrix, (depth, count, panel)), (1, 0, 2))
    copies = build.broadcast(x, (count, rows, depth), (1, 2))
    result = build.transpose(build.product(copies, panels, element), (1, 0, 2))
    return build.slice_axis(build.reshape(result, (rows, count * panel)), 1, 0, columns)


def times_transposed(
    build: IreeBuilder, x: SSAValue, matrix: SSAValue, element: Attribute
) -> SSAValue:
    """x[m, k] @ w[k, n]    =>    transpose(convolution(w as the image, transpose(x) as the filter))

    The vectors then run along m, so the weights are read slowly and in order, and fetching them
    from memory overlaps with the arithmetic. Each window of the image holds one column of w.
    """
    rows, depth = cast(Ints, build.dims(x))
    columns = cast(int, build.dims(matrix)[1])
    lanes, runs, tiles = _count(rows, PANEL) * PANEL, _count(depth, _RUN), _count(columns, _TILE)
    image = _grown(build, matrix, (runs * _RUN, tiles * _TILE))
    image = build.transpose(build.reshape(image, (runs, _RUN, tiles, _TILE)), (2, 0, 3, 1))
    image = build.reshape(image, (1, tiles * runs, _TILE * _RUN // CHUNK, CHUNK))
    # The barrier keeps IREE from moving the transpose into the convolution.
    filter = build.barrier(build.transpose(_grown(build, x, (lanes, runs * _RUN)), (1, 0)))
    filter = build.reshape(filter, (*(window := (runs, _RUN // CHUNK)), CHUNK, lanes))
    layer = Layer(build, image, filter, window, (1, 1), ((0, 0), (0, 0)), 1, element)
    result = build.transpose(build.reshape(layer.convolution(), (tiles * _TILE, lanes)), (1, 0))
    return build.slice(result, (0, 0), (rows, columns), (1, 1))


def times_wide(build: IreeBuilder, x: SSAValue, matrix: SSAValue, element: Attribute) -> SSAValue:
    """For weights that do not fit the cache: transposed, if x is small and fills its vectors."""
    rows, depth = build.dims(x)
    is_small = isinstance(rows, int) and rows <= 4 * PANEL and -rows % PANEL < PANEL // 2
    pays = is_small and element == f32 and cast(int, depth) >= 4 * _RUN
    return (times_transposed if pays else times_panels)(build, x, matrix, element)


def _count(size: int, part: int) -> int:
    return -(-size // part)


def _grown(build: IreeBuilder, x: SSAValue, shape: Ints) -> SSAValue:
    """With zeros at the end of each axis."""
    sizes = zip(shape, cast(Ints, build.dims(x)), strict=True)
    return build.pad(x, [(0, new - old) for new, old in sizes])


def as_product(layer: Layer, times: Product = times_panels) -> SSAValue:
    """convolution(x, w)    =>    patches(x)[positions, taps * channels] @ w"""
    build, depth = layer.build, prod(layer.taps) * layer.inputs
    rows = build.reshape(_patches(layer), (layer.batch * prod(layer.sizes), depth))
    matrix = build.reshape(layer.filter, (depth, layer.outputs))
    return build.reshape(times(build, rows, matrix, layer.element), layer.result_dims)


def _patches(layer: Layer) -> SSAValue:
    """[batch, positions..., taps * channels]. Axis by axis, a 3x3 window takes 6 copies, not 9."""
    patches = layer.padded()
    for axis in reversed(range(layer.rank)):
        parts = [layer.under_tap(patches, axis, tap) for tap in range(layer.taps[axis])]
        patches = layer.build.concatenate(parts, layer.rank + 1)
    return patches
