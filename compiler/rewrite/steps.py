"""The named steps that a job is made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from conv_opt.diagnostics import collecting_remarks
from conv_opt.ir.symbols import all_functions, all_modules
from conv_opt.rewrite.editing import GARBAGE
from conv_opt.rewrite.pattern import PatternSource, apply_patterns

Functions = Callable[[ModuleOp], Iterable[FuncOp]]


@dataclass(frozen=True)
class Step(ModulePass):
    """A pass that decides for itself whether it has anything to do."""

    name: str  # pyright: ignore[reportIncompatibleVariableOverride]
    run: Callable[[ModuleOp], object]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        GARBAGE.collect_between_steps()
        self.run(op)
        GARBAGE.collect_between_steps()

    @staticmethod
    def per_module(name: str, run: Callable[[ModuleOp], object]) -> "Step":
        """Modules may nest, and each has its own functions."""
        return Step(name, lambda top: list(map(run, all_modules(top))))

    @staticmethod
    def per_function(
        name: str, run: Callable[[FuncOp], object], among: Functions = all_functions
    ) -> "Step":
        return Step(name, lambda top: list(map(run, among(top))))

    @staticmethod
    def of_patterns(
        name: str,
        *patterns: PatternSource,
        recursive: bool = False,
        among: Functions = all_functions,
    ) -> "Step":
        def run(function: FuncOp) -> None:
            apply_patterns(function, *patterns, recursive=recursive)

        return Step.per_function(name, run, among)

    @staticmethod
    def of_steps(name: str, steps: Sequence["Step"]) -> "Step":
        return Step(name, lambda top: [step.run(top) for step in steps])

    def only_if(self, applies: Callable[[ModuleOp], object]) -> "Step":
        return Step(self.name, lambda top: applies(top) and self.run(top))

    def without_remarks(self) -> "Step":
        """For a step whose leftovers are of no concern to the job's user."""

        def run(top: ModuleOp) -> None:
            with collecting_remarks():
                self.run(top)

        return Step(self.name, run)
