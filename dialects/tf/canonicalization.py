"""The canonicalization patterns of the tf ops."""

from xdsl.ir import SSAValue
from xdsl.traits import Commutative

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.dialects.tf import dropout
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import is_identity, permute
from conv_opt.ir.tensors import scalar_in, shape_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import set_operand
from conv_opt.rewrite.pattern import Simplification


def _is_neutral(constant: SSAValue, number: float, x: SSAValue) -> bool:
    """Whether the constant holds only this number, and leaves the shape of `x` as it is."""
    elements, shape = constant_of(constant), shape_of(x)
    if elements is None or elements.splat_value() != number:
        return False
    # Against a dynamic size the constant may broadcast, so TensorFlow leaves those too.
    return not elements.shape or (
        shapes.is_static(shape) and shapes.broadcast(shape, elements.shape) == shape
    )


class DropNeutralOperand(Simplification):
    """x + 0, x - 0, x * 1, x / 1    =>    x"""

    ROOT = (tf.AddV2Op, tf.SubOp, tf.MulOp, tf.DivOp, tf.RealDivOp)

    def rewrite(self, op: tf.ArithmeticOp, build: Builder) -> SSAValue | None:
        neutral = 0 if op.OPERATOR in "+-" else 1
        if _is_neutral(op.y, neutral, op.x):
            return op.x
        return op.y if op.has_trait(Commutative) and _is_neutral(op.x, neutral, op.y) else None


class AddToAddV2(Simplification):
    """Add(x, y)    =>    AddV2(x, y), except on strings"""

    ROOT = tf.AddOp

    def rewrite(self, op: tf.BinaryOp, build: Builder) -> SSAValue | None:
        if not scalar_in(op.result):
            return None
        total = build.insert(tf.AddV2Op(op.x, op.y, type=op.result.type))
        total.attributes = dict(op.attributes)
        return total.result


class MergeTransposes(Simplification):
    """Transpose(Transpose(x, p), q)    =>    Transpose(x, p[q]), or x if that moves nothing"""

    ROOT = tf.TransposeOp

    def rewrite(self, op: tf.TransposeOp, build: Builder) -> SSAValue | None:
        if (permutation := op.permutation) is None:
            return None
        if is_identity(permutation):
            return op.x
        if not isinstance(inner := op.x.owner, tf.TransposeOp) or not (first := inner.permutation):
            return None
        shapes.ranked(first, len(permutation))
        if is_identity(both := permute(first, permutation)):
            return inner.x
        return build(tf.TransposeOp, inner.x, build.ints(both), type=op.result.type)


class MergeReshapes(Simplification):
    """Reshape(Reshape(x, a), b)    =>    Reshape(x, b)"""

    ROOT = tf.ReshapeOp

    def rewrite(self, op: tf.ReshapeOp, build: Builder) -> SSAValue | None:
        if not isinstance(inner := op.tensor.owner, tf.ReshapeOp):
            return None
        set_operand(op, 0, inner.tensor)
        return DropOwnShape().rewrite(op, build)


class DropOwnShape(Simplification):
    """BroadcastTo(x, Shape(x))    =>    x, also where just the types show that"""

    ROOT = (tf.ReshapeOp, tf.BroadcastToOp)

    def rewrite(self, op: tf.ReshapeOp | tf.BroadcastToOp, build: Builder) -> SSAValue | None:
        x, sizes = op.operands
        its_own = isinstance(sizes.owner, tf.ShapeOp) and sizes.owner.operands[0] is x
        return x if its_own or shapes.is_static(shape_of(op.result)) else None


class DropIdleCast(Simplification):
    """Cast(x) to the type of x    =>    x"""

    ROOT = tf.CastOp

    def rewrite(self, op: tf.CastOp, build: Builder) -> SSAValue | None:
        return op.x


class DropLoneOperand(Simplification):
    """AddN(x), ConcatV2(x, axis)    =>    x"""

    ROOT = (tf.AddNOp, tf.ConcatV2Op)

    def rewrite(self, op: tf.AddNOp | tf.ConcatV2Op, build: Builder) -> SSAValue | None:
        parts = op.inputs if isinstance(op, tf.AddNOp) else op.values
        return parts[0] if len(parts) == 1 else None


class DropIdleAmounts(Simplification):
    """Pad(x, zeros), Tile(x, ones)    =>    x"""

    ROOT = (tf.PaddingOp, tf.TileOp)

    def rewrite(self, op: tf.PaddingOp | tf.TileOp, build: Builder) -> SSAValue | None:
        idle = 1 if isinstance(op, tf.TileOp) else 0
        return op.input if set(static_ints(op.operands[1]) or ()) == {idle} else None


class CancelInvolution(Simplification):
    """Neg(Neg(x))    =>    x"""

    ROOT = (tf.NegOp, tf.LogicalNotOp)

    def rewrite(self, op: tf.UnaryOp, build: Builder) -> SSAValue | None:
        return inner.operands[0] if isinstance(inner := op.x.owner, type(op)) else None


class MergeIdempotent(Simplification):
    """Relu(Relu(x))    =>    Relu(x)"""

    ROOT = (tf.ReluOp, tf.Relu6Op, tf.AbsOp)

    def rewrite(self, op: tf.UnaryOp, build: Builder) -> SSAValue | None:
        return op.x if isinstance(op.x.owner, type(op)) else None


PATTERNS = (
    DropNeutralOperand(),
    AddToAddV2(),
    MergeTransposes(),
    MergeReshapes(),
    DropOwnShape(),
    DropIdleCast(),
    DropLoneOperand(),
    DropIdleAmounts(),
    CancelInvolution(),
    MergeIdempotent(),
    *dropout.PATTERNS,
)
