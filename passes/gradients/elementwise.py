"""Gradient rules for activations, arithmetic and selection."""

import math
from collections.abc import Callable, Sequence

from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Tensor, where
from conv_opt.ir.op import TensorOp
from conv_opt.passes.gradients.builder import (
    Gradients,
    OperandRule,
    Rule,
    like,
    only,
    per_operand,
    unbroadcast,
    zeros_like,
)
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()

CONSTANT = (
    tf.StopGradientOp, tf.ZerosLikeOp, tf.OnesLikeOp, tf.CeilOp, tf.FloorOp, tf.FloorDivOp,
    tf.RintOp, tf.RoundOp, tf.SignOp,
)  # fmt: skip
"""No gradient passes through these."""

_Unary = Callable[[Tensor, Tensor, Tensor], Tensor]
_Binary = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""From the result's gradient, the operands and the result."""


def _with_result(formula: Callable[..., Tensor]) -> OperandRule:
    def rule(op: TensorOp, dy: Tensor, *operands: Tensor) -> Tensor:
        return formula(dy, *operands, dy.of(op.result))

    return rule


def _broadcasting(*formulas: Callable[..., Tensor] | None) -> Rule:
    """Each formula gives a gradient of the result's shape."""
    unsummed = per_operand(*(formula and _with_result(formula) for formula in formulas))

    def rule(op: Operation, dys: Gradients, wanted: Sequence[bool], *operands: Tensor) -> Gradients:
        pairs = zip(unsummed(op, dys, wanted, *operands), operands, strict=True)
        return [None if dx is None else unbroadcast(dx, x, op.operands) for dx, x in pairs]

    return rule


def _bell(x: Tensor) -> Tensor:
    return (-x.apply(tf.SquareOp)).exp()


_UNARY: dict[type[Operation], _Unary] = {
    tf.ReluOp: lambda dy, x, y: dy.apply(tf.ReluGradOp, y),
    tf.Relu6Op: lambda dy, x, y: dy.apply(tf.Relu6GradOp, y),
    tf.EluOp: lambda dy, x, y: dy.apply(tf.EluGradOp, y),
    tf.SeluOp: lambda dy, x, y: dy.apply(tf.SeluGradOp, y),
    tf.SoftplusOp: lambda dy, x, y: dy.apply(tf.SoftplusGradOp, x),
    tf.SoftsignOp: lambda dy, x, y: dy.apply(tf.SoftsignGradOp, x),
    tf.SigmoidOp: lambda dy, x, y: y.apply(tf.SigmoidGradOp, dy),
    tf.TanhOp: lambda dy, x, y: y.apply(tf.TanhGradOp, dy),
    tf.SqrtOp: lambda dy, x, y: y.apply(tf.SqrtGradOp, dy),
    tf.RsqrtOp: lambda dy, x, y: y.apply(tf.RsqrtGradOp, dy),
    tf.ReciprocalOp: lambda dy, x, y: y.apply(tf.ReciprocalGradOp, dy),
    tf.AbsOp: lambda dy, x, y: dy * x.sign(),
    tf.NegOp: lambda dy, x, y: -dy,
    tf.SquareOp: lambda dy, x, y: dy * (x * 2),
    tf.ExpOp: lambda dy, x, y: dy * y,
    tf.Expm1Op: lambda dy, x, y: dy * x.exp(),
    tf.LogOp: lambda dy, x, y: dy / x,
    tf.Log1pOp: lambda dy, x, y: dy / (x + 1),
    tf.SinOp: lambda dy, x, y: dy * x.apply(tf.CosOp),
    tf.CosOp: lambda dy, x, y: -(dy * x.apply(tf.SinOp)),
    tf.ErfOp: lambda dy, x, y: dy * (_bell(x) * (2 / math.sqrt(math.pi))),
    tf.ErfcOp: lambda dy, x, y: dy * (_bell(x) * (-2 / math.sqrt(math.pi))),
    tf.CastOp: lambda dy, x, y: dy.convert(x.element),
    tf.CheckNumericsOp: lambda dy, x, y: dy,
}
RULES.add({op: per_operand(_with_result(formula)) for op, formula in _UNARY.items()})


def _same(dy: Tensor, *_: Tensor) -> Tensor:
    return dy


def _quotient(divide: type[TensorOp]) -> tuple[_Binary, _Binary]:
    return lambda dz, x, y, z: dz.apply(divide, y), lambda dz, x, y, z: -(dz * z.apply(divide, y))


def _extremum(first_wins: type[TensorOp]) -> tuple[_Binary, _Binary]:
    """A tie goes to the first operand, as in TensorFlow."""
    return (
        lambda dz, x, y, z: where(x.apply(first_wins, y), dz, 0),
        lambda dz, x, y, z: where(x.apply(first_wins, y), 0, dz),
    )


_BINARY: dict[type[Operation], tuple[_Binary, _Binary]] = {
    tf.AddOp: (_same, _same),
    tf.AddV2Op: (_same, _same),
    tf.SubOp: (_same, lambda dz, x, y, z: -dz),
    tf.MulOp: (lambda dz, x, y, z: dz * y, lambda dz, x, y, z: dz * x),
    tf.MulNoNanOp: (
        lambda dz, x, y, z: dz.apply(tf.MulNoNanOp, y),
        lambda dz, x, y, z: x.apply(tf.MulNoNanOp, dz),
    ),
    tf.DivOp: _quotient(tf.RealDivOp),
    tf.RealDivOp: _quotient(tf.RealDivOp),
    tf.DivNoNanOp: _quotient(tf.DivNoNanOp),
    tf.FloorModOp: (_same, lambda dz, x, y, z: -(dz * (x // y))),
    tf.MaximumOp: _extremum(tf.GreaterEqualOp),
    tf.MinimumOp: _extremum(tf.LessEqualOp),
    tf.PowOp: (
        # x ** 0 is flat at 0 too, where 0 * x ** -1 is NaN.
        lambda dz, x, y, z: dz * (y * x ** where(y.equal(0), 1, y - 1)),
        lambda dz, x, y, z: dz * (z * x.where(x > 0, 1).log()),
    ),
    tf.SquaredDifferenceOp: (
        lambda dz, x, y, z: dz * 2 * (x - y),
        lambda dz, x, y, z: dz * 2 * (y - x),
    ),
    # For gradients of gradients.
    tf.TanhGradOp: (
        lambda dz, y, dy, z: dz * dy * (y * -2),
        lambda dz, y, dy, z: y.apply(tf.TanhGradOp, dz),
    ),
    tf.SigmoidGradOp: (
        lambda dz, y, dy, z: dz * dy * (1 - y * 2),
        lambda dz, y, dy, z: y.apply(tf.SigmoidGradOp, dz),
    ),
}
RULES.add({op: _broadcasting(*pair) for op, pair in _BINARY.items()})


@RULES.of(tf.LeakyReluOp, tf.LeakyReluGradOp, tf.ReluGradOp, tf.Relu6GradOp)
@per_operand
def masked(op: TensorOp, dy: Tensor, *operands: Tensor) -> Tensor:
    """ReluGrad and its kin are linear in their first operand, and flat in the second."""
    gradient = tf.LeakyReluGradOp if isinstance(op, tf.LeakyReluOp) else type(op)
    return like(op, gradient, dy, operands[-1])


@RULES.of(tf.PreventGradientOp)
def prevented(op: tf.PreventGradientOp, *_: object) -> Gradients:
    raise Declined(op.message or "it is there to prevent that")


@RULES.of(tf.AddNOp)
def add_n(op: Operation, dys: Gradients, wanted: Sequence[bool], *_: Tensor) -> Gradients:
    return [dys[0]] * len(wanted)


@RULES.of(tf.ClipByValueOp)
def clip(op: Operation, dys: Gradients, wanted: Sequence[bool], *operands: Tensor) -> Gradients:
    dy, (x, low, high) = only(dys), operands
    below, above = x.minimum(high) < low, x > high
    shares = where(below | above, 0, dy), dy.where(below, 0), where(below, 0, dy.where(above, 0))
    return [unbroadcast(dx, x, op.operands) for dx, x in zip(shares, operands, strict=True)]


@RULES.of(tf.SelectOp, tf.SelectV2Op)
def select(
    op: TensorOp, dys: Gradients, wanted: Sequence[bool], condition: Tensor, *choices: Tensor
) -> Gradients:
    dy, broadcasts = only(dys), isinstance(op, tf.SelectV2Op)
    zeros = dy.like(0) if broadcasts else zeros_like(dy)
    shares = condition.apply(type(op), dy, zeros), condition.apply(type(op), zeros, dy)
    others = op.operands if broadcasts else ()
    return [None, *(unbroadcast(dx, x, others) for dx, x in zip(shares, choices, strict=True))]
