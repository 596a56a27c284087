"""Tries recipes on samples, and tells how much noise they make."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import show_progress
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.symbols import functions_of
from conv_opt.ir.tensors import is_float
from conv_opt.lazy import Array
from conv_opt.passes.quantization.recipe import Recipe, Rewriter
from conv_opt.passes.quantization.running import MAX_DECIBELS, Meter, Runner, Watcher
from conv_opt.passes.quantization.samples import Batch
from conv_opt.passes.quantization.units import Unit

_RUNS_FOR_LAYERS = 4


class Noise(NamedTuple):
    """A unit's signal-to-noise ratios, in decibels."""

    alone: float
    """With the float model's input, so that only its own rounding counts."""
    accumulated: float


class Trials:
    def __init__(
        self,
        module: ModuleOp,
        function: FuncOp,
        units: Sequence[Unit],
        batches: list[Batch],
        watcher: Watcher,
    ) -> None:
        """The watcher sees the float model's runs.

        The recipes on trial may also be for a copy of the module that computes the same.
        """
        self._name, self._batches = function.sym_name.data, batches
        runner, targets = Runner(module, function), _targets(function, units)
        self._expected = [runner.values(batch, targets, watcher) for batch in batches]
        self._exact = self._meters(self._expected)

    def first(self, runs: int) -> "Trials":
        fewer = copy(self)
        fewer._batches, fewer._expected = self._batches[:runs], self._expected[:runs]
        fewer._exact = fewer._meters(fewer._expected)
        return fewer

    @property
    def has_signal(self) -> bool:
        """Whether any result differs between the samples."""
        return any(meter.has_signal for meter in self._exact)

    def total(self, recipe: Recipe, label: str, bar: float = -math.inf) -> float:
        """The worst result's ratio in decibels, or -inf as soon as it must end below `bar`."""
        meters, ratio = [Meter() for _ in self._exact], 10 ** (min(bar, MAX_DECIBELS) / 10)
        signals = [meter.signal for meter in self._exact]
        for expected, got in zip(self._expected, self._results(recipe, label), strict=True):
            _add_run(meters, expected, got)
            if any(m.noise * ratio > signal for m, signal in zip(meters, signals, strict=True)):
                return -math.inf
        return min(meter.decibels for meter in meters)

    def total_with(
        self,
        recipe: Recipe,
        types: Mapping[SSAValue, UniformType],
        weights: Mapping[Operation, Array],
    ) -> float:
        """That of the float model, with only these tensors rounded and these layers' weights."""
        show_progress(f"quantize: measuring the noise of {len(types) + len(weights)} tensors")
        runner = self._runner(recipe.module)
        runner.rounded, runner.weights = types, weights
        targets = _targets(runner.function, recipe.units)
        runs = (runner.values(batch, targets) for batch in self._batches)
        return min(meter.decibels for meter in self._meters(runs))

    def _runner(self, module: ModuleOp) -> Runner:
        return Runner(module, functions_of(module)[self._name])

    def _meters(self, runs: Iterable[Sequence[Array | None]]) -> list[Meter]:
        meters = [Meter() for _ in self._expected[0]]
        for expected, got in zip(self._expected, runs, strict=True):
            _add_run(meters, expected, got)
        return meters

    def _results(self, recipe: Recipe, label: str) -> Iterator[list[Array | None]]:
        runner, rewriter = self._rewritten(recipe)
        # Before the signature changes: an int8 result stands where a float one did.
        results = terminator_of(runner.function.body.block)
        places = [index for index, value in enumerate(results.operands) if is_float(value)]
        inner = [] if places else list(map(rewriter.result_for, _last_layer(recipe.units)))
        if recipe.ports:
            rewriter.quantize_signature(runner.function)
        targets = [results.operands[index] for index in places] or inner
        for count, batch in enumerate(self._batches, 1):
            show_progress(f"quantize: trying {label}, run {count}")
            inputs = list(map(_as_stored, batch, runner.function.args))
            yield list(map(_as_real, runner.values(inputs, targets), targets))

    def noise(self, recipe: Recipe) -> dict[Unit, Noise]:
        """Of each unit that rounds anything."""
        runner, rewriter = self._rewritten(recipe)
        computing = (unit for unit in rewriter.scheme.units if not unit.keeps_type)
        units = list(dict.fromkeys((*recipe.layers, *computing)))
        values = [unit.outputs[0] for unit in units]
        copies = list(map(rewriter.result_for, values))
        alone, accumulated = ({in_copy: Meter() for in_copy in copies} for _ in range(2))
        types = {
            in_copy: rewriter.types.get(value)
            for value, in_copy in zip(values, copies, strict=True)
        }
        floats, seen = self._runner(recipe.module), set[SSAValue]()
        for count, batch in enumerate(self._batches[:_RUNS_FOR_LAYERS]):
            show_progress(f"quantize: measuring the noise of each layer, run {count + 1}")
            pairs = zip(copies, floats.values(batch, values), strict=True)
            expected = {in_copy: array for in_copy, array in pairs if array is not None}
            for meters, resets in ((accumulated, False), (alone, True)):
                for in_copy, got in _run(
                    runner, batch, expected, types if resets else None
                ).items():
                    meters[in_copy].add(expected[in_copy], got)
                    seen.add(in_copy)
        return {
            unit: Noise(alone[in_copy].decibels, accumulated[in_copy].decibels)
            for unit, in_copy in zip(units, copies, strict=True)
            if in_copy in seen
        }

    def _rewritten(self, recipe: Recipe) -> tuple[Runner, Rewriter]:
        copies: dict[SSAValue, SSAValue] = {}
        module = recipe.module.clone(copies)
        rewriter = Rewriter(recipe, copies.__getitem__)
        rewriter.run()
        return self._runner(module), rewriter


def _add_run(
    meters: Sequence[Meter], expected: Sequence[Array | None], got: Sequence[Array | None]
) -> None:
    for meter, a, b in zip(meters, expected, got, strict=True):
        if a is not None and b is not None:
            meter.add(a, b)


def _targets(function: FuncOp, units: Sequence[Unit]) -> list[SSAValue]:
    """A class number tells too little about the noise before it."""
    return list(filter(is_float, terminator_of(function.body.block).operands)) or _last_layer(units)


def _last_layer(units: Sequence[Unit]) -> list[SSAValue]:
    return [unit.outputs[0] for unit in units if unit.parameters][-1:]


def _as_stored(array: Array, argument: SSAValue) -> Array:
    type = uniform_type(argument)
    return arrays.quantize(array, type) if type and array.dtype.kind == "f" else array


def _as_real(array: Array | None, value: SSAValue) -> Array | None:
    type = uniform_type(value)
    return arrays.dequantize(array, type) if type and array is not None else array


def _run(
    runner: Runner,
    batch: Batch,
    expected: dict[SSAValue, Array],
    reset_to: dict[SSAValue, Any] | None,
) -> dict[SSAValue, Array]:
    """With `reset_to`, each unit's users get the float model's result, rounded to that type."""
    found: dict[SSAValue, Array] = {}

    def watcher(op: Operation, operands: list[Any], results: list[Any]) -> None:
        if op.results and (value := op.results[0]) in expected:
            found[value] = results[0]
            # In a loop only the last turn's result is known.
            if reset_to is not None and isinstance(op.parent_op(), FuncOp):
                type = reset_to[value]
                results[0] = arrays.rounded(expected[value], type) if type else expected[value]

    runner.watch(batch, watcher)
    return found
