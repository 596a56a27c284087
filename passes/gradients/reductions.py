"""Gradient rules for reductions, softmax and losses."""

from collections.abc import Sequence

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir.tensors import element_of, scalar_in
from conv_opt.passes.gradients.builder import GradientBuilder, Gradients, Rule, per_operand


def _axes(op: tf.ReductionOp) -> tuple[int, ...]:
    if (axes := op.axes) is None:
        raise Declined("its axes are not constant, or the rank of its input is not known")
    return axes


def _kept(b: GradientBuilder, op: tf.ReductionOp, reduced: SSAValue) -> SSAValue:
    """A value of the result's shape, as `keep_dims` would have left it."""
    if op.keep_dims:
        return reduced
    axes = _axes(op)
    return b.reshape_to(reduced, [1 if a in axes else n for a, n in enumerate(b.extents(op.input))])


def _sum(b: GradientBuilder, op: tf.ReductionOp, dy: SSAValue) -> SSAValue:
    return b(tf.BroadcastToOp, _kept(b, op, dy), b.shape(op.input))


def _shared(b: GradientBuilder, dy: SSAValue, among: int | SSAValue) -> SSAValue:
    """In at least f32: the pixels of a 256 x 256 image are already too many to count in f16."""
    wide = _counting_type(dy)
    return b.cast(b.div(b.cast(dy, wide), b.cast(among, wide)), element_of(dy))


def _counting_type(value: SSAValue) -> Attribute:
    return f32 if (scalar := scalar_in(value)) and scalar.bits < 32 else element_of(value)


def _mean(b: GradientBuilder, op: tf.ReductionOp, dy: SSAValue) -> SSAValue:
    axes, extents = _axes(op), b.extents(op.input)
    return _sum(b, op, _shared(b, dy, b.compute(tf.MulOp, 1, *(extents[axis] for axis in axes))))


def _extremum(b: GradientBuilder, op: tf.ReductionOp, dy: SSAValue) -> SSAValue:
    """Equal extremes share the gradient, as in TensorFlow."""
    chosen = b(tf.EqualOp, op.input, _kept(b, op, op.result))
    ties = b.sum(b.cast(chosen, _counting_type(dy)), _axes(op), keep_dims=True)
    return b.where(chosen, _shared(b, _kept(b, op, dy), ties), 0)


def _product(b: GradientBuilder, op: tf.ReductionOp, dy: SSAValue) -> SSAValue:
    """The product of all other elements, without dividing by a zero."""
    is_zero = b.binary(tf.EqualOp, op.input, 0)
    nonzero, zeros = b.where(is_zero, 1, op.input), b.cast(is_zero, _counting_type(dy))
    others = b.div(b(tf.ProdOp, nonzero, op.reduction_indices, keep_dims=True), nonzero)
    no_other_zero = b(tf.EqualOp, b.sum(zeros, _axes(op), keep_dims=True), zeros)
    return b.mul(_kept(b, op, dy), b.where(no_other_zero, others, 0))


def _through_softmax(b: GradientBuilder, y: SSAValue, dy: SSAValue) -> SSAValue:
    return b.mul(b.sub(dy, b.sum(b.mul(dy, y), [-1], keep_dims=True)), y)


def _through_log_softmax(b: GradientBuilder, y: SSAValue, dy: SSAValue) -> SSAValue:
    return b.sub(dy, b.mul(b(tf.ExpOp, y), b.sum(dy, [-1], keep_dims=True)))


def _loss_gradient(b: GradientBuilder, dys: Gradients) -> SSAValue:
    """As a column."""
    if dys[0] is None or dys[1] is not None:
        raise Declined("only its first result, the loss, has a gradient rule")
    return b(tf.ExpandDimsOp, dys[0], b.scalar(-1))


def _cross_entropy(
    b: GradientBuilder,
    op: tf.SoftmaxCrossEntropyWithLogitsOp,
    dys: Gradients,
    wanted: Sequence[bool],
) -> Gradients:
    """loss = -sum(labels * log_softmax(features)), also for labels that don't add up to 1."""
    dy, shape = b.neg(_loss_gradient(b, dys)), b.shape(op.backprop)
    features, labels = (b(tf.BroadcastToOp, value, shape) for value in op.operands)
    logs = b(tf.LogSoftmaxOp, features)
    whole = (_through_log_softmax(b, logs, b.mul(dy, labels)), b.mul(dy, logs))
    return [b.unbroadcast(dx, x, op.operands) for dx, x in zip(whole, op.operands, strict=True)]


RULES: dict[type[Operation], Rule] = {
    tf.SumOp: per_operand(_sum),
    tf.MeanOp: per_operand(_mean),
    tf.MaxOp: per_operand(_extremum),
    tf.MinOp: per_operand(_extremum),
    tf.ProdOp: per_operand(_product),
    tf.L2LossOp: per_operand(lambda b, op, dy: b.mul(op.input, dy)),
    tf.SoftmaxOp: per_operand(lambda b, op, dy: _through_softmax(b, op.result, dy)),
    tf.LogSoftmaxOp: per_operand(lambda b, op, dy: _through_log_softmax(b, op.result, dy)),
    tf.SoftmaxCrossEntropyWithLogitsOp: _cross_entropy,
    tf.SparseSoftmaxCrossEntropyWithLogitsOp: lambda b, op, dys, wanted: [
        b.mul(_loss_gradient(b, dys), op.backprop)
    ],
}
