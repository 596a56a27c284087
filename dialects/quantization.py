"""TensorFlow's `quantization` dialect: the casts that mark where a model is to be quantised."""

from typing import ClassVar

from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.interfaces import TensorOp, define_op, ops_in
from conv_opt.shapes import Shape
from conv_opt.tensors import element_of, shape_of


class QuantizationCastOp(TensorOp):
    """The result's type says what to cast to, so `make` needs `type`."""

    FOLDS: ClassVar = False

    arg = operand_def()
    res = result_def()

    def infer_shape(self) -> Shape:
        return shape_of(self.arg)

    def infer_element(self) -> Attribute:
        return element_of(self.result)


@define_op
class QuantizeCastOp(QuantizationCastOp):
    name = "quantization.qcast"


@define_op
class DequantizeCastOp(QuantizationCastOp):
    name = "quantization.dcast"


def quantizer_of(value: SSAValue) -> QuantizeCastOp | None:
    """The qcast, if `value` is dcast(qcast(x))."""
    if isinstance(last := value.owner, DequantizeCastOp):
        return first if isinstance(first := last.arg.owner, QuantizeCastOp) else None
    return None


QUANTIZATION = Dialect("quantization", ops_in(globals()))
