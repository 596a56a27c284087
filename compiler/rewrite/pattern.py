"""The base of our rewrite patterns, and how passes apply them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, ClassVar

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait

from conv_opt.diagnostics import CompileError, Obstacle
from conv_opt.ir.walking import is_transparent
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
    dispatcher = _Dispatcher(top, patterns)
    walker = PatternRewriteWalker(dispatcher, apply_recursively=recursive, walk_reverse=reverse)
    changed = [walker.rewrite_region(region) for region in top.regions]
    if dispatcher.error:
        raise dispatcher.error
    return any(changed)


class _Dispatcher(RewritePattern):
    """Finds the patterns by the op's class, and keeps them out of unknown ops' regions."""

    def __init__(self, top: Operation, sources: Sequence[PatternSource]) -> None:
        self.error: CompileError | None = None
        self._sources = sources
        self._patterns: dict[type[Operation], list[RewritePattern]] = {}
        self._enters: dict[Operation | None, bool] = {top: True, None: False}

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if (patterns := self._patterns.get(type(op))) is None:
            patterns = self._patterns[type(op)] = list(self._patterns_for(type(op)))
        if not patterns or self.error or not self._is_entered(op.parent_op()):
            return
        try:
            for pattern in patterns:
                pattern.match_and_rewrite(op, rewriter)
                if rewriter.has_done_action:
                    return
        except CompileError as error:
            self.error = error  # The walker would print the whole module into its message.

    def _patterns_for(self, op_class: type[Operation]) -> Iterator[RewritePattern]:
        for source in self._sources:
            if not isinstance(source, RewritePattern):
                yield from source(op_class)
            elif not isinstance(source, Pattern) or source.looks_at(op_class):
                yield source

    def _is_entered(self, owner: Operation | None) -> bool:
        if owner not in self._enters:
            assert owner is not None
            self._enters[owner] = is_transparent(owner) and self._is_entered(owner.parent_op())
        return self._enters[owner]
