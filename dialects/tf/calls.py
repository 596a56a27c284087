"""Calls."""

from collections.abc import Sequence, Set

from xdsl.ir import Attribute, Operation
from xdsl.irdl import traits_def, var_operand_def, var_result_def
from xdsl.traits import EffectInstance, MemoryEffect

from conv_opt.dialects.tf.base import PureTFOp, TFOp
from conv_opt.ir import properties
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.effects import is_resource
from conv_opt.ir.op import CallOp, define_op
from conv_opt.lazy import Array


class FunctionCallOp(CallOp, TFOp):
    """Its types need only be compatible with the function's, not equal."""

    args = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)
    f = properties.symbol()
    arg_attrs = properties.attribute(None)
    res_attrs = properties.attribute(None)

    def callee_name(self) -> str:
        return self.f


class _PureWithoutVariables(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> Set[EffectInstance] | None:
        return None if any(map(is_resource, op.operands)) else frozenset()


@define_op
class PartitionedCallOp(FunctionCallOp):
    """TensorFlow emits it only for functions without side effects."""

    name = "tf.PartitionedCall"
    traits = traits_def(_PureWithoutVariables())
    config = properties.string("")
    config_proto = properties.string("")
    executor_type = properties.string("")


@define_op
class StatefulPartitionedCallOp(FunctionCallOp):
    name = "tf.StatefulPartitionedCall"
    config = properties.string()
    config_proto = properties.string()
    executor_type = properties.string()


@define_op
class LegacyCallOp(FunctionCallOp):
    """What a graph's node becomes whose op is the name of a function."""

    name = "tf.LegacyCall"
    _disable_call_shape_inference = properties.boolean(False)


@define_op
class NoOp(PureTFOp):
    name = "tf.NoOp"

    def infer(self) -> Sequence[Attribute]:
        return []

    def evaluate(self) -> list[Array]:
        return []
