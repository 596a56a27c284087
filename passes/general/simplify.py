"""Algebraic identities. Each rule returns the value that can stand for its op, or None."""

from collections.abc import Callable
from typing import Any

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import declining
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_attr, constant_of, static_ints
from conv_opt.ir.layout import is_identity, permute
from conv_opt.ir.tensors import scalar_in, shape_of
from conv_opt.rewrite.builder import erase_if_dead

Rule = Callable[[Any], SSAValue | None]

_COMMUTATIVE = (tf.AddV2Op, tf.MulOp, tf.EqualOp, tf.NotEqualOp, tf.LogicalAndOp, tf.LogicalOrOp)


def commutes(op: Operation) -> bool:
    return type(op) in _COMMUTATIVE


def put_constant_last(op: Operation) -> None:
    """Mul(2, x)  =>  Mul(x, 2)"""
    if commutes(op) and constant_attr(op.operands[0]) and not constant_attr(op.operands[1]):
        op.operands = op.operands[::-1]


def _neutral(value: float, either_side: bool) -> Rule:
    """x * 1  =>  x"""

    def rule(op: tf.BinaryOp) -> SSAValue | None:
        for x, other in ((op.x, op.y), (op.y, op.x))[: 1 + either_side]:
            elements, shape = constant_of(other), shape_of(x)
            if elements is None or elements.splat_value() != value:
                continue
            # Against a dynamic size the constant may broadcast, so TensorFlow leaves those too.
            if not elements.shape or (
                shapes.is_static(shape) and shapes.broadcast(shape, elements.shape) == shape
            ):
                return x
        return None

    return rule


def _add_to_v2(op: tf.BinaryOp) -> SSAValue | None:
    """Add(x, y)  =>  AddV2(x, y), except on strings"""
    if not scalar_in(op.result):
        return None
    total = tf.TFBuilder(op).insert(tf.AddV2Op.make(op.x, op.y, type=op.result.type))
    total.attributes = dict(op.attributes)
    same = _RULES[tf.AddV2Op](total)
    return same if same is not None and same.type == op.result.type else total.result


def _transpose(op: tf.TransposeOp) -> SSAValue | None:
    """Transpose(Transpose(x, p), q)  =>  Transpose(x, p[q]), or x if that moves nothing"""
    if (permutation := op.permutation) is None:
        return None
    if is_identity(permutation):
        return op.x
    if not isinstance(inner := op.x.owner, tf.TransposeOp) or not (first := inner.permutation):
        return None
    shapes.ranked(first, len(permutation))
    if is_identity(both := permute(first, permutation)):
        return inner.x
    build = tf.TFBuilder(op)
    return build(tf.TransposeOp, inner.x, build.ints(both), type=op.result.type)


def _reshape(op: tf.ReshapeOp) -> SSAValue | None:
    """Reshape(Reshape(x, a), b)  =>  Reshape(x, b), or x if that changes nothing"""
    if isinstance(inner := op.tensor.owner, tf.ReshapeOp):
        op.operands[0] = inner.tensor
        erase_if_dead(inner.results)
    return _same_shape(op)


def _same_shape(op: tf.ReshapeOp | tf.BroadcastToOp) -> SSAValue | None:
    """BroadcastTo(x, Shape(x))  =>  x, and likewise where the types tell that it is x's shape"""
    x, sizes = op.operands
    its_own = isinstance(sizes.owner, tf.ShapeOp) and sizes.owner.operands[0] is x
    return x if its_own or shapes.is_static(shape_of(op.result)) else None


def _twice_is_nothing(op: tf.UnaryOp) -> SSAValue | None:
    """Neg(Neg(x))  =>  x"""
    return inner.operands[0] if isinstance(inner := op.x.owner, type(op)) else None


def _twice_is_once(op: tf.UnaryOp) -> SSAValue | None:
    """Relu(Relu(x))  =>  Relu(x)"""
    return op.x if isinstance(op.x.owner, type(op)) else None


def _amounts_are(neutral: int) -> Rule:
    """Pad(x, zeros)  =>  x"""

    def rule(op: Operation) -> SSAValue | None:
        return op.operands[0] if set(static_ints(op.operands[1]) or ()) == {neutral} else None

    return rule


_RULES: dict[type[Operation], Rule] = {
    tf.AddOp: _add_to_v2,
    tf.AddV2Op: _neutral(0, either_side=True),
    tf.SubOp: _neutral(0, either_side=False),
    tf.MulOp: _neutral(1, either_side=True),
    tf.DivOp: _neutral(1, either_side=False),
    tf.RealDivOp: _neutral(1, either_side=False),
    tf.TransposeOp: _transpose,
    tf.ReshapeOp: _reshape,
    tf.BroadcastToOp: _same_shape,
    tf.CastOp: lambda op: op.x,
    tf.AddNOp: lambda op: op.inputs[0] if len(op.inputs) == 1 else None,
    tf.ConcatV2Op: lambda op: op.values[0] if len(op.values) == 1 else None,
    tf.TileOp: _amounts_are(1),
    **dict.fromkeys((tf.PadOp, tf.PadV2Op, tf.MirrorPadOp), _amounts_are(0)),
    **dict.fromkeys((tf.NegOp, tf.LogicalNotOp), _twice_is_nothing),
    **dict.fromkeys((tf.ReluOp, tf.Relu6Op, tf.AbsOp), _twice_is_once),
}


def simplify(op: Operation) -> bool:
    """Applies the op's rule, where the value that it gives has exactly the op's type."""
    if rule := _RULES.get(type(op)):
        with declining(op):
            if (value := rule(op)) is not None and value.type == op.results[0].type:
                op.results[0].replace_all_uses_with(value)
                erase_if_dead(op.results)
    return op.parent is None
