"""The constants behind values."""

from functools import cache

from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.traits import ConstantLike

from conv_opt.ir import shapes
from conv_opt.ir.dense import Elements, elements_of
from conv_opt.ir.tensors import element_of, shape_of


def is_constant(op: Operation) -> bool:
    return _is_constant_like(type(op)) and "value" in op.properties


@cache
def _is_constant_like(op_class: type[Operation]) -> bool:
    return op_class.has_trait(ConstantLike, value_if_unregistered=False)


def constant_attr(value: SSAValue) -> Attribute | None:
    """The attribute of the constant op that defines `value`. Its contents may be elided."""
    if isinstance(value, OpResult) and is_constant(value.op):
        return value.op.properties.get("value")
    return None


def constant_of(value: SSAValue) -> Elements | None:
    """None too if the value's shape is not the result's, which TensorFlow's verifier allows.

    So is a quantized constant, whose stored integers are not the numbers that it stands for.
    """
    elements = elements_of(constant_attr(value))
    if elements is None or elements.type is value.type:
        return elements
    if element_of(value).name.startswith("quant."):
        return None
    return elements if shapes.compatible(elements.shape, shape_of(value)) else None


def is_positive_zero(value: SSAValue) -> bool:
    elements = constant_of(value)
    return elements is not None and elements.is_splat and not any(elements.raw)
