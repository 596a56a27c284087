"""The base of our rewrite patterns, and how passes apply them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, ClassVar

from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint
from xdsl.traits import HasCanonicalizationPatternsTrait

from conv_opt.diagnostics import Obstacle
from conv_opt.ir.operands import operands_of
from conv_opt.ir.walking import is_transparent, ops_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import attempt, replace_value


class Pattern(RewritePattern):
    """A local rewrite that can say why it left an op alone. It works in any of xDSL's walkers."""

    ROOT: ClassVar[Any]
    """The ops to look at, as `isinstance` takes them."""
    DIALECT: ClassVar[str | None] = None
    """Of the builder, if that is not the op's own."""
    REMARK: ClassVar[type[str]] = str
    """What its reasons for declining count as."""

    def rewrite(self, op: Any, build: Builder) -> SSAValue | None:
        """Returns what replaces the op's first result, or None to do nothing more.

        Raises Declined with a reason for `--report`, and then all that it has built is erased.
        """
        raise NotImplementedError

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if self.looks_at(type(op)):
            with attempt(op, rewriter, self.REMARK):
                value = self.rewrite(op, Builder(op, dialect=self.DIALECT))
                if value is not None and self.accepts(op, value):
                    replace_value(op.results[0], value)

    def looks_at(self, op_class: type[Operation]) -> bool:
        return issubclass(op_class, self.ROOT)

    def accepts(self, op: Operation, value: SSAValue) -> bool:
        return True


class Legalization(Pattern):
    """A pattern without which a target cannot take the op."""

    REMARK = Obstacle


class Simplification(Pattern):
    """A pattern whose value stands for the op only if it has exactly the op's type."""

    def accepts(self, op: Operation, value: SSAValue) -> bool:
        return value.type == op.results[0].type


@dataclass(frozen=True)
class CanonicalizedBy(HasCanonicalizationPatternsTrait):
    """Gives an op those of a module's `PATTERNS` that look at it. The module is imported late."""

    module: str

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return ()

    def get_patterns(self, op: type[Operation]) -> tuple[RewritePattern, ...]:
        return _patterns_in(self.module, op)


@cache
def _patterns_in(module: str, op_class: type[Operation]) -> tuple[RewritePattern, ...]:
    return tuple(p for p in import_module(module).PATTERNS if p.looks_at(op_class))


PatternSource = RewritePattern | Callable[[type[Operation]], Iterable[RewritePattern]]
"""A pattern, or a function that gives the patterns for a class of ops."""


def apply_patterns(
    top: Operation, *patterns: PatternSource, recursive: bool = False, reverse: bool = False
) -> bool:
    """Gives each op in `top` to the patterns, until one acts. Returns whether any did.

    Operands come before their users, so one sweep reaches the end of every chain. With
    `recursive`, new and changed ops are visited too, until nothing changes.
    """
    driver, changed = _Driver(top, patterns, recursive), False
    while driver.sweep(reverse):
        changed = True
        if not recursive:
            break
    return changed


class _Driver:
    """Visits ops in the order of xDSL's walker, but only those whose class has a pattern.

    A job sweeps dozens of times, and most sweeps are for a few rare ops.
    """

    def __init__(self, top: Operation, sources: Sequence[PatternSource], recursive: bool) -> None:
        self._top, self._recursive = top, recursive
        self._patterns = _PatternsByClass(sources)
        self._enters: dict[Operation | None, bool] = {top: True, None: False}
        self._pending: dict[Operation, None] = {}
        """The last one is next."""

    def sweep(self, reverse: bool) -> bool:
        ops = self._top.walk(region_first=True) if reverse else reversed(ops_of(self._top))
        patterns, changed = self._patterns, False
        pending = self._pending = {op: None for op in ops if patterns[type(op)]}
        if not pending:
            return False
        rewriter = self._rewriter()
        while pending:
            op, _ = pending.popitem()
            if self._is_entered(op.parent_op()):
                changed |= self._rewrite(op, rewriter)
        return changed

    def _rewrite(self, op: Operation, rewriter: PatternRewriter) -> bool:
        rewriter.has_done_action = False
        for pattern in self._patterns[type(op)]:
            if not isinstance(pattern, Pattern):  # Ours insert through their builder.
                rewriter.current_operation, rewriter.name_hint = op, None
                rewriter.insertion_point = InsertPoint.before(op)
            pattern.match_and_rewrite(op, rewriter)
            if rewriter.has_done_action:
                return True
        return False

    def _rewriter(self) -> PatternRewriter:
        rewriter = PatternRewriter(next(iter(self._pending)))
        rewriter.operation_removal_handler.append(self._forget)
        if self._recursive:
            rewriter.operation_insertion_handler.append(self._push)
            rewriter.operation_modification_handler.append(self._push)
        return rewriter

    def _push(self, op: Operation) -> None:
        if self._patterns[type(op)]:
            self._pending[op] = None

    def _forget(self, op: Operation) -> None:
        """An op that has one user, which is being erased, may be simpler without it."""
        for operand in operands_of(op) if self._recursive else ():
            if operand.has_one_use() and isinstance(operand, OpResult):
                self._push(operand.op)
        for each in op.walk() if op.regions else (op,):
            self._pending.pop(each, None)

    def _is_entered(self, owner: Operation | None) -> bool:
        if owner not in self._enters:
            assert owner is not None
            self._enters[owner] = is_transparent(owner) and self._is_entered(owner.parent_op())
        return self._enters[owner]


class _PatternsByClass(dict[type[Operation], list[RewritePattern]]):
    def __init__(self, sources: Sequence[PatternSource]) -> None:
        self._sources = sources

    def __missing__(self, op_class: type[Operation]) -> list[RewritePattern]:
        found = self[op_class] = list[RewritePattern]()
        for source in self._sources:
            if not isinstance(source, RewritePattern):
                found += source(op_class)
            elif not isinstance(source, Pattern) or source.looks_at(op_class):
                found.append(source)
        return found
