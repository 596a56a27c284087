"""Branches and loops, with functions or with regions as their bodies."""

from collections.abc import Sequence
from typing import TypeGuard

from xdsl.dialects.builtin import ArrayAttr, SymbolRefAttr, i1
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    operand_def,
    region_def,
    traits_def,
    var_operand_def,
    var_region_def,
    var_result_def,
)
from xdsl.traits import IsTerminator, Pure, RecursiveMemoryEffect

from conv_opt.dialects.tf.base import SingleResultOp, TFOp
from conv_opt.ir import properties
from conv_opt.ir.constraints import TENSOR, one_of
from conv_opt.ir.control_flow import BranchInterface, ControlFlowInterface, LoopInterface
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import rank_of, tensor_type
from conv_opt.lazy import Array
from conv_opt.rewrite.pattern import CanonicalizedBy


def is_true(condition: Array) -> bool:
    """A scalar is true if it is not zero, and any other tensor if it has elements."""
    return bool(condition.item()) if condition.ndim == 0 else condition.size > 0


def _function_names(op: Operation, *keys: str) -> list[str]:
    """TensorFlow does not declare the stateless ops, so theirs are plain attributes."""
    names: list[str] = []
    for key in keys:
        found = op.get_attr_or_prop(key)
        entries = properties.expect(found, ArrayAttr).data if _is_list(found) else [found]
        for entry in entries:
            symbol = getattr(entry, "function", entry)  # Of a #tf_type.func
            require(isinstance(symbol, SymbolRefAttr), f"requires attribute '{key}'")
            assert isinstance(symbol, SymbolRefAttr)
            names.append(symbol.string_value())
    return names


def _is_list(attribute: Attribute | None) -> TypeGuard[Attribute]:
    return attribute is not None and attribute.name == ArrayAttr.name


class ControlFlowOp(TFOp, ControlFlowInterface):
    outputs = var_result_def(TENSOR)

    def infer(self) -> Sequence[Attribute]:
        return self.result_types

    def check(self) -> None:
        require(self.bodies(), "needs at least one branch")
        for region in self.regions:
            last = region.block.last_op if len(region.blocks) == 1 else None
            require(isinstance(last, YieldOp), "expects regions of one block that end in tf.Yield")


@define_op
class YieldOp(TFOp):
    name = "tf.Yield"
    traits = traits_def(IsTerminator(), Pure())
    values = var_operand_def()

    def infer(self) -> Sequence[Attribute]:
        return []


_REGION_TRAITS = (RecursiveMemoryEffect(), CanonicalizedBy("conv_opt.rewrite.control_flow"))


class TwoWayOp(ControlFlowOp, BranchInterface):
    """Each op declares `cond` itself, as IRDL puts inherited operands last."""

    def choose(self, selector: Array) -> int:
        return 0 if is_true(selector) else 1


@define_op
class StatelessIfOp(TwoWayOp):
    name = "tf.StatelessIf"
    cond = operand_def(TENSOR)
    inputs = var_operand_def(TENSOR)

    def bodies(self) -> Sequence[str]:
        return _function_names(self, "then_branch", "else_branch")


@define_op
class IfOp(TwoWayOp):
    name = "tf.If"
    cond = operand_def(TENSOR)
    inputs = var_operand_def(TENSOR)
    then_branch = properties.symbol()
    else_branch = properties.symbol()
    is_stateless = properties.boolean(False)

    def bodies(self) -> Sequence[str]:
        return self.then_branch, self.else_branch


@define_op
class IfRegionOp(TwoWayOp):
    name = "tf.IfRegion"
    traits = traits_def(*_REGION_TRAITS)
    cond = operand_def(TENSOR)
    then_branch = region_def()
    else_branch = region_def()
    is_stateless = properties.boolean(False)
    _then_func_name = properties.string("")
    _else_func_name = properties.string("")


class ManyWayOp(ControlFlowOp, BranchInterface):
    """An index that is out of range chooses the last branch."""

    def check(self) -> None:
        super().check()
        require(rank_of(self.operands[0]) in (0, None), "expects 'branch_index' to be a scalar")

    def choose(self, selector: Array) -> int:
        index, count = int(selector.item()), len(self.bodies())
        return index if 0 <= index < count else count - 1


@define_op
class StatelessCaseOp(ManyWayOp):
    name = "tf.StatelessCase"
    branch_index = operand_def(one_of("i32"))
    inputs = var_operand_def(TENSOR)

    def bodies(self) -> Sequence[str]:
        return _function_names(self, "branches")


@define_op
class CaseOp(ManyWayOp):
    name = "tf.Case"
    branch_index = operand_def(one_of("i32"))
    inputs = var_operand_def(TENSOR)
    branches = properties.attribute()
    is_stateless = properties.boolean(False)

    def bodies(self) -> Sequence[str]:
        return _function_names(self, "branches")


@define_op
class CaseRegionOp(ManyWayOp):
    name = "tf.CaseRegion"
    traits = traits_def(*_REGION_TRAITS)
    branch_index = operand_def(one_of("i32"))
    branches = var_region_def()
    is_stateless = properties.boolean(False)


class LoopOp(ControlFlowOp, LoopInterface):
    inputs = var_operand_def(TENSOR)

    def holds(self, condition: Array) -> bool:
        return is_true(condition)

    def may_change_shapes(self) -> bool:
        return self.get_attr_or_prop("shape_invariant") is not None


@define_op
class StatelessWhileOp(LoopOp):
    name = "tf.StatelessWhile"

    def bodies(self) -> Sequence[str]:
        return _function_names(self, "cond", "body")


@define_op
class WhileOp(LoopOp):
    name = "tf.While"
    cond = properties.symbol()
    body = properties.symbol()
    is_stateless = properties.boolean(False)
    parallel_iterations = properties.integer(10)
    shape_invariant = properties.attribute(None)

    def bodies(self) -> Sequence[str]:
        return self.cond, self.body


@define_op
class WhileRegionOp(LoopOp):
    """After its verdict, the condition may yield the values that the loop goes on with."""

    name = "tf.WhileRegion"
    traits = traits_def(*_REGION_TRAITS)
    cond = region_def()
    body = region_def()
    is_stateless = properties.boolean(False)
    parallel_iterations = properties.integer(10)
    shape_invariant = properties.attribute(None)


@define_op
class ToBoolOp(SingleResultOp):
    name = "tf.ToBool"
    input = operand_def(TENSOR)

    def infer(self) -> Sequence[Attribute]:
        return [tensor_type((), i1)]

    def evaluate(self, input: Array) -> bool:
        return is_true(input)
