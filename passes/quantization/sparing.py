"""Finds the few tensors and weights to spare: to keep in float, as their rounding ruins the model.

A tensor's own ratio does not tell: a logarithm or a norm further on may magnify little noise. So
the float model is run with only some tensors rounded, and the noisiest group is halved again and
again. That takes a few runs for each tensor that is found, however many the model has.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.utils.disjoint_set import DisjointSet

from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.lazy import Array
from conv_opt.passes.quantization.labels import labels_of
from conv_opt.passes.quantization.recipe import Recipe
from conv_opt.passes.quantization.trials import Trials
from conv_opt.passes.quantization.units import Unit

_ROOM = 3.0
"""Decibels. Weights stay in int8 if they alone leave the model this far above its floor."""


class Rounding(NamedTuple):
    """Of one tensor, however it is moved or reshaped, or of one layer's weights."""

    units: Sequence[Unit]
    """Those that must compute in float to do without it."""
    tensors: dict[SSAValue, UniformType]
    """Empty for weights."""
    description: str


def sparing(recipe: Recipe, roundings: Sequence[Rounding], floor: float) -> Recipe:
    in_float, skipped = dict(recipe.in_float), dict(recipe.skipped)
    for units, tensors, _ in roundings:
        if tensors:
            in_float |= dict.fromkeys(units, f"computes in float to reach {floor:g} dB")
        else:
            skipped |= dict.fromkeys(units, f"not quantized: it needs f32 to reach {floor:g} dB")
    return replace(recipe, in_float=in_float, skipped=skipped)


def by_harm(recipe: Recipe, trials: Trials, floor: float) -> Iterator[Rounding]:
    """The worst first, by the noise that each makes in the model's results."""
    weights = {unit: _rounded_weights(recipe, unit) for unit in recipe.layers}
    labels = labels_of([unit.head for unit in recipe.units])
    stored = [Rounding([unit], {}, f"the weights of {labels[unit.head]}") for unit in weights]
    tensors = _tensors(recipe, labels)

    def total(group: Sequence[Rounding]) -> float:
        types = {value: type for each in group for value, type in each.tensors.items()}
        layers = (each.units[0] for each in group if not each.tensors)
        return trials.total_with(recipe, types, {unit.head: weights[unit] for unit in layers})

    if total(stored) < floor + _ROOM:
        tensors, stored = [*tensors, *stored], []
    for group in (tensors, stored):
        yield from _worst_first(group, total)


def _worst_first(
    roundings: Sequence[Rounding], total: Callable[[Sequence[Rounding]], float]
) -> Iterator[Rounding]:
    """A group is at least as noisy as its worst member."""
    ties = count()
    groups = [(0.0, next(ties), roundings)] if roundings else []
    while groups:
        *_, group = heapq.heappop(groups)
        if middle := len(group) // 2:
            for half in (group[:middle], group[middle:]):
                heapq.heappush(groups, (total(half), next(ties), half))
        else:
            yield group[0]


def _rounded_weights(recipe: Recipe, unit: Unit) -> Array:
    if (weights := recipe.weights.get(unit)) is not None:
        return weights
    assert unit.parameters is not None
    return arrays.rounded(unit.parameters.weights, arrays.symmetric(unit.parameters.scales()))


def _tensors(recipe: Recipe, labels: Mapping[Operation, str]) -> list[Rounding]:
    """A tensor is float if its maker is, and the layers that read it. Other readers follow."""
    scheme = recipe.scheme()
    types = scheme.types(recipe.ranges)
    alike = DisjointSet(list(types))
    for unit in scheme.units:
        for value in (*unit.variables, *unit.outputs) if unit.keeps_type else ():
            alike.union(unit.outputs[0], value)
    units: dict[SSAValue, dict[Unit, None]] = {}
    tensors: dict[SSAValue, dict[SSAValue, UniformType]] = {}
    for unit in scheme.units:
        for value in (*(unit.variables if unit.kind == "layer" else ()), *unit.outputs):
            if value in types:
                units.setdefault(alike.find(value), {})[unit] = None
                tensors.setdefault(alike.find(value), {})[value] = types[value]
    return [_of_tensor(list(units[key]), tensors[key], labels) for key in units]


def _of_tensor(
    units: list[Unit], tensors: dict[SSAValue, UniformType], labels: Mapping[Operation, str]
) -> Rounding:
    side = "result" if units[0].outputs[0] in tensors else "input"
    return Rounding(units, tensors, f"the {side} of {labels[units[0].head]}")


def fewest(
    ranked: Iterator[Rounding], is_enough: Callable[[Sequence[Rounding]], bool]
) -> list[Rounding] | None:
    """As many of the first as it takes. None if not even all are enough."""
    taken: list[Rounding] = []
    while True:
        too_few = len(taken)
        taken += islice(ranked, 1 + too_few // 2)
        if len(taken) == too_few:
            return None
        if is_enough(taken):
            break
    enough = len(taken)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(taken[:middle]) else (middle, enough)
    return taken[:enough]
