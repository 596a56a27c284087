"""The ops that look up, read and write variables."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect

from conv_opt.dialects.tf.base import TFOp
from conv_opt.dialects.tf.gathering import gather, gathered_shape
from conv_opt.ir import properties
from conv_opt.ir.constraints import INDEX, TENSOR
from conv_opt.ir.effects import is_resource
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, compatible, require
from conv_opt.ir.tensors import dtype_of, element_of, shape_of
from conv_opt.ir.variables import AccessInterface, LookupInterface, held_type
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import Variable


def as_variable(operand: object) -> Variable:
    if not isinstance(operand, Variable):
        raise ValueError("it needs a resource where it has a tensor")
    return operand


def held_shape(op: AccessInterface, index: int = 0) -> Shape:
    held = held_type(op.handles[index])
    return None if is_resource(held) else shape_of(held)


@define_op
class VarHandleOp(TFOp, LookupInterface):
    """Without a name it may make a new variable each time, so it declares no effects."""

    name = "tf.VarHandleOp"
    ANONYMOUS: ClassVar = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
    """The name by which TensorFlow asks for a new variable."""
    resource = result_def(TENSOR)
    container = properties.string("")
    shared_name = properties.string("")

    def check(self) -> None:
        require(is_resource(self.resource), "needs a resource as its result")

    def infer(self) -> Sequence[Attribute]:
        return self.result_types

    def variable_name(self) -> str:
        name = self._setting("shared_name")
        return "" if name == self.ANONYMOUS else name

    def variable_home(self) -> tuple[str, str]:
        return self._setting("container") or "localhost", self._setting("device")

    def _setting(self, key: str) -> str:
        return str(getattr(self.get_attr_or_prop(key), "data", ""))


class VariableReadOp(TFOp, AccessInterface):
    traits = traits_def(MemoryReadEffect())

    def infer_element(self) -> Attribute:
        return element_of(self.result)


@define_op
class ReadVariableOp(VariableReadOp):
    name = "tf.ReadVariableOp"
    output = result_def(TENSOR)
    resource = operand_def(TENSOR)

    def infer(self) -> Sequence[Attribute]:
        held = held_type(self.resource)
        return self.result_types if held is self.resource.type else [held]

    def evaluate(self, resource: object) -> Array:
        return as_variable(resource).array


@define_op
class ResourceGatherOp(VariableReadOp):
    """Gathers along the first axis after the batch axes. Its constructor needs `type`."""

    name = "tf.ResourceGather"
    output = result_def(TENSOR)
    resource = operand_def(TENSOR)
    indices = operand_def(INDEX)
    batch_dims = properties.integer(0)
    validate_indices = properties.boolean(True)

    def infer_shape(self) -> Shape:
        return gathered_shape(held_shape(self), shape_of(self.indices), self.axis, self.axis)

    @property
    def axis(self) -> int:
        require(self.batch_dims >= 0, "has a negative batch_dims")
        return self.batch_dims

    def evaluate(self, resource: object, indices: Array) -> Array:
        return gather(as_variable(resource).array, indices, self.axis, self.axis)


@define_op
class VariableShapeOp(VariableReadOp):
    """Its constructor needs `type`."""

    name = "tf.VariableShape"
    output = result_def(INDEX)
    resource = operand_def(TENSOR)

    def check(self) -> None:
        require(is_resource(self.resource), "needs a resource as its operand")
        fits = compatible(shape_of(self.output), self.infer_shape())
        require(fits, "needs a result with one element for each axis of the variable")

    def infer_shape(self) -> Shape:
        return (None if (shape := held_shape(self)) is None else len(shape),)

    def evaluate(self, resource: object) -> Array:
        return np.array(as_variable(resource).array.shape, np.int64)


class VariableWriteOp(TFOp, AccessInterface):
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    WRITES: ClassVar = True

    def infer(self) -> Sequence[Attribute]:
        return []


class VariableUpdateOp(VariableWriteOp):
    SIGN: ClassVar[int]
    resource = operand_def(TENSOR)
    value = operand_def(TENSOR)

    def evaluate(self, resource: object, value: Array) -> list[Array]:
        variable = as_variable(resource)
        old = variable.array
        require(old.shape == value.shape, "needs a value of the variable's shape")
        variable.array = np.asarray(old + value if self.SIGN > 0 else old - value).astype(old.dtype)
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
    READS: ClassVar = False
    validate_shape = properties.boolean(False)

    def evaluate(self, resource: object, value: Array) -> list[Array]:
        as_variable(resource).array = value.astype(dtype_of(self.value))
        return []
