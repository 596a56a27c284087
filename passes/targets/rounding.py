"""Quantized types that a runtime's casts cannot take, as arithmetic on floats."""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.ir import SSAValue

from conv_opt.diagnostics import remark
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import Dequantize, Quantize, stored_constant, uniform_type
from conv_opt.lazy import np
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern


def rounding_in(op: Dequantize) -> tuple[Tensor, UniformType] | None:
    """`x` and the type, if the op ends dcast(qcast(x)) and `x` is no constant."""
    stored, type = op.operands[0], uniform_type(op.operands[0])
    if not isinstance(first := stored.owner, Quantize) or stored_constant(stored) is not None:
        return None
    x = FormulaBuilder(op).tensor(first.operands[0])
    return (x, type) if type and type.granularity != "block" and x.rank is not None else None


@dataclass
class RoundInFloats(Pattern):
    """dcast(qcast(x))  =>  clip(Round(x / scale)) * scale

    Apply it before the layout pass, which may put a transpose between the casts.
    """

    ROOT = Dequantize

    runtime: str
    has_casts: Callable[[UniformType], bool]

    def rewrite(self, op: Dequantize, build: Builder) -> SSAValue | None:
        if not (found := rounding_in(op)) or self.has_casts(found[1]):
            return None
        remark(op, f"stays in float: {self.runtime} has no such quantized type")
        x, (scale, low, high) = found[0], _levels(*found)
        return ((x / scale).apply(tf.RoundOp).clip(low, high) * scale).value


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
