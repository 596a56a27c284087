"""Finds the int8 tensor and the zero point behind an operand that was widened for a product."""

from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects.builtin import i8, i32
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.scalars import scalar_of
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.rewrite.builder import Builder

LOWEST, HIGHEST = -128, 127
_MAX_STEPS = 8
"""The quantizer writes at most four ops between an int8 tensor and its product."""
_MAX_WEIGHTS = 1 << 48
"""A splat can have more, but their sum might not fit 64 bits."""


class Widened(NamedTuple):
    """A value that is meant to be `source - zero_point`, in another type."""

    source: SSAValue
    zero_point: int
    steps: list[tuple[Attribute, int]]
    """The element type of each value on the way, and what is subtracted after it."""

    def check_exact(self, low: int, high: int) -> None:
        """Raises Declined if a source between these bounds can wrap or round on the way."""
        for element, later in self.steps:
            earlier = self.zero_point - later
            if not holds(element, low - earlier, high - earlier):
                raise Declined("a cast or a subtraction before it can wrap around or round")


class Weights(NamedTuple):
    """Constant int8 values, less their zero point."""

    elements: Elements
    source: SSAValue

    def value(self, build: Builder, shape: tuple[int, ...]) -> SSAValue:
        """The constant that they came from, where that still fits."""
        elements = self.elements.reshaped(shape)
        fits = self.source.type == elements.type and constant_of(self.source) == elements
        return self.source if fits else build.constant(elements)


def int8_input(value: SSAValue) -> Widened:
    if (input := _trace(value, until=lambda value: element_of(value) == i8)) is None:
        raise Declined("its input is not int8 less one constant zero point")
    input.check_exact(LOWEST, HIGHEST)
    return input


def int8_weights(value: SSAValue) -> Weights:
    """Their cast may have been folded already."""
    traced = _trace(value, until=lambda value: constant_of(value) is not None)
    if traced is None or not (elements := constant_of(traced.source)):
        raise Declined("its filter is not a constant less one constant zero point")
    if not 0 < elements.count <= _MAX_WEIGHTS:
        raise Declined("its filter is empty or too large")
    stored = stored_values(elements)
    if elements.scalar.kind == "complex" or not np.isfinite(stored).all() or (stored % 1).any():
        raise Declined("its filter is not made of integers")
    low, high = int(stored.min()), int(stored.max())
    traced.check_exact(low, high)
    if not (holds(i32, low, high) and holds(i8, low - traced.zero_point, high - traced.zero_point)):
        raise Declined("its filter, less its zero point, does not fit int8")
    if element_of(traced.source) != i8 or traced.zero_point:
        shifted = Elements.from_array(stored.astype(np.int64) - traced.zero_point, i8)
        elements = shifted.reshaped(elements.shape)
    return Weights(elements, traced.source)


def stored_values(elements: Elements) -> Array:
    """A splat has just one."""
    return (elements.reshaped((1,)) if elements.is_splat else elements).array()


def _trace(value: SSAValue, until: Callable[[SSAValue], bool]) -> Widened | None:
    """Follows casts and zero points back to the first value that satisfies `until`."""
    zero_point, steps = 0, list[tuple[Attribute, int]]()
    while not until(value):
        steps.append((element_of(value), zero_point))
        op = value.owner
        if len(steps) > _MAX_STEPS or not isinstance(op, Operation):
            return None
        if isinstance(op, tf.SubOp) and (amount := _uniform(op.y, op.x)) is not None:
            zero_point += amount
        elif not isinstance(op, tf.CastOp | tf.IdentityOp):
            return None
        value = op.operands[0]
    return Widened(value, zero_point, steps)


def _uniform(value: SSAValue, other: SSAValue) -> int | None:
    """The one integer that fills `value`, if broadcasting against it leaves `other` as it is."""
    shape = shape_of(value)
    if not shapes.is_static(shape) or shapes.broadcast(shape_of(other), shape) != shape_of(other):
        return None
    if shape and shape_of(other) is None:
        return None
    if elements := constant_of(value):
        number = elements.splat_value()
        return int(number) if isinstance(number, int | float) and number % 1 == 0 else None
    numbers = set(static_ints(value) or ())
    return numbers.pop() if len(numbers) == 1 else None


def holds(element: Attribute, low: int, high: int) -> bool:
    """Whether the type has every integer from `low` to `high`."""
    if (scalar := scalar_of(element)) is None:
        return False
    if scalar.kind == "float":
        return max(-low, high) <= 1 << scalar.precision
    lowest = -(1 << scalar.bits - 1) if scalar.kind == "int" else 0
    return scalar.is_integer and lowest <= low and high < lowest + (1 << scalar.bits)
