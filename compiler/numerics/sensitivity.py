"""Compares element by element, allowing each what rounding could do to that one.

One tolerance for a whole result hides a lost epsilon beside a large value, and one that is relative
to each element fails wherever terms cancel. So the first function runs again with errors put into
the operands of its arithmetic, and an element may be off by a multiple of how far that moves it.
A zero stays zero under these errors, and an epsilon stays an epsilon.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import CompileError
from conv_opt.ir.broadcasts import compact_constant
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.tensors import element_of, scalar_in
from conv_opt.lazy import Array, np
from conv_opt.numerics.errors import distance, finite_or_zero, is_exact, scale_of, wide
from conv_opt.numerics.limits import Limits, OutOfBounds
from conv_opt.numerics.reference import Reference, Run

_ERRORS = {8: 2.0**-6, 11: 2.0**-9, 24: 2.0**-16, 53: 2.0**-40}
"""The largest relative error, by the bits of the significand."""
_MARGIN = 16
_TRIALS = 24
"""Each has an even chance to flip a near tie. They stop once all elements are explained."""
_ORDINARY = 16
_MAX_RANK = 8
_MAX_SIZE = 1 << 16


class Sensitivity:
    """Of the results of one run. Makes its extra runs only as far as they are needed."""

    def __init__(self, reference: Reference, exact: Callable[[Run], Run | None], run: Run):
        self._reference, self._exact, self._run = reference, exact, run
        self._rng = np.random.default_rng(0)
        self._trials: list[list[Array] | None] = []

    @cached_property
    def _may_overflow(self) -> bool:
        floats = (wide(array) for array in self._run.inputs if not is_exact(array))
        return any((np.abs(array) > _ORDINARY).any() for array in floats)

    def may_change_shape(self, index: int) -> bool:
        """As the count of boxes above a threshold does."""
        shape = self._run.results[index].shape
        return any(trial.shape != shape for trial in self._disturbed(index))

    def unexplained(self, index: int, got: Array, allowed: Array) -> Array:
        """Which elements differ by more than `allowed` and than rounding explains."""
        expected = self._run.results[index]
        errors = distance(expected, got)
        wrong, bound, has_trials = errors > allowed, allowed, False
        if self._may_overflow:
            # A rewrite may be more stable, as Softmax is than a quotient of powers.
            wrong &= np.isfinite(wide(expected))
        if not wrong.any():
            return wrong
        for trial in self._disturbed(index):
            if trial.shape != expected.shape:
                continue
            moves, has_trials = distance(expected, trial), True
            bound = np.maximum(bound, _MARGIN * finite_or_zero(moves))
            wrong &= (errors > bound) & ~(np.isinf(errors) & _same_class(trial, got))
            if not wrong.any():
                return wrong
        if not has_trials:
            bound = np.maximum(bound, scale_of(allowed))
        return wrong & (errors > bound) & ~self._is_nearer_the_truth(index, got, bound)

    def _is_nearer_the_truth(self, index: int, got: Array, bound: Array) -> Array:
        """What the first function loses to overflow or underflow, the second need not lose."""
        run = self._exact(self._run)
        if run is None or (exact := run.results[index]).shape != got.shape:
            return np.zeros(bound.shape, bool)
        error = _MARGIN * _ERRORS.get(self._reference.precisions[index], 0)
        return distance(exact, got) <= bound + error * finite_or_zero(np.abs(wide(exact)))

    def _disturbed(self, index: int) -> Iterator[Array]:
        for number in range(_TRIALS):
            if number == len(self._trials):
                self._trials.append(self._trial())
            if (results := self._trials[number]) is not None:
                yield results[index]

    def _trial(self) -> list[Array] | None:
        interpreter = self._reference.interpreter.with_operands(self._disturb).guarded_by(Limits())
        with suppress(CompileError, OutOfBounds):
            return interpreter.run(self._reference.function, self._run.inputs, with_variables=True)
        return None

    def _disturb(self, op: Operation, operands: Sequence[Any]) -> list[Any]:
        """Moving and comparing round nothing, so a test for a fill value still finds it."""
        if isinstance(op, RearrangeInterface) or not op.results:
            return list(operands)
        if element_of(op.results[0]) == i1:
            return list(operands)
        return list(map(self._with_error, op.operands, operands))

    def _with_error(self, value: SSAValue, operand: Any) -> Any:
        scalar = scalar_in(value)
        error = _ERRORS.get(scalar.precision or 0) if scalar else None
        if not error or not isinstance(operand, np.ndarray):
            return operand
        if _is_meant_exactly(value, array := cast(Array, operand)):
            return array
        errors = (self._rng.random(array.shape, np.float32) - np.float32(0.5)) * (2 * error)
        factors = 1 + np.asarray(errors, np.float64 if array.itemsize > 4 else np.float32)
        return np.asarray(array * factors).astype(array.dtype, copy=False)


def _is_meant_exactly(value: SSAValue, array: Array) -> bool:
    """A single number may be an exponent or a bound, and a few integers may be a shape."""
    if (elements := compact_constant(value)) and elements.is_splat:
        return True
    if array.size > _MAX_RANK or array.dtype.kind == "c":
        return False
    values = wide(array)
    return bool(((values == np.round(values)) & (values > 1) & (values <= _MAX_SIZE)).all())


def _same_class(first: Array, second: Array) -> Array:
    """Both are finite, both are NaN, or both are the same infinity."""
    return np.isfinite(distance(first, second))
