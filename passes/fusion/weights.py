"""Where a layer keeps the weights of each output channel, and how to scale or reorder them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import quantization
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.layers import Affine, Channels, LayerInterface, peak
from conv_opt.ir.op import TensorOp
from conv_opt.ir.scalars import Scalar
from conv_opt.ir.tensors import element_of, shape_of, with_element
from conv_opt.lazy import Array, np
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, set_operand

MAX_EXPANDED = 1 << 22
"""A splat filter may become an ordinary one of up to this many elements."""

_MAX_CANCELLATION = 16
"""A 16-bit bias may be this many times the results that it helps to make, which costs 4 bits."""
_MAX_RANGE_SHARE = 1 / 64
_MAX_LOST_SHARE = 2.0**-10


class _Split(NamedTuple):
    """A shape for the weights, in which channel `g * per_group + i` has [:, i, g, :]."""

    outer: int
    per_group: int
    groups: int
    inner: int

    def spread(self, per_channel: Array) -> Array:
        if not per_channel.ndim:
            return per_channel
        return per_channel.reshape(self.groups, self.per_group).T[:, :, None]


class ChannelWeights(NamedTuple):
    """A constant operand that has a row for each channel, along `axis`."""

    user: Operation
    operand: int
    elements: Elements
    axis: int

    def reorder(self, order: Sequence[int], dialect: str) -> None:
        """Row i becomes what row `order[i]` was. The constant's other users keep the old one."""
        if not self.elements.is_splat:
            rows = self.elements.array().take(order, self.axis)
            new = Builder(self.user, dialect=dialect).array(rows, element_of(self.elements.type))
            set_operand(self.user, self.operand, new)


def output_channels(layer: LayerInterface) -> Channels:
    """Raises Declined or ShapeError if they are not known."""
    candidates = [shape_of(layer.results[0])]
    if isinstance(layer, TensorOp) and not shapes.is_static(candidates[0]):
        candidates.append(layer.infer_shape())
    for shape in candidates:
        if shape is None or len(shape) < 2:
            continue
        axis = layer.output_channel_axis(len(shape))
        if axis < len(shape) and (size := shape[axis]):
            return Channels(len(shape), axis, size)
    raise Declined("not folded: the layer's rank or number of channels is not known")


def scale_weights(layer: LayerInterface, scale: Array, channels: int) -> None:
    """Gives the layer new weights, with which each channel of its result is `scale` times as large.

    The old ones stay as they are for their other users. Raises Declined before any change.
    """
    old = layer.operands[1]
    quantizer = quantization.quantizer_of(old)
    if (elements := constant_of(quantizer.arg if quantizer else old)) is None:
        raise Declined("not folded: the layer's weights are not a constant with known values")
    if elements.scalar.kind != "float" or not elements.count:
        raise Declined("not folded: the layer's weights are empty or not floating-point numbers")
    axis, split = _locate_channels(layer, elements.shape, channels)
    scaled = _scaled(elements, split, split.spread(scale))
    build = Builder(layer)
    if quantizer is None:
        layer.operands[1] = build.constant(scaled)
    else:
        one_axis = split.groups == 1 and elements.shape[axis] == channels
        element = quantization.rescaled(
            element_of(quantizer.result), scale.ravel().tolist(), axis if one_axis else None
        )
        type = with_element(quantizer.result, element)
        stored = build(quantization.QuantizeCastOp, build.constant(scaled), type=type)
        layer.operands[1] = build(quantization.DequantizeCastOp, stored, type=old.type)
    erase_if_dead([old])


def scaled_along(elements: Elements, axis: int, scale: Array) -> Elements:
    """Weights whose output channels are one whole axis, times a scalar or one value per channel."""
    shape = elements.shape
    split = _Split(prod(shape[:axis]), shape[axis], 1, prod(shape[axis + 1 :]))
    return _scaled(elements, split, split.spread(scale))


def _locate_channels(
    layer: LayerInterface, shape: tuple[int, ...], size: int
) -> tuple[int, _Split]:
    """The axis of the weights that follows the output channels, and the split around it."""
    axis, span, groups = layer.weight_axes(shape, size)
    per_group, rest = prod(shape[axis : axis + span]), prod(shape[axis + span :])
    if per_group * groups != size or rest % groups:
        raise Declined("not folded: the layer's weights are for another number of channels")
    return axis, _Split(prod(shape[:axis]), per_group, groups, rest // groups)


def _scaled(elements: Elements, split: _Split, scale: Array) -> Elements:
    stays_splat = elements.is_splat and not scale.ndim
    if elements.is_splat and not stays_splat and elements.count > MAX_EXPANDED:
        raise Declined("not folded: the layer's weights are a splat too large to expand")
    weights = elements.reshaped((1, 1, 1, 1) if stays_splat else split).new_array()
    with np.errstate(all="ignore"):
        weights = weights.astype(scale.dtype, copy=False)
        peaks = np.maximum(weights.max((0, 3), keepdims=True), -weights.min((0, 3), keepdims=True))
        require_in_range(peaks.astype(np.float64) * np.abs(scale), elements.scalar)
        weights *= scale
        product = Elements.from_array(weights, element_of(elements.type))
    return product.reshaped(elements.shape)


def require_finite(values: Array, scalar: Scalar) -> None:
    with np.errstate(all="ignore"):
        if not np.isfinite(np.asarray(values).astype(scalar.dtype)).all():
            raise Declined("not folded: the new weights or bias would not be finite")


def loses_term(before: Affine, step: Affine) -> bool:
    """Whether two shifts do something that their sum does not.

    (1 - x) + 1e-9 is not zero at x = 1, and (x + 1.5 * 2**23) - 1.5 * 2**23 rounds x.
    A vector or a batch norm is learned, and its tiny entries guard nothing.
    """
    if step.shift is None or step.shift.ndim or step.magnitude is not None:
        return False
    if (earlier := before.then(Affine(step.scale)).shift) is None:
        return False
    with np.errstate(all="ignore"):
        total = earlier + step.shift
        is_absorbed = np.abs(total - earlier - step.shift) > np.abs(step.shift) * _MAX_LOST_SHARE
        coarseness = np.abs(np.spacing(earlier))
        cancels = coarseness > np.maximum(np.abs(total), 1) * _MAX_LOST_SHARE
    return bool((is_absorbed | cancels).any())


def require_harmless_bias(before: Affine, step: Affine, scalar: Scalar) -> None:
    """Declines if merging `step` into `before` gives a bias that costs a 16-bit type too much.

    (x - 120) * 500 is 6000 at x = 132. As x * 500 - 60000 it overflows in float16, and where it
    does not, both terms are rounded to multiples of 32 before they cancel.
    """
    total = before.then(step)
    if scalar.bits > 16 or total.shift is None:
        return
    shift = total.shift.astype(np.float64)
    moved = np.abs(shift)
    if step.shift is not None and step.magnitude is None:
        # What a plain addition adds last, it had to cancel before the fold too.
        moved = np.minimum(moved, np.abs(shift - step.shift))
    if not total.scales and (shift.astype(scalar.dtype) == shift).all():
        return
    scale = np.abs(np.asarray(1.0) if total.scale is None else total.scale)
    largest = 65504 if scalar.precision == 11 else 3.39e38
    if ((scale > 1) & (moved > largest * _MAX_RANGE_SHARE)).any():
        raise Declined("not folded: the 16-bit product could overflow before the bias cancels it")
    magnitude = max(1, peak(scale)) if total.magnitude is None else total.magnitude
    if peak(moved) > _MAX_CANCELLATION * magnitude:
        raise Declined("not folded: a large bias would cancel most digits of the 16-bit product")


def require_in_range(peaks: Array, scalar: Scalar) -> None:
    """Declines if channels whose largest magnitudes are `peaks` would overflow or lose digits."""
    require_finite(peaks, scalar)
    is_half = scalar.precision == 11
    if is_half:
        smallest_normal = 2.0**-14
    else:
        smallest_normal = 2.0**-1022 if scalar.bits == 64 else 2.0**-126
    # Trained networks have dead channels near 1e-38, where a flush to zero harms nothing.
    # A channel below float16's 6e-5 may well matter.
    judged = peaks if is_half else peaks.max()
    if ((judged > 0) & (judged < smallest_normal)).any():
        raise Declined("not folded: the new weights would be too small for their type")
