"""An HLO convolution as tf ops with their channels last, in the form that TensorFlow gives it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from xdsl.dialects import arith, builtin
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import convolution
from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers
from conv_opt.dialects.hlo.general_convolution import GeneralConvolution
from conv_opt.ir import shapes
from conv_opt.ir.dense import DenseAttr, Elements, as_stock
from conv_opt.ir.geometry import Convolution, Padding, Window
from conv_opt.ir.layout import Layout, Permutation, is_identity
from conv_opt.ir.shapes import ShapeError, Sizes
from conv_opt.ir.tensors import element_of, is_float, shape_of, with_shape
from conv_opt.passes.backprop.hlo_phases import checked_shapes, forward_geometry, unreversed
from conv_opt.passes.backprop.padded_convolution import convolve, crop, regroup, window_properties
from conv_opt.passes.backprop.phases import split_into_phases
from conv_opt.passes.backprop.tf_phases import TFWriter
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype
from conv_opt.rewrite.pattern import Pattern

_FLOATS = (builtin.f16, builtin.bf16, builtin.f32, builtin.f64)
_MAX_SEPARATE_CHANNELS = 64
"""A depthwise transposed convolution with more channels stays one op."""


class RaiseConvolution(Pattern):
    """convolution(x, w)  =>  Transpose(Conv2D(Transpose(x), Transpose(w))), in NHWC"""

    ROOT = convolution.Convolution
    DIALECT = "tf"

    def rewrite(self, op: convolution.Convolution, build: Builder) -> SSAValue:
        _check(op)
        kernel, flipped = unreversed(op.rhs, op.reversed_axes)
        raising = _Raising(build, op.general, op.lhs, kernel, flipped)
        if op.dimension_numbers.input.rank == 3:
            return retype(raising.as_two_dimensional(), op.result.type)
        value = raising.channel_by_channel() if raising.separates_channels else raising.unsplit()
        return retype(value, op.result.type)


def raise_convolution(op: convolution.Convolution, build: Builder) -> SSAValue:
    """With as few ops as there can be, where `RaiseConvolution` prints what TensorFlow does."""
    _check(op, any_length=True)
    kernel, flipped = unreversed(op.rhs, op.reversed_axes)
    general = op.general
    if general.numbers.input.rank > 3:
        return _Raising(build, general, op.lhs, kernel, flipped, tf_constants=True).unsplit()
    # Each tensor gets a height of 1, right before its one spatial axis.
    places = [layout.spatial[0] for layout in general.numbers]
    general = replace(
        general,
        numbers=DimensionNumbers(*map(_with_height, general.numbers)),
        strides=(1, *general.strides),
        pads=((0, 0), *general.pads),
        lhs_dilation=(1, *general.lhs_dilation),
        rhs_dilation=(1, *general.rhs_dilation),
    )
    lhs, rhs = (
        build(tf.ExpandDimsOp, value, build.scalar(place))
        for value, place in zip((op.lhs, kernel), places, strict=False)
    )
    flipped = {axis + (axis >= places[1]) for axis in flipped}
    image = _Raising(build, general, lhs, rhs, flipped, tf_constants=True).unsplit()
    return build(tf.SqueezeOp, image, squeeze_dims=[places[2]])


def _with_height(layout: Layout) -> Layout:
    (place,) = layout.spatial
    batch, channel = (axis + (axis > place) for axis in (layout.batch, layout.channel))
    return Layout(batch, channel, (place, place + 1))


def _check(op: convolution.Convolution, any_length: bool = False) -> None:
    layout = op.dimension_numbers.input
    if layout.rank not in (3, 4, 5):
        raise Declined("is not a 1-D, 2-D or 3-D convolution")
    input, _ = checked_shapes(op)
    name, taken = ("Conv3D", _FLOATS) if layout.rank == 5 else ("Conv2D", (*_FLOATS, i32))
    elements = {element_of(value) for value in (*op.operands, op.result)}
    if len(elements) > 1 or elements.pop() not in taken:
        raise Declined(f"has element types that tf.{name} does not take")
    fixed = any_length or shapes.is_static(shapes.replaced(input, layout.batch))
    if layout.rank == 3 and not fixed:
        raise Declined("is a 1-D convolution with a dynamic size other than the batch")
    if max(op.general.lhs_dilation) > 1 and not shapes.is_static(layout.spatial_of(input)):
        raise Declined("is a transposed convolution with a dynamic height or width")


@dataclass(frozen=True)
class _Raising:
    build: Builder
    general: GeneralConvolution
    lhs: SSAValue
    rhs: SSAValue
    flipped: Collection[int]
    """The axes of `rhs` that are read backwards."""
    tf_constants: bool = False

    @property
    def layout(self) -> Layout:
        return Layout.named("NHWC", self.general.numbers.input.rank)

    def _shape(self, value: SSAValue) -> Sizes:
        """A 1-D operand counts with the axis that it will get."""
        rank, shape = self.layout.rank, shape_of(value)
        return (*shape, 1) if shape and len(shape) < rank else shapes.ranked(shape, rank)

    def as_two_dimensional(self) -> SSAValue:
        """Each tensor gets a last axis of size 1, which serves as the width."""
        general = self.general
        layouts = (replace(each, spatial=(*each.spatial, 3)) for each in general.numbers)
        general = replace(
            general,
            numbers=DimensionNumbers(*layouts),
            strides=(*general.strides, 1),
            pads=(*general.pads, (0, 0)),
            lhs_dilation=(*general.lhs_dilation, 1),
            rhs_dilation=(*general.rhs_dilation, 1),
        )
        shape = self.general.result_shape(shape_of(self.lhs), shape_of(self.rhs))
        return self._reshape(replace(self, general=general).unsplit(), shape)

    @property
    def separates_channels(self) -> bool:
        """TensorFlow does that to a depthwise transposed convolution, which TFLite lacks."""
        general, kernel = self.general, self._shape(self.rhs)
        channels = kernel[general.numbers.kernel.channel], kernel[general.numbers.kernel.batch]
        return (
            self.layout.rank == 4
            and max(general.lhs_dilation) > 1
            and 1 < general.feature_groups <= _MAX_SEPARATE_CHANNELS
            and channels == (1, general.feature_groups)
            and shapes.is_static(shape_of(self.lhs))
            and min(map(min, general.pads)) >= 0
        )

    def channel_by_channel(self) -> SSAValue:
        """convolution(x, w)  =>  ConcatV2(convolution(x[c], w[c]) for each channel c)"""
        numbers, single = self.general.numbers, replace(self.general, feature_groups=1)
        parts = list[SSAValue]()
        for channel in range(self.general.feature_groups):
            lhs = self._slice(self.lhs, numbers.input.channel, channel)
            rhs = self._slice(self.rhs, numbers.kernel.batch, channel)
            parts.append(replace(self, general=single, lhs=lhs, rhs=rhs).unsplit())
        return self.build(tf.ConcatV2Op, *parts, self.build.scalar(numbers.output.channel, i64))

    def _slice(self, value: SSAValue, axis: int, index: int) -> SSAValue:
        end = list(cast(tuple[int, ...], shape_of(value)))
        begin = [0] * len(end)
        begin[axis], end[axis] = index, index + 1
        bounds = [self.build.ints(each, i64) for each in (begin, end, [1] * len(end))]
        return self.build(tf.StridedSliceOp, value, *bounds, **tf.slice_masks())

    def unsplit(self) -> SSAValue:
        numbers = self.general.numbers
        image = self._arrange(self.lhs, numbers.input.to_channels_last)
        value = (self._forward if max(self.general.lhs_dilation) == 1 else self._transposed)(image)
        return self._arrange(value, self.layout.permutation_to(numbers.output))

    def _forward(self, image: SSAValue) -> SSAValue:
        kernel, groups = self.general.numbers.kernel, self.general.feature_groups
        filter = self._filter((*kernel.spatial, kernel.channel, kernel.batch), ())
        *sizes, inputs, outputs = shape = cast(tuple[int, ...], shape_of(filter))
        window = self.general.window(self._shape(self.rhs))
        # TensorFlow takes a single channel for depthwise too.
        depthwise = (
            inputs == 1 and self._may_be_depthwise and (groups > 1 or _suits_depthwise(window))
        )
        if depthwise and groups > 1:
            filter = self._reshape(filter, shape := (*sizes, groups, outputs // groups))
        conv = Convolution(self.layout, window, self._shape(image), shape, depthwise)
        return convolve(self.build, conv, image, filter)

    @property
    def _may_be_depthwise(self) -> bool:
        return self.layout.rank == 4 and is_float(self.lhs)

    def _transposed(self, gradient: SSAValue) -> SSAValue:
        """convolution(g, w), lhs_dilate = s  =>  Conv2DBackpropInput(sizes, ReverseV2(w), g)"""
        build, general, layout = self.build, self.general, self.layout
        conv, filter = self._forward_convolution()
        if stated := _as_tensorflow_states_it(conv):
            op_class = tf.Conv3DBackpropInputV2Op if layout.rank == 5 else tf.Conv2DBackpropInputOp
            op_class = tf.DepthwiseConv2dNativeBackpropInputOp if conv.depthwise else op_class
            sizes = _input_sizes(build, conv, gradient)
            value = build(op_class, sizes, filter, gradient, **window_properties(stated))
        else:
            value = split_into_phases(TFWriter(build, conv, filter, gradient))
        return crop(build, value, layout, ((0, 0),) * len(general.strides), general.strides)

    def _forward_convolution(self) -> tuple[Convolution, SSAValue]:
        """The convolution that this is the gradient of, and its filter."""
        general, kernel = self.general, self.general.numbers.kernel
        conv = forward_geometry(general, self._shape(self.lhs), self._shape(self.rhs), self.layout)
        filter = self._filter((*kernel.spatial, kernel.batch, kernel.channel), kernel.spatial)
        *sizes, inputs, outputs = shape = cast(tuple[int, ...], shape_of(filter))
        groups, rank = general.feature_groups, len(sizes)
        if groups == 1:
            return conv, filter
        if groups == inputs and self._may_be_depthwise and _suits_depthwise(conv.window):
            return replace(conv, filter_shape=shape, depthwise=True), filter
        split = (*sizes, groups, inputs // groups, outputs)
        order = (*range(rank), rank + 1, rank, rank + 2)
        return conv, regroup(self.build, filter, split, order, conv.filter_shape)

    def _filter(self, order: Permutation, flipped: Collection[int]) -> SSAValue:
        """The kernel as it is read, reversed along `flipped` and with its axes put in `order`."""
        filter = self._arrange(self.rhs, order)
        axes = set(flipped) ^ set(self.flipped)
        # The axis that a 1-D kernel has gained needs no reversal.
        moved = sorted(order.index(a) for a in axes if a < len(shape_of(self.rhs) or order))
        return self.build(tf.ReverseV2Op, filter, self.build.ints(moved, i64)) if moved else filter

    def _arrange(self, value: SSAValue, permutation: Permutation) -> SSAValue:
        if (shape := shape_of(value)) and len(shape) < len(permutation):
            value = self._reshape(value, self._shape(value))
        return value if is_identity(permutation) else self.build.transpose(value, permutation)

    def _reshape(self, value: SSAValue, shape: Sizes) -> SSAValue:
        """TensorFlow writes the shape as an `arith.constant`, and its suites expect that."""
        if self.tf_constants:
            return self.build.reshape(value, shape)
        sizes = [-1 if size is None else size for size in shape]
        stock: Any = as_stock(DenseAttr(Elements.from_values(sizes, (len(sizes),), i64)))
        constant = self.build.insert(arith.ConstantOp(stock)).result
        return self.build(tf.ReshapeOp, value, constant, type=with_shape(value, shape))


def _suits_depthwise(window: Window) -> bool:
    """Whether TensorFlow's depthwise kernels take it."""
    return len(set(window.strides)) == 1 and max(window.dilations) == 1


def _as_tensorflow_states_it(conv: Convolution) -> Convolution | None:
    """The same gradient with a padding that the BackpropInput op takes, by name if one fits.

    TensorFlow never raises a convolution that crops to that op, and its suites check this.
    """
    wanted = conv.transposed_pads
    if min(map(min, wanted)) < 0:
        return None
    paddings: list[Padding] = ["VALID", "SAME"]
    if conv.layout.rank == 4:
        paddings.append(tuple((max(before, 0), max(after, 0)) for before, after in conv.pads))
    for padding in paddings:
        candidate = replace(conv, window=replace(conv.window, padding=padding))
        with suppress(ShapeError):
            if candidate.transposed_pads == wanted:
                return candidate
    return None


def _input_sizes(build: Builder, conv: Convolution, gradient: SSAValue) -> SSAValue:
    if shapes.is_static(conv.input_shape):
        return build.ints(conv.input_shape)
    batch = tf.strided_slice(build, build(tf.ShapeOp, gradient), [0], [1], [1], shrink_axis_mask=1)
    return build(tf.PackOp, batch, *map(build.scalar, cast(tuple[int, ...], conv.input_shape[1:])))
