"""conv-run: evaluates a module with NumPy, or compares the results of two."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from conv_opt.diagnostics import CompileError, Diagnostic, printable, show_progress
from conv_opt.ir.saved_models import entry_function, runnable
from conv_opt.ir.symbols import functions_of, is_public
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics.comparison import Comparison, compare_with
from conv_opt.numerics.datasets import Batch, Dataset, inputs_of
from conv_opt.numerics.images import PIXELS
from conv_opt.numerics.inputs import first_run
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.numerics.state import completed, count_before_variables
from conv_opt.passes.quantization.running import Runner
from conv_opt.tools import arrays, console, files, flags, pairing, progress, scores, shared_flags
from conv_opt.tools.flags import CommandLine, Flag, nonempty
from conv_opt.tools.formats import table
from conv_opt.tools.formats.options import Options
from conv_opt.tools.numerics_check import settings_from

TOOL = "conv-run"
_USELESS = 3.0
"""Decibels. Below this, the errors are about as large as what tells samples apart."""

FLAGS = {
    "function": Flag(
        "The function to run (default: @main, else the only public one)", "NAME", nonempty
    ),
    "inputs": Flag(
        "An .npz or .npy file, or a folder of images (default: seeded random inputs)",
        "IN",
        nonempty,
    ),
    "pixels": Flag(
        "The scale that the model expects of images",
        "|".join(PIXELS),
        {scale: scale for scale in PIXELS}.__getitem__,
    ),
    "o": Flag("Write out0, out1, ... here (default: print a summary of each)", "OUT.npz", nonempty),
    "compare": Flag(
        "Verify that this model gives the same results, or score it if either is quantized",
        "OTHER",
        nonempty,
    ),
    **shared_flags.COMPARING,
    **shared_flags.READING,
    **flags.COMMON,
}
USAGE = """usage: conv-run FILE [--function NAME] [--inputs IN] [-o OUT.npz]
       conv-run FILE --compare OTHER [--inputs IN]

Runs a model with NumPy, or compares two. Each may be in any format that we read."""


def run(words: list[str]) -> int:
    line = flags.parse(words, FLAGS)
    if shared_flags.show_help(line, TOOL, lambda: f"{USAGE}\n{flags.describe(FLAGS)}"):
        return 0
    _check_flags(line)
    options = shared_flags.options_from(line)
    try:
        module = _read(line.files[0], options)
        if other := line.get("compare"):
            second = _read(other, replace(options, signature=None, outputs=()))
            with progress.of_passes(TOOL):
                lines, failures = _compare(module, second, line)
        else:
            with progress.of_passes(TOOL):
                lines, failures = _evaluate(module, line), []
        for text in lines:
            files.show(printable(text))
        if failures:
            raise CompileError(*failures)
    except CompileError as error:
        console.report(error, TOOL, options.sources)
        return 1
    return 0


def _check_flags(line: CommandLine) -> None:
    if len(line.files) != 1:
        advice = "a second model follows --compare" if line.files else "see --help"
        raise CompileError(f"expected one input file, or - for standard input; {advice}")
    if line.get("compare") and line.get("o"):
        raise CompileError("--compare writes no results, so it cannot go with -o")
    if line.get("pixels") and not line.get("inputs"):
        raise CompileError("--pixels scales the images that --inputs names, so it needs that")
    for source in (*line.files, *line.all("inputs")):
        files.require_other_file(source, line.get("o", files.STDIO))


def _read(name: str, options: Options) -> ModuleOp:
    with progress.on_file("reading", name):
        return table.read(name, options)


def _with_inputs(module: ModuleOp, line: CommandLine) -> tuple[ModuleOp, Iterable[Batch | None]]:
    """The module in the form that runs, and the runs that --inputs gives, or else one None.

    The file may leave out the variables whose values the module stores, or give them all.
    """
    name = line.get("function")
    prepared = runnable(module, name)
    if (path := line.get("inputs")) is None:
        return prepared, [None]
    function = entry_function(prepared, name)
    inputs = inputs_of(function, Interpreter(prepared).input_types(function))
    ports = enumerate(scores.ports_of(function, "arg_attrs"))
    quantized = {index: port for index, port in ports if port.levels}
    for index, port in quantized.items():
        inputs[index] = port.as_input(inputs[index].name, shape_of(port.type))
    source = functions_of(module)[function.sym_name.data]
    as_written = inputs_of(source, source.function_type.inputs.data)
    choices = inputs[: count_before_variables(function)], inputs, as_written
    dataset = arrays.read_inputs(path, *choices, pixels=line.get("pixels", ""))
    if len(dataset.inputs) > len(inputs):
        prepared = runnable(module, name, len(dataset.inputs))
    return prepared, _runs(dataset, quantized)


def _runs(dataset: Dataset, quantized: Mapping[int, scores.Port]) -> Iterator[Batch]:
    single = dataset.single_run()
    for number, batch in enumerate(dataset.runs() if single is None else [single], 1):
        if single is None:
            show_progress(f"run {number} of {dataset.count // dataset.batch}")
        yield [quantized[i].stored(x) if i in quantized else x for i, x in enumerate(batch)]


def _evaluate(module: ModuleOp, line: CommandLine) -> list[str]:
    module, given = _with_inputs(module, line)
    function = entry_function(module, line.get("function"))
    signature = function.function_type
    with progress.counting_ops("running") as on_op:
        interpreter = Interpreter(module, on_op)
        runs = [_results(module, function, interpreter, x, line.get("seed", 0)) for x in given]
    results = [arrays.joined(each, f"out{i}") for i, each in enumerate(zip(*runs, strict=True))]
    variables, count = interpreter.variables(function), len(signature.outputs)
    finals = dict(zip(variables.in_use, results[count:], strict=True))
    results = [*results[:count], *(finals[key] for key in variables.written)]
    types = [*signature.outputs, *(variables.usages[key].type for key in variables.written)]
    if path := line.get("o"):
        arrays.write_outputs(path, results)
        return []
    return [
        f"out{index}: {with_shape(type, array.shape)}  {arrays.summary(array)}"
        for index, (array, type) in enumerate(zip(results, types, strict=True))
    ]


def _results(
    module: ModuleOp,
    function: FuncOp,
    interpreter: Interpreter,
    inputs: list[Array] | None,
    seed: int,
) -> list[Array]:
    """The results, then each variable's final value. Stored initial values are not drawn."""
    if inputs is not None:
        return interpreter.run(function, completed(module, function, inputs, interpreter.run), True)
    types, count = interpreter.input_types(function), count_before_variables(function)
    _, drawn, results = first_run(interpreter, function, types, np.random.default_rng(seed))
    inputs = completed(module, function, drawn[:count], interpreter.run)
    if len(inputs) == count:
        return results
    return interpreter.run(function, [*inputs, *drawn[len(inputs) :]], True)


Outcome = tuple[list[str], list[Diagnostic]]
"""What to print, and the errors."""


def _compare(first: ModuleOp, second: ModuleOp, line: CommandLine) -> Outcome:
    if (pair := _entries(first, second, line.get("function"))) is None:
        return _verify(first, second, line)
    pairing.align(*pair)
    if line.get("inputs"):
        pairing.fix_batch(*pair)
    quantized = list(map(scores.is_quantized, (first, second), pair))
    if not any(quantized) or line.all("rtol") or line.all("atol"):
        return _verify(first, second, line)
    if all(quantized) and not line.get("inputs"):
        # Two forms of one quantized model may agree within the tolerance, which says more.
        lines, failures = _verify(first, second, line)
        if not failures:
            return lines, []
    return _score(first, second, line)


def _entries(first: ModuleOp, second: ModuleOp, name: str | None) -> tuple[FuncOp, FuncOp] | None:
    """The function that --inputs would be for, and its namesake or the other's only one."""
    try:
        old = entry_function(first, name)
    except CompileError:
        return None
    public = list(filter(is_public, functions_of(second).values()))
    new = functions_of(second).get(old.sym_name.data, public[0] if len(public) == 1 else None)
    return None if new is None else (old, new)


def _verify(first: ModuleOp, second: ModuleOp, line: CommandLine) -> Outcome:
    comparisons: list[Comparison] = []
    count = failed_run = 0
    with progress.counting_ops("comparing") as on_op:
        for inputs in _with_inputs(first, line)[1] if line.get("inputs") else [None]:
            settings = replace(settings_from(line), inputs=inputs, on_op=on_op)
            found, count = compare_with(first, second, settings, line.get("function")), count + 1
            if all(comparisons) or found[0].verdict == "different":
                comparisons, failed_run = found, count
            if found[0].verdict == "different":
                break
    if count > 1:
        [last] = comparisons
        detail = f"on each of {count} runs" if last else f"{last.detail} (run {failed_run})"
        comparisons = [replace(last, detail=detail)]
    failures = [Diagnostic(str(each), each.position) for each in comparisons if not each]
    return [str(each) for each in comparisons if each], failures


def _score(first: ModuleOp, second: ModuleOp, line: CommandLine) -> Outcome:
    modules = [runnable(module, line.get("function")) for module in (first, second)]
    pair = _entries(modules[0], modules[1], line.get("function"))
    assert pair is not None
    scorer = scores.Scorer(Runner(modules[0], pair[0]), Runner(modules[1], pair[1]), modules)
    if path := line.get("inputs"):
        dataset = arrays.read_inputs(path, scorer.inputs, pixels=line.get("pixels", ""))
        found = scorer.scores(dataset.runs(), dataset.count // dataset.batch)
    else:
        found = scorer.scores(scorer.drawn(line.get("seed", 0)), scores.DRAWS)
    lines = list(map(str, found))
    lost = (score.name for score in found if score.decibels < _USELESS)
    failures = [f"{name} is mostly noise: under {_USELESS:g} dB" for name in lost]
    if not path:
        lines.append("These are random inputs: give real ones with --inputs.")
    if not path and not line.get("function"):
        others = (n for n, f in functions_of(modules[0]).items() if is_public(f) and f != pair[0])
        failures += (f"@{name}: unchecked: score it with --function" for name in others)
    return lines, list(map(Diagnostic, failures))
