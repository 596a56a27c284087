"""`dcast(qcast(x))`: how TensorFlow's quantizer notes the type that a float value is to get.

A *volatile* pair is the quantizer's own proposal, and goes unless an integer op takes it up. Any
other pair is part of the model, as a FakeQuant op was.
"""

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects.quant import UniformType
from conv_opt.dialects.quantization import QuantizeCastOp, quantizer_of
from conv_opt.passes.general import qdq
from conv_opt.rewrite.builder import Builder

_VOLATILE = "volatile"


def propose(value: SSAValue, type: UniformType, before: Operation | None = None) -> SSAValue:
    """A volatile pair, right behind the value unless `before` says where."""
    build = Builder(before, dialect="tf") if before else Builder.after_definition(value, "tf")
    rounded = qdq.round_to(build, value, type)
    build.inserted[0].attributes[_VOLATILE] = UnitAttr()
    return rounded


def is_volatile(op: Operation) -> bool:
    return _VOLATILE in op.attributes


def proposed_for(value: SSAValue) -> SSAValue | None:
    """x, if the value is a volatile dcast(qcast(x))."""
    quantizer = quantizer_of(value)
    return quantizer.arg if quantizer and is_volatile(quantizer) else None


def sole_quantizer(value: SSAValue) -> QuantizeCastOp | None:
    return user if isinstance(user := value.get_user_of_unique_use(), QuantizeCastOp) else None
