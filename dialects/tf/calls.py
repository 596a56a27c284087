"""Calls, and the ops that read and write variables."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, var_operand_def, var_result_def

from conv_opt.dialects.tf.base import SingleResultOp, TFOp
from conv_opt.ir import properties
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.op import CallOp, define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of
from conv_opt.lazy import Array
from conv_opt.numerics.interpreter import Variable


class FunctionCallOp(CallOp, TFOp):
    """Its types need only be compatible with the function's, not equal."""

    args = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)
    f = properties.symbol()
    arg_attrs = properties.attribute(None)
    res_attrs = properties.attribute(None)
    config = properties.string("")
    config_proto = properties.string("")
    executor_type = properties.string("")

    def callee_name(self) -> str:
        return self.f


@define_op
class PartitionedCallOp(FunctionCallOp):
    """TensorFlow emits it only for functions without side effects."""

    name = "tf.PartitionedCall"
    PURE: ClassVar = True


@define_op
class StatefulPartitionedCallOp(FunctionCallOp):
    name = "tf.StatefulPartitionedCall"
    config = properties.string()
    config_proto = properties.string()
    executor_type = properties.string()


@define_op
class NoOp(TFOp):
    name = "tf.NoOp"

    def infer(self) -> Sequence[Attribute]:
        return []

    def evaluate(self) -> list[Array]:
        return []


def _variable(operand: object) -> Variable:
    if not isinstance(operand, Variable):
        raise ValueError("its first operand is not a resource")
    return operand


@define_op
class ReadVariableOp(SingleResultOp):
    name = "tf.ReadVariableOp"
    PURE: ClassVar = False
    resource = operand_def(TENSOR)

    def infer(self) -> Sequence[Attribute]:
        subtypes = getattr(getattr(self.resource.type, "element_type", None), "subtypes", ())
        return list(subtypes) if len(subtypes) == 1 else self.result_types

    def evaluate(self, resource: object) -> Array:
        return _variable(resource).array


class VariableUpdateOp(TFOp):
    PURE: ClassVar = False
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
