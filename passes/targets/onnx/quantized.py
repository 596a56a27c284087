"""The casts of a quantized module, as the pairs that ONNX Runtime fuses into integer kernels.

On x86 without VNNI, its kernel for signed weights adds two products in 16 bits, which saturate
unless the weights have 7 bits. So those of 8 bits are unsigned, which is slower. Activations are
unsigned too, as it would make them anyway.
"""

from typing import Any, cast

from xdsl.dialects.builtin import f16, f32, i8, i32
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined, remark
from conv_opt.dialects import tf
from conv_opt.dialects.dynamic_range import DynamicQuantizeOp
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import UI8, UniformType, arrays, full_range
from conv_opt.dialects.quant.casts import (
    Dequantize,
    Quantize,
    StorageCast,
    stored_constant,
    uniform_type,
)
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import element_of
from conv_opt.lazy import Array, np
from conv_opt.passes.general import qdq
from conv_opt.passes.targets import rounding
from conv_opt.passes.targets.onnx.arithmetic import converted
from conv_opt.passes.targets.onnx.nodes import node
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_MAX_SIGNED_WEIGHT = 64
"""Two products of it with 255 still fit 16 bits."""

_MIN_HALVED = 1024
"""Smaller constants may be ones that a runtime's rewrites must know, and save little."""


def has_casts(type: UniformType) -> bool:
    """Whether QuantizeLinear and DequantizeLinear take tensors of this type."""
    is_byte = type.storage_type in (i8, UI8)
    return is_byte and type.granularity != "block" and type.expressed_type == f32


def _cast(kind: str, x: Tensor, type: UniformType, element: Attribute) -> Tensor:
    shape, settings = ((), {}) if type.axis is None else ((-1,), {"axis": type.axis})
    scales = x.build.tensor(np.reshape(type.scales, shape), f32)
    points = x.build.tensor(np.reshape(type.zero_points, shape), type.storage_type)
    return node(kind, x, scales, points, shape=x.dims, element=element, **cast(Any, settings))


def _quantized(x: Tensor, type: UniformType, element: Attribute) -> Tensor:
    if uniform_type(x.value):
        x = x.of(qdq.dequantize(x.build, x.value))
    if not has_casts(type):
        raise Declined("ONNX has no such quantized type")
    if type.storage_range != full_range(type.storage_type):
        x = rounding.clamped(x, type)
    return _cast("QuantizeLinear", x, type, element)


@RULES.of(Quantize)
def quantize(op: Quantize, x: Tensor) -> Tensor:
    type = cast(UniformType, element_of(op.result))
    if type.storage_type != i8 or not has_casts(type):
        return _quantized(x, type, type)
    return converted(_other_sign(_quantized(x, type.with_storage(UI8), UI8)), type)


def _other_sign(bits: Tensor) -> Tensor:
    """Between the bits of a signed level and those of the unsigned one, which is 128 higher."""
    return bits.apply(tf.BitwiseXorOp, 128)


@RULES.of(Dequantize)
def dequantize(op: Dequantize, x: Tensor) -> Tensor:
    """dcast(qcast(x) : i8)  =>  DequantizeLinear(QuantizeLinear(x) : ui8)"""
    type, first = cast(UniformType, x.element), x.value.owner
    if (stored := stored_constant(x.value)) is not None:
        return _constant(x, stored, type)
    if not has_casts(type):
        raise Declined("ONNX has no such quantized type")
    if isinstance(first, Quantize):
        x = _quantized(x.of(first.operands[0]), type := type.with_storage(UI8), UI8)
    elif type.storage_type == i8:
        x, type = _other_sign(converted(x, UI8)), type.with_storage(UI8)
    return _cast("DequantizeLinear", x, type, f32)


def _constant(x: Tensor, stored: Array, type: UniformType) -> Tensor:
    is_bias = type.storage_type == i32 and not any(type.zero_points) and type.expressed_type == f32
    if has_casts(type):
        stored, type = stored.astype(np.int16) + 128 * type.is_signed, type.with_storage(UI8)
    elif not is_bias or type.granularity == "block":
        return x.build.tensor(arrays.dequantize(stored, type), type.expressed_type)
    return _cast("DequantizeLinear", x.build.tensor(stored, type.storage_type), type, f32)


def weights(x: Tensor, is_depthwise: bool = False) -> Tensor:
    """Transpose(dcast(constant))  =>  DequantizeLinear(the transposed constant)

    They stay signed, which is faster, where no kernel can saturate. That for a depthwise layer
    with one output per channel never does.
    """
    if (steps := qdq.steps_behind(x.value)) is None or x.element != f32 or not steps.counts.size:
        return x
    varying = [axis for axis in x.axes if np.diff(steps.scales, axis=axis).any()]
    low, high = int(steps.counts.min()), int(steps.counts.max())
    if len(varying) > 1 or max(high, 0) - min(low, 0) > 255:
        return x
    is_byte = low >= -128 and high < 128
    is_signed = is_byte and (is_depthwise or max(-low, high) <= _MAX_SIGNED_WEIGHT)
    point = 0 if is_signed else 128 if is_byte else max(-low, 0)
    scales = steps.scales[tuple(slice(None) if axis in varying else 0 for axis in x.axes)]
    storage = i8 if is_signed else UI8
    type = UniformType.of(scales, point, axis=next(iter(varying), None), storage=storage)
    return _cast("DequantizeLinear", x.build.tensor(steps.counts + point, storage), type, f32)


@RULES.of(StorageCast)
def same_bits(op: StorageCast, x: Tensor) -> Tensor:
    return converted(x, element_of(op.result))


@RULES.of(DynamicQuantizeOp)
def drop_dynamic_range(op: Operation, x: Tensor) -> Tensor:
    for use in op.results[0].uses:
        remark(use.operation, "stays in float: ONNX cannot quantize each sample at run time")
    return x


class StoreHalves(Pattern):
    """f32 Const  =>  Cast(f16 Const), for weights that f16 holds exactly, as after mode=float16"""

    ROOT = tf.ConstOp

    def rewrite(self, op: tf.ConstOp, build: Builder) -> SSAValue | None:
        elements = constant_of(op.result) if element_of(op.result) == f32 else None
        if elements is None or elements.stored_count < _MIN_HALVED:
            return None
        with np.errstate(over="ignore"):
            values = elements.array()
            if any((part.astype(np.float16) != part).any() for part in (values.flat[:64], values)):
                return None
        return converted(FormulaBuilder(op).tensor(values, f16), f32).value
