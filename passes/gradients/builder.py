"""What gradient rules are written with."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.dialects import tf
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.op import TensorOp, declared_properties
from conv_opt.ir.tensors import rank_of
from conv_opt.passes.general.expressions import ExpressionBuilder, Extent, ranked_shape

Gradients = Sequence[SSAValue | None]
"""None stands for zeros."""


class GradientBuilder(ExpressionBuilder):
    """Appends to the forward ops. Asked twice for one op, it builds it once."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self._sizes = SizeAnalysis()
        for op in block.ops:  # In order, so that it follows a batch size to any depth.
            if op.results and rank_of(op.results[0]):
                self._sizes.dims(op.results[0])

    def __call__(
        self, op_class: Callable[..., Operation], *operands: SSAValue, **settings: Any
    ) -> SSAValue:
        return self.shared(op_class, *operands, **settings)

    def like(self, op: Operation, op_class: type[TensorOp], *operands: SSAValue) -> SSAValue:
        """Another op with the strides, padding and other properties of `op`."""
        return self(op_class, *operands, **shared_properties(op, op_class))

    def total(self, gradients: Gradients) -> SSAValue | None:
        present = [gradient for gradient in gradients if gradient is not None]
        return self.add_n(present) if present else None

    # Broadcasting

    def unbroadcast(
        self, gradient: SSAValue, x: SSAValue, others: Sequence[SSAValue], matrix_axes: int = 0
    ) -> SSAValue:
        """Sums a gradient over the axes along which `x` was broadcast against `others`.

        The last `matrix_axes` axes took no part in that.
        """
        others = [other for other in others if other is not x and rank_of(other) != matrix_axes]
        if not others:
            return gradient
        if None in map(rank_of, (gradient, x, *others)):
            axes = self(tf.BroadcastGradientArgsOp, self.shape(x), self.shape(gradient))
            return self.reshape_like(self(tf.SumOp, gradient, axes), x)
        shape, full = ranked_shape(x), ranked_shape(gradient)
        extra, own = len(full) - len(shape), range(len(shape) - matrix_axes)
        ones = [extra + axis for axis in own if shape[axis] == 1 and full[extra + axis] != 1]
        gradient = self.sum(self.sum(gradient, ones, keep_dims=True), range(extra))
        unsure = [axis for axis in own if any(self._may_stretch(x, axis, o) for o in others)]
        return self._sum_where_stretched(gradient, x, unsure) if unsure else gradient

    def _may_stretch(self, x: SSAValue, axis: int, other: SSAValue) -> bool:
        """Whether a dynamic size may turn out to be 1, where the other operand's is not."""
        shape, against = ranked_shape(x), ranked_shape(other)
        there = axis + len(against) - len(shape)
        if shape[axis] is not None or there < 0 or against[there] == 1:
            return False
        return self._sizes.dims(x)[axis] != self._sizes.dims(other)[there]

    def _sum_where_stretched(self, gradient: SSAValue, x: SSAValue, axes: list[int]) -> SSAValue:
        """An axis of n, where `x` has 1 or n, becomes [n, 1] or [1, n], and the first is summed.

        So the axes of the Sum are constant, which those from BroadcastGradientArgs are not.
        """
        split: list[Extent] = []
        for axis, (n, own) in enumerate(zip(self.extents(gradient), self.extents(x), strict=True)):
            if axis in axes:
                split.append(self.compute(tf.FloorDivOp, n, self.compute(tf.MaximumOp, own, 1)))
            split.append(own)
        copies = [axis + before for before, axis in enumerate(axes)]
        return self.sum(self(tf.ReshapeOp, gradient, self.vector(split)), copies)

    def constant(self, elements: Elements) -> SSAValue:
        return self.shared(tf.ConstOp, value=DenseAttr(elements))


def shared_properties(op: Operation, op_class: type[TensorOp]) -> dict[str, Any]:
    return {k: v for k, v in op.properties.items() if k in declared_properties(op_class)}


Rule = Callable[[GradientBuilder, Any, Gradients, Sequence[bool]], Gradients]
"""From an op, its results' gradients and which operands need one, to the operands' gradients."""
OperandRule = Callable[[GradientBuilder, Any, SSAValue], SSAValue | None]
"""From an op with one result, and that result's gradient, to one operand's gradient."""


def per_operand(*rules: OperandRule | None) -> Rule:
    """None, or no rule at the end, is for an operand that holds integers or has no effect."""

    def rule(b: GradientBuilder, op: Any, dys: Gradients, wanted: Sequence[bool]) -> Gradients:
        pairs = zip(rules, wanted, strict=False)
        return [each(b, op, only(dys)) if each and is_wanted else None for each, is_wanted in pairs]

    return rule


def only(dys: Gradients) -> SSAValue:
    """The gradient of an op's one result. Without it, no rule is asked."""
    assert dys[0] is not None
    return dys[0]
