"""Convolutions as matrix products, with the weights in the order that IREE reads them in."""

from math import prod
from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, SSAValue

from conv_opt.passes.targets.iree.layer import IreeBuilder, Layer

PANEL = 16
"""How many columns IREE's product computes at a time, at the least."""


def times_panels(build: IreeBuilder, x: SSAValue, matrix: SSAValue, element: Attribute) -> SSAValue:
    """x[m, k] @ w[k, n]    =>    transpose(broadcast(x)[n / 16, m, k] @ w[n / 16, k, 16])

    Each panel of weights is then one run of memory. In a wide matrix its rows lie far apart, and
    evict one another from the cache.
    """
    rows, depth = build.dims(x)
    columns = cast(int, build.dims(matrix)[1])
    # With AVX-512, two vectors of results share each load from x.
    panel = 2 * PANEL if element == f32 and columns % (2 * PANEL) == 0 else PANEL
    count = -(-columns // panel)
    matrix = build.pad(matrix, [(0, 0), (0, count * panel - columns)])
    panels = build.transpose(build.reshape(matrix, (depth, count, panel)), (1, 0, 2))
    copies = build.broadcast(x, (count, rows, depth), (1, 2))
    result = build.transpose(build.product(copies, panels, element), (1, 0, 2))
    return build.slice_axis(build.reshape(result, (rows, count * panel)), 1, 0, columns)


def as_panels(layer: Layer) -> SSAValue:
    """convolution(x, w)    =>    patches(x)[positions, taps * channels] @ w, in panels"""
    build, depth = layer.build, prod(layer.taps) * layer.inputs
    rows = build.reshape(_patches(layer), (layer.batch * prod(layer.sizes), depth))
    matrix = build.reshape(layer.filter, (depth, layer.outputs))
    return build.reshape(times_panels(build, rows, matrix, layer.element), layer.result_dims)


def _patches(layer: Layer) -> SSAValue:
    """[batch, positions..., taps * channels]. Axis by axis, a 3x3 window takes 6 copies, not 9."""
    patches = layer.padded()
    for axis in reversed(range(layer.rank)):
        parts = [layer.under_tap(patches, axis, tap) for tap in range(layer.taps[axis])]
        patches = layer.build.concatenate(parts, layer.rank + 1)
    return patches
