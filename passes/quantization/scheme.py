"""Which units run in int8, and which tensors must share a scale and a zero point."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce

from xdsl.dialects.builtin import i8
from xdsl.ir import Operation, SSAValue
from xdsl.utils.disjoint_set import DisjointSet

from conv_opt.diagnostics import Notice
from conv_opt.dialects import tf
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import Quantize, uniform_type
from conv_opt.ir.constants import constant_of
from conv_opt.ir.walking import inputs_of
from conv_opt.passes.general import qdq
from conv_opt.passes.quantization import litert
from conv_opt.passes.quantization.statistics import Range
from conv_opt.passes.quantization.units import Unit, Use

Ranges = Mapping[SSAValue, Range]

_MAX_WIDENING = 4
"""Sharing a range with its neighbours in a concatenation may cost a tensor two bits."""
_MAX_CONSTANT = 32
"""A constant so many times as wide as the tensor that it is added to leaves that three bits."""
_MAX_RESCALING = litert.MAX_RESCALING // 2
"""With a margin, as scales are rounded."""
_RESCALING = ("arithmetic", "mean")
_NO_RANGE = "no sample reaches it, and no FakeQuant op gives it a range"


class Scheme:
    """A layer is int8 if its input has a range. Another unit is, if its inputs are int8 anyway."""

    def __init__(
        self,
        units: Sequence[Unit],
        ranges: Ranges,
        skipped: Mapping[Unit, str],
        ports: Collection[SSAValue] = (),
    ) -> None:
        """`ports` are the arguments and results that are to be int8."""
        self.units: list[Unit] = []
        self.reasons: dict[Operation, str] = {unit.head: why for unit, why in skipped.items()}
        self._ranges, self._ports = dict(ranges), ports
        self._given: dict[SSAValue, UniformType] = {}
        """The types that training chose, or that a kernel demands."""
        self._sources: set[SSAValue] = set()
        """The tensors that bring a range, rather than take that of a unit's input."""
        self._groups = DisjointSet[SSAValue]()
        """Of the tensors that share a type."""
        self._int8: set[SSAValue] = set()
        self._apart: set[Use] = set()
        """Inputs that are requantized to their unit's type."""
        self._before_layers = before_layers(units)
        active = [unit for unit in units if unit not in skipped]
        self._mark_inputs(active)
        for unit in active:
            if reason := self._obstacle(unit):
                self.reasons[unit.head] = reason
            elif reason is None:
                self._add(unit)
        self._sources -= {v for u in self.units if u.keeps_type for v in u.outputs}

    def _mark_inputs(self, units: Sequence[Unit]) -> None:
        """What a layer reads is int8 for other units too, and so before it is padded or moved."""
        for value in self._ports:
            if not isinstance(value.owner, Operation) and self._has_range(value):
                self._make_int8(value)
        for unit in reversed(units):
            read = unit.keeps_type and unit.outputs[0] in self._int8
            for value in (use.value for use in unit.inputs):
                if constant_of(value) is None and self._has_range(value):
                    narrow = read and self._width(value) <= self._width(unit.outputs[0])
                    if unit.kind == "layer" or narrow or value in self._given:
                        self._make_int8(value)

    def _has_range(self, value: SSAValue) -> bool:
        if type := _usable(qdq.source_type(value)) or qdq.finer_type(value.owner):
            self._pin(value, type)
        elif value not in self._ranges and (known := _known_range(value)):
            self._ranges[value] = known
        return value in self._ranges and math.isfinite(sum(self._ranges[value]))

    def _width(self, value: SSAValue) -> float:
        return self._ranges[value].width

    def _pin(self, value: SSAValue, type: UniformType) -> None:
        self._given[value], self._ranges[value] = type, _range_of(type)

    def _make_int8(self, value: SSAValue) -> None:
        if value not in self._int8:
            self._int8.add(value)
            self._groups.add(value)
            self._sources.add(value)

    def _obstacle(self, unit: Unit) -> str | None:
        """Why the unit stays in float. "" needs no mention."""
        inputs = [use.value for use in unit.inputs]
        if unit.kind != "layer" and not self._int8.issuperset(unit.variables):
            return "not quantized: not both operands are int8" if unit.kind == "product" else ""
        if not all(map(self._has_range, inputs)):
            seen = all(value in self._ranges for value in inputs)
            return f"not quantized: {'its input is not finite' if seen else _NO_RANGE}"
        if unit.activation == "softmax" and not self._is_needed_in_int8(unit):
            return ""  # Steps of 1/256 would turn most probabilities into zero.
        if unit.kind == "join" and unit.head not in self._before_layers and self._narrow(unit):
            reason = "stays in float: one range would wipe out the smaller of its inputs"
            return Notice(reason) if has_results(self._ports) else reason
        if self._is_swamped(unit):
            return "stays in float: one range with its large constant would wipe out its input"
        if unit.keeps_type or self._settle_output(unit) or unit.kind == "layer":
            return None
        return "not quantized: its result has no finite range"

    def _is_swamped(self, unit: Unit) -> bool:
        """As by the -1e9 of an attention mask, or of the padding before a maximum."""
        adds = unit.kind == "arithmetic" and not unit.multiplies
        if not adds and unit.kind != "pool":
            return False
        widest = max(self._width(use.value) for use in unit.inputs)
        return 0 < _MAX_CONSTANT * max(map(self._width, unit.variables)) < widest

    def _is_needed_in_int8(self, unit: Unit) -> bool:
        return has_results(self._ports) or unit.head in self._before_layers

    def _narrow(self, unit: Unit) -> list[Use]:
        """The inputs that would lose too much in one range with the others."""
        width = self._joined_range(unit).width
        return [use for use in unit.inputs if 0 < _MAX_WIDENING * self._width(use.value) < width]

    def _joined_range(self, unit: Unit) -> Range:
        return reduce(Range.joined, (self._ranges[use.value] for use in unit.inputs))

    def _settle_output(self, unit: Unit) -> bool:
        value = unit.outputs[0]
        if unit.kind == "activation" and unit.activation in litert.FIXED_RESULTS:
            self._pin(value, UniformType.of(*litert.FIXED_RESULTS[unit.activation]))
        elif type := trained_type_after(value):
            self._pin(value, type)
        elif value not in self._ranges and unit.activation == "relu6":
            self._ranges[value] = Range(0, 6)
        elif value not in self._ranges and unit.kind == "mean":
            self._ranges[value] = self._ranges[unit.variables[0]]
        return self._has_range(value)

    def _add(self, unit: Unit) -> None:
        self.units.append(unit)
        if unit.keeps_type:
            self._share_type(unit)
        elif self._has_range(unit.outputs[0]):
            self._make_int8(unit.outputs[0])
        else:
            self.reasons[unit.head] = "its result stays in float: it has no finite range"

    def _share_type(self, unit: Unit) -> None:
        joined, given = self._joined_range(unit), self._given_type(unit)
        for value in unit.outputs:
            self._make_int8(value)
            self._ranges.setdefault(value, joined)
            self._groups.union(unit.outputs[0], value)
            if given:
                self._pin(value, given)
        narrow = self._narrow(unit) if unit.kind == "join" else []
        for use in unit.inputs:
            differs = self._given.get(use.value) != given
            if differs or use in narrow or constant_of(use.value) is not None:
                self._apart.add(use)
            else:
                self._groups.union(unit.outputs[0], use.value)

    def _given_type(self, unit: Unit) -> UniformType | None:
        """The type that training chose for a concatenation, or else for all inputs alike."""
        if unit.kind == "join" and (trained := trained_type_after(unit.outputs[0])):
            return trained
        types = {self._given.get(value) for value in unit.variables}
        type = types.pop() if len(types) == 1 else None
        # That type would clip a constant beyond its range, as when a sigmoid is padded with -1.
        held = (_holds(type, self._ranges[use.value]) for use in unit.inputs if type)
        return type if all(held) else None

    def is_int8(self, value: SSAValue) -> bool:
        return value in self._int8

    def free_sources(self) -> Iterator[SSAValue]:
        """The tensors whose ranges are ours to choose."""
        return (value for value in self._sources if value not in self._given)

    def types(self, chosen: Ranges) -> dict[SSAValue, UniformType]:
        """Of all int8 tensors. `chosen` has ranges to take in place of the measured ones."""
        ranges: dict[SSAValue, Range] = {}

        def widen(value: SSAValue, range: Range) -> None:
            group = self._groups.find(value)
            ranges[group] = range.joined(ranges.get(group, range))

        for value in self._sources:
            widen(value, chosen.get(value, self._ranges[value]))
        for use in self._apart:
            widen(use.op.results[0], chosen.get(use.value, self._ranges[use.value]))
        given = {self._groups.find(v): type for v, type in self._given.items() if v in self._int8}

        def type_of(group: SSAValue) -> UniformType:
            return given.get(group) or arrays.asymmetric(*ranges[group])

        for unit in self.units:
            if (unit.parameters or unit.kind in _RESCALING) and unit.outputs[0] in self._int8:
                inputs = [value for value in unit.variables if value in self._int8]
                steps = [type_of(self._groups.find(value)).scales[0] for value in inputs]
                least = 255 * _kernel_step(unit, steps) / _MAX_RESCALING
                if ranges[self._groups.find(unit.outputs[0])].width < least:
                    widen(unit.outputs[0], Range(0, least))
        types = {group: type_of(group) for group in map(self._groups.find, self._int8)}
        return {value: types[self._groups.find(value)] for value in self._int8}


def _kernel_step(unit: Unit, steps: Sequence[float]) -> float:
    """That of the integers which its kernel rescales, from those of its variables."""
    if unit.parameters:
        return steps[0] * float(unit.parameters.scales().max())
    if unit.multiplies:
        return math.prod(steps) if steps[1:] else 0
    return max(steps, default=0)


def has_results(ports: Collection[SSAValue]) -> bool:
    return any(isinstance(value.owner, Operation) for value in ports)


def type_after(value: SSAValue) -> UniformType | None:
    """What the value's only user quantizes it to."""
    user = value.get_user_of_unique_use()
    return uniform_type(user.result) if isinstance(user, Quantize) else None


def trained_type_after(value: SSAValue) -> UniformType | None:
    """The int8 type that loses nothing, as the value's only user rounds it anyway."""
    return _usable(type_after(value)) or qdq.finer_type(value.get_user_of_unique_use())


def _range_of(type: UniformType) -> Range:
    return Range(*(type.scales[0] * (end - type.zero_points[0]) for end in type.storage_range))


def _holds(type: UniformType, range: Range) -> bool:
    """To within a step."""
    (low, high), step = _range_of(type), type.scales[0]
    return low - step <= range.low and range.high <= high + step


def _usable(type: UniformType | None) -> UniformType | None:
    return type if type and type.storage_type == i8 and type.granularity == "tensor" else None


def _known_range(value: SSAValue) -> Range | None:
    if (elements := constant_of(value)) is not None:
        return Range.of(elements.array())
    if isinstance(op := value.owner, tf.FakeQuantOp) and (grid := op.constant_grid()):
        return Range(float(grid.low.min()), float(grid.high.max()))
    return None


def before_layers(units: Sequence[Unit]) -> set[Operation]:
    """The ops whose results reach a layer."""
    found: set[Operation] = set()
    pending = [use.value.owner for unit in units if unit.kind == "layer" for use in unit.inputs]
    while pending:
        if isinstance(op := pending.pop(), Operation) and op not in found:
            found.add(op)
            pending += (value.owner for value in inputs_of(op))
    return found
