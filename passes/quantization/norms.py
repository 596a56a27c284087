"""Layer, instance and group normalization.

Squares span twice as many orders of magnitude as their roots, which 8 bits cannot hold. So a
variance is taken in float, or else inside one integer kernel that sums the squares in 32 bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import number_in
from conv_opt.ir.constants import constant_of
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.tensors import element_of, ranked_shape, shape_of
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.units import Unit, ops_around, units_by_op
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value
from conv_opt.rewrite.pattern import Pattern

_ROOTS = (tf.RsqrtOp, tf.SqrtOp, hlo.RsqrtOp, hlo.SqrtOp)
_MAX_STEPS = 12
"""Between a root and the means before it, or the result after it."""
_MAX_COUNT = 1024
"""A unit vector has steps of 1/128, so the usual element of so long a one has only four."""
_REASON = "stays in float: it is part of a normalization, whose variance needs more than 8 bits"


def variances(units: Sequence[Unit]) -> dict[Unit, str]:
    """The units that find a variance, and the mean that it is about."""
    unit_of, ops = units_by_op(units), ops_around(units)
    means = [
        mean for op in ops if isinstance(op, _ROOTS) for mean in _means_in(op.operands[0], unit_of)
    ]
    found: list[Unit | None] = []
    for mean in means:
        if (square := _square_in(mean.variables[0])) is None:
            continue
        found += mean, unit_of.get(square)
        difference = square.operands[0].owner
        if isinstance(square, tf.SquaredDifferenceOp):
            found += _means_in(square.operands[1], unit_of)
        elif isinstance(difference, tf.SubOp | hlo.SubtractOp):
            found += unit_of.get(difference), *_means_in(difference.operands[1], unit_of)
    return {unit: _REASON for unit in found if unit}


def _means_in(value: SSAValue, unit_of: dict[Operation, Unit]) -> Iterator[Unit]:
    pending = [value.owner]
    for op in pending:
        if isinstance(op, Operation) and (unit := unit_of.get(op)) and unit.kind == "mean":
            yield unit
        elif isinstance(op, ElementwiseInterface | RearrangeInterface):
            pending += [x.owner for x in op.operands][: max(_MAX_STEPS - len(pending), 0)]


def _square_in(value: SSAValue) -> Operation | None:
    op = value.owner
    if isinstance(op, tf.MulOp | hlo.MultiplyOp):
        return op if op.operands[0] is op.operands[1] else None
    if isinstance(op, tf.PowOp | hlo.PowerOp):
        return op if number_in(op.operands[1]) == 2 else None
    return op if isinstance(op, tf.SquareOp | tf.SquaredDifferenceOp) else None


def _axes_of(op: tf.ReductionOp) -> list[int] | None:
    """If they are known, and stay in the result."""
    axes, shape = static_ints(op.operands[1]), shape_of(op.operands[0])
    return sorted({a % len(shape) for a in axes}) if axes and shape and op.keep_dims else None


def _plus_epsilon(value: SSAValue) -> tuple[SSAValue, float] | None:
    if isinstance(op := value.owner, tf.AddV2Op | tf.AddOp):
        for x, other in (op.operands, op.operands[::-1]):
            if x.type == value.type and (epsilon := number_in(other)) is not None and epsilon > 0:
                return x, float(epsilon)
    return None


class _Variance(NamedTuple):
    """Mean((x - centre) ** 2, axes)"""

    x: SSAValue
    centre: SSAValue | None
    axes: list[int]


def _variance_in(value: SSAValue) -> _Variance | None:
    op = value.owner
    if isinstance(op, tf.ReluOp):
        return _variance_in(op.operands[0])
    if isinstance(op, tf.SubOp):  # Keras takes off the squared mean of the deviations, which is 0.
        found, square = _variance_in(op.x), _square_in(op.y)
        is_square = square and not isinstance(square, tf.SquaredDifferenceOp)
        return found if found and square and is_square and _is_zero(square, found) else None
    if not isinstance(op, tf.MeanOp) or not (axes := _axes_of(op)):
        return None
    if (square := _square_in(op.operands[0])) is None:
        return None
    difference = square if isinstance(square, tf.SquaredDifferenceOp) else square.operands[0].owner
    if isinstance(difference, tf.SquaredDifferenceOp | tf.SubOp):
        return _Variance(difference.x, difference.y, axes)
    return _Variance(square.operands[0], None, axes)


def _is_zero(square: Operation, variance: _Variance) -> bool:
    """Whether it is the square of Mean(x - Mean(x))."""
    x, centre, axes = variance
    means = (square.operands[0].owner, centre and centre.owner)
    inputs = [op.operands[0] for op in means if isinstance(op, tf.MeanOp) and _axes_of(op) == axes]
    if len(inputs) < 2 or not isinstance(difference := inputs[0].owner, tf.SubOp):
        return False
    return inputs[1] is x and (difference.x, difference.y) == (x, centre)


Terms = dict[str, Array]
"""A polynomial. The key "rx" has the factor of r * x, and "" the constant."""


class _Polynomials:
    """In x, its centre m, and r, which is one over the deviation."""

    def __init__(self, variance: _Variance, root: Operation) -> None:
        one = np.ones(())
        self._known: dict[SSAValue | None, Terms] = {variance.centre: {"m": one}}
        self._known[variance.x] = {"x": one}
        self._divisor = root.results[0] if isinstance(root, tf.SqrtOp) else None
        if self._divisor is None:
            self._known[root.results[0]] = {"r": one}

    def of(self, value: SSAValue, depth: int = 6) -> Terms | None:
        if value in self._known:
            return self._known[value]
        if elements := constant_of(value):
            return {"": elements.array().astype(np.float64)}
        op = value.owner
        if not depth or not isinstance(op, ElementwiseInterface):
            return None
        if (first := self.of(op.operands[0], depth - 1)) is None:
            return None
        if isinstance(op, tf.NegOp):
            return _sum({}, first, -1)
        if isinstance(op, tf.RealDivOp | tf.DivOp):
            return _product(first, {"r": np.ones(())}) if op.y is self._divisor else None
        if not isinstance(op, tf.MulOp | tf.SubOp | tf.AddV2Op | tf.AddOp):
            return None
        if (second := self.of(op.y, depth - 1)) is None:
            return None
        if isinstance(op, tf.MulOp):
            return _product(first, second)
        return _sum(first, second, -1 if isinstance(op, tf.SubOp) else 1)


def _sum(a: Terms, b: Terms, sign: int) -> Terms:
    return a | {key: a.get(key, 0) + sign * factor for key, factor in b.items()}


def _product(a: Terms, b: Terms) -> Terms:
    total: Terms = {}
    for key, factor in a.items():
        total = _sum(total, {"".join(sorted(key + k)): factor * f for k, f in b.items()}, 1)
    return total


def _is_normal(terms: Terms, is_centred: bool) -> bool:
    """Whether they are gain * (x - m) * r + offset."""
    if terms.keys() - {""} != ({"rx", "mr"} if is_centred else {"rx"}):
        return False
    return not is_centred or np.array_equal(terms["rx"], -terms["mr"])


class CentreNormalization(Pattern):
    """x * (g * r) + (b - m * (g * r))    =>    c * Rsqrt(Sum(c * c) + n * e) * (g * sqrt(n)) + b

    Here c = x - m, and r = Rsqrt(Mean(c * c) + e) over n elements. Any other order of these ops
    gives the same. For a large n the mean stays one.
    """

    ROOT = (tf.RsqrtOp, tf.SqrtOp)

    def rewrite(self, op: Operation, build: Builder) -> None:
        guarded = _plus_epsilon(op.operands[0]) if element_of(op.results[0]) == f32 else None
        if not guarded or not (variance := _variance_in(guarded[0])):
            return
        polynomials, pending = _Polynomials(variance, op), [op]
        for last in pending:
            terms = polynomials.of(last.results[0])
            if terms and _is_normal(terms, variance.centre is not None):
                replace_value(last.results[0], _normalized(last, variance, guarded[1], terms))
                return
            if (terms or last is op) and len(pending) < _MAX_STEPS:
                pending += (use.operation for use in last.results[0].uses if use.operation.results)


def _normalized(place: Operation, variance: _Variance, epsilon: float, terms: Terms) -> SSAValue:
    c, axes, gain = FormulaBuilder(place).tensor(variance.x), variance.axes, terms["rx"]
    c = c - variance.centre if variance.centre else c
    count = shapes.count([ranked_shape(c.value)[axis] for axis in axes])
    if count and count <= _MAX_COUNT:
        y, gain = c * ((c * c).sum(axes, True) + count * epsilon).rsqrt(), gain * sqrt(count)
    else:
        y = c * ((c * c).mean(axes, True) + epsilon).rsqrt()
    y = y * y.like(np.asarray(gain))
    return (y + y.like(np.asarray(terms[""])) if "" in terms else y).value


class UnitLength(NamedTuple):
    """x * Rsqrt(Sum(x * x, axes) + epsilon)"""

    x: SSAValue
    axes: list[int]
    epsilon: float
    ops: list[Operation]
    """From the square to the last product. Nothing else uses the results between them."""


def unit_length_at(op: Operation) -> UnitLength | None:
    if not isinstance(op, tf.MulOp):
        return None
    x, root = (op.y, op.x.owner) if isinstance(op.x.owner, tf.RsqrtOp) else (op.x, op.y.owner)
    if not isinstance(root, tf.RsqrtOp) or not (guarded := _plus_epsilon(root.operands[0])):
        return None
    total, addition, shape = guarded[0].owner, root.operands[0].owner, shape_of(x)
    if not isinstance(total, tf.SumOp) or not (axes := _axes_of(total)) or not shape:
        return None
    square = _square_in(total.operands[0])
    if not isinstance(square, tf.MulOp | tf.SquareOp) or square.operands[0] is not x:
        return None
    assert isinstance(addition, Operation)
    inner: list[Operation] = [square, total, addition, root]
    fits = 0 < (shapes.count([shape[axis] for axis in axes]) or 0) <= _MAX_COUNT
    is_closed = all(each.results[0].has_one_use() for each in inner)
    return UnitLength(x, axes, guarded[1], [*inner, op]) if fits and is_closed else None
