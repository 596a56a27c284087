"""Runs two modules on the same inputs and compares the results, as docs/checking.md describes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from conv_opt.diagnostics import CompileError, require_module
from conv_opt.ir import shapes
from conv_opt.ir.layout import Permutation, inverse, permute
from conv_opt.ir.locations import Position, position_of
from conv_opt.ir.saved_models import entry_function, runnable
from conv_opt.ir.signatures import transposes_between
from conv_opt.ir.symbols import functions_of, is_public
from conv_opt.ir.tensors import element_of, shape_of, with_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.errors import (
    distance,
    finite_or_zero,
    flipped_zeros,
    is_exact,
    is_finite,
    scale_of,
    wide,
)
from conv_opt.numerics.evaluation import describe_array
from conv_opt.numerics.extremes import thresholds_in
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.numerics.limits import Limits, OutOfBounds
from conv_opt.numerics.ports import Ports
from conv_opt.numerics.reference import Reference, Run
from conv_opt.numerics.rounding import Rounding
from conv_opt.numerics.sensitivity import Sensitivity
from conv_opt.numerics.state import completed

TOLERANCES = {8: 5e-2, 11: 1e-2, 24: 1e-3, 53: 1e-9}
"""By the bits of the significand: bf16, f16, f32 and f64."""
_SMALLEST_NORMAL = {8: 2.0**-126, 11: 2.0**-14, 24: 2.0**-126, 53: 2.0**-1022}

Verdict = Literal["verified", "different", "unchecked"]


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
    """Compares each public function of `before`, or just `function`, with its namesake in `after`.

    `all(compare(a, b))` holds only if every one was verified. Inputs are drawn from `seed`
    unless given. A result may be off by `atol` plus `rtol` times its largest finite value.
    On extreme inputs the default tolerance follows each element instead.
    """
    require_module(before)
    require_module(after)
    return compare_with(before, after, Settings(seed, rtol, atol, inputs), function)


def compare_with(
    before: ModuleOp, after: ModuleOp, settings: Settings, name: str | None = None
) -> list[Comparison]:
    given = None if settings.inputs is None else len(settings.inputs)
    try:
        before, after = runnable(before, name, given), runnable(after, name, given)
    except CompileError as error:
        public = [key for key, function in functions_of(before).items() if is_public(function)]
        names = public if name is None else [name.removeprefix("@")]
        return [Comparison(each, "unchecked", _cause(error)) for each in names or ["main"]]
    olds, news = ([f for f in functions_of(m).values() if is_public(f)] for m in (before, after))
    if name is not None or settings.inputs is not None or not olds:
        olds = [entry_function(before, name)]
    comparisons: list[Comparison] = []
    functions, others = functions_of(before), functions_of(after)
    first, second = Interpreter(before, settings.on_op), Interpreter(after, settings.on_op)
    if settings.inputs is not None:
        settings = replace(settings, inputs=completed(before, olds[0], settings.inputs, first.run))
    for old in olds:
        # Other tools rename the entry, to @main for one.
        only = news[0] if len(olds) == len(news) == 1 and name is None else None
        new = others.get(old.sym_name.data, only)
        verdict, detail = _judge(Reference(first, old, functions), second, new, settings)
        comparisons.append(
            Comparison(old.sym_name.data, verdict, detail, position_of(old.location))
        )
    return comparisons


class _Pair:
    """A function that the first module can run, and its namesake in the second."""

    def __init__(self, first: Reference, after: Interpreter, new: FuncOp, settings: Settings):
        self.first, self.after, self.new, self.settings = first, after, new, settings
        self.moved = transposes_between(first.function, new)
        self.rounding = Rounding(first, settings.seed)
        variables = first.interpreter.variables(first.function), after.variables(new)
        self.ports = Ports(first.function, *variables)
        self.new_ports = Ports(new, *reversed(variables))
        self.old_types = first.interpreter.input_types(first.function)

    def common_types(self) -> list[Attribute] | None:
        """Input types that both functions accept, in the old one's layout."""
        if not self.ports.fits(self.new_ports):
            return None
        news = dict(zip(self.new_ports.inputs, self.after.input_types(self.new), strict=True))
        types: list[Attribute] = []
        for index, (key, a) in enumerate(zip(self.ports.inputs, self.old_types, strict=True)):
            shape = shape_of(b := news.get(key, a))
            if shape is not None and index in self.moved.arguments:
                shape = permute(shape, inverse(self.moved.arguments[index]))
            if element_of(a) != element_of(b) or not shapes.compatible(shape_of(a), shape):
                return None
            types.append(a if shape is None else with_shape(a, shapes.merge(shape_of(a), shape)))
        return types

    def lost_generality(self) -> str | None:
        """Names an argument that the new function takes in fewer shapes."""
        news = dict(zip(self.new_ports.inputs, self.after.input_types(self.new), strict=True))
        common = self.common_types() or []
        for index, (was, both) in enumerate(zip(self.old_types, common, strict=True)):
            if shape_of(was) != shape_of(both):
                now = news[self.ports.inputs[index]]
                return f"its signature is less general: arg{index} was {was}, and is {now}"
        return None

    def judge(self, runs: list[Run]) -> tuple[Verdict, str]:
        worst, doubt = 0.0, None
        for run in runs:
            try:
                results = self._run_second(run)
            except OutOfBounds:
                continue
            except CompileError as error:
                return "different", f"it no longer runs{self._draw(run)}: {_cause(error)}"
            for index, got in enumerate(results):
                share, problem = self._difference(index, run.results[index], got)
                if not problem:
                    worst = max(worst, share)
                    continue
                problem = f"{self._describe(index)} {problem}{self._draw(run)}"
                if (excuse := self._excuse(run, index, got)) is None:
                    return "different", problem
                doubt = f"{problem}, but {excuse}"
        if problem := self._lost_range() or self._lost_guard(runs):
            return "different", problem
        doubt = self.lost_generality() or doubt
        return ("unchecked", doubt) if doubt else self._agreement(runs, worst)

    def _run_second(self, run: Run) -> list[Array]:
        """The second function's results, in the first function's layout."""
        # The first function had defined results, so this one must have them too.
        limits = Limits(needs_defined_results=False)
        after = self.after.guarded_by(limits) if run.is_limited else self.after
        inputs = self.ports.inputs_for(self.new_ports, run.inputs)
        inputs = _transposed(inputs, self.moved.arguments)
        back = {index: inverse(order) for index, order in self.moved.results.items()}
        outputs = _transposed(after.run(self.new, inputs, with_variables=True), back)
        return self.ports.outputs_from(self.new_ports, outputs, run.inputs)

    def _lost_range(self) -> str | None:
        """Whether the other overflows on large inputs that the first function takes with ease."""
        for run in self.first.runs_towards_overflow():
            with suppress(CompileError, OutOfBounds):
                for index, got in enumerate(self._run_second(run)):
                    if not is_finite(got) and self.first.is_far_from_overflow(run):
                        return f"{self._describe(index)} is no longer finite{self._draw(run)}"
        return None

    def _lost_guard(self, ordinary: list[Run]) -> str | None:
        """Whether some element differs on extreme inputs."""
        functions = (*self.first.functions.values(), *self.after.functions.values())
        for run in self.first.extreme_runs(thresholds_in(functions)):
            try:
                results = self._run_second(run)
            except OutOfBounds:
                continue
            except CompileError as error:
                return f"it no longer runs{self._draw(run)}: {_cause(error)}"
            sensitivity = Sensitivity(self.first, self.rounding.in_float64, run)
            for index, got in enumerate(results):
                expected = run.results[index]
                usual = max(scale_of(each.results[index]) for each in ordinary)
                allowed = self._allowed_each(index, expected, usual)
                if problem := self._wrong_elements(sensitivity, index, expected, got, allowed):
                    return f"{self._describe(index)} {problem}{self._draw(run)}"
        return None

    def _wrong_elements(
        self, sensitivity: Sensitivity, index: int, expected: Array, got: Array, allowed: Array
    ) -> str | None:
        if (expected.shape, expected.dtype) != (got.shape, got.dtype):
            is_explained = sensitivity.may_change_shape(index)
            return None if is_explained else self._difference(index, expected, got)[1]
        wrong = sensitivity.unexplained(index, got, allowed)
        if not wrong.any():
            return None
        first = int(wrong.argmax())
        place = [int(i) for i in np.unravel_index(first, got.shape)] if got.ndim else []
        now, was = wide(got).flat[first], wide(expected).flat[first]
        count = f"{np.count_nonzero(wrong)} of {got.size} elements"
        return f"differs at {count}: {place} is {now:.6g}, and was {was:.6g}"

    def _allowed_each(self, index: int, expected: Array, usual_scale: float) -> Array:
        """By each element's own magnitude, unless the user has chosen the tolerance.

        The user's `atol` is meant for results of the usual scale, so it grows with them.
        """
        growth = max(1, scale_of(expected) / usual_scale) if usual_scale else 1
        atol = self.settings.atol * growth
        sizes, bits = np.abs(wide(expected)), self.first.precisions[index]
        if self.settings.rtol is not None or is_exact(expected):
            return np.full(sizes.shape, atol + (self.settings.rtol or 0) * scale_of(expected))
        relative = TOLERANCES[bits] * finite_or_zero(sizes)
        return atol + _SMALLEST_NORMAL[bits] + relative

    def _allowed(self, index: int, expected: Array) -> float:
        rtol = self.settings.rtol
        if rtol is None:
            rtol = 0 if is_exact(expected) else TOLERANCES[self.first.precisions[index]]
        return self.settings.atol + rtol * scale_of(expected)

    def _difference(self, index: int, expected: Array, got: Array) -> tuple[float, str | None]:
        """The error as a share of the result's scale, and what is wrong if it is too large."""
        if (expected.shape, expected.dtype) != (got.shape, got.dtype):
            return np.inf, f"is {describe_array(got)}, and was {describe_array(expected)}"
        errors = distance(expected, got)
        if count := np.count_nonzero(np.isinf(errors)):
            return np.inf, f"differs in NaN or infinity at {count} of {got.size} elements"
        if self._minds_signed_zeros and (count := flipped_zeros(expected, got)):
            return np.inf, f"differs in the sign of zero at {count} of {got.size} elements"
        error, scale = float(errors.max(initial=0)), scale_of(expected)
        allowed = self._allowed(index, expected)
        problem = (
            f"differs by {error:.3g}, at a scale of {scale:.3g}, where {allowed:.3g} is allowed"
        )
        return error / (scale or 1), None if error <= allowed else problem

    @property
    def _minds_signed_zeros(self) -> bool:
        """Dropping an `x + 0` may flip a zero. Folding constants has no such licence."""
        return not self.old_types and self.settings.rtol is None and not self.settings.atol

    def _excuse(self, run: Run, index: int, got: Array) -> str | None:
        """Why a difference beyond the tolerance need not be a fault."""
        expected = run.results[index]
        if (expected.shape, expected.dtype) != (got.shape, got.dtype):
            return None
        if self.settings.rtol is not None:
            return None
        if self._minds_signed_zeros and flipped_zeros(expected, got):
            return None
        if self.rounding.of_weights_explains(run, index, got):
            return "rounding the weights to 16 bits can do as much"
        if self.rounding.of_ops_explains(run, index, got, self._allowed(index, expected)):
            return "the first module's own rounding does as much"
        return None

    def blind_spots(self, runs: list[Run]) -> dict[int, str]:
        """The results on which two modules could agree without being the same."""
        blind: dict[int, str] = {}
        for index, values in enumerate(zip(*(run.results for run in runs), strict=True)):
            usable = [value for value in values if np.isfinite(wide(value)).any()]
            if not usable:
                blind[index] = "all NaN or infinite" if values[0].size else "empty"
            elif self.settings.inputs is not None:
                if usable[0].size > 1 and (usable[0] == usable[0].flat[0]).all():
                    blind[index] = "constant"
            else:
                # Zeros of another shape are still zeros.
                others = (other for other in usable[1:] if other.shape == usable[0].shape)
                if not any(self._difference(index, usable[0], other)[1] for other in others):
                    blind[index] = "constant"
        return blind

    def _agreement(self, runs: list[Run], worst: float) -> tuple[Verdict, str]:
        blind = self.blind_spots(runs)
        notes = [f"{self._describe(index)} is {why}" for index, why in blind.items()]
        if len(blind) == len(runs[0].results):
            cause = ", ".join(notes) or "it has no results"
            return "unchecked", f"agreeing proves nothing: {cause}"
        error = f"the largest error is {worst:.1e} of a result's scale"
        return "verified", "; ".join([error, *notes])

    def _describe(self, index: int) -> str:
        count = len(self.first.function.function_type.outputs)
        return f"result #{index}" if index < count else f"variable #{index - count}"

    def _draw(self, run: Run) -> str:
        if self.settings.inputs is not None:
            return ""
        return f" (seed {self.settings.seed}{', ' if run.note else ''}{run.note})"


def _judge(
    first: Reference, after: Interpreter, new: FuncOp | None, settings: Settings
) -> tuple[Verdict, str]:
    old = first.function
    if new is None:
        return "different", "the function is gone"
    pair = _Pair(first, after, new, settings)
    if (types := pair.common_types()) is None:
        return "different", f"its type changed from {old.function_type} to {new.function_type}"
    try:
        if settings.inputs is not None:
            runs = [first.run(settings.inputs)]
        else:
            runs = first.drawn_runs(types, settings.seed, lambda runs: bool(pair.blind_spots(runs)))
    except CompileError as error:
        return "unchecked", "; ".join(filter(None, [_cause(error), pair.lost_generality()]))
    return pair.judge(runs)


def _transposed(arrays: list[Array], permutations: dict[int, Permutation]) -> list[Array]:
    """An array of another rank stays as it is, and shows as a difference."""
    orders = (permutations.get(index, ()) for index in range(len(arrays)))
    pairs = zip(arrays, orders, strict=True)
    return [array.transpose(order) if len(order) == array.ndim else array for array, order in pairs]


def _cause(error: CompileError) -> str:
    first = error.diagnostics[0]
    return f"{first.message}, at {first.position}" if first.position else first.message
