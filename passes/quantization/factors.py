"""Chooses how far to scale each channel, from an estimate of the noise that would be left.

Scaling a weak channel up takes noise from the activations, and adds some to the weights that read
it. A depthwise layer's weights lose nothing, and a dense layer's much. So each family of tensors
gets a strength of its own. The factors on trial come from half of the samples and must serve all,
which counts against a strength that only fits these samples.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from xdsl.ir import SSAValue

from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.equalization import ChannelGraph
from conv_opt.passes.quantization.statistics import Extremes, Range
from conv_opt.passes.quantization.units import Unit

_STRENGTHS = (0.35, 0.5, 0.65, 0.8, 0.9)
_DEPTHS = (0.1, 0.25, 0.6)
_LEAST_SHARE = 1 / 256
_COMPENSATED = 0.3
"""About what compensated rounding leaves of the weights' noise."""
_WORTH_A_PRODUCT = 2e-4
"""Of noise per signal: what scaling must save where it adds an op before a gate."""
_WORTH_A_FLOAT_PRODUCT = 5e-4
_TINY = 1e-30


class _Setting(NamedTuple):
    strength: float
    """1 would make all channels equally wide."""
    depth: float = 0
    """How far below zero a range may grow, against its top. Every channel of a swish dips alike."""
    averages: bool = False
    """Over the family's tensors. Otherwise a channel grows only as far as all have room."""


class _Reader:
    """A layer, as far as scaling its input matters to it."""

    def __init__(self, unit: Unit, variance: Array, importance: Array) -> None:
        """`variance` is of its input's channels, and `importance` of its result's."""
        assert unit.parameters and unit.parameters.matrices
        weights = unit.parameters.matrices.of(unit.parameters.weights)
        groups, taps, inputs, outputs = weights.shape
        self.input = unit.inputs[0].value
        self._peaks = np.abs(weights).max(axis=1)
        self._variance = np.resize(variance, (groups, inputs, 1))
        importance = np.resize(importance, (groups, outputs, 1))
        gains = np.einsum("gtio,gtio->gio", weights, weights) @ importance.astype(np.float32)
        signal = float((gains * self._variance).sum()) + _TINY
        self.importance = gains.ravel().astype(np.float64) / signal
        """How much noise in each input channel counts, against the layer's signal."""
        self._cost = importance[..., 0] * (_COMPENSATED * taps / 127**2 / 12 / signal)

    def noise(self, factors: Array) -> float:
        factors = np.resize(factors, self._variance.shape).astype(np.float32)
        peaks = (self._peaks / factors).max(axis=1)
        return float((self._cost * peaks**2 * (factors**2 * self._variance).sum(axis=1)).sum())


def chosen_factors(
    graph: ChannelGraph, extremes: Mapping[SSAValue, Extremes]
) -> dict[SSAValue, Array]:
    """For each tensor's channels."""
    extremes = {value: each.above(graph.flat_below(value)) for value, each in extremes.items()}
    ranges, factors = graph.shared_ranges(extremes), np.ones(graph.channel_count)
    with np.errstate(all="ignore"):
        readers, importance = _readers(graph, extremes)
        for values in graph.families():
            family = _Family(graph, values, extremes, ranges)
            own = [reader for value in values for reader in readers.get(value, ())]
            factors[family.channels] = family.best(own, importance[family.channels])
    for channels in map(graph.channels, graph.gates):
        factors[channels] = 1 / _in_steps(1 / factors[channels], np.ceil)
    for each in graph.excitations:
        before, after = factors[graph.channels(each.image)], graph.channels(each.result)
        factors[after] = before * _in_steps(factors[after] / before, np.floor)
    return {value: factors[graph.channels(value)].astype(np.float32) for value in graph.lanes}


def _in_steps(multipliers: Array, round: Callable[[Array], Array]) -> Array:
    """A constant that int8 holds exactly."""
    largest = multipliers.max()
    return np.maximum(round(255 * (multipliers / largest)), 1) / 255 * largest


def _readers(
    graph: ChannelGraph, extremes: Mapping[SSAValue, Extremes]
) -> tuple[dict[SSAValue, list[_Reader]], Array]:
    """With the importance of every channel, which is carried back from the last layer."""
    readers: dict[SSAValue, list[_Reader]] = {}
    importance = np.zeros(graph.channel_count)
    for value in graph.lanes:
        if value in extremes and graph.exits(value) and graph.is_free(value):
            np.add.at(importance, graph.channels(value), _unknown_importance(extremes[value]))
    for unit in reversed(graph.readers):
        x, y = unit.inputs[0].value, unit.outputs[0]
        if x in extremes:
            after = importance[graph.channels(y)] if y in graph.lanes else np.zeros(1)
            after = after / after.max() if after.any() else np.ones(1)
            reader = _Reader(unit, extremes[x].variance, after)
            readers.setdefault(x, []).append(reader)
            channels = graph.channels(x)
            np.add.at(importance, channels, np.resize(reader.importance, len(channels)))
    return readers, importance


def _unknown_importance(extremes: Extremes) -> Array:
    """A float op may keep the channels' sizes, or even them out as a norm does. This is between."""
    deviation = np.sqrt(extremes.variance)
    weights = 1 / (deviation + _LEAST_SHARE * deviation.max() + _TINY)
    return weights / ((weights * extremes.variance).sum() + _TINY)


class _Family:
    """Tensors whose channels take the same factors."""

    def __init__(
        self,
        graph: ChannelGraph,
        values: Sequence[SSAValue],
        extremes: Mapping[SSAValue, Extremes],
        ranges: Mapping[SSAValue, Range],
    ) -> None:
        self.channels = np.unique(np.concatenate([graph.channels(value) for value in values]))
        self._places = {v: np.searchsorted(self.channels, graph.channels(v)) for v in values}
        self._extremes = {v: extremes[v] for v in values if v in extremes and graph.is_free(v)}
        self._ranges = ranges
        self._gated = [value for value in values if value in graph.gates]
        self._price = _WORTH_A_PRODUCT * len(self._gated)
        self._price += _WORTH_A_FLOAT_PRODUCT * sum(map(graph.needs_product, values))
        self._is_clipped = any(value in graph.clipped for value in values)
        self._is_pinned = np.zeros(len(self.channels), bool)
        for value in values:
            self._is_pinned[self._places[value]] |= value not in self._extremes

    def best(self, readers: Sequence[_Reader], importance: Array) -> Array:
        factors = np.ones(len(self.channels))
        least = self._noise(factors, readers, importance) - self._price
        for setting in self._settings() if not self._is_pinned.all() else ():
            tried = (self._factors(setting, [half]) for half in (0, 1))
            if (noise := sum(self._noise(each, readers, importance) for each in tried) / 2) < least:
                least, factors = noise, self._factors(setting, [0, 1])
        return factors

    def _settings(self) -> Iterator[_Setting]:
        averages = (False,) if self._is_clipped or len(self._extremes) < 2 else (False, True)
        for each in product(_STRENGTHS, _DEPTHS if self._gated else (0,), averages):
            yield _Setting(*each)

    def _factors(self, setting: _Setting, halves: list[int]) -> Array:
        """From the even runs, the odd ones or both. A channel fills a share of its range."""
        shares = np.zeros((len(self._extremes), len(self.channels)))
        for row, (value, extremes) in zip(shares, self._extremes.items(), strict=True):
            low, high = self._ranges[value]
            low = min(low, -setting.depth * high)
            below, above = extremes.lows[halves] / (low or 1), extremes.highs[halves] / (high or 1)
            np.maximum.at(row, self._places[value], np.maximum(below, above).max(axis=0))
        if setting.averages:
            share = np.sqrt((shares**2).sum(axis=0) / (shares > 0).sum(axis=0))
        else:
            share = shares.max(axis=0)
        # A channel that the samples never woke tells nothing about its size.
        share = np.where((share > 0) & ~self._is_pinned, share, 1)
        return np.maximum(share, _LEAST_SHARE) ** -setting.strength

    def _noise(self, factors: Array, readers: Sequence[_Reader], importance: Array) -> float:
        """Per signal, summed over the tensors and the weights."""
        noise = sum(reader.noise(factors[self._places[reader.input]]) for reader in readers)
        for value, extremes in self._extremes.items():
            own, weights = factors[self._places[value]], importance[self._places[value]]
            steps = extremes.scaled(own).width / 255 / own
            noise += (weights * steps**2).sum() / 12 / ((weights * extremes.variance).sum() + _TINY)
        return noise
