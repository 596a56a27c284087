"""--cluster"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from conv_opt.analysis.calls import CallGraph, calls_in
from conv_opt.analysis.sizes import MAX_INTS
from conv_opt.diagnostics import declining, remark
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import ControlFlowInterface, terminator_of
from conv_opt.ir.effects import is_resource
from conv_opt.ir.op import PureOp
from conv_opt.ir.symbols import all_modules, body_of, is_lifted, is_public
from conv_opt.ir.tensors import is_integer, shape_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.clusters import is_cluster
from conv_opt.passes.general.composites import DECOMPOSE_COMPOSITES
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.passes.general.inline import inline_call
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.job import Job
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.passes.targets.stablehlo.clustering.candidates import obstacles
from conv_opt.passes.targets.stablehlo.clustering.outlining import outline
from conv_opt.passes.targets.stablehlo.clustering.stages import is_cluster_stage, stages_of
from conv_opt.passes.targets.stablehlo.clustering.summary import Summary
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, erase_dead_ops, move
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.steps import Step

Obstacles = dict[Operation, str]


@dataclass(frozen=True)
class Cluster(Job):
    """Outline the ops that can be lowered into as few functions as possible, for XLA."""

    name = "cluster"

    def steps(self) -> list[Step]:
        return [*NORMALIZE, DECOMPOSE_COMPOSITES, Step("cluster", cluster)]

    def summarizer(self, before: ModuleOp) -> Callable[[ModuleOp], Summary]:
        return Summary.of


def cluster(top: ModuleOp, *, with_variables: bool = True) -> None:
    found = _prepare(top, with_variables)
    inlined = [_inline_blocked_calls(module, found) for module in all_modules(top)]
    if any(inlined):
        found = _prepare(top, with_variables)
    for module in all_modules(top):
        _Clustering(module, found).run()


def _prepare(top: ModuleOp, with_variables: bool) -> Obstacles:
    for module in all_modules(top):
        infer_shapes(module)
        for function in CallGraph(module).callees_first:
            if not _is_closed(function):
                apply_patterns(function, _FoldSizes())
                erase_dead_ops(function)
    return obstacles(top, with_variables)


class _FoldSizes(FoldConstants):
    """Rules need axes as constants, which they no longer are if another cluster computes them."""

    def rewrite(self, op: PureOp, build: Builder) -> None:
        counts = [shapes.count(shape_of(result)) for result in op.results]
        if all(map(is_integer, op.results)) and all(
            n is not None and n <= MAX_INTS for n in counts
        ):
            super().rewrite(op, build)


def _is_closed(function: FuncOp) -> bool:
    return is_cluster(function) or is_lifted(function)


def _inline_blocked_calls(module: ModuleOp, found: Obstacles) -> bool:
    """So that the ops before, in and after a call that stays can share a cluster.

    A function with several calls is not copied. Returns whether any was inlined.
    """
    graph = CallGraph(module)
    single = {
        name
        for name, function in graph.functions.items()
        if function in found and function not in graph.recursive and not _is_closed(function)
        if not is_public(function) and len(graph.only_calls(function) or ()) == 1
    }
    changed = False
    # From the top down, so that each op is copied once.
    for function in reversed(graph.callees_first):
        pending = calls_in(function) if function.parent and not _is_closed(function) else []
        while pending:
            call, name = pending.pop()
            if name in single and (callee := graph.functions[name]) is not function:
                with declining(call):
                    copies = inline_call(call, callee)
                    erase(callee)
                    inner = (op for copy in copies for op in (copy, *ops_of(copy)))
                    pending += ((op, f.sym_name.data) for op in inner if (f := graph.callee(op)))
                    changed = True
    return changed


class _Clustering:
    """Starts at the entry functions, and goes on into the bodies of the ops that stay."""

    def __init__(self, module: ModuleOp, found: Obstacles) -> None:
        self._module = module
        self._found = found
        self._graph = CallGraph(module)
        taken = {getattr(op.get_attr_or_prop("sym_name"), "data", None) for op in module.ops}
        self._names = (name for n in count() if (name := f"cluster_{n}") not in taken)
        self._seen: set[FuncOp] = set()

    def run(self) -> None:
        functions = self._graph.functions.values()
        entries = [f for f in functions if is_public(f) or not self._graph.users(f)]
        pending = [block for function in entries for block in self._enter(function)]
        for block in pending:
            pending += [body for op in self._split(block) for body in self._bodies(op)]

    def _enter(self, function: FuncOp | None) -> Iterator[Block]:
        if function and function not in self._seen and not _is_closed(function):
            self._seen.add(function)
            if body := body_of(function):
                yield body

    def _bodies(self, op: Operation) -> Iterator[Block]:
        yield from self._enter(self._graph.callee(op))
        for body in op.bodies() if isinstance(op, ControlFlowInterface) else ():
            if isinstance(body, str):
                yield from self._enter(self._graph.functions.get(body))
            else:
                yield body.block

    def _stays(self, op: Operation) -> bool:
        callee = self._graph.callee(op)
        return op in self._found or (callee is not None and is_cluster(callee))

    def _split(self, block: Block) -> list[Operation]:
        """Puts the block in the order of its stages, and returns the ops that stay in it."""
        # A caller in the module may pass one variable for two arguments.
        owner = block.parent_op()
        is_entry = isinstance(owner, FuncOp) and not self._graph.users(owner)
        distinct = is_entry and any(map(is_resource, block.args))
        groups: dict[int, list[Operation]] = {}
        for op, stage in stages_of(block, self._stays, distinct).items():
            groups.setdefault(stage, []).append(op)
        end, staying = terminator_of(block), list[Operation]()
        for stage, ops in sorted(groups.items()):
            if is_cluster_stage(stage):
                self._module.body.block.add_op(outline(ops, next(self._names), end))
                continue
            for op in ops:
                move(op, end)
                if reason := self._found.get(op):
                    remark(op, reason)
            staying += ops
        return staying
