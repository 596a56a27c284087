"""Canonicalization of dropout that keeps everything, as TensorFlow 1 leaves it in a graph."""

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_of
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of, rank_of, shape_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Simplification


def _number(value: SSAValue) -> float | None:
    elements = constant_of(value) if rank_of(value) == 0 else None
    return elements.splat_value() if elements else None


def _ones_like(noise: SSAValue, op: tf.ElementwiseOp, build: Builder) -> SSAValue | None:
    if not isinstance(source := noise.owner, tf.RandomUniformOp):
        return None
    one = build.scalar(1, element_of(op.result))
    return build(tf.FillOp, source.shape, one, type=op.result.type)


class FoldZeroDropRate(Simplification):
    """RandomUniform(shape) >= 0    =>    Fill(shape, true)"""

    ROOT = tf.GreaterEqualOp

    def rewrite(self, op: tf.BinaryOp, build: Builder) -> SSAValue | None:
        return _ones_like(op.x, op, build) if _number(op.y) == 0 else None


class FoldFullKeepProbability(Simplification):
    """Floor(1 + RandomUniform(shape))    =>    Fill(shape, 1)

    The sum never rounds up to 2: the noise has no finer steps than the numbers above 1.
    """

    ROOT = tf.FloorOp

    def rewrite(self, op: tf.UnaryOp, build: Builder) -> SSAValue | None:
        if not isinstance(total := op.x.owner, tf.AddV2Op):
            return None
        noise, kept = (total.y, total.x) if _number(total.x) == 1 else (total.x, total.y)
        return _ones_like(noise, op, build) if _number(kept) == 1 else None


def _is_full_mask(mask: SSAValue, x: SSAValue) -> bool:
    """Whether it holds only ones, in the shape of `x`."""
    if isinstance(cast := mask.owner, tf.CastOp):
        mask = cast.x
    if isinstance(fill := mask.owner, tf.FillOp):
        sizes, value = fill.operands
        if isinstance(sizes.owner, tf.ShapeOp) and sizes.owner.operands[0] is x:
            return _number(value) == 1
        is_full = _number(value) == 1
    else:
        is_full = (elements := constant_of(mask)) is not None and elements.splat_value() == 1
    return is_full and is_static(shape_of(x)) and shape_of(mask) == shape_of(x)


class DropFullMask(Simplification):
    """x * Fill(Shape(x), 1), SelectV2(Fill(Shape(x), true), x, 0)    =>    x"""

    ROOT = (tf.MulOp, tf.SelectV2Op)

    def rewrite(self, op: tf.ElementwiseOp, build: Builder) -> SSAValue | None:
        if isinstance(op, tf.SelectV2Op):
            mask, x, otherwise = op.operands
            return x if rank_of(otherwise) == 0 and _is_full_mask(mask, x) else None
        x, mask = op.operands
        # A constant factor is `DropNeutralOperand`'s business.
        return (
            x if isinstance(mask.owner, tf.FillOp | tf.CastOp) and _is_full_mask(mask, x) else None
        )


PATTERNS = (FoldZeroDropRate(), FoldFullKeepProbability(), DropFullMask())
