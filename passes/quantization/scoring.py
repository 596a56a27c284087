"""Fits a recipe to some samples, and scores it on the others.

The ranges must serve the scoring samples too. So those are scored both before and after the ranges
grow to hold them, and the lower ratio counts. Samples with unusually large values never have more
than their share among them: if only one to three of 64 are such, the ratio is that of the others.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import CompileError, warn
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.symbols import functions_of
from conv_opt.ir.tensors import element_of
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.calibration import Calibration, Measured
from conv_opt.passes.quantization.equalization import ChannelGraph
from conv_opt.passes.quantization.recipe import Recipe
from conv_opt.passes.quantization.samples import NEEDED_TO_SCORE
from conv_opt.passes.quantization.search import Fitted, best_recipe, covering, ranges_of
from conv_opt.passes.quantization.sparing import Rounding, by_harm, fewest, sparing
from conv_opt.passes.quantization.statistics import Range
from conv_opt.passes.quantization.trials import Trials
from conv_opt.passes.quantization.units import JOINS

_RUINED = 3.0
"""Decibels. The noise is then half as strong as the signal."""
_RUNS_FOR_RANKING = 4
_TO_CONFIRM = 32
_MAX_MOVED = 3
_NAMED_IN_ERROR = 3
_BEYOND_CHANCE = 10.0
"""Decibels. A search that gains more needs no second comparison with minimum and maximum."""


class _Candidate(NamedTuple):
    written: Recipe
    """Its ranges serve all samples, even those that score it."""
    blind: Recipe
    """The same, before its ranges grew to serve those."""
    methods: Sequence[str]
    spared: Sequence[str] = ()

    def written_total(self, trials: Trials, bar: float = -math.inf) -> float:
        return trials.total(self.written, "the ranges of all samples", bar)

    def score(self, trials: Trials, written_total: float, bar: float = -math.inf) -> float:
        """The lower ratio: new inputs get the written steps, and the blind ranges' clipping."""
        if _types(self.blind) == _types(self.written):
            return written_total
        return min(written_total, trials.total(self.blind, "samples that shaped no range", bar))

    def sparing(self, roundings: Sequence[Rounding], floor: float) -> "_Candidate":
        written, blind = (sparing(each, roundings, floor) for each in (self.written, self.blind))
        return _Candidate(written, blind, self.methods, [each.description for each in roundings])


def calibrated(recipe: Recipe, calibration: Calibration, searches: bool, floor: float) -> Recipe:
    """Leaves the ratios in the module, if the samples can tell them. May scale its channels."""
    samples = calibration.samples
    if not recipe.layers:
        measured = calibration.extremes(samples.all, dict.fromkeys(_own_ports(recipe)))
        return _with_port_ranges(recipe, recipe, measured)
    if recipe.mode == "static":
        samples.warn_of_wild_sample()
    (candidate, *rivals), scoring = _candidates(recipe, calibration, searches)
    total = candidate.written_total(scoring)
    for rival in rivals:
        if (other := rival.written_total(scoring, total)) > total:
            candidate, total = rival, other
    total = candidate.score(scoring, total)
    if not samples.for_scoring or not scoring.has_signal:
        warn(f"quantize: the signal-to-noise ratio is not measured, as {NEEDED_TO_SCORE}")
    else:
        if total < floor and recipe.integers_only:
            raise _below_floor(candidate.written, scoring, total, floor)
        if total < floor:
            others, _ = calibration.trials(samples.for_shaping[:_TO_CONFIRM], recipe.units, {})
            candidate, total = _reaching(floor, candidate, scoring, others)
        if total < _RUINED:
            ratio = f"the signal-to-noise ratio is only {total:.1f} dB"
            warn(f"quantize: {ratio}: --report shows the worst layers")
        for unit, noise in scoring.noise(candidate.written).items():
            marks.mark_layer(unit.head, *noise)
        marks.mark_total(calibration.function, total, candidate.methods)
        marks.mark_spared(calibration.function, candidate.spared)
    _take_bodies(calibration.module, candidate.written.module)
    return candidate.written


def _take_bodies(module: ModuleOp, copy: ModuleOp) -> None:
    if copy is not module:
        for name, function in functions_of(copy).items():
            body = functions_of(module)[name].body
            for block in list(body.blocks):
                body.detach_block(block).drop_all_references()
            function.body.move_blocks(body)


def _candidates(
    recipe: Recipe, calibration: Calibration, searches: bool
) -> tuple[list[_Candidate], Trials]:
    """What the search finds, and plain minimum and maximum, which it must not fall behind.

    The trials are for scoring them.
    """
    samples, units = calibration.samples, recipe.with_ranges
    if searches and not samples.for_choosing:
        warn("quantize: too few samples to set some aside: taking minimum and maximum")
        searches = False
    graph = ChannelGraph(units if searches else (), recipe.skipped, recipe.ports)
    tensors = dict.fromkeys(v for unit in units for v in (*unit.variables, *unit.outputs))
    channels = graph.axes()
    axes = {value: channels.get(value) for value in (*tensors, *_own_ports(recipe))}

    def of_units(measured: Measured) -> Measured:
        return {value: measured[value] for value in tensors if value in measured}

    fitting = calibration.extremes(samples.for_fitting, axes)
    found = [Fitted(replace(recipe, measured=ranges_of(of_units(fitting))), [], 0, ranges_of)]
    if searches:
        # With the loudest, or any step that gives it up would seem to help.
        indices = sorted({*samples.for_choosing, samples.loudest})
        judges, choosing = calibration.trials(indices, recipe.units, axes)
        if (best := best_recipe(recipe, graph, of_units(fitting), calibration, judges)).methods:
            found = [best] if best.gain > _BEYOND_CHANCE else [best, *found]
    else:
        choosing = calibration.extremes(samples.for_choosing, axes)
    trials, scoring = calibration.trials(samples.for_scoring or samples.all, recipe.units, axes)

    def completed(fitted: Fitted) -> _Candidate:
        blind = covering(fitted.recipe, fitted.ranges(of_units(choosing)))
        written = covering(blind, fitted.ranges(of_units(scoring)))
        return _Candidate(
            _with_port_ranges(written, recipe, fitting, choosing, scoring),
            _with_port_ranges(blind, recipe, fitting, choosing),
            fitted.methods,
        )

    return list(map(completed, found)), trials


def _with_port_ranges(recipe: Recipe, original: Recipe, *measured: Measured) -> Recipe:
    """From those of the original's ports: a copy scales no argument and no result."""
    ranges: dict[SSAValue, Range] = {}
    for port, own in zip(_own_ports(original), _own_ports(recipe), strict=True):
        if found := [each[port].range for each in measured if port in each]:
            ranges[own] = reduce(Range.joined, found)
    return replace(recipe, port_ranges=ranges)


def _reaching(
    floor: float, candidate: _Candidate, trials: Trials, others: Trials
) -> tuple[_Candidate, float]:
    """On `others` too: a few samples have most of the noise, and `trials` may lack them."""
    ranked = by_harm(candidate.written, trials.first(_RUNS_FOR_RANKING), floor)
    totals: dict[tuple[int, ...], float] = {}

    def is_enough(roundings: Sequence[Rounding]) -> bool:
        tried = candidate.sparing(roundings, floor)
        if (total := tried.written_total(trials, floor)) >= floor:
            total = totals[tuple(map(id, roundings))] = tried.score(trials, total, floor)
        return total >= floor and tried.written_total(others, floor) >= floor

    if (spared := fewest(ranked, is_enough)) is None:
        raise CompileError(f"quantize: min-snr={floor:g} is out of reach")
    # Weights whose harm the ranking missed come last, after much that was spared in vain.
    for moved in range(_MAX_MOVED):
        if spared[-1].tensors or len(spared) <= moved + 1:
            break
        spared = fewest(iter([spared[-1], *spared[:-1]]), is_enough) or spared
    return candidate.sparing(spared, floor), totals[tuple(map(id, spared))]


def _below_floor(recipe: Recipe, trials: Trials, total: float, floor: float) -> CompileError:
    worst = islice(by_harm(recipe, trials.first(_RUNS_FOR_RANKING), floor), _NAMED_IN_ERROR)
    return CompileError(
        f"quantize: integers alone give {total:.1f} dB, which is below min-snr={floor:g}. Most "
        f"noise comes from {'; '.join(each.description for each in worst)}. io=float keeps these "
        f"in float, and min-snr={math.floor(total)} accepts the ratio"
    )


def _types(recipe: Recipe) -> object:
    return recipe.scheme().types(recipe.ranges), recipe.port_ranges


def _own_ports(recipe: Recipe) -> list[SSAValue]:
    """Those that need a range of their own if no int8 op meets them.

    But for a concatenation in float, whose parts may be as far apart as boxes and scores.
    """
    return [value for value in recipe.ports if element_of(value) == f32 and not _is_joined(value)]


def _is_joined(value: SSAValue) -> bool:
    while not isinstance(op := value.owner, JOINS) and isinstance(op, RearrangeInterface):
        value = op.operands[0]
    return isinstance(op, JOINS)
