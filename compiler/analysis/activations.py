"""Finds the activation that follows a value, in any dialect.

Frameworks write one function in many ways: swish as `x * sigmoid(x)` or `x / (1 + exp(-x))`, and
hard swish in a dozen. So the element-wise ops that depend on the value alone are brought into a
normal form, once for positive and once for negative values, which must be that of a known function.
Running them on test points would prove nothing: it misses an epsilon, a distant clip or a guard.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, cast

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.symbolic import VARIABLE, Expression, NoNormalForm, apply, constant, matches
from conv_opt.ir.broadcasts import compact_constant, data_users, sole_data_user
from conv_opt.ir.dense import Elements
from conv_opt.ir.interfaces import EvaluateInterface
from conv_opt.ir.layers import ActivationInterface
from conv_opt.ir.tensors import element_of, is_float, scalar_in, shape_of
from conv_opt.ir.walking import block_of, sole_user
from conv_opt.lazy import Array, np
from conv_opt.numerics import error_function

_MAX_OPS = 80
"""GELU takes about 60 once its error function is a polynomial."""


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
    if len(region) > 1 or (region and not isinstance(region[0], ActivationInterface)):
        halves = _halves(x, region)
        for end in range(len(region), 0, -1):
            ops, found = region[:end], halves.get(region[end - 1].results[0])
            name = found and _name_of(found, _tolerance(x))
            if name and _is_closed(x, ops) and _agrees_at_zero_and_nan(x, ops, name):
                return Activation(name, ops)
    if isinstance(user := sole_user(x), ActivationInterface):
        return Activation(user.ACTIVATION, [user])
    return None


def opens_activation(x: SSAValue, op: Operation) -> bool:
    """Whether `op`, the user of `x`, is part of an activation, like the `+ 3` of hard sigmoid."""
    if (opened := activation_after(x)) is None:
        return False
    rest = activation_after(op.results[0])
    return rest is None or rest.name != opened.name


def slopes_of(x: SSAValue, activation: Activation) -> Array:
    """Of a leaky ReLU or a PReLU, in a shape that broadcasts against `x`."""
    return -np.asarray(_halves(x, activation.ops)[activation.result].negative.slope)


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


def _is_pointwise(op: Operation, x: SSAValue) -> bool:
    if op.name not in _MEANINGS and op.name not in _MEANINGS_BY_PROPERTY:
        return False
    scalar = scalar_in(op.results[0]) if op.parent is block_of(x) else None
    # A cast to booleans, or arithmetic on them, means something else than it does on numbers.
    return scalar is not None and (op.name in _COMPARISONS or scalar is scalar_in(x))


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


def _constants(x: SSAValue, ops: Sequence[Operation]) -> dict[SSAValue, Array]:
    inside = {x, *(op.results[0] for op in ops)}
    outside = (value for op in ops for value in op.operands if value not in inside)
    return {
        value: (elements.reshaped(()) if elements.is_splat else elements).array().astype(np.float64)
        for value in outside
        if (elements := compact_constant(value))
    }


class _Halves(NamedTuple):
    """A function of `x`, as two functions of its magnitude."""

    positive: Expression
    negative: Expression


def _halves(x: SSAValue, ops: Sequence[Operation]) -> dict[SSAValue, _Halves]:
    """For each result that has a normal form."""
    known = {value: _Halves(constant(c), constant(c)) for value, c in _constants(x, ops).items()}
    known[x] = _Halves(VARIABLE, -VARIABLE)
    for op in ops:
        if all(operand in known for operand in op.operands):
            meaning = _MEANINGS.get(op.name) or _MEANINGS_BY_PROPERTY[op.name](op)
            with suppress(NoNormalForm), np.errstate(all="ignore"):
                known[op.results[0]] = _Halves(*map(meaning, *(known[v] for v in op.operands)))
    return known


def _tolerance(x: SSAValue) -> float:
    """How far rounding takes a product of a few constants, such as 1/6, from its number."""
    scalar = scalar_in(x)
    assert scalar is not None
    return 2.0 ** ((4 if scalar.bits >= 32 else 1) - scalar.precision)


def _name_of(found: _Halves, tolerance: float) -> str | None:
    for name, known in _known_functions():
        if all(matches(a, b, tolerance) for a, b in zip(found, known, strict=True)):
            return name
    slope = found.negative.slope
    if slope is None or not matches(found.positive, VARIABLE, 0) or not np.isfinite(slope).all():
        return None
    return "prelu" if np.ndim(slope) else None if slope == -1 else "leaky_relu"


def _agrees_at_zero_and_nan(x: SSAValue, ops: Sequence[Operation], name: str) -> bool:
    """These are in neither half, and a comparison can single them out.

    So `where(x > 0, x, 0)` is no ReLU: it turns NaN into 0.
    """
    if all(element_of(op.results[0]) == element_of(x) for op in ops):
        return True
    at_zero = 0.5 if name in ("sigmoid", "hard_sigmoid") else 0
    keeps_nan = bool(np.isnan(_run(x, ops, math.nan)).all())
    return keeps_nan and np.allclose(_run(x, ops, 0), at_zero, rtol=_tolerance(x), atol=0)


def _run(x: SSAValue, ops: Sequence[Operation], point: float) -> Array:
    given = {**_constants(x, ops), x: np.asarray(point, np.float64)}
    values = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
    with np.errstate(all="ignore"):
        for op in cast(Sequence[EvaluateInterface], ops):
            values[op.results[0]] = np.asarray(op.evaluate(*(values[v] for v in op.operands)))
    return values[ops[-1].results[0]]


# What the ops compute.

Function = Callable[..., Expression]
_Unary = Callable[[Expression], Expression]
_Binary = Callable[[Expression, Expression], Expression]
_Ternary = Callable[[Expression, Expression, Expression], Expression]


def _named(name: str) -> Function:
    return partial(apply, name)


_tanh, _erf, _erfc, _expm1 = map(_named, ("tanh", "erf", "erfc", "expm1"))


def _sigmoid(x: Expression) -> Expression:
    return 1 / (1 + (-x).exp())


def _relu6(x: Expression) -> Expression:
    return x.maximum(0).minimum(6)


def _elu(x: Expression) -> Expression:
    return x.where(x > 0, _expm1(x))


def _leaky_relu(op: Any) -> _Unary:
    return lambda x: x.where(x > 0, x * op.alpha)


def _unknown(*operands: Expression) -> Expression:
    raise NoNormalForm


def _then_fused(arithmetic: _Binary) -> Callable[[Any], _Binary]:
    """For a tfl op, which may end in an activation."""

    def meaning(op: Any) -> _Binary:
        clips = {"NONE": "tf.Identity", "RELU": "tf.Relu", "RELU6": "tf.Relu6"}
        clip = _MEANINGS.get(clips.get(op.fused_activation_function, ""), _unknown)
        return lambda x, y: clip(arithmetic(x, y))

    return meaning


_UNARY: dict[str, _Unary] = {
    "tf.Abs stablehlo.abs": abs,
    "tf.Cast tf.Identity stablehlo.convert": lambda x: x,
    "tf.Elu": _elu,
    "tf.Erf chlo.erf": _erf,
    "tf.Erfc chlo.erfc": _erfc,
    "tf.Exp stablehlo.exponential": Expression.exp,
    "tf.Expm1 stablehlo.exponential_minus_one": _expm1,
    "tf.Neg stablehlo.negate": operator.neg,
    "tf.Reciprocal": lambda x: 1 / x,
    "tf.Relu tfl.relu": lambda x: x.maximum(0),
    "tf.Relu6 tfl.relu6": _relu6,
    "tf.Sigmoid stablehlo.logistic": _sigmoid,
    "tf.Square chlo.square": lambda x: x * x,
    "tf.Tanh stablehlo.tanh": _tanh,
}
_BINARY: dict[str, _Binary] = {
    "tf.Add tf.AddV2 stablehlo.add": operator.add,
    "tf.Div tf.RealDiv stablehlo.divide": Expression.__truediv__,
    "tf.Greater": operator.gt,
    "tf.GreaterEqual": operator.ge,
    "tf.Less": operator.lt,
    "tf.LessEqual": operator.le,
    "tf.Maximum stablehlo.maximum": Expression.maximum,
    "tf.Minimum stablehlo.minimum": Expression.minimum,
    "tf.Mul stablehlo.multiply": operator.mul,
    "tf.Pow stablehlo.power": Expression.__pow__,
    "tf.Sub stablehlo.subtract": operator.sub,
}
_TERNARY: dict[str, _Ternary] = {
    "tf.ClipByValue": lambda x, low, high: x.minimum(high).maximum(low),
    "stablehlo.clamp": lambda low, x, high: x.maximum(low).minimum(high),
    "tf.Select tf.SelectV2 stablehlo.select": lambda chosen, a, b: a.where(chosen, b),
}
_OPS: dict[str, Function] = {**_UNARY, **_BINARY, **_TERNARY}
_MEANINGS = {name: meaning for names, meaning in _OPS.items() for name in names.split()}
_COMPARISONS = ("tf.Greater", "tf.GreaterEqual", "tf.Less", "tf.LessEqual", "stablehlo.compare")
_DIRECTIONS = {"GT": operator.gt, "GE": operator.ge, "LT": operator.lt, "LE": operator.le}
_MEANINGS_BY_PROPERTY: dict[str, Callable[[Any], Function]] = {
    "tf.LeakyRelu": _leaky_relu,
    "stablehlo.compare": lambda op: _DIRECTIONS.get(op.comparison_direction, _unknown),
    "tfl.add": _then_fused(operator.add),
    "tfl.div": _then_fused(Expression.__truediv__),
    "tfl.mul": _then_fused(operator.mul),
}


# The functions that have a name.


def _hard_sigmoids(x: Expression) -> list[Expression]:
    return [_relu6(x + 3) / 6, (x / 6 + 0.5).maximum(0).minimum(1)]


def _normal_distributions(x: Expression) -> list[Expression]:
    """With the error function as an op, and as the polynomials that it is lowered to."""
    z = x / math.sqrt(2)
    erfs = [_erf(z), *(error_function.erf(z, bits) for bits in (32, 64))]
    erfcs = [_erfc(-z), *(error_function.erfc(-z, bits) for bits in (32, 64))]
    erfcs.append(error_function.serialized_erfc(-z))
    return [*((1 + erf) / 2 for erf in erfs), *(erfc / 2 for erfc in erfcs)]


def _tanh_distributions(x: Expression) -> list[Expression]:
    z = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return [(1 + _tanh(z)) / 2, _sigmoid(2 * z)]


_FUNCTIONS: dict[str, Callable[[Expression], list[Expression]]] = {
    "relu": lambda x: [x.maximum(0)],
    "relu6": lambda x: [_relu6(x)],
    "tanh": lambda x: [_tanh(x)],
    "sigmoid": lambda x: [_sigmoid(x)],
    "elu": lambda x: [_elu(x), x.where(x > 0, x.exp() - 1)],
    "swish": lambda x: [x * _sigmoid(x)],
    "hard_sigmoid": _hard_sigmoids,
    "hard_swish": lambda x: [x * gate for gate in _hard_sigmoids(x)],
    "gelu": lambda x: [x * gate for gate in _normal_distributions(x)],
    "gelu_tanh": lambda x: [x * gate for gate in _tanh_distributions(x)],
}
"""Each with the ways to write it whose normal forms differ."""

ACTIVATIONS = (*_FUNCTIONS, "leaky_relu", "prelu")


@cache
def _known_functions() -> list[tuple[str, _Halves]]:
    return [
        (name, _Halves(*halves))
        for name, function in _FUNCTIONS.items()
        for halves in zip(function(VARIABLE), function(-VARIABLE), strict=True)
    ]
