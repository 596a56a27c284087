"""TensorFlow's convolutions as TFLite's."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf, tfl
from conv_opt.ir import shapes
from conv_opt.ir.dense import Elements
from conv_opt.ir.geometry import Convolution
from conv_opt.ir.layout import NHWC
from conv_opt.ir.tensors import element_of, shape_of, tensor_type, with_shape
from conv_opt.passes.general.folding import fold
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value
from conv_opt.rewrite.pattern import Legalization

_MAX_STEP = 2**15 - 1
"""The runtime keeps strides, dilations and padding in 16 bits."""


class LowerConvolution(Legalization):
    """Replaces a tf op by what `legalize` builds, in which filters are folded at once."""

    DIALECT = "tfl"

    def legalize(self, op: Any, build: Builder) -> SSAValue:
        raise NotImplementedError

    def rewrite(self, op: Operation, build: Builder) -> None:
        replace_value(op.results[0], self.legalize(op, build))
        for added in build.inserted:
            fold(added)


@dataclass
class LowerForwardConvolution(LowerConvolution):
    """Conv2D(x, w)                 =>  conv_2d(x, Transpose(w), zeros)
    DepthwiseConv2dNative(x, w)  =>  depthwise_conv_2d(x, Reshape(w), zeros)

    Explicit padding becomes a Pad of x.
    """

    ROOT = (tf.Conv2DOp, tf.DepthwiseConv2dNativeOp)

    elements: Collection[Attribute]

    def legalize(self, op: tf.ForwardConvolutionOp, build: Builder) -> SSAValue:
        # The declared result is carried over unchecked: TensorFlow's suites have wrong ones.
        conv = op.checked(shape_of(op.input), shape_of(op.filter), None)
        _check_supported(op, conv, (op.input, op.filter), self.elements)
        if not shapes.is_static(filter_shape := conv.filter_shape):
            raise Declined("its filter has a dynamic size")
        if conv.input_shape[-1] is None:
            raise Declined("its input has a dynamic number of channels")
        channels, input, settings = cast(int, conv.output_channels), op.input, _settings(conv)
        settings["dilation_h_factor"], settings["dilation_w_factor"] = conv.window.dilations
        if op.padding == "EXPLICIT":
            amounts = build.ints(sum(NHWC.arrange((0, 0), conv.pads, (0, 0)), ()), shape=(4, 2))
            # Unranked, as TensorFlow prints it. -tfl-legalize-tf fills the shape in.
            input = build(tf.PadOp, input, amounts, type=with_shape(input, None))
        if conv.depthwise:
            kind, settings["depth_multiplier"] = tfl.DepthwiseConv2DOp, filter_shape[-1]
            filter = build.reshape(op.filter, (1, *filter_shape[:2], channels))
        else:
            kind = tfl.Conv2DOp
            filter = build(tf.TransposeOp, op.filter, build.ints(kind.FILTER_ORDER))
        bias = build.constant(Elements.from_values([0], (channels,), element_of(input)))
        return build(kind, input, filter, bias, type=op.result.type, **settings)


class LowerBackpropInput(LowerConvolution):
    """Conv2DBackpropInput(sizes, w, dy)  =>  transpose_conv(sizes, transpose(w), dy, none)

    Both ops scatter each element of dy through the filter, so it is not reversed.
    """

    ROOT = tf.Conv2DBackpropInputOp

    def legalize(self, op: tf.Conv2DBackpropInputOp, build: Builder) -> SSAValue:
        input, filter, gradient = op.shapes()
        # The gradient must fit the size operand. As above, the declared result need not.
        op.checked(op.infer_shape(), filter, gradient)
        conv = op.checked(input, filter, None)
        _check_supported(op, conv, (op.filter, op.out_backprop), [f32])
        if op.padding == "EXPLICIT":
            raise Declined("tfl.transpose_conv has no explicit padding")
        if conv.window.dilations != (1, 1):
            raise Declined("tfl.transpose_conv has no dilations")
        if conv.groups != 1:
            raise Declined("it may have groups, which tfl.transpose_conv has not")
        sizes = _output_shape(op, conv, build)
        weights = build(tfl.TransposeOp, op.filter, build.ints(tfl.TransposeConvOp.FILTER_ORDER))
        operands = (sizes, weights, op.out_backprop, tfl.absent(build))
        return build(tfl.TransposeConvOp, *operands, type=op.result.type, **_settings(conv))


def _output_shape(op: tf.BackpropInputOp, conv: Convolution, build: Builder) -> SSAValue:
    """All four sizes, where `input_sizes` may hold just the height and the width."""
    if op.input_sizes.type == tensor_type((4,), i32):
        return op.input_sizes
    if shapes.is_static(conv.input_shape) and max(conv.input_shape) < 2**31:
        return build.ints(conv.input_shape)
    if op.input_sizes.type != tensor_type((2,), i32):
        raise Declined("its input_sizes are not two or four 32-bit integers")
    batch = build(tf.SliceOp, build(tf.ShapeOp, op.out_backprop), build.ints([0]), build.ints([1]))
    channels = build.ints([cast(int, conv.input_channels)])
    return build(tf.ConcatV2Op, batch, op.input_sizes, channels, build.scalar(0))


def _check_supported(
    op: tf.ConvolutionOp,
    conv: Convolution,
    operands: Collection[SSAValue],
    elements: Collection[Attribute],
) -> None:
    element = element_of(op.result)
    if element not in elements or any(element_of(value) != element for value in operands):
        raise Declined("TFLite has no convolution of its element type")
    if conv.layout != NHWC:
        raise Declined("TFLite needs NHWC: run --to-nhwc first")
    if max(*conv.window.strides, *conv.window.dilations) > _MAX_STEP:
        raise Declined("its strides or dilations are too large for TFLite")


def _settings(conv: Convolution) -> dict[str, Any]:
    return {
        "fused_activation_function": "NONE",
        "padding": "SAME" if conv.window.padding == "SAME" else "VALID",
        "stride_h": conv.window.strides[0],
        "stride_w": conv.window.strides[1],
    }
