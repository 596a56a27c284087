"""Writes the channels' factors into a copy of the module, which computes what the module does."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.equalization import (
    PRODUCTS,
    ChannelGraph,
    Excitation,
    ScaledClip,
    can_scale,
    times,
)
from conv_opt.passes.quantization.integers import all_units
from conv_opt.passes.quantization.recipe import Recipe
from conv_opt.passes.quantization.statistics import SATURATED, Extremes, Range
from conv_opt.passes.quantization.units import Unit, Use
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value, set_operand

_RAMP_STEP = 6 / 254
"""So that 3 is a whole number of steps, and adding it rounds nothing."""


class ScaledCopy:
    def __init__(
        self, module: ModuleOp, graph: ChannelGraph, factors: Mapping[SSAValue, Array]
    ) -> None:
        self._graph, self._factors = graph, dict(factors)
        self.copies: dict[SSAValue, SSAValue] = {}
        self.module = module.clone(self.copies)
        self._fixed: dict[SSAValue, Range] = {}
        for x, gate in graph.gates.items():
            if gate.activation == "hard_swish":
                self._factors[x] = factors[x] / 6
                self._split_hard_swish(x, gate)
            elif (factors[x] != 1).any():
                self._unscale_for_sigmoid(x, gate)
        self._entered: dict[SSAValue, SSAValue] = {}
        self._unscaling: list[SSAValue] = []
        for value in graph.lanes:
            if graph.needs_product(value) and (factors[value] != 1).any():
                self._cross_border(value)
        self._excited: dict[SSAValue, tuple[SSAValue, Array]] = {}
        """For each product with a gate, that gate and what it is multiplied by."""
        for excitation in graph.excitations:
            self._rescale_gate(excitation)
        for unit in filter(can_scale, graph.units):
            self._scale_layer(unit)

    def _op(self, op: Operation) -> Operation:
        return _owner(self.copies[op.results[0]])

    def _unscaled(self, build: Builder, x: SSAValue, range: Range) -> SSAValue:
        value = times(build, self.copies[x], self._graph.lanes[x].axis, 1 / self._factors[x])
        self._fixed[value] = range
        return value

    def _unscale_for_sigmoid(self, x: SSAValue, gate: Unit) -> None:
        """x * Sigmoid(x)    =>    x * Sigmoid(x * (1 / s))"""
        op = self._op(gate.head)
        op.operands[0] = self._unscaled(Builder(op), x, SATURATED["sigmoid"])

    def _split_hard_swish(self, x: SSAValue, gate: Unit) -> None:
        """x * Relu6(x + 3) / 6    =>    x * Relu6(x * (6 / s) + 3), for an x that has s / 6"""
        last = self._op(gate.ops[-1])
        build = Builder(last)
        ramp = _ramp(build, self._unscaled(build, x, Range(-3, 3 + _RAMP_STEP)))
        self._fixed[ramp] = Range(0, 6 + _RAMP_STEP)
        result = build(PRODUCTS[build.dialect], self.copies[x], ramp, type=x.type)
        replace_value(last.results[0], result)
        self.copies[gate.outputs[0]] = result

    def _cross_border(self, value: SSAValue) -> None:
        """Conv2D(Rsqrt(x), w)    =>    Conv2D(Rsqrt(x) * s, w / s), and so on the way out"""
        x, axis, factors = self.copies[value], self._graph.lanes[value].axis, self._factors[value]
        exits = {Use(self._op(use.op), use.position) for use in self._graph.exits(value)}
        uses, build = {Use(use.operation, use.index) for use in x.uses}, Builder.after(_owner(x))
        if value in self._graph.entries:
            uses, product = uses - exits, times(build, x, axis, factors)
            self._entered[value] = product
        else:
            uses, product = exits, times(build, x, axis, 1 / factors)
            self._unscaling.append(product)
        for use in uses:
            use.op.operands[use.position] = product

    def tensor(self, value: SSAValue) -> SSAValue:
        """The copy's, with scaled channels."""
        return self._entered.get(value) or self.copies[value]

    def _rescale_gate(self, excitation: Excitation) -> None:
        """x * gate    =>    x * (gate * (t / s))"""
        image, use, result = excitation
        if ((ratios := self._factors[result] / self._factors[image]) != 1).any():
            op, axis = self._op(use.op), self._graph.lanes[image].axis
            gate = times(Builder(op), op.operands[use.position], axis, ratios)
            op.operands[use.position] = gate
            self._excited[gate] = use.value, ratios

    def _scale_layer(self, unit: Unit) -> None:
        parameters, op = unit.parameters, self._op(unit.head)
        assert parameters and parameters.matrices
        groups, _, inputs, outputs = parameters.matrices.places.shape
        given = self._factors[unit.inputs[0].value] if unit in self._graph.readers else 1
        before = np.resize(given, (groups, 1, inputs, 1))
        after = np.resize(self._factors.get(unit.outputs[0], 1), (groups, 1, 1, outputs))
        if (before == 1).all() and (after == 1).all():
            return
        scaled = parameters.matrices.of(parameters.weights) * (after / before).astype(np.float32)
        weights = parameters.matrices.as_weights(scaled, parameters.weights.shape)
        set_operand(op, 1, Builder(op).array(weights, f32))
        if parameters.bias_op and parameters.bias is not None:
            bias = parameters.bias * after.ravel().astype(np.float32)
            bias_op = self._op(parameters.bias_op)
            parameters.set_bias(op, bias_op, Builder(bias_op).array(bias, f32))

    def ranges(self, extremes: Mapping[SSAValue, Extremes]) -> dict[SSAValue, Range]:
        """Of the copy's tensors, from what was measured in the module."""
        flat_below, factors = self._graph.flat_below, self._factors
        gates = {
            new: extremes[x].scaled(k) for new, (x, k) in self._excited.items() if x in extremes
        }
        return gates | {
            self.tensor(value): each.above(flat_below(value)).scaled(factors.get(value, 1))
            for value, each in extremes.items()
        }

    def recipe(self, original: Recipe) -> Recipe:
        """For the copy, without ranges yet."""
        units = all_units(self.module, original.integers_only, original.weight_bits)
        ending_in = {unit.outputs[0]: unit for unit in units}
        same = {unit: ending_in.get(self.copies[unit.outputs[0]]) for unit in original.units}
        clips = [
            ScaledClip(new, new.activation_inputs, self._graph.lanes[value].axis, factors)
            for value, factors in self._factors.items()
            if value in self._graph.clipped and (factors != 1).any()
            for new in [ending_in[self.copies[value]]]
        ]
        skipped = {new: why for old, why in original.skipped.items() if (new := same[old])}
        borders = (*self._entered.values(), *self._unscaling)
        skipped |= {ending_in[value]: "" for value in borders if value in ending_in}
        return replace(
            original,
            units=units,
            measured={},
            skipped=skipped,
            ports=[self.copies[value] for value in original.ports],
            fixed_ranges=self._fixed,
            scaled_clips=clips,
        )


def _owner(value: SSAValue) -> Operation:
    return cast(Operation, value.owner)


def _ramp(build: Builder, x: SSAValue) -> SSAValue:
    """Relu6(x + 3)"""
    three = build.factory.broadcast_like(build, build.scalar(3, f32), [], x)
    if build.dialect == "tf":
        return build(tf.Relu6Op, build(tf.AddV2Op, x, three, type=x.type))
    moved = build(hlo.AddOp, x, three, type=x.type)
    return build(hlo.ClampOp, build.scalar(0, f32), moved, build.scalar(6, f32), type=x.type)
