"""Inputs on which an epsilon, a clip or a guard matters. Normal noise never reaches those.

On these each element is judged alone. It may be off by the default `rtol` times its own magnitude,
or by 16 times as much as it moves when the first module's arithmetic gets random errors, of up to
2**-16 in f32. A given `rtol` means what it does on other inputs, and `atol` grows with the result's
scale. Where large inputs make the first module's result infinite or NaN, the second may give
anything. A draw is skipped if the first module refuses it, converts it to an integer out of range,
quantizes a NaN, makes NaN weights of it, or has a size that depends on it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from xdsl.dialects.builtin import i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.ir.broadcasts import compact_constant
from conv_opt.ir.tensors import element_of, is_float
from conv_opt.lazy import Array, np
from conv_opt.numerics.inputs import Recipe

Draw = tuple[str, list[Array]]
"""What is special about the inputs, and the inputs."""

_SATURATING = 128
_HUGE = 2.0**40
"""Its square still fits float32, so a normalization has a result to compare."""
_HUGE_IN_FLOAT16 = 2.0**10
_NEAR_OVERFLOW = 4e37
_BEYOND = 256
"""How far past a threshold a value starts, to stay past it after a layer's weights."""
_SPARSITY = 64
_CHEAP_ELEMENTS = 1 << 14
_MAX_ARGUMENTS = 4
_MAX_THRESHOLDS = 16


@dataclass(frozen=True)
class Extremes:
    recipe: Recipe
    rng: "np.random.Generator"
    has_float16: bool
    needs_positive: bool
    """Whether the function gives NaN for normal noise, which would hide all else."""

    def draws(self, thresholds: Sequence[float]) -> Iterator[Draw]:
        """Each kind once. Small inputs are cheap and cover less, so they get more."""
        floats = [i for i, dtype in enumerate(self.recipe.dtypes) if dtype.kind not in "biuc"]
        floats = [index for index in floats if all(self.recipe.shapes[index])]
        if not floats:
            return
        is_cheap = self.recipe.elements <= _CHEAP_ELEMENTS
        huge = _HUGE_IN_FLOAT16 if self.has_float16 else _HUGE
        yield "inputs that saturate", self._noise(_SATURATING)
        yield "inputs that are mostly zero", self._thinned(floats, 1 / _SPARSITY)
        yield "inputs that are all zero", self._thinned(floats, 0)
        if is_cheap:
            yield "inputs that saturate", self._noise(min(huge, _SATURATING**2))
            yield "inputs that are mostly zero", self._thinned(floats, 1 / 4)
        # One argument at a time, or a NaN in the weights would hide a guard on the image.
        for index, sign in product(floats[:_MAX_ARGUMENTS], (1, -1) if is_cheap else (1,)):
            yield f"one huge value in arg{index}", self._holding(index, [sign * huge])
            yield f"one NaN in arg{index}", self._holding(index, [np.nan])
            for values in _around(thresholds, huge, sign):
                listed = ", ".join(f"{value:.3g}" for value in values)
                yield f"{listed} in arg{index}", self._holding(index, values)

    def _noise(self, scale: float = 1) -> list[Array]:
        with np.errstate(all="ignore"):
            return self.recipe.draw(self.rng, scale, self.needs_positive and scale == 1)

    def _thinned(self, floats: Sequence[int], share: float) -> list[Array]:
        inputs = self._noise()
        for index in floats:
            inputs[index][self.rng.random(inputs[index].shape) >= share] = 0
        return inputs

    def _holding(self, index: int, values: Sequence[float]) -> list[Array]:
        inputs = self._noise()
        array = inputs[index]
        places = self.rng.choice(array.size, min(len(values), array.size), replace=False)
        with np.errstate(all="ignore"):
            array.flat[places] = np.array(values[: len(places)]).astype(array.dtype)
        return inputs


def _around(thresholds: Sequence[float], huge: float, sign: int) -> Iterator[list[float]]:
    """The thresholds themselves, which a fill value equals, and a value beyond the largest."""
    finite = [value for value in thresholds if abs(value) < _NEAR_OVERFLOW]
    if finite and sign > 0:
        yield finite
    if (beyond := _BEYOND * max(map(abs, finite), default=0)) > huge:
        yield [sign * min(beyond, _NEAR_OVERFLOW)]
    if np.inf in thresholds:
        yield [sign * np.inf]


def thresholds_in(functions: Iterable[FuncOp]) -> list[float]:
    """The numbers that a guard may look for, the largest first. Other draws hold enough zeros."""
    found = {value for f in functions for op in f.walk() for value in _thresholds_of(op)}
    return sorted(found - {0}, key=lambda value: (-abs(value), value))[:_MAX_THRESHOLDS]


def _thresholds_of(op: Operation) -> Iterator[float]:
    """What it compares with, and any constant that is too large for `_HUGE` to pass."""
    if not op.results or not (floats := list(filter(is_float, op.operands))):
        return
    compares = element_of(op.results[0]) == i1
    if op.name in ("tf.IsInf", "chlo.is_inf"):
        yield np.inf
    for elements in map(compact_constant, floats):
        value = elements.splat_value() if elements else None
        if value is None or np.isnan(value):
            continue
        if compares or _HUGE < abs(value) * _BEYOND < np.inf:
            yield np.inf if np.isinf(value) else float(value)
