"""TensorFlow's `quantization` dialect: the casts that mark where a model is to be quantized."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.diagnostics import Declined
from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quant.casts import Dequantize, QuantizationCast, Quantize, StorageCast
from conv_opt.ir import properties
from conv_opt.ir.compatibility import compatible
from conv_opt.ir.constraints import FLOAT
from conv_opt.ir.dense import Elements, type_of_constant
from conv_opt.ir.op import PureOp, define_op, ops_in
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import is_float, shape_of
from conv_opt.lazy import Array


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


@define_op
class StatisticsOp(PureOp):
    """Its result is its operand, whose least and greatest value calibration has recorded."""

    name = "quantization.stats"
    arg = operand_def(FLOAT)
    res = result_def(FLOAT)
    layerStats = properties.attribute()  # noqa: N815
    axisStats = properties.attribute(None)  # noqa: N815
    axis = properties.integer(-1)

    def check(self) -> None:
        require(compatible(self.arg.type, self.res.type), "requires a result of its operand's type")
        type = type_of_constant(self.layerStats)
        require(type and is_float(type), "layerStats must have a floating point element type")
        require(type and shape_of(type) == (2,), "layerStats must have shape [2]")

    def infer_shape(self) -> Shape:
        return shape_of(self.arg)

    def evaluate(self, x: Array) -> Array:
        return x

    def known_results(self) -> Sequence[Elements | None]:
        return ()


def quantizer_of(value: SSAValue) -> QuantizeCastOp | None:
    """The qcast, if `value` is dcast(qcast(x))."""
    if isinstance(last := value.owner, DequantizeCastOp):
        return first if isinstance(first := last.arg.owner, QuantizeCastOp) else None
    return None


def rescaled(element: Attribute, factors: Sequence[float], axis: int | None) -> Attribute:
    """The quantized type that rounds `x * factors` as `element` rounds `x`.

    `factors` is one number, or one for each index along `axis`. Raises Declined if there is none.
    """
    if not (isinstance(element, UniformType) and _is_symmetric(element)):
        raise Declined("not folded: the layer's weights are not quantized symmetrically")
    if element.granularity == "block":
        raise Declined("not folded: the layer's weights are quantized in blocks")
    low, high = element.storage_range
    if 0 in factors or (min(factors) < 0 and low != -high):
        raise Declined("not folded: the weights' quantized range cannot take this scale")
    steps, place = element.scales, element.axis
    if len(factors) > 1:
        if axis is None or place not in (None, axis) or len(steps) not in (1, len(factors)):
            raise Declined("not folded: the layer's weights are quantized along another axis")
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
        raise Declined("not folded: the weights' quantized range cannot take this scale") from None


def _is_symmetric(type: UniformType) -> bool:
    integers = isinstance(type.storage_type, IntegerType)
    return integers and type.is_signed and bool(type.scales) and not any(type.zero_points)


QUANTIZATION = Dialect("quantization", ops_in(globals()))
