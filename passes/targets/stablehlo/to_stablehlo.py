"""--to-stablehlo"""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from conv_opt.analysis.variables import has_handles
from conv_opt.diagnostics import CompileError, Obstacle, about, remark
from conv_opt.ir.walking import all_ops
from conv_opt.options import option
from conv_opt.passes.general.clusters import CLUSTER, clustered_ops, clusters_of
from conv_opt.passes.job import Job
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.passes.normalize.variables.promotion import promote_variables
from conv_opt.passes.targets.stablehlo import attributes
from conv_opt.passes.targets.stablehlo.clustering.cluster import cluster
from conv_opt.passes.targets.stablehlo.failures import failures, lacks_rule
from conv_opt.passes.targets.stablehlo.lowering import lowering_steps, ops_left
from conv_opt.passes.targets.stablehlo.patterns import is_lowered
from conv_opt.rewrite.steps import Step


@dataclass(frozen=True)
class ToStableHLO(Job):
    """Lower the whole module to func and stablehlo ops, for XLA, IREE and other back ends."""

    name = "to-stablehlo"

    composites: bool = option(False, "Turn calls of lifted functions into stablehlo.composite")
    partial: bool = option(False, "Leave ops that cannot be lowered in place, and do not fail")

    def steps(self) -> list[Step]:
        return [*NORMALIZE, *self.lowering()]

    def lowering(self) -> list[Step]:
        return [
            Step("promote-variables", self._promote_variables),
            *lowering_steps(self.composites),
            Step("require-stablehlo", self._require_stablehlo),
            Step("make-portable", attributes.make_portable).only_if(_is_all_lowered),
        ]

    def _promote_variables(self, top: ModuleOp) -> None:
        has_clusters, obstacles = bool(clusters_of(top)), promote_variables(top)
        if any(map(has_handles, clusters_of(top))):
            obstacles = _promote_without_clusters(top)
        # Ops that have no lowering at all are reported at the end, by kind.
        if not (self.partial or has_clusters or all(map(lacks_rule, obstacles))):
            raise CompileError(*(about(*obstacle) for obstacle in obstacles.items()))
        for op, reason in obstacles.items():
            remark(op, Obstacle(reason))

    def _require_stablehlo(self, top: ModuleOp) -> None:
        left = ops_left(top)
        for op, reason in left.items():
            remark(op, reason)
        if clusters_of(top):  # The ops outside them are meant to stay.
            inside = clustered_ops(top)
            left = {op: reason for op, reason in left.items() if op in inside}
        if left and not self.partial:
            raise CompileError(*(failure.diagnostic() for failure in failures(top, left)))


def _is_all_lowered(top: ModuleOp) -> bool:
    return all(map(is_lowered, all_ops(top)))


def _promote_without_clusters(top: ModuleOp) -> dict[Operation, str]:
    """For clusters that have kept their variables, as when two of their handles may be one."""
    for function in filter(has_handles, clusters_of(top)):
        del function.attributes[CLUSTER]
        function.attributes.pop("tf._XlaMustCompile", None)
    obstacles = promote_variables(top)
    cluster(top, with_variables=False)
    return obstacles
