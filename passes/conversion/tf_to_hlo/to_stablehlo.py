"""--to-stablehlo"""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from conv_opt.analysis.calls import CallGraph
from conv_opt.analysis.variables import has_handles
from conv_opt.diagnostics import CompileError, about, remark
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.symbols import all_modules, body_of
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.options import option
from conv_opt.passes.clustering.marks import CLUSTER, clustered_ops, clusters_of
from conv_opt.passes.conversion.tf_to_hlo import attributes, functions
from conv_opt.passes.conversion.tf_to_hlo.control_flow import LowerControlFlow
from conv_opt.passes.conversion.tf_to_hlo.effects import drop_idle_effects
from conv_opt.passes.conversion.tf_to_hlo.failures import failures, lacks_rule
from conv_opt.passes.conversion.tf_to_hlo.patterns import (
    LowerConstant,
    LowerOp,
    is_lowered,
    no_rule,
)
from conv_opt.passes.conversion.tf_to_hlo.size_operands import spell_out_sizes
from conv_opt.passes.general.decompose import decompose_composites
from conv_opt.passes.general.shape_inference import drop_casts, infer_shapes
from conv_opt.passes.job import Job, promote_variables
from conv_opt.passes.views.kinds import is_quantization_cast
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.rewrite.pattern import apply_patterns


@dataclass(frozen=True)
class ToStableHLO(Job):
    """Lower the whole module to func and stablehlo ops, for XLA, IREE and other back ends."""

    name = "to-stablehlo"

    composites: bool = option(False, "Turn calls of lifted functions into stablehlo.composite")
    partial: bool = option(False, "Leave ops that cannot be lowered in place, and do not fail")

    def run(self, top: ModuleOp) -> None:
        clusters = clusters_of(top)
        obstacles = promote_variables(top)
        if any(map(has_handles, clusters_of(top))):
            obstacles = _promote_without_clusters(top)
        # Ops that have no lowering at all are reported below, by kind.
        if not (self.partial or clusters or all(map(lacks_rule, obstacles))):
            raise CompileError(*(about(*obstacle) for obstacle in obstacles.items()))
        left = lower(top, self.composites)
        left |= {op: reason for op, reason in obstacles.items() if op in left}
        for op, reason in (left | obstacles).items():
            remark(op, reason)
        if not left:
            attributes.make_portable(top)
        elif clusters:  # The ops outside them are meant to stay.
            inside = clustered_ops(top)
            left = {op: reason for op, reason in left.items() if op in inside}
        if left and not self.partial:
            raise CompileError(*(failure.diagnostic() for failure in failures(top, left)))


def _promote_without_clusters(top: ModuleOp) -> dict[Operation, str]:
    """For clusters that have kept their variables, as when two of their handles may be one."""
    # Imported late, as it imports this module.
    from conv_opt.passes.clustering.cluster import cluster

    for function in filter(has_handles, clusters_of(top)):
        del function.attributes[CLUSTER]
        function.attributes.pop("tf._XlaMustCompile", None)
    obstacles = promote_variables(top)
    cluster(top, with_variables=False)
    return obstacles


def lower(top: ModuleOp, composites: bool = False) -> dict[Operation, str]:
    """Lowers what it can. Returns the ops that are left, in order, each with the reason."""
    decompose_composites(top)
    drop_idle_effects(top)
    reasons: dict[Operation, str] = {}
    for module in all_modules(top):
        reasons |= _lower_module(module, composites)
    return {op: reasons.get(op) or no_rule(op) for op in all_ops(top) if not is_lowered(op)}


def _lower_module(module: ModuleOp, composites: bool) -> dict[Operation, str]:
    """Returns why each op that is still there could not be lowered."""
    functions.copy_unranked_callees(module)
    _settle_shapes(module)
    graph, reasons = CallGraph(module), dict[Operation, str]()
    lower_casts = _integer_lowering(module)
    for function in graph.callees_first:
        erase_dead_ops(function)
        apply_patterns(function, LowerOp(reasons, graph, composites))
        apply_patterns(function, LowerControlFlow(reasons))
        if lower_casts:
            lower_casts(function)
        _rank_results(function, graph)
        erase_dead_ops(function)
        # Constants come last, once those that only held axes or sizes are gone.
        apply_patterns(function, LowerConstant(reasons))
    spell_out_sizes(module)
    return reasons


def _integer_lowering(module: ModuleOp) -> Callable[[func.FuncOp], None] | None:
    if not any(map(is_quantization_cast, all_ops(module))):
        return None
    # Imported late, as most modules are not quantized.
    from conv_opt.passes.conversion.tf_to_hlo import integers

    return integers.lower_to_integers if integers.isolate_quantized(module) else None


def _rank_results(function: func.FuncOp, graph: CallGraph) -> None:
    """An unranked result takes the type of its value, where every caller can follow."""
    body, outputs = body_of(function), function.function_type.outputs.data
    if body is None or not any(map(functions.has_unknown_rank, outputs)):
        return
    if all(isinstance(user, tf.FunctionCallOp) for user in graph.users(function)):
        drop_casts(terminator_of(body))
        function.update_function_type()


def _settle_shapes(module: ModuleOp) -> None:
    """Inferred shapes can make more sizes constant, from which more shapes follow."""
    functions.pass_constant_sizes(module)
    while not _is_static(module):
        infer_shapes(module, keep_public_signatures=False)
        if not functions.pass_constant_sizes(module):
            break


def _is_static(module: ModuleOp) -> bool:
    types = {id(v.type): v.type for op in all_ops(module) for v in (*op.operands, *op.results)}
    return all(shapes.is_static(shape_of(type)) for type in types.values())
