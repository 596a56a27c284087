"""The phases of a transposed convolution, in the tf dialect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Convolution, Pads, Window
from conv_opt.ir.tensors import shape_of, with_element
from conv_opt.passes.backprop.padded_convolution import convolve, crop, regroup
from conv_opt.passes.backprop.phases import Axis, Writer, split_into_phases, stack_phases
from conv_opt.passes.backprop.requirements import checked_geometry, padding_is_static, uncropped
from conv_opt.rewrite.builder import Builder


def lower_to_phases(build: Builder, op: tf.BackpropInputOp) -> SSAValue:
    """Inserts tf ops before `op` and returns the value that stands for its result."""
    conv = checked_geometry(op)
    write = TFWriter(build, conv, op.filter, op.out_backprop)
    if padding_is_static(op, conv):
        return split_into_phases(write)
    if not write.has_depth_to_space:
        raise Declined("has a stride on a dynamic size, and is not 2-D with equal strides")
    padded = split_into_phases(replace(write, conv=uncropped(conv)))
    return _crop_at_run_time(build, conv, padded, op.input_sizes)


@dataclass(frozen=True)
class TFWriter(Writer):
    filter: SSAValue
    gradient: SSAValue

    @property
    def has_depth_to_space(self) -> bool:
        strides = self.conv.window.strides
        return len(strides) == 2 and strides[0] == strides[1]

    @property
    def _stays_depthwise(self) -> bool:
        """With a multiplier, several channels of the gradient add up: a grouped Conv2D."""
        return self.conv.depthwise and self.conv.filter_shape[-1] == 1

    def reversed_filter(self) -> SSAValue:
        """[taps..., inputs, groups * outputs]  =>  [reversed taps..., outputs, groups * inputs]"""
        *sizes, inputs, outputs = cast(tuple[int, ...], self.conv.grouped_filter_shape)
        groups, rank = cast(int, self.conv.groups), len(sizes)
        filter = self.reverse(self.filter, range(rank)) if max(sizes) > 1 else self.filter
        if self._stays_depthwise:
            return filter
        if groups == 1 or self.conv.depthwise:
            return self.build.transpose(filter, (*range(rank), rank + 1, rank))
        split = (*sizes, inputs, groups, outputs // groups)
        order = (*range(rank), rank + 2, rank + 1, rank)
        merged = (*sizes, outputs // groups, groups * inputs)
        return regroup(self.build, filter, split, order, merged)

    def stacked_filter(self) -> SSAValue:
        return stack_phases(self, self.filter)

    def select_taps(self, filter: SSAValue, taps: Sequence[range]) -> SSAValue:
        bounds = zip(*((used.start, used.stop, used.step) for used in taps), strict=True)
        return tf.strided_slice(self.build, filter, *bounds)

    def convolve(self, window: Window, filter: SSAValue) -> SSAValue:
        forward = replace(
            self.conv,
            window=window,
            input_shape=shapes.ranked(shape_of(self.gradient), self.conv.layout.rank),
            filter_shape=shape_of(filter),
            depthwise=self._stays_depthwise,
        )
        return convolve(self.build, forward, self.gradient, filter)

    def reverse(self, x: SSAValue, axes: Sequence[int]) -> SSAValue:
        return self.build(tf.ReverseV2Op, x, self.build.ints(axes))

    def zeros_like(self, x: SSAValue) -> SSAValue:
        return self.build(tf.ZerosLikeOp, x)

    def join_channels(self, parts: Sequence[SSAValue]) -> SSAValue:
        return self.build(tf.ConcatV2Op, *parts, self.build.scalar(self.conv.layout.channel))

    def crop(self, image: SSAValue, amounts: Pads) -> SSAValue:
        return crop(self.build, image, self.conv.layout, amounts)

    def interleave(self, axes: Sequence[Axis], joined: SSAValue) -> SSAValue:
        if not self.has_depth_to_space:
            return super().interleave(axes, joined)
        block, data_format = self.conv.window.strides[0], "NHWC"
        if self.conv.layout.channel == 1:
            data_format = "NCHW"
        return self.build(tf.DepthToSpaceOp, joined, block_size=block, data_format=data_format)


def _crop_at_run_time(
    build: Builder, conv: Convolution, padded: SSAValue, input_sizes: SSAValue
) -> SSAValue:
    """From the gradient of the largest padded input to that of the input."""
    layout, window = conv.layout, conv.window

    def spatial(vector: SSAValue) -> SSAValue:
        return build(tf.SliceOp, vector, build.ints(layout.spatial[:1]), build.ints([2]))

    def for_all_axes(vector: SSAValue, filler: int) -> SSAValue:
        amounts = build.ints([layout.spatial[0], 3 - layout.spatial[1]], shape=(1, 2))
        return build(tf.PadV2Op, vector, amounts, build.scalar(filler))

    sizes = build.as_type(input_sizes, with_element(input_sizes, i32))
    sizes = sizes if shape_of(sizes) == (2,) else spatial(sizes)
    if window.padding == "SAME":
        # SAME padding is what the windows cover beyond the input, and half of it comes first.
        unreached = build.scalar(window.strides[0] - 1)
        covered = build(tf.SubOp, spatial(build(tf.ShapeOp, padded)), unreached)
        added = build(tf.MaximumOp, build(tf.SubOp, covered, sizes), build.scalar(0))
        begin = for_all_axes(build(tf.FloorDivOp, added, build.scalar(2)), 0)
    else:
        begin = build.ints(layout.arrange(0, [before for before, _ in conv.pads], 0))
    return build(tf.SliceOp, padded, begin, for_all_axes(sizes, -1))
