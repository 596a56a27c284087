"""Bins are segments. A search counts the elements on one side."""

from xdsl.dialects.builtin import f32, i64
from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.tensors import element_of
from conv_opt.lazy import np
from conv_opt.passes.decompose.operands import require_order, size_in
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.BinningOp)
def bins(op: tf.BinningOp, values: Tensor, count: Tensor, weights: Tensor) -> Tensor:
    """Each row has its own run of segments."""
    size, rows = size_in(count, op.result, -1), values.dims[: len(op.infer_shape() or ()) - 1]
    ids, length = values, product(values.dims)
    if rows:
        ids = values + values.iota(0, values.element) * size
    ids = ids.where((values >= 0) & (values < size), -1).reshape((length,))
    if op.is_binary or 0 in weights.dims:
        weights = weights.full(1, (length,))
    else:
        # If they turn out to be empty, padding makes ones of them.
        flat = weights.reshape((given := product(weights.dims),))
        weights = flat.pad([(0, length - given)], 1).declare((length,))
    sums = weights.apply(tf.UnsortedSegmentSumOp, ids, total := product((*rows, size)))
    sums = sums.declare((total,)).reshape((*rows, size))
    return sums.minimum(1) if op.is_binary else sums


def _count_last(holds: Tensor, op: tf.SingleResultOp) -> Tensor:
    return holds.convert(element_of(op.result)).sum([holds.axes[-1]])


@RULES.of(tf.BucketizeOp)
def bucketize(op: tf.BucketizeOp, x: Tensor) -> Tensor:
    x = x.convert(f32) if x.scalar.is_integer else x
    boundaries = x.build.tensor(np.array(op.boundaries, np.float32), f32).convert(x.element)
    return _count_last(~(x.broadcast((*x.dims, *boundaries.dims), x.axes) < boundaries), op)


@RULES.of(tf.BoundOp)
def bound(op: tf.BoundOp, rows: Tensor, values: Tensor) -> Tensor:
    require_order(values)
    values = values.broadcast((*values.dims, rows.dims[1]), (0, 1))
    rows = rows.along((0, 2), values)
    return _count_last(rows < values if isinstance(op, tf.LowerBoundOp) else ~(values < rows), op)


@RULES.of(tf.InTopKV2Op)
def in_top_k(op: Operation, scores: Tensor, targets: Tensor, k: Tensor) -> Tensor:
    chosen = scores.iota(1, targets.element).equal(targets.along([0], scores))
    better = scores > scores.where(chosen, 0).sum([1]).along([0], scores)
    finite = scores.apply(tf.IsFiniteOp).reduce(tf.AllOp, [1])
    among = better.convert(i64).sum([1]) < k.convert(i64)
    return among & finite & chosen.reduce(tf.AnyOp, [1])
