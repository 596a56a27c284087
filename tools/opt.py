"""conv-opt: reads a module, runs passes on it in order, and prints it."""

import time
from collections.abc import Iterator
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt import registry
from conv_opt.diagnostics import CompileError, collecting_remarks, show_progress
from conv_opt.ir.verifier import has_quantized_calls, verify
from conv_opt.options import warnings_about
from conv_opt.passes.job import Job
from conv_opt.pipeline import make_pass, parse_pipeline
from conv_opt.text import source as sources
from conv_opt.text.parser import parse_source
from conv_opt.text.printer import ModulePrinter, PrintOptions
from conv_opt.text.source import Source
from conv_opt.tools import console, expected_errors, files, flags, opt_flags, progress, shared_flags
from conv_opt.tools.formats import table
from conv_opt.tools.formats.options import Options
from conv_opt.tools.observers import IRDump, Observer, PassRun, Timer, Verifier

TOOL = "conv-opt"


def run(words: list[str]) -> int:
    line = flags.parse(words, opt_flags.FLAGS | opt_flags.PASS_FLAGS)
    if shared_flags.show_help(line, TOOL, opt_flags.help_text):
        return 0
    if len(line.files) > 1:
        raise CompileError(f"expected one input file, but got {' and '.join(line.files)}")
    return _Driver(line).run(line.files[0] if line.files else files.STDIO)


class _Driver:
    def __init__(self, line: flags.CommandLine) -> None:
        self.line = line
        self.options, self.target = shared_flags.options_from(line), line.get("o", files.STDIO)
        self.format = table.choose(self.target, line.get("format"))
        table.require_options(self.format, self.options, table.WRITERS_OPTIONS, self.target)
        self.passes = _with_lowering(list(_passes(line)), table.lowering(self.format, self.options))
        for each in self.passes:
            for message in warnings_about(each):
                console.warn(message, TOOL)
        self.options.printing = PrintOptions(
            generic=line.get("mlir-print-op-generic", False),
            debuginfo=line.get("mlir-print-debuginfo", False),
            local_scope=line.get("mlir-print-local-scope", False),
            elide_above=line.get("mlir-elide-elementsattrs-if-larger"),
        )
        self.timer = Timer()
        self.observers = [self.timer, *_observers(line, self.options)]

    def run(self, path: str) -> int:
        read_as = table.identify(path)
        if read_as is not table.TEXT:  # Locations hold the names of its layers.
            self.options.printing = replace(self.options.printing, debuginfo=True, local_scope=True)
        if read_as is not table.TEXT or self.format is not table.TEXT:
            files.require_other_file(path, self.target)
        for each in self.passes:
            files.require_other_file(getattr(each, "calibration", ""), self.target)
        is_suite = self.line.get("split-input-file") or self.line.get("verify-diagnostics")
        status = self._run_suite(path) if is_suite else self._run_model(path, read_as)
        if self.line.get("mlir-timing"):
            console.say(self.timer.table())
        return status

    def _run_model(self, path: str, read_as: table.Format) -> int:
        try:
            with self.timer.timing("Parser"), progress.on_file("reading", path):
                module = table.read(path, self.options, read_as)
            self._transform(module)
            with self.timer.timing("Output"):
                self._write(module)
        except CompileError as error:
            console.report(error, TOOL, self.options.sources)
            return 1
        return 0

    def _write(self, module: ModuleOp) -> None:
        options = self._options_for(module)
        if self.line.get("verify-numerics") and self.format.is_read_back:
            from conv_opt.tools.read_back import write_checked  # As for the observers.

            write_checked(module, self.target, self.format, options, self._check_written)
            return
        with progress.on_file("writing", self.target):
            table.write(module, self.target, self.format, options)
        if self.line.get("verify-numerics") and self.format is not table.TEXT:
            console.warn(
                f"'{self.target}' is not verified: a {self.format.name} is not read back", TOOL
            )

    def _check_written(self, module: ModuleOp) -> None:
        for observer in self.observers:
            observer.read_back(self.target, module)

    def _run_suite(self, path: str) -> int:
        if self.format is not table.TEXT:
            raise CompileError(f"a test suite is written as text, not as {self.format.name}")
        data, name = files.read_text(path), files.display_name(path)
        parts = (
            sources.split(data, name) if self.line.get("split-input-file") else [Source(data, name)]
        )
        modules: list[ModuleOp | None] = []
        failed = False
        for part in parts:
            try:
                modules.append(self._compile_as_expected(part))
            except CompileError as error:
                console.report(error, TOOL, [part])
                modules.append(None)
                failed = True
        # As with tf-opt, a suite can check the parts that worked while another part fails.
        if not failed or (len(parts) > 1 and self.target == files.STDIO):
            with self.timer.timing("Output"), files.writing(self.target) as stream:
                stream.writelines(self._printed(modules))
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
            verify(module := parse_source(source, self.options.ctx))
        return self._transform(module)

    def _transform(self, module: ModuleOp) -> ModuleOp:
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

        def after_step(job: str, step: str) -> None:
            for observer in self.observers:
                observer.after_step(job, step, module)

        start = time.perf_counter()
        with collecting_remarks() as remarks, progress.of_passes(TOOL, after_step):
            if isinstance(each, Job):  # Other passes may print, which would mix with the line.
                show_progress(f"running {each.name}")
            each.apply(self.options.ctx, module)
        seconds = time.perf_counter() - start
        console.show_notices(remarks, TOOL)
        standing = {op: reason for op, reason in remarks.items() if module.is_ancestor(op)}
        for observer in self.observers:
            observer.after(PassRun(each.name, seconds, standing), module)

    def _printed(self, modules: list[ModuleOp | None]) -> Iterator[bytes | memoryview]:
        for index, module in enumerate(modules):
            if index:
                yield f"\n{sources.SPLIT_MARKER}\n".encode()
            if module is not None:
                yield from ModulePrinter(module, self._options_for(module).printing).chunks()

    def _options_for(self, module: ModuleOp) -> Options:
        """Told not to verify, tf-opt prints a module that it would refuse in the generic form."""
        if self.line.get("verify-each") is False and has_quantized_calls(module):
            return replace(self.options, printing=replace(self.options.printing, generic=True))
        return self.options


def _passes(line: flags.CommandLine) -> Iterator[ModulePass]:
    for name, value in line.given:
        if name in ("pass-pipeline", "p"):
            yield from parse_pipeline(value)
        elif name in registry.PASSES:
            yield make_pass(name, value)


def _with_lowering(passes: list[ModulePass], lowering: list[ModulePass]) -> list[ModulePass]:
    """The output format's job comes last, once, and the other jobs take defaults that suit it."""
    last = [type(each) for each in passes[-1:]]
    passes = passes + [job for job in lowering if type(job) not in last]
    if passes and isinstance(target := passes[-1], Job):
        return [each.before(target) if isinstance(each, Job) else each for each in passes]
    return passes


def _observers(line: flags.CommandLine, options: Options) -> Iterator[Observer]:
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
