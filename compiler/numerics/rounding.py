"""Whether a function's own rounding explains how far another's results are from its own.

That rounding is measured by running it in f64, or with its 16-bit weights moved by one step.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from xdsl.dialects.builtin import ArrayAttr, FunctionType, ModuleOp, f64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.rewriter import Rewriter

from conv_opt.diagnostics import CompileError
from conv_opt.ir.symbols import functions_of
from conv_opt.ir.tensors import element_of, is_float, is_tensor, with_element
from conv_opt.ir.variables import held_type
from conv_opt.lazy import Array, np
from conv_opt.numerics.errors import distance, finite_or_zero, is_exact
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.numerics.limits import Limits, OutOfBounds
from conv_opt.numerics.reference import HALF_PRECISION, Reference, Run, times

_TRIALS = 3
_MARGIN = 2
_MIN_SAMPLES = 16


class Rounding:
    """Makes its extra runs only when asked, and once for each draw."""

    def __init__(self, reference: Reference, seed: int) -> None:
        self._reference = reference
        self._rng = np.random.default_rng(seed)
        self._shaken: dict[Run, list[list[Array]]] = {}
        self._widened: dict[Run, list[tuple[list[Array], list[Array]]]] = {}

    def of_weights_explains(self, run: Run, index: int, got: Array) -> bool:
        """A correct fold rounds every weight anew, and a deep 16-bit network amplifies that."""
        expected = run.results[index]
        if self._reference.precisions[index] > HALF_PRECISION:
            return False
        if run not in self._shaken:
            self._shaken[run] = list(self._results_with_shaken_weights(run))
        others = (results[index] for results in self._shaken[run])
        noise = [
            finite_or_zero(distance(expected, o)).max() for o in others if o.shape == expected.shape
        ]
        return bool(distance(expected, got).max() <= _MARGIN * max(noise, default=0))

    def of_ops_explains(self, run: Run, index: int, got: Array, allowed: float) -> bool:
        """Whether `got` is about as near to a float64 run as the function's own result is."""
        if run not in self._widened:
            self._widened[run] = list(self._rounded_and_exact(run))
        pairs = [(rounded[index], exact[index]) for rounded, exact in self._widened[run]]
        if not pairs or any(array.shape != got.shape for pair in pairs for array in pair):
            return False
        expected, exact = pairs[0]
        bound = np.asarray(allowed)
        if not is_exact(got):
            # An overflow in one element must not excuse every other.
            errors = np.stack([finite_or_zero(distance(*pair)) for pair in pairs])
            bound = np.maximum(bound, _MARGIN * _local_peaks(errors))
        return bool(((distance(expected, got) <= allowed) | (distance(exact, got) <= bound)).all())

    def in_float64(self, run: Run) -> Run | None:
        inputs = [a if a.dtype.kind in "biuc" else a.astype(np.float64) for a in run.inputs]
        return next(iter(self._in_float64.attempt(inputs, is_limited=run.is_limited)), None)

    def _results_with_shaken_weights(self, run: Run) -> Iterator[list[Array]]:
        shaken = self._reference.interpreter.with_constants(self._shake)
        for _ in range(_TRIALS):
            with suppress(CompileError, OutOfBounds):
                interpreter = shaken.guarded_by(Limits()) if run.is_limited else shaken
                yield interpreter.run(self._reference.function, run.inputs, with_variables=True)

    def _shake(self, weights: Array) -> Array:
        """16-bit floats, many of them moved to a neighbouring value. Splats stay as they are."""
        if weights.itemsize != 2 or is_exact(weights) or not any(weights.strides):
            return weights
        step = 2.0**-11 if weights.dtype == np.float16 else 2.0**-8
        return times(weights, self._rng.uniform(1 - 2 * step, 1 + 2 * step, weights.shape))

    def _rounded_and_exact(self, run: Run) -> Iterator[tuple[list[Array], list[Array]]]:
        """For the run, then for inputs near it, since one result may be exact by chance."""
        nearby: list[Run] = []
        for _ in range(_TRIALS):
            inputs = [times(a, self._rng.uniform(0.95, 1.05, a.shape)) for a in run.inputs]
            nearby += self._reference.attempt(inputs, is_limited=run.is_limited)
        for each in (run, *nearby):
            if (exact := self.in_float64(each)) is None:
                return
            yield each.results, exact.results

    @cached_property
    def _in_float64(self) -> Reference:
        """Only types change: the interpreter converts each result, a constant too, to its type."""
        module = ModuleOp([function.clone() for function in self._reference.functions.values()])
        for op in module.walk():
            arguments = [a for region in op.regions for block in region.blocks for a in block.args]
            for value in (*op.results, *arguments):
                if is_float(held_type(value)):
                    Rewriter.replace_value_with_new_type(value, _widened(value.type))
            if isinstance(op, FuncOp):
                sides = (op.function_type.inputs, op.function_type.outputs)
                op.function_type = FunctionType.from_lists(*([*map(_widened, s)] for s in sides))
        functions = functions_of(module)
        other = functions[self._reference.function.sym_name.data]
        return Reference(Interpreter(module), other, functions)


def _widened(type: Attribute) -> Attribute:
    if (held := held_type(type)) is not type and isinstance(
        resource := element_of(type), ParametrizedAttribute
    ):
        return with_element(type, resource.new([ArrayAttr([_widened(held)])]))
    if not is_float(type):
        return type
    return with_element(type, f64) if is_tensor(type) else f64


def _local_peaks(errors: Array) -> Array:
    """From errors stacked on axis 0, the largest to expect in each element.

    That is the least of the peaks of the slices through it, so a noisy channel excuses no other.
    """
    peaks = np.full(errors.shape[1:], errors.max())
    for axis in range(1, errors.ndim):
        if errors.size // errors.shape[axis] >= _MIN_SAMPLES:
            others = tuple(other for other in range(errors.ndim) if other != axis)
            peaks = np.minimum(peaks, errors.max(others, keepdims=True)[0])
    return peaks
