"""What gradient rules are written with."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from xdsl.ir import Block, Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.sizes import Amounts, Dim
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.op import TensorOp, declared_properties
from conv_opt.ir.tensors import rank_of

Gradients = Sequence[Tensor | None]
"""None stands for zeros."""


class GradientBuilder(FormulaBuilder):
    """Appends to the forward ops. Asked twice for one op, it builds it once."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.forward_sizes = SizeAnalysis()
        for op in block.ops:  # In order, so that it follows a batch size to any depth.
            if op.results and rank_of(op.results[0]):
                self.forward_sizes.dims(op.results[0])

    def __call__(
        self, op_class: Callable[..., Operation], *operands: SSAValue, **settings: Any
    ) -> SSAValue:
        return self.shared(op_class, *operands, **settings)

    def emit(
        self, op_class: type[TensorOp], *operands: SSAValue, **settings: Any
    ) -> Sequence[SSAValue]:
        return cast(Operation, self(op_class, *operands, **settings).owner).results

    def _pads_at_once(self, x: SSAValue, pads: Amounts) -> bool:
        """No rule crops by padding."""
        return True


def like(op: Operation, op_class: type[TensorOp], *operands: Tensor | SSAValue) -> Tensor:
    """Another op with the strides, padding and other properties of `op`."""
    build = next(x.build for x in operands if isinstance(x, Tensor))
    return build.apply(op_class, *operands, **shared_properties(op, op_class))


def shared_properties(op: Operation, op_class: type[TensorOp]) -> dict[str, Any]:
    return {k: v for k, v in op.properties.items() if k in declared_properties(op_class)}


def sizes_of(x: Tensor) -> Tensor:
    return x.of(x.build.shape(x.value))


def zeros_like(x: Tensor) -> Tensor:
    return x.apply(tf.ZerosLikeOp)


def reshape_like(x: Tensor, other: Tensor) -> Tensor:
    if other.shape is None or other.shape.count(None) > 1:
        return x.apply(tf.ReshapeOp, sizes_of(other))
    return x if x.shape == other.shape else x.reshape(other.dims)


def total(gradients: Gradients) -> Tensor | None:
    present = [gradient for gradient in gradients if gradient is not None]
    return present[0].apply(tf.AddNOp, *present[1:]) if present[1:] else next(iter(present), None)


def unbroadcast(dy: Tensor, x: Tensor, others: Sequence[SSAValue], matrix_axes: int = 0) -> Tensor:
    """Sums a gradient over the axes along which `x` was broadcast against `others`.

    The last `matrix_axes` axes took no part in that.
    """
    others = [other for other in others if other is not x.value and rank_of(other) != matrix_axes]
    if not others:
        return dy
    if None in (dy.rank, x.rank, *map(rank_of, others)):
        axes = sizes_of(x).apply(tf.BroadcastGradientArgsOp, sizes_of(dy))
        return reshape_like(dy.apply(tf.SumOp, axes), x)
    extra, own = len(dy.dims) - len(x.dims), range(len(x.dims) - matrix_axes)
    ones = [extra + axis for axis in own if x.dims[axis] == 1 and dy.dims[extra + axis] != 1]
    dy = dy.sum(ones, keep=True).sum(range(extra))
    unsure = [axis for axis in own if any(_may_stretch(x, axis, other) for other in others)]
    return _sum_where_stretched(dy, x, unsure) if unsure else dy


def _may_stretch(x: Tensor, axis: int, other: SSAValue) -> bool:
    """Whether a dynamic size may turn out to be 1, where the other operand's is not."""
    own, against = map(cast(GradientBuilder, x.build).forward_sizes.dims, (x.value, other))
    there = axis + len(against) - len(own)
    return not isinstance(own[axis], int) and there >= 0 and against[there] not in (1, own[axis])


def _sum_where_stretched(dy: Tensor, x: Tensor, axes: list[int]) -> Tensor:
    """An axis of n, where `x` has 1 or n, becomes [n, 1] or [1, n], and the first is summed.

    So the axes of the Sum are constant, which those from BroadcastGradientArgs are not.
    """
    split: list[Dim] = []
    for axis, (n, own) in enumerate(zip(dy.dims, x.dims, strict=True)):
        split += [n // x.build.maximum(own, 1), own] if axis in axes else [own]
    return dy.apply(tf.ReshapeOp, split).sum([axis + before for before, axis in enumerate(axes)])


Rule = Callable[..., Gradients]
"""From an op, its results' gradients, which operands need one, and the operands, to theirs."""

OperandRule = Callable[..., Tensor | None]
"""From an op with one result, that result's gradient, and the operands, to one of theirs."""


def per_operand(*rules: OperandRule | None) -> Rule:
    """None, or no rule at the end, is for an operand that holds integers or has no effect."""

    def rule(op: Operation, dys: Gradients, wanted: Sequence[bool], *operands: Tensor) -> Gradients:
        pairs = zip(rules, wanted, strict=False)
        return [each(op, only(dys), *operands) if each and want else None for each, want in pairs]

    return rule


def only(dys: Gradients) -> Tensor:
    """The gradient of an op's one result. Without it, no rule is asked."""
    assert dys[0] is not None
    return dys[0]
