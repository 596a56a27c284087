"""Into and out of quantized types."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.dialects.quant.casts import Dequantize, Quantize
from conv_opt.dialects.tfl.base import TFLOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.dense import Elements, elements_of, type_of_constant
from conv_opt.ir.op import Checks, define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import is_quantized, shape_of
from conv_opt.lazy import Array


@define_op
class QuantizeOp(Quantize, TFLOp):
    name = "tfl.quantize"
    CHECKS: ClassVar = Checks.RESULTS
    input = operand_def(TENSOR)
    qtype = properties.attribute()


@define_op
class DequantizeOp(Dequantize, TFLOp):
    name = "tfl.dequantize"
    CHECKS: ClassVar = Checks.RESULTS
    input = operand_def(TENSOR)

    def evaluate(self, stored: Array) -> Array:
        """It also widens 16-bit floats."""
        return super().evaluate(stored) if is_quantized(self.input) else stored


@define_op
class PseudoQConstOp(TFLOp):
    """Its value holds the stored integers. Passes don't take it for a constant."""

    name = "tfl.pseudo_qconst"
    qtype = properties.attribute()
    value = properties.attribute()

    def check(self) -> None:
        type = type_of_constant(self.value)
        fits = type is not None and shapes.compatible(shape_of(type), shape_of(self.result))
        require(fits, "needs a constant of its result's shape")

    def infer(self) -> Sequence[Attribute]:
        return self.result_types

    def known_results(self) -> Sequence[Elements | None]:
        return ()

    def evaluate(self, *operands: Array) -> Array:
        if (elements := elements_of(self.value)) is None:
            raise ValueError("its value is elided")
        return elements.array()
