"""conv-import: turns a Keras file, a SavedModel or a frozen GraphDef into MLIR text."""

from pathlib import Path

from conv_opt import __version__
from conv_opt.diagnostics import CompileError
from conv_opt.passes.conversion.tf_to_hlo.trial import unlowerable_kinds
from conv_opt.text.printer import ModulePrinter, PrintOptions
from conv_opt.tools import console, files, flags, progress
from conv_opt.tools.flags import Flag
from conv_opt.tools.importing import (
    bytecode,
    formats,
    frameworks,
    graph_defs,
    keras_files,
    saved_models,
)
from conv_opt.tools.importing.export import to_module
from conv_opt.tools.importing.formats import Format
from conv_opt.tools.importing.model import GivenShape, Model

TOOL = "conv-import"

FLAGS = {
    "o": Flag("Write here, and only on success (default: standard output)", "FILE"),
    "input-shape": Flag(
        "An input's shape with its batch, as in 1,224,224,3; ? keeps the model's size. "
        "Give it once per input, in order or by name",
        "[NAME=]SIZES",
        GivenShape.parse,
    ),
    "signature": Flag("The SavedModel's signature (default: serving_default)", "NAME"),
    "outputs": Flag(
        "Cut the model at these layers or nodes, whose values become its results",
        "NAME,...",
        lambda text: text.split(","),
    ),
    **flags.COMMON,
}

_HELP = f"""usage: {TOOL} MODEL [-o OUT]

Writes a model as TensorFlow-dialect MLIR, with constant weights and the entry @main.
The variables that it writes become arguments.
MODEL is a .keras or .h5 file, a SavedModel folder, or a frozen GraphDef (.pb or .pbtxt).
It needs TensorFlow: {frameworks.INSTALL}

MLIR bytecode, a StableHLO portable artifact or a serialized jax.export function is written as
StableHLO text. That needs jaxlib: {bytecode.INSTALL}"""


def run(words: list[str]) -> int:
    line = flags.parse(words, FLAGS)
    if line.get("help") or line.get("version"):
        print(f"{_HELP}\n{flags.describe(FLAGS)}" if line.get("help") else f"{TOOL} {__version__}")
        return 0
    if len(line.files) != 1:
        got = " and ".join(line.files) or "none"
        raise CompileError(f"expected one model, but got {got}; see {TOOL} --help")
    name, target = line.files[0], line.get("o", files.STDIO)
    # All that can be checked without TensorFlow comes first: it takes seconds to start.
    format, path = formats.identify(name)
    if line.get("signature") is not None and format is not Format.SAVED_MODEL:
        raise CompileError(f"--signature is for a SavedModel, but '{name}' is {format.value}")
    if target != files.STDIO and Path(target).exists() and Path(target).samefile(path):
        raise CompileError(f"-o would replace the model '{name}'")
    failure = f"cannot import '{name}'"
    if format is Format.BYTECODE:
        for flag in filter(line.all, ("input-shape", "outputs")):
            raise CompileError(f"--{flag} is not for {format.value}, which '{name}' is")
        with frameworks.running(failure):
            text = bytecode.to_text(path)
        with files.writing(target) as stream:
            stream.write(text.encode())
        return 0
    with progress.status(f"loading {name} in TensorFlow"), frameworks.running(failure):
        model = _load(format, path, line).with_shapes(line.all("input-shape"))
    with progress.status(f"freezing and converting {name}"), frameworks.running(failure):
        module = to_module(model)
    with progress.status(f"checking that {name} can be lowered"):
        failures = unlowerable_kinds(module)
    printer = ModulePrinter(module, PrintOptions(debuginfo=True, local_scope=True))
    with files.writing(target) as stream:
        stream.writelines(printer.chunks())
    for failure in failures:
        console.warn(f"for --to-stablehlo, {failure}", TOOL)
    return 0


def _load(format: Format, path: Path, line: flags.CommandLine) -> Model:
    outputs = line.get("outputs", [])
    if format is Format.SAVED_MODEL:
        return saved_models.load(path, line.get("signature"), outputs)
    if format is Format.GRAPH_DEF:
        return graph_defs.load(path, outputs)
    return keras_files.load(path, ".keras" if format is Format.KERAS else ".h5", outputs)
