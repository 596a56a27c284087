"""--verify-numerics"""

from dataclasses import replace
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt.diagnostics import CompileError, Diagnostic, printable
from conv_opt.ir.symbols import all_modules, functions_of, is_public
from conv_opt.ir.walking import all_ops
from conv_opt.numerics.comparison import Comparison, Settings, compare_with
from conv_opt.passes.general.kinds import is_quantization_cast
from conv_opt.tools import console, progress
from conv_opt.tools.flags import CommandLine
from conv_opt.tools.observers import Observer, PassRun

if TYPE_CHECKING:
    from conv_opt.tools.loss_check import LossCheck


def settings_from(line: CommandLine) -> Settings:
    return Settings(line.get("seed", 0), line.get("rtol"), line.get("atol", 0))


class NumericsCheck(Observer):
    def __init__(self, line: CommandLine) -> None:
        self._settings = settings_from(line)
        self._before = ModuleOp([])
        self._step: ModulePass
        self._loss: LossCheck | None = None
        self._warned: set[tuple[str, str]] = set()

    def start(self, module: ModuleOp) -> None:
        self._loss = None

    def before(self, step: ModulePass, module: ModuleOp) -> None:
        self._before, self._step = module.clone(), step

    def after(self, step: PassRun, module: ModuleOp) -> None:
        is_lossy = getattr(self._step, "LOSSY", False)
        if is_lossy or any(map(is_quantization_cast, all_ops(self._before))):
            # Imported late, as most modules are not quantized.
            from conv_opt.tools.loss_check import LossCheck

            self._loss = self._loss or LossCheck(self._settings.seed)
        if self._loss and self._loss.takes_over(self._step, self._before, module):
            return
        self._compare(step.name, module)

    def _compare(self, name: str, module: ModuleOp) -> None:
        for old, new in zip(all_modules(self._before), all_modules(module), strict=True):
            if not any(map(is_public, functions_of(old).values())):
                if functions_of(old):
                    console.warn("not verified: the module has no public function", "conv-opt")
                continue
            with progress.counting_ops(f"checking {name}") as on_op:
                comparisons = compare_with(old, new, replace(self._settings, on_op=on_op))
            for comparison in comparisons:
                self._judge(name, self._excused(comparison, old, new))

    def read_back(self, target: str, module: ModuleOp) -> None:
        """The last pass has lowered the module, and the file is held to the same standard."""
        name = f"writing '{target}'"
        if not (self._loss and self._loss.holds(name, module)):
            self._compare(name, module)

    def _excused(self, comparison: Comparison, old: ModuleOp, new: ModuleOp) -> Comparison:
        is_doubtful = comparison.verdict == "different" and self._settings.rtol is None
        excuse = is_doubtful and self._loss and self._loss.explains(comparison.function, old, new)
        return replace(comparison, verdict="unchecked", detail=excuse) if excuse else comparison

    def _judge(self, name: str, comparison: Comparison) -> None:
        function, detail = f"@{comparison.function}", comparison.detail
        if comparison.verdict == "different":
            raise CompileError(
                Diagnostic(f"{name} changed {function}: {detail}", comparison.position)
            )
        if comparison.verdict == "unchecked" and (function, detail) not in self._warned:
            self._warned.add((function, detail))
            console.warn(
                f"{function} is not verified across {name}: {detail}",
                comparison.position or "conv-opt",
            )
        elif comparison and console.is_terminal():
            console.say(printable(f"{name}: {comparison}"))
