"""Convolutions and pooling, brought into the forms that LiteRT's kernels take."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from math import inf
from typing import Any, cast

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Convolution, Pads, Window
from conv_opt.ir.layout import into_format, permute, permute_rows
from conv_opt.ir.shapes import ShapeError, Sizes
from conv_opt.ir.tensors import element_of, is_float, shape_of, with_shape
from conv_opt.ir.walking import sole_user
from conv_opt.passes.conversion.backprop import padded_convolution as padded
from conv_opt.passes.conversion.tf_to_tfl.whole.expansion import expands
from conv_opt.passes.conversion.tf_to_tfl.whole.training import tap_starts
from conv_opt.passes.general.expressions import ExpressionBuilder, Extent, ranked_shape

_MAX_GROUPS = 64


def _is_same(window: Window, sizes: Sizes) -> bool:
    """Whether its padding is what SAME would give."""
    with suppress(ShapeError):
        return window.pads(sizes) == replace(window, padding="SAME").pads(sizes)
    return False


@expands(tf.ForwardConvolutionOp, tf.BackpropInputOp, tf.MaxPoolingOp, tf.AveragePoolingOp)
def put_channels_last(b: ExpressionBuilder, op: Any) -> SSAValue | None:
    """For what --to-nhwc has left:  op(x) {NCHW}  =>  Transpose(op(Transpose(x)) {NHWC})"""
    if not op.has_format(channels_first=True):
        return None
    order, operands = into_format(False, op.RANK), list(op.operands)
    operands[op.MAIN] = b.transpose(operands[op.MAIN], order)
    if isinstance(op, tf.BackpropInputOp) and shape_of(op.input_sizes) != (2,):
        operands[0] = b.factory.permute_rows(b, op.input_sizes, order)
    settings: dict[str, Any] = {**op.properties, "data_format": "NHWC" if op.RANK == 4 else "NDHWC"}
    for key in ("strides", "dilations", "ksize", "explicit_paddings"):
        if values := getattr(op, key, ()):
            settings[key] = permute_rows(values, order)
    type = with_shape(op.result, permute(shapes.ranked(shape_of(op.result), op.RANK), order))
    return b.transpose(
        b(op.__class__, *operands, type=type, **settings), into_format(True, op.RANK)
    )


@expands(tf.Conv2DOp, tf.DepthwiseConv2dNativeOp)
def name_padding(b: ExpressionBuilder, op: tf.ForwardConvolutionOp) -> SSAValue | None:
    """Conv2D(Pad(x), w) {VALID}  =>  Conv2D(x, w) {SAME}, where that is the same padding
    Conv2D(x, w) {EXPLICIT}    =>  Conv2D(Pad(x), w) {VALID}, where it is not
    """
    if op.padding == "SAME":
        return None
    conv, image = op.geometry, op.input
    if op.padding == "VALID":
        if not isinstance(pad := image.owner, tf.PadOp) or not (pads := _spatial_pads(pad)):
            return None
        image = pad.operands[0]
        window = replace(conv.window, padding=pads)
        conv = replace(conv, window=window, input_shape=shapes.ranked(shape_of(image), 4))
    if _is_same(conv.window, conv.input_sizes):
        padding = "SAME"
    elif op.padding == "EXPLICIT":
        image, padding = padded.pad(b, image, conv.layout, conv.pads), "VALID"
    else:
        return None
    settings: dict[str, Any] = {**op.properties, "padding": padding, "explicit_paddings": ()}
    return b(type(op), image, op.filter, **settings)


def _spatial_pads(pad: tf.PadOp) -> Pads | None:
    amounts = static_ints(pad.operands[1])
    if amounts is None or len(amounts) != 8 or any((*amounts[:2], *amounts[6:])):
        return None
    return tf.pairs(amounts[2:6])


@expands(tf.Conv2DOp)
def as_depthwise(b: ExpressionBuilder, op: tf.Conv2DOp) -> SSAValue | None:
    """With one input channel in each group, the depthwise kernel is the faster one."""
    conv = op.geometry
    if conv.filter_shape[-2] != 1 or conv.groups in (None, 1):
        return None
    if not shapes.is_static(shape := conv.filter_shape):
        return None
    filter = b.reshape(
        op.filter, (*shape[:2], conv.groups, shapes.quotient(shape[-1], conv.groups))
    )
    kept = {key: value for key, value in op.properties.items() if key != "use_cudnn_on_gpu"}
    return b(tf.DepthwiseConv2dNativeOp, op.input, filter, **kept)


@expands(tf.Conv3DOp)
def split_groups(b: ExpressionBuilder, op: tf.Conv3DOp) -> SSAValue | None:
    """Conv3D(x, w)  =>  ConcatV2(Conv3D(x[..., :n], w[..., :m]), ...)"""
    conv = op.geometry
    if conv.groups is None or conv.output_channels is None:
        raise Declined("it has a dynamic number of channels")
    if conv.groups == 1:
        return None
    inputs, outputs = cast(int, conv.filter_shape[-2]), conv.output_channels // conv.groups
    parts = [
        b(
            tf.Conv3DOp,
            b.cut(op.input, {4: (group * inputs, inputs)}),
            b.cut(op.filter, {4: (group * outputs, outputs)}),
            **op.properties,
        )
        for group in range(conv.groups)
    ]
    return b(tf.ConcatV2Op, *parts, b.scalar(4))


@expands(tf.BackpropInputOp)
def plain_backprop(b: ExpressionBuilder, op: tf.BackpropInputOp) -> SSAValue | None:
    """LiteRT's transposed convolutions have no groups, dilations or explicit padding."""
    conv = op.geometry
    if conv.groups is None:
        raise Declined("it has a dynamic number of channels")
    # Phases are interleaved by reshapes, or else by DepthToSpace.
    strides, is_static = conv.window.strides, shapes.is_static(conv.input_sizes)
    has_phases = is_static or max(strides) == 1 or (len(strides) == 2 and len(set(strides)) == 1)
    if conv.groups == 1 and not conv.depthwise:
        if max(conv.window.dilations) == 1:
            return _without_explicit_padding(b, op, conv) if op.padding == "EXPLICIT" else None
        if not has_phases and shapes.is_static(conv.filter_shape):
            return _one_for_each_tap(b, op, conv)
    elif not has_phases:
        return _one_for_each_group(b, op, conv)
    # Imported late, as most networks have no such layer.
    from conv_opt.passes.conversion.backprop.tf_phases import lower_to_phases

    return lower_to_phases(b, op)


def _one_for_each_tap(b: ExpressionBuilder, op: tf.BackpropInputOp, conv: Convolution) -> SSAValue:
    """The sum of a 1x1 layer for each tap, moved to its place. A filter with zeros in its holes
    would carry a NaN to pixels that do not depend on it.
    """
    window, (batch, *counts, _) = conv.window, b.extents(op.out_backprop)
    spans = [b.compute(tf.MulOp, *pair) for pair in zip(counts, window.strides, strict=True)]
    sizes = b.vector([batch, *spans, cast(int, conv.input_channels)])
    settings: dict[str, Any] = {**op.properties, "dilations": (1,) * op.RANK, "padding": "VALID"}
    settings.pop("explicit_paddings", None)
    terms: list[SSAValue] = []
    for start in tap_starts(window):
        tap = {a: (at // window.dilations[a], 1) for a, at in enumerate(start)}
        share = b(type(op), sizes, b.cut(op.filter, tap), op.out_backprop, **settings)
        amounts = {a + 1: (at, window.extent(a) - 1 - at) for a, at in enumerate(start)}
        terms.append(b.pad(share, {**amounts}))
    kept: dict[int, tuple[Extent, Extent]] = {}
    for axis, size in enumerate(_input_extents(b, op, conv)):
        if op.padding == "SAME":
            covered = b.compute(tf.AddV2Op, spans[axis], window.extent(axis) - window.strides[axis])
            added = b.compute(tf.MaximumOp, b.compute(tf.SubOp, covered, size), 0)
            kept[axis + 1] = b.compute(tf.FloorDivOp, added, 2), size
        else:
            kept[axis + 1] = conv.pads[axis][0], size
    return b.cut(reduce(b.add, terms), kept)


def _input_extents(
    b: ExpressionBuilder, op: tf.BackpropInputOp, conv: Convolution
) -> Sequence[Extent]:
    """Along the spatial axes."""
    if shapes.is_static(conv.input_sizes):
        return conv.input_sizes
    if shape_of(op.input_sizes) == (2,):
        return b.entries(op.input_sizes, 2)
    return b.entries(op.input_sizes, op.RANK)[1:-1]


def _one_for_each_group(
    b: ExpressionBuilder, op: tf.BackpropInputOp, conv: Convolution
) -> SSAValue:
    """For what phases cannot do: unequal strides, or three of them, on dynamic sizes."""
    shape, groups, last = conv.grouped_filter_shape, cast(int, conv.groups), op.RANK - 1
    if not shapes.is_static(shape) or groups > _MAX_GROUPS or shape_of(op.input_sizes) == (2,):
        raise Declined(f"with strides on dynamic sizes it needs at most {_MAX_GROUPS} known groups")
    filter, outputs = b.reshape(op.filter, shape), shape[-1] // groups
    sizes = b.vector([*b.entries(op.input_sizes, op.RANK)[:-1], shape[-2]])
    kind = tf.Conv2DBackpropInputOp if op.RANK == 4 else tf.Conv3DBackpropInputV2Op
    ranges = ({last: (group * outputs, outputs)} for group in range(groups))
    parts = [
        b(kind, sizes, b.cut(filter, own), b.cut(op.out_backprop, own), **op.properties)
        for own in ranges
    ]
    return b(tf.ConcatV2Op, *parts, b.scalar(last)) if parts[1:] else parts[0]


def _without_explicit_padding(
    b: ExpressionBuilder, op: tf.BackpropInputOp, conv: Convolution
) -> SSAValue:
    """The gradient of the padded input, cropped. Or SAME, where that is the same padding."""
    is_same = _is_same(conv.window, conv.input_sizes)
    pads = ((0, 0), (0, 0)) if is_same else conv.pads
    given = _input_extents(b, op, conv)
    sizes = [b.compute(tf.AddV2Op, n, sum(pad)) for n, pad in zip(given, pads, strict=True)]
    shape = b.vector([b.extents(op.out_backprop)[0], *sizes, cast(int, conv.input_channels)])
    padding = "SAME" if is_same else "VALID"
    settings: dict[str, Any] = {**op.properties, "padding": padding, "explicit_paddings": ()}
    whole = b(type(op), shape, op.filter, op.out_backprop, **settings)
    return padded.crop(b, whole, conv.layout, pads)


@expands(tf.BiasAddOp, tf.ReluOp, tf.Relu6Op)
def delay_crop(b: ExpressionBuilder, op: tf.TFOp) -> SSAValue | None:
    """Relu(Slice(Conv2DBackpropInput(x)))  =>  Slice(Relu(Conv2DBackpropInput(x))), to be fused"""
    crop = op.operands[0].owner
    if not isinstance(crop, tf.SliceOp) or sole_user(crop.result) is not op:
        return None
    layer = crop.input.owner
    layer = layer.operands[0].owner if isinstance(layer, tf.BiasAddOp | tf.AddV2Op) else layer
    if not isinstance(layer, tf.BackpropInputOp) or sole_user(crop.input) is not crop:
        return None
    channels = ranked_shape(crop.input)[-1]
    if channels is None or channels != ranked_shape(crop.result)[-1]:
        return None
    if getattr(op, "data_format", "NHWC") != "NHWC":
        return None
    whole = b(type(op), crop.input, *op.operands[1:], **op.properties)
    return b(tf.SliceOp, whole, crop.begin, crop.size)


@expands(tf.BiasAddOp)
def bias_as_sum(b: ExpressionBuilder, op: tf.BiasAddOp) -> SSAValue:
    bias, rank = op.bias, len(ranked_shape(op.value))
    if after := rank - 1 - op.channel_axis(rank):
        bias = b.reshape(bias, (None, *[1] * after))
    return b.add(op.value, bias)


@expands(tf.MaxPoolV2Op)
def constant_window(b: ExpressionBuilder, op: tf.MaxPoolV2Op) -> SSAValue:
    if (window := op.window) is None:
        raise Declined("its window is only known at run time")
    return b(tf.MaxPoolOp, op.input, ksize=window.sizes, strides=window.strides, **op.properties)


@expands(tf.MaxPoolOp)
def pad_before_pool(b: ExpressionBuilder, op: tf.MaxPoolOp) -> SSAValue | None:
    """MaxPool(x) {EXPLICIT}  =>  MaxPool(PadV2(x, -inf)) {VALID}"""
    if op.padding != "EXPLICIT" or not is_float(op.input):
        return None
    x, padding = op.input, "SAME"
    if not _is_same(op.window, ranked_shape(x)):
        amounts = b.ints(op.explicit_paddings, shape=(4, 2))
        x, padding = b(tf.PadV2Op, x, amounts, b.scalar(-inf, element_of(x))), "VALID"
    return b(tf.MaxPoolOp, x, ksize=op.ksize, strides=op.strides, padding=padding)


@expands(tf.MaxPool3DOp, tf.AvgPool3DOp)
def pool_in_two_steps(b: ExpressionBuilder, op: tf.PoolingOp) -> SSAValue:
    """Over the height and the width of each slice, and then over the depth.

    The elements inside a window form a box, so the mean of the means is the window's.
    """
    if {op.ksize[0], op.ksize[4], op.strides[0], op.strides[4]} != {1}:
        raise Declined("its window spans the batch or the channels")
    kind = tf.MaxPoolOp if isinstance(op, tf.MaxPoolingOp) else tf.AvgPoolOp

    def pool(x: SSAValue, sizes: tuple[int, ...], strides: tuple[int, ...]) -> SSAValue:
        if max(*sizes, *strides) == 1:
            return x
        return b(kind, x, ksize=(1, *sizes, 1), strides=(1, *strides, 1), padding=op.padding)

    batch, depth, *image = b.extents(op.operands[0])
    slices = b.reshape_to(op.operands[0], [b.compute(tf.MulOp, batch, depth), *image])
    slices = pool(slices, op.ksize[2:4], op.strides[2:4])
    _, height, width, channels = b.extents(slices)
    columns = b.reshape_to(slices, [batch, depth, b.compute(tf.MulOp, height, width), channels])
    columns = pool(columns, (op.ksize[1], 1), (op.strides[1], 1))
    return b.reshape_to(columns, [*b.extents(columns)[:2], height, width, channels])


@expands(tf.LRNOp)
def local_response(b: ExpressionBuilder, op: tf.LRNOp) -> SSAValue:
    """The builtin keeps a running sum, in which one large value swamps all later channels."""
    x, window = op.input, op.window
    channels = b.extents(x)[3]
    radius = min(op.depth_radius, channels) if isinstance(channels, int) else op.depth_radius
    squares = b.pad(b.mul(x, x), {3: (radius, radius)})
    starts = tap_starts(replace(window, sizes=(1, 1, 1, 2 * radius + 1)))
    total = reduce(b.add, (b.cut(squares, {3: (start[3], channels)}) for start in starts))
    return b.mul(x, b.binary(tf.PowOp, b.add(b.mul(total, op.alpha), op.bias), -op.beta))


@expands(tf.PixelShuffleOp)
def shuffle_channels_last(b: ExpressionBuilder, op: tf.PixelShuffleOp) -> SSAValue | None:
    if op.data_format != "NCHW":
        return None
    image = b.transpose(op.operands[0], into_format(False, 4))
    return b.transpose(b(type(op), image, block_size=op.block_size), into_format(True, 4))
