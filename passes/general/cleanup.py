"""Clearing the way between a layer's ops, so that they stand next to each other."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import RewritePattern

from conv_opt.dialects import tf
from conv_opt.ir.compatibility import tells_as_much
from conv_opt.ir.layers import ArithmeticInterface
from conv_opt.ir.op import TensorOp
from conv_opt.passes.general.canonicalize import canonicalization_patterns
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, erase_dead_ops
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_IDENTITIES = (tf.IdentityOp, tf.IdentityNOp)


def clean_up(
    function: FuncOp,
    copies: tuple[type[Operation], ...] = _IDENTITIES,
    *,
    keep_outputs: bool = False,
) -> None:
    """Removes these kinds of op, whose results are their operands, and folds constants."""
    erase_dead_ops(function)
    apply_patterns(function, BypassCopy(copies, keep_outputs), FoldConstants(), _simplifications)


def _simplifications(op_class: type[Operation]) -> Sequence[RewritePattern]:
    """Adding zeros is still a layer's bias, so arithmetic is not simplified yet."""
    return () if issubclass(op_class, ArithmeticInterface) else canonicalization_patterns(op_class)


@dataclass
class BypassCopy(Pattern):
    """Relu(Identity(x))    =>    Relu(x)"""

    copies: tuple[type[Operation], ...] = _IDENTITIES
    keep_outputs: bool = False
    """Whether an Identity that is returned stays: TensorFlow names outputs by it."""

    def looks_at(self, op_class: type[Operation]) -> bool:
        return issubclass(op_class, self.copies)

    def rewrite(self, op: Operation, build: Builder) -> None:
        names_outputs = self.keep_outputs and isinstance(op, tf.IdentityOp)
        for source, result in zip(op.operands, op.results, strict=False):
            for use in list(result.uses):
                is_output = names_outputs and isinstance(use.operation, ReturnOp)
                if not is_output and _can_take(use.operation, source, result):
                    use.operation.operands[use.index] = source
        if not any(result.first_use for result in op.results):
            erase(op)


def _can_take(user: Operation, source: SSAValue, copy: SSAValue) -> bool:
    """Unlike `return` and the ops that we don't know, ours take any compatible type."""
    return source.type == copy.type or (isinstance(user, TensorOp) and tells_as_much(source, copy))
