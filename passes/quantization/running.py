"""Runs a module on samples, shows what its ops compute, and measures noise."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from xdsl.dialects.builtin import ModuleOp, f32, i8
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import chlo
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import Dequantize, QuantizationCast, Quantize, uniform_type
from conv_opt.ir.constants import is_constant
from conv_opt.ir.op import PureOp
from conv_opt.ir.tensors import element_of
from conv_opt.ir.walking import inputs_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.passes.quantization.samples import Batch

Watcher = Callable[[Operation, list[Any], list[Any]], None]
"""Takes an op, its operands and its results. It may put other arrays among the results."""

MAX_DECIBELS = 150.0
"""Stands for no noise at all, and its negative for no signal."""


class Runner(Interpreter):
    """For many runs of one function: weights are dequantized once."""

    def __init__(self, module: ModuleOp, function: FuncOp) -> None:
        super().__init__(module)
        self.function = function
        self.rounded: Mapping[SSAValue, UniformType] = {}
        """Tensors to round as if they were stored in these types."""
        self.weights: Mapping[Operation, Array] = {}
        """For layers to take in place of their own."""
        self._fixed: dict[Operation, list[Any]] = {}
        self._shortcuts: dict[Operation, Callable[[Array], Array] | None] = {}
        self._watch: Watcher | None = None

    def watch(self, batch: Batch, watcher: Watcher | None) -> list[Array]:
        self._watch = watcher
        return self.run(self.function, self._round(self.function.args, batch))

    def _round(self, values: Sequence[SSAValue], given: list[Any]) -> list[Any]:
        if not self.rounded:
            return given
        types = map(self.rounded.get, values)
        pairs = zip_longest(given, types)
        return [arrays.rounded(x, type) if type else x for x, type in pairs]

    def values(
        self, batch: Batch, wanted: Sequence[SSAValue], watcher: Watcher | None = None
    ) -> list[Array | None]:
        """The last that each has been. None for one in a branch that was not taken."""
        found: dict[SSAValue, Array | None] = dict.fromkeys(wanted)
        found.update(zip(self.function.args, batch, strict=False))
        makers = {value.owner for value in wanted}

        def keep(op: Operation, operands: list[Any], results: list[Any]) -> None:
            if op in makers:
                found.update(zip(op.results, results, strict=True))
            if watcher:
                watcher(op, operands, results)

        self.watch(batch, keep)
        return [found[value] for value in wanted]

    def _run_op(self, op: Operation, operands: list[Any], values: dict[SSAValue, Any]) -> list[Any]:
        if (results := self._fixed.get(op)) is None:
            if op in self.weights:
                operands[1] = self.weights[op]
            if op not in self._shortcuts:
                self._shortcuts[op] = _shortcut(op)
            shortcut = self._shortcuts[op]
            results = [shortcut(*operands)] if shortcut else super()._run_op(op, operands, values)
            results = self._round(op.results, results)
            is_cast = isinstance(op, QuantizationCast)
            is_given = is_constant(op) or (isinstance(op, PureOp) and not inputs_of(op))
            if is_given or (is_cast and op.operands[0].owner in self._fixed):
                self._fixed[op] = results
        if self._watch:
            self._watch(op, operands, results)
        return results


def _shortcut(op: Operation) -> Callable[[Array], Array] | None:
    """For the ops that would take most of the time."""
    if len(op.operands) != 1 or len(op.results) != 1:
        return None
    x, result = op.operands[0], op.results[0]
    if isinstance(op, tf.ErfOp | chlo.ErfOp) and element_of(x) == f32:
        return _quick_erf
    if isinstance(op, Quantize) and element_of(x) == f32 and (type := uniform_type(result)):
        return partial(_quick_quantize, type) if _is_int8_tensor(type) else None
    if isinstance(op, Dequantize) and (type := uniform_type(x)) and _is_int8_tensor(type):
        return partial(_quick_dequantize, type.scales[0], type.zero_points[0])
    return None


def _is_int8_tensor(type: UniformType) -> bool:
    is_int8 = type.storage_type == i8 and type.storage_range == (-128, 127)
    return is_int8 and type.granularity == "tensor" and type.expressed_type == f32


def _quick_quantize(type: UniformType, x: Array) -> Array:
    steps = np.asarray(x / np.float32(type.scales[0]))
    steps += type.zero_points[0]
    return np.rint(steps.clip(-128, 127, out=steps), out=steps).astype(np.int8)


def _quick_dequantize(scale: float, zero_point: int, stored: Array) -> Array:
    real = stored.astype(np.float32)
    real -= zero_point
    real *= scale
    return real


def _quick_erf(x: Array) -> Array:
    """Within 1e-6, by formula 7.1.26 of Abramowitz and Stegun. NumPy has no erf of its own."""
    t = 1 / (1 + 0.3275911 * np.abs(x))
    tail = t * 1.061405429
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        tail += coefficient
        tail *= t
    return np.asarray(np.copysign(1 - tail * np.exp(-np.minimum(x * x, 25)), x), x.dtype)


class Meter:
    """A signal-to-noise ratio over several runs.

    The signal is what differs between the runs, so that a constant offset earns nothing.
    """

    def __init__(self) -> None:
        self._runs = 0
        self._power = self.noise = 0.0
        self._sum: Array | None = None

    def add(self, expected: Array, got: Array) -> None:
        if expected.shape != got.shape:  # As when another number of boxes is found.
            got = np.zeros_like(expected)
        if not (finite := np.isfinite(expected)).all():
            expected, got = np.where(finite, expected, 0), np.where(finite, got, 0)
        expected = expected.astype(np.float64)
        self._power += _power(expected)
        self.noise += _power(got - expected)
        if self._runs == 0:
            self._sum = expected
        elif self._sum is not None:
            self._sum = self._sum + expected if self._sum.shape == expected.shape else None
        self._runs += 1

    @property
    def has_signal(self) -> bool:
        return self._varying() > 0

    def _varying(self) -> float:
        if self._runs < 2:
            return 0.0
        if self._sum is None:  # The results differ even in their shapes.
            return self._power
        varying = (self._power - _power(self._sum) / self._runs) * self._runs / (self._runs - 1)
        return varying if varying > 1e-12 * self._power else 0.0

    @property
    def signal(self) -> float:
        """Without one, the offset stands in: good to compare recipes, but not to report."""
        return self._varying() or self._power

    @property
    def decibels(self) -> float:
        if self.noise == 0:
            return MAX_DECIBELS
        if not (ratio := self.signal / self.noise) > 0:
            return -MAX_DECIBELS
        return min(10 * math.log10(ratio), MAX_DECIBELS)


def _power(x: Array) -> float:
    flat = x.ravel(order="K")
    return float(np.vdot(flat, flat))
