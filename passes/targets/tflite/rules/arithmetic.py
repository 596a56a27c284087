"""Arithmetic beyond the limits of LiteRT's kernels, where the operands allow a way round."""

from xdsl.dialects.builtin import f32, i32, i64
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import is_integer
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.FloorDivOp, tf.DivOp)
def divide_sizes(op: tf.BinaryOp, x: Tensor, y: Tensor) -> Tensor | None:
    """LiteRT divides no i64, but the sizes of tensors fit i32."""
    if x.element != i64:
        return None
    for ints in map(SizeAnalysis().ints, op.operands):
        if ints is None or not all(
            abs(n) < 2**31 if isinstance(n, int) else n.is_axis for n in ints
        ):
            return _long_division(x, y, floors=isinstance(op, tf.FloorDivOp))
    return x.convert(i32).apply(type(op), y.convert(i32))


def _long_division(x: Tensor, y: Tensor, floors: bool) -> Tensor:
    """Without its remainder, `x` is a multiple of `y`. Each turn finds 22 bits of the factor."""
    remainder = x % y
    rounds_up = remainder.not_equal(0) & (x < 0).not_equal(y < 0)
    rest, largest = x - (remainder - y).where(rounds_up, remainder), 2.0**63 - 2.0**39
    quotient = -rounds_up.convert(i64) if floors else x.like(0)
    for _ in range(3):
        estimate = (rest.convert(f32) / y.convert(f32)).clip(-largest, largest)
        part = estimate.apply(tf.RoundOp).convert(i64)
        quotient, rest = quotient + part, rest - part * y
    return quotient


@RULES.of(tf.RsqrtOp)
def divide_by_root(op: tf.TFOp, x: Tensor) -> Tensor | None:
    """XNNPACK's kernel gives NaN for 0."""
    return None if _has_epsilon(x.value) else 1 / x.sqrt()


def _has_epsilon(x: SSAValue) -> bool:
    """Whether it is the sum or the maximum of a tensor and a positive constant."""
    if not isinstance(x.owner, tf.AddOp | tf.AddV2Op | tf.MaximumOp):
        return False
    return any(known and (known.array() > 0).all() for known in map(constant_of, x.owner.operands))


@RULES.of(tf.MaxOp, tf.MinOp, tf.UnsortedSegmentMaxOp, tf.UnsortedSegmentMinOp)
def extreme_of_small_integers(op: tf.TFOp, x: Tensor, *others: Tensor) -> Tensor | None:
    """They are compared in i32, where the extreme of no elements is beyond their own range."""
    may_be_empty = isinstance(op, tf.SegmentOp) or not shapes.count(x.shape)
    if not (may_be_empty and is_integer(x.value) and x.scalar.bits < 32):
        return None
    wide = x.convert(i32).apply(type(op), *others, **op.properties)
    return wide.clip(x.identity_of(tf.MaxOp), x.identity_of(tf.MinOp))


@RULES.of(tf.SegmentOp)
def one_segment_id(op: tf.SegmentOp, x: Tensor, ids: Tensor, count: Tensor) -> Tensor | None:
    """The kernels read the first size of the ids."""
    return x.expand(0).apply(type(op), ids.expand(0), count) if ids.rank == 0 else None
