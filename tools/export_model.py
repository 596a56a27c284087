"""conv-export: turns MLIR text into a file that a runtime loads."""

from pathlib import Path

from conv_opt import __version__
from conv_opt.diagnostics import CompileError, Notice, about, collecting_remarks
from conv_opt.ir.verifier import verify
from conv_opt.text.parser import parse_source
from conv_opt.text.source import Source
from conv_opt.tools import console, files, flags, shared_flags
from conv_opt.tools.exporting import formats
from conv_opt.tools.flags import Flag

TOOL = "conv-export"

FLAGS = {
    "o": Flag("Write here, and only on success", "FILE", flags.nonempty),
    "format": Flag("The format, where the output's suffix does not tell", "NAME"),
    "flex": Flag("In a .tflite file, leave ops with no builtin form to TensorFlow's kernels"),
    **shared_flags.READING,
    **flags.COMMON,
}

_HELP = f"""usage: {TOOL} IN.mlir -o OUT

Writes a module of tf, StableHLO or tfl ops for a runtime, and lowers it first if needed."""


def _help() -> str:
    rows = ((" ".join((f.name, *f.suffixes)), f.description) for f in formats.FORMATS)
    return "\n".join((_HELP, flags.section("Formats", rows), flags.describe(FLAGS)))


def run(words: list[str]) -> int:
    line = flags.parse(words, FLAGS)
    if line.get("help") or line.get("version"):
        files.show(_help() if line.get("help") else f"{TOOL} {__version__}")
        return 0
    if len(line.files) != 1:
        got = " and ".join(line.files) or "none"
        raise CompileError(f"expected one input file, but got {got}; see {TOOL} --help")
    if (target := line.get("o")) is None:
        raise CompileError("expected -o and the name of the output, as in -o model.tflite")
    path, format = line.files[0], formats.choose(line.get("format"), target)
    for other in formats.FORMATS:
        for flag in other.flags:
            if line.get(flag) and flag not in format.flags:
                raise CompileError(f"--{flag} is for the format {other.name}")
    source = Source(files.read_text(path), files.display_name(path))
    if files.STDIO not in (path, target) and Path(target).exists() and Path(target).samefile(path):
        raise CompileError(f"-o would replace the input '{path}'")
    try:
        module = parse_source(source, shared_flags.context_from(line))
        verify(module)
        with collecting_remarks() as remarks:
            format.write(module, target, line)
    except CompileError as error:
        console.report(error, TOOL, [source])
        return 1
    for op, reason in remarks.items():
        if isinstance(reason, Notice):
            console.note(about(op, reason), TOOL)
    return 0
