"""Math functions and conversions, for the arguments on which IREE's own are wrong."""

from collections.abc import Callable
from functools import cache
from math import pi

from xdsl.dialects.builtin import f32, i32, i64
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import constant_of
from conv_opt.ir.tensors import element_of, scalar_in, with_element
from conv_opt.lazy import Array, np
from conv_opt.passes.targets.iree.layer import IreeBuilder
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern

_NAN, _INFINITY = float("nan"), float("inf")
_MAX_FACTORS = 16
_TURNS_PER_RADIAN = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410
"""2 ** 192 / (2 * pi)"""
_QUARTER_TURN = 1 << 62
"""Angles are i64, in which a full turn wraps around to 0."""


def _bits(x: Tensor) -> Tensor:
    return x.apply(hlo.BitcastConvertOp, type=with_element(x.value, i32))


def _with_sign_of(size: Tensor, x: Tensor) -> Tensor:
    return (-size).where(_bits(x) < 0, size)


def _is_integer(x: Tensor) -> Tensor:
    """LLVM would turn floor(x) == x into a call of truncf, which IREE lacks on a generic CPU."""
    return (x - x.floor()).equal(0) | (abs(x) > 1 << 23)


def _power(x: Tensor, y: Tensor) -> Tensor:
    """IREE takes exp(y * log(x)), which is NaN for a negative x, for 0 ** 0 and for 1 ** inf."""
    if (exponent := _small_integer(y.value)) is not None:
        return _product(x if exponent >= 0 else 1 / x, abs(exponent))
    is_one = y.equal(0) | abs(x).equal(1) & (abs(y) > 1 << 24)
    size = x.like(1).where(is_one | x.equal(1), abs(x).apply(hlo.PowerOp, y))
    is_odd = _is_integer(y) & _is_integer(y * 0.5).apply(hlo.NotOp)
    is_real = _is_integer(y) | (x >= 0) | x.equal(-_INFINITY)
    return _with_sign_of(size, x).where(is_odd, size).where(is_real, _NAN)


def _small_integer(value: SSAValue) -> int | None:
    while isinstance(value.owner, hlo.BroadcastInDimOp | hlo.DynamicBroadcastInDimOp):
        value = value.owner.operands[0]
    if (known := constant_of(value)) is None or not known.count or not known.is_splat:
        return None
    number = float(known.array().flat[0])
    return int(number) if number.is_integer() and abs(number) <= _MAX_FACTORS else None


def _product(x: Tensor, count: int) -> Tensor:
    if count < 2:
        return x if count else x.full(1)
    root = _product(x, count // 2)
    return root * root * x if count % 2 else root * root


@cache
def _unit_angles() -> Array:
    """For each exponent of f32, the angle that the last bit of the significand stands for."""
    angles = [(_TURNS_PER_RADIAN << exponent >> 150 + 192 - 64) % 2**64 for exponent in range(256)]
    return np.array(angles, np.uint64).view(np.int64)


def _angle(x: Tensor) -> Tensor:
    """Of abs(x) radians. IREE subtracts the full turns in f32, and is far off for a large x."""
    build, bits = x.build, _bits(abs(x))
    exponent = bits.apply(hlo.ShiftRightLogicalOp, 23)
    unit = x.of(build.take(build.array(_unit_angles(), i64), exponent.value, 0))
    return (bits & (1 << 23) - 1 | 1 << 23).convert(i64) * unit


def _sine_of_angle(angle: Tensor) -> Tensor:
    """By symmetry from the first quadrant, where IREE is accurate."""
    within_half = angle & 2 * _QUARTER_TURN - 1
    folded = within_half.minimum(2 * _QUARTER_TURN - 1 - within_half)
    size = (folded.convert(f32) * (pi / 2 / _QUARTER_TURN)).apply(hlo.SineOp)
    return (-size).where(angle < 0, size)


def _sine(x: Tensor) -> Tensor:
    sine = abs(x).apply(hlo.SineOp).where(abs(x) < 1, _sine_of_angle(_angle(x)))
    return _with_sign_of(sine, x).where(x.apply(hlo.IsFiniteOp), _NAN)


def _cosine(x: Tensor) -> Tensor:
    return _sine_of_angle(_angle(x) + _QUARTER_TURN).where(x.apply(hlo.IsFiniteOp), _NAN)


def _tangent(x: Tensor) -> Tensor:
    return _sine(x) / _cosine(x)


def _cube_root(x: Tensor) -> Tensor:
    return x.apply(hlo.CbrtOp).where(x.apply(hlo.IsFiniteOp), x)


def _arc_tangent(y: Tensor, x: Tensor) -> Tensor:
    """By symmetry from the first octant. IREE has NaN at (0, 0), and loses the sign near -pi."""
    low, high = abs(x).minimum(abs(y)), abs(x).maximum(abs(y))
    slope = (low / high).where(low.not_equal(high), low.sign())
    angle = slope.apply(hlo.Atan2Op, 1)
    angle = (pi / 2 - angle).where(abs(y) > abs(x), angle)
    return _with_sign_of((pi - angle).where(_bits(x) < 0, angle), y)


_FORMULAS: dict[type[Operation], Callable[..., Tensor]] = {
    hlo.Atan2Op: _arc_tangent,
    hlo.CbrtOp: _cube_root,
    hlo.CosineOp: _cosine,
    hlo.PowerOp: _power,
    hlo.SineOp: _sine,
    hlo.TanOp: _tangent,
}


class ExtendFunction(Pattern):
    """power(x, 4)    =>    (x * x) * (x * x)
    sine(x)        =>    +-sine(x brought into the first quadrant), and so on
    """

    ROOT = tuple(_FORMULAS)

    def rewrite(self, op: hlo.ElementwiseOp, build: Builder) -> SSAValue | None:
        if not (scalar := scalar_in(op.result)) or scalar.kind != "float" or scalar.bits > 32:
            return None
        sized = IreeBuilder(op)
        operands = (x.convert(f32) for x in sized.tensors(op.operands))
        result = _FORMULAS[type(op)](*operands).convert(element_of(op.result))
        return sized.as_type(result.value, op.result.type)


class SaturateConversion(Pattern):
    """convert(x: f32): i32    =>    the nearest i32, and 0 for NaN

    IREE leaves what the integer cannot hold to the CPU, which makes the lowest one of a huge x.
    """

    ROOT = hlo.ConvertOp

    def rewrite(self, op: hlo.ConvertOp, build: Builder) -> SSAValue | None:
        source, target = scalar_in(op.operands[0]), scalar_in(op.result)
        if not (source and target and source.kind == "float" and target.is_integer):
            return None
        if source.bits > 32:
            return None
        sized = IreeBuilder(op)
        x = Tensor(sized, op.operands[0]).convert(f32)
        low = -(1 << target.bits - 1) if target.kind == "int" else 0
        limit = low + (1 << target.bits)  # Unlike the highest integer, this is exact as a float.
        inside = x.maximum(low).where(x < limit, 0).convert(element_of(op.result))
        result = inside.like(limit - 1).where(x >= limit, inside)
        return sized.as_type(result.value, op.result.type)


class SelectZeroOrOne(Pattern):
    """convert(x: i1): f32    =>    select(x, 1, 0)

    IREE would turn a product with the conversion into a select, in which NaN * 0 is 0.
    """

    ROOT = hlo.ConvertOp

    def rewrite(self, op: hlo.ConvertOp, build: Builder) -> SSAValue | None:
        source, target = scalar_in(op.operands[0]), scalar_in(op.result)
        if not (source and target and source.kind == "bool" and target.kind == "float"):
            return None
        sized = IreeBuilder(op)
        one = Tensor(sized, sized.scalar(1, element_of(op.result)))
        return sized.as_type(one.where(Tensor(sized, op.operands[0]), 0).value, op.result.type)


CORRECTIONS = (ExtendFunction(), SaturateConversion(), SelectZeroOrOne())
