"""Between real numbers and the integers that a quantized type stores."""

from collections.abc import Sequence

from conv_opt.dialects.quant.uniform import UniformType
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of
from conv_opt.lazy import Array, np

SMALLEST_SCALE = 2.0**-60
"""The product of two such scales is still a normal f32."""


def quantize(x: Array, type: UniformType) -> Array:
    """Rounds to nearest even and saturates, as StableHLO does. NaN is stored as 0."""
    scales, zero_points = parameters(type, x.shape)
    storage = dtype_of(type)
    if storage.itemsize > 2:
        x = x.astype(np.float64)  # An f32 cannot hold the ends of the range.
    with np.errstate(all="ignore"):
        steps = np.rint(np.clip(x / scales + zero_points, *type.storage_range))
    return np.where(np.isnan(steps), 0, steps).astype(storage)


def dequantize(stored: Array, type: UniformType) -> Array:
    scales, zero_points = parameters(type, stored.shape)
    return (stored.astype(scales.dtype) - zero_points) * scales


def rounded(x: Array, type: UniformType) -> Array:
    """The nearest real numbers that the type has."""
    return dequantize(quantize(x, type), type)


def parameters(type: UniformType, shape: Sequence[int]) -> tuple[Array, Array]:
    """The scales and the zero points, as floats that broadcast against a tensor of this shape."""
    dtype = np.promote_types(dtype_of(type.expressed_type), np.float32)
    scales, zero_points = np.array(type.scales, dtype), np.array(type.zero_points, dtype)
    return _spread(scales, type, shape), _spread(zero_points, type, shape)


def _spread(values: Array, type: UniformType, shape: Sequence[int]) -> Array:
    if (axis := type.axis) is not None:
        fits = axis < len(shape) and shape[axis] == len(values)
        require(fits, f"has {len(values)} scales, which is not the size of axis {axis}")
        return values.reshape(-1, *[1] * (len(shape) - axis - 1))
    values = values.reshape(type.scale_shape)
    for axis, size in (type.blocks or {}).items():
        fits = axis < len(shape) == values.ndim and values.shape[axis] * size == shape[axis]
        require(fits, f"has blocks that do not fill axis {axis}")
        values = values.repeat(size, axis)
    return values


def asymmetric(low: float, high: float) -> UniformType:
    """The i8 type for activations in this range, widened so that zero is exact."""
    low, high = min(low, 0.0), max(high, 0.0)
    # Any scale holds a tensor of zeros. An ordinary one leaves room for other inputs.
    scale = float(np.float32(max((high - low or 1.0) / 255, SMALLEST_SCALE)))
    return UniformType.of(scale, min(round(-128 - low / scale), 127))


def symmetric(scales: Array) -> UniformType:
    """The i8 type for weights. `scales` has their rank, with size 1 where they share a scale."""
    scales = scales.astype(np.float32)
    axes = [axis for axis, size in enumerate(scales.shape) if size > 1]
    if len(axes) > 1:
        return UniformType.of(scales, blocks=dict.fromkeys(axes, 1), narrow_range=True)
    if axes:
        return UniformType.of(scales.ravel(), axis=axes[0], narrow_range=True)
    return UniformType.of(scales.item(), narrow_range=True)
