"""The table of all decompositions, and the pattern that applies it for a target."""

from collections.abc import Callable, Sequence

from conv_opt.diagnostics import Obstacle
from conv_opt.dialects.formulas.rules import ApplyFormulas, Formula
from conv_opt.ir.op import TensorOp
from conv_opt.passes.decompose import (
    colors,
    convolutions,
    counting,
    diagonals,
    elementwise,
    fake_quant,
    image,
    matrices,
    normalization,
    pooling,
    reductions,
    reshaping,
    resize,
    sampling,
    scattering,
    sequences,
    sizes,
    suppression,
    trigonometry,
    warping,
)
from conv_opt.passes.fusion import einsum
from conv_opt.rewrite.rules import Rules

DECOMPOSITIONS = Rules[Formula](
    colors.RULES, convolutions.RULES, counting.RULES, diagonals.RULES, einsum.RULES,
    elementwise.RULES, fake_quant.RULES, image.RULES, matrices.RULES, normalization.RULES,
    pooling.RULES, reductions.RULES, reshaping.RULES, resize.RULES, sampling.RULES,
    scattering.RULES, sequences.RULES, sizes.RULES, suppression.RULES, trigonometry.RULES,
    warping.RULES,
)  # fmt: skip


class Decompose(ApplyFormulas):
    """An op    =>    what the target's own rules make of it, or else its decomposition

    Apply it recursively. `keeps` is true of the ops that are legal for the target, and of those
    whose parts would be no more legal, so that an error names the op that the user wrote.
    """

    REMARK = Obstacle

    def __init__(self, own_rules: Rules[Formula], keeps: Callable[[TensorOp], bool]) -> None:
        super().__init__(Rules(own_rules, DECOMPOSITIONS))
        self._own_rules = own_rules
        self._keeps = keeps

    def formulas_for(self, op: TensorOp) -> Sequence[Formula]:
        return (self._own_rules if self._keeps(op) else self.rules)[type(op)]
