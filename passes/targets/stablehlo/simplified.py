"""The steps with which a target that builds on StableHLO begins."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt.analysis.calls import CallGraph
from conv_opt.dialects import tf
from conv_opt.ir.walking import ops_of
from conv_opt.passes.fusion.dilated import MergeDilation
from conv_opt.passes.fusion.layers import simplify_layers
from conv_opt.passes.general.canonicalize import CANONICALIZE
from conv_opt.passes.general.cleanup import clean_up
from conv_opt.passes.general.inline import inline_reachable
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.passes.targets.stablehlo.to_stablehlo import ToStableHLO
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.steps import Step


def to_simplified_stablehlo() -> list[Step]:
    """Afterwards each layer has met its weights, its batch norm, its padding and its dilation."""
    # Only tf ops have dilations to merge, and each target canonicalizes when it needs to.
    elsewhere = ("merge-dilations", CANONICALIZE.name)
    simplifying = [
        Step.per_module("inline", _inline),
        CANONICALIZE,
        *(s for s in simplify_layers(keep_activations=False) if s.name not in elsewhere),
    ]
    return [
        *NORMALIZE,
        Step.per_function("merge-batch-shuffles", _merge_dilations),
        *ToStableHLO().lowering(),
        *(step.without_remarks() for step in simplifying),
    ]


def _merge_dilations(function: FuncOp) -> None:
    if any(isinstance(op, tf.BatchShuffleOp) for op in ops_of(function)):
        clean_up(function)
        apply_patterns(function, MergeDilation())


def _inline(module: ModuleOp) -> None:
    if (calls := CallGraph(module)).can_be_expanded:
        inline_reachable(calls)
