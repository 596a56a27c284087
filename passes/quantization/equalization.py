"""Evens out the channels of a tensor, which share one scale, without changing what is computed.

    Conv2D(Relu(Conv2D(x, v)), w)    =>    Conv2D(Relu(Conv2D(x, v * s)), w / s)

A weak channel then uses more of the 256 levels. The first layer's weights have a scale per channel,
and lose nothing. The second layer's do, so `s` closes only part of the gap.

The factors also pass a swish, at the price of one more product, since only its gate needs the
true values:

    x * Sigmoid(x) * s    =>    (x * s) * Sigmoid((x * s) * (1 / s))

The product of a squeeze-excitation takes new factors `t`, since its gate is a mere vector:

    x * gate * t    =>    (x * s) * (gate * (t / s))
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue
from xdsl.utils.disjoint_set import DisjointSet, IntDisjointSet

from conv_opt.analysis.activations import activation_after
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, source_of
from conv_opt.ir.interfaces import BroadcastInterface, RearrangeInterface, ReshapeInterface
from conv_opt.ir.permuting import SizeQueryInterface
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.borders import Borders
from conv_opt.passes.quantization.statistics import SATURATED, Extremes, Range
from conv_opt.passes.quantization.units import Unit, Use
from conv_opt.rewrite.builder import Builder

_COMMUTING = (None, "relu", "relu6", "leaky_relu", "prelu")
"""ReLU6 commutes with `s` only within the tensor's range: see `ScaledClip`."""
PRODUCTS = {"tf": tf.MulOp, "stablehlo": hlo.MultiplyOp}


class Lanes(NamedTuple):
    """The channels of a tensor."""

    axis: int
    """-1 or 1, so that it holds on where spatial axes go away."""
    numbers: Array
    """One for each channel, counted over the whole graph. A tensor passes them on to its users."""


class Excitation(NamedTuple):
    """A product with one number for each channel."""

    image: SSAValue
    gate: Use
    result: SSAValue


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
            op.operands[use.position] = times(Builder(op), x, self.axis, 1 / self.factors)
        result = clone_of(self.unit.outputs[0])
        uses = list(result.uses)
        scaled = times(
            Builder.after(cast(Operation, result.owner)), result, self.axis, self.factors
        )
        for use in uses:
            use.operation.operands[use.index] = scaled


def times(build: Builder, x: SSAValue, axis: int, factors: Array) -> SSAValue:
    rank = rank_of(x) or 0
    axes = range(axis % rank, rank)
    vector = build.array(factors.reshape(-1, *[1] * (len(axes) - 1)), f32)
    spread = build.factory.broadcast_like(build, vector, axes, x)
    return build(PRODUCTS[build.dialect], x, spread, type=x.type)


class ChannelGraph:
    """Follows each output channel of a layer to the layers that read it."""

    def __init__(
        self,
        units: Sequence[Unit],
        skipped: Collection[Unit] = (),
        ports: Collection[SSAValue] = (),
    ) -> None:
        self.units = units
        self.entries: set[SSAValue] = set()
        """Results of float ops, which a product can scale."""
        self._borders = Borders(units, skipped, ports)
        self.lanes: dict[SSAValue, Lanes] = {}
        """The tensors whose channels can be followed."""
        self.readers: list[Unit] = []
        """The layers whose weights can undo the factors of their input."""
        self.gates: dict[SSAValue, Unit] = {}
        """By their input: the sigmoid of each swish, and each hard swish."""
        self.excitations: list[Excitation] = []
        """Those whose result has channels of its own."""
        self.clipped = {unit.outputs[0] for unit in units if unit.activation == "relu6"}
        self._tied = IntDisjointSet(size=0)
        """Channels that are added up take one factor."""
        self._families = DisjointSet([*{v: 0 for u in units for v in (*u.variables, *u.outputs)}])
        self._followed: set[Use] = set()
        """The uses that can take scaled channels."""
        self._from_layers: set[SSAValue] = set()
        for unit in units:
            if unit.activation == "relu6" and not _can_restore(unit):
                continue
            if can_scale(unit):
                self._add_layer(unit)
            elif unit not in skipped and self._is_gate(unit):
                self._add_gate(unit)
            elif unit not in skipped and (excitation := self._excitation(unit)):
                self._add_excitation(unit, excitation)
            elif lanes := self._passed_on(unit):
                self.lanes[unit.outputs[0]] = lanes
        self._tie_bound_excitations()
        self.channel_count = self._tied.value_count()
        self._roots = np.array([self._tied[number] for number in range(self.channel_count)], int)

    def _is_gate(self, unit: Unit) -> bool:
        x = unit.inputs[0].value
        if unit.kind != "activation" or x not in self.lanes or not _can_restore(unit):
            return False
        if unit.activation == "hard_swish":
            return x in self._from_layers  # Whose weights can take its division by 6.
        found = activation_after(x) if unit.activation == "sigmoid" else None
        return found is not None and found.name == "swish" and found.ops[:-1] == [unit.head]

    def _add_gate(self, unit: Unit) -> None:
        x = unit.inputs[0].value
        self.gates[x] = unit
        self._followed.update(unit.inputs)
        if unit.activation == "hard_swish":
            self.lanes[unit.outputs[0]] = self.lanes[x]
            self._families.union(unit.outputs[0], x)

    def _excitation(self, unit: Unit) -> Excitation | None:
        if not unit.multiplies or unit.activation or len(unit.variables) != 2:
            return None
        result, shape = unit.outputs[0], shape_of(unit.outputs[0]) or ()
        for image, gate in (unit.inputs, unit.inputs[::-1]):
            lanes, sizes = self.lanes.get(image.value), shape_of(gate.value) or ()
            if not lanes or shape_of(image.value) != shape or not 2 <= len(sizes) <= len(shape):
                continue
            is_vector = sizes[lanes.axis] == shapes.count(sizes[1:]) == len(lanes.numbers)
            is_aligned = all(_stays_on(lanes.axis, use, len(shape)) for use in unit.inputs)
            if is_vector and is_aligned and sizes[1:] != shape[1:] and _can_restore(unit):
                return Excitation(image.value, gate, result)
        return None

    def _add_excitation(self, unit: Unit, excitation: Excitation) -> None:
        axis, numbers = self.lanes[excitation.image]
        self.lanes[excitation.result] = Lanes(axis, np.array([self._tied.add() for _ in numbers]))
        self._followed.update(use for use in unit.inputs if use != excitation.gate)
        self.excitations.append(excitation)

    def _tie_bound_excitations(self) -> None:
        """`t / s` must be exact in int8, so nothing else may have a say in `t`."""
        moved = {unit.outputs[0] for unit in self.units if unit.kind in ("move", "pool", "mean")}
        find = self._families.find
        results = {each.result for each in self.excitations}
        bound = [v for v in self.lanes if v in self.gates or not self.is_free(v)]
        bound += (value for value in self.lanes if value not in moved and value not in results)
        tied = set(map(find, bound))
        for each in [each for each in self.excitations if find(each.result) in tied]:
            self.excitations.remove(each)
            self._tie(self.lanes[each.image], self.lanes[each.result])
            self._families.union(each.image, each.result)

    def _tie(self, a: Lanes, b: Lanes) -> None:
        for pair in zip(a.numbers.tolist(), b.numbers.tolist(), strict=True):
            self._tied.union(*pair)

    def axes(self) -> dict[SSAValue, int]:
        """Of the channels, in the tensors whose factors may change."""
        gates = {each.gate.value: self.lanes[each.image].axis for each in self.excitations}
        return gates | {value: lanes.axis for value, lanes in self.lanes.items()}

    def _add_entry(self, value: SSAValue, axis: int) -> None:
        shape = shape_of(value) or ()
        if value in self.lanes or len(shape) < 2 or not self._borders.comes_from_float(value):
            return
        axis = -1 if axis % len(shape) == len(shape) - 1 else axis % len(shape)
        if axis in (-1, 1) and (size := shape[axis]) and _dialect_of(value) in PRODUCTS:
            self.lanes[value] = Lanes(axis, np.array([self._tied.add() for _ in range(size)]))
            self.entries.add(value)

    def _add_layer(self, unit: Unit) -> None:
        parameters, use = unit.parameters, unit.inputs[0]
        assert parameters and parameters.matrices
        self._add_entry(use.value, parameters.matrices.input_axis)
        lanes, rank = self.lanes.get(use.value), rank_of(use.value)
        if lanes and rank and lanes.axis % rank == parameters.matrices.input_axis % rank:
            self._followed.add(use)
            self.readers.append(unit)
        if unit.activation is None:
            self._from_layers.add(unit.outputs[0])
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
                self._tie(inputs[0], lanes)
        else:
            return None
        self._followed.update(uses)
        for use in uses:
            self._families.union(unit.outputs[0], use.value)
        return Lanes(axis, numbers)

    def _scaling_inputs(self, unit: Unit) -> list[Use]:
        """Those whose factors the result takes over. Empty if scaling them would not scale it."""
        if unit.activation not in _COMMUTING or unit.kind in ("layer", "product"):
            return []
        if unit.kind == "move" and not isinstance(unit.head, ReshapeInterface):
            return []
        if unit.multiplies:
            return [use for use in unit.inputs if use.value in self.lanes][:1]
        return [use for use in unit.inputs if not _is_zero(use.value)]

    def channels(self, value: SSAValue) -> Array:
        """Their numbers, which are equal for those that take one factor."""
        return self._roots[self.lanes[value].numbers]

    def families(self) -> list[list[SSAValue]]:
        """The tensors, grouped so that no two groups share a channel."""
        found: dict[SSAValue, list[SSAValue]] = {}
        for value in self.lanes:
            found.setdefault(self._families.find(value), []).append(value)
        return list(found.values())

    def flat_below(self, value: SSAValue) -> float:
        """Lower elements may be clipped, as the gate that reads them is shut."""
        if (gate := self.gates.get(value)) is None:
            return -np.inf
        return SATURATED["hard_swish" if gate.activation == "hard_swish" else "swish"].low

    def shared_ranges(self, extremes: Mapping[SSAValue, Extremes]) -> dict[SSAValue, Range]:
        """The range that each tensor will have, once it shares one with its neighbours."""
        groups = DisjointSet(list(extremes))
        for unit in self.units:
            if unit.keeps_type and unit.outputs[0] in extremes:
                for value in unit.variables:
                    if value in extremes:
                        groups.union(unit.outputs[0], value)
        joined: dict[SSAValue, Range] = {}
        for value, each in extremes.items():
            root = groups.find(value)
            joined[root] = each.range.joined(joined.get(root, each.range))
        ranges = {value: joined[groups.find(value)] for value in extremes}
        for value in self.clipped & ranges.keys():
            ranges[value] = Range(ranges[value].low, min(ranges[value].high, 6))
        return ranges

    def exits(self, value: SSAValue) -> list[Use]:
        """The uses that need its true values."""
        uses = (Use(use.operation, use.index) for use in value.uses)
        return [
            u for u in uses if u not in self._followed and not isinstance(u.op, SizeQueryInterface)
        ]

    def is_free(self, value: SSAValue) -> bool:
        """Whether all that reads it can take scaled channels, or unscale them in float."""
        can_unscale = bool(rank_of(value)) and _dialect_of(value) in PRODUCTS
        return all(can_unscale and self._borders.leads_to_float(u.op) for u in self.exits(value))

    def needs_product(self, value: SSAValue) -> bool:
        """In float, for its channels to be scaled."""
        return value in self.entries or bool(self.exits(value))


def can_scale(unit: Unit) -> bool:
    """Weights that were trained for a grid must stay on it, and shared ones must stay alike."""
    if (parameters := unit.parameters) is None or parameters.first_alike:
        return False
    return parameters.trained_scales is None and parameters.matrices is not None


def _dialect_of(value: SSAValue) -> str:
    return cast(Operation, value.owner).dialect_name()


def _can_restore(unit: Unit) -> bool:
    return bool(rank_of(unit.outputs[0])) and unit.ops[-1].dialect_name() in PRODUCTS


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
