"""The passes over the samples, in which the float model is watched."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue

from conv_opt.diagnostics import show_progress
from conv_opt.ir.symbols import functions_of
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.running import Runner, Watcher
from conv_opt.passes.quantization.samples import Samples
from conv_opt.passes.quantization.statistics import Extremes, Histogram, Moments
from conv_opt.passes.quantization.trials import Trials
from conv_opt.passes.quantization.units import Unit

_ROWS_PER_INPUT = 16
_MIN_ROWS = 8192
"""More rows than these tell little more about a layer's inputs, and cost most of the time."""

Axes = Mapping[SSAValue, int | None]
"""The tensors to measure, each with the axis of its channels if those are to be told apart."""
Measured = Mapping[SSAValue, Extremes]
_Statistic = TypeVar("_Statistic", Extremes, Histogram)


@dataclass
class Calibration:
    module: ModuleOp
    function: FuncOp
    samples: Samples

    def of(self, module: ModuleOp) -> "Calibration":
        """For a copy of the module."""
        return Calibration(module, functions_of(module)[self.function.sym_name.data], self.samples)

    def extremes(self, indices: Sequence[int], axes: Axes) -> Measured:
        """Of the tensors that these samples reach."""
        probe = _Probe({value: Extremes(axis) for value, axis in axes.items()})
        if axes:
            self._watch("measuring ranges", indices, probe)
        return probe.reached

    def trials(
        self, indices: Sequence[int], units: Sequence[Unit], axes: Axes
    ) -> tuple[Trials, Measured]:
        """With the extremes too, which the same runs of the float model give."""
        probe = _Probe({value: Extremes(axis) for value, axis in axes.items()})
        batches = list(self.samples.batches(indices))
        return Trials(self.module, self.function, units, batches, probe), probe.reached

    def details(
        self, histograms: Mapping[SSAValue, Histogram], layers: Iterable[Unit]
    ) -> dict[Unit, Moments]:
        """Fills the histograms, and returns the moments of the layers' inputs."""
        indices = self.samples.for_fitting
        runs = self.samples.runs(indices)
        rows = {unit: _Rows(unit, runs) for unit in layers if _has_matrices(unit)}
        pooled: dict[object, Moments] = {}
        for unit, each in rows.items():
            if unit.parameters and (first := unit.parameters.first_alike):
                each.moments = pooled.setdefault(first, each.moments)
        probe = _Probe(histograms, {unit.head: each for unit, each in rows.items()})
        self._watch("measuring layers", indices, probe)
        return {unit: each.moments for unit, each in rows.items() if each.moments.count}

    def _watch(self, label: str, indices: Sequence[int], watcher: Watcher) -> None:
        runner = Runner(self.module, self.function)
        for count, batch in enumerate(self.samples.batches(indices), 1):
            show_progress(f"quantize: {label}, run {count} of {self.samples.runs(indices)}")
            runner.watch(batch, watcher)


class _Probe(Generic[_Statistic]):
    """A watcher that adds tensors to their statistics, and the operands of layers to their rows."""

    def __init__(
        self, tensors: Mapping[SSAValue, _Statistic], layers: Mapping[Operation, "_Rows"] = {}
    ) -> None:
        self._tensors, self._layers = tensors, layers
        self.reached: dict[SSAValue, _Statistic] = {}
        self._places: dict[Operation, list[tuple[int, SSAValue]]] = {}
        """Among each op's operands and results. An argument counts where it is read."""
        for value in tensors:
            if isinstance(value, OpResult):
                self._note(value, value.op, len(value.op.operands) + value.index)
            else:
                for use in value.uses:
                    self._note(value, use.operation, use.index)

    def _note(self, value: SSAValue, op: Operation, place: int) -> None:
        self._places.setdefault(op, []).append((place, value))

    def __call__(self, op: Operation, operands: list[Any], results: list[Any]) -> None:
        for place, value in self._places.get(op, ()):
            self.reached[value] = self._tensors[value]
            self._tensors[value].add((operands + results)[place])
        if op in self._layers:
            self._layers[op].add(operands)


def _has_matrices(unit: Unit) -> bool:
    return bool(unit.parameters and unit.parameters.matrices)


class _Rows:
    """Draws rows from a layer's input, as many in each run."""

    def __init__(self, unit: Unit, runs: int) -> None:
        assert unit.parameters and unit.parameters.matrices
        self._matrices = unit.parameters.matrices
        _, taps, inputs, _ = self._matrices.places.shape
        self._rng = np.random.default_rng(0)
        self.moments = Moments(taps * inputs)
        self._per_run = -(-max(_MIN_ROWS, _ROWS_PER_INPUT * self.moments.blocks[0].stop) // runs)

    def add(self, operands: Sequence[Array]) -> None:
        if all(operand.size for operand in operands):
            self.moments.add(self._matrices.rows(operands, self._per_run, self._rng))
