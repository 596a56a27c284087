"""Ops that ask for shapes, or compute with them."""

from itertools import accumulate
from typing import cast

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import Dims
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir.shapes import is_static, normal_axis, require
from conv_opt.ir.tensors import element_of
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.ShapeNOp)
def shapes_of(op: tf.ShapeNOp, *operands: Tensor) -> Results:
    return [x.of(x.build.shape(x.value, element_of(op.result))) for x in operands]


@RULES.of(tf.SizeOp)
def size(op: tf.SizeOp, x: Tensor) -> Tensor:
    return x.of(x.build.count(x.dims, element_of(op.result)))


@RULES.of(tf.RankOp)
def rank(op: tf.RankOp, x: Tensor) -> Tensor:
    return x.build.tensor(len(x.dims), element_of(op.result))


@RULES.of(tf.DataFormatVecPermuteOp)
def permute_vector(op: tf.DataFormatVecPermuteOp, x: Tensor) -> Tensor:
    if not x.dims or not isinstance(length := x.dims[0], int):
        raise Declined("the length of its operand is not known")
    return concatenate([x.part(0, row) for row in op.reordered(range(length))], 0)


@RULES.of(tf.ConcatOffsetOp)
def concat_offset(op: Operation, concat_dim: Tensor, *parts: Tensor) -> Results:
    """Adds in the operands' own type, as nothing says that they are the shapes of tensors."""
    if not all(is_static(part.shape) for part in parts):
        raise Declined("the length of an operand that holds sizes is not known")
    require(len({part.dims for part in parts}) == 1, "has shapes that cannot be concatenated")
    first, rank = parts[0], cast(int, parts[0].dims[0])
    axis = normal_axis(concat_dim.constant_ints("axis")[0], rank)
    before, after = ([first.full(0, [n])] if n else [] for n in (axis, rank - axis - 1))
    starts = [first.full(0, [1]), *accumulate(part.part(0, axis) for part in parts[:-1])]
    return [concatenate([*before, start, *after], 0) for start in starts]


@RULES.of(tf.BroadcastArgsOp)
def broadcast_shape(op: Operation, x: Tensor, y: Tensor) -> Tensor:
    return x.of(x.build.ints(x.build.common_dims(x.entries(), y.entries()), x.element))


@RULES.of(tf.BroadcastGradientArgsOp)
def broadcast_axes(op: Operation, x: Tensor, y: Tensor) -> Results:
    """A dynamic size that turns out to be 1 adds an axis to TensorFlow's answer. That makes no
    difference to a gradient, which sums over these axes and then reshapes."""
    first, second = x.entries(), y.entries()
    rank = max(len(first), len(second))
    padded: list[Dims] = [(1,) * (rank - len(dims)) + dims for dims in (first, second)]
    settled = all(a == b or 1 in (a, b) for a, b in zip(*padded, strict=True))
    if not settled or not all(map(_is_only_summed_over, op.results)):
        raise Declined("the length of its results depends on dynamic sizes")
    axes = ([axis for axis, size in enumerate(dims) if size == 1] for dims in padded)
    return [x.of(x.build.ints(found, x.element)) for found in axes]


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
