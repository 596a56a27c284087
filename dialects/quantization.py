"""TensorFlow's `quantization` dialect: the casts that mark where a model is to be quantised."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.diagnostics import Declined
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import Dequantize, QuantizationCast, Quantize, StorageCast
from conv_opt.ir.op import define_op, ops_in


class QuantizationCastOp(QuantizationCast):
    arg = operand_def()
    res = result_def()


@define_op
class QuantizeCastOp(QuantizationCastOp, Quantize):
    name = "quantization.qcast"


@define_op
class DequantizeCastOp(QuantizationCastOp, Dequantize):
    name = "quantization.dcast"


@define_op
class StorageCastOp(QuantizationCastOp, StorageCast):
    name = "quantization.scast"


def quantizer_of(value: SSAValue) -> QuantizeCastOp | None:
    """The qcast, if `value` is dcast(qcast(x))."""
    if isinstance(last := value.owner, DequantizeCastOp):
        return first if isinstance(first := last.arg.owner, QuantizeCastOp) else None
    return None


def rescaled(element: Attribute, factors: Sequence[float], axis: int | None) -> Attribute:
    """The quantised type that rounds `x * factors` as `element` rounds `x`.

    `factors` is one number, or one for each index along `axis`. Raises Declined if there is none.
    """
    if not (isinstance(element, UniformType) and _is_symmetric(element)):
        raise Declined("not folded: the layer's weights are not quantised symmetrically")
    if element.granularity == "block":
        raise Declined("not folded: the layer's weights are quantised in blocks")
    low, high = element.storage_range
    if 0 in factors or (min(factors) < 0 and low != -high):
        raise Declined("not folded: the weights' quantised range cannot take this scale")
    steps, place = element.scales, element.axis
    if len(factors) > 1:
        if axis is None or place not in (None, axis) or len(steps) not in (1, len(factors)):
            raise Declined("not folded: the layer's weights are quantised along another axis")
        place = axis
    count = max(len(steps), len(factors))
    products = [steps[i % len(steps)] * abs(factors[i % len(factors)]) for i in range(count)]
    try:
        return UniformType.of(
            products[0] if place is None else products,
            axis=place,
            storage=element.storage_type,
            expressed=element.expressed_type,
            storage_range=(low, high),
        )
    except ValueError:
        raise Declined("not folded: the weights' quantised range cannot take this scale") from None


def _is_symmetric(type: UniformType) -> bool:
    integers = isinstance(type.storage_type, IntegerType)
    return integers and type.is_signed and bool(type.scales) and not any(type.zero_points)


QUANTIZATION = Dialect("quantization", ops_in(globals()))
