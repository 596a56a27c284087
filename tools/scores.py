"""How close a quantized model's results are to another model's."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from conv_opt.diagnostics import CompileError, show_progress, warn
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir import shapes
from conv_opt.ir.layout import Permutation, inverse, permute
from conv_opt.ir.names import port_names
from conv_opt.ir.signatures import noted_scales, transposes_between
from conv_opt.ir.tensors import dtype_of, element_of, is_float, shape_of, tensor_type
from conv_opt.ir.walking import all_ops
from conv_opt.lazy import Array, np
from conv_opt.numerics.datasets import Batch, Input
from conv_opt.numerics.inputs import first_run
from conv_opt.numerics.state import completed, count_before_variables
from conv_opt.passes.general.kinds import is_quantization_cast
from conv_opt.passes.quantization.running import MAX_DECIBELS, Meter, Runner

DRAWS = 16


class Port(NamedTuple):
    type: Attribute
    levels: UniformType | None
    """What its integers stand for."""

    @property
    def is_real(self) -> bool:
        return self.levels is not None or is_float(self.type)

    def real(self, x: Array) -> Array:
        is_stored = self.levels is not None and x.dtype == dtype_of(self.type)
        return arrays.dequantize(x, self.levels) if self.levels and is_stored else x

    def stored(self, x: Array) -> Array:
        if x.dtype == dtype_of(self.type):
            return x
        if self.levels:
            return arrays.quantize(x.astype(np.float32), self.levels)
        return x.astype(dtype_of(self.type))

    def as_input(self, name: str, shape: shapes.Shape) -> Input:
        if self.levels:
            return Input(name, tensor_type(shape, f32), dtype_of(self.type))
        return Input(name, tensor_type(shape, element_of(self.type)))


def ports_of(function: FuncOp, key: str) -> list[Port]:
    """Of "arg_attrs" or "res_attrs"."""
    signature = function.function_type
    types = signature.inputs if key == "arg_attrs" else signature.outputs
    ports: list[Port] = []
    for type, scale in zip(types, noted_scales(function, key), strict=True):
        noted = UniformType.of(*scale, storage=element_of(type)) if scale else None
        ports.append(Port(type, uniform_type(type) or noted))
    return ports


def is_quantized(module: ModuleOp, function: FuncOp) -> bool:
    ports = (*ports_of(function, "arg_attrs"), *ports_of(function, "res_attrs"))
    return any(port.levels for port in ports) or any(map(is_quantization_cast, all_ops(module)))


@dataclass
class Score:
    """Of one result."""

    name: str
    meter: Meter = field(default_factory=Meter)
    samples: int = 0
    agreeing: int | None = 0
    """On the top class. None unless the result is a row of floats for each sample."""

    def add(self, expected: Array, got: Array, batch: int) -> None:
        has_rows = expected.shape[:1] == (batch,) and expected.shape == got.shape
        for a, b in zip(expected, got, strict=True) if has_rows else [(expected, got)]:
            self.meter.add(a, b)
            self.samples += 1
            is_row = has_rows and a.shape == b.shape and np.squeeze(a).ndim == 1
            if self.agreeing is not None and is_row and a.dtype.kind == "f":
                self.agreeing += int(a.argmax() == b.argmax())
            else:
                self.agreeing = None

    @property
    def decibels(self) -> float:
        """Of these very samples, whereas `Meter` estimates that of all such."""
        if not self.meter.has_signal or abs(self.meter.decibels) >= MAX_DECIBELS:
            return self.meter.decibels
        return self.meter.decibels + 10 * math.log10(1 - 1 / self.samples)

    def __str__(self) -> str:
        samples = f"{self.samples} sample{'s' * (self.samples != 1)}"
        text = f"{self.name}: signal-to-noise ratio {self.decibels:.1f} dB on {samples}"
        if self.decibels >= MAX_DECIBELS:
            text = f"{self.name}: no noise at all on {samples}"
        elif not self.meter.has_signal:
            text += ", against the result itself, as it does not vary"
        if self.agreeing is not None:
            share = f"{self.agreeing / self.samples:.1%}"
            text += f"; the top class agrees on {self.agreeing} of {self.samples} ({share})"
        return text


class Scorer:
    """Gives two functions the same real numbers, each in its own types and layout."""

    def __init__(self, first: Runner, second: Runner, modules: Sequence[ModuleOp]) -> None:
        self._runners, self._modules = (first, second), modules
        self._moved = transposes_between(first.function, second.function)
        old, new = first.function, second.function
        olds, news = (ports_of(f, "arg_attrs")[: count_before_variables(f)] for f in (old, new))
        self._arguments = self._paired("input", olds, news, self._moved.arguments)
        olds, news = ports_of(old, "res_attrs"), ports_of(new, "res_attrs")
        self._results = self._paired("result", olds, news, self._moved.results)

    @staticmethod
    def _paired(
        kind: str, olds: list[Port], news: list[Port], moved: Mapping[int, Permutation]
    ) -> list[tuple[Port, Port, shapes.Shape]]:
        """With the shape that suits both, in the first's layout."""
        if len(olds) != len(news):
            raise CompileError(f"one model has {len(olds)} {kind}s, and the other {len(news)}")
        pairs: list[tuple[Port, Port, shapes.Shape]] = []
        for index, (a, b) in enumerate(zip(olds, news, strict=True)):
            problem = f"{kind} #{index} is {a.type} in one model, and {b.type} in the other"
            if (shape := shape_of(b.type)) and len(moved.get(index, ())) == len(shape):
                shape = permute(shape, inverse(moved[index]))
            if not shapes.compatible(shape_of(a.type), shape):
                raise CompileError(problem)
            if not (a.is_real and b.is_real):
                if is_float(a.type) or is_float(b.type):
                    raise CompileError(f"{problem}, and no scale says what the integers stand for")
                if dtype_of(a.type) == dtype_of(b.type):
                    a, b = Port(a.type, None), Port(b.type, None)
            pairs.append((a, b, shapes.merge(shape_of(a.type), shape)))
        return pairs

    @property
    def inputs(self) -> list[Input]:
        names = zip(port_names(self._runners[0].function)[0], self._arguments, strict=False)
        return [port.as_input(name, shape) for name, (port, _, shape) in names]

    def drawn(self, seed: int) -> Iterator[Batch]:
        first, rng = self._runners[0], np.random.default_rng(seed)
        types = first.input_types(first.function)
        for index, (port, _, shape) in enumerate(self._arguments):
            types[index] = tensor_type(shape, element_of(port.type))
        recipe, _, _ = first_run(first, first.function, types, rng)
        return (recipe.draw(rng)[: len(self._arguments)] for _ in range(DRAWS))

    def scores(self, runs: Iterable[Batch], count: int) -> list[Score]:
        scores = list(map(Score, port_names(self._runners[0].function)[1]))
        skipped: list[int] = []
        for number, batch in enumerate(runs, 1):
            show_progress(f"comparing: run {number} of {count}")
            if any(np.isnan(x).any() for x in batch):  # No integer stands for it.
                skipped.append(number)
            else:
                self._add_run(scores, batch)
        if len(skipped) == count:
            raise CompileError("the inputs of every run hold NaN, so there is nothing to score")
        if skipped:
            warn(
                f"left out {len(skipped)} of {count} runs, such as run {skipped[0]}: NaN in inputs"
            )
        return scores

    def _add_run(self, scores: Sequence[Score], batch: Batch) -> None:
        olds, news = list[Array](), list[Array]()
        for index, (x, (a, b, _)) in enumerate(zip(batch, self._arguments, strict=True)):
            olds.append(a.stored(x))
            news.append(b.stored(_transposed(a.real(x), self._moved.arguments.get(index))))
        rows = len(batch[0]) if batch and batch[0].ndim else 1
        results = zip(self._run(0, olds), self._run(1, news), self._results, strict=True)
        for index, (expected, got, (a, b, _)) in enumerate(results):
            back = inverse(self._moved.results.get(index, ()))
            scores[index].add(a.real(expected), _transposed(b.real(got), back), rows)

    def _run(self, side: int, batch: Batch) -> list[Array]:
        runner = self._runners[side]
        return runner.watch(
            completed(self._modules[side], runner.function, batch, runner.run), None
        )


def _transposed(x: Array, order: Permutation | None) -> Array:
    return x.transpose(order) if order and len(order) == x.ndim else x
