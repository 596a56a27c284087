"""The first function of a comparison, and the runs that the second is held to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError
from conv_opt.ir import shapes
from conv_opt.lazy import Array, np
from conv_opt.numerics.errors import is_exact, is_finite, scale_of, wide
from conv_opt.numerics.extremes import Extremes
from conv_opt.numerics.inputs import Recipe, first_run, resized
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.numerics.limits import Limits, OutOfBounds
from conv_opt.numerics.precision import result_precisions

HALF_PRECISION = 11
"""The bits of f16's significand."""
_OVERFLOW_MARGIN = 1.05
_MAX_SINGLED_OUT = 4


@dataclass(frozen=True, eq=False)
class Run:
    inputs: list[Array]
    results: list[Array]
    """The function's results, then the final values of its variables."""
    note: str = ""
    """What is special about the inputs."""
    is_limited: bool = False
    """The inputs could be huge sizes, so any run on them needs `Limits`."""


class Reference:
    def __init__(
        self, interpreter: Interpreter, function: FuncOp, functions: Mapping[str, FuncOp]
    ) -> None:
        self.interpreter, self.function, self.functions = interpreter, function, functions
        self._drawing: tuple[Recipe, np.random.Generator] | None = None
        self._needs_positive = False

    @cached_property
    def precisions(self) -> list[int]:
        keys = self.interpreter.variables(self.function).in_use
        named = sum(isinstance(key, str) for key in keys)
        return result_precisions(self.function, self.functions, named)

    def run(self, inputs: Sequence[Any], note: str = "", is_limited: bool = False) -> Run:
        arrays = self.interpreter.checked_inputs(self.function, inputs)
        interpreter = self.interpreter.guarded_by(Limits()) if is_limited else self.interpreter
        results = interpreter.run(self.function, arrays, with_variables=True)
        return Run(arrays, results, note, is_limited)

    def attempt(self, inputs: Sequence[Any], note: str = "", is_limited: bool = False) -> list[Run]:
        """The run, or nothing if the function does not take these inputs."""
        try:
            return [self.run(inputs, note, is_limited)]
        except (CompileError, OutOfBounds):
            return []

    def drawn_runs(
        self, types: Sequence[Attribute], seed: int, is_blind: Callable[[list[Run]], bool]
    ) -> list[Run]:
        """Raises CompileError if the function takes none of the ordinary inputs."""
        rng = np.random.default_rng(seed)
        recipe, inputs, results = first_run(self.interpreter, self.function, types, rng)
        self._drawing = recipe, rng
        runs = [Run(inputs, results)]
        # Large enough to reach where Relu6 and its kind level off.
        runs += self.attempt(recipe.draw(rng, 8))
        if has_nan := any(np.isnan(wide(result)).any() for result in results):
            self._needs_positive = True
            # For square roots and logarithms of an argument.
            runs += self.attempt(recipe.draw(rng, 1, positive=True))
            runs += self.attempt(recipe.draw(rng, 2, positive=True))
        if is_blind(runs):
            # For a network that expects pixels from 0 to 255.
            runs += self.attempt(recipe.draw(rng, 64))
        for other in resized(recipe, types):
            note = f"shapes {', '.join(map(shapes.formatted, other.shapes))}"
            runs += self.attempt(other.draw(rng, positive=has_nan), note)
        return runs + self._runs_on_large_integers(recipe, rng)

    def _runs_on_large_integers(self, recipe: Recipe, rng: "np.random.Generator") -> list[Run]:
        """All wide integers at once. If one is an index or a size, that fails: then each alone."""

        def runs_on(arguments: list[int]) -> list[Run]:
            # Just beyond 32 bits, and beyond what float64 holds.
            has_64_bits = any(recipe.dtypes[index].itemsize == 8 for index in arguments)
            runs: list[Run] = []
            for bits, sign in product((35, 64) if has_64_bits else (32,), (1, -1)):
                inputs = recipe.draw_large_integers(rng, arguments, bits, sign)
                runs += self.attempt(inputs, "large integers", is_limited=True)
            return runs

        arguments = recipe.wide_integers
        runs = runs_on(arguments) if arguments else []
        if runs or len(arguments) < 2:
            return runs
        return [run for index in arguments[:_MAX_SINGLED_OUT] for run in runs_on([index])]

    def extreme_runs(self, thresholds: Sequence[float]) -> Iterator[Run]:
        """After `drawn_runs`: on those extreme inputs that the function takes."""
        if self._drawing is None:
            return
        extremes = Extremes(*self._drawing, HALF_PRECISION in self.precisions, self._needs_positive)
        for note, inputs in extremes.draws(thresholds):
            yield from self.attempt(inputs, note, is_limited=True)

    def runs_towards_overflow(self) -> Iterator[Run]:
        """After `drawn_runs`, if a result depends on f16: ever larger floats, while it copes."""
        if self._drawing is None or HALF_PRECISION not in self.precisions:
            return
        recipe, rng = self._drawing
        floats = [index for index, dtype in enumerate(recipe.dtypes) if dtype.kind == "f"]
        for sign in (1, -1) if floats else ():
            for inputs in recipe.draw_growing(rng, sign):
                note = f"inputs up to {max(scale_of(inputs[index]) for index in floats):.0f}"
                if (run := self._finite_run(inputs, note)) is None:
                    break
                yield run

    def is_far_from_overflow(self, run: Run) -> bool:
        """At the very end of the range, rounding alone decides what overflows."""
        larger = [times(array, _OVERFLOW_MARGIN) for array in run.inputs]
        return self._finite_run(larger) is not None

    def _finite_run(self, inputs: list[Array], note: str = "") -> Run | None:
        runs = self.attempt(inputs, note, is_limited=True)
        return runs[0] if runs and all(map(is_finite, runs[0].results)) else None


def times(array: Array, factor: "float | Array") -> Array:
    """Floats are scaled and keep their dtype. Integers stay as they are."""
    if is_exact(array):
        return array
    with np.errstate(all="ignore"):
        return np.asarray(array * np.asarray(factor, np.float64)).astype(array.dtype)
