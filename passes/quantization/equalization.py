"""Evens out the channels of a tensor, which share one scale, without changing what is computed.

    Conv2D(Relu(Conv2D(x, v)), w)    =>    Conv2D(Relu(Conv2D(x, v * s)), w / s)

A weak channel then uses more of the 256 levels. The first layer's weights have a scale per channel,
and lose nothing. The second layer's do, so `s` closes only part of the gap.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue
from xdsl.utils.disjoint_set import DisjointSet, IntDisjointSet

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.broadcasts import compact_constant
from conv_opt.ir.interfaces import ReshapeInterface
from conv_opt.ir.permuting import SizeQueryInterface
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.statistics import Extremes, Range
from conv_opt.passes.quantization.units import Unit, Use

_STRENGTH = 0.5
_MAX_FACTOR = 16
_COMMUTING = (None, "relu", "relu6", "leaky_relu", "prelu")
"""ReLU6 commutes with `s` within the tensor's range, beyond which int8 clips anyway."""


class Lanes(NamedTuple):
    """The channels of a tensor."""

    axis: int
    """-1 or 1, so that it holds on where spatial axes go away."""
    numbers: Array


class ChannelGraph:
    """Follows each output channel of a layer to the layers that read it."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self.lanes: dict[SSAValue, Lanes] = {}
        self._tied = IntDisjointSet(size=0)
        """Channels that are added up take one factor."""
        self._followed: set[Use] = set()
        self._units = units
        for unit in units:
            if _can_scale(unit):
                self._add_layer(unit)
            elif lanes := self._passed_on(unit):
                self.lanes[unit.outputs[0]] = lanes

    def _add_layer(self, unit: Unit) -> None:
        parameters, use = unit.parameters, unit.inputs[0]
        assert parameters and parameters.matrices
        lanes, rank = self.lanes.get(use.value), rank_of(use.value)
        if lanes and rank and lanes.axis % rank == parameters.matrices.input_axis % rank:
            self._followed.add(use)
        channels = parameters.channels
        if channels.are_last or channels.axis == 1:
            numbers = np.array([self._tied.add() for _ in range(channels.size)])
            self.lanes[unit.outputs[0]] = Lanes(-1 if channels.are_last else 1, numbers)

    def _passed_on(self, unit: Unit) -> Lanes | None:
        uses, shape = self._scaling_inputs(unit), shape_of(unit.outputs[0])
        inputs = [self.lanes[use.value] for use in uses if use.value in self.lanes]
        if not uses or len(inputs) < len(uses) or not shape or len(shape) < 2:
            return None
        axis, numbers = inputs[0]
        if any(lanes.axis != axis for lanes in inputs) or _mixes_channels(unit, axis):
            return None
        if unit.kind == "join" and shape[axis] == sum(len(lanes.numbers) for lanes in inputs):
            numbers = np.concatenate([lanes.numbers for lanes in inputs])
        elif all(len(lanes.numbers) == shape[axis] for lanes in inputs):
            for lanes in inputs[1:]:
                for pair in zip(numbers.tolist(), lanes.numbers.tolist(), strict=True):
                    self._tied.union(*pair)
        else:
            return None
        self._followed.update(uses)
        return Lanes(axis, numbers)

    def _scaling_inputs(self, unit: Unit) -> list[Use]:
        """Those by whose factor the result grows. None if it does not."""
        if unit.activation not in _COMMUTING or unit.kind in ("layer", "product"):
            return []
        if unit.kind == "move" and not isinstance(unit.head, ReshapeInterface):
            return []
        if unit.kind == "arithmetic" and getattr(unit.head, "OPERATOR", None) == "*":
            return [use for use in unit.inputs if use.value in self.lanes][:1]
        return [use for use in unit.inputs if not _is_zero(use.value)]

    def factors(self, extremes: Mapping[SSAValue, Extremes]) -> dict[SSAValue, Array]:
        """For each tensor's channels. No range grows that tensors are quantized with."""
        roots = np.array([self._tied[number] for number in range(self._tied.value_count())], int)
        shares, rooms = np.zeros(len(roots)), self._rooms(extremes)
        for value, lanes in self.lanes.items():
            is_free = value in extremes and self._is_only_followed(value)
            own = _shares(extremes[value], rooms[value]) if is_free else 1
            np.maximum.at(shares, roots[lanes.numbers], own)
        # A channel that the samples never woke tells nothing about its size.
        factors = np.minimum(np.where(shares > 0, shares, 1) ** -_STRENGTH, _MAX_FACTOR)
        factors = factors.astype(np.float32)
        return {value: factors[roots[lanes.numbers]] for value, lanes in self.lanes.items()}

    def _rooms(self, extremes: Mapping[SSAValue, Extremes]) -> dict[SSAValue, Range]:
        """The range that each tensor will have, once it shares one with its neighbours."""
        groups = DisjointSet(list(extremes))
        for unit in self._units:
            if unit.keeps_type and unit.outputs[0] in extremes:
                for value in unit.variables:
                    if value in extremes:
                        groups.union(unit.outputs[0], value)
        joined: dict[SSAValue, Range] = {}
        for value, each in extremes.items():
            root = groups.find(value)
            joined[root] = each.range.joined(joined.get(root, each.range))
        rooms = {value: joined[groups.find(value)] for value in extremes}
        for unit in self._units:
            if unit.activation == "relu6" and (room := rooms.get(unit.outputs[0])):
                rooms[unit.outputs[0]] = Range(room.low, min(room.high, 6))
        return rooms

    def _is_only_followed(self, value: SSAValue) -> bool:
        uses = (Use(use.operation, use.index) for use in value.uses)
        return all(use in self._followed or isinstance(use.op, SizeQueryInterface) for use in uses)

    def apply(self, factors: Mapping[SSAValue, Array]) -> None:
        for unit in filter(_can_scale, self._units):
            parameters = unit.parameters
            assert parameters and parameters.matrices
            groups, _, inputs, outputs = parameters.matrices.places.shape
            before = np.resize(factors.get(unit.inputs[0].value, 1), (groups, 1, inputs, 1))
            after = np.resize(factors.get(unit.outputs[0], 1), (groups, 1, 1, outputs))
            scaled = parameters.matrices.of(parameters.weights) * (after / before).astype("f")
            bias = None if parameters.bias is None else parameters.bias * after.ravel().astype("f")
            weights = parameters.matrices.as_weights(scaled, parameters.weights.shape)
            parameters.replace(weights, bias)


def _can_scale(unit: Unit) -> bool:
    """Weights that were trained for a grid must stay on it, and shared ones must stay alike."""
    if (parameters := unit.parameters) is None or parameters.first_alike:
        return False
    return parameters.trained_scales is None and parameters.matrices is not None


def _mixes_channels(unit: Unit, axis: int) -> bool:
    """Even though the result may have as many along that axis."""
    op, before, after = unit.head, shape_of(unit.inputs[0].value), shape_of(unit.outputs[0])
    if not before or not after:
        return unit.kind != "arithmetic"
    if unit.kind == "mean":
        reduced = op.axes if isinstance(op, tf.MeanOp) else getattr(op, "dimensions", None)
        return reduced is None or axis % len(before) in reduced or (axis == 1 and 0 in reduced)
    if isinstance(op, hlo.ReduceWindowOp):
        return op.window_dimensions[axis] > 1
    return isinstance(op, tf.PackOp) or (
        unit.kind == "move" and axis == 1 and before[0] != after[0]
    )


def _is_zero(value: SSAValue) -> bool:
    return (elements := compact_constant(value)) is not None and elements.splat_value() == 0


def _shares(extremes: Extremes, room: Range) -> Array:
    """How much of the tensor's range each channel takes, at the end where it takes more."""
    low, high = room
    shares = np.maximum(extremes.low / (low or 1), extremes.high / (high or 1))
    return np.nan_to_num(shares, nan=1)
