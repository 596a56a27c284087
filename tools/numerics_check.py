"""--verify-numerics"""

from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from conv_opt.diagnostics import CompileError, Diagnostic, printable
from conv_opt.ir.symbols import all_modules, functions_of, is_public
from conv_opt.numerics.comparison import Comparison, Settings, compare_with
from conv_opt.tools import console, progress
from conv_opt.tools.flags import CommandLine
from conv_opt.tools.observers import Observer, Step


def settings_from(line: CommandLine) -> Settings:
    return Settings(line.get("seed", 0), line.get("rtol"), line.get("atol", 0))


class NumericsCheck(Observer):
    def __init__(self, line: CommandLine) -> None:
        self._settings = settings_from(line)
        self._before = ModuleOp([])
        self._warned: set[tuple[str, str]] = set()

    def before(self, name: str, module: ModuleOp) -> None:
        self._before = module.clone()

    def after(self, step: Step, module: ModuleOp) -> None:
        for old, new in zip(all_modules(self._before), all_modules(module), strict=True):
            if not any(map(is_public, functions_of(old).values())):
                if functions_of(old):
                    console.warn("not verified: the module has no public function", "conv-opt")
                continue
            with progress.counting_ops(f"checking {step.name}") as on_op:
                comparisons = compare_with(old, new, replace(self._settings, on_op=on_op))
            for comparison in comparisons:
                self._judge(step.name, comparison)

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
