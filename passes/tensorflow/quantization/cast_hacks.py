"""-quant-replace-cast-hacks-with-tf-xla-ops

TensorFlow has no int8 convolution, so its quantizer widens both operands first. With the input
x padded by its zero point z, which stands for 0,

    conv(x - z, w) = conv(x, w) - z * sum(w)

where the sum runs over all that one output channel reads. Both sides wrap around alike in i32.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import i8, i32, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.tf.protos import encode_layouts
from conv_opt.ir import shapes
from conv_opt.ir.dense import Elements
from conv_opt.ir.geometry import Convolution, Pads, same_padding
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import element_of, is_float, shape_of, with_element, with_shape
from conv_opt.lazy import Array, np
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.folding import hoist_constants
from conv_opt.passes.tensorflow.quantization.integer_products import UseIntegerProduct
from conv_opt.passes.tensorflow.quantization.widening import (
    HIGHEST,
    LOWEST,
    Weights,
    Widened,
    holds,
    int8_input,
    int8_weights,
    stored_values,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_if_dead, replace_uses, retype
from conv_opt.rewrite.pattern import Pattern, apply_patterns


@dataclass(frozen=True)
class ReplaceCastHacks(FunctionPass):
    """Rewrite int8 products that are spelled with casts into tf.XlaConvV2 and tf.XlaDotV2."""

    name = "quant-replace-cast-hacks-with-tf-xla-ops"

    def apply_to_function(self, function: FuncOp) -> None:
        if apply_patterns(function, UseIntegerConvolution(), UseIntegerProduct()):
            hoist_constants(function)


class UseIntegerConvolution(Pattern):
    """Conv2D(Cast(x) - z, Cast(w))  =>  XlaConvV2(PadV2(x, z), w) - z * sum(w)"""

    ROOT = tf.ForwardConvolutionOp

    def rewrite(self, op: tf.ForwardConvolutionOp, build: Builder) -> None:
        conv, input = op.geometry, int8_input(op.input)
        if conv.groups is None or not shapes.is_static(conv.filter_shape):
            raise Declined("its channels or its filter's sizes are dynamic")
        shapes.merge(shape_of(input.source), conv.input_shape)
        weights, results = int8_weights(op.filter), _integer_results(op)
        shapes.merge(weights.elements.shape, conv.filter_shape)
        if is_float(op.result):
            reach = max(abs(LOWEST - input.zero_point), abs(HIGHEST - input.zero_point))
            largest = reach * int(_channel_sums(conv, weights.elements, np.abs).max())
            if not all(holds(type, -largest, largest) for type in (element_of(op.result), i32)):
                raise Declined("its float sums can round or exceed i32, unlike sums of integers")

        total = _integer_convolution(build, conv, input, weights, with_element(op.result, i32))
        for result in results:
            replace_uses(result, build.as_type(total, result.type))
        erase_if_dead([*results, total])


def _integer_convolution(
    build: Builder, conv: Convolution, input: Widened, weights: Weights, type: Attribute
) -> SSAValue:
    x, pads = _padded(build, conv, input)
    total = build(
        tf.XlaConvV2Op,
        x,
        weights.value(build, cast(tuple[int, ...], conv.grouped_filter_shape)),
        build.ints(conv.window.strides),
        build.ints(sum(pads, ()), shape=(len(pads), 2)),
        build.ints([1] * len(pads)),
        build.ints(conv.window.dilations),
        build.scalar(cast(int, conv.groups)),
        type=type,
        dimension_numbers=encode_layouts(conv.layout),
        precision_config="",
    )
    if not input.zero_point:
        return total
    term = Elements.from_array(input.zero_point * _channel_sums(conv, weights.elements), i32)
    along_channels = conv.layout.arrange(1, [1] * len(pads), cast(int, conv.output_channels))
    return build(tf.SubOp, total, build.constant(term.reshaped(along_channels)), type=type)


def _padded(build: Builder, conv: Convolution, input: Widened) -> tuple[SSAValue, Pads]:
    """The input, and the padding that is left to the convolution, which pads with 0."""
    layout, x = conv.layout, input.source
    try:
        pads = conv.pads
    except ShapeError:
        amounts = _pads_at_run_time(build, conv, x)
    else:
        if not input.zero_point or not any(map(any, pads)):
            return x, pads
        amounts = build.ints(sum(layout.arrange((0, 0), pads, (0, 0)), ()), shape=(layout.rank, 2))
    if not LOWEST <= input.zero_point <= HIGHEST:
        raise Declined("its zero point is not an int8 value, so it cannot pad")
    padded = tf.PadV2Op(x, amounts, build.scalar(input.zero_point, i8))
    channels = layout.arrange(None, [None] * len(layout.spatial), conv.input_channels)
    shape = shapes.merge(shape_of(padded.result), channels)
    x = retype(build.insert(padded).result, with_shape(x, shape))
    return x, ((0, 0),) * len(layout.spatial)


def _pads_at_run_time(build: Builder, conv: Convolution, x: SSAValue) -> SSAValue:
    """SAME padding, as PadV2 takes it."""
    layout, window, shape = conv.layout, conv.window, build(tf.ShapeOp, x)
    none, one = build.ints([0]), build.ints([1], i64)
    spatial: list[tuple[SSAValue, ...]] = []
    for index, axis in enumerate(layout.spatial):
        masks = dict.fromkeys(("begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask"), 0)
        bounds = (build.ints([bound]) for bound in (axis, axis + 1, 1))
        size = FormulaBuilder.beside(build).tensor(
            build(tf.StridedSliceOp, shape, *bounds, **masks, shrink_axis_mask=1)
        )
        pads = same_padding(size, window.extent(index), window.strides[index], Tensor.maximum)
        spatial.append(tuple(build(tf.ReshapeOp, pad.value, one) for pad in pads))
    amounts = sum(layout.arrange((none, none), spatial, (none, none)), ())
    flat = build(tf.ConcatOp, build.scalar(0), *amounts)
    return build(tf.ReshapeOp, flat, build.ints((layout.rank, 2), i64))


def _integer_results(op: tf.ForwardConvolutionOp) -> list[SSAValue]:
    """The op's result or, where it computes in floats, the casts that make that i32 again."""
    if element_of(op.result) == i32:
        return [op.result]
    users = [use.operation for use in op.result.uses]
    casts = [user.result for user in users if isinstance(user, tf.CastOp)]
    if not is_float(op.result) or not users or [*map(element_of, casts)] != [i32] * len(users):
        raise Declined("its result is not i32, nor used only by casts to i32")
    return list(casts)


def _channel_sums(
    conv: Convolution, weights: Elements, of: Callable[[Array], Array] = lambda w: w
) -> Array:
    """The sum of the weights of each output channel. A splat has one sum for all."""
    channels, values = cast(int, conv.output_channels), of(stored_values(weights).astype(np.int64))
    if weights.is_splat:
        return values * (weights.count // channels)
    return values.reshape(-1, channels).sum(axis=0)
