"""-quant-replace-cast-hacks-with-tf-xla-ops

TensorFlow has no int8 convolution, so its quantizer widens both operands first. With the input
x padded by its zero point z, which stands for 0,

    conv(x - z, w) = conv(x, w) - z * sum(w)

where the sum runs over all that one output channel reads. Both sides wrap around alike in i32.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, cast

from xdsl.dialects.builtin import i8, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.tf.xla import XlaConvV2Op, encode_dimension_numbers
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.geometry import Convolution
from conv_opt.ir.scalars import scalar_of
from conv_opt.ir.tensors import element_of, is_float, shape_of, with_element
from conv_opt.lazy import Array, np
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.folding import hoist_constants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, replace_uses
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_LOWEST, _HIGHEST = -128, 127
_MAX_STEPS = 8
"""The quantizer writes at most four ops between an int8 tensor and its convolution."""
_MAX_WEIGHTS = 1 << 48
"""A splat can have more, but their sum might not fit 64 bits."""


@dataclass(frozen=True)
class ReplaceCastHacks(FunctionPass):
    """Rewrite int8 convolutions that are spelled with casts and zero points into tf.XlaConvV2."""

    name = "quant-replace-cast-hacks-with-tf-xla-ops"

    def apply_to_function(self, function: FuncOp) -> None:
        if apply_patterns(function, UseIntegerConvolution()):
            hoist_constants(function)


class UseIntegerConvolution(Pattern):
    """Conv2D(Cast(x) - z, Cast(w))  =>  XlaConvV2(PadV2(x, z), w) - z * sum(w)"""

    ROOT = (tf.Conv2DOp, tf.DepthwiseConv2dNativeOp)

    def rewrite(self, op: tf.ForwardConvolutionOp, build: Builder) -> None:
        conv, input = op.geometry, _trace(op.input, until=lambda value: element_of(value) == i8)
        if input is None:
            raise Declined("its input is not int8 less one constant zero point")
        input.check_exact(_LOWEST, _HIGHEST)
        if conv.groups is None or not shapes.is_static(conv.filter_shape):
            raise Declined("its channels or its filter's sizes are dynamic")
        shapes.merge(shape_of(input.source), conv.input_shape)
        weights, results = _int8_filter(op.filter, conv.filter_shape), _integer_results(op)
        if is_float(op.result):
            reach = max(abs(_LOWEST - input.zero_point), abs(_HIGHEST - input.zero_point))
            largest = reach * int(_channel_sums(conv, weights, np.abs).max())
            if not all(_holds(type, -largest, largest) for type in (element_of(op.result), i32)):
                raise Declined("its float sums can round or exceed i32, unlike sums of integers")
        if input.zero_point and _is_padded(conv) and not _LOWEST <= input.zero_point <= _HIGHEST:
            raise Declined("its zero point is not an int8 value, so it cannot pad")

        total = _integer_convolution(build, conv, input, weights, with_element(op.result, i32))
        for result in results:
            replace_uses(result, build.as_type(total, result.type))
        erase_if_dead([*results, total])


def _integer_convolution(
    build: Builder, conv: Convolution, input: "_Widened", weights: Elements, type: Attribute
) -> SSAValue:
    x, pads, layout = input.source, conv.pads, conv.layout
    if input.zero_point and _is_padded(conv):
        amounts = build.ints(sum(layout.arrange((0, 0), pads, (0, 0)), ()), shape=(4, 2))
        x, pads = build(tf.PadV2Op, x, amounts, build.scalar(input.zero_point, i8)), ((0, 0),) * 2
    total = build(
        XlaConvV2Op,
        x,
        build.constant(weights.reshaped(cast(tuple[int, ...], conv.grouped_filter_shape))),
        build.ints(conv.window.strides),
        build.ints(sum(pads, ()), shape=(2, 2)),
        build.ints((1, 1)),
        build.ints(conv.window.dilations),
        build.scalar(cast(int, conv.groups)),
        type=type,
        dimension_numbers=encode_dimension_numbers(layout),
        precision_config="",
    )
    if not input.zero_point:
        return total
    term = Elements.from_array(input.zero_point * _channel_sums(conv, weights), i32)
    along_channels = layout.arrange(1, (1, 1), cast(int, conv.output_channels))
    return build(tf.SubOp, total, build.constant(term.reshaped(along_channels)), type=type)


def _is_padded(conv: Convolution) -> bool:
    return any(map(any, conv.pads))


def _integer_results(op: tf.ForwardConvolutionOp) -> list[SSAValue]:
    """The op's result or, where it computes in floats, the casts that make that i32 again."""
    if element_of(op.result) == i32:
        return [op.result]
    users = [use.operation for use in op.result.uses]
    casts = [user.result for user in users if isinstance(user, tf.CastOp)]
    if not is_float(op.result) or not users or [*map(element_of, casts)] != [i32] * len(users):
        raise Declined("its result is not i32, nor used only by casts to i32")
    return list(casts)


def _int8_filter(filter: SSAValue, shape: tuple[int, ...]) -> Elements:
    """The filter's values, less its zero point. Its cast may have been folded already."""
    traced = _trace(filter, until=lambda value: constant_of(value) is not None)
    if traced is None or not (elements := constant_of(traced.source)):
        raise Declined("its filter is not a constant less one constant zero point")
    shapes.merge(elements.shape, shape)
    if elements.count > _MAX_WEIGHTS:
        raise Declined("its filter is too large")
    stored = _stored(elements)
    if elements.scalar.kind == "complex" or not np.isfinite(stored).all() or (stored % 1).any():
        raise Declined("its filter is not made of integers")
    low, high = int(stored.min()), int(stored.max())
    traced.check_exact(low, high)
    if not (
        _holds(i32, low, high) and _holds(i8, low - traced.zero_point, high - traced.zero_point)
    ):
        raise Declined("its filter, less its zero point, does not fit int8")
    if element_of(traced.source) == i8 and not traced.zero_point:
        return elements
    shifted = Elements.from_array(stored.astype(np.int64) - traced.zero_point, i8)
    return shifted.reshaped(elements.shape)


def _stored(elements: Elements) -> Array:
    return (elements.reshaped((1,)) if elements.is_splat else elements).array()


def _channel_sums(
    conv: Convolution, weights: Elements, of: Callable[[Array], Array] = lambda w: w
) -> Array:
    """The sum of the weights of each output channel. A splat has one sum for all."""
    channels, values = cast(int, conv.output_channels), of(_stored(weights).astype(np.int64))
    if weights.is_splat:
        return values * (weights.count // channels)
    return values.reshape(-1, channels).sum(axis=0)


class _Widened(NamedTuple):
    """A value that is meant to be `source - zero_point`, in another type."""

    source: SSAValue
    zero_point: int
    steps: list[tuple[Attribute, int]]
    """The element type of each value on the way, and what is subtracted after it."""

    def check_exact(self, low: int, high: int) -> None:
        """Raises Declined if a source between these bounds can wrap or round on the way."""
        for element, later in self.steps:
            earlier = self.zero_point - later
            if not _holds(element, low - earlier, high - earlier):
                raise Declined("a cast or a subtraction before it can wrap around or round")


def _trace(value: SSAValue, until: Callable[[SSAValue], bool]) -> _Widened | None:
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
    return _Widened(value, zero_point, steps)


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


def _holds(element: Attribute, low: int, high: int) -> bool:
    """Whether the type has every integer from `low` to `high`."""
    if (scalar := scalar_of(element)) is None:
        return False
    if scalar.kind == "float":
        return max(-low, high) <= 1 << scalar.precision
    lowest = -(1 << scalar.bits - 1) if scalar.kind == "int" else 0
    return scalar.is_integer and lowest <= low and high < lowest + (1 << scalar.bits)
