"""Convolutions and pooling."""

import operator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from math import inf
from typing import cast

from conv_opt.analysis.sizes import static_ints, static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dims
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Convolution, Pads, Window
from conv_opt.ir.shapes import ShapeError, Sizes
from conv_opt.ir.tensors import element_of, is_float, with_shape
from conv_opt.ir.walking import sole_user
from conv_opt.passes.backprop import padded_convolution as padded
from conv_opt.passes.backprop.tf_phases import lower_to_phases
from conv_opt.passes.decompose.pooling import taps_of
from conv_opt.passes.targets.windows import (
    WINDOWED,
    constant_window,
    in_format,
    is_rectified,
    reapply,
)
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_MAX_GROUPS = 64


def _is_same(window: Window, sizes: Sizes) -> bool:
    """Whether its padding is what SAME would give."""
    with suppress(ShapeError):
        return window.pads(sizes) == replace(window, padding="SAME").pads(sizes)
    return False


RULES.add(dict.fromkeys(WINDOWED, partial(in_format, channels_first=False)))
RULES.add({tf.MaxPoolV2Op: constant_window})


# Convolutions


@RULES.of(tf.Conv2DOp, tf.DepthwiseConv2dNativeOp)
def name_padding(op: tf.ForwardConvolutionOp, x: Tensor, filter: Tensor) -> Tensor | None:
    """Conv2D(Pad(x), w) {VALID}  =>  Conv2D(x, w) {SAME}, where that is the same padding
    Conv2D(x, w) {EXPLICIT}    =>  Conv2D(Pad(x), w) {VALID}, where it is not
    """
    if op.padding == "SAME":
        return None
    conv = op.geometry
    if op.padding == "VALID":
        if not isinstance(pad := op.input.owner, tf.PadOp) or not (pads := _spatial_pads(pad)):
            return None
        x, window = x.of(pad.operands[0]), replace(conv.window, padding=pads)
        conv = replace(conv, window=window, input_shape=shapes.ranked(x.shape, 4))
    if _is_same(conv.window, conv.input_sizes):
        return reapply(op, x, filter, padding="SAME")
    if op.padding == "EXPLICIT":
        return reapply(op, x.pad([(0, 0), *conv.pads, (0, 0)]), filter, padding="VALID")
    return None


def _spatial_pads(pad: tf.PadOp) -> Pads | None:
    amounts = static_ints(pad.operands[1])
    if amounts is None or len(amounts) != 8 or any((*amounts[:2], *amounts[6:])):
        return None
    return tf.pairs(amounts[2:6])


@RULES.of(tf.Conv2DOp)
def as_depthwise(op: tf.Conv2DOp, x: Tensor, filter: Tensor) -> Tensor | None:
    """With one input channel in each group, the depthwise kernel is the faster one."""
    conv = op.geometry
    if (
        conv.groups in (None, 1)
        or not shapes.is_static(shape := conv.filter_shape)
        or shape[2] != 1
    ):
        return None
    filter = filter.reshape((*shape[:2], conv.groups, shapes.quotient(shape[-1], conv.groups)))
    kept = {key: value for key, value in op.properties.items() if key != "use_cudnn_on_gpu"}
    return x.apply(tf.DepthwiseConv2dNativeOp, filter, **kept)


def _groups_of(x: Tensor, count: int) -> list[Tensor]:
    """Equal parts of the last axis."""
    size = x.dims[-1] // count
    return [x.slice_axis(x.axes[-1], size * group, size * (group + 1)) for group in range(count)]


@RULES.of(tf.Conv3DOp)
def split_groups(op: tf.Conv3DOp, x: Tensor, filter: Tensor) -> Tensor | None:
    """Conv3D(x, w)  =>  ConcatV2(Conv3D(x[..., :n], w[..., :m]), ...)"""
    conv = op.geometry
    if conv.groups is None or conv.output_channels is None:
        raise Declined("it has a dynamic number of channels")
    if conv.groups == 1:
        return None
    pairs = zip(_groups_of(x, conv.groups), _groups_of(filter, conv.groups), strict=True)
    return concatenate([reapply(op, *pair) for pair in pairs], 4)


@RULES.of(tf.BackpropInputOp)
def simple_backprop(
    op: tf.BackpropInputOp, sizes: Tensor, filter: Tensor, x: Tensor
) -> Tensor | None:
    """LiteRT's transposed convolutions have no groups, dilations or explicit padding."""
    conv = op.geometry
    if conv.groups is None:
        raise Declined("it has a dynamic number of channels")
    # Phases are interleaved by reshapes, or else by DepthToSpace.
    strides, is_static = conv.window.strides, shapes.is_static(conv.input_sizes)
    has_phases = is_static or max(strides) == 1 or (len(strides) == 2 and len(set(strides)) == 1)
    if conv.groups == 1 and not conv.depthwise:
        if max(conv.window.dilations) == 1:
            return _without_padding(op, sizes, filter, x) if op.padding == "EXPLICIT" else None
        if not has_phases and shapes.is_static(conv.filter_shape):
            return _one_for_each_tap(op, sizes, filter, x)
    elif not has_phases:
        return _one_for_each_group(op, sizes, filter, x)
    return x.of(lower_to_phases(x.build, op))


def _spatial_sizes(conv: Convolution, sizes: Tensor) -> Dims:
    if shapes.is_static(conv.input_sizes):
        return conv.input_sizes
    return sizes.entries() if sizes.shape == (2,) else sizes.entries()[1:-1]


def _one_for_each_tap(op: tf.BackpropInputOp, sizes: Tensor, filter: Tensor, x: Tensor) -> Tensor:
    """The sum of a 1x1 layer for each tap, moved to its place. A filter with zeros in its holes
    would carry a NaN to pixels that do not depend on it.
    """
    conv, (batch, *counts, _) = op.geometry, x.dims
    window, channels = conv.window, cast(int, conv.input_channels)
    shape = [batch, *map(operator.mul, counts, window.strides), channels]
    terms: list[Tensor] = []
    for starts, _ in taps_of(window, tuple(counts)):
        tap = [at // step for at, step in zip(starts, window.dilations, strict=True)]
        weights = filter.slice([*tap, 0, 0], [*(at + 1 for at in tap), *filter.dims[-2:]])
        share = reapply(op, shape, weights, x, dilations=(1,) * op.RANK, padding="VALID")
        margins = [(at, window.extent(axis) - 1 - at) for axis, at in enumerate(starts)]
        terms.append(share.pad([(0, 0), *margins, (0, 0)]))
    total, wanted = reduce(operator.add, terms), _spatial_sizes(conv, sizes)
    first = [before for before, _ in x.build.window_pads(window, wanted)]
    last = [start + size for start, size in zip(first, wanted, strict=True)]
    return total.slice([0, *first, 0], (total.dims[0], *last, channels))


def _one_for_each_group(op: tf.BackpropInputOp, sizes: Tensor, filter: Tensor, x: Tensor) -> Tensor:
    """For what phases cannot do: unequal strides, or three of them, on dynamic sizes."""
    shape, groups = op.geometry.grouped_filter_shape, cast(int, op.geometry.groups)
    if not shapes.is_static(shape) or groups > _MAX_GROUPS or sizes.shape == (2,):
        raise Declined(f"with strides on dynamic sizes it needs at most {_MAX_GROUPS} known groups")
    own_sizes = [*sizes.entries()[:-1], shape[-2]]
    kind = tf.Conv2DBackpropInputOp if op.RANK == 4 else tf.Conv3DBackpropInputV2Op
    pairs = zip(_groups_of(filter.reshape(shape), groups), _groups_of(x, groups), strict=True)
    parts = [x.build.apply(kind, own_sizes, *pair, **op.properties) for pair in pairs]
    return concatenate(parts, op.RANK - 1)


def _without_padding(op: tf.BackpropInputOp, sizes: Tensor, filter: Tensor, x: Tensor) -> Tensor:
    """The gradient of the padded input, cropped. Or SAME, where that is the same padding."""
    conv = op.geometry
    is_same = _is_same(conv.window, conv.input_sizes)
    pads = ((0, 0), (0, 0)) if is_same else conv.pads
    grown = (n + sum(pad) for n, pad in zip(_spatial_sizes(conv, sizes), pads, strict=True))
    shape = [x.dims[0], *grown, cast(int, conv.input_channels)]
    whole = reapply(op, shape, filter, x, padding="SAME" if is_same else "VALID")
    return x.of(padded.crop(x.build, whole.value, conv.layout, pads))


@RULES.of(tf.BiasAddOp, tf.ReluOp, tf.Relu6Op)
def delay_crop(op: tf.TFOp, x: Tensor, *others: Tensor) -> Tensor | None:
    """Relu(Slice(Conv2DBackpropInput(x)))  =>  Slice(Relu(Conv2DBackpropInput(x))), to be fused"""
    crop = x.value.owner
    if not isinstance(crop, tf.SliceOp | tf.StridedSliceOp) or sole_user(crop.result) is not op:
        return None
    if isinstance(crop, tf.StridedSliceOp) and not _only_crops(crop):
        return None
    layer, whole = crop.input.owner, x.of(crop.input)
    layer = layer.operands[0].owner if isinstance(layer, tf.BiasAddOp | tf.AddV2Op) else layer
    if not isinstance(layer, tf.BackpropInputOp) or sole_user(crop.input) is not crop:
        return None
    if whole.dims[-1] != x.dims[-1] or getattr(op, "data_format", "NHWC") != "NHWC":
        return None
    return reapply(crop, reapply(op, whole, *others), *map(x.of, crop.operands[1:]))


def _only_crops(op: tf.StridedSliceOp) -> bool:
    keeps_axes = not (op.new_axis_mask or op.shrink_axis_mask)
    return keeps_axes and set(static_ints(op.operands[3]) or ()) == {1}


# Pooling


@RULES.of(tf.MaxPoolOp)
def pad_before_pool(op: tf.MaxPoolOp, x: Tensor) -> Tensor | None:
    """MaxPool(x) {EXPLICIT}  =>  MaxPool(PadV2(x, -inf)) {VALID}"""
    if op.padding != "EXPLICIT" or not is_float(op.input):
        return None
    if _is_same(op.window, static_part(x.dims)):
        return reapply(op, x, padding="SAME")
    # XNNPACK only pads with zeros. They do no harm in a window that also holds a pixel.
    pads = tf.pairs(op.explicit_paddings)
    is_narrow = all(max(pad) < size for pad, size in zip(pads, op.ksize, strict=True))
    return reapply(
        op, x.pad(pads, 0 if is_narrow and is_rectified(x.value) else -inf), padding="VALID"
    )


@RULES.of(tf.MaxPool3DOp, tf.AvgPool3DOp)
def pool_in_two_steps(op: tf.PoolingOp, x: Tensor) -> Tensor | None:
    """Over the height and the width of each slice, and then over the depth.

    The elements inside a window form a box, so the mean of the means is the window's.
    """
    if {op.ksize[0], op.ksize[4], op.strides[0], op.strides[4]} != {1}:
        return None
    kind = tf.MaxPoolOp if isinstance(op, tf.MaxPoolingOp) else tf.AvgPoolOp

    def pool(x: Tensor, sizes: tuple[int, ...], strides: tuple[int, ...]) -> Tensor:
        if max(*sizes, *strides) == 1:
            return x
        return x.apply(kind, ksize=(1, *sizes, 1), strides=(1, *strides, 1), padding=op.padding)

    batch, depth, *image = x.dims
    slices = pool(x.reshape([batch * depth, *image]), op.ksize[2:4], op.strides[2:4])
    _, height, width, channels = slices.dims
    columns = slices.reshape([batch, depth, height * width, channels])
    columns = pool(columns, (op.ksize[1], 1), (op.strides[1], 1))
    return columns.reshape([*columns.dims[:2], height, width, channels])


@RULES.of(tf.XlaConvV2Op)
def general_convolution(op: tf.XlaConvV2Op, x: Tensor, kernel: Tensor, *_: Tensor) -> Tensor | None:
    """It is raised as HLO's convolution is."""
    # Imported late, so that other models export without HLO's ops.
    from conv_opt.dialects.hlo.convolution import ConvolutionOp
    from conv_opt.passes.raising.hlo.convolution import raise_convolution

    if (conv := op.general) is None or not is_float(op.result):
        return None
    factors = (each.convert(element_of(op.result)).value for each in (x, kernel))
    type = with_shape(op.result, op.infer_shape())
    general = x.build.insert(ConvolutionOp(*factors, type=type, **conv.settings))
    return x.of(raise_convolution(general, x.build))
