"""conv-opt: reads a module, runs passes on it in order, and prints it."""

import time
from collections.abc import Iterator
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt import __version__, registry
from conv_opt.diagnostics import CompileError, Notice, about, collecting_remarks
from conv_opt.ir.verifier import has_quantized_calls, verify
from conv_opt.options import warnings_about
from conv_opt.pipeline import make_pass, parse_pipeline
from conv_opt.text import source as sources
from conv_opt.text.parser import parse_source
from conv_opt.text.printer import ModulePrinter, PrintOptions
from conv_opt.text.source import Source
from conv_opt.tools import console, expected_errors, files, flags, opt_flags, progress, shared_flags
from conv_opt.tools.observers import IRDump, Observer, Step, Timer, Verifier

TOOL = "conv-opt"


def run(words: list[str]) -> int:
    line = flags.parse(words, opt_flags.FLAGS | opt_flags.PASS_FLAGS)
    if line.get("help") or line.get("version"):
        files.show(opt_flags.help_text() if line.get("help") else f"{TOOL} {__version__}")
        return 0
    if len(line.files) > 1:
        raise CompileError(f"expected one input file, but got {' and '.join(line.files)}")
    return _Driver(line).run(line.files[0] if line.files else files.STDIO)


class _Driver:
    def __init__(self, line: flags.CommandLine) -> None:
        self.line = line
        self.ctx = shared_flags.context_from(line)
        self.passes = list(_passes(line))
        for each in self.passes:
            for message in warnings_about(each):
                console.warn(message, TOOL)
        self.print_options = PrintOptions(
            generic=line.get("mlir-print-op-generic", False),
            debuginfo=line.get("mlir-print-debuginfo", False),
            local_scope=line.get("mlir-print-local-scope", False),
            elide_above=line.get("mlir-elide-elementsattrs-if-larger"),
        )
        self.timer = Timer()
        self.observers = [self.timer, *_observers(line, self.print_options)]

    def run(self, path: str) -> int:
        with self.timer.timing("Parser"):
            data, name = files.read_text(path), files.display_name(path)
            split = self.line.get("split-input-file")
            parts = sources.split(data, name) if split else [Source(data, name)]
        modules: list[ModuleOp | None] = []
        failed = False
        for part in parts:
            try:
                modules.append(self._compile_as_expected(part))
            except CompileError as error:
                console.report(error, TOOL, [part])
                modules.append(None)
                failed = True
        target = self.line.get("o", files.STDIO)
        # As with tf-opt, a suite can check the parts that worked while another part fails.
        if not failed or (len(parts) > 1 and target == files.STDIO):
            with self.timer.timing("Output"), files.writing(target) as stream:
                stream.writelines(self._printed(modules))
        if self.line.get("mlir-timing"):
            console.say(self.timer.table())
        return int(failed)

    def _compile_as_expected(self, source: Source) -> ModuleOp | None:
        if not self.line.get("verify-diagnostics"):
            return self._compile(source)
        try:
            module = self._compile(source)
        except CompileError as error:
            return expected_errors.check(source, error.diagnostics)
        expected_errors.check(source, [])
        return module

    def _compile(self, source: Source) -> ModuleOp:
        with self.timer.timing("Parser"):
            module = parse_source(source, self.ctx)
        with self.timer.timing("Verifier"):
            verify(module)
        for observer in self.observers:
            observer.start(module)
        for each in self.passes:
            self._apply(each, module)
        if self.passes:
            with self.timer.timing("Verifier"):
                verify(module)
        for observer in self.observers:
            observer.finish(module)
        return module

    def _apply(self, each: ModulePass, module: ModuleOp) -> None:
        for observer in self.observers:
            observer.before(each, module)
        start = time.perf_counter()
        with collecting_remarks() as remarks, progress.of_passes(TOOL):
            each.apply(self.ctx, module)
        seconds = time.perf_counter() - start
        for op, reason in remarks.items():
            if isinstance(reason, Notice):
                console.note(about(op, reason), TOOL)
        standing = {op: reason for op, reason in remarks.items() if module.is_ancestor(op)}
        for observer in self.observers:
            observer.after(Step(each.name, seconds, standing), module)

    def _printed(self, modules: list[ModuleOp | None]) -> Iterator[bytes | memoryview]:
        for index, module in enumerate(modules):
            if index:
                yield f"\n{sources.SPLIT_MARKER}\n".encode()
            if module is not None:
                yield from ModulePrinter(module, self._print_options_for(module)).chunks()

    def _print_options_for(self, module: ModuleOp) -> PrintOptions:
        """Told not to verify, tf-opt prints a module that it would refuse in the generic form."""
        if self.line.get("verify-each") is False and has_quantized_calls(module):
            return replace(self.print_options, generic=True)
        return self.print_options


def _passes(line: flags.CommandLine) -> Iterator[ModulePass]:
    for name, value in line.given:
        if name in ("pass-pipeline", "p"):
            yield from parse_pipeline(value)
        elif name in registry.PASSES:
            yield make_pass(name, value)


def _observers(line: flags.CommandLine, options: PrintOptions) -> Iterator[Observer]:
    """Their modules are imported only when asked for, to keep start-up short."""
    if line.get("mlir-print-ir-after-all"):
        yield IRDump(options)
    if line.get("verify-each") or line.get("verify-numerics"):
        yield Verifier()
    if line.get("verify-numerics"):
        from conv_opt.tools.numerics_check import NumericsCheck

        yield NumericsCheck(line)
    if line.get("report"):
        from conv_opt.tools.report import Report

        yield Report(as_json=line.get("report") == "json")
