"""Quantized types that a runtime's casts cannot take, as arithmetic on floats."""

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import UniformType
from conv_opt.lazy import np


def rounded(x: Tensor, type: UniformType) -> Tensor:
    """dcast(qcast(x))  =>  clip(Round(x / scale)) * scale"""
    scale, low, high = _levels(x, type)
    return (x / scale).apply(tf.RoundOp).clip(low, high) * scale


def clamped(x: Tensor, type: UniformType) -> Tensor:
    """To the type's range, for a cast that only knows the whole range of its integers."""
    scale, low, high = _levels(x, type)
    return x.clip(low * scale, high * scale)


def _levels(x: Tensor, type: UniformType) -> tuple[Tensor, Tensor, Tensor]:
    """The scale and the ends of the range in steps, which broadcast against `x`."""
    shape = () if type.axis is None else (-1, *[1] * (x.axes[-1] - type.axis))
    scales, points = (np.reshape(each, shape) for each in (type.scales, type.zero_points))
    low, high = (x.like(np.asarray(end - points)) for end in type.storage_range)
    return x.like(scales), low, high
