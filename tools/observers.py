"""What `conv-opt` does around each pass, when a flag asks for it."""

import time
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt.diagnostics import Remarks
from conv_opt.ir.verifier import verify
from conv_opt.text.printer import ModulePrinter
from conv_opt.tools import console
from conv_opt.tools.formats.options import Options


class Observer:
    """Each module gets `start`, then `before` and `after` around every pass, then `finish`."""

    def start(self, module: ModuleOp) -> None:
        pass

    def before(self, step: ModulePass, module: ModuleOp) -> None:
        pass

    def after_step(self, job: str, step: str, module: ModuleOp) -> None:
        pass

    def after(self, step: "PassRun", module: ModuleOp) -> None:
        """May raise CompileError, and then nothing is written."""

    def finish(self, module: ModuleOp) -> None:
        pass

    def read_back(self, target: str, module: ModuleOp) -> None:
        """Gets what is about to be written for a runtime. It too may raise CompileError."""


@dataclass(frozen=True)
class PassRun:
    """One run of one pass."""

    name: str
    seconds: float
    remarks: Remarks
    """On the ops that are still in the module."""


class Verifier(Observer):
    def after(self, step: PassRun, module: ModuleOp) -> None:
        verify(module)


@dataclass
class IRDump(Observer):
    options: Options

    def after_step(self, job: str, step: str, module: ModuleOp) -> None:
        self._dump(f"{step} (in {job})", module)

    def after(self, step: PassRun, module: ModuleOp) -> None:
        self._dump(step.name, module)

    def _dump(self, name: str, module: ModuleOp) -> None:
        text = b"".join(ModulePrinter(module, self.options.printing).chunks()).decode(
            errors="replace"
        )
        console.say(f"// -----// IR Dump After {name} //----- //\n{text}")


@dataclass
class Timer(Observer):
    seconds: dict[str, float] = field(default_factory=dict[str, float])

    def after(self, step: PassRun, module: ModuleOp) -> None:
        self._add(step.name, step.seconds)

    @contextmanager
    def timing(self, name: str) -> Generator[None]:
        start = time.perf_counter()
        yield
        self._add(name, time.perf_counter() - start)

    def _add(self, name: str, seconds: float) -> None:
        self.seconds[name] = self.seconds.get(name, 0) + seconds

    def table(self) -> str:
        total, rule = sum(self.seconds.values()), f"==={'-' * 73}==="
        rows = [*self.seconds.items(), ("Total", total)]
        return "\n".join(
            [rule, "... Execution time report ...".center(79).rstrip(), rule]
            + [
                f"  Total Execution Time: {total:.4f} seconds\n",
                "  ----Wall Time----  ----Name----",
            ]
            + [f"  {seconds:8.4f} ({seconds / total:6.1%})  {name}" for name, seconds in rows]
        )
