"""The element-wise tf ops that are one StableHLO op each."""

from typing import Any

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.op import TensorOp

COUNTERPARTS: dict[type[TensorOp], type[TensorOp]] = {
    tf.AbsOp: hlo.AbsOp,
    tf.AddOp: hlo.AddOp,
    tf.AddV2Op: hlo.AddOp,
    tf.Atan2Op: hlo.Atan2Op,
    tf.BitwiseAndOp: hlo.AndOp,
    tf.BitwiseOrOp: hlo.OrOp,
    tf.BitwiseXorOp: hlo.XorOp,
    tf.CeilOp: hlo.CeilOp,
    tf.CosOp: hlo.CosineOp,
    tf.DivOp: hlo.DivideOp,
    tf.ExpOp: hlo.ExponentialOp,
    tf.Expm1Op: hlo.ExponentialMinusOneOp,
    tf.FloorOp: hlo.FloorOp,
    tf.InvertOp: hlo.NotOp,
    tf.IsFiniteOp: hlo.IsFiniteOp,
    tf.LogOp: hlo.LogOp,
    tf.Log1pOp: hlo.LogPlusOneOp,
    tf.LogicalAndOp: hlo.AndOp,
    tf.LogicalNotOp: hlo.NotOp,
    tf.LogicalOrOp: hlo.OrOp,
    tf.MaximumOp: hlo.MaximumOp,
    tf.MinimumOp: hlo.MinimumOp,
    tf.ModOp: hlo.RemainderOp,
    tf.MulOp: hlo.MultiplyOp,
    tf.NegOp: hlo.NegateOp,
    tf.PowOp: hlo.PowerOp,
    tf.RealDivOp: hlo.DivideOp,
    tf.RintOp: hlo.RoundNearestEvenOp,
    tf.RsqrtOp: hlo.RsqrtOp,
    tf.SelectV2Op: hlo.SelectOp,
    tf.SigmoidOp: hlo.LogisticOp,
    tf.SignOp: hlo.SignOp,
    tf.SinOp: hlo.SineOp,
    tf.SqrtOp: hlo.SqrtOp,
    tf.SubOp: hlo.SubtractOp,
    tf.TanOp: hlo.TanOp,
    tf.TanhOp: hlo.TanhOp,
    tf.TruncateModOp: hlo.RemainderOp,
}


DIRECTIONS: dict[type[TensorOp], str] = {
    tf.EqualOp: "EQ",
    tf.NotEqualOp: "NE",
    tf.GreaterOp: "GT",
    tf.GreaterEqualOp: "GE",
    tf.LessOp: "LT",
    tf.LessEqualOp: "LE",
}


def counterpart(op_class: type[TensorOp]) -> tuple[type[TensorOp], dict[str, Any]]:
    """With its properties. An op that has none comes back as it is."""
    if op_class in DIRECTIONS:
        return hlo.CompareOp, {"comparison_direction": DIRECTIONS[op_class]}
    return COUNTERPARTS.get(op_class, op_class), {}
