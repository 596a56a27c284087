"""Mean, ArgMax, the softmax family, and OneHot."""

from math import nan

from xdsl.dialects.builtin import i64
from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import Dims
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.shapes import normal_axis
from conv_opt.ir.tensors import element_of
from conv_opt.passes.decompose.operands import require_order, size_in
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.MeanOp)
def mean(op: tf.ReductionOp, x: Tensor, indices: Tensor) -> Tensor:
    indices.constant_ints("axes")
    if (axes := op.axes) is None:
        raise Declined("has a tensor of unknown rank")
    x = x.convert(i64) if x.scalar.is_integer and x.scalar.bits < 64 else x.widened()
    return x.sum(axes, op.keep_dims) / x.count(axes)


@RULES.of(tf.ArgMaxOp, tf.ArgMinOp)
def arg_reduction(op: tf.ArgReductionOp, x: Tensor, dimension: Tensor) -> Tensor:
    """The lowest index that holds the extreme, or NaN."""
    require_order(x)
    axes = [dimension.axis_of(x)]
    extreme = x.max(axes) if isinstance(op, tf.ArgMaxOp) else x.min(axes)
    wins = x.equal(extreme.along(x.axes_except(axes), x))
    if x.scalar.kind == "float":
        wins = wins | x.is_nan()
    index = x.iota(axes[0], element_of(op.result))
    return index.where(wins, index.identity_of(tf.MinOp)).min(axes)


def _shifted(logits: Tensor) -> Tensor:
    """With 0 as its largest value, no row can overflow."""
    *others, last = logits.axes
    return logits - logits.max([last]).along(others, logits)


@RULES.of(tf.SoftmaxOp)
def softmax(op: Operation, logits: Tensor) -> Tensor:
    powers, (*others, last) = _shifted(logits.widened()).exp(), logits.axes
    return powers / powers.sum([last]).along(others, powers)


@RULES.of(tf.LogSoftmaxOp)
def log_softmax(op: Operation, logits: Tensor) -> Tensor:
    shifted, (*others, last) = _shifted(logits.widened()), logits.axes
    return shifted - shifted.exp().sum([last]).log().along(others, logits)


@RULES.of(tf.SoftmaxCrossEntropyWithLogitsOp)
def cross_entropy(op: Operation, *operands: Tensor) -> Results:
    dims = operands[0].build.common_dims(*(x.dims for x in operands))
    features, labels = (x.widened().broadcast_to(dims) for x in operands)
    logs = features.apply(tf.LogSoftmaxOp)
    return [-(labels * logs).sum([1]), logs.exp() - labels]


@RULES.of(tf.SparseSoftmaxCrossEntropyWithLogitsOp)
def sparse_cross_entropy(op: Operation, features: Tensor, labels: Tensor) -> Results:
    """A label that is out of range gives NaN, as on TensorFlow's GPU."""
    logs = features.widened().apply(tf.LogSoftmaxOp).declare(features.dims)
    chosen, valid = _is_index(labels, logs.dims, 1), (labels >= 0) & (labels < logs.dims[1])
    loss, gradient = -logs.where(chosen, 0).sum([1]), logs.exp() - chosen.convert(logs.element)
    return [loss.where(valid, nan), gradient.where(valid.along([0], logs), nan)]


def _is_index(indices: Tensor, dims: Dims, axis: int) -> Tensor:
    """Of this shape, and true where the position along `axis` is the one that `indices` holds."""
    indices = indices.as_index()
    positions = indices.of(indices.build.iota(indices.element, dims, axis))
    return positions.equal(indices.along(positions.axes_except([axis]), positions))


@RULES.of(tf.OneHotOp)
def one_hot(op: tf.OneHotOp, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    axis = normal_axis(op.axis, len(indices.dims) + 1)
    dims = (*indices.dims[:axis], size_in(depth, op.result, axis), *indices.dims[axis:])
    return on.where(_is_index(indices, dims, axis), off)


@RULES.of(tf.L2LossOp)
def l2_loss(op: Operation, x: Tensor) -> Tensor:
    x = x.widened()
    return (x * x).sum(x.axes) / 2
