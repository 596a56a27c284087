"""Ops that change some slices of a variable, as the step for an embedding does."""

from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.dialects.tf.scattering import (
    TensorScatterAddOp,
    TensorScatterOp,
    TensorScatterSubOp,
    TensorScatterUpdateOp,
    slices_shape,
)
from conv_opt.dialects.tf.variables import VariableWriteOp, as_variable
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INDEX, NUMBER, TENSOR
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import Array, np


class VariableScatterOp(VariableWriteOp):
    ON_TENSORS: ClassVar[type[TensorScatterOp]]
    """The op that does the same to a value."""

    def evaluate(self, resource: object, indices: Array, updates: Array) -> list[Array]:
        variable = as_variable(resource)
        counterpart = self.ON_TENSORS.create(properties=self.policy)
        new = counterpart.scatter(variable.array.astype(updates.dtype), indices, updates)
        variable.array = new.astype(variable.array.dtype)
        return []

    def check_operands(self, whole: Shape) -> None:
        """TensorFlow checks these only when it runs the op."""
        shapes.merge(slices_shape(whole, shape_of(self.operands[1])), shape_of(self.operands[2]))

    @property
    def policy(self) -> dict[str, Attribute]:
        return {k: v for k, v in self.properties.items() if k == "bad_indices_policy"}


class RowScatterOp(VariableScatterOp):
    """Each index names a row. One scalar may stand for all the updates."""

    resource = operand_def(TENSOR)
    indices = operand_def(INDEX)
    updates = operand_def(NUMBER)

    def check_operands(self, whole: Shape) -> None:
        indices, updates = shape_of(self.indices), shape_of(self.updates)
        rows = slices_shape(whole, None if indices is None else (*indices, 1))
        shapes.merge(rows, updates or None)

    def evaluate(self, resource: object, indices: Array, updates: Array) -> list[Array]:
        if not updates.ndim:
            shape = (*indices.shape, *as_variable(resource).array.shape[1:])
            updates = np.broadcast_to(updates, shape)
        return super().evaluate(resource, indices[..., None], updates)


class NdScatterOp(VariableScatterOp):
    resource = operand_def(TENSOR)
    indices = operand_def(INDEX)
    updates = operand_def(TENSOR)
    use_locking = properties.boolean(True)
    bad_indices_policy = properties.string("")


@define_op
class ResourceScatterUpdateOp(RowScatterOp):
    name = "tf.ResourceScatterUpdate"
    ON_TENSORS: ClassVar = TensorScatterUpdateOp
    resource = operand_def(TENSOR)
    indices = operand_def(INDEX)
    updates = operand_def(TENSOR)


@define_op
class ResourceScatterAddOp(RowScatterOp):
    name = "tf.ResourceScatterAdd"
    ON_TENSORS: ClassVar = TensorScatterAddOp


@define_op
class ResourceScatterSubOp(RowScatterOp):
    name = "tf.ResourceScatterSub"
    ON_TENSORS: ClassVar = TensorScatterSubOp


@define_op
class ResourceScatterNdUpdateOp(NdScatterOp):
    name = "tf.ResourceScatterNdUpdate"
    ON_TENSORS: ClassVar = TensorScatterUpdateOp


@define_op
class ResourceScatterNdAddOp(NdScatterOp):
    name = "tf.ResourceScatterNdAdd"
    ON_TENSORS: ClassVar = TensorScatterAddOp


@define_op
class ResourceScatterNdSubOp(NdScatterOp):
    name = "tf.ResourceScatterNdSub"
    ON_TENSORS: ClassVar = TensorScatterSubOp
