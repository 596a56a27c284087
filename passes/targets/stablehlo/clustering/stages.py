"""Splits a block into stages that run one after the other.

Even stages hold ops that stay, and odd ones are clusters. Each op takes the earliest stage of its
kind that its predecessors allow. So one path of dependencies leads through all clusters, with an op
that stays between each two, and no partition without a cycle can do with fewer.
"""

from collections.abc import Callable, Hashable

from xdsl.ir import Block, Operation, SSAValue

from conv_opt.analysis.aliases import variable_of
from conv_opt.ir.constants import is_constant
from conv_opt.ir.effects import is_pure, is_resource, may_write
from conv_opt.ir.interfaces import CopyInterface
from conv_opt.ir.walking import inputs_of
from conv_opt.passes.targets.stablehlo.clustering.candidates import (
    gives_handle,
    is_variable_op,
    lookup_behind,
)

Variables = set[Hashable] | None
"""None stands for all variables, and for whatever else an op can change."""


def is_cluster_stage(stage: int) -> bool:
    return stage % 2 == 1


def stages_of(
    block: Block, stays: Callable[[Operation], bool], distinct_arguments: bool
) -> dict[Operation, int]:
    """For all ops but the constants and the terminator, in the block's order.

    With `distinct_arguments`, the function's handles are taken for different variables. Without,
    those of different names are. Never both: an argument may be the variable of any name.
    """
    stages: dict[Operation, int] = {}
    producers: dict[Operation, list[Operation]] = {}
    effects, floating = _Effects(), set[Operation]()
    for op in list(block.ops)[:-1]:
        if is_constant(op):
            continue
        inputs = inputs_of(op)
        producers[op] = [p for v in inputs if isinstance(p := v.owner, Operation) and p in stages]
        stage = max((stages[producer] for producer in producers[op]), default=0)
        outside, ordered = stays(op) or gives_handle(op), not is_pure(op) and not gives_handle(op)
        variables = _variables_of(op, distinct_arguments) if ordered else None
        if ordered:
            stage = max(stage, effects.earliest(variables, may_write(op)))
        # A copy is worth no cluster of its own, and no split of one.
        if not outside and not ordered and isinstance(op, CopyInterface):
            floating.add(op)
        elif is_cluster_stage(stage) == outside:
            stage += 1
        if ordered:
            effects.record(variables, may_write(op), stage)
        stages[op] = stage
    _sink(stages, producers, floating, stays)
    return stages


def _sink(
    stages: dict[Operation, int],
    producers: dict[Operation, list[Operation]],
    copies: set[Operation],
    stays: Callable[[Operation], bool],
) -> None:
    """Copies, and what is computed from constants alone, join the first cluster that uses them."""
    fixed: set[Operation] = set()

    def is_fixed(value: SSAValue) -> bool:
        return isinstance(op := value.owner, Operation) and (is_constant(op) or op in fixed)

    for op in stages:
        free = is_pure(op) and not stays(op) and not gives_handle(op) and not op.regions
        if free and all(map(is_fixed, op.operands)):
            fixed.add(op)
    first_use: dict[Operation, int] = {}
    for op in reversed(stages):
        movable = op in fixed or (op in copies and not is_cluster_stage(stages[op]))
        if movable and is_cluster_stage(first_use.get(op, 0)):
            stages[op] = first_use[op]
        for producer in producers[op]:
            first_use[producer] = min(first_use.get(producer, stages[op]), stages[op])


def _variables_of(op: Operation, distinct_arguments: bool) -> Variables:
    if not is_variable_op(op):
        return None
    identify = variable_of if distinct_arguments else _name_of
    variables = {identify(value) for value in op.operands if is_resource(value)}
    return None if None in variables else variables


def _name_of(handle: SSAValue) -> Hashable:
    return lookup.variable_name() if (lookup := lookup_behind(handle)) else None


class _Effects:
    """The latest stages that read and write each variable. Only reads may pass each other."""

    _ANY = object()
    """The key for accesses to any variable at all. That for accesses to all of them is None."""

    def __init__(self) -> None:
        self._latest: dict[tuple[Hashable, bool], int] = {}

    def earliest(self, variables: Variables, writes: bool) -> int:
        keys = [self._ANY] if variables is None else [None, *variables]
        kinds = (True, False) if writes else (True,)
        return max(self._latest.get((key, kind), 0) for key in keys for kind in kinds)

    def record(self, variables: Variables, writes: bool, stage: int) -> None:
        for key in (self._ANY, *([None] if variables is None else variables)):
            self._latest[key, writes] = max(self._latest.get((key, writes), 0), stage)
