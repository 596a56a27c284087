"""Fits a recipe to some samples, and scores it on the others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import CompileError, warn
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.tensors import element_of
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.calibration import Calibration
from conv_opt.passes.quantization.recipe import Recipe
from conv_opt.passes.quantization.samples import NEEDED_TO_SCORE
from conv_opt.passes.quantization.search import (
    best_recipe,
    covering,
    layers_to_spare,
    min_max_recipe,
)
from conv_opt.passes.quantization.trials import Trials
from conv_opt.passes.quantization.units import JOINS, Unit

_RUINED = 3.0
"""Decibels. The noise is then half as strong as the signal."""


class _Candidate(NamedTuple):
    """The ranges that are written serve all samples, even those that score them."""

    written: Recipe
    blind: Recipe
    """The same, before its ranges grew to serve those."""

    def score(self, trials: Trials) -> float:
        """The lower ratio: new inputs get the written steps, and the blind ranges' clipping."""
        total = trials.total(self.written, "the ranges of all samples")
        if _types(self.blind) == _types(self.written):
            return total
        return min(total, trials.total(self.blind, "samples that shaped no range"))

    def sparing(self, units: Sequence[Unit], reason: str) -> "_Candidate":
        spared = dict.fromkeys(units, reason)
        return _Candidate(*(replace(each, skipped={**each.skipped, **spared}) for each in self))


def calibrated(recipe: Recipe, calibration: Calibration, searches: bool, min_snr: float) -> Recipe:
    """Leaves the ratios in the module, if the samples can tell them."""
    samples = calibration.samples
    if not recipe.layers:
        return replace(recipe, port_ranges=calibration.ranges(samples.all, _own_ports(recipe)))
    if recipe.mode == "static":
        samples.warn_of_wild_sample()
    # Now, as the search changes the module's weights.
    scoring = _trials(recipe, calibration, samples.for_scoring or samples.all)
    candidate, methods = _fitted(recipe, calibration, searches)
    total = candidate.score(scoring)
    if min_snr and total < min_snr:
        candidate = _reaching(min_snr, candidate, scoring)
        total = candidate.score(scoring)
    if not samples.for_scoring or not scoring.has_signal:
        warn(f"quantize: the signal-to-noise ratio is not measured, as {NEEDED_TO_SCORE}")
        return candidate.written
    if total < _RUINED and not min_snr:
        ratio = f"the signal-to-noise ratio is only {total:.1f} dB"
        warn(f"quantize: {ratio}: --report shows the worst layers, and min-snr spares them")
    for unit, noise in scoring.noise(candidate.written).items():
        marks.mark_layer(unit.head, *noise)
    marks.mark_total(calibration.function, total, methods)
    return candidate.written


def _trials(recipe: Recipe, calibration: Calibration, indices: Sequence[int]) -> Trials:
    batches = list(calibration.samples.batches(indices))
    return Trials(calibration.module, calibration.function, recipe.units, batches)


def _fitted(
    recipe: Recipe, calibration: Calibration, searches: bool
) -> tuple[_Candidate, list[str]]:
    samples, methods = calibration.samples, list[str]()
    if searches and samples.for_choosing:
        # With the loudest, or any step that gives it up would seem to help.
        judges = sorted({*samples.for_choosing, samples.loudest})
        blind, methods = best_recipe(recipe, calibration, _trials(recipe, calibration, judges))
    else:
        if searches:
            warn("quantize: too few samples to set some aside: taking minimum and maximum")
        blind = min_max_recipe(recipe, calibration)
    blind = replace(blind, port_ranges=calibration.ranges(samples.for_shaping, _own_ports(blind)))
    written = covering(blind, calibration.extremes(samples.for_scoring, recipe.with_ranges, {}))
    more = calibration.ranges(samples.for_scoring, list(blind.port_ranges))
    ports = {v: each.joined(more.get(v, each)) for v, each in blind.port_ranges.items()}
    return _Candidate(replace(written, port_ranges=ports), blind), methods


def _reaching(decibels: float, candidate: _Candidate, trials: Trials) -> _Candidate:
    reason = f"not quantized: it stays in float to reach {decibels:g} dB"

    def is_enough(units: list[Unit]) -> bool:
        return candidate.sparing(units, reason).score(trials) >= decibels

    if (units := layers_to_spare(candidate.written, trials, is_enough)) is None:
        raise CompileError(f"quantize: min-snr={decibels:g} is out of reach")
    return candidate.sparing(units, reason)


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
