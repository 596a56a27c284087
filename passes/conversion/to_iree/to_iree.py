"""--to-iree"""

from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt.analysis.calls import CallGraph
from conv_opt.diagnostics import collecting_remarks
from conv_opt.dialects import tf
from conv_opt.ir.symbols import all_functions, all_modules
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.conversion.backprop.to_conv import SplitIntoPhases
from conv_opt.passes.conversion.tf_to_hlo.to_stablehlo import ToStableHLO
from conv_opt.passes.conversion.to_iree.barriers import BARRIERS
from conv_opt.passes.conversion.to_iree.fourier import TransformByMatrix
from conv_opt.passes.conversion.to_iree.functions import CORRECTIONS
from conv_opt.passes.conversion.to_iree.limits import require_compilable
from conv_opt.passes.conversion.to_iree.pooling import CropToWindow
from conv_opt.passes.conversion.to_iree.rules import ChooseForm, PackDenseWeights, choose
from conv_opt.passes.conversion.to_iree.substitutes import (
    SUBSTITUTES,
    KeepWidening,
    MeasureAsSigned,
    UseTensorReshape,
)
from conv_opt.passes.fusion.batch_norm import fold_batch_norms
from conv_opt.passes.fusion.cleanup import clean_up
from conv_opt.passes.fusion.dilated import MergeDilation
from conv_opt.passes.fusion.inputs import fold_inputs
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.general.inline import inline_reachable
from conv_opt.passes.job import Job
from conv_opt.passes.layout.conversion import ToNHWC
from conv_opt.rewrite.pattern import apply_patterns


@dataclass(frozen=True)
class ToIree(Job):
    """Lower to StableHLO, with each layer in the form that IREE runs fastest on a CPU."""

    name = "to-iree"

    winograd: bool = option(
        False,
        "Use Winograd's algorithm, which is faster but not exact: a large value swamps the other "
        "results of its tile, and a NaN fills it",
    )

    def run(self, top: ModuleOp) -> None:
        for function in all_functions(top):
            _merge_dilations(function)
        ToStableHLO().run(top)
        with collecting_remarks():  # What these steps leave is of no concern to IREE.
            for module in all_modules(top):
                _inline(module)
            for function in all_functions(top):
                canonicalize(function)
                fold_inputs(function)
                fold_batch_norms(function)
            ToNHWC().run(top)
        for function in all_functions(top):
            self._choose_forms(function)
        require_compilable(top)

    def _choose_forms(self, function: FuncOp) -> None:
        apply_patterns(function, SplitIntoPhases())
        canonicalize(function)
        apply_patterns(
            function, ChooseForm(partial(choose, may_round=self.winograd)), PackDenseWeights()
        )
        apply_patterns(function, TransformByMatrix(), CropToWindow(), *CORRECTIONS)
        apply_patterns(function, *SUBSTITUTES)
        canonicalize(function)
        apply_patterns(function, UseTensorReshape(), MeasureAsSigned(), KeepWidening(), *BARRIERS)


def _merge_dilations(function: FuncOp) -> None:
    if any(isinstance(op, tf.BatchShuffleOp) for op in ops_of(function)):
        clean_up(function)
        apply_patterns(function, MergeDilation())


def _inline(module: ModuleOp) -> None:
    """So that each layer meets its weights. IREE would inline the functions anyway."""
    if (calls := CallGraph(module)).can_be_expanded:
        inline_reachable(calls)
