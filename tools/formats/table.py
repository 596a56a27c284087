"""The table of formats, which every command and the Python API use.

A new format is a row here, with a module that reads it and one that writes it. Those are imported
when they are needed.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt.diagnostics import CompileError, Diagnostic
from conv_opt.ir.locations import Position
from conv_opt.ir.names import port_names
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.verifier import verify
from conv_opt.options import suggestion
from conv_opt.pipeline import get_pass
from conv_opt.tools import files
from conv_opt.tools.formats import frameworks, signatures
from conv_opt.tools.formats.options import Options, with_given_shapes


class Format(NamedTuple):
    name: str
    """For `--format`."""
    description: str
    suffixes: tuple[str, ...]
    """The first one chooses it for an output."""
    recognizes: Callable[[Path, bytes], bool] | None
    """By a path and its first bytes. Contents count for more than suffixes."""
    reader: str
    """`module:function` in this package, from a name and `Options` to a module."""
    writer: str | None = None
    """Likewise, taking a module, a name and `Options`."""
    job: str | None = None
    """What lowers a module for the writer."""
    options: tuple[str, ...] = ()
    """Those that not every format takes. Without input_shapes, they are set after reading."""
    is_read_back: bool = False
    """Whether --verify-numerics checks the bytes, before they are written."""


_FROM_TENSORFLOW = ("input_shapes", "outputs")

TEXT = Format("mlir", "MLIR text", (".mlir",), None, "text:read", "text:write")

FORMATS = (
    TEXT,
    Format(
        "tflite",
        "a model for LiteRT",
        (".tflite",),
        signatures.is_tflite,
        "tflite.reader:read",
        "tflite.writer:write",
        job="to-tflite",
        is_read_back=True,
        options=("flex",),
    ),
    Format(
        "onnx",
        "an ONNX model",
        (".onnx",),
        signatures.is_onnx,
        "onnx.reader:read",
        "onnx.writer:write",
        job="to-onnx",
        is_read_back=True,
        options=("input_shapes", "opset"),
    ),
    Format(
        "stablehlo",
        "MLIR bytecode, a portable StableHLO artifact or a jax.export function (needs jaxlib)",
        (".mlirbc",),
        signatures.holds_bytecode,
        "stablehlo:read",
        "stablehlo:write",
        job="to-stablehlo",
        is_read_back=True,
    ),
    Format(
        "saved-model",
        "a SavedModel folder (needs TensorFlow); one that we write calls StableHLO",
        (),
        signatures.is_saved_model,
        "tensorflow.reader:read_saved_model",
        "tensorflow.writer:write",
        options=(*_FROM_TENSORFLOW, "signature"),
    ),
    Format(
        "keras",
        "a Keras model (needs TensorFlow)",
        (".keras", ".h5", ".hdf5"),
        signatures.is_keras_model,
        "tensorflow.reader:read_keras",
        options=_FROM_TENSORFLOW,
    ),
    Format(
        "graph-def",
        "a frozen GraphDef (needs TensorFlow)",
        (".pb", ".pbtxt"),
        signatures.is_graph_def,
        "tensorflow.reader:read_graph_def",
        options=_FROM_TENSORFLOW,
    ),
)

WRITERS_OPTIONS = ("flex", "opset")

WRITABLE = [format for format in FORMATS if format.writer]


def function(entry: str) -> Any:
    module, _, name = entry.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), name)


def identify(name: str) -> Format:
    """What is in no other format is taken for text, as are pipes, which can be read only once."""
    if files.is_pipe(name):
        return TEXT
    path = Path(name)
    head = files.read_head(name)
    if path.suffix.lower() in TEXT.suffixes and not signatures.holds_bytecode(path, head):
        return TEXT
    for format in FORMATS:
        if format.recognizes and format.recognizes(path, head):
            return format
    found = next((format for format in FORMATS if path.suffix.lower() in format.suffixes), TEXT)
    if cause := signatures.why_no_model(path, head, is_text=found is TEXT):
        raise CompileError(f"cannot read '{name}': {cause}")
    return found


def read(name: str, options: Options, format: Format | None = None) -> ModuleOp:
    """Verified, and with the shapes that `options` gives."""
    format = format or identify(name)
    require_options(format, options, ("signature", "outputs"), name)
    try:
        module = function(format.reader)(name, options)
    except CompileError as error:
        start = Position(files.display_name(name), 1, 1)
        placed = (Diagnostic(d.message, d.position or start) for d in error.diagnostics)
        raise (error if format is TEXT else CompileError(*placed)) from None
    verify(module)
    if options.input_shapes and "input_shapes" not in format.options:
        with frameworks.running(f"cannot read '{name}'"):
            _set_input_shapes(module, options)
    return module


def _set_input_shapes(module: ModuleOp, options: Options) -> None:
    # Only now, as it brings the tf dialect, which StableHLO can be read without.
    from conv_opt.passes.general.shape_inference import set_argument_shapes

    entry = entry_function(module)
    inputs = zip(port_names(entry)[0], map(shape_of, entry.function_type.inputs), strict=True)
    set_argument_shapes(module, entry, with_given_shapes(dict(inputs), options.input_shapes))


def require_options(format: Format, options: Options, keys: Sequence[str], name: str) -> None:
    for key in keys:
        if getattr(options, key) and key not in format.options:
            takers = " or ".join(other.name for other in FORMATS if key in other.options)
            raise CompileError(f"--{key} is for the format {takers}, but '{name}' is {format.name}")


def choose(target: str, name: str | None = None, default: Format | None = TEXT) -> Format:
    """For an output: by the format's name, or else by the suffix."""
    names, suffix = [format.name for format in WRITABLE], Path(target).suffix.lower()
    choices = f"give --format={'|'.join(names)}"
    if name is not None and name not in names:
        raise CompileError(f"unknown format '{name}'{suggestion(name, names) or f': {choices}'}")
    found = (f for f in FORMATS if name == f.name or (name is None and suffix in f.suffixes))
    if (format := next(found, default)) is None:
        raise CompileError(f"cannot tell the format from the name '{target}': {choices}")
    if format.writer is None:
        raise CompileError(
            f"'{target}' names the format {format.name}, which is only read: {choices}"
        )
    return format


def lowering(format: Format, options: Options) -> list[ModulePass]:
    if format.job is None:
        return []
    job = get_pass(format.job)
    taken = {field.name for field in fields(job)}.intersection(format.options)
    return [job(**{key: getattr(options, key) for key in taken if getattr(options, key)})]


def write(module: ModuleOp, target: str, format: Format, options: Options) -> None:
    """Of a module that has been through the format's `lowering`. The writer may change it."""
    function(format.writer or "")(module, target, options)
