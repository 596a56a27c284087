"""The passes over the samples, in which the float model is watched."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from conv_opt.diagnostics import show_progress
from conv_opt.ir.symbols import functions_of
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.running import Runner
from conv_opt.passes.quantization.samples import Samples
from conv_opt.passes.quantization.statistics import Extremes, Histogram, Moments, Range
from conv_opt.passes.quantization.units import Unit

_ROWS_PER_INPUT = 16
_MIN_ROWS = 8192
"""More rows than these tell little more about a layer's inputs, and cost most of the time."""


class Statistic(Protocol):
    def add(self, x: Array, /) -> None: ...


@dataclass
class Calibration:
    module: ModuleOp
    function: FuncOp
    samples: Samples

    def of(self, module: ModuleOp) -> "Calibration":
        """For a copy of the module."""
        return Calibration(module, functions_of(module)[self.function.sym_name.data], self.samples)

    def extremes(
        self, indices: Sequence[int], units: Iterable[Unit], axes: Mapping[SSAValue, int]
    ) -> dict[SSAValue, Extremes]:
        """Of the units' inputs and results that these samples reach, per channel along `axes`."""
        values = [v for unit in units for v in (*unit.variables, *unit.outputs)]
        extremes = {value: Extremes(axes.get(value)) for value in values}
        reached = self._watch("measuring ranges", indices if values else (), extremes, {})
        return {value: each for value, each in extremes.items() if value in reached}

    def ranges(self, indices: Sequence[int], values: Sequence[SSAValue]) -> dict[SSAValue, Range]:
        extremes = {value: Extremes() for value in values}
        reached = self._watch("measuring ranges", indices if values else (), extremes, {})
        return {value: each.range for value, each in extremes.items() if value in reached}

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
        self._watch("measuring layers", indices, histograms, {u.head: r for u, r in rows.items()})
        return {unit: each.moments for unit, each in rows.items() if each.moments.count}

    def _watch(
        self,
        label: str,
        indices: Sequence[int],
        tensors: Mapping[SSAValue, Statistic],
        layers: Mapping[Operation, "_Rows"],
    ) -> set[SSAValue]:
        runner, reached = Runner(self.module, self.function), set[SSAValue]()

        def watcher(op: Operation, operands: list[Any], results: list[Any]) -> None:
            given = zip(op.operands, operands, strict=True)
            arguments = [pair for pair in given if isinstance(pair[0], BlockArgument)]
            for value, array in (*arguments, *zip(op.results, results, strict=True)):
                if value in tensors:
                    tensors[value].add(array)
                    reached.add(value)
            if op in layers:
                layers[op].add(operands)

        for count, batch in enumerate(self.samples.batches(indices), 1):
            show_progress(f"quantize: {label}, run {count} of {self.samples.runs(indices)}")
            runner.watch(batch, watcher)
        return reached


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
