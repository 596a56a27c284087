"""Runs two modules on the same inputs and compares the results, as docs/checking.md describes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from conv_opt import shapes
from conv_opt.diagnostics import CompileError
from conv_opt.layout import Permutation, inverse, permute
from conv_opt.lazy import Array, np
from conv_opt.locations import Position, position_of
from conv_opt.numerics.inputs import first_run
from conv_opt.numerics.interpreter import Interpreter, checked_arguments, entry_function
from conv_opt.symbols import Transposes, functions_of, is_public, signature_transposes
from conv_opt.tensors import element_of, scalar_in, shape_of, with_shape

TOLERANCES = {8: 5e-2, 11: 1e-2, 24: 1e-3, 53: 1e-9}
"""By the bits of the significand: bf16, f16, f32 and f64."""
_HALF_PRECISION = 11
_SHAKES = 3

Verdict = Literal["verified", "different", "unchecked"]
Run = tuple[list[Array], list[Array]]
"""Inputs, and the first module's results for them."""


@dataclass(frozen=True)
class Comparison:
    """What became of one function. True only if it was verified."""

    function: str
    verdict: Verdict
    detail: str
    position: Position | None = None

    def __bool__(self) -> bool:
        return self.verdict == "verified"

    def __str__(self) -> str:
        return f"@{self.function}: {self.verdict}: {self.detail}"


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    rtol: float | None = None
    atol: float = 0
    inputs: Sequence[Any] | None = None
    on_op: Callable[[Operation], None] | None = None


def compare(
    before: ModuleOp,
    after: ModuleOp,
    *,
    function: str | None = None,
    inputs: Sequence[Any] | None = None,
    seed: int = 0,
    rtol: float | None = None,
    atol: float = 0,
) -> list[Comparison]:
    """Compares each public function of `before`, or just `function`, with its twin in `after`.

    `all(compare(a, b))` holds only if every one was verified. Inputs are drawn from `seed`
    unless given. A result may be off by `atol` plus `rtol` times its largest finite value.
    """
    return compare_with(before, after, Settings(seed, rtol, atol, inputs), function)


def compare_with(
    before: ModuleOp, after: ModuleOp, settings: Settings, name: str | None = None
) -> list[Comparison]:
    olds, news = ([f for f in functions_of(m).values() if is_public(f)] for m in (before, after))
    if name is not None or settings.inputs is not None or not olds:
        olds = [entry_function(before, name)]
    comparisons: list[Comparison] = []
    twins = functions_of(after)
    first, second = Interpreter(before), Interpreter(after, settings.on_op)
    for old in olds:
        # Other tools rename the entry, to @main for one.
        only = news[0] if len(olds) == len(news) == 1 and name is None else None
        new = twins.get(old.sym_name.data, only)
        verdict, detail = _Pair(first, old, settings).judge(second, new)
        comparisons.append(
            Comparison(old.sym_name.data, verdict, detail, position_of(old.location))
        )
    return comparisons


class _Pair:
    def __init__(self, before: Interpreter, old: FuncOp, settings: Settings) -> None:
        self.old = old
        self.settings = settings
        self.interpreter = before.watched_by(self._on_op)
        self.precision = max(TOLERANCES)
        self._note_precision(old.function_type.inputs)

    def _note_precision(self, types: Iterable[Attribute]) -> None:
        """A result is only as exact as the narrowest float on the way to it."""
        for scalar in filter(None, map(scalar_in, types)):
            self.precision = min(self.precision, scalar.precision or self.precision)

    def _on_op(self, op: Operation) -> None:
        self._note_precision(op.result_types)
        if self.settings.on_op:
            self.settings.on_op(op)

    def judge(self, after: Interpreter, new: FuncOp | None) -> tuple[Verdict, str]:
        if new is None:
            return "different", "the function is gone"
        if (types := _common_types(self.old, new)) is None:
            return (
                "different",
                f"its type changed from {self.old.function_type} to {new.function_type}",
            )
        try:
            runs = self._runs(types)
        except CompileError as error:
            return "unchecked", _cause(error)
        return self._judge_runs(runs, after, new)

    def _judge_runs(self, runs: list[Run], after: Interpreter, new: FuncOp) -> tuple[Verdict, str]:
        worst, doubt, moved = 0.0, None, _moved(self.old, new)
        seed = f" (seed {self.settings.seed})" if self.settings.inputs is None else ""
        for inputs, expected in runs:
            try:
                got = after.run(new, _transposed(inputs, moved.arguments), with_variables=True)
            except CompileError as error:
                return "different", f"it no longer runs{seed}: {_cause(error)}"
            noise: list[float] = []
            for index, want in enumerate(_transposed(expected, moved.results)):
                share, problem = self._difference(want, got[index])
                if not problem:
                    worst = max(worst, share)
                    continue
                problem = f"{self._describe(index)} {problem}{seed}"
                noise = noise or self._rounding_noise(inputs, expected)
                if share == np.inf or share > noise[index]:
                    return "different", problem
                doubt = f"{problem}, but rounding the weights to 16 bits can do as much"
        return ("unchecked", doubt) if doubt else self._agreement(runs, worst)

    def _rounding_noise(self, inputs: list[Array], expected: list[Array]) -> list[float]:
        """How far each result may move, as a share of its scale, if weights round the other way.

        A correct fold rounds every weight anew, and a deep 16-bit network amplifies that.
        """
        noise = [0.0] * len(expected)
        if self.precision > _HALF_PRECISION or self.settings.rtol is not None:
            return noise
        rng = np.random.default_rng(self.settings.seed)
        shaken = self.interpreter.with_constants(lambda weights: _shaken(weights, rng))
        for _ in range(_SHAKES):
            with suppress(CompileError):
                results = shaken.run(self.old, inputs, with_variables=True)
                shares = (share for share, _ in map(self._difference, expected, results))
                noise = [max(old, 2 * share) for old, share in zip(noise, shares, strict=True)]
        return noise

    def _runs(self, types: Sequence[Attribute]) -> list[Run]:
        def run(inputs: Sequence[Any]) -> Run:
            arrays = checked_arguments(self.old, inputs)
            return arrays, self.interpreter.run(self.old, arrays, with_variables=True)

        if self.settings.inputs is not None:
            return [run(self.settings.inputs)]
        rng = np.random.default_rng(self.settings.seed)
        recipe, inputs, results = first_run(self.interpreter, self.old, types, rng)
        runs = [(inputs, results)]

        def add(scale: float, positive: bool = False) -> None:
            with suppress(CompileError):
                runs.append(run(recipe.draw(rng, scale, positive)))

        add(8)  # Large enough to reach where Relu6 and its kind level off.
        if any(np.isnan(_wide(result)).any() for result in results):
            add(1, positive=True)  # For square roots and logarithms of an argument.
            add(2, positive=True)
        if self._blind_spots(runs):
            add(64)  # For a network that expects pixels from 0 to 255.
        return runs

    def _difference(self, expected: Array, got: Array) -> tuple[float, str | None]:
        """The error as a share of the result's scale, and what is wrong if it is too large."""
        if (expected.shape, expected.dtype) != (got.shape, got.dtype):
            return (
                np.inf,
                f"is {got.dtype}{list(got.shape)}, and was {expected.dtype}{list(expected.shape)}",
            )
        want, have = _wide(expected), _wide(got)
        finite = np.isfinite(want) & np.isfinite(have)
        if count := np.count_nonzero(~finite & (want != have) & ~(np.isnan(want) & np.isnan(have))):
            return np.inf, f"differs in NaN or infinity at {count} of {want.size} elements"
        exact = expected.dtype.kind in "biu"
        with np.errstate(all="ignore"):
            error = float(np.abs(want - have)[finite].max(initial=0))
        if exact and not error and (expected != got).any():
            error = 1  # Beyond 2**53, float64 hides small differences.
        scale, rtol = float(np.abs(want[finite]).max(initial=0)), self.settings.rtol
        allowed = self.settings.atol + scale * (
            rtol if rtol is not None else 0 if exact else TOLERANCES[self.precision]
        )
        problem = (
            f"differs by {error:.3g}, at a scale of {scale:.3g}, where {allowed:.3g} is allowed"
        )
        return error / (scale or 1), None if error <= allowed else problem

    def _blind_spots(self, runs: list[Run]) -> dict[int, str]:
        """The results on which two modules could agree without being the same."""
        blind: dict[int, str] = {}
        for index, values in enumerate(zip(*(results for _, results in runs), strict=True)):
            usable = [value for value in values if np.isfinite(_wide(value)).any()]
            if not usable:
                blind[index] = "all NaN or infinite" if values[0].size else "empty"
            elif self.settings.inputs is not None:
                if usable[0].size > 1 and (usable[0] == usable[0].flat[0]).all():
                    blind[index] = "constant"
            elif not any(self._difference(usable[0], other)[1] for other in usable[1:]):
                blind[index] = "constant"
        return blind

    def _agreement(self, runs: list[Run], worst: float) -> tuple[Verdict, str]:
        blind = self._blind_spots(runs)
        notes = [f"{self._describe(index)} is {why}" for index, why in blind.items()]
        if len(blind) == len(runs[0][1]):
            return (
                "unchecked",
                f"agreeing proves nothing: {', '.join(notes) or 'it has no results'}",
            )
        return "verified", "; ".join(
            [f"the largest error is {worst:.1e} of a result's scale", *notes]
        )

    def _describe(self, index: int) -> str:
        count = len(self.old.function_type.outputs)
        return f"result #{index}" if index < count else f"variable #{index - count}"


def _moved(old: FuncOp, new: FuncOp) -> Transposes:
    """The transposes of the signature that lie between the two."""

    def since(earlier: dict[int, Permutation], now: dict[int, Permutation]):
        return {i: permute(inverse(earlier[i]), p) if i in earlier else p for i, p in now.items()}

    return Transposes(*map(since, signature_transposes(old), signature_transposes(new)))


def _common_types(old: FuncOp, new: FuncOp) -> list[Attribute] | None:
    """Argument types that both functions accept, in the old one's layout."""
    first, second, moved = old.function_type, new.function_type, _moved(old, new)
    if (len(first.inputs), len(first.outputs)) != (len(second.inputs), len(second.outputs)):
        return None
    types: list[Attribute] = []
    for index, (a, b) in enumerate(zip(first.inputs, second.inputs, strict=True)):
        shape = shape_of(b)
        if shape is not None and index in moved.arguments:
            shape = permute(shape, inverse(moved.arguments[index]))
        if element_of(a) != element_of(b) or not shapes.compatible(shape_of(a), shape):
            return None
        types.append(a if shape is None else with_shape(a, shapes.merge(shape_of(a), shape)))
    return types


def _transposed(arrays: list[Array], permutations: dict[int, Permutation]) -> list[Array]:
    return [a.transpose(permutations[i]) if i in permutations else a for i, a in enumerate(arrays)]


def _shaken(weights: Array, rng: "np.random.Generator") -> Array:
    """16-bit floats, many of them moved to a neighbouring value. Splats stay as they are."""
    if weights.itemsize != 2 or weights.dtype.kind in "iu" or not any(weights.strides):
        return weights
    step = 2.0**-11 if weights.dtype == np.float16 else 2.0**-8
    return (weights * rng.uniform(1 - 2 * step, 1 + 2 * step, weights.shape)).astype(weights.dtype)


def _wide(array: Array) -> Array:
    return np.atleast_1d(array).astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _cause(error: CompileError) -> str:
    first = error.diagnostics[0]
    return f"{first.message}, at {first.position}" if first.position else first.message
