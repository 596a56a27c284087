"""conv-run: evaluates a module with NumPy, or compares the results of two."""

from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt import __version__
from conv_opt.diagnostics import CompileError, Diagnostic, printable
from conv_opt.ir.saved_models import entry_function, runnable
from conv_opt.ir.symbols import functions_of
from conv_opt.ir.tensors import with_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.comparison import compare_with
from conv_opt.numerics.inputs import first_run
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.numerics.state import completed, count_before_variables
from conv_opt.tools import arrays, console, files, flags, progress, shared_flags
from conv_opt.tools.flags import CommandLine, Flag, nonempty
from conv_opt.tools.formats import table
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
        "Succeed only if this module is verified to give the same results", "OTHER", nonempty
    ),
    **shared_flags.COMPARING,
    **shared_flags.READING,
    **flags.COMMON,
}
USAGE = """usage: conv-run FILE [--function NAME] [--inputs IN.npz] [-o OUT.npz]
       conv-run FILE --compare OTHER

Runs a model with NumPy, or compares two. Each may be in any format that we read."""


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
    options = shared_flags.options_from(line)
    try:
        module = table.read(line.files[0], options)
        if other := line.get("compare"):
            return _compare(
                module, table.read(other, replace(options, signature=None, outputs=())), line
            )
        _evaluate(module, line)
    except CompileError as error:
        console.report(error, TOOL, options.sources)
        return 1
    return 0


def _with_inputs(module: ModuleOp, line: CommandLine) -> tuple[ModuleOp, list[Array] | None]:
    """The module in the form that runs, and what --inputs gives.

    The file may leave out the variables whose values the module stores, or give them all.
    """
    name = line.get("function")
    plain = runnable(module, name)
    if (path := line.get("inputs")) is None:
        return plain, None
    function = entry_function(plain, name)
    types = Interpreter(plain).input_types(function)
    as_written = functions_of(module)[function.sym_name.data].function_type.inputs.data
    given = arrays.read_inputs(path, types, types[: count_before_variables(function)], as_written)
    return (plain if len(given) <= len(types) else runnable(module, name, len(given))), given


def _evaluate(module: ModuleOp, line: CommandLine) -> None:
    module, inputs = _with_inputs(module, line)
    function = entry_function(module, line.get("function"))
    signature = function.function_type
    with progress.counting_ops("running") as on_op:
        interpreter = Interpreter(module, on_op)
        results = _results(module, function, interpreter, inputs, line.get("seed", 0))
    variables, count = interpreter.variables(function), len(signature.outputs)
    finals = dict(zip(variables.in_use, results[count:], strict=True))
    results = [*results[:count], *(finals[key] for key in variables.written)]
    types = [*signature.outputs, *(variables.usages[key].type for key in variables.written)]
    if path := line.get("o"):
        arrays.write_outputs(path, results)
        return
    for index, (array, type) in enumerate(zip(results, types, strict=True)):
        files.show(f"out{index}: {with_shape(type, array.shape)}  {arrays.summary(array)}")


def _results(
    module: ModuleOp,
    function: FuncOp,
    interpreter: Interpreter,
    inputs: list[Array] | None,
    seed: int,
) -> list[Array]:
    """Then the final value of each variable. Those that store a first value are not drawn."""
    if inputs is not None:
        return interpreter.run(function, completed(module, function, inputs, interpreter.run), True)
    types, count = interpreter.input_types(function), count_before_variables(function)
    _, drawn, results = first_run(interpreter, function, types, np.random.default_rng(seed))
    inputs = completed(module, function, drawn[:count], interpreter.run)
    if len(inputs) == count:
        return results
    return interpreter.run(function, [*inputs, *drawn[len(inputs) :]], True)


def _compare(first: ModuleOp, second: ModuleOp, line: CommandLine) -> int:
    with progress.counting_ops("comparing") as on_op:
        inputs = _with_inputs(first, line)[1] if line.get("inputs") else None
        settings = replace(settings_from(line), inputs=inputs, on_op=on_op)
        comparisons = compare_with(first, second, settings, line.get("function"))
    for comparison in filter(None, comparisons):
        files.show(printable(str(comparison)))
    if failures := [Diagnostic(str(c), c.position) for c in comparisons if not c]:
        console.report(CompileError(*failures), TOOL)
    return int(bool(failures))
