"""StableHLO's quantized ops, in the form that `passes.general.qdq` describes."""

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.quant.casts import (
    Dequantize,
    QuantizationCast,
    uniform_type,
)
from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.dense import elements_of
from conv_opt.ir.interfaces import BroadcastInterface
from conv_opt.ir.op import PureOp
from conv_opt.ir.tensors import dtype_of, with_element
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general import qdq
from conv_opt.passes.raising.hlo.rules import Rule, kind_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value, restore, retype, set_operand
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()


@RULES.of("constant")
def _constant(op: Operation, build: Builder) -> SSAValue:
    value, type = op.properties["value"], op.results[0].type
    if uniform_type(type) is None:
        return build(tf.ConstOp, value=value, type=type)
    if (stored := elements_of(value)) is None:
        raise Declined("is a quantized constant whose value is elided")
    return build.factory.quantized_constant(build, stored, type)


@RULES.of("uniform_quantize")
def _quantize(op: Operation, build: Builder) -> SSAValue:
    x = op.operands[0]
    x = qdq.dequantize(build, x) if uniform_type(x) else x
    return build.factory.quantize(build, x, op.results[0].type)


@RULES.of("uniform_dequantize")
def _dequantize(op: Operation, build: Builder) -> SSAValue:
    return build.factory.dequantize(build, op.operands[0], op.results[0].type)


class ComputeInFloats(Pattern):
    """op(q) on quantized types    =>    uniform_quantize(op(uniform_dequantize(q)))

    That is how StableHLO defines such ops. A sum in 32 bits, or a broadcast, is not rounded again.
    """

    ROOT = PureOp

    def __init__(self) -> None:
        self._exact: dict[SSAValue, SSAValue] = {}
        """The floats behind each quantized value that holds them without loss."""

    def rewrite(self, op: PureOp, build: Builder) -> None:
        if not kind_of(op) or is_constant(op) or not any(map(uniform_type, _values_of(op))):
            return
        if isinstance(op, QuantizationCast):
            if exact := self._exact.get(op.operands[0]):
                self._bypass(op, exact)
            return
        if isinstance(op, ControlFlowInterface) or kind_of(op) in ("bitcast_convert", "convert"):
            return
        for index, x in enumerate(op.operands):
            if uniform_type(x):
                set_operand(op, index, self._exact.get(x) or qdq.dequantize(build, x))
        arguments = [arg for region in op.regions for arg in region.block.args]
        for value in (*arguments, *(value for inner in all_ops(op) for value in inner.results)):
            if type := uniform_type(value):
                retype(value, with_element(value, type.expressed_type))
        after = Builder.after(op)
        for index, result in enumerate(op.results):
            if type := uniform_type(result):
                floats = with_element(result, type.expressed_type)
                rounded = restore(
                    result, floats, lambda x, old: after.factory.quantize(after, x, old)
                )
                if dtype_of(rounded).itemsize >= 4 or isinstance(op, BroadcastInterface):
                    self._exact[rounded] = op.results[index]

    def _bypass(self, op: QuantizationCast, floats: SSAValue) -> None:
        if isinstance(op, Dequantize):
            replace_value(op.result, floats)
        else:
            set_operand(op, 0, floats)


def _values_of(op: Operation) -> list[SSAValue]:
    return [*op.operands, *op.results]
