"""Convolutions and their gradients. StableHLO wants its padding as an attribute, so where that
depends on a dynamic size, separate ops pad and crop around a convolution that needs none."""

from typing import Any

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, Dims
from conv_opt.geometry import Convolution, dilated
from conv_opt.passes.lowering.convolution import checked_geometry, lower_convolution
from conv_opt.passes.lowering.rules import lowers
from conv_opt.passes.lowering.rules.pooling import unpadded
from conv_opt.passes.lowering.rules.terms import Term
from conv_opt.tensors import shape_of, with_shape


@lowers(tf.ForwardConvolutionOp)
def forward(build: HloBuilder, op: tf.ForwardConvolutionOp) -> SSAValue:
    conv, dims = checked_geometry(op), build.dims(op.input)
    if conv.window.padding == "SAME" and _strides_dynamic_axis(conv):
        image = build.pad(op.input, _pads(build, conv, dims))
        output = _lower_unpadded(build, op, [image, op.filter], shape_of(op.result))
    else:
        output = lower_convolution(op, build=build)
    return _with_batch(build, conv, output, dims)


@lowers(tf.BackpropInputOp)
def backprop_input(build: HloBuilder, op: tf.BackpropInputOp) -> SSAValue:
    conv, source = checked_geometry(op), build.dims(op.out_backprop)
    if not _strides_dynamic_axis(conv):
        return _with_batch(build, conv, lower_convolution(op, build=build), source)
    layout, given = conv.layout, build.entries(op.input_sizes)
    spatial = given if len(given) == len(layout.spatial) else layout.spatial_of(given)
    channels = conv.input_channels or 0
    dims = layout.arrange(source[layout.batch], spatial, channels)
    # A size operand of which only the channels are known.
    unknown = build.runtime_size(op.out_backprop, layout.batch)
    sizes = build.ints(layout.arrange(unknown, [unknown] * len(spatial), channels))
    operands = [sizes, op.filter, _spread(build, conv, op.out_backprop)]
    covered = _lower_unpadded(build, op, operands, None, strides=(1,) * layout.rank)
    covered = _with_batch(build, conv, covered, source)
    return unpadded(Term(build, covered), _pads(build, conv, dims), dims)


@lowers(tf.BackpropFilterOp)
def backprop_filter(build: HloBuilder, op: tf.BackpropFilterOp) -> SSAValue:
    conv, dims = checked_geometry(op), build.dims(op.input)
    if not _strides_dynamic_axis(conv):
        return lower_convolution(op, build=build)
    gradient, pads = _spread(build, conv, op.out_backprop), list(_pads(build, conv, dims))
    window = zip(conv.layout.spatial, conv.window.sizes, conv.window.dilations, strict=True)
    for axis, taps, dilation in window:
        before, covered = (
            pads[axis][0],
            build.dims(gradient)[axis] + dilated(taps or 0, dilation) - 1,
        )
        pads[axis] = (before, covered - before - dims[axis])
    operands = [build.pad(op.input, pads), op.filter_sizes, gradient]
    return _lower_unpadded(build, op, operands, conv.filter_shape, strides=(1,) * len(dims))


def _strides_dynamic_axis(conv: Convolution) -> bool:
    axes = zip(conv.input_sizes, conv.window.strides, strict=True)
    return any(size is None and stride > 1 for size, stride in axes)


def _pads(build: HloBuilder, conv: Convolution, dims: Dims) -> tuple[tuple[Dim, Dim], ...]:
    pads = build.window_pads(conv.window, conv.layout.spatial_of(dims))
    return conv.layout.arrange((0, 0), pads, (0, 0))


def _spread(build: HloBuilder, conv: Convolution, gradient: SSAValue) -> SSAValue:
    """The gradient that the same convolution would have with stride 1."""
    gaps = conv.layout.arrange(0, [stride - 1 for stride in conv.window.strides], 0)
    return build.pad(gradient, [(0, 0)] * len(gaps), interior=gaps)


def _lower_unpadded(
    build: HloBuilder, op: tf.ConvolutionOp, operands: list[SSAValue], shape: Any, **changes: Any
) -> SSAValue:
    settings = {**op.properties, **changes, "padding": "VALID"}
    twin = type(op).make(*operands, type=with_shape(op.result, shape), **settings)
    try:
        return lower_convolution(twin, build=build)
    finally:
        twin.drop_all_references()


def _with_batch(build: HloBuilder, conv: Convolution, value: SSAValue, source: Dims) -> SSAValue:
    batch = conv.layout.batch
    return build.declare(value, [n if axis == batch else None for axis, n in enumerate(source)])
