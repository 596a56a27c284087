"""Into and out of quantized types."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.dialects.tfl.base import TFLOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.dense import Elements, elements_of, type_of_constant
from conv_opt.ir.op import Checks, define_op
from conv_opt.ir.shapes import Shape, require
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array


class _ConversionOp(TFLOp):
    """The result's type says what to convert to, so its constructor needs `type`."""

    CHECKS: ClassVar = Checks.RESULTS
    input = operand_def(TENSOR)

    def infer_shape(self) -> Shape:
        return shape_of(self.input)

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def known_results(self) -> Sequence[Elements | None]:
        return ()

    def compute(self, input: Array) -> Array:
        return input


@define_op
class QuantizeOp(_ConversionOp):
    """From floats, or from another quantized type."""

    name = "tfl.quantize"
    qtype = properties.attribute()


@define_op
class DequantizeOp(_ConversionOp):
    name = "tfl.dequantize"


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
