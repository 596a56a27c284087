"""Gradient rules for reductions, softmax and losses."""

from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.sizes import product
from conv_opt.dialects.formulas.tensor import Tensor, where
from conv_opt.ir.layout import permute
from conv_opt.passes.gradients.builder import Gradients, Rule, per_operand, sizes_of, unbroadcast
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()


def _axes(op: tf.ReductionOp) -> tuple[int, ...]:
    if (axes := op.axes) is None:
        raise Declined("its axes are not constant, or the rank of its input is not known")
    return axes


def _kept(op: tf.ReductionOp, reduced: Tensor, x: Tensor) -> Tensor:
    """A value of the result's shape, as `keep_dims` would have left it."""
    if op.keep_dims:
        return reduced
    axes = _axes(op)
    return reduced.reshape([1 if axis in axes else size for axis, size in enumerate(x.dims)])


@RULES.of(tf.SumOp, tf.MeanOp)
@per_operand
def spread(op: tf.ReductionOp, dy: Tensor, x: Tensor, _: Tensor) -> Tensor:
    if isinstance(op, tf.MeanOp):
        # In at least f32: the pixels of a 256 x 256 image are already too many to count in f16.
        axes, wide = _axes(op), dy.widened()
        dy = (wide / product(permute(x.dims, axes))).convert(dy.element)
    return _kept(op, dy, x).apply(tf.BroadcastToOp, sizes_of(x))


@RULES.of(tf.MaxOp, tf.MinOp)
@per_operand
def extremum(op: tf.ReductionOp, dy: Tensor, x: Tensor, _: Tensor) -> Tensor:
    """Equal extremes share the gradient, as in TensorFlow."""
    chosen, wide = x.equal(_kept(op, x.of(op.result), x)), _kept(op, dy, x).widened()
    ties = chosen.convert(wide.element).sum(_axes(op), keep=True)
    return (wide / ties).convert(dy.element).where(chosen, 0)


@RULES.of(tf.ProdOp)
@per_operand
def other_factors(op: tf.ReductionOp, dy: Tensor, x: Tensor, _: Tensor) -> Tensor:
    """The product of all other elements, without dividing by a zero."""
    nonzero, zeros = where(x.equal(0), 1, x), x.equal(0).convert(dy.widened().element)
    others = nonzero.reduce(tf.ProdOp, _axes(op), keep=True) / nonzero
    return _kept(op, dy, x) * others.where(zeros.sum(_axes(op), keep=True).equal(zeros), 0)


@RULES.of(tf.L2LossOp)
@per_operand
def l2_loss(op: Operation, dy: Tensor, x: Tensor) -> Tensor:
    return x * dy


@RULES.of(tf.SoftmaxOp)
@per_operand
def softmax(op: tf.SoftmaxOp, dy: Tensor, _: Tensor) -> Tensor:
    return (dy - (dy * op.result).sum([-1], keep=True)) * op.result


def _through_log_softmax(y: Tensor, dy: Tensor) -> Tensor:
    return dy - y.exp() * dy.sum([-1], keep=True)


@RULES.of(tf.LogSoftmaxOp)
@per_operand
def log_softmax(op: tf.LogSoftmaxOp, dy: Tensor, _: Tensor) -> Tensor:
    return _through_log_softmax(dy.of(op.result), dy)


def _loss_gradient(dys: Gradients) -> Tensor:
    """As a column."""
    if dys[0] is None or dys[1] is not None:
        raise Declined("only its first result, the loss, has a gradient rule")
    return dys[0].apply(tf.ExpandDimsOp, -1)


@RULES.of(tf.SoftmaxCrossEntropyWithLogitsOp)
def cross_entropy(
    op: tf.SoftmaxCrossEntropyWithLogitsOp, dys: Gradients, wanted: object, *operands: Tensor
) -> Gradients:
    """loss = -sum(labels * log_softmax(features)), also for labels that don't add up to 1."""
    dy = -_loss_gradient(dys)
    features, labels = (x.apply(tf.BroadcastToOp, sizes_of(x.of(op.backprop))) for x in operands)
    logs = features.apply(tf.LogSoftmaxOp)
    gradients = (_through_log_softmax(logs, dy * labels), dy * logs)
    return [unbroadcast(dx, x, op.operands) for dx, x in zip(gradients, operands, strict=True)]


@RULES.of(tf.SparseSoftmaxCrossEntropyWithLogitsOp)
def sparse_cross_entropy(
    op: tf.SparseSoftmaxCrossEntropyWithLogitsOp, dys: Gradients, *_: object
) -> Gradients:
    return [_loss_gradient(dys) * op.backprop]
