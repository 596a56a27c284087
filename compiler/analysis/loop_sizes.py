"""Sizes that stay the same from one turn of a loop to the next."""

from contextlib import suppress

from xdsl.ir import Block, Operation, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.ir.control_flow import ControlFlowInterface, Flow
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import rank_of

_Axis = tuple[SSAValue, int]
"""Of a loop's or a branch's result, which stands for all the values of its flow."""


def sizes_through_bodies(top: Operation) -> SizeAnalysis:
    """Assumes that each value keeps the sizes that it enters with, until that proves wrong."""
    varying: set[_Axis] = set()
    while True:
        sizes, known = SizeAnalysis(), len(varying)
        for block in top.regions[0].blocks:
            _sweep(block, sizes, varying)
        if len(varying) == known:
            return sizes


def _sweep(block: Block, sizes: SizeAnalysis, varying: set[_Axis]) -> None:
    for op in block.ops:
        if isinstance(op, ControlFlowInterface) and op.regions:
            blocks = [region.block for region in op.regions]
            flows = [flow for flow in op.flows(blocks) if _has_one_rank(flow)]
            for flow in flows:
                if flow.uses[0][0] is op:
                    _assume(flow, sizes, varying)
            for inner in blocks:
                _sweep(inner, sizes, varying)
            for flow in flows:
                _confirm(flow, sizes, varying)
        for result in op.results:
            with suppress(ShapeError):
                sizes.dims(result)


def _given(flow: Flow) -> list[SSAValue]:
    return [op.operands[index] for op, index in flow.uses]


def _has_one_rank(flow: Flow) -> bool:
    ranks = set(map(rank_of, (*_given(flow), *flow.values)))
    return len(ranks) == 1 and None not in ranks


def _assume(flow: Flow, sizes: SizeAnalysis, varying: set[_Axis]) -> None:
    first, key = sizes.dims(_given(flow)[0]), flow.values[-1]
    dims = [None if (key, axis) in varying else size for axis, size in enumerate(first)]
    for value in flow.values:
        sizes.declare_dims(value, dims)


def _confirm(flow: Flow, sizes: SizeAnalysis, varying: set[_Axis]) -> None:
    for axis, column in enumerate(zip(*map(sizes.dims, _given(flow)), strict=True)):
        if len(set(column)) > 1:
            varying.add((flow.values[-1], axis))
    _assume(flow, sizes, varying)
