"""Lowers branches and loops, once the ops inside them are lowered."""

from collections.abc import Sequence

from xdsl.ir import Block, Region, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.tensors import element_of, rank_of
from conv_opt.passes.decompose.elementwise import truth
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, replace
from conv_opt.rewrite.pattern import Legalization, Pattern


class ExpandCondition(Pattern):
    """IfRegion(3)  =>  IfRegion(3 != 0), and likewise for the verdict of a loop"""

    ROOT = (tf.IfRegionOp, tf.WhileRegionOp)

    def rewrite(self, op: tf.IfRegionOp | tf.WhileRegionOp, build: Builder) -> None:
        user = op if isinstance(op, tf.IfRegionOp) else terminator_of(op.cond.block)
        user.operands[0] = truth(op, FormulaBuilder(user).tensor(user.operands[0])).value


class LowerControlFlow(Legalization):
    """WhileRegion(x) { ... Yield }    =>    while(x) { ... yield }
    CaseRegion(i) {a}, {b}, {c}     =>    if (i == 0) {a} else { if (i == 1) {b} else {c} }
    """

    ROOT = (tf.IfRegionOp, tf.CaseRegionOp, tf.WhileRegionOp)

    def rewrite(self, op: tf.ControlFlowOp, build: Builder) -> None:
        if isinstance(op, tf.WhileRegionOp) and len(terminator_of(op.cond.block).operands) > 1:
            raise Declined("its condition changes the values that the loop goes on with")
        if isinstance(op, tf.CaseRegionOp) and len(op.regions) == 1:
            raise Declined("it has only one branch")
        for value in (*op.operands, *op.results):
            if rank_of(value) is None or element_of(value).name.startswith("tf_type."):
                raise Declined(f"LiteRT cannot pass a {value.type} along")
        regions = [_with_our_yield(op.detach_region(region)) for region in op.regions]
        if isinstance(op, tf.CaseRegionOp):
            results = _chain(build, op, regions, 0)
        else:
            kind = tfl.IfOp if isinstance(op, tf.IfRegionOp) else tfl.WhileOp
            results = build.insert(
                kind(*op.operands, type=op.result_types, regions=regions)
            ).results
        replace(op, results)


def _with_our_yield(region: Region) -> Region:
    old = terminator_of(region.block)
    Builder(old).insert(tfl.YieldOp.create(operands=old.operands))
    erase(old)
    return region


def _chain(
    build: Builder, op: tf.CaseRegionOp, branches: list[Region], index: int
) -> Sequence[SSAValue]:
    otherwise = branches[-1]
    if index < len(branches) - 2:
        otherwise = Region(Block())
        inner = Builder(otherwise.block, op.location, dialect="tf")
        inner.insert(tfl.YieldOp.create(operands=_chain(inner, op, branches, index + 1)))
    is_chosen = build(tfl.EqualOp, op.branch_index, build.scalar(index))
    regions = [branches[index], otherwise]
    return build.insert(tfl.IfOp(is_chosen, type=op.result_types, regions=regions)).results
