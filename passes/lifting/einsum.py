"""Einsum as transposes and one batched matrix product."""

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.layout import is_identity
from conv_opt.ir.tensors import element_of, scalar_in, shape_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype
from conv_opt.rewrite.pattern import Pattern

Labels = list[str]


class LowerEinsum(Pattern):
    """Einsum(a, b) {"bij,bkj->bik"}  =>  BatchMatMulV2(a, Transpose(b, [0, 2, 1]))"""

    ROOT = tf.EinsumOp

    def rewrite(self, op: tf.EinsumOp, build: Builder) -> SSAValue:
        if (labels := op.labels()) is None or scalar_in(op.result) is None:
            raise Declined("not lowered: the ranks of its operands are not known")
        if any(element_of(value) != element_of(op.result) for value in op.operands):
            raise Declined("not lowered: it has mixed element types")
        shapes.merge(op.infer_shape(), shape_of(op.result))
        operands, result = labels
        for index, own in enumerate(operands):
            others = {label for i, other in enumerate(operands) if i != index for label in other}
            if len(set(own)) < len(own) or not set(own) <= others | set(result):
                raise Declined("not lowered: it takes a diagonal, or sums over one operand alone")
        shapes.require(len(set(result)) == len(result), "repeats a label in its result")
        value, order = op.inputs[0], operands[0]
        if len(operands) == 2:
            value, order = _product(build, op, operands[0], operands[1], result)
        value = _arranged(build, value, order, result)
        convert = retype if build.inserted else build.as_type
        return convert(value, op.result.type)


def _product(
    build: Builder, op: tf.EinsumOp, left: Labels, right: Labels, result: Labels
) -> tuple[SSAValue, Labels]:
    """The product, and the labels of its axes."""
    batch = [label for label in left if label in right and label in result]
    summed = [label for label in left if label not in result]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    if any(label.isdigit() for label in summed):
        raise Declined("not lowered: it sums over the axes of '...'")
    a = _arranged(build, op.inputs[0], left, batch + rows + summed)
    b = _arranged(build, op.inputs[1], right, batch + summed + columns)
    # Without batch axes, the right operand broadcasts over any number of row axes.
    fits = len(summed) == len(columns) == 1 and (len(rows) == 1 or (len(rows) > 1 and not batch))
    if not fits:
        a, b = (
            _matrices(build, a, len(batch), len(rows)),
            _matrices(build, b, len(batch), len(summed)),
        )
    product = build(tf.BatchMatMulV2Op, a, b, adj_x=False, adj_y=False)
    order = batch + rows + columns
    if not fits:
        sizes = dict(zip(result, op.infer_shape() or (), strict=True))
        product = _reshaped(build, product, [sizes[label] for label in order])
    return product, order


def _matrices(build: Builder, value: SSAValue, batch: int, rows: int) -> SSAValue:
    """Keeps `batch` axes, and merges the next `rows` into one and the rest into another."""
    shape, end = shape_of(value) or (), batch + rows
    merged = shapes.count(shape[batch:end]), shapes.count(shape[end:])
    return (
        value
        if rows == len(shape) - end == 1
        else _reshaped(build, value, [*shape[:batch], *merged])
    )


def _reshaped(build: Builder, value: SSAValue, shape: list[int | None]) -> SSAValue:
    if shape.count(None) > (0 not in shape):
        raise Declined("not lowered: it needs a reshape with several dynamic sizes")
    return build.reshape(value, shape)


def _arranged(build: Builder, value: SSAValue, labels: Labels, wanted: Labels) -> SSAValue:
    order = [labels.index(label) for label in wanted]
    return value if is_identity(order) else build(tf.TransposeOp, value, build.ints(order))
