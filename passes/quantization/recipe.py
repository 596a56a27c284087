"""Everything that has been decided about a module, and how it is written into the IR."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, cast

from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects.dynamic_range import DynamicQuantizeOp
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import Dequantize
from conv_opt.ir.constants import constant_of
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.tensors import rank_of, with_element
from conv_opt.ir.walking import enclosing_function
from conv_opt.lazy import Array
from conv_opt.passes.general import qdq
from conv_opt.passes.quantization.equalization import ScaledClip
from conv_opt.passes.quantization.float16 import stored_in_f16
from conv_opt.passes.quantization.parameters import Parameters
from conv_opt.passes.quantization.scheme import (
    Ranges,
    Scheme,
    has_results,
    trained_type_after,
    type_after,
)
from conv_opt.passes.quantization.statistics import Range
from conv_opt.passes.quantization.units import Unit, Use
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, retype, set_operand

Mode = Literal["static", "dynamic", "weights", "float16"]
InCopy = Callable[[SSAValue], SSAValue]
"""From a value that units refer to, to the same in the module that is rewritten."""


@dataclass(frozen=True)
class Recipe:
    units: Sequence[Unit]
    mode: Mode
    measured: Ranges
    skipped: Mapping[Unit, str]
    """Units that stay in float, with the reason."""
    ports: Sequence[SSAValue] = ()
    ranges: Ranges = field(default_factory=lambda: {})
    """Narrower than the measured ones."""
    weights: Mapping[Unit, Array] = field(default_factory=lambda: {})
    biases: Mapping[Unit, Array] = field(default_factory=lambda: {})
    port_ranges: Ranges = field(default_factory=lambda: {})
    """For the arguments and results that no int8 op meets."""
    fixed_ranges: Ranges = field(default_factory=lambda: {})
    """Of the tensors inside gates, which no sample changes."""
    in_float: Mapping[Unit, str] = field(default_factory=lambda: {})
    """Units that compute in float though their weights are int8, with the reason."""
    scaled_clips: Sequence[ScaledClip] = ()
    integers_only: bool = False
    """Whether no tensor may stay in float."""
    weight_bits: int = 8

    def scheme(self) -> Scheme:
        ranges, floats = {**self.measured, **self.fixed_ranges}, {**self.in_float, **self.skipped}
        return Scheme(self.with_ranges, ranges, floats, self.ports)

    @property
    def module(self) -> ModuleOp:
        function = cast(FuncOp, enclosing_function(self.units[0].head))
        return cast(ModuleOp, function.parent_op())

    @property
    def with_ranges(self) -> Sequence[Unit]:
        """The units whose tensors get ranges at compile time."""
        return self.units if self.mode == "static" else ()

    @property
    def layers(self) -> list[Unit]:
        return [unit for unit in self.units if unit.parameters and unit not in self.skipped]


class Rewriter:
    """Relu(Conv2D(x, w))    =>    round(Relu(Conv2D(round(x), dcast(int8 w)))), as in `qdq`"""

    def __init__(self, recipe: Recipe, in_copy: InCopy = lambda value: value) -> None:
        self.scheme = recipe.scheme()
        self.types = self.scheme.types(recipe.ranges)
        self._recipe, self._in_copy = recipe, in_copy
        self._rounded: dict[SSAValue, SSAValue] = {}
        self._shared: dict[object, SSAValue] = {}
        # Where the module is rewritten in place, its uses will no longer tell these.
        self._inputs = {use: use.value for unit in recipe.units for use in unit.inputs}

    def run(self) -> None:
        in_int8 = set(self.scheme.units)
        for unit in self._recipe.layers:
            self._store_parameters(unit, unit in in_int8)
            if self._recipe.mode == "dynamic":
                self._measure_at_run_time(unit)
        for unit in self.scheme.units:
            for use in unit.inputs:
                self._round_input(unit, use)
            for value in unit.outputs:
                if value in self.types:
                    self._round_output(unit, value)
        for clip in self._recipe.scaled_clips:
            if clip.unit not in in_int8:
                clip.restore(self._in_copy)

    def result_for(self, value: SSAValue) -> SSAValue:
        """What its int8 users read in its place."""
        return self._rounded.get(value) or self._in_copy(value)

    def _op(self, op: Operation) -> Operation:
        return cast(Operation, self._in_copy(op.results[0]).owner)

    def _store_parameters(self, unit: Unit, in_int8: bool) -> None:
        parameters, op = unit.parameters, self._op(unit.head)
        assert parameters is not None
        if self._recipe.mode == "float16":
            set_operand(op, 1, stored_in_f16(op, parameters.weights))
            return
        input = self.types[self._inputs[unit.inputs[0]]] if in_int8 else None
        output = self.types.get(unit.outputs[0])
        scales = parameters.scales_between(input, output) if input else parameters.scales()
        weights = self._recipe.weights.get(unit, parameters.weights)
        set_operand(op, 1, self._stored_weights(op, weights, scales, parameters))
        bias = self._recipe.biases.get(unit, parameters.bias)
        if parameters.bias_op and bias is not None:
            build = Builder(bias_op := self._op(parameters.bias_op))
            if input:
                vector = _stored(build, bias, parameters.bias_type(input, scales))
                parameters.set_bias(op, bias_op, vector)
            elif unit in self._recipe.biases:
                parameters.set_bias(op, bias_op, build.array(bias, f32))

    def _stored_weights(
        self, op: Operation, weights: Array, scales: Array, parameters: Parameters
    ) -> SSAValue:
        """Layers that share their weights go on doing so."""
        if parameters.first_alike is None:
            return _stored(Builder(op), weights, arrays.symmetric(scales))
        key = (op.parent, parameters.first_alike, weights.tobytes(), scales.tobytes())
        if key not in self._shared:
            self._shared[key] = _stored(Builder(op), weights, arrays.symmetric(scales))
        return self._shared[key]

    def _measure_at_run_time(self, unit: Unit) -> None:
        op, position = self._op(unit.head), unit.inputs[0].position
        x = op.operands[position]
        axis = op.dimension_numbers.input.batch if isinstance(op, hlo.ConvolutionOp) else 0
        assert unit.parameters is not None
        matrices, rank = unit.parameters.matrices, rank_of(x)
        # A scale per sample can only be taken out of a sum that does not run over the samples.
        is_apart = matrices and rank and matrices.input_axis % rank != axis
        if is_apart and not isinstance(x.owner, DynamicQuantizeOp):
            op.operands[position] = Builder(op)(DynamicQuantizeOp, x, batch_axis=axis)

    def _round_input(self, unit: Unit, use: Use) -> None:
        op, value = self._op(use.op), self._inputs[use]
        build = Builder(op)
        shared = self.types[unit.outputs[0]] if unit.keeps_type else None
        if (elements := constant_of(value)) is not None:
            array = elements.array()
            own = arrays.asymmetric(*Range.of(array))
            set_operand(op, use.position, _stored(build, array, shared or own))
            return
        x = self._round(value, build.dialect)
        if shared and shared != self.types[value]:
            x = qdq.round_to(build, x, shared)
        op.operands[use.position] = x

    def _round_output(self, unit: Unit, value: SSAValue) -> None:
        x = self._in_copy(value)
        if type_after(x) == self.types[value]:
            return
        uses = list(x.uses)
        rounded = self._round(value, unit.head.dialect_name())
        for use in uses:
            use.operation.operands[use.index] = rounded

    def _round(self, value: SSAValue, dialect: str) -> SSAValue:
        if value not in self._rounded:
            x, type = self._in_copy(value), self.types[value]
            is_done = qdq.source_type(x) == type
            self._rounded[value] = (
                x if is_done else qdq.round_to(Builder.after_definition(x, dialect), x, type)
            )
        return self._rounded[value]

    def quantize_signature(self, function: FuncOp) -> None:
        """(%x: f32) -> f32    =>    (%x: !quant.uniform) -> !quant.uniform"""
        dialect = self._recipe.units[0].head.dialect_name()
        ranges = self._recipe.port_ranges.items()
        others = {
            self._in_copy(value): arrays.asymmetric(*range)
            for value, range in ranges
            if math.isfinite(range.width)
        }
        own = {self._in_copy(v): self.types[v] for v in self._recipe.ports if v in self.types}
        rounded = {self._in_copy(value): each for value, each in self._rounded.items()}
        last = terminator_of(function.body.block)
        for index, value in enumerate(last.operands if has_results(self._recipe.ports) else ()):
            value = rounded.get(value, value)
            if isinstance(cast_op := value.owner, Dequantize):
                set_operand(last, index, cast_op.operands[0])
            elif type := qdq.finer_type(value.owner) or others.get(value):
                set_operand(last, index, qdq.quantize(Builder(last, dialect=dialect), value, type))
        ports = set(map(self._in_copy, self._recipe.ports))
        for argument in [each for each in function.args if each in ports]:
            if type := own.get(argument) or trained_type_after(argument) or others.get(argument):
                _take_quantized(argument, type, dialect)
        function.update_function_type()


def _take_quantized(argument: SSAValue, type: UniformType, dialect: str) -> None:
    uses = list(argument.uses)
    argument = retype(argument, with_element(argument, type))
    floats = qdq.dequantize(Builder.after_definition(argument, dialect), argument)
    for use in uses:
        user = use.operation
        if user.results and user.results[0].type == argument.type:
            user.results[0].replace_all_uses_with(argument)
            erase_if_dead(user.results)
        else:
            user.operands[use.index] = floats
    erase_if_dead([floats])


def _stored(build: Builder, values: Array, type: UniformType) -> SSAValue:
    return qdq.constant(build, arrays.quantize(values, type), type)
