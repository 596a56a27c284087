"""Improves a recipe step by step. A step stays only if the samples set aside confirm it."""

from dataclasses import replace

from xdsl.ir import SSAValue

from conv_opt.diagnostics import CompileError, show_progress
from conv_opt.ir.broadcasts import data_users
from conv_opt.lazy import Array
from conv_opt.passes.quantization.calibration import Calibration
from conv_opt.passes.quantization.equalization import ChannelGraph
from conv_opt.passes.quantization.recipe import Recipe
from conv_opt.passes.quantization.rounding import compensated, corrected_bias
from conv_opt.passes.quantization.scheme import before_layers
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
_RUNS_FOR_RANKING = 4
_WORTH_FLOAT = 2.0
"""Decibels that ops must gain to leave int8."""


class Search:
    def __init__(self, recipe: Recipe, trials: Trials) -> None:
        self.recipe, self._trials = recipe, trials
        self.total = trials.total(recipe, "minimum and maximum")
        self.methods: list[str] = []

    def _try(self, method: str, recipe: Recipe, least_gain: float = 0) -> bool:
        total = self._trials.total(recipe, method)
        if is_better := total > self.total + least_gain:
            self.methods.append(f"{method} ({total - self.total:+.1f} dB)")
            self.recipe, self.total = recipe, total
        return is_better

    def equalize(self, graph: ChannelGraph, extremes: dict[SSAValue, Extremes]) -> None:
        factors = graph.factors(extremes)
        if all((each == 1).all() for each in factors.values()):
            return
        layers = [unit.parameters for unit in self.recipe.units if unit.parameters]
        before = [(layer.weights, layer.bias) for layer in layers]
        graph.apply(factors)
        measured = {value: each.scaled(factors.get(value, 1)) for value, each in extremes.items()}
        if not self._try("equalized channels", replace(self.recipe, measured=measured)):
            for layer, (weights, bias) in zip(layers, before, strict=True):
                if layer.weights is not weights:
                    layer.replace(weights, bias)

    def refine(self, calibration: Calibration) -> None:
        measured = self.recipe.measured
        sources = (value for value in self.recipe.scheme().free_sources() if value in measured)
        useful = {value: measured[value] for value in sources} | self._unsaturated()
        histograms = {v: Histogram(each) for v, each in useful.items() if Histogram.can_count(each)}
        moments = calibration.details(histograms, self.recipe.layers)
        self._try("compensated rounding", replace(self.recipe, weights=_rounded(moments)))
        if ranges := {value: each.least_squares_range() for value, each in histograms.items()}:
            self._try("least-squares ranges", replace(self.recipe, ranges=ranges))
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
        if decoding and not recipe.ports:
            reason = "stays in float: it follows the last layer, and int8 would cost much there"
            skipped = {**recipe.skipped, **dict.fromkeys(decoding, reason)}
            self._try("decoding in float", replace(recipe, skipped=skipped), _WORTH_FLOAT)

    def cover(self, fitted: dict[SSAValue, Extremes], aside: dict[SSAValue, Extremes]) -> None:
        """Stretches the ranges to the samples set aside, and then to inputs that no sample shows.

        An end that was narrowed on purpose stays.
        """
        measured, ranges = dict(self.recipe.measured), dict(self.recipe.ranges)
        for value, each in aside.items():
            old = measured.get(value, each.range)
            measured[value] = new = old.joined(each.range)
            rooms = fitted.get(value, each).headroom()
            ends = zip(ranges.get(value, old), old, new, rooms, strict=True)
            ranges[value] = Range(*(_stretched(*end) for end in ends))
        for unit in self.recipe.units:
            if unit.activation == "relu6" and (own := ranges.get(unit.outputs[0])):
                ranges[unit.outputs[0]] = Range(own.low, min(own.high, 6))
        self.recipe = replace(self.recipe, measured=measured, ranges=ranges)
        self.total = self._trials.total(self.recipe, "the ranges of all samples")

    def _unsaturated(self) -> dict[SSAValue, Range]:
        """For the tensors that only an activation reads."""
        ranges: dict[SSAValue, Range] = {}
        for unit in self.recipe.units:
            limits, x = _SATURATED.get(unit.activation or ""), unit.inputs[0].value
            is_alone = unit.kind == "activation" and all(op in unit.ops for op in data_users(x))
            if is_alone and limits and x in self.recipe.measured:
                low, high = self.recipe.measured[x]
                ranges[x] = Range(max(low, limits.low), min(high, limits.high))
        return ranges

    def reach(self, decibels: float) -> None:
        """Keeps the most harmful units in float, and then gives back those that it can spare."""
        if self.total >= decibels:
            return
        base, ranked = self.recipe, self._by_harm()
        reason = f"not quantized: it stays in float to reach {decibels:g} dB"

        def without(units: list[Unit]) -> tuple[Recipe, float]:
            recipe = replace(base, skipped={**base.skipped, **dict.fromkeys(units, reason)})
            return recipe, self._trials.total(recipe, f"{len(units)} layers in float")

        too_few, enough = 0, len(ranked)
        if (best := without(ranked))[1] < decibels:
            raise CompileError(f"quantize: min-snr={decibels:g} is out of reach")
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if (tried := without(ranked[:middle]))[1] >= decibels:
                best, enough = tried, middle
            else:
                too_few = middle
        kept = ranked[:enough]
        for unit in reversed(kept[:-1]):
            fewer = [each for each in kept if each is not unit]
            if (tried := without(fewer))[1] >= decibels:
                best, kept = tried, fewer
        self.recipe, self.total = best

    def _by_harm(self) -> list[Unit]:
        """The worst first: layers by the model's ratio when they alone are quantized."""
        recipe, layers = self.recipe, self.recipe.layers
        totals: dict[Unit, float] = {}
        for count, unit in enumerate(layers, 1):
            others = {each: "" for each in layers if each is not unit}
            alone = replace(recipe, skipped={**recipe.skipped, **others}, ports=())
            label = f"layer {count} of {len(layers)}"
            totals[unit] = self._trials.total(alone, label, _RUNS_FOR_RANKING)
        return sorted(layers, key=totals.__getitem__)


def plain_recipe(recipe: Recipe, calibration: Calibration, trials: Trials) -> Search:
    """Minimum and maximum, and weights rounded to nearest."""
    extremes = calibration.extremes(calibration.samples.all, recipe.with_ranges, {})
    return Search(_with_ranges(recipe, extremes), trials)


def best_recipe(recipe: Recipe, calibration: Calibration, trials: Trials) -> Search:
    samples, units = calibration.samples, recipe.with_ranges
    graph = ChannelGraph(units)
    axes = {value: lanes.axis for value, lanes in graph.lanes.items()}
    extremes = calibration.extremes(samples.for_fitting, units, axes)
    search = Search(_with_ranges(recipe, extremes), trials)
    search.spare_decoding()
    search.equalize(graph, extremes)
    search.refine(calibration)
    search.cover(extremes, calibration.extremes(samples.set_aside, units, {}))
    return search


def _stretched(chosen: float, fitted: float, of_all: float, headroom: float) -> float:
    is_untouched = chosen == fitted or (headroom > 1 and abs(chosen) > _NEARLY * abs(fitted))
    return of_all * headroom if is_untouched else chosen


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
