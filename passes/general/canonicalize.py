"""-canonicalize"""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriter, RewritePattern
from xdsl.traits import Commutative, HasCanonicalizationPatternsTrait, HasFolder

from conv_opt.context import new_context
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import all_functions
from conv_opt.options import option, unsupported
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.cse import merge_common_ops
from conv_opt.passes.general.folding import FoldConstants, hoist_constants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.rewrite.pattern import Pattern, PatternSource, apply_patterns
from conv_opt.rewrite.steps import Step

_ALL_PATTERNS = "every pattern is applied"


@dataclass(frozen=True)
class Canonicalize(FunctionPass):
    """Fold constants, drop ops that change nothing or are unused, and merge equal constants."""

    name = "canonicalize"

    max_iterations: int = option(10, "Any limit is met: it runs until nothing changes")
    test_convergence: bool = option(False, "Never fails: it runs until nothing changes")
    cse_between_iterations: bool = option(False, "Run -cse afterwards, and start again")
    region_simplify: Literal["disabled", "normal", "aggressive"] = unsupported(
        "normal", "unused ops are dropped, and blocks are never merged"
    )
    top_down: bool = unsupported(True, "ops are visited from the top down")
    max_num_rewrites: int = unsupported(-1, "there is no limit on rewrites")
    disable_patterns: str = unsupported("", _ALL_PATTERNS)
    enable_patterns: str = unsupported("", _ALL_PATTERNS)
    filter_dialects: str = unsupported("", _ALL_PATTERNS)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in all_functions(op):
            self._run(function, _foreign_folders(ctx))

    def apply_to_function(self, function: FuncOp) -> None:
        self._run(function, _foreign_folders(new_context()))

    def _run(self, function: FuncOp, folders: PatternSource) -> None:
        canonicalize(function, folders)
        if self.cse_between_iterations:
            merge_common_ops(function)
            canonicalize(function, folders)
        apply_patterns(function, MoveConstantToRight())


def canonicalize(function: FuncOp, *more: PatternSource) -> None:
    """For other passes, which leave operands in the order that they were written in."""
    hoist_constants(function)
    erase_dead_ops(function)
    if apply_patterns(function, FoldConstants(), *more, canonicalization_patterns, recursive=True):
        erase_dead_ops(function)
    hoist_constants(function)


CANONICALIZE = Step.per_function("canonicalize", canonicalize)


def canonicalization_patterns(op_class: type[Operation]) -> list[RewritePattern]:
    traits = op_class.get_traits_of_type(HasCanonicalizationPatternsTrait)
    return [pattern for trait in traits for pattern in trait.get_patterns(op_class)]


def _foreign_folders(ctx: Context) -> PatternSource:
    """xDSL's folder, for the ops of other dialects."""
    folder = GreedyRewritePatternApplier([], ctx=ctx, folding_enabled=True, dce_enabled=False)

    def folders(op_class: type[Operation]) -> list[RewritePattern]:
        folds = op_class.has_trait(HasFolder, value_if_unregistered=False)
        known = op_class.dialect_name() in set(ctx.registered_dialect_names)
        return [folder] if folds and known and not issubclass(op_class, TensorOp) else []

    return folders


class MoveConstantToRight(Pattern):
    """Mul(2, x)  =>  Mul(x, 2)"""

    def looks_at(self, op_class: type[Operation]) -> bool:
        return issubclass(op_class, TensorOp) and op_class.has_trait(Commutative)

    def rewrite(self, op: Operation, build: Builder) -> None:
        if constant_attr(op.operands[0]) and not constant_attr(op.operands[1]):
            op.operands = op.operands[::-1]


def simplify(op: Operation) -> None:
    """Applies the patterns of one op, for a pass that must leave all others as they are."""
    if op.parent is not None:
        GreedyRewritePatternApplier(
            canonicalization_patterns(type(op)), dce_enabled=False
        ).match_and_rewrite(op, PatternRewriter(op))
