"""--verify-numerics from --quantize on, where results differ by design."""

from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from conv_opt.diagnostics import CompileError, Diagnostic, Listener, listening
from conv_opt.ir.locations import position_of
from conv_opt.ir.saved_models import runnable
from conv_opt.ir.symbols import functions_of, is_public
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.checking import Yardstick
from conv_opt.passes.quantization.quantize import Quantize
from conv_opt.passes.quantization.samples import NEEDED_TO_SCORE, Batch
from conv_opt.tools import console, progress

TOOL = "conv-opt"
_SLACK = 1.5
"""Decibels. Another order of a float sum rounds some elements the other way, and that spreads."""
_ENOUGH = 60.0
"""Above this ratio, the tolerance of floats is what counts."""
_WITHOUT_FLOAT_MODEL = 30.0
_MAX_SAMPLES = 16


@dataclass
class _Ratio:
    """What a function scored right after the lossy step. Later steps must keep it."""

    yardstick: Yardstick
    decibels: float


@dataclass
class LossCheck:
    seed: int
    _ratios: dict[str, _Ratio] = field(default_factory=dict[str, _Ratio])
    _is_lossy: bool = False

    def takes_over(self, step: ModulePass, before: ModuleOp, after: ModuleOp) -> bool:
        """Checks the step. False if it leaves that to the comparison within a tolerance."""
        if getattr(step, "LOSSY", False):
            self._measure(step, runnable(before, None, None), after)
            self._is_lossy = True
            return True
        return self.holds(step.name, after)

    def holds(self, step: str, module: ModuleOp) -> bool:
        """Likewise, for a step that must lose nothing."""
        if self._is_lossy:
            self._hold(step, module)
        return self._is_lossy

    def explains(self, name: str, before: ModuleOp, after: ModuleOp) -> str | None:
        """For a module that came quantized: whether a difference is no more than its own noise."""
        try:
            old, new = functions_of(before)[name], functions_of(after)[name]
            decibels = Yardstick(before, old, None, self.seed).decibels(after, new)
        except (CompileError, KeyError):
            return None
        own = marks.decibels(old, marks.TOTAL)
        if decibels < min(_WITHOUT_FLOAT_MODEL if own is None else own, _ENOUGH):
            return None
        return f"it is quantized, and rounds some elements the other way: {decibels:.1f} dB"

    def _measure(self, step: ModulePass, before: ModuleOp, after: ModuleOp) -> None:
        with progress.status(f"checking {step.name}"):
            sampled, batches = _samples(step, before)
        for name, function in functions_of(before).items():
            if not is_public(function) or function.is_declaration:
                continue
            own, place = batches if function is sampled else None, position_of(function.location)
            try:
                with progress.status(f"checking {step.name}"):
                    yardstick = Yardstick(before, function, own, self.seed)
                    decibels = yardstick.decibels(after, functions_of(after)[name])
            except CompileError as error:
                cause = error.diagnostics[0].message
                console.warn(f"@{name} is not measured across {step.name}: {cause}", place or TOOL)
                continue
            self._ratios[name] = _Ratio(yardstick, decibels)
            ratio = _described(functions_of(after)[name], yardstick, decibels, own is not None)
            console.note(Diagnostic(f"{step.name} is lossy: @{name} {ratio}", place), TOOL)

    def _hold(self, step: str, module: ModuleOp) -> None:
        functions = functions_of(module)
        for name, earlier in self._ratios.items():
            if (function := functions.get(name)) is None:
                raise CompileError(f"{step} changed @{name}: the function is gone")
            try:
                with progress.status(f"checking {step}"):
                    decibels = earlier.yardstick.decibels(module, function)
                problem = f"its ratio fell from {earlier.decibels:.1f} dB to {decibels:.1f} dB"
            except CompileError as error:
                decibels, problem = None, f"it no longer runs: {error.diagnostics[0].message}"
            if decibels is None or decibels < min(earlier.decibels - _SLACK, _ENOUGH):
                place = position_of(function.location)
                raise CompileError(Diagnostic(f"{step} changed @{name}: {problem}", place))
            if console.is_terminal():
                console.say(f"{step}: @{name}: holds its ratio, at {decibels:.1f} dB")


def _described(function: FuncOp, yardstick: Yardstick, decibels: float, has_samples: bool) -> str:
    """With samples, the figure is that of --report."""
    if not has_samples:
        if not yardstick.has_signal:
            return "is not measured, as its results are the same for all random inputs"
        return f"has a signal-to-noise ratio of {decibels:.1f} dB on random inputs"
    if (total := marks.decibels(function, marks.TOTAL)) is None:
        return f"is not measured, as {NEEDED_TO_SCORE}"
    return f"has a signal-to-noise ratio of {total:.1f} dB on calibration samples"


class _WithoutWarnings(Listener):
    def warn(self, message: str) -> None:
        """The pass itself has said it."""


def _samples(step: ModulePass, module: ModuleOp) -> tuple[FuncOp | None, list[Batch] | None]:
    if not isinstance(step, Quantize) or not step.calibration or not functions_of(module):
        return None, None
    with listening(_WithoutWarnings()):
        function, samples = step.samples_for(module)
    return function, list(samples.batches((samples.for_scoring or samples.all)[:_MAX_SAMPLES]))
