"""Turns the float ops between `dequantize` and `quantize` into LiteRT's integer kernels."""

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects.builtin import f32, i8, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined, Notice, remark
from conv_opt.dialects import tfl
from conv_opt.dialects.dynamic_range import DynamicQuantizeOp
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.constants import constant_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, rank_of, shape_of, with_element
from conv_opt.ir.walking import sole_user
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization import litert
from conv_opt.passes.targets.tflite.casts import has_casts, quantized
from conv_opt.passes.targets.tflite.layers import FILTER, channels_of
from conv_opt.passes.targets.tflite.stored_weights import (
    Stored,
    dequantized,
    quantized_constant,
    stored_behind,
    stored_in,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import (
    erase_if_dead,
    erase_unused,
    replace,
    replace_value,
    set_operand,
)
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_SELECTING = (
    tfl.BatchToSpaceNdOp, tfl.BroadcastToOp, tfl.ConcatenationOp, tfl.DepthToSpaceOp,
    tfl.ExpandDimsOp, tfl.GatherNdOp, tfl.GatherOp, tfl.MaxPool2DOp, tfl.MaximumOp, tfl.MinimumOp,
    tfl.MirrorPadOp, tfl.PackOp, tfl.PadOp, tfl.PadV2Op, tfl.ReduceMaxOp, tfl.ReduceMinOp,
    tfl.ReshapeOp, tfl.ResizeNearestNeighborOp, tfl.ReverseV2Op, tfl.SliceOp, tfl.SpaceToBatchNdOp,
    tfl.SpaceToDepthOp, tfl.SplitOp, tfl.SplitVOp, tfl.SqueezeOp, tfl.StridedSliceOp, tfl.TileOp,
    tfl.TransposeOp, tfl.UnpackOp,
)  # fmt: skip
"""Each element of their results is one of their operands', or zero. Rounding commutes with them."""
_QUERIES = (tfl.ArgMaxOp, tfl.ArgMinOp, tfl.ShapeOp)
_AVERAGING = (tfl.AveragePool2DOp, tfl.ResizeBilinearOp)
"""Their kernels need one type on both sides."""
_RESCALING = (
    tfl.AbsOp, tfl.ActivationOp, tfl.AddOp, tfl.BatchMatMulOp, tfl.EluOp, tfl.ExpOp, tfl.GeluOp,
    tfl.HardSwishOp, tfl.LeakyReluOp, tfl.MeanOp, tfl.MulOp, tfl.PReluOp, tfl.SquaredDifferenceOp,
    tfl.SubOp, tfl.SumOp,
)  # fmt: skip
_FIXED_RESULTS: dict[type[Operation], tuple[float, int]] = {
    tfl.LogisticOp: litert.FIXED_RESULTS["sigmoid"],
    tfl.LogSoftmaxOp: litert.FIXED_RESULTS["log_softmax"],
    tfl.SoftmaxOp: litert.FIXED_RESULTS["softmax"],
    tfl.TanhOp: litert.FIXED_RESULTS["tanh"],
}


def move_casts(function: FuncOp) -> None:
    """Brings the casts next to the ops that compute. No result changes."""
    apply_patterns(function, SinkDequantize(), MergeCasts())
    apply_patterns(function, MergeCasts(), HoistQuantize(), reverse=True, recursive=True)


def int8_type(value: SSAValue) -> UniformType | None:
    type = uniform_type(value)
    return type if type and type.storage_type == i8 and has_casts(type) else None


def int8_source(value: SSAValue) -> SSAValue | None:
    """The int8 tensor that `value` is dequantized from."""
    op = value.owner
    return op.input if isinstance(op, tfl.DequantizeOp) and int8_type(op.input) else None


def _floats(op: Operation) -> list[SSAValue]:
    return [value for value in op.operands if element_of(value) == f32]


def _is_selecting(op: object) -> bool:
    return isinstance(op, _SELECTING) and getattr(op, "fused_activation_function", "NONE") == "NONE"


def _retyped(
    build: Builder, op: Operation, operands: dict[SSAValue, SSAValue], type: UniformType
) -> Sequence[SSAValue]:
    """The op on these operands in place of its own, with `type` for its float results."""
    types = [with_element(t, type) if element_of(t) == f32 else t for t in op.result_types]
    new = op.create(
        operands=[operands.get(value, value) for value in op.operands],
        result_types=types,
        properties=dict(op.properties),
    )
    build.insert(new).location = op.location
    return new.results


class SinkDequantize(Pattern):
    """pad(dequantize(x))  =>  dequantize(pad(x))"""

    ROOT = (*_SELECTING, *_QUERIES)

    def rewrite(self, op: Operation, build: Builder) -> None:
        sources = {value: source for value in _floats(op) if (source := int8_source(value))}
        types = {type for source in sources.values() if (type := int8_type(source))}
        if len(types) != 1 or len(sources) < len(set(_floats(op))):
            return
        if isinstance(op, _QUERIES) or _is_selecting(op):
            results = _retyped(build, op, sources, types.pop())
            replace(op, [dequantized(build, x) if uniform_type(x) else x for x in results])
            erase_if_dead(sources)


class HoistQuantize(Pattern):
    """quantize(concatenation(x, y))  =>  concatenation(quantize(x), quantize(y))"""

    ROOT = tfl.QuantizeOp

    def rewrite(self, op: tfl.QuantizeOp, build: Builder) -> SSAValue | None:
        producer, type = op.input.owner, int8_type(op.result)
        if not isinstance(producer, TensorOp) or not _is_selecting(producer) or type is None:
            return None
        floats = _floats(producer)
        if len(producer.results) > 1 or sole_user(op.input) is not op or not floats:
            return None
        if not all(x.has_one_use() or int8_source(x) or constant_of(x) for x in floats):
            return None  # A small part of a large tensor is better quantized by itself.
        return _retyped(build, producer, {x: _rounded(build, x, type) for x in floats}, type)[0]


def _rounded(build: Builder, x: SSAValue, type: UniformType) -> SSAValue:
    if elements := constant_of(x):
        return quantized_constant(build, Stored(arrays.quantize(elements.array(), type), type))
    return quantized(build, x, type)


class MergeCasts(Pattern):
    """quantize(dequantize(x))  =>  x, or quantize(x) if its type is another"""

    ROOT = tfl.QuantizeOp

    def rewrite(self, op: tfl.QuantizeOp, build: Builder) -> SSAValue | None:
        if not isinstance(first := op.input.owner, tfl.DequantizeOp):
            return None
        if element_of(first.input) == element_of(op.result):
            return first.input
        source, type = (uniform_type(x) for x in (first.input, op.result))
        if source and type and _has_bytes(source) and _has_bytes(type):
            return quantized(build, first.input, type)
        return None


def _has_bytes(type: UniformType) -> bool:
    return has_casts(type) and str(type.storage_type) in ("i8", "ui8")


class UseIntegerKernel(Pattern):
    """quantize(add(dequantize(x), dequantize(y)))  =>  add(x, y)"""

    ROOT = tfl.QuantizeOp

    def rewrite(self, op: tfl.QuantizeOp, build: Builder) -> None:
        producer = op.input.owner
        if not isinstance(producer, tfl.BuiltinOp):
            return
        if not any(isinstance(x.owner, tfl.DequantizeOp) for x in producer.operands):
            return
        try:
            if (type := int8_type(op.result)) is None:
                raise Declined("stays in float: its result is not quantized to int8")
            if sole_user(op.input) is not op:
                raise Declined("stays in float: its result is also used before it is quantized")
            replace_value(op.result, _in_integers(build, producer, type))
        except Declined as reason:
            is_layer = _is_meant_for_integers(producer)
            remark(producer, Notice(reason) if is_layer else str(reason))
            erase_unused(build.inserted)


def _is_meant_for_integers(op: Operation) -> bool:
    """A layer with a float input only stores its weights in int8."""
    if not isinstance(op, tfl.LayerOp) or not stored_behind(op.operands[FILTER]):
        return False
    return isinstance(op.operands[op.MAIN].owner, tfl.DequantizeOp)


def _in_integers(build: Builder, op: tfl.BuiltinOp, type: UniformType) -> SSAValue:
    if isinstance(op, tfl.ConvolutionOp | tfl.FullyConnectedOp):
        return _retyped(build, op, _layer_operands(build, op, type), type)[0]
    if isinstance(op, _AVERAGING):
        source = _required_source(op.operands[0])
        own = int8_type(source) or type
        result = _retyped(build, op, {op.operands[0]: source}, own)[0]
        return result if own == type else quantized(build, result, type)
    if fixed := _FIXED_RESULTS.get(op.__class__):
        if fixed != (*type.scales, *type.zero_points):
            raise Declined("stays in float: LiteRT's int8 kernel has another scale for its result")
    elif not isinstance(op, _RESCALING) or (rank_of(op.result) or 0) > _max_rank(op):
        raise Declined("stays in float: LiteRT has no int8 kernel for it")
    operands = {
        x: _small_constant(build, op, x, type) if constant_of(x) else _required_source(x)
        for x in _floats(op)
    }
    if (
        not fixed
        and _rescaling(op, [operands[x] for x in _floats(op)], type) >= litert.MAX_RESCALING
    ):
        raise Declined("stays in float: its scales are too far apart for LiteRT's kernel")
    return _retyped(build, op, operands, type)[0]


def _rescaling(op: Operation, operands: Sequence[SSAValue], result: UniformType) -> float:
    """How many steps of the result one of the kernel's makes. Too many overflow in silence."""
    scales = [(int8_type(x) or result).scales[0] for x in operands]
    if isinstance(op, tfl.MulOp | tfl.BatchMatMulOp):
        step = prod(scales)
    elif isinstance(op, tfl.SquaredDifferenceOp):
        step = max(scales) ** 2
    else:
        step = max(scales) * (2 if isinstance(op, tfl.HardSwishOp) else 1)
    return step / result.scales[0]


def _max_rank(op: Operation) -> int:
    return 4 if isinstance(op, tfl.SquaredDifferenceOp | tfl.PReluOp) else 6


def _required_source(value: SSAValue) -> SSAValue:
    if (source := int8_source(value)) is None:
        raise Declined("stays in float: an operand is not int8 with one scale")
    return source


def _small_constant(build: Builder, op: Operation, x: SSAValue, result: UniformType) -> SSAValue:
    """A float operand in int8, if that moves the result by one step at most."""
    elements, others = constant_of(x), [value for value in _floats(op) if value is not x]
    if not (elements and others and isinstance(op, tfl.ArithmeticOp | tfl.PReluOp)):
        raise Declined("stays in float: its constant is not quantized")
    values, other = elements.array(), int8_type(_required_source(others[0]))
    if not np.isfinite(values).all() or other is None:
        raise Declined("stays in float: its constant is not finite")
    type = arrays.asymmetric(float(values.min(initial=0)), float(values.max(initial=0)))
    integers = arrays.quantize(values, type)
    error = float(np.abs(arrays.dequantize(integers, type) - values).max(initial=0))
    if not isinstance(op, tfl.AddOp | tfl.SubOp):
        error *= other.scales[0] * (128 + abs(other.zero_points[0]))
    if error > result.scales[0]:
        raise Declined("stays in float: its constant needs more than 8 bits")
    return quantized_constant(build, Stored(integers, type))


def _int8_filter(layer: tfl.LayerOp) -> tuple[SSAValue, Array]:
    """With a scale for each output channel."""
    op, stored = layer.operands[FILTER].owner, stored_behind(layer.operands[FILTER])
    if stored is None or not isinstance(op, tfl.DequantizeOp):
        raise Declined("stays in float: its weights are not quantized constants")
    type = stored.type
    follows = type.granularity == "tensor" or type.axis == layer.CHANNEL_AXIS
    if type.storage_type != i8 or any(type.zero_points) or not follows:
        raise Declined("stays in float: its weights are not symmetric int8 per output channel")
    return op.input, np.broadcast_to(type.scales, channels_of(layer) or 0)


def _layer_operands(
    build: Builder, layer: tfl.LayerOp, result: UniformType
) -> dict[SSAValue, SSAValue]:
    image, bias = layer.operands[layer.MAIN], layer.operands[-1]
    source, (filter, scales) = _required_source(image), _int8_filter(layer)
    steps = scales * (int8_type(source) or result).scales[0]
    if steps.max() / result.scales[0] >= litert.MAX_RESCALING or steps.min() < 2.0**-126:
        raise Declined("stays in float: its scales are too far apart for LiteRT's kernel")
    operands = {image: source, layer.operands[FILTER]: filter}
    if not tfl.is_absent(bias):
        per_axis = (uniform_type(filter) or result).axis is not None
        type = UniformType.of(
            steps if per_axis else steps[0], axis=0 if per_axis else None, storage=i32
        )
        operands[bias] = quantized_constant(build, Stored(_bias_steps(bias, steps), type))
    return operands


def _bias_steps(bias: SSAValue, steps: Array) -> Array:
    """The bias in the units of the layer's sums."""
    if stored := stored_behind(bias):
        type = stored.type
        if not any(type.zero_points) and np.allclose(type.scales, steps, rtol=1e-6, atol=0):
            return stored.integers
        values = arrays.dequantize(*stored)
    elif elements := constant_of(bias):
        values = elements.array()
    else:
        raise Declined("stays in float: its bias is not a constant")
    integers = np.rint(values / steps)
    if not (np.abs(integers) < 2**31).all():
        raise Declined("stays in float: its bias does not fit 32 bits")
    return integers


class PadWithZeroPoint(Pattern):
    """padv2(x, the zero point)  =>  pad(x), which XNNPACK takes

    After a ReLU, that is what the minus infinity before a maximum is rounded to.
    """

    ROOT = tfl.PadV2Op

    def rewrite(self, op: TensorOp, build: Builder) -> SSAValue | None:
        stored = stored_in(op.operands[2])
        if stored and not arrays.dequantize(*stored).any():
            return build(tfl.PadOp, *op.operands[:2], type=op.result.type)
        return None


class RescaleBeforeRelu6(Pattern):
    """relu6(x)  =>  relu6(relu(x)), or relu(x) if the result's type ends at 6

    The RELU6 of LiteRT for Microcontrollers ignores its result's scale, and its RELU does not.
    """

    ROOT = tfl.Relu6Op

    def rewrite(self, op: tfl.Relu6Op, build: Builder) -> SSAValue | None:
        x, type = op.operands[0], uniform_type(op.result)
        if type is None or element_of(x) == type:
            return None
        rescaled = build(tfl.ReluOp, x, type=op.result.type)
        if arrays.quantize(np.array(6, np.float32), type).item() == type.storage_range[1]:
            return rescaled
        return build(tfl.Relu6Op, rescaled, type=op.result.type)


class UseHybridKernel(Pattern):
    """conv_2d(dynamic_quantize(x), dequantize(w))  =>  conv_2d(x, w), which quantizes x itself"""

    ROOT = (tfl.ConvolutionOp, tfl.FullyConnectedOp)

    def rewrite(self, op: tfl.LayerOp, build: Builder) -> None:
        user, index = op, op.MAIN
        while _keeps_ranges(before := user.operands[index].owner):
            user, index = cast(Operation, before), 0
        if not isinstance(rounding := user.operands[index].owner, DynamicQuantizeOp):
            return
        set_operand(op, FILTER, _int8_filter(op)[0])
        set_operand(user, index, rounding.input)
        if isinstance(op, tfl.FullyConnectedOp):
            op.asymmetric_quantize_inputs = True


def _keeps_ranges(op: object) -> bool:
    """Of each sample. Zeros are within any range already."""
    if not isinstance(op, tfl.PadOp | tfl.ReshapeOp) or not op.result.has_one_use():
        return False
    return (shape_of(op.operands[0]) or ())[:1] == (shape_of(op.result) or ())[:1]
