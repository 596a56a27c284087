"""Reductions, the softmax family, and OneHot."""

from math import nan

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dims
from conv_opt.ir.shapes import is_static, normal_axis
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.passes.conversion.tf_to_hlo.rules import constant_ints, lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import axis_in
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

_COMBINERS: dict[type[Operation], type[hlo.ElementwiseOp]] = {
    tf.SumOp: hlo.AddOp,
    tf.ProdOp: hlo.MultiplyOp,
    tf.MaxOp: hlo.MaximumOp,
    tf.MinOp: hlo.MinimumOp,
    tf.AllOp: hlo.AndOp,
    tf.AnyOp: hlo.OrOp,
}


@lowers(tf.MeanOp, *_COMBINERS)
def reduction(build: HloBuilder, op: tf.ReductionOp) -> SSAValue:
    constant_ints(op.reduction_indices, "axes")
    x, axes = Term(build, op.input).widened(), op.axes or ()
    if x.scalar.kind == "complex" and isinstance(op, tf.MaxOp | tf.MinOp):
        raise Declined("complex numbers have no order")
    if isinstance(op, tf.MeanOp):
        narrow = x.scalar.is_integer and x.scalar.bits < 64
        total = (x.convert(i64) if narrow else x).mean(axes).value
    else:
        total = x.reduce(_COMBINERS[type(op)], axes).value
    kept = [1 if axis in axes else size for axis, size in enumerate(x.dims)]
    return build.reshape(total, kept) if op.keep_dims else total


@lowers(tf.ArgMaxOp, tf.ArgMinOp)
def arg_reduction(build: HloBuilder, op: tf.ArgReductionOp) -> SSAValue:
    """The lowest index that holds the extreme, or NaN."""
    x, axes = Term(build, op.input), [axis_in(build, op.dimension, op.input)]
    if x.scalar.kind == "complex":
        raise Declined("complex numbers have no order")
    extreme = x.reduce(hlo.MaximumOp if isinstance(op, tf.ArgMaxOp) else hlo.MinimumOp, axes)
    wins = x.compare("EQ", extreme.along(x.axes_except(axes), x))
    if x.scalar.kind == "float":
        wins = wins | x.is_nan()
    index = x.of(build.iota(element_of(op.result), x.dims, axes[0]))
    return (
        index.where(wins, x.of(index.identity_of(hlo.MinimumOp))).reduce(hlo.MinimumOp, axes).value
    )


def _across_last_axis(x: Term, combine: type[hlo.ElementwiseOp]) -> Term:
    last = len(x.dims) - 1
    return x.reduce(combine, [last]).along(range(last), x)


def _shifted(logits: Term) -> Term:
    """With 0 as its largest value, no row can overflow."""
    return logits - _across_last_axis(logits, hlo.MaximumOp)


def _log_softmax(logits: Term) -> Term:
    shifted, last = _shifted(logits), len(logits.dims) - 1
    return shifted - shifted.exp().sum([last]).apply(hlo.LogOp).along(range(last), logits)


@lowers(tf.SoftmaxOp)
def softmax(build: HloBuilder, op: tf.SoftmaxOp) -> SSAValue:
    powers = _shifted(Term(build, op.logits).widened()).exp()
    return (powers / _across_last_axis(powers, hlo.AddOp)).value


@lowers(tf.LogSoftmaxOp)
def log_softmax(build: HloBuilder, op: tf.LogSoftmaxOp) -> SSAValue:
    return _log_softmax(Term(build, op.logits).widened()).value


@lowers(tf.SoftmaxCrossEntropyWithLogitsOp)
def cross_entropy(build: HloBuilder, op: tf.SoftmaxCrossEntropyWithLogitsOp) -> list[SSAValue]:
    features, labels = map(Term.widened, terms_of(build, op.operands))
    dims = build.common_dims(features.dims, labels.dims)
    logs, labels = _log_softmax(features.broadcast_to(dims)), labels.broadcast_to(dims)
    return [(-(labels * logs).sum([1])).value, (logs.exp() - labels).value]


@lowers(tf.SparseSoftmaxCrossEntropyWithLogitsOp)
def sparse_cross_entropy(
    build: HloBuilder, op: tf.SparseSoftmaxCrossEntropyWithLogitsOp
) -> list[SSAValue]:
    """A label that is out of range gives NaN, as on TensorFlow's GPU."""
    logs, labels = _log_softmax(Term(build, op.features).widened()), Term(build, op.labels)
    chosen = _is_index(labels, logs.dims, 1)
    valid = labels.compare("GE", 0) & (labels < logs.dims[1])
    loss, gradient = -logs.where(chosen, 0).sum([1]), logs.exp() - chosen.convert(logs.element)
    return [loss.where(valid, nan).value, gradient.where(valid.along([0], logs), nan).value]


def _is_index(indices: Term, dims: Dims, axis: int) -> Term:
    """Of this shape, and true where the position along `axis` is the one that `indices` holds."""
    indices = indices if indices.scalar.bits >= 32 else indices.convert(i32)
    positions = indices.of(indices.build.iota(indices.element, dims, axis))
    return positions.compare("EQ", indices.along(positions.axes_except([axis]), positions))


@lowers(tf.OneHotOp)
def one_hot(build: HloBuilder, op: tf.OneHotOp) -> SSAValue:
    indices, _, on, off = terms_of(build, op.operands)
    axis = normal_axis(op.axis, len(indices.dims) + 1)
    depth = (shape_of(op.result) or ())[axis:][:1]
    depth = depth if depth and is_static(depth) else build.entries(op.depth)
    dims = (*indices.dims[:axis], *depth, *indices.dims[axis:])
    return on.where(_is_index(indices, dims, axis), off).value


@lowers(tf.L2LossOp)
def l2_loss(build: HloBuilder, op: tf.L2LossOp) -> SSAValue:
    x = Term(build, op.input).widened()
    return ((x * x).sum(x.axes_except([])) / 2).value
