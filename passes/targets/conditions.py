"""Branches and loops for a runtime that only tests a boolean scalar."""

from collections.abc import Sequence

from xdsl.ir import Block, Region, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.ir.control_flow import terminator_of
from conv_opt.passes.decompose.elementwise import truth
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace
from conv_opt.rewrite.pattern import Legalization, Pattern
from conv_opt.rewrite.steps import Step


class ExpandCondition(Pattern):
    """IfRegion(3)  =>  IfRegion(3 != 0), and likewise for the verdict of a loop"""

    ROOT = (tf.IfRegionOp, tf.WhileRegionOp)

    def rewrite(self, op: tf.IfRegionOp | tf.WhileRegionOp, build: Builder) -> None:
        user = op if isinstance(op, tf.IfRegionOp) else terminator_of(op.cond.block)
        user.operands[0] = truth(op, FormulaBuilder(user).tensor(user.operands[0])).value


class ExpandCase(Legalization):
    """CaseRegion(i) {a}, {b}, {c}  =>  IfRegion(i == 0) {a}, { IfRegion(i == 1) {b}, {c} }"""

    ROOT = tf.CaseRegionOp

    def rewrite(self, op: tf.CaseRegionOp, build: Builder) -> None:
        if len(op.regions) == 1:
            raise Declined("it has only one branch")
        replace(op, _chain(build, op, [op.detach_region(region) for region in op.regions], 0))


def _chain(
    build: Builder, op: tf.CaseRegionOp, branches: list[Region], index: int
) -> Sequence[SSAValue]:
    otherwise = branches[-1]
    if index < len(branches) - 2:
        otherwise = Region(Block())
        inner = Builder(otherwise.block, op.location, dialect="tf")
        inner.insert(tf.YieldOp(*_chain(inner, op, branches, index + 1)))
    is_chosen = build(tf.EqualOp, op.branch_index, build.scalar(index))
    regions, is_stateless = [branches[index], otherwise], op.is_stateless
    choice = tf.IfRegionOp(
        is_chosen, type=op.result_types, regions=regions, is_stateless=is_stateless
    )
    return build.insert(choice).results


EXPAND_CONDITIONS = Step.of_patterns("expand-conditions", ExpandCase(), ExpandCondition())
