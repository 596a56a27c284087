"""What each op on variables computes from their values."""

from collections.abc import Sequence

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.tensors import element_of, rank_of, tensor_type
from conv_opt.ir.variables import AccessInterface
from conv_opt.rewrite.builder import Builder

KNOWN_ACCESSES = (
    tf.ReadVariableOp, tf.ResourceGatherOp, tf.VariableShapeOp, tf.VariableUpdateOp, tf.OptimizerOp,
    tf.VariableScatterOp,
)  # fmt: skip


def on_values(op: AccessInterface, values: Sequence[SSAValue], build: Builder) -> list[SSAValue]:
    """The result of an op that reads, or the new values of the variables of one that writes."""
    if isinstance(op, tf.OptimizerOp):
        return _step(op, values, build)
    [value] = values
    if isinstance(op, tf.ResourceGatherOp):
        axis, type = build.scalar(op.axis), op.output.type
        return [build(tf.GatherV2Op, value, op.indices, axis, type=type, batch_dims=op.axis)]
    if isinstance(op, tf.VariableShapeOp):
        return [build(tf.ShapeOp, value, type=op.output.type)]
    if isinstance(op, tf.VariableScatterOp):
        return [_scatter(op, value, build)]
    if isinstance(op, tf.AssignVariableOp):
        return [op.value]
    if isinstance(op, tf.VariableUpdateOp):
        return [build(tf.AddV2Op if op.SIGN > 0 else tf.SubOp, value, op.value)]
    return [value]


def _scatter(op: tf.VariableScatterOp, value: SSAValue, build: Builder) -> SSAValue:
    indices, updates = op.operands[1:]
    if isinstance(op, tf.RowScatterOp):
        indices = build(tf.ExpandDimsOp, indices, build.scalar(-1))
        if not rank_of(updates):
            rows = build(tf.GatherNdOp, value, indices)
            shape = build(tf.ShapeOp, rows, type=tensor_type((rank_of(rows),), i32))
            updates = build(tf.BroadcastToOp, updates, shape)
    new = op.ON_TENSORS(value, indices, updates, type=value.type)
    new.properties |= op.policy
    return build.insert(new).result


def _step(op: tf.OptimizerOp, values: Sequence[SSAValue], build: Builder) -> list[SSAValue]:
    """16-bit floats are computed in f32 and rounded once, as the interpreter does."""
    operands = FormulaBuilder.beside(build).tensors((*values, *op.operands[op.HANDLES :]))
    updated = op.step(Tensor.sqrt, *map(Tensor.widened, operands))
    return [new.convert(element_of(values[0])).value for new in updated]
