"""Improves a recipe step by step. A step stays only if the samples for choosing confirm it.

The sample with the largest values is among those. If scaling the channels loses at first, later
steps are taken both with and without it. Last, ranges grow to cover all samples, a narrowed one
only for a sample that is well beyond those it was fitted to.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import SSAValue

from conv_opt.diagnostics import show_progress
from conv_opt.ir.broadcasts import data_users
from conv_opt.lazy import Array
from conv_opt.passes.quantization.calibration import Calibration, Measured
from conv_opt.passes.quantization.equalization import ChannelGraph
from conv_opt.passes.quantization.factors import chosen_factors
from conv_opt.passes.quantization.recipe import Recipe
from conv_opt.passes.quantization.rounding import compensated, corrected_bias
from conv_opt.passes.quantization.scaling import ScaledCopy
from conv_opt.passes.quantization.scheme import Ranges, before_layers, has_results
from conv_opt.passes.quantization.statistics import SATURATED, Histogram, Moments, Range
from conv_opt.passes.quantization.trials import Trials
from conv_opt.passes.quantization.units import Unit

_NEARLY = 0.8
"""An end that was narrowed to less than this share of its extreme gets no headroom."""
_LOUDER = 1.25
"""A sample that exceeds a tensor's extreme by this factor is not part of the same tail."""
_CLIPPING_COSTS = (1, 4)
"""Against rounding. Clipping errors all have one sign, so in some networks they add up."""
_EQUALIZED = "equalized channels"
_WORTH_FLOAT = 2.0
"""Decibels that ops must gain to leave int8."""


class Fitted(NamedTuple):
    recipe: Recipe
    """For the module, or for a copy with scaled channels."""
    methods: list[str]
    gain: float
    """In decibels, over minimum and maximum."""
    ranges: Callable[[Measured], Ranges]
    """From what is measured in the module, to the ranges of the recipe's tensors."""


class Search:
    def __init__(
        self, recipe: Recipe, extremes: Measured, trials: Trials, copy: ScaledCopy | None = None
    ) -> None:
        self._extremes, self._trials, self._copy = extremes, trials, copy
        self.ranges = copy.ranges if copy else ranges_of
        self.recipe = replace(recipe, measured=self.ranges(extremes))
        self.total = trials.total(self.recipe, _EQUALIZED if copy else "minimum and maximum")
        self.methods: list[str] = []

    def _try(self, method: str, *recipes: Recipe, least_gain: float = 0) -> None:
        best, bar = None, self.total + least_gain
        for recipe in recipes:
            if (total := self._trials.total(recipe, method, bar)) > bar:
                best, bar = recipe, total
        if best:
            self.methods.append(_with_gain(method, bar - self.total))
            self.recipe, self.total = best, bar

    def equalized(self, graph: ChannelGraph) -> "Search | None":
        """Another search, from scaled channels."""
        show_progress("quantize: equalizing channels")
        factors = chosen_factors(graph, self._extremes)
        if all((each == 1).all() for each in factors.values()) and not graph.gates:
            return None
        copy = ScaledCopy(self.recipe.module, graph, factors)
        other = Search(copy.recipe(self.recipe), self._extremes, self._trials, copy)
        other.methods = [*self.methods, _with_gain(_EQUALIZED, other.total - self.total)]
        return other

    def refine(self, calibration: Calibration) -> None:
        calibration, measured = calibration.of(self.recipe.module), self.recipe.measured
        sources = (value for value in self.recipe.scheme().free_sources() if value in measured)
        useful = {value: measured[value] for value in sources} | _unsaturated(self.recipe)
        histograms = {v: Histogram(each) for v, each in useful.items() if Histogram.can_count(each)}
        moments = calibration.details(histograms, self.recipe.layers)
        self._try("compensated rounding", replace(self.recipe, weights=_rounded(moments)))
        narrowed: list[Recipe] = []
        for cost in _CLIPPING_COSTS if histograms else ():
            ranges = {value: each.least_squares_range(cost) for value, each in histograms.items()}
            narrowed.append(replace(self.recipe, ranges=ranges))
        self._try("least-squares ranges", *narrowed)
        biases = {
            unit: corrected_bias(own, self.recipe.weights.get(unit, own.weights), each)
            for unit, each in moments.items()
            if (own := unit.parameters) and own.bias is not None
        }
        if biases:
            self._try("corrected biases", replace(self.recipe, biases=biases))

    def add_headroom(self) -> None:
        """For inputs that no sample shows.

        Scaled channels all come near the ends of their range, so they always need it, though
        a few samples seldom show that.
        """
        ranges, measured = dict(self.recipe.ranges), self.recipe.measured
        for original, each in self._extremes.items():
            value = self._copy.tensor(original) if self._copy else original
            chosen = ranges.get(value, measured[value])
            if (grown := Range(*map(_grown, chosen, measured[value], each.headroom()))) != chosen:
                ranges[value] = grown
        if ranges != self.recipe.ranges:
            recipe = _within_limits(replace(self.recipe, ranges=ranges), self.recipe)
            self._try("headroom", recipe, least_gain=-math.inf if self._copy else 0)

    def spare_decoding(self) -> None:
        """After the last layer, a detector adds a grid and multiplies by sizes: 8 bits are few."""
        recipe, inside = self.recipe, before_layers(self.recipe.units)
        decoding = [
            unit
            for unit in recipe.scheme().units
            if unit.kind == "arithmetic" and unit.head not in inside and len(unit.variables) == 1
        ]
        if decoding and not has_results(recipe.ports):
            reason = "stays in float: it follows the last layer, and int8 would cost much there"
            skipped = {**recipe.skipped, **dict.fromkeys(decoding, reason)}
            self._try(
                "decoding in float", replace(recipe, skipped=skipped), least_gain=_WORTH_FLOAT
            )


def _grown(chosen: float, extreme: float, headroom: float) -> float:
    is_near = headroom > 1 and abs(chosen) > _NEARLY * abs(extreme)
    return extreme * headroom if is_near else chosen


def ranges_of(extremes: Measured) -> Ranges:
    return {value: each.range for value, each in extremes.items()}


def best_recipe(
    recipe: Recipe,
    graph: ChannelGraph,
    extremes: Measured,
    calibration: Calibration,
    trials: Trials,
) -> Fitted:
    search = Search(recipe, extremes, trials)
    start = search.total
    search.spare_decoding()
    search = _refined(search, search.equalized(graph), calibration)
    search.add_headroom()
    return Fitted(search.recipe, search.methods, search.total - start, search.ranges)


def _refined(unscaled: Search, scaled: Search | None, calibration: Calibration) -> Search:
    """With scaled channels or without.

    Scaling moves noise from the activations to the weights, where compensated rounding removes
    most of it. So if it loses at first, only the two finished recipes can tell which is better.
    """
    if scaled is None:
        unscaled.refine(calibration)
        return unscaled
    wins_at_once, place = scaled.total > unscaled.total, len(unscaled.methods)
    scaled.refine(calibration)
    if wins_at_once:
        return scaled
    unscaled.refine(calibration)
    if not scaled.total > unscaled.total:
        return unscaled
    scaled.methods[place] = _with_gain(_EQUALIZED, scaled.total - unscaled.total)
    return scaled


def _with_gain(method: str, decibels: float) -> str:
    return f"{method} ({decibels:+.1f} dB)"


def covering(recipe: Recipe, more: Ranges) -> Recipe:
    """With ranges that serve more samples."""
    measured, ranges = dict(recipe.measured), dict(recipe.ranges)
    for value, each in more.items():
        old = measured.get(value, each)
        measured[value] = new = old.joined(each)
        ranges[value] = Range(*map(_stretched, ranges.get(value, old), old, new))
    return _within_limits(replace(recipe, measured=measured, ranges=ranges), recipe)


def _stretched(chosen: float, old: float, new: float) -> float:
    """An end that was narrowed on purpose stays, unless the new samples are of another kind."""
    if abs(chosen) < abs(old) and abs(new) <= _LOUDER * abs(old):
        return chosen
    return max(chosen, new, key=abs)


def _within_limits(recipe: Recipe, before: Recipe) -> Recipe:
    """No range grows where nothing can use it: past a ReLU6, or where an activation is flat."""
    ranges = dict(recipe.ranges)
    for unit in recipe.units:
        if unit.activation == "relu6" and (own := ranges.get(unit.outputs[0])):
            ranges[unit.outputs[0]] = Range(own.low, min(own.high, 6))
    for value, limits in _limits(recipe).items():
        if (old := before.ranges.get(value)) and (own := ranges.get(value)):
            low, high = limits.joined(old)
            ranges[value] = Range(max(own.low, low), min(own.high, high))
    return replace(recipe, ranges=ranges)


def _limits(recipe: Recipe) -> dict[SSAValue, Range]:
    """For the tensors that only an int8 activation reads."""
    found: dict[SSAValue, Range] = {}
    for unit in recipe.scheme().units:
        limits, x = SATURATED.get(unit.activation or ""), unit.inputs[0].value
        is_alone = unit.kind == "activation" and all(op in unit.ops for op in data_users(x))
        if is_alone and limits and x in recipe.measured:
            found[x] = limits
    return found


def _unsaturated(recipe: Recipe) -> dict[SSAValue, Range]:
    return {
        x: Range(max(recipe.measured[x].low, low), min(recipe.measured[x].high, high))
        for x, (low, high) in _limits(recipe).items()
    }


def _rounded(moments: dict[Unit, Moments]) -> dict[Unit, Array]:
    weights: dict[Moments, Array] = {}
    for count, (unit, each) in enumerate(moments.items(), 1):
        show_progress(f"quantize: rounding weights, layer {count} of {len(moments)}")
        assert unit.parameters is not None
        if each not in weights:  # Layers that share their weights share their moments.
            weights[each] = compensated(unit.parameters, each)
    return {unit: weights[each] for unit, each in moments.items()}
