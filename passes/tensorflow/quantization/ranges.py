"""The types that TensorFlow's quantizer chooses. Unlike ours, their scales are doubles."""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import i32

from conv_opt.diagnostics import Declined
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.ir.dense import Elements
from conv_opt.lazy import Array, np

_NARROWEST = 1e-6
"""A range of width zero would have no scale."""
_MAX_BIAS = (2**31 - 1) // 2
"""The rest of an i32 is for the sum of products."""
MAX_SCALES = 1 << 24


def activation_type(low: float, high: float) -> UniformType:
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise Declined("not quantized: its range is not finite, or is reversed")
    low, high = min(low, 0.0), max(high, 0.0)
    if high - low < _NARROWEST:
        low, high = min(low, -_NARROWEST / 2), max(high, _NARROWEST / 2)
    scale = (high - low) / 255
    # It is measured from the nearer end, which decides a tie.
    from_low = 128 + abs(low / scale) < 127 + abs(high / scale)
    zero = -128 - low / scale if from_low else 127 - high / scale
    return UniformType.of(scale, math.copysign(math.floor(abs(zero) + 0.5), zero))


def weight_scales(weights: Elements, axes: Sequence[int] = ()) -> Array:
    """One for each index along `axes`, at which the largest weight is 127."""
    shape = [weights.shape[axis] for axis in axes]
    if not weights.count or math.prod(shape) > MAX_SCALES:
        raise Declined("not quantized: its weights are empty, or have too many channels")
    if weights.is_splat:
        largest = np.full(shape, abs(weights.splat_value() or 0.0))
    else:
        others = tuple(axis for axis in range(len(weights.shape)) if axis not in axes)
        largest = np.abs(weights.array()).max(others).astype(np.float64)
    if not np.isfinite(largest).all():
        raise Declined("not quantized: its weights are not finite")
    return np.maximum(largest, _NARROWEST / 2) / 127


def with_room_for(scales: Array, bias: Array, input: UniformType) -> Array:
    """Weights that are nearly zero would give their bias steps too small for an i32."""
    needed = np.abs(bias.astype(np.float64)).ravel() / (_MAX_BIAS * input.scales[0])
    if not np.isfinite(needed).all():
        raise Declined("not quantized: its bias is not finite")
    if needed.size % scales.size:
        return np.maximum(scales, needed.max(initial=0))
    return np.maximum(scales, needed.reshape(-1, *scales.shape).max(0, initial=0))


def weight_type(scales: Array, axes: Sequence[int] = ()) -> UniformType:
    """`axes` are the last ones of the weights."""
    if len(axes) > 1:
        return arrays.symmetric(scales.reshape(*[1] * axes[0], *scales.shape))
    return UniformType.of(scales, axis=axes[0] if axes else None, narrow_range=True)


def channel_scales(weights: UniformType, channels: int) -> Array:
    """One for all output channels, or one for each.

    Those of a depthwise filter's last axis repeat for each input channel.
    """
    scales = np.array(weights.scales)
    if scales.size == 1:
        return scales.reshape(())
    if not channels or channels % scales.size:
        raise Declined("not quantized: the scales of its weights don't fit its channels")
    return np.tile(scales, channels // scales.size)


def bias_type(input: UniformType, weights: UniformType, channels: int) -> UniformType:
    scales = input.scales[0] * channel_scales(weights, channels)
    try:
        return UniformType.of(scales, axis=0 if scales.ndim else None, storage=i32)
    except ValueError:
        raise Declined("not quantized: the scale of its bias does not fit an f32") from None


def stored(elements: Elements, type: UniformType) -> Elements:
    """The integers for these floats. A splat stays one, where it can."""
    if elements.is_splat and len(set(type.scales)) == len(set(type.zero_points)) == 1:
        single = UniformType.of(
            type.scales[0],
            type.zero_points[0],
            storage=type.storage_type,
            storage_range=type.storage_range,
        )
        number = arrays.quantize(elements.reshaped(()).array(), single)
        return Elements.from_array(number, type.storage_type).reshaped(elements.shape)
    if elements.is_splat and elements.count > MAX_SCALES:
        raise Declined("not quantized: it is too large")
    return Elements.from_array(arrays.quantize(elements.array(), type), type.storage_type)
