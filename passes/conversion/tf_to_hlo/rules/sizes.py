"""Ops that ask for shapes, or compute with them."""

from itertools import accumulate
from typing import cast

from xdsl.dialects.builtin import IntegerType, Signedness, i32
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_int, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import MAX_SIZE, Dim, Dims, RuntimeSize, ceil_quotient
from conv_opt.ir.constants import constant_of
from conv_opt.ir.shapes import is_static, normal_axis, ranked, require
from conv_opt.ir.tensors import element_of, is_integer, shape_of
from conv_opt.lazy import np
from conv_opt.passes.conversion.tf_to_hlo.rules import constant_ints, lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


@lowers(tf.ShapesOp)
def shape(build: HloBuilder, op: tf.ShapesOp) -> list[SSAValue]:
    return [build.ints(build.dims(value), element_of(op.result)) for value in op.operands]


@lowers(tf.SizeOp)
def size(build: HloBuilder, op: tf.SizeOp) -> SSAValue:
    return build.count(build.dims(op.input), element_of(op.result))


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
        return _integer_length(build, start, limit, delta)
    if all(constants := [constant_of(term.widened().value) for term in (start, limit, delta)]):
        first, last, step = (elements.array() for elements in constants if elements)
        with np.errstate(all="ignore"):
            steps = np.ceil((last - first) / step)
        require(0 <= steps <= MAX_SIZE, "never reaches its limit")
        return int(steps)
    length = ((limit.widened() - start.widened()) / delta.widened()).apply(hlo.CeilOp)
    return build.runtime_size(length.convert(i32).value)


def _integer_length(build: HloBuilder, start: Term, limit: Term, delta: Term) -> Dim:
    first, last, step = _size_in(start), _size_in(limit), static_int(delta.value)
    require(step != 0, "never reaches its limit")
    if first is not None and last is not None and step is not None and abs(step) <= MAX_SIZE:
        span = last - first if step > 0 else first - last
        return ceil_quotient(build.maximum(span, 0), abs(step))
    # The distance between two integers only fits in an unsigned one of their width.
    unsigned = IntegerType(max(start.scalar.bits, 32), Signedness.UNSIGNED)
    up = delta > 0
    low, high = start.where(up, limit), limit.where(up, start)
    distance, stride = high.convert(unsigned) - low.convert(unsigned), delta.convert(unsigned)
    length = ((distance - 1) / stride.where(up, 0 - stride) + 1).where(low < high, 0)
    return build.entries(length.value)[0]


def _size_in(scalar: Term) -> Dim | None:
    """Its value, if that is known to be from 0 to MAX_SIZE."""
    if (number := static_int(scalar.value)) is not None:
        return number if 0 <= number <= MAX_SIZE else None
    if not scalar.build.holds_sizes(scalar.value):
        return None
    (size,) = scalar.build.entries(scalar.value)
    return size if isinstance(size, RuntimeSize) and size.is_measured else None


@lowers(tf.DataFormatVecPermuteOp)
def permute_vector(build: HloBuilder, op: tf.DataFormatVecPermuteOp) -> SSAValue:
    dims = build.dims(op.x)
    if not dims or not isinstance(length := dims[0], int):
        raise Declined("the length of its operand is not known")
    rows = [build.slice_axis(op.x, 0, row, row + 1) for row in op.permuted(range(length))]
    return build.concatenate(rows, 0)


@lowers(tf.ConcatOffsetOp)
def concat_offset(build: HloBuilder, op: tf.ConcatOffsetOp) -> list[SSAValue]:
    """Adds in the operands' own type, as nothing says that they are the shapes of tensors."""
    lengths = {build.dims(part) for part in op.shape}
    if not all(is_static(static_part(length)) for length in lengths):
        raise Declined("the length of an operand that holds sizes is not known")
    require(len(lengths) == 1, "has shapes that cannot be concatenated")
    rank, element = cast(int, lengths.pop()[0]), element_of(op.result)
    axis = normal_axis(constant_ints(op.concat_dim, "axis")[0], rank)
    before, after = ([build.ints([0] * n, element)] if n else [] for n in (axis, rank - axis - 1))
    sizes = [Term(build, build.slice_axis(part, 0, axis, axis + 1)) for part in op.shape[:-1]]
    starts = [build.ints([0], element), *(total.value for total in accumulate(sizes))]
    return [build.concatenate([*before, start, *after], 0) for start in starts]


@lowers(tf.BroadcastArgsOp)
def broadcast_shape(build: HloBuilder, op: tf.BroadcastArgsOp) -> SSAValue:
    return build.ints(build.common_dims(*map(build.entries, op.operands)), element_of(op.result))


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
