"""Ops that ask for shapes, or compute with them."""

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.constants import constant_of
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import MAX_SIZE, Dim, Dims, product
from conv_opt.lazy import np
from conv_opt.passes.lowering.rules import constant_ints, lowers
from conv_opt.passes.lowering.rules.terms import Term, terms_of
from conv_opt.shapes import normal_axis, ranked, require
from conv_opt.tensors import element_of, is_integer, rank_of, shape_of


def is_size_vector(build: HloBuilder, value: SSAValue) -> bool:
    """When XLA fixes shapes it evaluates scalar arithmetic, but no gather or reduce. So an op on
    part of a shape has to work entry by entry."""
    return rank_of(value) == 1 and build.holds_sizes(value)


@lowers(tf.ShapesOp)
def shape(build: HloBuilder, op: tf.ShapesOp) -> list[SSAValue]:
    return [build.ints(build.dims(value), element_of(op.result)) for value in op.operands]


@lowers(tf.SizeOp)
def size(build: HloBuilder, op: tf.SizeOp) -> SSAValue:
    return build.scalar(product(build.dims(op.input)), element_of(op.result))


@lowers(tf.RankOp)
def rank(build: HloBuilder, op: tf.RankOp) -> SSAValue:
    return build.scalar(len(build.dims(op.input)), element_of(op.result))


@lowers(tf.RangeOp)
def count_up(build: HloBuilder, op: tf.RangeOp) -> SSAValue:
    """Range(start, limit, delta)  =>  iota * delta + start"""
    start, limit, delta = terms_of(build, [build.reshape(value, ()) for value in op.operands])
    (length,) = ranked(shape_of(op.result), 1)
    if length is None:
        length = _length(build, start, limit, delta)
    steps = Term(build, build.iota(start.widened().element, [length], 0))
    return (steps * delta.widened() + start.widened()).value


def _length(build: HloBuilder, start: Term, limit: Term, delta: Term) -> Dim:
    if is_integer(start.value):
        first, last, step = (build.entries(term.value)[0] for term in (start, limit, delta))
        require(step != 0, "never reaches its limit")
        sign = build.if_negative(step, -1, 1)
        return build.maximum((last - first) * sign + (step * sign - 1), 0) // (step * sign)
    if all(constants := [constant_of(term.widened().value) for term in (start, limit, delta)]):
        first, last, step = (elements.array() for elements in constants if elements)
        with np.errstate(all="ignore"):
            steps = np.ceil((last - first) / step)
        require(0 <= steps <= MAX_SIZE, "never reaches its limit")
        return int(steps)
    length = ((limit.widened() - start.widened()) / delta.widened()).apply(hlo.CeilOp)
    return build.runtime_size(length.convert(i32).value)


@lowers(tf.DataFormatVecPermuteOp)
def permute_vector(build: HloBuilder, op: tf.DataFormatVecPermuteOp) -> SSAValue:
    dims = build.dims(op.x)
    if not dims or not isinstance(length := dims[0], int):
        raise Declined("the length of its operand is not known")
    rows = [build.slice_axis(op.x, 0, row, row + 1) for row in op.permuted(range(length))]
    return build.concatenate(rows, 0)


@lowers(tf.ConcatOffsetOp)
def concat_offset(build: HloBuilder, op: tf.ConcatOffsetOp) -> list[SSAValue]:
    parts, offsets = list(map(build.entries, op.shape)), list[SSAValue]()
    require(len(set(map(len, parts))) == 1, "has shapes that cannot be concatenated")
    start: list[Dim] = [0] * len(parts[0])
    axis = normal_axis(constant_ints(op.concat_dim, "axis")[0], len(start))
    for part in parts:
        offsets.append(build.ints(start, element_of(op.result)))
        start[axis] += part[axis]
    return offsets


@lowers(tf.BroadcastGradientArgsOp)
def broadcast_axes(build: HloBuilder, op: tf.BroadcastGradientArgsOp) -> list[SSAValue]:
    """A dynamic size that turns out to be 1 adds an axis to TensorFlow's answer. That makes no
    difference to a gradient, which sums over these axes and then reshapes."""
    first, second = map(build.entries, op.operands)
    rank = max(len(first), len(second))
    padded: list[Dims] = [(1,) * (rank - len(dims)) + dims for dims in (first, second)]
    settled = all(a == b or 1 in (a, b) for a, b in zip(*padded, strict=True))
    if not settled or not all(map(_is_only_summed_over, op.results)):
        raise Declined("the length of its results depends on dynamic sizes")
    axes = ([axis for axis, size in enumerate(dims) if size == 1] for dims in padded)
    return [build.ints(found, element_of(op.result)) for found in axes]


def _is_only_summed_over(axes: SSAValue) -> bool:
    return all(
        isinstance(total := use.operation, tf.SumOp)
        and use.index == 1
        and (
            total.keep_dims
            or all(isinstance(u.operation, tf.ReshapeOp) and not u.index for u in total.result.uses)
        )
        for use in axes.uses
    )
