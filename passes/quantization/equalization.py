"""Evens out the channels of a tensor, which share one scale, without changing what is computed.

    Conv2D(Relu(Conv2D(x, v)), w)    =>    Conv2D(Relu(Conv2D(x, v * s)), w / s)

A weak channel then uses more of the 256 levels. The first layer's weights have a scale per channel,
and lose nothing. The second layer's do, so `s` closes only part of the gap.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue
from xdsl.utils.disjoint_set import DisjointSet, IntDisjointSet

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, source_of
from conv_opt.ir.interfaces import BroadcastInterface, RearrangeInterface, ReshapeInterface
from conv_opt.ir.permuting import SizeQueryInterface
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.statistics import Extremes, Range
from conv_opt.passes.quantization.units import Unit, Use
from conv_opt.rewrite.builder import Builder

_STRENGTH = 0.5
_MAX_FACTOR = 16
_COMMUTING = (None, "relu", "relu6", "leaky_relu", "prelu")
"""ReLU6 commutes with `s` only within the tensor's range: see `ScaledClip`."""
_PRODUCTS = {"tf": tf.MulOp, "stablehlo": hlo.MultiplyOp}


class Lanes(NamedTuple):
    """The channels of a tensor."""

    axis: int
    """-1 or 1, so that it holds on where spatial axes go away."""
    numbers: Array


class ScaledClip(NamedTuple):
    """A ReLU6 of scaled channels. In int8 its range clips at 6 anyway, but in float nothing may."""

    unit: Unit
    inputs: list[Use]
    """Where the ReLU6 reads what it clips."""
    axis: int
    factors: Array

    def restore(self, clone_of: Callable[[SSAValue], SSAValue]) -> None:
        """Relu6(x)    =>    Relu6(x * (1 / s)) * s"""
        for use in self.inputs:
            op = cast(Operation, clone_of(use.op.results[0]).owner)
            x = op.operands[use.position]
            op.operands[use.position] = self._times(Builder(op), x, 1 / self.factors)
        result = clone_of(self.unit.outputs[0])
        uses = list(result.uses)
        scaled = self._times(Builder.after(cast(Operation, result.owner)), result, self.factors)
        for use in uses:
            use.operation.operands[use.index] = scaled

    def _times(self, build: Builder, x: SSAValue, factors: Array) -> SSAValue:
        rank = rank_of(x) or 0
        axes = range(self.axis % rank, rank)
        vector = build.array(factors.reshape(-1, *[1] * (len(axes) - 1)), f32)
        spread = build.factory.broadcast_like(build, vector, axes, x)
        return build(_PRODUCTS[build.dialect], x, spread, type=x.type)


class ChannelGraph:
    """Follows each output channel of a layer to the layers that read it."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self.lanes: dict[SSAValue, Lanes] = {}
        self._tied = IntDisjointSet(size=0)
        """Channels that are added up take one factor."""
        self._followed: set[Use] = set()
        self._units = units
        for unit in units:
            if unit.activation == "relu6" and not _can_restore(unit):
                continue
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
        if unit.kind == "arithmetic" and not all(_stays_on(axis, use, len(shape)) for use in uses):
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

    def scaled_clips(self, factors: Mapping[SSAValue, Array]) -> list[ScaledClip]:
        clips = ((unit, unit.outputs[0]) for unit in self._units if unit.activation == "relu6")
        return [
            ScaledClip(unit, unit.activation_inputs, self.lanes[value].axis, factors[value])
            for unit, value in clips
            if value in factors and (factors[value] != 1).any()
        ]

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


def _can_restore(unit: Unit) -> bool:
    return bool(rank_of(unit.outputs[0])) and unit.ops[-1].dialect_name() in _PRODUCTS


def _stays_on(axis: int, use: Use, rank: int) -> bool:
    """Whether broadcasting to this rank leaves the channels on their axis."""
    if (own := rank_of(use.value)) is None:
        return False
    if not isinstance(op := use.op, BroadcastInterface):
        return axis == -1 or own == rank
    while isinstance(user := op.results[0].get_user_of_unique_use(), BroadcastInterface):
        op = user
    source, axes = source_of(op.results[0])
    return source is use.value and axes[axis] == axis % rank


def _mixes_channels(unit: Unit, axis: int) -> bool:
    """Even though the result may have as many along that axis."""
    op, before, after = unit.head, shape_of(unit.inputs[0].value), shape_of(unit.outputs[0])
    if unit.kind == "arithmetic":
        return False
    if not before or not after or isinstance(op, tf.PackOp):
        return True
    if unit.kind == "move":
        return axis == 1 and not _have_equal_rows(before, after)
    if not all(_keeps_order(each, axis) for each in unit.ops[1:]):
        return True
    if unit.kind == "mean":
        reduced = op.axes if isinstance(op, tf.MeanOp) else getattr(op, "dimensions", None)
        return reduced is None or axis % len(before) in reduced or (axis == 1 and 0 in reduced)
    if isinstance(op, hlo.ReduceWindowOp):
        settings = (op.window.sizes, op.window.strides, *op.amounts)
        return [each[axis] for each in settings] != [1, 1, 0, 0, 0]
    if isinstance(op, hlo.PadOp):
        return bool(op.edge_padding_low[axis] or op.interior_padding[axis])
    if isinstance(op, tf.MaxPoolingOp | tf.AveragePoolingOp):
        return (op.ksize[axis], op.strides[axis]) != (1, 1)
    return False


def _have_equal_rows(before: shapes.Sizes, after: shapes.Sizes) -> bool:
    """Whether a reshape leaves the first axis alone. Two dynamic sizes may differ."""
    if before[0] is not None:
        return before[0] == after[0]
    size = shapes.count(before[1:])
    return size is not None and size == shapes.count(after[1:])


def _keeps_order(op: Operation, axis: int) -> bool:
    """For the ops between a sum and its division: a transpose there moves the channels."""
    if not isinstance(op, RearrangeInterface):
        return True
    before, after = shape_of(op.operands[0]), shape_of(op.results[0])
    if not before or not after or len(before) < 2 or len(after) < 2:
        return False
    if isinstance(op, BroadcastInterface):
        return op.broadcast_axes()[axis] == axis % len(after)
    is_reshape = isinstance(op, ReshapeInterface) and before[axis] == after[axis]
    return is_reshape and (axis == -1 or _have_equal_rows(before, after))


def _is_zero(value: SSAValue) -> bool:
    return (elements := compact_constant(value)) is not None and elements.splat_value() == 0


def _shares(extremes: Extremes, room: Range) -> Array:
    """How much of the tensor's range each channel takes, at the end where it takes more."""
    low, high = room
    shares = np.maximum(extremes.low / (low or 1), extremes.high / (high or 1))
    return np.nan_to_num(shares, nan=1)
