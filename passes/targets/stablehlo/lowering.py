"""The steps that lower what they can, and leave the rest with the reasons."""

from functools import partial

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from conv_opt.analysis.calls import CallGraph
from conv_opt.diagnostics import obstacle_to
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.symbols import body_of, functions_of
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.composites import DECOMPOSE_COMPOSITES
from conv_opt.passes.general.kinds import is_quantization_cast
from conv_opt.passes.general.shape_inference import drop_casts, infer_shapes
from conv_opt.passes.targets.effects import drop_idle_effects
from conv_opt.passes.targets.stablehlo import functions, integers
from conv_opt.passes.targets.stablehlo.control_flow import LowerControlFlow
from conv_opt.passes.targets.stablehlo.patterns import LowerConstant, LowerOp, is_lowered, no_rule
from conv_opt.passes.targets.stablehlo.size_operands import expand_size_operands
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.steps import Step


def lowering_steps(composites: bool = False) -> list[Step]:
    in_integers: list[func.FuncOp] = []

    def isolate_quantized(module: ModuleOp) -> None:
        if any(map(is_quantization_cast, all_ops(module))) and integers.isolate_quantized(module):
            in_integers.extend(functions_of(module).values())

    return [
        DECOMPOSE_COMPOSITES,
        drop_idle_effects("StableHLO"),
        Step.per_module("copy-unranked-callees", functions.copy_unranked_callees),
        Step.per_module("infer-shapes", _settle_shapes),
        Step.per_module("isolate-quantized", isolate_quantized),
        Step.per_module("legalize", partial(_legalize, composites=composites)),
        Step.per_function("lower-to-integers", integers.lower_to_integers, lambda _: in_integers),
        Step.per_module("lower-constants", _lower_constants),
        Step.per_module("expand-size-operands", expand_size_operands),
    ]


def ops_left(top: ModuleOp) -> dict[Operation, str]:
    """In order, each with the reason."""
    return {op: obstacle_to(op) or no_rule(op) for op in all_ops(top) if not is_lowered(op)}


def _legalize(module: ModuleOp, composites: bool) -> None:
    graph = CallGraph(module)
    for function in graph.callees_first:
        erase_dead_ops(function)
        apply_patterns(function, LowerOp(graph, composites))
        apply_patterns(function, LowerControlFlow())
        _rank_results(function, graph)


def _lower_constants(module: ModuleOp) -> None:
    """Last, once those that only held axes or sizes are gone."""
    for function in functions_of(module).values():
        erase_dead_ops(function)
        apply_patterns(function, LowerConstant())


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
