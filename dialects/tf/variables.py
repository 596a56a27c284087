"""The ops that read and write variables."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect

from conv_opt.dialects.tf.base import TFOp
from conv_opt.ir import properties
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of
from conv_opt.lazy import Array
from conv_opt.numerics.evaluation import Variable


def _variable(operand: object) -> Variable:
    if not isinstance(operand, Variable):
        raise ValueError("its first operand is not a resource")
    return operand


@define_op
class ReadVariableOp(TFOp):
    name = "tf.ReadVariableOp"
    traits = traits_def(MemoryReadEffect())
    output = result_def(TENSOR)
    resource = operand_def(TENSOR)

    def infer(self) -> Sequence[Attribute]:
        subtypes = getattr(getattr(self.resource.type, "element_type", None), "subtypes", ())
        return list(subtypes) if len(subtypes) == 1 else self.result_types

    def evaluate(self, resource: object) -> Array:
        return _variable(resource).array


class VariableUpdateOp(TFOp):
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    SIGN: ClassVar[int]
    resource = operand_def(TENSOR)
    value = operand_def(TENSOR)

    def infer(self) -> Sequence[Attribute]:
        return []

    def evaluate(self, resource: object, value: Array) -> list[Array]:
        variable = _variable(resource)
        require(variable.array.shape == value.shape, "needs a value of the variable's shape")
        variable.array = (variable.array + self.SIGN * value).astype(variable.array.dtype)
        return []


@define_op
class AssignAddVariableOp(VariableUpdateOp):
    name = "tf.AssignAddVariableOp"
    SIGN: ClassVar = 1


@define_op
class AssignSubVariableOp(VariableUpdateOp):
    name = "tf.AssignSubVariableOp"
    SIGN: ClassVar = -1


@define_op
class AssignVariableOp(VariableUpdateOp):
    name = "tf.AssignVariableOp"
    SIGN: ClassVar = 0
    validate_shape = properties.boolean(False)

    def evaluate(self, resource: object, value: Array) -> list[Array]:
        _variable(resource).array = value.astype(dtype_of(self.value))
        return []
