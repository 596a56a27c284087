"""The table of formats. A new one is a row here, and a module with a `write` function."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from conv_opt.diagnostics import CompileError
from conv_opt.options import suggestion
from conv_opt.tools.flags import CommandLine


class Format(NamedTuple):
    name: str
    """For `--format`."""
    suffixes: tuple[str, ...]
    description: str
    module: str
    """In this package. It has `write(module, target, line)`, and is imported when needed."""
    flags: tuple[str, ...] = ()
    """Those that only this format takes."""

    def write(self, module: ModuleOp, target: str, line: CommandLine) -> None:
        import_module(f"{__package__}.{self.module}").write(module, target, line)


FORMATS = (
    Format("tflite", (".tflite",), "a model for LiteRT", "tflite_file", ("flex",)),
    Format("stablehlo", (".mlirbc",), "a portable StableHLO artifact (needs jaxlib)", "artifact"),
    Format("saved-model", (), "a folder that calls StableHLO (needs TensorFlow)", "saved_model"),
)


def choose(name: str | None, target: str) -> Format:
    """By its name, or else by the suffix of the output."""
    names = [format.name for format in FORMATS]
    for format in FORMATS:
        if name == format.name or (name is None and Path(target).suffix.lower() in format.suffixes):
            return format
    choices = f"give --format={'|'.join(names)}"
    if name is None:
        raise CompileError(f"cannot tell the format from the name '{target}': {choices}")
    raise CompileError(f"unknown format '{name}'{suggestion(name, names) or f': {choices}'}")
