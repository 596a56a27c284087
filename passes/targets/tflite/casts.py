"""Lowers the casts of a quantized module."""

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined, remark
from conv_opt.dialects import tfl
from conv_opt.dialects.dynamic_range import DynamicQuantizeOp
from conv_opt.dialects.quant import UniformType, arrays, full_range
from conv_opt.dialects.quant.casts import Dequantize, QuantizationCast, Quantize, uniform_type
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import DenseAttr
from conv_opt.ir.tensors import element_of, with_element
from conv_opt.passes.general import qdq
from conv_opt.passes.targets import rounding
from conv_opt.passes.targets.tflite.stored_weights import (
    dequantized,
    quantized_constant,
    stored_behind,
    stored_in,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Legalization, Pattern


def has_casts(type: UniformType) -> bool:
    """Whether LiteRT's QUANTIZE and DEQUANTIZE take tensors of this type."""
    storage = str(type.storage_type)
    is_known = storage in ("i8", "ui8") or (storage == "i16" and not any(type.zero_points))
    return is_known and type.granularity == "tensor" and type.expressed_type == f32


def quantized(build: Builder, x: SSAValue, type: UniformType) -> SSAValue:
    result = with_element(x, type)
    return build(tfl.QuantizeOp, x, type=result, qtype=result)


class WidenRange(Pattern):
    """dcast(qcast(x))  =>  dcast(qcast(clip(x))), as QUANTIZE fills its integers' whole range"""

    ROOT = Dequantize

    def rewrite(self, op: Dequantize, build: Builder) -> SSAValue | None:
        if not (found := rounding.rounding_in(op)):
            return None
        x, type = found
        if not has_casts(type) or type.storage_range == full_range(type.storage_type):
            return None
        wide = UniformType.of(type.scales[0], type.zero_points[0], storage=type.storage_type)
        return qdq.round_to(x.build, rounding.clamped(x, type).value, wide)


class LowerCast(Legalization):
    """qcast(x)  =>  quantize(x)       scast(Const)  =>  pseudo_qconst"""

    ROOT = QuantizationCast
    DIALECT = "tf"

    def rewrite(self, op: QuantizationCast, build: Builder) -> SSAValue | None:
        x = op.operands[0]
        if stored := stored_in(op.result):
            return quantized_constant(build, stored)
        if isinstance(op, tfl.BuiltinOp):
            return None
        if isinstance(op, Dequantize) and stored_in(x):
            return dequantized(build, x)
        if not isinstance(op, Quantize | Dequantize):
            return build(tfl.BitcastOp, x, type=op.result.type)
        type = uniform_type(x if isinstance(op, Dequantize) else op.result)
        if type is None or not has_casts(type):
            raise Declined("LiteRT has no such quantized type")
        if isinstance(op, Dequantize):
            return dequantized(build, x)
        if type.storage_range != full_range(type.storage_type):
            raise Declined("LiteRT cannot quantize to a part of its integers' range")
        return quantized(build, x, type)


class FoldDequantize(Pattern):
    """dequantize(constant)  =>  Const, where LiteRT cannot do that, as for an i32 bias"""

    ROOT = tfl.DequantizeOp
    DIALECT = "tf"

    def rewrite(self, op: tfl.DequantizeOp, build: Builder) -> SSAValue | None:
        if not (stored := stored_behind(op.result)):
            return None
        type = stored.type
        if has_casts(type) or (str(type.storage_type) == "i8" and type.granularity == "axis"):
            return None
        return build.array(arrays.dequantize(*stored), element_of(op.result))


class DropDynamicQuantize(Pattern):
    """dynamic_quantize(x)  =>  x, where no layer has taken it in"""

    ROOT = DynamicQuantizeOp

    def rewrite(self, op: DynamicQuantizeOp, build: Builder) -> SSAValue:
        for use in op.result.uses:
            remark(use.operation, "stays in float: LiteRT cannot quantize its input at run time")
        return op.input


class LowerConstant(Pattern):
    """tf.Const    =>    pseudo_const"""

    def looks_at(self, op_class: type[Operation]) -> bool:
        return op_class.name in ("tf.Const", "arith.constant")

    def rewrite(self, op: Operation, build: Builder) -> SSAValue | None:
        if stored := stored_in(op.results[0]):
            return quantized_constant(build, stored)
        if (elements := constant_of(op.results[0])) is None:
            return None
        return build(tfl.PseudoConstOp, value=DenseAttr(elements))
