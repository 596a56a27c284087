"""--to-iree

After batch norms are folded and transposed convolutions split into phases, each convolution takes
the first of these forms that fits. `benchmarks/iree_layers.py` times them.

    depthwise                       as it is if 2-D and static, else a weighted sum of slices
    grouped                         a convolution per group
    2 or 3 taps, with `winograd`    Winograd's algorithm, with up to 32 MB of tiles
    large weights, 256 outputs      a matrix product on up to 8 MB of patches, or on large images
                                    64 outputs at a time
    1x1                             as it is
    2-D                             groups of four channels become columns, to fill AVX2's vectors,
                                    up to 512 channels at a time
    3-D                             a sum of 2-D convolutions
    1-D                             a matrix product per tap, or on patches below 8 channels
"""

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
