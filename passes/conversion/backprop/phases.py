"""A transposed convolution as ordinary tf convolutions that multiply no inserted zeros.

With stride s, the results at i, i + s, i + 2s, ... meet the gradient through the same taps of the
filter. Each such phase is a convolution with stride 1, and the result is the phases interleaved.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import gcd, prod
from typing import cast

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Convolution, Window, dilated
from conv_opt.ir.layout import permute
from conv_opt.ir.shapes import Size
from conv_opt.ir.tensors import shape_of, with_element
from conv_opt.passes.conversion.backprop.padded_convolution import convolve, crop, regroup
from conv_opt.passes.conversion.backprop.requirements import (
    checked_geometry,
    padding_is_static,
    uncropped,
)
from conv_opt.rewrite.builder import Builder

MAX_PHASES = 1 << 12
_FEW_PHASES = 16
_CHEAP_MARGIN = 1.125
"""One convolution for all phases may do this much more work than one for each."""


@dataclass(frozen=True)
class Phase:
    """Along one axis: a phase's taps in the reversed filter, and how they read the gradient."""

    taps: range
    dilation: int
    pads: tuple[int, int]


@dataclass(frozen=True)
class Axis:
    phases: tuple[Phase, ...]
    length: Size
    """Of each phase."""
    surplus: tuple[int, int]
    """What the interleaved phases hold before and after the result."""


def lower_to_phases(build: Builder, op: tf.BackpropInputOp) -> SSAValue:
    """Inserts tf ops before `op` and returns the value that stands for its result."""
    conv = checked_geometry(op)
    if padding_is_static(op, conv):
        return split_into_phases(build, conv, op.filter, op.out_backprop)
    if not _fits_depth_to_space(conv):
        raise Declined("has a stride on a dynamic size, and is not 2-D with equal strides")
    padded = split_into_phases(build, uncropped(conv), op.filter, op.out_backprop)
    return _crop_at_run_time(build, conv, padded, op.input_sizes)


def split_into_phases(
    build: Builder, conv: Convolution, filter: SSAValue, gradient: SSAValue
) -> SSAValue:
    """The gradient of the input of `conv`, whose filter and channels must be static.

    Conv2DBackpropInput(sizes, w, g), stride 2, with r = w reversed and its channels swapped  =>
    DepthToSpace(ConcatV2(Conv2D(g, r[0::2, 0::2]), Conv2D(g, r[0::2, 1::2]), ...))
    """
    strides = conv.window.strides
    if prod(strides) > MAX_PHASES:
        raise Declined(f"has strides that give over {MAX_PHASES} phases")
    if 0 in conv.input_shape or 0 in conv.output_shape:
        raise Declined("has an empty result or gradient")
    if prod(strides) > 1 and not _fits_depth_to_space(conv) and conv.input_shape.count(None) > 1:
        raise Declined("has unequal strides and more than one dynamic size")
    axes, aligned = _axes(conv, aligned=False), _axes(conv, aligned=True)
    if _one_convolution_is_better(conv, axes, aligned):
        axes = aligned
        stacked = _stacked_filter(build, conv, filter)
        joined = _convolve(build, conv, [axis.phases[0] for axis in axes], gradient, stacked)
    else:
        joined = _convolve_each(build, conv, axes, gradient, _reversed_filter(build, conv, filter))
    whole = _interleave(build, conv, axes, joined)
    return crop(build, whole, conv.layout, tuple(axis.surplus for axis in axes))


def _axes(conv: Convolution, aligned: bool) -> list[Axis]:
    """Phase 0 starts at the result's first element or, if `aligned`, where a window starts."""
    window, axes = conv.window, list[Axis]()
    for index, (low, high) in enumerate(conv.transposed_pads):
        size, taps = cast(int, conv.input_sizes[index]), cast(int, window.sizes[index])
        stride, dilation = window.strides[index], window.dilations[index]
        if stride == 1:
            axes.append(Axis((Phase(range(taps), dilation, (low, high)),), size, (0, 0)))
            continue
        early = conv.pads[index][0] % stride if aligned else 0
        length = -(-(early + size) // stride)
        available = cast(int, conv.output_shape[conv.layout.spatial[index]])
        step, spacing = stride // gcd(stride, dilation), dilation // gcd(stride, dilation)
        phases = [Phase(range(0), 1, (0, 0))] * stride
        for tap in range(min(step, taps)):
            # Element q of this phase meets the gradient's element q - before through this tap.
            before, phase = divmod(low + early - tap * dilation, stride)
            used = range(tap, taps, step)
            after = length + dilated(len(used), spacing) - 1 - before - available
            phases[phase] = Phase(used, spacing if len(used) > 1 else 1, (before, after))
        axes.append(Axis(tuple(phases), length, (early, length * stride - size - early)))
    return axes


def _one_convolution_is_better(conv: Convolution, axes: list[Axis], aligned: list[Axis]) -> bool:
    """Aligned phases share a window if the stride divides the filter, but may be one longer."""
    window, phases = conv.window, prod(conv.window.strides)
    if phases == 1 or conv.groups != 1 or conv.depthwise:
        return False
    per_axis = zip(window.sizes, window.strides, window.dilations, strict=True)
    if any(cast(int, size) % stride or min(stride, gap) > 1 for size, stride, gap in per_axis):
        return False
    each, shared = (prod(axis.length or 1 for axis in plan) for plan in (axes, aligned))
    return phases > _FEW_PHASES or shared <= each * _CHEAP_MARGIN


def _reversed_filter(build: Builder, conv: Convolution, filter: SSAValue) -> SSAValue:
    """[taps..., inputs, groups * outputs]  =>  [reversed taps..., outputs, groups * inputs]"""
    *sizes, inputs, outputs = cast(tuple[int, ...], conv.grouped_filter_shape)
    groups, rank = cast(int, conv.groups), len(sizes)
    if max(sizes) > 1:
        filter = build(tf.ReverseV2Op, filter, build.ints(range(rank)))
    if _stays_depthwise(conv):
        return filter
    if groups == 1 or conv.depthwise:
        return build.transpose(filter, (*range(rank), rank + 1, rank))
    split = (*sizes, inputs, groups, outputs // groups)
    order = (*range(rank), rank + 2, rank + 1, rank)
    return regroup(build, filter, split, order, (*sizes, outputs // groups, groups * inputs))


def _stacked_filter(build: Builder, conv: Convolution, filter: SSAValue) -> SSAValue:
    """[taps * stride..., inputs, outputs]  =>  [reversed taps..., outputs, phases * inputs]"""
    *sizes, inputs, outputs = cast(tuple[int, ...], conv.filter_shape)
    strides, rank = conv.window.strides, len(sizes)
    taps = [size // stride for size, stride in zip(sizes, strides, strict=True)]
    split = (*_alternate(taps, strides), inputs, outputs)
    order = (*range(0, 2 * rank, 2), 2 * rank + 1, *range(1, 2 * rank, 2), 2 * rank)
    filter = regroup(build, filter, split, order, (*taps, outputs, prod(strides) * inputs))
    return build(tf.ReverseV2Op, filter, build.ints(range(rank))) if max(taps) > 1 else filter


def _stays_depthwise(conv: Convolution) -> bool:
    """With a multiplier, several channels of the gradient add up, which takes a grouped Conv2D."""
    return conv.depthwise and conv.filter_shape[-1] == 1


def _convolve_each(
    build: Builder, conv: Convolution, axes: list[Axis], gradient: SSAValue, filter: SSAValue
) -> SSAValue:
    """One convolution per phase, joined along the channels. A phase without taps is zero."""
    parts: list[SSAValue | None] = []
    for phases in product(*(axis.phases for axis in axes)):
        if all(phase.taps for phase in phases):
            taps = _select_taps(build, filter, [phase.taps for phase in phases])
            parts.append(_convolve(build, conv, phases, gradient, taps))
        else:
            parts.append(None)
    first = next(part for part in parts if part is not None)
    if len(parts) == 1:
        return first
    zeros = build(tf.ZerosLikeOp, first) if None in parts else first
    values = [zeros if part is None else part for part in parts]
    return build(tf.ConcatV2Op, *values, build.scalar(conv.layout.channel))


def _select_taps(build: Builder, filter: SSAValue, taps: Sequence[range]) -> SSAValue:
    if tuple(map(len, taps)) == (shape_of(filter) or ())[:-2]:
        return filter
    bounds = zip(*((used.start, used.stop, used.step) for used in taps), strict=True)
    return tf.strided_slice(build, filter, *bounds)


def _convolve(
    build: Builder,
    conv: Convolution,
    phases: Sequence[Phase],
    gradient: SSAValue,
    filter: SSAValue,
) -> SSAValue:
    window = Window(
        sizes=tuple(len(phase.taps) for phase in phases),
        strides=(1,) * len(phases),
        dilations=tuple(phase.dilation for phase in phases),
        padding=tuple(phase.pads for phase in phases),
    )
    forward = replace(
        conv,
        window=window,
        input_shape=shapes.ranked(shape_of(gradient), conv.layout.rank),
        filter_shape=shape_of(filter),
        depthwise=_stays_depthwise(conv),
    )
    return convolve(build, forward, gradient, filter)


def _fits_depth_to_space(conv: Convolution) -> bool:
    strides = conv.window.strides
    return len(strides) == 2 and strides[0] == strides[1]


def _interleave(build: Builder, conv: Convolution, axes: list[Axis], joined: SSAValue) -> SSAValue:
    """[batch, length..., phases * channels]  =>  [batch, length * stride..., channels]"""
    layout, strides = conv.layout, conv.window.strides
    if max(strides) == 1:
        return joined
    if _fits_depth_to_space(conv):
        data_format = "NCHW" if layout.channel == 1 else "NHWC"
        return build(tf.DepthToSpaceOp, joined, block_size=strides[0], data_format=data_format)
    rank, lengths = len(strides), [axis.length for axis in axes]
    # The axes of the split tensor, numbered in the order batch, lengths, phases, channels.
    sizes = (conv.input_shape[layout.batch], *lengths, *strides, conv.input_channels)
    spatial = [(1 + axis, 1 + rank + axis) for axis in range(rank)]
    channels = tuple(range(1 + rank, 2 + 2 * rank))
    before = sum(layout.arrange((0,), [pair[:1] for pair in spatial], channels), ())
    after = sum(layout.arrange((0,), spatial, channels[-1:]), ())
    whole = [shapes.count(pair) for pair in zip(lengths, strides, strict=True)]
    order = [before.index(axis) for axis in after]
    merged = layout.arrange(sizes[0], whole, sizes[-1])
    return regroup(build, joined, permute(sizes, before), order, merged)


def _crop_at_run_time(
    build: Builder, conv: Convolution, padded: SSAValue, input_sizes: SSAValue
) -> SSAValue:
    """From the gradient of the largest padded input to that of the input."""
    layout, window = conv.layout, conv.window

    def spatial(vector: SSAValue) -> SSAValue:
        return build(tf.SliceOp, vector, build.ints(layout.spatial[:1]), build.ints([2]))

    def whole(vector: SSAValue, filler: int) -> SSAValue:
        amounts = build.ints([layout.spatial[0], 3 - layout.spatial[1]], shape=(1, 2))
        return build(tf.PadV2Op, vector, amounts, build.scalar(filler))

    sizes = build.as_type(input_sizes, with_element(input_sizes, i32))
    sizes = sizes if shape_of(sizes) == (2,) else spatial(sizes)
    if window.padding == "SAME":
        # SAME padding is what the windows cover beyond the input, and half of it comes first.
        unreached = build.scalar(window.strides[0] - 1)
        covered = build(tf.SubOp, spatial(build(tf.ShapeOp, padded)), unreached)
        added = build(tf.MaximumOp, build(tf.SubOp, covered, sizes), build.scalar(0))
        begin = whole(build(tf.FloorDivOp, added, build.scalar(2)), 0)
    else:
        begin = build.ints(layout.arrange(0, [before for before, _ in conv.pads], 0))
    return build(tf.SliceOp, padded, begin, whole(sizes, -1))


def _alternate(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [size for pair in zip(first, second, strict=True) for size in pair]
