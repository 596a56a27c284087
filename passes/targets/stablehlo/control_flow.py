"""Branches and loops become StableHLO's, once the ops inside them are lowered."""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir import shapes
from conv_opt.ir.control_flow import Flow, terminator_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, rank_of, scalar_in, shape_of, with_shape
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import take_regions
from conv_opt.rewrite.editing import replace, restore
from conv_opt.rewrite.pattern import Legalization

_COUNTERPARTS: dict[type[Operation], type[TensorOp]] = {
    tf.IfRegionOp: hlo.IfOp,
    tf.CaseRegionOp: hlo.CaseOp,
    tf.WhileRegionOp: hlo.WhileOp,
}


class LowerControlFlow(Legalization):
    """WhileRegion(x) { ... Yield }    =>    stablehlo.while(x) { ... stablehlo.return }

    StableHLO needs one type wherever a value flows, so conversions forget what isn't common.
    """

    ROOT = tuple(_COUNTERPARTS)
    DIALECT = "stablehlo"

    def rewrite(self, op: tf.ControlFlowOp, build: Builder) -> None:
        blocks = [region.block for region in op.regions]
        flows = op.flows(blocks)
        if reason := _obstacle(op, flows):
            raise Declined(reason)
        for flow in flows:
            _give_one_type(flow)
        regions = take_regions(op, hlo.ReturnOp)
        new = _COUNTERPARTS[type(op)](*op.operands, type=op.result_types, regions=regions)
        replace(op, build.insert(new).results)


def _members(flow: Flow) -> list[SSAValue]:
    return [*(op.operands[index] for op, index in flow.uses), *flow.values]


def _obstacle(op: tf.ControlFlowOp, flows: Sequence[Flow]) -> str | None:
    selectors = op.operands
    if isinstance(op, tf.WhileRegionOp):
        selectors = terminator_of(op.cond.block).operands
    if len(selectors) != 1 or rank_of(selectors[0]) != 0:
        return "its condition is not one scalar"
    if not isinstance(op, tf.CaseRegionOp) and element_of(selectors[0]) != i1:
        return "its condition is not a boolean"
    for members in map(_members, flows):
        if odd := next((value.type for value in members if not scalar_in(value)), None):
            return f"StableHLO has no {odd}"
        if len(ranks := set(map(rank_of, members))) > 1 or None in ranks:
            return "the rank of a value that it carries is not known"
    return None


def _give_one_type(flow: Flow) -> None:
    given = [op.operands[index] for op, index in flow.uses]
    type = with_shape(given[0], reduce(shapes.join, map(shape_of, given)))
    for op, index in flow.uses:
        op.operands[index] = Builder(op, dialect="stablehlo").as_type(op.operands[index], type)
    for value in flow.values:
        if value.type != type:
            owner = value.owner
            after = owner.next_op if isinstance(owner, Operation) else owner.first_op
            assert after is not None
            restore(value, type, Builder(after, dialect="stablehlo").as_type)
