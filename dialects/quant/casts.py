"""What the ops that quantize and dequantize have in common, in any dialect."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute, SSAValue

from conv_opt.dialects.quant import arrays
from conv_opt.dialects.quant.uniform import UniformType
from conv_opt.ir.constants import constant_attr, constant_of
from conv_opt.ir.dense import Elements, elements_of
from conv_opt.ir.interfaces import QuantizeInterface
from conv_opt.ir.op import PureOp
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.shapes import Shape, ShapeError
from conv_opt.ir.tensors import Typed, dtype_of, element_of, shape_of
from conv_opt.lazy import Array


def uniform_type(typed: Typed) -> UniformType | None:
    return element if isinstance(element := element_of(typed), UniformType) else None


def _required_type(typed: Typed) -> UniformType:
    if (type := uniform_type(typed)) is None:
        raise ShapeError(f"has elements of type {element_of(typed)}, which is not quantized")
    return type


class QuantizationCast(PureOp, ElementwiseInterface):
    """The result's type says what to cast to, so its constructor needs `type`."""

    READS_QUANTIZED: ClassVar = True

    def infer_shape(self) -> Shape:
        return shape_of(self.operands[0])

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def known_results(self) -> Sequence[Elements | None]:
        """Folding would turn quantized weights back into floats."""
        return ()


class Quantize(QuantizationCast, QuantizeInterface):
    """From floats, or from another quantized type."""

    def evaluate(self, x: Array) -> Array:
        if source := uniform_type(self.operands[0]):
            x = arrays.dequantize(x, source)
        return arrays.quantize(x, _required_type(self.result))


class Dequantize(QuantizationCast):
    def evaluate(self, stored: Array) -> Array:
        return arrays.dequantize(stored, _required_type(self.operands[0]))


class StorageCast(QuantizationCast):
    """Between a quantized type and the integers that it stores, with the same bits."""

    def evaluate(self, stored: Array) -> Array:
        return stored.view(dtype_of(self.result))


def stored_constant(value: SSAValue) -> Array | None:
    """The integers in a value of a quantized type, if they are known at compile time."""
    op, type = value.owner, uniform_type(value)
    if type is None:
        return None
    if isinstance(op, Quantize):
        floats = constant_of(op.operands[0])
        return floats and arrays.quantize(floats.array(), type)
    elements = elements_of(constant_attr(op.operands[0] if isinstance(op, StorageCast) else value))
    return elements and elements.array().view(dtype_of(type))
