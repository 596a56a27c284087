"""Which form each layer gets. to_iree.py lists the rules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod

from xdsl.dialects.builtin import f32, i8, i32
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.diagnostics import Declined, remark
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.layout import inverse
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of, ranked_shape, scalar_in
from conv_opt.lazy import np
from conv_opt.passes.targets.iree import direct, products, winograd
from conv_opt.passes.targets.iree.layer import IreeBuilder, Layer, layer_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern

Form = Callable[[Layer], SSAValue]

MAX_PATCH_BYTES = 8 << 20
MAX_TILE_BYTES = 32 << 20
"""Of one layer's patches and Winograd tiles. With a dynamic batch, for each image."""
_CACHE_BYTES = 3 << 19
_MIN_TILES = 16
"""With fewer, reading the larger weights takes longer than the products that are saved."""
_MIN_SAVING, _MIN_SAVING_OUTSIDE_CACHE = 24, 96
"""The products that Winograd's form must save for each element that it transforms."""


@dataclass
class ChooseForm(Pattern):
    """convolution(x, w)    =>    the form that IREE runs fastest"""

    ROOT = hlo.ConvolutionOp

    choose: Callable[[Layer], Form]

    def rewrite(self, op: hlo.ConvolutionOp, build: Builder) -> SSAValue:
        sized = IreeBuilder(op, SizeAnalysis(follows_tensors=False))
        layer = layer_of(op, sized)
        try:
            result = self.choose(layer)(layer)
        except Declined as reason:
            if layer.is_written_as(op):
                raise
            result = layer.convolution()
            remark(sized.inserted[-1], str(reason))
        result = sized.convert(result, element_of(op.result))
        result = sized.transpose(result, inverse(op.dimension_numbers.output.to_channels_last))
        return sized.as_type(result, op.result.type)


class PackDenseWeights(Pattern):
    """dot_general(x, w)    =>    the same product with w rearranged, as for a 1x1 convolution"""

    ROOT = hlo.DotGeneralOp

    def rewrite(self, op: hlo.DotGeneralOp, build: Builder) -> SSAValue | None:
        shape, weights, element = ranked_shape(op.lhs), constant_of(op.rhs), element_of(op.result)
        is_dense = op.dot_dimension_numbers == ((), (), (len(shape) - 1,), (0,))
        if not is_dense or weights is None or len(weights.shape) != 2 or not is_static(shape):
            return None
        types = element_of(op.lhs), element_of(op.rhs), element
        if types not in ((f32, f32, f32), (i8, i8, i32)) or "algorithm" in op.properties:
            return None
        rows, sized = prod(shape[:-1]), IreeBuilder(op)
        # One row reads each weight once, in order, as it is.
        if rows < 2 or not _are_wide(weights) or not _suit_panels(weights, rows):
            return None
        product = products.times_wide(
            sized, sized.reshape(op.lhs, (rows, shape[-1])), op.rhs, element
        )
        return sized.as_type(
            sized.reshape(product, (*shape[:-1], weights.shape[1])), op.result.type
        )


def choose(layer: Layer, may_round: bool) -> Form:
    """Raises Declined for a layer that is best left as it is."""
    if layer.groups > 1:
        return _for_groups(layer)
    if may_round and (tile := _winograd_tile(layer)):
        return partial(winograd.as_winograd, tile=tile)
    is_pointwise = prod(layer.taps) == 1
    if layer.weights is not None and _are_wide(layer.weights):
        # IREE's copies and products are slow on a dynamic batch, so there only tiny images gain.
        pays = (
            _suit_panels(layer.weights, layer.positions)
            if layer.is_static
            else layer.positions <= 16
        )
        if pays and _patches_fit(layer):
            return partial(products.as_product, times=products.times_wide)
        if not is_pointwise:
            return direct.block_by_block
    if is_pointwise:
        raise Declined("is 1x1, which IREE runs as a matrix product already")
    if direct.is_planar(layer) or direct.has_deep_taps(layer):
        return direct.without_patches
    if _patches_fit(layer):
        return products.as_product
    raise Declined("has patches that would take too much memory, or too many copies")


def _for_groups(layer: Layer) -> Form:
    """IREE compiles groups only with static sizes, so a dynamic batch leaves no choice."""
    # IREE 3.14's depthwise kernel gives garbage if it sums in a wider type than its operands'.
    has_kernel = layer.is_static and layer.rank == 2 and layer.element == element_of(layer.image)
    if layer.inputs > 1:
        parts, form = layer.groups, direct.group_by_group
    elif has_kernel and layer.outputs == layer.groups:
        raise Declined("is depthwise, for which IREE has a kernel")
    else:
        parts, form = prod(layer.taps), direct.as_weighted_taps
    if parts > direct.MAX_PARTS * (1 if layer.is_static else 16):
        if layer.element != element_of(layer.image):
            return direct.in_widest_type
        raise Declined("has too many groups or taps to write each of them out")
    return form


def _are_wide(weights: Elements) -> bool:
    """Whether they are worth rearranging, which for a constant costs nothing at run time."""
    return weights.shape[-1] >= 256 and weights.count >= 1 << 17


def _suit_panels(weights: Elements, positions: int) -> bool:
    """With many positions, copying patches and results costs more than the panels save."""
    return positions <= 256 or (prod(weights.shape[:-2]) == 1 and weights.count >= 1 << 18)


def _patches_fit(layer: Layer) -> bool:
    scalar, taps = scalar_in(layer.image), prod(layer.taps)
    size = layer.positions * taps * layer.inputs * (scalar.size if scalar else 1)
    return taps == 1 or (size <= MAX_PATCH_BYTES and sum(layer.taps) <= direct.MAX_PARTS)


def suits_winograd(layer: Layer) -> bool:
    """Not where the model asks for more than the default precision, or its weights overflow."""
    if max(layer.strides + layer.dilations) > 1 or not set(layer.taps) <= {2, 3} or layer.rank > 3:
        return False
    if layer.element != f32 or layer.weights is None or set(layer.precision) - {"DEFAULT"}:
        return False
    return not layer.weights.is_splat and bool(np.abs(layer.weights.array()).max() < 1e30)


def _winograd_tile(layer: Layer) -> tuple[int, ...] | None:
    """The one that takes the fewest products, of those that pay."""
    if not suits_winograd(layer):
        return None
    tiles = [tile for side in (2, 4) if _pays(layer, tile := (side,) * layer.rank)]
    return min(tiles, key=partial(_points, layer), default=None)


def _tiles(layer: Layer, tile: tuple[int, ...]) -> int:
    return layer.least_batch * prod(winograd.tile_counts(layer, tile))


def _points(layer: Layer, tile: tuple[int, ...]) -> int:
    """The transformed elements of one channel."""
    spans = (side + taps - 1 for side, taps in zip(tile, layer.taps, strict=True))
    return _tiles(layer, tile) * prod(spans)


def _pays(layer: Layer, tile: tuple[int, ...]) -> bool:
    points, pairs = _points(layer, tile), layer.inputs * layer.outputs
    elements = points * (layer.inputs + layer.outputs)
    saving = (layer.positions * prod(layer.taps) - points) * pairs / elements
    # IREE's loops over a dynamic batch are as slow as those that miss the cache.
    is_cheap = layer.is_static and 4 * elements <= _CACHE_BYTES
    return (
        saving >= (_MIN_SAVING if is_cheap else _MIN_SAVING_OUTSIDE_CACHE)
        and _tiles(layer, tile) >= _MIN_TILES * (2 if pairs > 1 << 17 else 1)
        and 4 * elements <= MAX_TILE_BYTES
    )
