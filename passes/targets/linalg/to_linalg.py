"""--to-linalg"""

from dataclasses import dataclass

from conv_opt.passes.backprop.to_conv import SplitIntoPhases
from conv_opt.passes.general.canonicalize import CANONICALIZE
from conv_opt.passes.job import Job
from conv_opt.passes.raising.hlo.steps import DropHint
from conv_opt.passes.targets.linalg.legalize import legalize
from conv_opt.passes.targets.linalg.products import ArrangeConvolution
from conv_opt.passes.targets.stablehlo.simplified import to_simplified_stablehlo
from conv_opt.rewrite.steps import Step


@dataclass(frozen=True)
class ToLinalg(Job):
    """Lower to linalg, tensor, arith, math and scf ops, for the back ends of xDSL and MLIR."""

    name = "to-linalg"

    def steps(self) -> list[Step]:
        return [
            *to_simplified_stablehlo(),
            Step.of_patterns("drop-hints", DropHint()),
            Step.of_patterns("split-into-phases", SplitIntoPhases()),
            Step.of_patterns("arrange-convolutions", ArrangeConvolution()),
            CANONICALIZE,
            Step("legalize-to-linalg", legalize),
        ]
