"""-tf-legalize-hlo"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as changed
from typing import Any, cast

from xdsl.dialects import arith, builtin
from xdsl.dialects.builtin import i32, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined, op_name
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import base, convolution, movement
from conv_opt.ir import shapes
from conv_opt.ir.dense import DenseAttr, Elements, as_stock
from conv_opt.ir.effects import is_dead
from conv_opt.ir.geometry import Convolution, Window, dilated
from conv_opt.ir.layout import NHWC, Permutation, is_identity
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.tensors import element_of, is_float, shape_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.conversion.backprop.padded_convolution import (
    convolve,
    crop,
    regroup,
    window_properties,
)
from conv_opt.passes.conversion.backprop.phases import split_into_phases
from conv_opt.passes.conversion.backprop.to_conv import fold_filters
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, replace, retype
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_ELEMENTS = (builtin.f16, builtin.bf16, builtin.f32, builtin.f64, i32)
"""What Conv2D takes."""


@dataclass(frozen=True)
class LegalizeHlo(FunctionPass):
    """Raise 2-D mhlo and stablehlo convolutions to Conv2D, depthwise or Conv2DBackpropInput."""

    name = "tf-legalize-hlo"

    def apply_to_function(self, function: FuncOp) -> None:
        original = set(ops_of(function))
        apply_patterns(function, RaiseConvolution())
        apply_patterns(function, RaiseCompanion(), reverse=True)
        fold_filters([op for op in ops_of(function) if op not in original])


class RaiseConvolution(Pattern):
    """convolution(x, w)  =>  Transpose(Conv2D(Transpose(x), Transpose(w))), in NHWC"""

    ROOT = convolution.Convolution
    DIALECT = "tf"

    def rewrite(self, op: convolution.Convolution, build: Builder) -> SSAValue:
        _check(op)
        numbers = op.dimension_numbers
        image = _transpose(build, op.lhs, numbers.input.to_channels_last)
        value = (_forward if max(op.general.lhs_dilation) == 1 else _transposed)(build, op, image)
        return retype(_transpose(build, value, NHWC.permutation_to(numbers.output)), op.result.type)


def _check(op: convolution.Convolution) -> None:
    if op.dimension_numbers.input.rank != 4:
        raise Declined("is not a 2-D convolution")
    input, kernel = (shapes.ranked(shape_of(value), 4) for value in op.operands)
    if op.batch_group_count != 1:
        raise Declined("has batch groups")
    elements = {element_of(value) for value in (*op.operands, op.result)}
    if len(elements) > 1 or elements.pop() not in _ELEMENTS:
        raise Declined("has element types that tf.Conv2D does not take")
    if not shapes.is_static(kernel):
        raise Declined("has a filter with a dynamic size")
    if 0 in (*input, *kernel, *op.general.result_shape(input, kernel)):
        raise Declined("has an empty operand or result")


def _window(op: convolution.Convolution) -> Window:
    return op.general.window(shapes.ranked(shape_of(op.rhs), 4))


def _forward(build: Builder, op: convolution.Convolution, image: SSAValue) -> SSAValue:
    kernel, groups = op.dimension_numbers.kernel, op.feature_group_count
    filter = _filter(build, op, (*kernel.spatial, kernel.channel, kernel.batch), ())
    *sizes, inputs, outputs = shape = cast(tuple[int, ...], shape_of(filter))
    window = _window(op)
    # TensorFlow takes a single channel for depthwise too. Its kernel for that has limits.
    plain_window = len(set(window.strides)) == 1 and max(window.dilations) == 1
    depthwise = inputs == 1 and is_float(image) and (groups > 1 or plain_window)
    if depthwise and groups > 1:
        shape = (*sizes, groups, outputs // groups)
        filter = build(tf.ReshapeOp, filter, _arith_constant(build, shape))
    conv = Convolution(NHWC, window, shapes.ranked(shape_of(image), 4), shape, depthwise)
    return convolve(build, conv, image, filter)


def _transposed(build: Builder, op: convolution.Convolution, gradient: SSAValue) -> SSAValue:
    """convolution(g, w), lhs_dilate = s  =>  Conv2DBackpropInput(sizes, ReverseV2(w), g)"""
    kernel, groups = op.dimension_numbers.kernel, op.feature_group_count
    window = _window(op)
    filter = _filter(build, op, (*kernel.spatial, kernel.batch, kernel.channel), kernel.spatial)
    *sizes, inputs, outputs = cast(tuple[int, ...], shape_of(filter))
    if groups > 1:
        split, merged = (groups, inputs // groups, outputs), (inputs // groups, groups * outputs)
        filter = regroup(build, filter, (*sizes, *split), (0, 1, 3, 2, 4), (*sizes, *merged))
    conv = _forward_geometry(op, gradient, filter, inputs)
    if stated := _as_tensorflow_states_it(conv):
        input_sizes = _input_sizes(build, conv, gradient)
        settings = window_properties(stated)
        value = build(tf.Conv2DBackpropInputOp, input_sizes, filter, gradient, **settings)
    else:
        value = split_into_phases(build, conv, filter, gradient)
    return crop(build, value, NHWC, ((0, 0), (0, 0)), window.strides)


def _forward_geometry(
    op: convolution.Convolution, gradient: SSAValue, filter: SSAValue, channels: int
) -> Convolution:
    """The convolution whose input gradient `op` computes, were its window's strides 1."""
    window = _window(op)
    batch, *available, _ = shapes.ranked(shape_of(gradient), 4)
    if not shapes.is_static(available):
        raise Declined("is a transposed convolution with a dynamic height or width")
    extents = map(dilated, cast(tuple[int, ...], window.sizes), window.dilations)
    sizes, pads = list[int](), list[tuple[int, int]]()
    for size, gap, extent, (low, high) in zip(
        available, op.general.lhs_dilation, extents, op.general.pads, strict=True
    ):
        sizes.append(dilated(size, gap) + low + high - extent + 1)
        pads.append((extent - 1 - low, extent - 1 - high))
    window = changed(window, strides=op.general.lhs_dilation, padding=tuple(pads))
    return Convolution(NHWC, window, (batch, *sizes, channels), shapes.ranked(shape_of(filter), 4))


def _as_tensorflow_states_it(conv: Convolution) -> Convolution | None:
    """The same gradient with a padding that Conv2DBackpropInput takes, by name if one fits.

    TensorFlow never raises a convolution that crops to that op, and its suites check this.
    """
    wanted = conv.transposed_pads
    if min(map(min, wanted)) < 0:
        return None
    explicit = tuple((max(before, 0), max(after, 0)) for before, after in conv.pads)
    for padding in ("VALID", "SAME", explicit):
        candidate = changed(conv, window=changed(conv.window, padding=padding))
        with suppress(ShapeError):
            if candidate.transposed_pads == wanted:
                return candidate
    return None


def _input_sizes(build: Builder, conv: Convolution, gradient: SSAValue) -> SSAValue:
    if shapes.is_static(conv.input_shape):
        return build.ints(conv.input_shape)
    batch = tf.strided_slice(build, build(tf.ShapeOp, gradient), [0], [1], [1], shrink_axis_mask=1)
    return build(tf.PackOp, batch, *map(build.scalar, cast(tuple[int, ...], conv.input_shape[1:])))


def _filter(
    build: Builder, op: convolution.Convolution, order: Permutation, flipped: Collection[int]
) -> SSAValue:
    """The kernel as the op reads it, reversed along `flipped` and with its axes put in `order`."""
    filter, axes = op.rhs, set(flipped) ^ set(op.reversed_axes)
    # The reversal that a lowering inserted cancels ours.
    if isinstance(source := filter.owner, movement.Reverse) and source.operand.type == filter.type:
        filter, axes = source.operand, axes ^ set(source.dimensions)
    filter = _transpose(build, filter, order)
    moved = sorted(map(order.index, axes))
    return build(tf.ReverseV2Op, filter, build.ints(moved, i64)) if moved else filter


def _transpose(build: Builder, value: SSAValue, permutation: Permutation) -> SSAValue:
    return value if is_identity(permutation) else build.transpose(value, permutation)


def _arith_constant(build: Builder, values: tuple[int, ...]) -> SSAValue:
    """TensorFlow writes a depthwise filter's shape this way, and its suites expect that."""
    value: Any = as_stock(DenseAttr(Elements.from_values(values, (len(values),), i64)))
    return build.insert(arith.ConstantOp(value)).result


class RaiseCompanion(Pattern):
    """Raises what prepares the operand of a tf op, so that the other passes see through it."""

    ROOT = (base.Constant, movement.Reshape, movement.Reverse, movement.Transpose)
    DIALECT = "tf"

    def rewrite(self, op: Operation, build: Builder) -> None:
        type = op.results[0].type
        if is_dead(op):
            erase(op)
        elif not any(op_name(use.operation).startswith("tf.") for use in op.results[0].uses):
            return
        elif isinstance(op, base.Constant):
            replace(op, [build(tf.ConstOp, value=op.value, type=type)])
        elif isinstance(op, movement.Reverse):
            replace(
                op, [build(tf.ReverseV2Op, op.operand, build.ints(op.dimensions, i64), type=type)]
            )
        elif isinstance(op, movement.Transpose):
            replace(op, [retype(build.transpose(op.operand, op.permutation), type)])
        else:
            replace(op, [build.reshape(op.operands[0], movement.static_result(cast(Any, op)))])
