"""Between real numbers and the integers that a quantized type stores."""

from conv_opt.dialects.quant.uniform import UniformType
from conv_opt.dialects.quant.uniform import dequantize as dequantize
from conv_opt.dialects.quant.uniform import parameters as parameters
from conv_opt.dialects.quant.uniform import quantize as quantize
from conv_opt.lazy import Array, np

SMALLEST_SCALE = 2.0**-60
"""The product of two such scales is still a normal f32."""


def rounded(x: Array, type: UniformType) -> Array:
    """The nearest real numbers that the type has."""
    return dequantize(quantize(x, type), type)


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
