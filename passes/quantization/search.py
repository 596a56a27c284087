"""Improves a recipe step by step. A step stays only if the samples for choosing confirm it."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from xdsl.ir import SSAValue

from conv_opt.diagnostics import show_progress
from conv_opt.ir.broadcasts import data_users
from conv_opt.lazy import Array
from conv_opt.passes.quantization.calibration import Calibration
from conv_opt.passes.quantization.equalization import ChannelGraph
from conv_opt.passes.quantization.recipe import Recipe
from conv_opt.passes.quantization.rounding import compensated, corrected_bias
from conv_opt.passes.quantization.scheme import before_layers, has_results
from conv_opt.passes.quantization.statistics import Extremes, Histogram, Moments, Range
from conv_opt.passes.quantization.trials import Trials
from conv_opt.passes.quantization.units import Unit

_SATURATED = {
    "relu": Range(0, float("inf")),
    "relu6": Range(0, 6),
    "hard_sigmoid": Range(-3, 3),
    "hard_swish": Range(-3, float("inf")),
    "sigmoid": Range(-6.3, 6.3),
    "tanh": Range(-3.2, 3.2),
    "gelu": Range(-4, float("inf")),
    "gelu_tanh": Range(-4, float("inf")),
}
"""Outside these ranges, an activation's int8 result no longer changes."""
_NEARLY = 0.8
_LOUDER = 1.25
"""A sample that exceeds a tensor's extreme by this factor is not part of the same tail."""
_CLIPPING_COSTS = (1, 4)
"""Against rounding. Clipping errors all have one sign, so in some networks they add up."""
_RUNS_FOR_RANKING = 4
_WORTH_FLOAT = 2.0
"""Decibels that ops must gain to leave int8."""


class Search:
    def __init__(self, recipe: Recipe, trials: Trials, label: str = "minimum and maximum") -> None:
        self.recipe, self._trials = recipe, trials
        self.total = trials.total(recipe, label)
        self.methods: list[str] = []

    def _try(self, method: str, recipe: Recipe, least_gain: float = 0) -> bool:
        total = self._trials.total(recipe, method)
        if is_better := total > self.total + least_gain:
            self.methods.append(_with_gain(method, total - self.total))
            self.recipe, self.total = recipe, total
        return is_better

    def equalized(self, graph: ChannelGraph, extremes: dict[SSAValue, Extremes]) -> "Search | None":
        """Another search, from scaled channels. This changes the module's weights."""
        factors = graph.factors(extremes)
        if all((each == 1).all() for each in factors.values()):
            return None
        graph.apply(factors)
        measured = {value: each.scaled(factors.get(value, 1)) for value, each in extremes.items()}
        scaled = replace(self.recipe, measured=measured, scaled_clips=graph.scaled_clips(factors))
        other = Search(scaled, self._trials, "equalized channels")
        other.methods = [*self.methods, _with_gain("equalized channels", other.total - self.total)]
        return other

    def refine(self, calibration: Calibration) -> None:
        measured = self.recipe.measured
        sources = (value for value in self.recipe.scheme().free_sources() if value in measured)
        useful = {value: measured[value] for value in sources} | _unsaturated(self.recipe)
        histograms = {v: Histogram(each) for v, each in useful.items() if Histogram.can_count(each)}
        moments = calibration.details(histograms, self.recipe.layers)
        self._try("compensated rounding", replace(self.recipe, weights=_rounded(moments)))
        for cost in _CLIPPING_COSTS if histograms else ():
            ranges = {value: each.least_squares_range(cost) for value, each in histograms.items()}
            if self._try("least-squares ranges", replace(self.recipe, ranges=ranges)):
                break
        biases = {
            unit: corrected_bias(own, self.recipe.weights.get(unit, own.weights), each)
            for unit, each in moments.items()
            if (own := unit.parameters) and own.bias is not None
        }
        if biases:
            self._try("corrected biases", replace(self.recipe, biases=biases))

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
            self._try("decoding in float", replace(recipe, skipped=skipped), _WORTH_FLOAT)


def min_max_recipe(recipe: Recipe, calibration: Calibration) -> Recipe:
    """Minimum and maximum, and weights rounded to nearest."""
    indices = calibration.samples.for_shaping
    return _with_ranges(recipe, calibration.extremes(indices, recipe.with_ranges, {}))


def best_recipe(
    recipe: Recipe, calibration: Calibration, trials: Trials
) -> tuple[Recipe, list[str]]:
    """With the steps that it took."""
    samples, units = calibration.samples, recipe.with_ranges
    graph = ChannelGraph(units)
    axes = {value: lanes.axis for value, lanes in graph.lanes.items()}
    extremes = calibration.extremes(samples.for_fitting, units, axes)
    search = Search(_with_ranges(recipe, extremes), trials)
    search.spare_decoding()
    search = _refined(search, graph, extremes, calibration)
    more = calibration.extremes(samples.for_choosing, units, {})
    return _with_headroom(covering(search.recipe, more), extremes), search.methods


def _refined(
    plain: Search, graph: ChannelGraph, extremes: dict[SSAValue, Extremes], calibration: Calibration
) -> Search:
    """With scaled channels or without.

    Scaling moves noise from the activations to the weights, where compensated rounding removes
    most of it. So if it loses at first, only the two finished recipes can tell which is better.
    """
    restore_plain = _restorer(plain.recipe)
    if (scaled := plain.equalized(graph, extremes)) is None:
        plain.refine(calibration)
        return plain
    wins_at_once, place = scaled.total > plain.total, len(plain.methods)
    scaled.refine(calibration)
    if wins_at_once:
        return scaled
    restore_scaled = _restorer(scaled.recipe)
    restore_plain()
    plain.refine(calibration)
    if not scaled.total > plain.total:
        return plain
    restore_scaled()
    scaled.methods[place] = _with_gain("equalized channels", scaled.total - plain.total)
    return scaled


def _restorer(recipe: Recipe) -> Callable[[], None]:
    """It gives the module back the weights that it has now."""
    layers = [unit.parameters for unit in recipe.units if unit.parameters]
    saved = [(layer.weights, layer.bias) for layer in layers]

    def restore() -> None:
        for layer, (weights, bias) in zip(layers, saved, strict=True):
            if layer.weights is not weights:
                layer.replace(weights, bias)

    return restore


def _with_gain(method: str, decibels: float) -> str:
    return f"{method} ({decibels:+.1f} dB)"


def covering(recipe: Recipe, more: Mapping[SSAValue, Extremes]) -> Recipe:
    """With ranges that serve more samples."""
    measured, ranges = dict(recipe.measured), dict(recipe.ranges)
    for value, each in more.items():
        old = measured.get(value, each.range)
        measured[value] = new = old.joined(each.range)
        ranges[value] = Range(*map(_stretched, ranges.get(value, old), old, new))
    return _within_limits(replace(recipe, measured=measured, ranges=ranges), recipe)


def _stretched(chosen: float, old: float, new: float) -> float:
    """An end that was narrowed on purpose stays, unless the new samples are of another kind."""
    if abs(chosen) < abs(old) and abs(new) <= _LOUDER * abs(old):
        return chosen
    return max(chosen, new, key=abs)


def _with_headroom(recipe: Recipe, fitted: Mapping[SSAValue, Extremes]) -> Recipe:
    """For inputs that no sample shows."""

    def grown(chosen: float, extreme: float, headroom: float) -> float:
        is_near = headroom > 1 and abs(chosen) > _NEARLY * abs(extreme)
        return extreme * headroom if is_near else chosen

    ranges = dict(recipe.ranges)
    for value, each in fitted.items():
        measured = recipe.measured[value]
        ranges[value] = Range(*map(grown, ranges.get(value, measured), measured, each.headroom()))
    return _within_limits(replace(recipe, ranges=ranges), recipe)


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
        limits, x = _SATURATED.get(unit.activation or ""), unit.inputs[0].value
        is_alone = unit.kind == "activation" and all(op in unit.ops for op in data_users(x))
        if is_alone and limits and x in recipe.measured:
            found[x] = limits
    return found


def _unsaturated(recipe: Recipe) -> dict[SSAValue, Range]:
    return {
        x: Range(max(recipe.measured[x].low, low), min(recipe.measured[x].high, high))
        for x, (low, high) in _limits(recipe).items()
    }


def layers_to_spare(
    recipe: Recipe, trials: Trials, is_enough: Callable[[list[Unit]], bool]
) -> list[Unit] | None:
    """The most harmful ones, less those that are not needed. None if not even all are enough."""
    ranked = _by_harm(recipe, trials)
    if not is_enough(ranked):
        return None
    too_few, enough = 0, len(ranked)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(ranked[:middle]) else (middle, enough)
    kept = ranked[:enough]
    for unit in reversed(kept[:-1]):
        if is_enough(fewer := [each for each in kept if each is not unit]):
            kept = fewer
    return kept


def _by_harm(recipe: Recipe, trials: Trials) -> list[Unit]:
    """The worst first: layers by the model's ratio when they alone are quantized."""
    layers = recipe.layers
    totals: dict[Unit, float] = {}
    for count, unit in enumerate(layers, 1):
        others = {each: "" for each in layers if each is not unit}
        alone = replace(recipe, skipped={**recipe.skipped, **others}, ports=())
        totals[unit] = trials.total(alone, f"layer {count} of {len(layers)}", _RUNS_FOR_RANKING)
    return sorted(layers, key=totals.__getitem__)


def _with_ranges(recipe: Recipe, extremes: dict[SSAValue, Extremes]) -> Recipe:
    return replace(recipe, measured={value: each.range for value, each in extremes.items()})


def _rounded(moments: dict[Unit, Moments]) -> dict[Unit, Array]:
    weights: dict[Moments, Array] = {}
    for count, (unit, each) in enumerate(moments.items(), 1):
        show_progress(f"quantize: rounding weights, layer {count} of {len(moments)}")
        assert unit.parameters is not None
        if each not in weights:  # Layers that share their weights share their moments.
            weights[each] = compensated(unit.parameters, each)
    return {unit: weights[each] for unit, each in moments.items()}
