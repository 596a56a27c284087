"""Convolutions and their gradients. Each op hands out one `Convolution`, its geometry."""

from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, cast

from xdsl.ir import SSAValue
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, known_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects.tf.base import (
    FLOATS,
    FORMATS_2D,
    FORMATS_3D,
    SingleResultOp,
    define_typed,
    pairs,
    per_axis,
    shape_in,
    to_ints,
)
from conv_opt.dialects.tf.checks import require_rank
from conv_opt.dialects.tf.permuting import FormattedOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import FLOAT, INDEX, INT32, REAL, one_of
from conv_opt.ir.geometry import Convolution, Padding, Pads, Window
from conv_opt.ir.layers import ConvolutionInterface, ForwardInterface, LayerInterface, WeightAxes
from conv_opt.ir.layout import Layout, Permutation
from conv_opt.ir.op import Checks
from conv_opt.ir.shapes import Shape, ShapeError, Sizes, formatted, ranked, require
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array
from conv_opt.numerics import convolution as kernels


class ConvolutionOp(SingleResultOp, FormattedOp, ConvolutionInterface):
    """Any of the nine: 2-D, depthwise or 3-D, and forward or one of the two gradients."""

    RANK: ClassVar[int] = 4
    DEPTHWISE: ClassVar[bool] = False

    data_format = properties.string("NHWC", FORMATS_2D)
    dilations = properties.integers((1, 1, 1, 1))
    padding = properties.string(among=("SAME", "VALID", "EXPLICIT"))
    strides = properties.integers()

    @property
    def layout(self) -> Layout:
        return Layout.named(self.data_format)

    @property
    def geometry(self) -> Convolution:
        """The forward convolution, with every size that the types and size operands tell.

        Raises ShapeError if TensorFlow could not run the op, which its verifier does not ensure.
        """
        return self.checked(*self.shapes())

    def shapes(self) -> tuple[Shape, Shape, Shape]:
        """Of the forward convolution's input, filter and output."""
        raise NotImplementedError

    def checked(self, input: Shape, filter: Shape, output: Shape) -> Convolution:
        conv, layout = self.unchecked(input, filter), self.layout
        for axis in (layout.batch, layout.channel):
            plain = (self.strides[axis], self.dilations[axis], self._pads()[axis]) == (1, 1, (0, 0))
            require(plain, "has a stride, dilation or padding on the batch or channel axis")
        conv.check()
        implied = conv.output_shape
        require(
            shapes.compatible(implied, output),
            "has sizes that contradict each other: "
            f"{formatted(output)} should be {formatted(implied)}",
        )
        return conv

    def unchecked(self, input: Shape, filter: Shape) -> Convolution:
        self.check_attributes()
        layout, filter = self.layout, ranked(filter, self.RANK)
        padding = layout.spatial_of(self._pads()) if self.padding == "EXPLICIT" else self.padding
        strides, dilations = layout.spatial_of(self.strides), layout.spatial_of(self.dilations)
        window = Window(filter[:-2], strides, dilations, cast(Padding, padding))
        return Convolution(layout, window, ranked(input, self.RANK), filter, self.DEPTHWISE)

    def check_steps(self) -> None:
        for name, values in (("strides", self.strides), ("dilations", self.dilations)):
            require(len(values) == self.RANK, f"requires {name} attribute length to be {self.RANK}")
            require(min(values) > 0, f"requires positive {name}")

    def check_attributes(self) -> None:
        self.check_steps()
        if self.padding == "EXPLICIT":
            flat: tuple[int, ...] = getattr(self, "explicit_paddings", ())
            require(flat, "requires attribute 'explicit_paddings' with 'EXPLICIT' padding mode")
            length = 2 * self.RANK
            require(
                len(flat) == length, f"requires explicit_paddings attribute length to be {length}"
            )
            require(min(flat) >= 0, "requires non negative explicit paddings")

    def _pads(self) -> tuple[tuple[int, int], ...]:
        explicit = self.padding == "EXPLICIT"
        return pairs(getattr(self, "explicit_paddings", ()) if explicit else (0, 0) * self.RANK)

    def work(self) -> int:
        conv = self.geometry
        return shapes.count((*conv.output_shape, *conv.grouped_filter_shape[:-1])) or 0

    def output_channel_axis(self, rank: int) -> int:
        return self.layout.channel

    def _batch_of(self, image: SSAValue, sizes: SizeAnalysis) -> PartialDims:
        return (sizes.dims(image)[0], *[None] * (self.RANK - 1)) if rank_of(image) else ()


class ForwardConvolutionOp(ConvolutionOp, ForwardInterface):
    input = operand_def(REAL)
    filter = operand_def(REAL)

    def shapes(self) -> tuple[Shape, Shape, Shape]:
        return shape_of(self.input), shape_of(self.filter), shape_of(self.result)

    def infer_shape(self) -> Shape:
        conv = self.unchecked(shape_of(self.input), shape_of(self.filter))
        if shape_of(self.filter) is None:
            # SAME padding would tell more, but TensorFlow's suites expect no more than this.
            unknown = [None] * len(conv.input_sizes)
            return self.layout.arrange(conv.input_shape[0], unknown, None)
        return conv.output_shape

    def check(self) -> None:
        if self.DEPTHWISE:
            return
        require_rank(self.input, self.RANK, "operands")
        require_rank(self.filter, self.RANK, "operands")
        conv = self.unchecked(shape_of(self.input), shape_of(self.filter))
        channels, per_group = conv.input_channels, conv.filter_shape[-2]
        require(
            channels is None or per_group is None or (per_group and channels % per_group == 0),
            "requires the number of input channels to be divisible by the number of filter input "
            f"channels; found {channels} and {per_group}, respectively",
        )
        try:
            self.infer_shape()
        except ShapeError as error:
            raise ShapeError(f"failed to infer returned types: it {error}") from None

    def evaluate(self, input: Array, filter: Array) -> Array:
        return kernels.forward(self.checked(input.shape, filter.shape, None), input, filter)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return self._batch_of(self.input, sizes)

    def weight_axes(self, shape: tuple[int, ...], channels: int) -> WeightAxes:
        require(len(shape) >= 2, "has weights of rank 0 or 1")
        return WeightAxes(len(shape) - 2, span=2) if self.DEPTHWISE else WeightAxes(len(shape) - 1)

    def forward_geometry(self) -> Convolution:
        return self.geometry

    def filter_order(self) -> Permutation:
        return tuple(range(self.RANK))

    def set_padding(self, pads: Pads, input_sizes: Sizes) -> None:
        window, name = self.geometry.window, "EXPLICIT"
        for candidate in ("SAME", "VALID"):
            with suppress(ShapeError):
                if replace(window, padding=candidate).pads(input_sizes) == pads:
                    name = candidate
        if name == "EXPLICIT" and self.RANK != 4:
            raise Declined("not folded: Conv3D cannot express this padding")
        flat = sum(self.layout.arrange((0, 0), pads, (0, 0)), ()) if name == "EXPLICIT" else ()
        self.padding = name
        if flat or "explicit_paddings" in self.properties:
            cast(_Plain, self).explicit_paddings = flat


class BackpropInputOp(ConvolutionOp, LayerInterface):
    """The gradient with respect to the input, also known as a transposed convolution."""

    MAIN: ClassVar = 2
    IMAGES: ClassVar = (2,)
    SIZES: ClassVar = 0
    input_sizes = operand_def(INDEX)
    filter = operand_def(REAL)
    out_backprop = operand_def(REAL)

    def shapes(self) -> tuple[Shape, Shape, Shape]:
        input = shapes.merge(self.infer_shape(), shape_of(self.result))
        return input, shape_of(self.filter), shape_of(self.out_backprop)

    def infer_shape(self) -> Shape:
        sizes = known_ints(self.input_sizes)
        return self.input_shape(sizes, shape_of(self.filter), shape_of(self.out_backprop))

    @property
    def hides_sizes(self) -> bool:
        """Whether `input_sizes` tells more than the result's type, as in GradientTape's exports."""
        if shapes.is_static(declared := shape_of(self.result)):
            return False
        try:
            return self.shapes()[0] != declared
        except shapes.ShapeError:
            return False

    def input_shape(self, sizes: Shape, filter: Shape, gradient: Shape) -> Sizes:
        """`input_sizes` holds the whole shape, or just the height and the width."""
        layout = self.layout
        batch, per_group = ranked(gradient, self.RANK)[layout.batch], ranked(filter, self.RANK)[-2]
        require(all(size is None or size >= 0 for size in sizes or ()), "has a negative size")
        if sizes is not None and len(sizes) == 2 == len(layout.spatial):
            return layout.arrange(batch, sizes, per_group)
        channels = per_group if self.DEPTHWISE else None
        implied = layout.arrange(batch, [None] * len(layout.spatial), channels)
        return ranked(shapes.merge(implied, sizes), self.RANK)

    def evaluate(self, sizes: Array, filter: Array, gradient: Array) -> Array:
        input = self.input_shape(to_ints(sizes), filter.shape, gradient.shape)
        conv = self.checked(input, filter.shape, gradient.shape)
        return kernels.backprop_input(conv, filter, gradient)

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return self._batch_of(self.out_backprop, sizes)

    def weight_axes(self, shape: tuple[int, ...], channels: int) -> WeightAxes:
        require(len(shape) >= 2, "has weights of rank 0 or 1")
        groups = 1 if self.DEPTHWISE else max(channels // shape[-2], 1)
        return WeightAxes(len(shape) - 2, groups=groups)


class BackpropFilterOp(ConvolutionOp):
    IMAGES: ClassVar = (0, 2)
    IMAGE_RESULT: ClassVar = False
    input = operand_def(REAL)
    filter_sizes = operand_def(INDEX)
    out_backprop = operand_def(REAL)

    def shapes(self) -> tuple[Shape, Shape, Shape]:
        filter = shapes.merge(self.infer_shape(), shape_of(self.result))
        return shape_of(self.input), filter, shape_of(self.out_backprop)

    def infer_shape(self) -> Shape:
        return ranked(shape_in(self.filter_sizes), self.RANK)

    def evaluate(self, input: Array, sizes: Array, gradient: Array) -> Array:
        conv = self.checked(input.shape, to_ints(sizes), gradient.shape)
        return kernels.backprop_filter(conv, input, gradient)


class _Plain(ConvolutionOp):
    explicit_paddings = properties.integers(())
    use_cudnn_on_gpu = properties.boolean(True)


class _Depthwise(ConvolutionOp):
    DEPTHWISE: ClassVar = True
    explicit_paddings = properties.integers(())


class _Volume(ConvolutionOp):
    RANK: ClassVar = 5
    data_format = properties.string("NDHWC", FORMATS_3D)
    dilations = properties.integers((1, 1, 1, 1, 1))
    padding = properties.string(among=("SAME", "VALID"))
    strides = per_axis(5)


_FLOAT_OR_INT32 = one_of(f"{FLOATS} i32")


@define_typed(_FLOAT_OR_INT32)
class Conv2DOp(_Plain, ForwardConvolutionOp):
    name = "tf.Conv2D"
    CHECKS: ClassVar = Checks.RESULTS


@define_typed(_FLOAT_OR_INT32, input_sizes=INT32)
class Conv2DBackpropInputOp(_Plain, BackpropInputOp):
    name = "tf.Conv2DBackpropInput"

    def check(self) -> None:
        for value in (self.filter, self.out_backprop):
            require_rank(value, self.RANK, "operands")
        require_rank(self.result, self.RANK, "result")
        self.check_steps()


@define_typed(FLOAT, filter_sizes=INT32)
class Conv2DBackpropFilterOp(_Plain, BackpropFilterOp):
    name = "tf.Conv2DBackpropFilter"


@define_typed(FLOAT)
class DepthwiseConv2dNativeOp(_Depthwise, ForwardConvolutionOp):
    name = "tf.DepthwiseConv2dNative"


@define_typed(FLOAT, input_sizes=INT32)
class DepthwiseConv2dNativeBackpropInputOp(_Depthwise, BackpropInputOp):
    name = "tf.DepthwiseConv2dNativeBackpropInput"


@define_typed(FLOAT, filter_sizes=INT32)
class DepthwiseConv2dNativeBackpropFilterOp(_Depthwise, BackpropFilterOp):
    name = "tf.DepthwiseConv2dNativeBackpropFilter"


@define_typed(FLOAT)
class Conv3DOp(_Volume, ForwardConvolutionOp):
    name = "tf.Conv3D"
    CHECKS: ClassVar = Checks.RESULTS


@define_typed(FLOAT, input_sizes=INDEX)
class Conv3DBackpropInputV2Op(_Volume, BackpropInputOp):
    name = "tf.Conv3DBackpropInputV2"


@define_typed(FLOAT, filter_sizes=INT32)
class Conv3DBackpropFilterV2Op(_Volume, BackpropFilterOp):
    name = "tf.Conv3DBackpropFilterV2"
