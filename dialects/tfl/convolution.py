"""TFLite's three convolutions. Images are NHWC, and each op adds a bias and an activation."""

from collections.abc import Iterable
from typing import ClassVar, cast

from xdsl.dialects.builtin import NoneType
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def

from conv_opt.dialects.tf.base import shape_in, to_ints
from conv_opt.dialects.tfl.base import LayerOp, activate
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import REAL, Satisfies, tensor_of
from conv_opt.ir.geometry import Convolution, Padding, Window
from conv_opt.ir.layers import ConvolutionInterface
from conv_opt.ir.layout import NHWC, Layout, Permutation, inverse
from conv_opt.ir.op import Checks, InferenceFailure, define_op
from conv_opt.ir.permuting import ImageInterface
from conv_opt.ir.shapes import Shape, ranked, require
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array
from conv_opt.numerics import convolution as kernels

BIAS = Satisfies(
    lambda type: isinstance(type, NoneType) or REAL.predicate(type),
    "must be a tensor of numbers or none, but got '{}'",
)


def with_bias(x: Array, bias: Array | None) -> Array:
    if bias is None:
        return x
    require(bias.size == x.shape[-1], "needs one bias per channel")
    return x + bias.reshape(-1)


class ConvolutionOp(LayerOp, ConvolutionInterface, ImageInterface):
    FILTER_ORDER: ClassVar[Permutation]
    """The transpose that makes the filter from TensorFlow's, in its grouped shape."""

    padding = properties.string(among=("SAME", "VALID"))
    stride_h = properties.integer(bits=32)
    stride_w = properties.integer(bits=32)

    @property
    def dilations(self) -> tuple[int, int]:
        return (1, 1)

    def window(self, filter: Shape) -> Window:
        strides = (self.stride_h, self.stride_w)
        require(min(*strides, *self.dilations) > 0, "requires positive strides and dilations")
        sizes = NHWC.spatial_of(ranked(filter, 4))
        return Window(sizes, strides, self.dilations, cast(Padding, self.padding))

    def check(self) -> None:
        self.window(shape_of(self.operands[1]))

    def work(self) -> int:
        filter = ranked(shape_of(self.operands[1]), 4)
        return shapes.count((*ranked(self.infer_shape(), 4)[:-1], *filter)) or 0

    def finish(self, image: Array, bias: Array | None) -> Array:
        return activate(self.fused_activation_function, with_bias(image, bias))

    def image_layouts(self) -> Iterable[tuple[SSAValue, Layout]]:
        return [(self.operands[self.MAIN], NHWC), (self.result, NHWC)]


class ForwardConvolutionOp(ConvolutionOp):
    input = operand_def(REAL)
    filter = operand_def(REAL)
    bias = operand_def(BIAS)
    dilation_h_factor = properties.integer(bits=32)
    dilation_w_factor = properties.integer(bits=32)

    @property
    def dilations(self) -> tuple[int, int]:
        return (self.dilation_h_factor, self.dilation_w_factor)

    def infer_shape(self) -> Shape:
        input, filter = ranked(shape_of(self.input), 4), ranked(shape_of(self.filter), 4)
        sizes = self.window(filter).output_sizes(NHWC.spatial_of(input))
        return NHWC.arrange(input[0], sizes, filter[self.CHANNEL_AXIS])

    def compute(self, input: Array, filter: Array, bias: Array | None) -> Array:
        window, shape = self.window(filter.shape), ranked(input.shape, 4)
        weights = filter.transpose(inverse(self.FILTER_ORDER))
        conv = Convolution(NHWC, window, shape, weights.shape)
        conv.check()
        return self.finish(kernels.forward(conv, input, weights), bias)


@define_op
class Conv2DOp(ForwardConvolutionOp):
    """The filter is [output channels, height, width, input channels per group]."""

    name = "tfl.conv_2d"
    FILTER_ORDER: ClassVar = (3, 0, 1, 2)
    CHECKS: ClassVar = Checks.RESULTS

    def check(self) -> None:
        if {rank_of(self.input), rank_of(self.filter)} - {4, None}:
            raise InferenceFailure("Invalid ranks: its input and its filter need rank 4")
        super().check()

    def infer_shape(self) -> Shape:
        return None if rank_of(self.filter) is None else super().infer_shape()


@define_op
class DepthwiseConv2DOp(ForwardConvolutionOp):
    """The filter is [1, height, width, output channels].

    Like the runtime, evaluation takes the multiplier from the shapes, not from the attribute.
    """

    name = "tfl.depthwise_conv_2d"
    FILTER_ORDER: ClassVar = (2, 0, 1, 3)
    CHANNEL_AXIS: ClassVar = 3
    depth_multiplier = properties.integer(bits=32)

    def compute(self, input: Array, filter: Array, bias: Array | None) -> Array:
        require(filter.shape[:1] == (1,), "needs a filter whose first size is 1")
        return super().compute(input, filter, bias)


@define_op
class TransposeConvOp(ConvolutionOp):
    """`tf.Conv2DBackpropInput`, without groups or dilations.

    The filter is [output channels, height, width, input channels], and is not reversed.
    """

    name = "tfl.transpose_conv"
    FILTER_ORDER: ClassVar = (2, 0, 1, 3)
    MAIN: ClassVar = 2
    CHECKS: ClassVar = Checks.RESULTS
    output_shape = operand_def(tensor_of("32-bit integer", "int", bits=(32,)))
    filter = operand_def(REAL)
    input = operand_def(REAL)
    bias = operand_def(BIAS)

    def infer_shape(self) -> Shape:
        return ranked(shape_in(self.output_shape), 4)

    def compute(self, sizes: Array, filter: Array, input: Array, bias: Array | None) -> Array:
        window = self.window(filter.shape)
        weights = filter.transpose(inverse(self.FILTER_ORDER))
        conv = Convolution(NHWC, window, ranked(to_ints(sizes), 4), weights.shape)
        conv.check()
        fits = conv.groups == 1 and conv.output_shape == input.shape
        require(fits, "has an output shape that does not fit its input and its filter")
        return self.finish(kernels.backprop_input(conv, weights, input), bias)
