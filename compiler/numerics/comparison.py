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
from conv_opt.numerics.interpreter import Interpreter, entry_function
from conv_opt.symbols import Transposes, functions_of, is_public, signature_transposes
from conv_opt.tensors import element_of, scalar_in, shape_of, with_shape

TOLERANCES = {8: 5e-2, 11: 1e-2, 24: 1e-3, 53: 1e-9}
"""By the bits of the significand: bf16, f16, f32 and f64."""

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
    for old in olds:
        # Other tools rename the entry, to @main for one.
        only = news[0] if len(olds) == len(news) == 1 and name is None else None
        new = functions_of(after).get(old.sym_name.data, only)
        verdict, detail = _Pair(before, old, settings).judge(after, new)
        comparisons.append(
            Comparison(old.sym_name.data, verdict, detail, position_of(old.location))
        )
    return comparisons


class _Pair:
    def __init__(self, before: ModuleOp, old: FuncOp, settings: Settings) -> None:
        self.old = old
        self.settings = settings
        self.interpreter = Interpreter(before, self._on_op)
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

    def judge(self, after: ModuleOp, new: FuncOp | None) -> tuple[Verdict, str]:
        if new is None:
            return "different", "the function is gone"
        moved = signature_transposes(new)
        if (types := _common_types(self.old, new, moved)) is None:
            return (
                "different",
                f"its type changed from {self.old.function_type} to {new.function_type}",
            )
        try:
            runs = self._runs(types)
        except CompileError as error:
            return "unchecked", _cause(error)
        worst, interpreter = 0.0, Interpreter(after, self.settings.on_op)
        seed = f" (seed {self.settings.seed})" if self.settings.inputs is None else ""
        for inputs, expected in runs:
            try:
                got = interpreter.run(
                    new, _transposed(inputs, moved.arguments), with_variables=True
                )
            except CompileError as error:
                return "different", f"it no longer runs{seed}: {_cause(error)}"
            for index, pair in enumerate(
                zip(_transposed(expected, moved.results), got, strict=True)
            ):
                share, problem = self._difference(*pair)
                if problem:
                    return "different", f"{self._describe(index)} {problem}{seed}"
                worst = max(worst, share)
        return self._agreement(runs, worst)

    def _runs(self, types: Sequence[Attribute]) -> list[Run]:
        def run(inputs: Sequence[Any]) -> Run:
            arrays = list(map(np.asarray, inputs))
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
        if error <= allowed:
            return error / (scale or 1), None
        return error / (
            scale or 1
        ), f"differs by {error:.3g}, at a scale of {scale:.3g}, where {allowed:.3g} is allowed"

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


def _common_types(old: FuncOp, new: FuncOp, moved: Transposes) -> list[Attribute] | None:
    """Argument types that both functions accept, in the old one's layout."""
    first, second = old.function_type, new.function_type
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


def _wide(array: Array) -> Array:
    return np.atleast_1d(array).astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _cause(error: CompileError) -> str:
    first = error.diagnostics[0]
    return f"{first.message}, at {first.position}" if first.position else first.message
