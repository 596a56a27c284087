"""Branches and loops. Their regions may use outer values, which a file passes as arguments."""

from collections.abc import Sequence

from xdsl.ir import Attribute
from xdsl.irdl import operand_def, region_def, traits_def, var_operand_def, var_result_def
from xdsl.traits import IsTerminator, Pure, RecursiveMemoryEffect

from conv_opt.ir import properties
from conv_opt.ir.constraints import BOOL, TENSOR
from conv_opt.ir.control_flow import BranchInterface, ControlFlowInterface, LoopInterface
from conv_opt.ir.op import TensorOp, define_op
from conv_opt.ir.shapes import require
from conv_opt.lazy import Array


@define_op
class YieldOp(TensorOp):
    name = "tfl.yield"
    traits = traits_def(IsTerminator(), Pure())
    values = var_operand_def()

    def infer(self) -> Sequence[Attribute]:
        return []


class ControlFlowOp(TensorOp, ControlFlowInterface):
    traits = traits_def(RecursiveMemoryEffect())
    outputs = var_result_def(TENSOR)

    def infer(self) -> Sequence[Attribute]:
        return self.result_types

    def check(self) -> None:
        for region in self.regions:
            last = region.block.last_op if len(region.blocks) == 1 else None
            require(isinstance(last, YieldOp), "expects regions of one block that end in tfl.yield")


@define_op
class IfOp(ControlFlowOp, BranchInterface):
    name = "tfl.if"
    cond = operand_def(BOOL)
    then_region = region_def()
    else_region = region_def()

    def choose(self, selector: Array) -> int:
        return 0 if selector.item() else 1


@define_op
class WhileOp(ControlFlowOp, LoopInterface):
    name = "tfl.while"
    inputs = var_operand_def(TENSOR)
    cond = region_def()
    body = region_def()
    is_stateless = properties.boolean(False)

    def may_change_shapes(self) -> bool:
        return True
