"""The steps that make each layer one op, with a bias and an activation after it."""

from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import ApplyFormulas
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.walking import ops_of
from conv_opt.passes.fusion import einsum
from conv_opt.passes.fusion.batch_norm import DecomposeBatchNorm, fold_batch_norms
from conv_opt.passes.fusion.channel_order import FoldChannelOrder
from conv_opt.passes.fusion.dilated import MergeDilation
from conv_opt.passes.fusion.inputs import fold_inputs
from conv_opt.passes.fusion.rearranged import DelayRearrangement
from conv_opt.passes.fusion.reshapes import KeepAxes, KeepRows
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.steps import Functions, Step


def simplify_layers(
    *,
    keep_activations: bool,
    among: Functions = all_functions,
    fold_inputs: Callable[[FuncOp], None] = fold_inputs,
) -> list[Step]:
    """For functions that are cleaned up.

    With `keep_activations`, a scale or shift that begins an activation stays with that.
    """
    fold = partial(fold_batch_norms, keep_activations=keep_activations)
    return [
        Step.of_patterns("merge-dilations", MergeDilation(), among=among),
        Step.per_function("fold-inputs", fold_inputs, among),
        Step.per_function("fold-batch-norms", fold, among),
        Step.of_patterns(
            "delay-rearrangements", FoldChannelOrder(), DelayRearrangement(), among=among
        ),
        Step.per_function("canonicalize", canonicalize, among),
    ]


def _with_einsum(top: ModuleOp) -> list[FuncOp]:
    functions = all_functions(top)
    return [f for f in functions if any(isinstance(op, tf.EinsumOp) for op in ops_of(f))]


SIMPLIFY_PRODUCTS = [
    Step.of_patterns(
        "lower-einsum",
        ApplyFormulas(einsum.RULES),
        FoldConstants(),
        recursive=True,
        among=_with_einsum,
    ),
    Step.of_patterns("drop-reshapes", KeepRows(), KeepAxes()),
]
"""For a runtime whose dense layers are matrix products that take any rank."""


def _decompose_batch_norms(function: FuncOp) -> None:
    if apply_patterns(function, DecomposeBatchNorm()):
        canonicalize(function)


DECOMPOSE_BATCH_NORMS = Step.per_function("decompose-batch-norms", _decompose_batch_norms)
"""Those that follow no layer become a product and a sum with constants."""
