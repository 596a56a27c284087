"""Weights in f16 stay so in the file. LiteRT widens them once, when it loads the model."""

from xdsl.dialects.builtin import f16, f32
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tfl
from conv_opt.ir.constants import constant_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, shape_of, with_element
from conv_opt.lazy import Array
from conv_opt.passes.general.precision import CASTS
from conv_opt.passes.targets.tflite.stored_weights import RearrangeStored
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern


def _halves_in(value: SSAValue) -> Array | None:
    elements = constant_of(value) if element_of(value) == f16 else None
    return elements and elements.array()


def _widened(build: Builder, halves: SSAValue) -> SSAValue:
    return build(tfl.DequantizeOp, halves, type=with_element(halves, f32))


class KeepHalfWeights(Pattern):
    """Cast(f16 Const)  =>  dequantize(f16 Const), which is not folded

    Numbers and vectors are left to be folded, as many rules must know their values.
    """

    def looks_at(self, op_class: type[Operation]) -> bool:
        return op_class.name in CASTS

    def rewrite(self, op: TensorOp, build: Builder) -> SSAValue | None:
        x = op.operands[0]
        if element_of(x) != f16 or not constant_of(x) or op.result.type != with_element(x, f32):
            return None
        is_matrix = sum(size != 1 for size in shape_of(x) or ()) > 1
        return _widened(build, x) if is_matrix else None


class RearrangeHalves(Pattern):
    """Transpose(dequantize(f16 Const))  =>  dequantize(the transposed Const)"""

    ROOT = RearrangeStored.ROOT
    DIALECT = "tf"

    def rewrite(self, op: TensorOp, build: Builder) -> SSAValue | None:
        if not isinstance(cast := op.operands[0].owner, tfl.DequantizeOp):
            return None
        settings = [elements.array() for v in op.operands[1:] if (elements := constant_of(v))]
        if len(settings) < len(op.operands) - 1 or (halves := _halves_in(cast.input)) is None:
            return None
        op.infer()
        return _widened(build, build.array(op.evaluate(halves, *settings), f16))
