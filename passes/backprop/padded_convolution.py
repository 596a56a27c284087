"""Writes a convolution with any padding in the tf dialect, and the data movement around it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.ir.geometry import Convolution, Pads
from conv_opt.ir.layout import Layout, is_identity, permute
from conv_opt.ir.shapes import ShapeError, Sizes, ranked
from conv_opt.ir.tensors import shape_of
from conv_opt.rewrite.builder import Builder

_NONE = (0, 0)


def convolve(build: Builder, conv: Convolution, image: SSAValue, filter: SSAValue) -> SSAValue:
    """pad = [[-1, 2], [0, 0]]  =>  Conv2D(Slice(image), filter), padded by [[0, 2], [0, 0]]"""
    layout, pads = conv.layout, conv.pads
    grown = tuple((max(before, 0), max(after, 0)) for before, after in pads)
    cropped = tuple((max(-before, 0), max(-after, 0)) for before, after in pads)
    # A crop can reach past the image into the padding at its other end.
    if any(
        sum(cut) and (any(added) if size is None else sum(cut) >= size)
        for size, cut, added in zip(conv.input_sizes, cropped, grown, strict=True)
    ):
        image, grown = pad(build, image, layout, grown), (_NONE,) * len(pads)
    image = crop(build, image, layout, cropped)
    shape = ranked(shape_of(image), layout.rank)
    conv = replace(conv, window=replace(conv.window, padding=grown), input_shape=shape)
    settings = window_properties(conv)
    if layout.rank == 4:
        op_class = tf.DepthwiseConv2dNativeOp if conv.depthwise else tf.Conv2DOp
        return build(op_class, image, filter, **settings)
    if settings["padding"] == "EXPLICIT":
        image, settings["padding"] = pad(build, image, layout, grown), "VALID"
    return build(tf.Conv3DOp, image, filter, **settings)


def window_properties(conv: Convolution) -> dict[str, Any]:
    """The properties of the tf op for `conv` or one of its gradients, with defaults spelled out."""
    layout, padding = conv.layout, _padding_name(conv)
    settings: dict[str, Any] = {
        "data_format": "".join(layout.arrange("N", "DHW"[-len(layout.spatial) :], "C")),
        "strides": layout.arrange(1, conv.window.strides, 1),
        "dilations": layout.arrange(1, conv.window.dilations, 1),
        "padding": padding,
    }
    if layout.rank == 4:
        settings["explicit_paddings"] = _flat(layout, conv.pads) if padding == "EXPLICIT" else ()
        if not conv.depthwise:
            settings["use_cudnn_on_gpu"] = True
    return settings


def _padding_name(conv: Convolution) -> str:
    if not any(map(any, conv.pads)):
        return "VALID"
    with suppress(ShapeError):
        if conv.pads == replace(conv.window, padding="SAME").pads(conv.input_sizes):
            return "SAME"
    return "EXPLICIT"


def _flat(layout: Layout, pads: Pads) -> list[int]:
    return [amount for pair in layout.arrange(_NONE, pads, _NONE) for amount in pair]


def pad(build: Builder, image: SSAValue, layout: Layout, pads: Pads) -> SSAValue:
    if not any(map(any, pads)):
        return image
    return build(tf.PadOp, image, build.ints(_flat(layout, pads), i64, (layout.rank, 2)))


def crop(
    build: Builder,
    image: SSAValue,
    layout: Layout,
    amounts: Pads,
    steps: Sequence[int] | None = None,
) -> SSAValue:
    """Takes `amounts` off the ends of each spatial axis, and keeps every `steps`-th element."""
    strides = layout.arrange(1, steps or [1] * len(amounts), 1)
    if not any(map(any, amounts)) and max(strides) == 1:
        return image
    cuts = layout.arrange(_NONE, amounts, _NONE)
    axes = list(zip(ranked(shape_of(image), layout.rank), cuts, strict=True))
    begin, end = [before for before, _ in cuts], [-after for _, after in cuts]
    if max(strides) == 1 and not any(size is None and after for size, (_, after) in axes):
        sizes = [-1 if size is None else size - sum(cut) for size, cut in axes]
        return build(tf.SliceOp, image, build.ints(begin, i64), build.ints(sizes, i64))
    to_the_end = sum(1 << axis for axis, stop in enumerate(end) if not stop)
    return tf.strided_slice(build, image, begin, end, strides, end_mask=to_the_end)


def regroup(
    build: Builder, value: SSAValue, split: Sizes, order: Sequence[int], merged: Sizes
) -> SSAValue:
    """Reshape, Transpose, Reshape. Axes of size 1 stay out, since runtimes limit the rank."""
    kept = [axis for axis, size in enumerate(split) if size != 1]
    order = [kept.index(axis) for axis in order if axis in kept]
    if not is_identity(order):
        value = build.transpose(build.reshape(value, permute(split, kept)), order)
    return build.reshape(value, merged)
