"""Flags that several commands take."""

from collections.abc import Callable
from math import inf

from conv_opt import __version__
from conv_opt.context import new_context
from conv_opt.tools import files
from conv_opt.tools.flags import CommandLine, Flag, natural, nonempty, section
from conv_opt.tools.formats.options import GivenShape, Options
from conv_opt.tools.formats.table import FORMATS, Format


def _tolerance(text: str) -> float:
    if not 0 <= float(text) < inf:
        raise ValueError(text)
    return float(text)


READING = {
    "allow-unregistered-dialect": Flag("Pass ops and types of unknown dialects through"),
    "load": Flag("Run a Python file, and take in the composite ops that it defines", "FILE.py"),
    "input-shape": Flag(
        "An input's shape with its batch, as in 1,224,224,3; ? keeps the model's size. "
        "Give it once per input, in order or by name",
        "[NAME=]SIZES",
        GivenShape.parse,
    ),
    "signature": Flag("A SavedModel's signature (default: serving_default)", "NAME"),
    "outputs": Flag(
        "Cut a TensorFlow model at these layers or nodes, whose values become its results",
        "NAME,...",
        lambda text: text.split(","),
    ),
}

WRITING = {
    "o": Flag("Write here, and only on success (default: standard output)", "FILE", nonempty),
    "format": Flag("The output's format, where its suffix does not tell", "NAME"),
    "flex": Flag("In a .tflite file, leave ops with no builtin form to TensorFlow's kernels"),
    "opset": Flag("Of an .onnx file: the version of the standard (default 20)", "N", natural),
}
COMPARING = {
    "seed": Flag("Seed of the drawn inputs (default 0)", "N", natural),
    "rtol": Flag(
        "Allowed error, as a share of the result's scale (default: by dtype)", "X", _tolerance
    ),
    "atol": Flag("Allowed error on top of that (default 0)", "X", _tolerance),
}


def show_help(line: CommandLine, tool: str, text: Callable[[], str]) -> bool:
    """Answers --help or --version, if the line has either."""
    if is_asked := line.get("help") or line.get("version"):
        files.show(text() if line.get("help") else f"{tool} {__version__}")
    return bool(is_asked)


def options_from(line: CommandLine) -> Options:
    ctx = new_context(line.get("allow-unregistered-dialect", False))
    if paths := line.all("load"):
        from conv_opt.tools.loading import load_definitions  # Only now, to keep start-up short.

        load_definitions(paths, ctx)
    return Options(
        ctx,
        line.all("input-shape"),
        line.get("signature"),
        line.get("outputs", ()),
        line.get("flex", False),
        line.get("opset"),
    )


def describe_formats() -> str:
    def row(format: Format) -> tuple[str, str]:
        ways = "in and out" if format.writer else "in"
        return " ".join((format.name, *format.suffixes)), f"{ways}: {format.description}"

    return section("Formats", map(row, FORMATS))
