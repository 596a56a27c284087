"""Rules that write a tf op in other tf ops, for which LiteRT has builtins."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from xdsl.ir import Operation, SSAValue

from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import refined
from conv_opt.passes.general.expressions import ExpressionBuilder
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, replace_uses, retype
from conv_opt.rewrite.pattern import Pattern

Rule = Callable[[ExpressionBuilder, Any], SSAValue | Sequence[SSAValue] | None]
"""Returns what stands for the op's first results, or None if the op is fine as it is."""

R = TypeVar("R", bound=Rule)

_RULES: list[tuple[tuple[type[Operation], ...], Rule]] = []


def expands(*op_classes: type[Operation]) -> Callable[[R], R]:
    """An op's rules are tried in the order of their definitions."""

    def register(rule: R) -> R:
        _RULES.append((op_classes, rule))
        return rule

    return register


class Expand(Pattern):
    def __init__(self, rule: Rule) -> None:
        self._rule = rule

    def looks_at(self, op_class: type[Operation]) -> bool:
        return True  # `expansions` has chosen.

    def rewrite(self, op: TensorOp, build: Builder) -> None:
        op.infer()
        builder = ExpressionBuilder(op, dialect="tf")
        if (values := self._rule(builder, op)) is None:
            return
        values = [values] if isinstance(values, SSAValue) else values
        is_new = [value.owner in builder.inserted for value in values]
        types = [refined(new.type, old.type) for old, new in zip(op.results, values, strict=False)]
        for old, new, type, may_retype in zip(op.results, values, types, is_new, strict=False):
            replace_uses(old, retype(new, type) if may_retype else new)
        erase_if_dead(op.results)


def expansions(op_class: type[Operation]) -> list[Pattern]:
    bases = set(op_class.__mro__)  # On xDSL's abstract classes, `issubclass` is slow.
    return [Expand(rule) for classes, rule in _RULES if not bases.isdisjoint(classes)]
