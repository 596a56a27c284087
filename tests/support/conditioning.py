"""Judges results element by element, allowing each what rounding can do to it.

The interpreter runs again with a little noise on the operands and results of every op that rounds.
How far that moves an element is its tolerance. So a sum that cancels gets a wide one, and a small
element beside a huge one that it does not depend on gets a narrow one.
"""

from collections.abc import Callable
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from conv_opt.dialects import tf
from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.tensors import is_float
from conv_opt.numerics.interpreter import Interpreter

NOISE = 1e-5
"""Some 80 units in the last place, so that noise tips every threshold that rounding can."""
MARGIN = 4
TRIALS = 16
UNDERFLOW = 1e-35
"""Kernels flush to zero, some a little before float32 must."""

EXACT = (RearrangeInterface, ControlFlowInterface, tf.SelectV2Op, tf.CastOp, tf.ZerosLikeOp)
EXACT += (tf.OnesLikeOp, tf.NegOp, tf.AbsOp, tf.SignOp, tf.FloorOp, tf.CeilOp, tf.RoundOp)
EXACT += (tf.ReluOp, tf.Relu6Op, tf.MaximumOp, tf.MinimumOp, tf.ClipByValueOp, tf.MaxOp, tf.MinOp)
EXACT += (tf.MaxPoolOp, tf.MaxPool3DOp)
ROUNDED_NEAR_ONE = (tf.EluOp, tf.SeluOp, tf.LogSoftmaxOp, tf.SinOp, tf.CosOp)
"""Their kernels, TensorFlow's too, are only as exact as a number near 1, as in exp(x) - 1."""


def _is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


class Noisy(Interpreter):
    """Trials 2n and 2n + 1 have opposite noise, so one of them crosses a threshold that is near."""

    def __init__(self, module, trial, coarse=()):
        super().__init__(module)
        self.coarse = ROUNDED_NEAR_ONE + coarse
        self.rng, self.sign = np.random.default_rng(trial // 2), (-1) ** trial

    def shaken(self, x, floor=0.0):
        if not _is_float(x):
            return x
        noise = self.sign * NOISE * self.rng.uniform(-1, 1, x.shape)
        x = np.where(np.abs(x) < UNDERFLOW, 0, x) if self.sign < 0 else x
        return np.asarray(x * (1 + noise) + floor * noise * np.sign(x), x.dtype)

    def _run_op(self, op, operands, values):
        rounds = not (is_constant(op) or isinstance(op, EXACT))
        if not rounds or not any(map(is_float, op.results)):
            return super()._run_op(op, operands, values)
        # A negative number has no power but for an exponent that is exactly an integer.
        count = 1 if isinstance(op, tf.PowOp) else len(operands)
        operands = [*map(self.shaken, operands[:count]), *operands[count:]]
        floor = 0.05 * isinstance(op, self.coarse)
        return [self.shaken(x, floor) for x in super()._run_op(op, operands, values)]


class Quirk(NamedTuple):
    """How a runtime's kernel may treat NaN: as if its operands or results were changed."""

    ops: tuple[str, ...]
    change: Callable
    applies: Callable = lambda op: True
    on_results: bool = False


def dropping_nan(*ops, on_results=False):
    """They may make any number of a NaN."""
    numbers = (-np.inf, -1e30, -1.0, 0.0, 1.0, 1e30)
    changes = [lambda x, n=n: np.where(np.isnan(x), np.float32(n), x) for n in numbers]
    return [Quirk(ops, change, on_results=on_results) for change in changes]


def reading_next_pixel(*ops):
    """They may multiply the next row and column by zero, where TensorFlow does not read them."""

    def spread(x):
        x = x.copy()
        x[:, :-1][np.isnan(x[:, 1:])] = np.nan
        x[:, :, :-1][np.isnan(x[:, :, 1:])] = np.nan
        return x

    return [Quirk(ops, spread)]


def reading_spare_taps(*ops):
    """Depthwise kernels have 9 or 25 taps, say, and multiply other pixels by those to spare."""

    def has_spare_taps(op):
        *taps, inputs, _ = op.geometry.grouped_filter_shape
        return inputs == 1 and prod(taps) not in (9, 25)

    def spread(x):
        return np.where(np.isnan(x).any((1, 2, 3), keepdims=True), np.float32(np.nan), x)

    return [Quirk(ops, spread, has_spare_taps, on_results=True)]


class WithQuirks(Interpreter):
    def __init__(self, module, quirks):
        super().__init__(module)
        self.quirks = quirks

    def _run_op(self, op, operands, values):
        def changed(arrays, are_results):
            for quirk in self.quirks:
                if quirk.on_results == are_results and op.name in quirk.ops and quirk.applies(op):
                    arrays = [quirk.change(x) if _is_float(x) else x for x in arrays]
            return arrays

        return changed(super()._run_op(op, changed(operands, False), values), True)


def distance(a, b):
    """Zero where both are NaN, and infinite where one is."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    with np.errstate(invalid="ignore"):
        gap = np.abs(a - b)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0, np.where(np.isnan(gap), np.inf, gap))


class Expected:
    """A module's results for some arguments. Further runs are made only for results that differ."""

    def __init__(self, module, arguments, coarse=()):
        self.module, self.arguments, self.coarse = module, arguments, coarse
        self.results = self.run(Interpreter(module))
        self.trials = 0
        self.allowed = [
            NOISE * np.abs(np.where(np.isfinite(x), x, 0)) + UNDERFLOW for x in self.results
        ]

    def run(self, interpreter):
        return interpreter.run(entry_function(self.module), self.arguments)

    def add_trial(self):
        noisy = self.run(Noisy(self.module, self.trials, self.coarse))
        self.trials += 1
        moves = map(distance, self.results, noisy)
        self.allowed = [np.maximum(a, MARGIN * m) for a, m in zip(self.allowed, moves, strict=True)]

    def left_open(self, quirks):
        """The elements that a quirk changes, alone or after another."""
        masks = [np.zeros(x.shape, bool) for x in self.results]
        if any(np.isnan(x).any() for x in self.arguments):
            pairs = [(a, b) for a, b in combinations(quirks, 2) if a.ops != b.ops]
            for some in [*zip(quirks), *pairs]:
                others = self.run(WithQuirks(self.module, some))
                for mask, x, other in zip(masks, self.results, others, strict=True):
                    mask |= distance(x, other) > 0
        return masks

    def fault_in(self, results, quirks=()):
        """What is wrong with them, or None."""
        got, wanted = ([f"{x.dtype}{list(x.shape)}" for x in xs] for xs in (results, self.results))
        if got != wanted:
            return f"the results are {got}, not {wanted}"
        errors = list(map(distance, results, self.results))
        if self.first_beyond(errors):
            masks = self.left_open(quirks)
            errors = [np.where(mask, 0, error) for mask, error in zip(masks, errors, strict=True)]
        while (beyond := self.first_beyond(errors)) and self.trials < TRIALS:
            self.add_trial()
        if not beyond:
            return None
        index, places = beyond
        at = tuple(places[0].tolist())
        return (
            f"{len(places)} of {results[index].size} elements of result {index} differ: {list(at)} "
            f"is {results[index][at]:.8g}, not {self.results[index][at]:.8g} "
            f"within {self.allowed[index][at]:.2g}"
        )

    def first_beyond(self, errors):
        for index, (error, allowed) in enumerate(zip(errors, self.allowed, strict=True)):
            if len(places := np.argwhere(error > allowed)):
                return index, places
        return None
