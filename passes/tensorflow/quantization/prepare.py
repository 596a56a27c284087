"""-quant-prepare-quantize and its variant for weights alone: they choose each value's type."""

from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import IntegerType, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects import tf
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import stored_constant, uniform_type
from conv_opt.dialects.quantization import DequantizeCastOp, QuantizeCastOp, StatisticsOp
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements, elements_of
from conv_opt.ir.tensors import element_of, is_float, with_element
from conv_opt.ir.walking import ops_of
from conv_opt.lazy import Array, np
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general import qdq
from conv_opt.passes.tensorflow.quantization import pairs, ranges
from conv_opt.passes.tensorflow.quantization.constants import fold_constants, use_arith_constants
from conv_opt.passes.tensorflow.quantization.spec import (
    PER_CHANNEL_HELP,
    SAME_SCALE,
    Spec,
    is_quantizable,
    spec_of,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace, retype, set_operand

_MIN_WEIGHTS = 1024


@dataclass(frozen=True)
class PrepareQuantize(FunctionPass):
    """Turn statistics into a qcast and a dcast, and add those for weights and biases."""

    name = "quant-prepare-quantize"
    LOSSY: ClassVar = True

    post_training_quantize: bool = option(
        False, "Ignore the statistics of results that can keep their operand's type"
    )
    enable_per_channel_quantization: bool = option(False, PER_CHANNEL_HELP)

    def apply_to_function(self, function: FuncOp) -> None:
        fold_constants(function)
        type_activations(function, self.post_training_quantize)
        WeightTypes(self.enable_per_channel_quantization).add_with_biases(function)
        use_arith_constants(function)


@dataclass(frozen=True)
class PrepareQuantizeDRQ(FunctionPass):
    """Put a qcast and a dcast on constant weights of at least 1,024 elements."""

    name = "quant-prepare-quantize-drq"
    LOSSY: ClassVar = True

    enable_per_channel_quantization: bool = option(False, PER_CHANNEL_HELP)

    def apply_to_function(self, function: FuncOp) -> None:
        drop_statistics(function)
        fold_constants(function)
        WeightTypes(self.enable_per_channel_quantization).add_alone(function, _MIN_WEIGHTS)
        use_arith_constants(function)


def drop_statistics(function: FuncOp) -> None:
    for op in ops_of(function):
        if isinstance(op, StatisticsOp):
            replace(op, [Builder(op, dialect="tf").as_type(op.arg, op.result.type)])


def type_activations(function: FuncOp, overrules_statistics: bool) -> None:
    ops = ops_of(function)
    for op in ops:
        with declining(op):
            if isinstance(op, StatisticsOp):
                _use_statistics(op)
            elif isinstance(op, QuantizeCastOp):
                _make_signed(op)
    movers = [op for op in ops if isinstance(op, SAME_SCALE) and is_float(op.results[0])]
    for op in movers:
        _type_result(op, overrules_statistics)
    for op in reversed(movers):
        _type_operands(op)


def _use_statistics(op: StatisticsOp) -> None:
    if element_of(op.arg) != f32 or not (ends := elements_of(op.layerStats)):
        raise Declined("not quantized: it is not f32, or its range is elided")
    type = ranges.activation_type(*ends.values())
    replace(op, [retype(pairs.propose(op.arg, type, op), op.result.type)])


def _make_signed(op: QuantizeCastOp) -> None:
    """Moves u8 levels to i8, where nothing looks at the stored integers."""
    type = uniform_type(op.result)
    if not type or type.is_signed or not isinstance(type.storage_type, IntegerType):
        return
    private = all(isinstance(use.operation, DequantizeCastOp) for use in op.result.uses)
    (low, high), shape = type.storage_range, type.scale_shape
    if private and high < 256 and type.expressed_type == f32 and min(type.scales) > 0:
        signed = UniformType.of(
            np.reshape(type.scales, shape),
            np.reshape(type.zero_points, shape) - 128,
            axis=type.axis,
            blocks=type.blocks,
            storage_range=(low - 128, high - 128),
        )
        retype(op.result, with_element(op.result, signed))


def _float_operands(op: Operation) -> dict[int, SSAValue]:
    return {index: value for index, value in enumerate(op.operands) if is_float(value)}


def _type_result(op: Operation, overrules_statistics: bool) -> None:
    """MaxPool(dcast(x))  =>  dcast(qcast(MaxPool(dcast(x)))), in the type of x"""
    result, operands = op.results[0], _float_operands(op).values()
    type, *others = {qdq.source_type(value) for value in operands} or [None]
    if others or type is None or type.names_axes():
        return
    if quantizer := pairs.sole_quantizer(result):
        if uniform_type(quantizer.result) == type or len(operands) > 1:
            return
        if overrules_statistics and pairs.is_volatile(quantizer):
            retype(quantizer.result, with_element(quantizer.result, type))
            return
    uses = list(result.uses)
    rounded = pairs.propose(result, type)
    for use in uses:
        use.operation.operands[use.index] = rounded


def _type_operands(op: Operation) -> None:
    """qcast(Concat(x, y))  =>  qcast(Concat(dcast(qcast(x)), dcast(qcast(y)))), in one type"""
    quantizer, operands = pairs.sole_quantizer(op.results[0]), _float_operands(op)
    type = quantizer and uniform_type(quantizer.result)
    # The range of an average need not hold what it is the average of.
    if not type or type.names_axes() or isinstance(op, tf.AvgPoolOp):
        return
    for index, value in operands.items():
        if (own := qdq.source_type(value)) == type or (own and len(operands) == 1):
            continue
        source = pairs.proposed_for(value) or value
        # A layer's result can have one type only. Any other value need not be rounded twice.
        is_made = isinstance(owner := source.owner, Operation) and (
            is_quantizable(owner) or isinstance(owner, SAME_SCALE)
        )
        if is_made and not value.has_one_use():
            source = value
        set_operand(op, index, retype(pairs.propose(source, type), value.type))


class WeightTypes:
    """Layers that share a constant share its casts too, where they need the same type."""

    def __init__(self, per_channel: bool, merges_depthwise_axes: bool = False) -> None:
        self._per_channel, self._merges = per_channel, merges_depthwise_axes
        self._rounded: dict[tuple[SSAValue, UniformType], SSAValue] = {}

    def add_alone(self, function: FuncOp, min_elements: int = 0) -> None:
        for call, spec in _layers(function):
            with declining(call):
                if weights := _f32_constant(call.operands[spec.weights]):
                    if weights.count < min_elements:
                        raise Declined("not quantized: it has too few weights")
                    axes = self._axes(spec, weights)
                    type = ranges.weight_type(ranges.weight_scales(weights, axes), axes)
                    self._round(call, spec.weights, type, volatile=False)

    def add_with_biases(self, function: FuncOp) -> None:
        for call, spec in _layers(function):
            with declining(call):
                self._add(call, spec)

    def _add(self, call: Operation, spec: Spec) -> None:
        if spec.weights and (data := _f32_constant(call.operands[0])) and data.count:
            ends = (float(end) for end in (data.array().min(), data.array().max()))
            self._round(call, 0, ranges.activation_type(*ends))
        input = qdq.source_type(call.operands[0])
        bias = None if spec.bias is None else _real_values(call.operands[spec.bias])
        if weights := _f32_constant(call.operands[spec.weights]):
            axes = self._axes(spec, weights)
            scales = ranges.weight_scales(weights, axes)
            if input and bias is not None:
                scales = ranges.with_room_for(scales, bias, input)
            self._round(call, spec.weights, ranges.weight_type(scales, axes))
        weight_type = qdq.source_type(call.operands[spec.weights])
        if input and not input.names_axes() and weight_type and bias is not None and spec.bias:
            self._add_bias(call, spec.bias, bias, ranges.bias_type(input, weight_type, bias.size))

    def _add_bias(self, call: Operation, index: int, bias: Array, type: UniformType) -> None:
        if qdq.source_type(call.operands[index]) == type:
            return
        if bias.ndim != 1 or not np.all(np.abs(bias) < np.array(type.scales) * 2.0**31):
            raise Declined("not quantized: its bias is no vector that fits an i32")
        if not constant_of(call.operands[index]):
            set_operand(call, index, Builder(call).array(bias, f32))
        self._round(call, index, type)

    def _axes(self, spec: Spec, weights: Elements) -> tuple[int, ...]:
        if not self._per_channel or (axis := spec.channel_axis) != len(weights.shape) - 1:
            return ()
        assert axis is not None
        return (axis - 1, axis) if self._merges and spec.kind == "depthwise_conv2d" else (axis,)

    def _round(self, call: Operation, index: int, type: UniformType, volatile: bool = True) -> None:
        value = call.operands[index]
        if (value, type) not in self._rounded:
            self._rounded[value, type] = (
                pairs.propose(value, type)
                if volatile
                else qdq.round_to(Builder.after_definition(value, "tf"), value, type)
            )
        call.operands[index] = self._rounded[value, type]


def _layers(function: FuncOp) -> list[tuple[Operation, Spec]]:
    return [(op, spec) for op in ops_of(function) if (spec := spec_of(op))]


def _f32_constant(value: SSAValue) -> Elements | None:
    return constant_of(value) if element_of(value) == f32 else None


def _real_values(value: SSAValue) -> Array | None:
    """Of a constant, which training may have rounded."""
    if elements := _f32_constant(pairs.proposed_for(value) or value):
        return elements.array() if elements.count <= ranges.MAX_SCALES else None
    if isinstance(cast := value.owner, DequantizeCastOp) and (type := uniform_type(cast.arg)):
        stored = stored_constant(cast.arg)
        return None if stored is None else arrays.dequantize(stored, type)
    return None
