"""Element-wise ops. Each has a formula on numbers, which also serves in a reduction's region."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import IntegerType, f32, i32, i64
from xdsl.ir import Operation, Region, SSAValue

from conv_opt.diagnostics import Declined, op_name
from conv_opt.dialects.hlo import chlo
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import element_of, rank_of, scalar_in
from conv_opt.numerics.error_function import erfc
from conv_opt.passes.targets.linalg.builder import LinalgBuilder, Tensor
from conv_opt.passes.targets.linalg.scalars import Number
from conv_opt.rewrite.rules import Rules

_INFINITY = float("inf")

FORMULAS = Rules[Callable[..., Number]]()
"""Each takes the op, and a number for each operand."""


def _by_operator(function: Callable[..., Number], op: Operation, *numbers: Number) -> Number:
    return function(*numbers)


def _by_op(op_class: type[Operation], op: Operation, x: Number, *others: Number) -> Number:
    return x.apply(op_class, *others)


_OPERATORS: dict[type[Operation], Callable[..., Number]] = {
    hlo.AbsOp: Number.__abs__,
    hlo.AddOp: Number.__add__,
    hlo.AndOp: Number.__and__,
    hlo.MaximumOp: Number.maximum,
    hlo.MinimumOp: Number.minimum,
    hlo.MultiplyOp: Number.__mul__,
    hlo.NegateOp: Number.__neg__,
    hlo.NotOp: Number.__invert__,
    hlo.OrOp: Number.__or__,
    hlo.SubtractOp: Number.__sub__,
    hlo.XorOp: Number.__xor__,
}
_FUNCTIONS: dict[type[Operation], type[Operation]] = {
    hlo.Atan2Op: math.Atan2Op,
    hlo.CbrtOp: math.CbrtOp,
    hlo.CeilOp: math.CeilOp,
    hlo.CosineOp: math.CosOp,
    hlo.CountLeadingZerosOp: math.CountLeadingZerosOp,
    hlo.ExponentialMinusOneOp: math.ExpM1Op,
    hlo.ExponentialOp: math.ExpOp,
    hlo.FloorOp: math.FloorOp,
    hlo.LogOp: math.LogOp,
    hlo.LogPlusOneOp: math.Log1pOp,
    hlo.PopcntOp: math.CtPopOp,
    hlo.RoundNearestAfzOp: math.RoundOp,
    hlo.RoundNearestEvenOp: math.RoundEvenOp,
    hlo.RsqrtOp: math.RsqrtOp,
    hlo.SineOp: math.SinOp,
    hlo.SqrtOp: math.SqrtOp,
    hlo.TanOp: math.TanOp,
    hlo.TanhOp: math.TanhOp,
    chlo.AcosOp: math.AcosOp,
    chlo.AcoshOp: math.AcoshOp,
    chlo.AsinOp: math.AsinOp,
    chlo.AsinhOp: math.AsinhOp,
    chlo.AtanOp: math.AtanOp,
    chlo.AtanhOp: math.AtanhOp,
    chlo.CoshOp: math.CoshOp,
    chlo.ErfOp: math.ErfOp,
    chlo.SinhOp: math.SinhOp,
    chlo.TanOp: math.TanOp,
}
FORMULAS.add({key: partial(_by_operator, function) for key, function in _OPERATORS.items()})
FORMULAS.add({key: partial(_by_op, op_class) for key, op_class in _FUNCTIONS.items()})


def _widened(x: Number) -> Number:
    """So that a formula of several steps rounds to 16 bits only once."""
    return x.convert(f32) if x.scalar.bits < 32 else x


@FORMULAS.of(chlo.SquareOp)
def square(op: Operation, x: Number) -> Number:
    return x * x


@FORMULAS.of(chlo.ErfcOp)
def complementary_error(op: Operation, x: Number) -> Number:
    return erfc(_widened(x), x.scalar.bits).convert(x.element)


@FORMULAS.of(hlo.SignOp)
def sign(op: Operation, x: Number) -> Number:
    """Zeros and NaN stay as they are."""
    return x.like(-1).where(x < 0, x.like(1).where(x.compare("gt", 0), x))


@FORMULAS.of(hlo.IsFiniteOp)
def is_finite(op: Operation, x: Number) -> Number:
    return abs(x) < _INFINITY


@FORMULAS.of(hlo.LogisticOp)
def logistic(op: Operation, x: Number) -> Number:
    return (1 / (1 + (-_widened(x)).exp())).convert(x.element)


@FORMULAS.of(hlo.ConvertOp)
def convert(op: hlo.ConvertOp, x: Number) -> Number:
    return x.convert(element_of(op.result))


@FORMULAS.of(hlo.BitcastConvertOp)
def bitcast(op: hlo.BitcastConvertOp, x: Number) -> Number:
    if rank_of(op.operand) != rank_of(op.result):
        raise Declined("changes the width of the elements")
    return x.bitcast(element_of(op.result))


@FORMULAS.of(hlo.CompareOp)
def compare(op: hlo.CompareOp, x: Number, y: Number) -> Number:
    if op.compare_type == "TOTALORDER" and x.is_float:
        x, y = _in_total_order(x), _in_total_order(y)
    return x.compare(op.comparison_direction.lower(), y)


def _in_total_order(x: Number) -> Number:
    bits = x.bitcast(IntegerType(x.scalar.bits))
    return (bits ^ (1 << x.scalar.bits - 1) - 1).where(bits < 0, bits)


@FORMULAS.of(hlo.SelectOp)
def select(op: Operation, condition: Number, x: Number, y: Number) -> Number:
    return x.where(condition, y)


@FORMULAS.of(hlo.ClampOp)
def clamp(op: Operation, low: Number, x: Number, high: Number) -> Number:
    return x.maximum(low).minimum(high)


@FORMULAS.of(hlo.ShiftLeftOp, hlo.ShiftRightLogicalOp)
def shift(op: Operation, x: Number, count: Number) -> Number:
    """`arith` leaves the result open once all bits are shifted out."""
    op_class = arith.ShLIOp if isinstance(op, hlo.ShiftLeftOp) else arith.ShRUIOp
    limited = count.apply(arith.MinUIOp, x.scalar.bits - 1)
    return x.apply(op_class, limited).where(limited.compare("eq", count), 0)


@FORMULAS.of(hlo.ShiftRightArithmeticOp)
def shift_with_sign(op: Operation, x: Number, count: Number) -> Number:
    return x.apply(arith.ShRSIOp, count.apply(arith.MinUIOp, x.scalar.bits - 1))


@FORMULAS.of(hlo.DivideOp)
def divide(op: Operation, x: Number, y: Number) -> Number:
    """As in XLA, an integer divided by 0 has all bits set."""
    if x.is_float or y.known not in (None, 0, -1):
        return x / y
    return (x // _safe_divisor(x, y)).where(y.compare("ne", 0), -1)


@FORMULAS.of(hlo.RemainderOp)
def remainder(op: Operation, x: Number, y: Number) -> Number:
    if x.is_float:
        return _float_remainder(_widened(x), _widened(y)).convert(x.element)
    if y.known not in (None, 0, -1):
        return x % y
    return (x % _safe_divisor(x, y)).where(y.compare("ne", 0), x)


def _safe_divisor(x: Number, y: Number) -> Number:
    """1 where the processor would trap."""
    traps = y.compare("eq", 0)
    if x.scalar.kind == "int":
        traps |= x.compare("eq", 1 << x.scalar.bits - 1) & y.compare("eq", -1)
    return y.like(1).where(traps, y)


def _float_remainder(x: Number, y: Number) -> Number:
    """xDSL has no `arith.remf`, and x - trunc(x / y) * y is not exact. This is long division."""
    if x.element != f32:
        raise Declined("needs arith.remf for f64, which xDSL lacks")
    size, divisor = abs(x), abs(y)
    (rest, exponent), (modulus, least) = _unpacked(size), _unpacked(divisor)
    gap, modulus = (exponent - least).maximum(0), modulus.maximum(1)
    for _ in range(7):  # The exponents differ by up to 253, and i64 has room for 39 more bits.
        step = gap.minimum(39)
        rest, gap = (rest << step) % modulus, gap - step
    unit = (least << 23).convert(i32).bitcast(f32)
    result = (rest.convert(i32).convert(f32) * 2.0**-23 * unit).apply(math.CopySignOp, x)
    is_defined = (size < _INFINITY) & divisor.compare("gt", 0)
    return x.where(size < divisor, result).where(is_defined, float("nan"))


def _unpacked(size: Number) -> tuple[Number, Number]:
    """The significand and the biased exponent of an f32 that has no sign."""
    bits = size.bitcast(i32).convert(i64)
    exponent = (bits >> 23).maximum(1)
    return bits - (exponent - 1 << 23), exponent


@FORMULAS.of(hlo.PowerOp)
def power(op: Operation, x: Number, y: Number) -> Number:
    """An integer to a negative power is 0, unless it is 1 or -1."""
    if x.is_float:
        return x.apply(math.PowFOp, y)
    result, factor = x.like(1), x
    for bit in range(x.scalar.bits):
        result = (result * factor).where((y & 1 << bit).compare("ne", 0), result)
        factor *= factor
    return result.where((y >= 0) | x.compare("eq", 1) | x.compare("eq", -1), 0)


def apply_region(region: Region, arguments: Sequence[Number]) -> list[Number]:
    """Writes out a region that combines scalars."""
    numbers: dict[SSAValue, Number] = dict(zip(region.block.args, arguments, strict=True))

    def number_for(value: SSAValue) -> Number:
        if value in numbers:
            return numbers[value]
        if (elements := constant_of(value)) is None or elements.shape:
            raise Declined("has a region that reads more than its arguments and scalar constants")
        return arguments[0].build.number(elements.values()[0], element_of(value))

    *ops, terminator = region.block.ops
    for op in ops:
        scalar = scalar_in(op.results[0]) if op.results else None
        if isinstance(op, hlo.ConstantOp) and scalar and scalar.kind != "complex":
            continue
        if not FORMULAS[type(op)] or not scalar or scalar.kind == "complex":
            raise Declined(f"has {op_name(op)} in its region")
        numbers[op.results[0]] = FORMULAS[type(op)][0](op, *map(number_for, op.operands))
    return list(map(number_for, terminator.operands))


RULES = Rules[Callable[..., Any]]()


@RULES.of(*FORMULAS)
def elementwise(build: LinalgBuilder, op: Operation, *operands: Tensor) -> Tensor:
    """add(x, broadcast(b))    =>    linalg.generic ins(x, b) {arith.addf}"""
    formula, element = partial(FORMULAS[type(op)][0], op), element_of(op.results[0])
    rank = max(x.rank for x in operands)
    whole = sorted((x for x in operands if x.rank == rank), key=lambda x: x.source is not None)
    sizes = zip(*(x.dims for x in whole), strict=True)
    dims = [min(each, key=lambda size: isinstance(size, Number)) for each in sizes]
    if isinstance(op, hlo.ConvertOp) and operands[0].element == element:
        return operands[0]
    if len(whole) == len(operands) and all(x.items for x in operands):
        return build.from_items(list(map(formula, *map(build.items, operands))), dims)
    if all(isinstance(x.source, Number) for x in operands):
        return build.fill(formula(*map(build.extract, operands)), dims)
    inputs = [x if x.rank == rank else build.extract(x) for x in operands]
    return build.map(formula, inputs, dims, element)


@RULES.of(hlo.BatchNormInferenceOp)
def batch_norm(
    build: LinalgBuilder, op: hlo.BatchNormInferenceOp, x: Tensor, *vectors: Tensor
) -> Tensor:
    def normalize(*numbers: Number) -> Number:
        value, scale, offset, mean, variance = map(_widened, numbers)
        deviation = (variance + op.epsilon).apply(math.SqrtOp)
        return ((value - mean) / deviation * scale + offset).convert(x.element)

    inputs = [x, *(vector.at([op.feature_index]) for vector in vectors)]
    return build.map(normalize, inputs, x.dims, x.element)
