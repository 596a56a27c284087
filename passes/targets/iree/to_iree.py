"""--to-iree"""

from dataclasses import dataclass
from functools import partial

from conv_opt.options import option
from conv_opt.passes.backprop.to_conv import SplitIntoPhases
from conv_opt.passes.general.canonicalize import CANONICALIZE
from conv_opt.passes.job import Job
from conv_opt.passes.layout.conversion import TO_NHWC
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
from conv_opt.passes.targets.stablehlo.simplified import to_simplified_stablehlo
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
        choose_form = ChooseForm(partial(choose, may_round=self.winograd))
        return [
            *to_simplified_stablehlo(),
            CANONICALIZE.without_remarks(),
            TO_NHWC.without_remarks(),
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
