"""Rules that are formulas, and the pattern that applies a table of them."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, refined
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, erase_unused, replace_uses, retype
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.rules import Rules

Results = Tensor | Sequence[Tensor]

Formula = Callable[..., Results | None]
"""Takes an op and a tensor for each of its operands, and returns what stands for its results.

Those are then converted to the results' element types. None leaves the op to the next rule, and
`Declined` leaves it as it is. A formula can rely on the op's type inference passing.
"""


def exact(function: Callable[..., Tensor]) -> Formula:
    """The formula for a function of the operands alone that rounds at most once."""

    def formula(op: Operation, *operands: Tensor) -> Tensor:
        return function(*operands)

    return formula


def widened(function: Callable[..., Tensor]) -> Formula:
    """For one that takes several steps, and so computes 16-bit floats in f32."""

    def formula(op: Operation, *operands: Tensor) -> Tensor:
        return function(*map(Tensor.widened, operands))

    return formula


def first_results(
    build: FormulaBuilder, op: Operation, formulas: Iterable[Formula]
) -> list[SSAValue] | None:
    """Of the first formula that has any."""
    for formula in formulas:
        if (found := formula(op, *build.tensors(op.operands))) is not None:
            pairs = zip([found] if isinstance(found, Tensor) else found, op.results, strict=False)
            return [build.convert(new.value, element_of(old)) for new, old in pairs]
    return None


class ApplyFormulas(Pattern):
    """An op    =>    what the first of its rules makes of it"""

    BUILDER: ClassVar[type[FormulaBuilder]] = FormulaBuilder

    def __init__(self, rules: Rules[Formula]) -> None:
        self.rules = rules

    def looks_at(self, op_class: type[Operation]) -> bool:
        return bool(self.rules[op_class])

    def formulas_for(self, op: TensorOp) -> Sequence[Formula]:
        return self.rules[type(op)]

    def rewrite(self, op: TensorOp, build: Builder) -> None:
        if not (formulas := self.formulas_for(op)):
            return
        op.infer()  # TensorFlow's verifier lets many an op pass that makes no sense.
        builder = self.BUILDER(op)
        if (values := first_results(builder, op, formulas)) is None:
            if builder.inserted:
                raise Declined  # Which takes back what they have built.
            return
        types = [refined(new.type, old.type) for old, new in zip(op.results, values, strict=False)]
        for old, new, type in zip(op.results, values, types, strict=False):
            is_own = new.owner in builder.inserted and values.count(new) == 1
            replace_uses(old, retype(new, type) if is_own else new)
        erase_if_dead(op.results)
        erase_unused(builder.inserted)
