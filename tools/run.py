"""conv-run: evaluates a module with NumPy, or compares the results of two."""

from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from conv_opt import __version__
from conv_opt.diagnostics import CompileError, Diagnostic, printable
from conv_opt.ir.tensors import with_shape
from conv_opt.ir.verifier import verify
from conv_opt.lazy import Array, np
from conv_opt.numerics.comparison import compare_with
from conv_opt.numerics.inputs import first_run
from conv_opt.numerics.interpreter import Interpreter, entry_function
from conv_opt.text.parser import parse_source
from conv_opt.text.source import Source
from conv_opt.tools import arrays, console, files, flags, progress, shared_flags
from conv_opt.tools.flags import CommandLine, Flag, nonempty
from conv_opt.tools.numerics_check import settings_from

TOOL = "conv-run"
FLAGS = {
    "function": Flag(
        "The function to run (default: @main, else the only public one)", "NAME", nonempty
    ),
    "inputs": Flag(
        "Take arg0, arg1, ... from here (default: seeded random ones)", "IN.npz", nonempty
    ),
    "o": Flag("Write out0, out1, ... here (default: print a summary of each)", "OUT.npz", nonempty),
    "compare": Flag(
        "Succeed only if this module is verified to give the same results", "OTHER.mlir", nonempty
    ),
    **shared_flags.COMPARING,
    **shared_flags.READING,
    **flags.COMMON,
}
USAGE = """usage: conv-run FILE [--function NAME] [--inputs IN.npz] [-o OUT.npz]
       conv-run FILE --compare OTHER.mlir

Runs a function of an MLIR module with NumPy, or compares two modules."""


def run(words: list[str]) -> int:
    line = flags.parse(words, FLAGS)
    if line.get("help") or line.get("version"):
        files.show(
            f"{USAGE}\n{flags.describe(FLAGS)}" if line.get("help") else f"{TOOL} {__version__}"
        )
        return 0
    if len(line.files) != 1:
        raise CompileError("expected one input file, or - for standard input; see --help")
    if line.get("compare") and line.get("o"):
        raise CompileError("--compare writes no results, so it cannot go with -o")
    ctx, sources = shared_flags.context_from(line), list[Source]()
    try:
        module = _read(line.files[0], ctx, sources)
        if other := line.get("compare"):
            return _compare(module, _read(other, ctx, sources), line)
        _evaluate(module, line)
    except CompileError as error:
        console.report(error, TOOL, sources)
        return 1
    return 0


def _read(path: str, ctx: Context, sources: list[Source]) -> ModuleOp:
    sources.append(Source(files.read_text(path), files.display_name(path)))
    module = parse_source(sources[-1], ctx)
    verify(module)
    return module


def _given_inputs(module: ModuleOp, line: CommandLine) -> list[Array] | None:
    if (path := line.get("inputs")) is None:
        return None
    return arrays.read_inputs(
        path, entry_function(module, line.get("function")).function_type.inputs.data
    )


def _evaluate(module: ModuleOp, line: CommandLine) -> None:
    function = entry_function(module, line.get("function"))
    signature = function.function_type
    with progress.counting_ops("running") as on_op:
        interpreter = Interpreter(module, on_op)
        if (inputs := _given_inputs(module, line)) is not None:
            results = interpreter.run(function, inputs)
        else:
            rng = np.random.default_rng(line.get("seed", 0))
            results = first_run(interpreter, function, signature.inputs.data, rng)[2]
    results = results[: len(signature.outputs)]
    if path := line.get("o"):
        arrays.write_outputs(path, results)
        return
    for index, (array, type) in enumerate(zip(results, signature.outputs, strict=True)):
        files.show(f"out{index}: {with_shape(type, array.shape)}  {arrays.summary(array)}")


def _compare(first: ModuleOp, second: ModuleOp, line: CommandLine) -> int:
    with progress.counting_ops("comparing") as on_op:
        settings = replace(settings_from(line), inputs=_given_inputs(first, line), on_op=on_op)
        comparisons = compare_with(first, second, settings, line.get("function"))
    for comparison in filter(None, comparisons):
        files.show(printable(str(comparison)))
    if failures := [Diagnostic(str(c), c.position) for c in comparisons if not c]:
        console.report(CompileError(*failures), TOOL)
    return int(bool(failures))
