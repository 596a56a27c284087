"""conv-import and conv-export: `conv-opt IN -o OUT` without passes, each with its own defaults."""

from xdsl.dialects.builtin import ModuleOp

from conv_opt.diagnostics import CompileError, collecting_remarks, show_progress
from conv_opt.pipeline import run_passes
from conv_opt.registry import imported_late
from conv_opt.text.printer import PrintOptions
from conv_opt.tools import console, files, flags, progress, shared_flags
from conv_opt.tools.formats import table

FLAGS = {**shared_flags.READING, **shared_flags.WRITING, **flags.COMMON}

_IMPORT = """usage: conv-import MODEL [-o OUT]

Writes a model as MLIR text, and says what in it cannot be lowered to StableHLO."""

_EXPORT = """usage: conv-export IN -o OUT

Writes a model for a runtime, and lowers it first if needed."""


def conv_import(words: list[str]) -> int:
    return _convert("conv-import", _IMPORT, words, table.TEXT)


def conv_export(words: list[str]) -> int:
    return _convert("conv-export", _EXPORT, words, None)


def _convert(tool: str, usage: str, words: list[str], default: table.Format | None) -> int:
    line = flags.parse(words, FLAGS)
    sections = usage, shared_flags.describe_formats(), flags.describe(FLAGS)
    if shared_flags.show_help(line, tool, lambda: "\n".join(sections)):
        return 0
    if len(line.files) != 1:
        got = " and ".join(line.files) or "none"
        raise CompileError(f"expected one input file, but got {got}; see {tool} --help")
    if default is None and line.get("o") is None:
        raise CompileError("expected -o and the name of the output, as in -o model.tflite")
    source, target = line.files[0], line.get("o", files.STDIO)
    options = shared_flags.options_from(line)
    options.printing = PrintOptions(debuginfo=True, local_scope=True)
    # All that can be checked without TensorFlow comes first: it takes seconds to start.
    files.require_other_file(source, target)
    format, read_as = table.choose(target, line.get("format"), default), table.identify(source)
    table.require_options(format, options, table.WRITERS_OPTIONS, target)
    try:
        with progress.on_file("reading", source):
            module = table.read(source, options, read_as)
        failures = _unlowerable(module, source) if format is default else []
        with collecting_remarks() as remarks, progress.of_passes(tool):
            for job in table.lowering(format, options):
                show_progress(f"running {job.name}")
                run_passes(module, [job])
        with progress.on_file("writing", target):
            table.write(module, target, format, options)
    except CompileError as error:
        console.report(error, tool, options.sources)
        return 1
    console.show_notices(remarks, tool)
    for failure in failures:
        console.warn(f"for --to-stablehlo, {failure}", tool)
    return 0


def _unlowerable(module: ModuleOp, name: str) -> list[object]:
    with progress.status(f"checking that {name} can be lowered"):
        return imported_late("targets.stablehlo.trial:unlowerable_kinds")(module)
