"""Branches and loops get regions in place of functions, and so can see the constants outside."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp, UnitAttr, UnknownLoc, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue

from conv_opt.analysis.calls import MAX_EXPANDED_OPS, CallGraph, functions_run_by
from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects import tf
from conv_opt.ir.tensors import tensor_type
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.canonicalize import canonicalization_patterns
from conv_opt.passes.general.cleanup import BypassCopy
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.passes.general.inline import inline_call
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.general.symbol_dce import erase_uncalled
from conv_opt.passes.normalize.tensor_lists import lists_to_tensors
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import POSITIONAL_ATTRIBUTES
from conv_opt.rewrite.editing import erase_dead_ops, replace, unobserved
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_MAX_DEPTH = 40
"""Python's stack must hold the walk through that many nested regions."""

_MAX_ROUNDS = 8
"""Shapes decide branches, and a branch that is gone tells more shapes."""


def use_regions(module: ModuleOp) -> None:
    """Also takes known branches, drops what loops only pass along, and makes tensors of lists."""
    graph = CallGraph(module)
    pattern = UseRegions(graph, set())
    functions = [f for f in graph.callees_first if any(map(_is_concerned, ops_of(f)))]
    for function in functions:
        apply_patterns(function, pattern)
    erase_uncalled(module, pattern.copied)
    functions = [function for function in functions if function.parent is not None]
    for function in functions:
        _simplify(function)
    for _ in range(_MAX_ROUNDS):
        infer_shapes(module)
        changed = [_simplify(function) | lists_to_tensors(function) for function in functions]
        if not any(changed):
            break


def _is_concerned(op: Operation) -> bool:
    return isinstance(op, tf.ControlFlowOp | tf.TensorListOp)


def _simplify(function: FuncOp) -> bool:
    erase_dead_ops(function)
    copies = BypassCopy(keep_outputs=True)
    return apply_patterns(
        function, copies, FoldConstants(), canonicalization_patterns, recursive=True
    )


@dataclass
class UseRegions(Pattern):
    """If(c, x) {then_branch = @f, else_branch = @g}    =>    IfRegion(c) { f(x) } { g(x) }"""

    ROOT = tf.ControlFlowOp

    graph: CallGraph
    copied: set[FuncOp]

    def rewrite(self, op: tf.ControlFlowOp, build: Builder) -> None:
        if op.regions:
            return
        bodies = [self.graph.functions[name] for name in functions_run_by(op)]
        self._require_bounded(bodies)
        kept = {k: v for k, v in op.properties.items() if k in _KEPT_PROPERTIES}
        settings = {"is_stateless": op.name.startswith("tf.Stateless"), **kept}
        if isinstance(op, tf.LoopOp):
            if op.may_change_shapes():
                settings["shape_invariant"] = UnitAttr()
            regions = [_loop_region(op, bodies[0], True), _loop_region(op, bodies[1], False)]
            new = tf.WhileRegionOp(*op.operands, type=op.result_types, regions=regions, **settings)
        else:
            selector = _as_selector(op, build)
            regions = [_branch_region(op, function) for function in bodies]
            kind = tf.IfRegionOp if isinstance(op, tf.TwoWayOp) else tf.CaseRegionOp
            new = kind(selector, type=op.result_types, regions=regions, **settings)
        new.attributes = {k: v for k, v in op.attributes.items() if k not in _DROPPED_ATTRIBUTES}
        replace(op, build.insert(new).results)
        self.copied.update(bodies)

    def _require_bounded(self, bodies: Sequence[FuncOp]) -> None:
        graph = self.graph
        if graph.recursive:
            raise Declined("its functions are not entered: the module is recursive")
        if max(graph.depths[function] for function in bodies) > _MAX_DEPTH:
            raise Declined("its functions are not entered: they nest too deep")
        if sum(graph.ops_behind_calls[function] for function in bodies) > MAX_EXPANDED_OPS:
            raise Declined("its functions are not entered: they lead to too many ops")


_KEPT_PROPERTIES = ("is_stateless", "parallel_iterations")
_DROPPED_ATTRIBUTES = (
    *POSITIONAL_ATTRIBUTES, *_KEPT_PROPERTIES, "shape_invariant", "then_branch", "else_branch",
    "branches", "cond", "body",
)  # fmt: skip


def _as_selector(op: tf.ControlFlowOp, build: Builder) -> SSAValue:
    return _as_verdict(op.operands[0], build) if isinstance(op, tf.TwoWayOp) else op.operands[0]


def _as_verdict(value: SSAValue, build: Builder) -> SSAValue:
    """Regions need a boolean scalar, where functions may give any tensor."""
    return value if value.type == tensor_type((), i1) else build(tf.ToBoolOp, value)


def _branch_region(op: Operation, function: FuncOp) -> Region:
    build = Builder(Block(), op.location)
    _run_and_yield(function, op.operands[1:], build, False)
    return Region(build.block)


def _loop_region(op: Operation, function: FuncOp, is_condition: bool) -> Region:
    build = Builder(Block(arg_types=function.function_type.inputs), op.location)
    _run_and_yield(function, build.block.args, build, is_condition)
    return Region(build.block)


def _run_and_yield(
    function: FuncOp, operands: Sequence[SSAValue], build: Builder, is_condition: bool
) -> None:
    """A function that is marked to stay is called."""
    settings: dict[str, Any] = {"config": "", "config_proto": "", "executor_type": ""}
    types, name = function.function_type.outputs.data, function.sym_name.data
    with unobserved():
        call = build.insert(tf.StatefulPartitionedCallOp(*operands, type=types, f=name, **settings))
        results = [_as_verdict(call.result, build)] if is_condition else call.results
        build.insert(tf.YieldOp(*results, type=()))
        # Without a location of the call's, layers keep their plain names.
        call.location = UnknownLoc()
        with declining(call):
            inline_call(call, function)
