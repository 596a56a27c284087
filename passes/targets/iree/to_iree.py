"""--to-iree"""

from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt.analysis.calls import CallGraph
from conv_opt.dialects import tf
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.backprop.to_conv import SplitIntoPhases
from conv_opt.passes.fusion.dilated import MergeDilation
from conv_opt.passes.fusion.layers import simplify_layers
from conv_opt.passes.general.canonicalize import CANONICALIZE
from conv_opt.passes.general.cleanup import clean_up
from conv_opt.passes.general.inline import inline_reachable
from conv_opt.passes.job import Job
from conv_opt.passes.layout.conversion import TO_NHWC
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.passes.targets.iree.barriers import BARRIERS
from conv_opt.passes.targets.iree.fourier import TransformByMatrix
from conv_opt.passes.targets.iree.functions import CORRECTIONS
from conv_opt.passes.targets.iree.limits import require_compilable
from conv_opt.passes.targets.iree.pooling import CropToWindow
from conv_opt.passes.targets.iree.rules import ChooseForm, PackDenseWeights, choose
from conv_opt.passes.targets.iree.substitutes import (
    SUBSTITUTES,
    KeepWidening,
    MeasureAsSigned,
    UseTensorReshape,
)
from conv_opt.passes.targets.stablehlo.to_stablehlo import ToStableHLO
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.steps import Step


@dataclass(frozen=True)
class ToIree(Job):
    """Lower to StableHLO, with each layer in the form that IREE runs fastest on a CPU."""

    name = "to-iree"

    winograd: bool = option(
        False,
        "Use Winograd's algorithm, which is faster but not exact: a large value swamps the other "
        "results of its tile, and a NaN fills it",
    )

    def steps(self) -> list[Step]:
        simplifying = [
            Step.per_module("inline", _inline),
            CANONICALIZE,
            # Only tf ops have dilations to merge, so that is done before they are lowered.
            *(s for s in simplify_layers(keep_activations=False) if s.name != "merge-dilations"),
            TO_NHWC,
        ]
        choose_form = ChooseForm(partial(choose, may_round=self.winograd))
        return [
            *NORMALIZE,
            Step.per_function("merge-batch-shuffles", _merge_dilations),
            *ToStableHLO().lowering(),
            *(step.without_remarks() for step in simplifying),
            Step.of_patterns("split-into-phases", SplitIntoPhases()),
            Step.of_patterns("choose-kernels", choose_form, PackDenseWeights()),
            Step.of_patterns("correct", TransformByMatrix(), CropToWindow(), *CORRECTIONS),
            Step.of_patterns("substitute", *SUBSTITUTES),
            CANONICALIZE,
            Step.of_patterns(
                "finish", UseTensorReshape(), MeasureAsSigned(), KeepWidening(), *BARRIERS
            ),
            Step("require-compilable", require_compilable),
        ]


def _merge_dilations(function: FuncOp) -> None:
    if any(isinstance(op, tf.BatchShuffleOp) for op in ops_of(function)):
        clean_up(function)
        apply_patterns(function, MergeDilation())


def _inline(module: ModuleOp) -> None:
    """So that each layer meets its weights. IREE would inline the functions anyway."""
    if (calls := CallGraph(module)).can_be_expanded:
        inline_reachable(calls)
