"""Gradient rules for activations, arithmetic and selection."""

import math
from collections.abc import Sequence
from typing import Any

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of
from conv_opt.passes.gradients.builder import (
    GradientBuilder,
    Gradients,
    OperandRule,
    Rule,
    per_operand,
)

CONSTANT = (
    tf.StopGradientOp,
    tf.ZerosLikeOp,
    tf.OnesLikeOp,
    tf.CeilOp,
    tf.FloorOp,
    tf.FloorDivOp,
    tf.RintOp,
    tf.RoundOp,
    tf.SignOp,
)
"""No gradient passes through these."""


def _broadcasting(*rules: OperandRule | None) -> Rule:
    """Each rule gives a gradient of the result's shape."""
    whole = per_operand(*rules)

    def rule(b: GradientBuilder, op: Any, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        pairs = zip(whole(b, op, dys, wanted), op.operands, strict=True)
        return [None if dx is None else b.unbroadcast(dx, x, op.operands) for dx, x in pairs]

    return rule


def _from_input(gradient: type[TensorOp]) -> Rule:
    return per_operand(lambda b, op, dy: b.like(op, gradient, dy, op.x))


def _from_output(gradient: type[TensorOp]) -> Rule:
    return per_operand(lambda b, op, dy: b(gradient, dy, op.result))


def _output_first(gradient: type[TensorOp]) -> Rule:
    return per_operand(lambda b, op, dy: b(gradient, op.result, dy))


def _same(b: GradientBuilder, op: Operation, dy: SSAValue) -> SSAValue:
    return dy


def _error_function(sign: int) -> Rule:
    def rule(b: GradientBuilder, op: tf.UnaryOp, dy: SSAValue) -> SSAValue:
        bell = b(tf.ExpOp, b.neg(b(tf.SquareOp, op.x)))
        return b.mul(dy, b.mul(bell, sign * 2 / math.sqrt(math.pi)))

    return per_operand(rule)


def _quotient(divide: type[TensorOp]) -> Rule:
    return _broadcasting(
        lambda b, op, dy: b(divide, dy, op.y),
        lambda b, op, dy: b.neg(b.mul(dy, b(divide, op.result, op.y))),
    )


def _extremum(first_wins: type[TensorOp]) -> Rule:
    """A tie goes to the first operand, as in TensorFlow."""
    return _broadcasting(
        lambda b, op, dy: b.where(b(first_wins, op.x, op.y), dy, 0),
        lambda b, op, dy: b.where(b(first_wins, op.x, op.y), 0, dy),
    )


def _pow_base(b: GradientBuilder, op: tf.BinaryOp, dy: SSAValue) -> SSAValue:
    # x ** 0 is flat at 0 too, where 0 * x ** -1 is NaN.
    exponent = b.where(b.binary(tf.EqualOp, op.y, 0), 1, b.sub(op.y, 1))
    return b.mul(dy, b.mul(op.y, b(tf.PowOp, op.x, exponent)))


def _pow_exponent(b: GradientBuilder, op: tf.BinaryOp, dy: SSAValue) -> SSAValue:
    base = b.where(b.binary(tf.GreaterOp, op.x, 0), op.x, 1)
    return b.mul(dy, b.mul(op.result, b(tf.LogOp, base)))


def _below(b: GradientBuilder, op: tf.ClipByValueOp) -> SSAValue:
    return b(tf.LessOp, b(tf.MinimumOp, op.x, op.high), op.low)


def _above(b: GradientBuilder, op: tf.ClipByValueOp) -> SSAValue:
    return b(tf.GreaterOp, op.x, op.high)


def _prevented(b: GradientBuilder, op: tf.PreventGradientOp, dy: SSAValue) -> SSAValue:
    raise Declined(op.message or "it is there to prevent that")


def _masking(b: GradientBuilder, op: tf.ActivationGradientOp, dy: SSAValue) -> SSAValue:
    """ReluGrad and its kin are linear in their first operand, and flat in the second."""
    return b.like(op, type(op), dy, op.y)


RULES: dict[type[Operation], Rule] = {
    tf.ReluOp: _from_output(tf.ReluGradOp),
    tf.Relu6Op: _from_output(tf.Relu6GradOp),
    tf.EluOp: _from_output(tf.EluGradOp),
    tf.SeluOp: _from_output(tf.SeluGradOp),
    tf.LeakyReluOp: _from_input(tf.LeakyReluGradOp),
    tf.SoftplusOp: _from_input(tf.SoftplusGradOp),
    tf.SoftsignOp: _from_input(tf.SoftsignGradOp),
    tf.SigmoidOp: _output_first(tf.SigmoidGradOp),
    tf.TanhOp: _output_first(tf.TanhGradOp),
    tf.SqrtOp: _output_first(tf.SqrtGradOp),
    tf.RsqrtOp: _output_first(tf.RsqrtGradOp),
    tf.ReciprocalOp: _output_first(tf.ReciprocalGradOp),
    tf.AbsOp: per_operand(lambda b, op, dy: b.mul(dy, b(tf.SignOp, op.x))),
    tf.NegOp: per_operand(lambda b, op, dy: b.neg(dy)),
    tf.SquareOp: per_operand(lambda b, op, dy: b.mul(dy, b.mul(op.x, 2))),
    tf.ExpOp: per_operand(lambda b, op, dy: b.mul(dy, op.result)),
    tf.Expm1Op: per_operand(lambda b, op, dy: b.mul(dy, b(tf.ExpOp, op.x))),
    tf.LogOp: per_operand(lambda b, op, dy: b.div(dy, op.x)),
    tf.Log1pOp: per_operand(lambda b, op, dy: b.div(dy, b.add(op.x, 1))),
    tf.SinOp: per_operand(lambda b, op, dy: b.mul(dy, b(tf.CosOp, op.x))),
    tf.CosOp: per_operand(lambda b, op, dy: b.neg(b.mul(dy, b(tf.SinOp, op.x)))),
    tf.ErfOp: _error_function(1),
    tf.ErfcOp: _error_function(-1),
    tf.CastOp: per_operand(lambda b, op, dy: b.cast(dy, element_of(op.x))),
    tf.CheckNumericsOp: per_operand(_same),
    tf.PreventGradientOp: per_operand(_prevented),
    tf.AddOp: _broadcasting(_same, _same),
    tf.AddV2Op: _broadcasting(_same, _same),
    tf.AddNOp: lambda b, op, dys, wanted: [dys[0]] * len(wanted),
    tf.SubOp: _broadcasting(_same, lambda b, op, dy: b.neg(dy)),
    tf.MulOp: _broadcasting(lambda b, op, dy: b.mul(dy, op.y), lambda b, op, dy: b.mul(dy, op.x)),
    tf.MulNoNanOp: _broadcasting(
        lambda b, op, dy: b(tf.MulNoNanOp, dy, op.y), lambda b, op, dy: b(tf.MulNoNanOp, op.x, dy)
    ),
    tf.DivOp: _quotient(tf.RealDivOp),
    tf.RealDivOp: _quotient(tf.RealDivOp),
    tf.DivNoNanOp: _quotient(tf.DivNoNanOp),
    tf.FloorModOp: _broadcasting(
        _same, lambda b, op, dy: b.neg(b.mul(dy, b(tf.FloorDivOp, op.x, op.y)))
    ),
    tf.MaximumOp: _extremum(tf.GreaterEqualOp),
    tf.MinimumOp: _extremum(tf.LessEqualOp),
    tf.PowOp: _broadcasting(_pow_base, _pow_exponent),
    tf.SquaredDifferenceOp: _broadcasting(
        lambda b, op, dy: b.mul(b.mul(dy, 2), b.sub(op.x, op.y)),
        lambda b, op, dy: b.mul(b.mul(dy, 2), b.sub(op.y, op.x)),
    ),
    tf.ClipByValueOp: _broadcasting(
        lambda b, op, dy: b.where(b(tf.LogicalOrOp, _below(b, op), _above(b, op)), 0, dy),
        lambda b, op, dy: b.where(_below(b, op), dy, 0),
        lambda b, op, dy: b.where(_below(b, op), 0, b.where(_above(b, op), dy, 0)),
    ),
    tf.SelectV2Op: _broadcasting(
        None,
        lambda b, op, dy: b.where(op.condition, dy, 0),
        lambda b, op, dy: b.where(op.condition, 0, dy),
    ),
    tf.SelectOp: per_operand(
        None,
        lambda b, op, dy: b(tf.SelectOp, op.condition, dy, b.zeros_like(dy)),
        lambda b, op, dy: b(tf.SelectOp, op.condition, b.zeros_like(dy), dy),
    ),
    # For gradients of gradients.
    **dict.fromkeys((tf.ReluGradOp, tf.Relu6GradOp, tf.LeakyReluGradOp), per_operand(_masking)),
    tf.TanhGradOp: per_operand(
        lambda b, op, dy: b.mul(b.mul(dy, op.y), b.mul(op.x, -2)),
        lambda b, op, dy: b(tf.TanhGradOp, op.x, dy),
    ),
    tf.SigmoidGradOp: per_operand(
        lambda b, op, dy: b.mul(b.mul(dy, op.y), b.sub(1, b.mul(op.x, 2))),
        lambda b, op, dy: b(tf.SigmoidGradOp, op.x, dy),
    ),
}
