"""Compares a quantized module with the float one, which no tolerance can do."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.layout import Permutation, inverse
from conv_opt.ir.signatures import signature_transposes
from conv_opt.lazy import Array, np
from conv_opt.numerics.inputs import first_run
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.passes.quantization.running import Meter, Runner
from conv_opt.passes.quantization.samples import Batch

_DRAWS = 4


class Yardstick:
    """Inputs and a function's results on them, as real numbers and in its first layout."""

    def __init__(
        self, module: ModuleOp, function: FuncOp, batches: Sequence[Batch] | None, seed: int
    ) -> None:
        """Draws the inputs unless they are given. Raises CompileError if it cannot run."""
        self._arguments: Mapping[int, UniformType] = {}
        self._results: Mapping[int, UniformType] = {}
        self._note_types(function)
        back = {i: inverse(p) for i, p in signature_transposes(function).arguments.items()}
        self._batches = [
            _transposed(_dequantized(batch, self._arguments), back)
            for batch in batches or _drawn(module, function, seed)
        ]
        self._expected = self._run(module, function)

    @property
    def has_signal(self) -> bool:
        return any(meter.has_signal for meter in self._meters(self._expected))

    def decibels(self, module: ModuleOp, function: FuncOp) -> float:
        """The signal-to-noise ratio of the worst result of a later form of the function."""
        self._note_types(function)
        meters = self._meters(self._run(module, function))
        floats = [m for m, x in zip(meters, self._expected[0], strict=True) if x.dtype.kind == "f"]
        return min((meter.decibels for meter in floats or meters), default=0.0)

    def _meters(self, runs: list[list[Array]]) -> list[Meter]:
        meters = [Meter() for _ in self._expected[0]]
        for expected, got in zip(self._expected, runs, strict=True):
            if len(got) < len(expected):
                raise CompileError("it has fewer results")
            for meter, pair in zip(meters, zip(expected, got, strict=False), strict=True):
                meter.add(*pair)
        return meters

    def _note_types(self, function: FuncOp) -> None:
        """They still hold once lowering has made plain integers of them."""
        signature = function.function_type
        self._arguments = {**self._arguments, **_quantized_among(signature.inputs.data)}
        self._results = {**self._results, **_quantized_among(signature.outputs.data)}

    def _run(self, module: ModuleOp, function: FuncOp) -> list[list[Array]]:
        runner, moved = Runner(module, function), signature_transposes(function)
        back = {index: inverse(order) for index, order in moved.results.items()}
        runs: list[list[Array]] = []
        for batch in self._batches:
            inputs = [
                arrays.quantize(x, self._arguments[index]) if index in self._arguments else x
                for index, x in enumerate(_transposed(batch, moved.arguments))
            ]
            runs.append(_transposed(_dequantized(runner.watch(inputs, None), self._results), back))
        return runs


def _drawn(module: ModuleOp, function: FuncOp, seed: int) -> list[Batch]:
    interpreter, rng = Interpreter(module), np.random.default_rng(seed)
    recipe, first, _ = first_run(interpreter, function, interpreter.input_types(function), rng)
    return [first, *(recipe.draw(rng) for _ in range(_DRAWS - 1))]


def _quantized_among(types: Sequence[Attribute]) -> dict[int, UniformType]:
    return {index: type for index, each in enumerate(types) if (type := uniform_type(each))}


def _dequantized(values: Sequence[Array], types: Mapping[int, UniformType]) -> list[Array]:
    return [arrays.dequantize(x, types[i]) if i in types else x for i, x in enumerate(values)]


def _transposed(values: Sequence[Array], orders: Mapping[int, Permutation]) -> list[Array]:
    return [x.transpose(orders[i]) if i in orders else x for i, x in enumerate(values)]
