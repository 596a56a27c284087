"""Finds the activation that follows a value, in any dialect and however it is spelled.

Frameworks write one function in many ways: swish as `x * sigmoid(x)` or `x / (1 + exp(-x))`, and
hard swish in a dozen. So the element-wise ops that depend on the value alone are run on test
points, and their results compared with those of each known function.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from conv_opt.ir.broadcasts import compact_constant, data_users, sole_data_user
from conv_opt.ir.dense import Elements
from conv_opt.ir.effects import is_pure
from conv_opt.ir.interfaces import EvaluateInterface
from conv_opt.ir.layers import ActivationInterface
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.tensors import element_of, is_float, scalar_in, shape_of
from conv_opt.ir.walking import block_of, sole_user
from conv_opt.lazy import Array, np

_MAX_OPS = 80
"""GELU takes about 60 once its error function is a polynomial."""
_TOLERANCE = 2e-6
_MAX_SLOPES = 8
"""How many of a PReLU's slopes are tried."""


class Activation(NamedTuple):
    name: str
    ops: list[Operation]
    """In order. The last gives the result, and nothing else uses the others."""

    @property
    def result(self) -> SSAValue:
        return self.ops[-1].results[0]


def activation_after(x: SSAValue) -> Activation | None:
    """The one with the most ops that takes all the uses of `x`."""
    region = _grow(x) if is_float(x) else []
    for end in reversed(_plausible_ends(x, region)):
        if _is_closed(x, ops := region[:end]) and (name := _name_of(x, ops)):
            return Activation(name, ops)
    if isinstance(user := sole_user(x), ActivationInterface):
        return Activation(user.ACTIVATION, [user])
    return None


def opens_activation(x: SSAValue, op: Operation) -> bool:
    """Whether `op`, the user of `x`, is part of an activation, like the `+ 3` of hard sigmoid."""
    if (whole := activation_after(x)) is None:
        return False
    rest = activation_after(op.results[0])
    return rest is None or rest.name != whole.name


def slopes_of(x: SSAValue, activation: Activation) -> Array:
    """Of a leaky ReLU or a PReLU, in a shape that broadcasts against `x`."""
    constants = _constants(x, activation.ops)
    shape = np.broadcast_shapes(*(elements.shape for elements in constants.values()))
    values = {value: np.broadcast_to(c.array(), shape) for value, c in constants.items()}
    return -_run(activation.ops, {**values, x: np.full(shape, -1.0)})


def _grow(x: SSAValue) -> list[Operation]:
    """The ops that need only `x`, each other and constants, each after those that it uses."""
    known, ops, slopes = [x], list[Operation](), set[SSAValue]()
    for value in known:
        for op in (use.operation for use in value.uses):
            if len(ops) == _MAX_OPS or op in ops or not _is_pointwise(op, x):
                continue
            constants = {v: compact_constant(v) for v in op.operands if v not in known}
            if not all(c and _keeps_shape(c, x) for c in constants.values()):
                continue
            varying = slopes | {v for v, c in constants.items() if c and not c.is_splat}
            # Only PReLU has such a constant, and it looks at `x` twice.
            if len(varying) <= (0 if sole_data_user(x) else 1):
                slopes = varying
                ops.append(op)
                known.append(op.results[0])
    return ops


def _plausible_ends(x: SSAValue, ops: Sequence[Operation]) -> list[int]:
    """How many of the ops may be an activation, going by one cheap run on two points.

    Every known function gives 0 or 1/2 at 0, and nearly 1 or 4 at 4.
    """
    if len(ops) < 2:
        return [1] * len(ops)
    points = np.array([0.0, 4.0])
    try:
        trial = next(_trials(_constants(x, ops)))
        given = {value: np.broadcast_to(n, points.shape) for value, n in trial.items()}
        values = _values(ops, {**given, x: points})
    except (ValueError, TypeError, StopIteration):
        return list(range(1, len(ops) + 1))

    def is_plausible(op: Operation) -> bool:
        at_zero, at_four = map(float, values[op.results[0]])
        starts = any(abs(at_zero - known) < 0.05 for known in (0, 0.5))
        return starts and any(abs(at_four - known) < 0.15 for known in (1, 4))

    return [end for end, op in enumerate(ops, 1) if end == 1 or is_plausible(op)]


def _is_pointwise(op: Operation, x: SSAValue) -> bool:
    if not isinstance(op, ElementwiseInterface) or not isinstance(op, EvaluateInterface):
        return False
    if len(op.results) != 1 or op.parent is not block_of(x) or not is_pure(op):
        return False
    scalar = scalar_in(op.results[0])
    return scalar is not None and (scalar.kind == "bool" or scalar is scalar_in(x))


def _keeps_shape(constant: Elements, x: SSAValue) -> bool:
    if (shape := shape_of(x)) is None:
        return not constant.shape
    pairs = zip(reversed(constant.shape), reversed(shape), strict=False)
    return len(constant.shape) <= len(shape) and all(size in (1, own) for size, own in pairs)


def _is_closed(x: SSAValue, ops: Sequence[Operation]) -> bool:
    *inner, result = (op.results[0] for op in ops)
    if element_of(result) != element_of(x) or shape_of(result) != shape_of(x):
        return False
    users = (*data_users(x), *(use.operation for value in inner for use in value.uses))
    return all(user in ops for user in users)


def _constants(x: SSAValue, ops: Sequence[Operation]) -> dict[SSAValue, Elements]:
    inside = {x, *(op.results[0] for op in ops)}
    outside = (value for op in ops for value in op.operands if value not in inside)
    return {value: elements for value in outside if (elements := compact_constant(value))}


def _name_of(x: SSAValue, ops: Sequence[Operation]) -> str | None:
    if len(ops) == 1 and isinstance(ops[0], ActivationInterface):
        return ops[0].ACTIVATION
    constants, scalar = _constants(x, ops), scalar_in(x)
    assert scalar is not None
    # A 16-bit constant, such as 1/6, is that far from its number.
    tolerance = max(_TOLERANCE, 2.0 ** (1 - scalar.precision))
    try:
        names = {_matching(x, ops, trial, tolerance) for trial in _trials(constants)}
    except (ValueError, TypeError):
        return None
    if all(elements.is_splat for elements in constants.values()):
        return next(iter(names))
    return "prelu" if names <= {"relu", "leaky_relu"} else None


def _trials(constants: dict[SSAValue, Elements]) -> Iterator[dict[SSAValue, Array]]:
    """A number for each constant. One with several gives a choice of them, its extremes too."""
    numbers = {
        value: np.unique(c.reshaped((c.stored_count,)).array()) for value, c in constants.items()
    }
    count = min(max(map(len, numbers.values()), default=1), _MAX_SLOPES)
    for share in np.linspace(0, 1, count):
        yield {value: own[round(share * (len(own) - 1))] for value, own in numbers.items()}


def _matching(
    x: SSAValue, ops: Sequence[Operation], constants: dict[SSAValue, Array], tolerance: float
) -> str | None:
    """The known function that is closest, if it is within the tolerance at every point."""
    # A comparison switches at a constant, which the fixed points could miss.
    own = np.array([n for n in map(float, constants.values()) if abs(n) < 1e30], np.float64)
    own = np.concatenate([own, -own])
    own = np.concatenate([own, own * (1 - 1e-6), own * (1 + 1e-6)])
    points = np.concatenate([_points(), own])
    values = {value: np.broadcast_to(n, points.shape) for value, n in constants.items()}
    results = _run(ops, {**values, x: points})
    with np.errstate(all="ignore"):
        expected = {
            name: np.concatenate([_at_points(name), function(own)])
            for name, function in _FUNCTIONS.items()
        }
        if (slope := -results[0]) not in (0, 1):
            expected["leaky_relu"] = np.where(points > 0, points, slope * points)
        errors = {name: _error(name, points, results, y) for name, y in expected.items()}
    best = min(errors, key=errors.__getitem__)
    return best if errors[best] <= tolerance else None


def _error(name: str, points: Array, results: Array, expected: Array) -> float:
    """Where a function fades out, what counts is the size of the terms that cancel."""
    if name in _EXACT:
        floor = 0
    elif name in _GATED:
        floor = np.minimum(np.abs(points), 8)
    else:
        floor = 1
    errors = np.abs(results - expected) / (np.abs(expected) + floor + 1e-300)
    return float(np.nan_to_num(errors, nan=np.inf).max())


def _run(ops: Sequence[Operation], given: dict[SSAValue, Array]) -> Array:
    return _values(ops, given)[ops[-1].results[0]]


def _values(ops: Sequence[Operation], given: dict[SSAValue, Array]) -> dict[SSAValue, Array]:
    """In f64, so that the ops' own rounding does not hide which function they are."""
    values = {v: a if a.dtype == bool else a.astype(np.float64) for v, a in given.items()}
    with np.errstate(all="ignore"):
        for op in ops:
            assert isinstance(op, EvaluateInterface)
            values[op.results[0]] = np.asarray(op.evaluate(*(values[v] for v in op.operands)))
    return values


@cache
def _points() -> Array:
    """The first is -1, where a leaky ReLU shows its slope."""
    far = np.geomspace(1e-12, 1e30, 127)
    return np.concatenate([[-1.0], np.linspace(-8, 8, 1025), far, -far])


@cache
def _at_points(name: str) -> Array:
    return _FUNCTIONS[name](_points())


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _hard_sigmoid(x: Array) -> Array:
    return np.clip(x + 3, 0, 6) / 6


def _gelu(x: Array) -> Array:
    return x * np.array([math.erfc(-n / math.sqrt(2)) for n in x.tolist()]) / 2


def _gelu_tanh(x: Array) -> Array:
    return x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "tanh": lambda x: np.tanh(x),
    "sigmoid": _sigmoid,
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "swish": lambda x: x * _sigmoid(x),
    "hard_sigmoid": _hard_sigmoid,
    "hard_swish": lambda x: x * _hard_sigmoid(x),
    "gelu": _gelu,
    "gelu_tanh": _gelu_tanh,
}
_EXACT = ("relu", "relu6", "leaky_relu")
_GATED = ("swish", "hard_swish", "gelu", "gelu_tanh")

ACTIVATIONS = (*_FUNCTIONS, "leaky_relu", "prelu")
