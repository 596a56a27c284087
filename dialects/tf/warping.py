"""Projective transforms and grey-scale dilation. Always NHWC, and not in TensorFlow's dialect."""

from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def

from conv_opt.dialects.tf.base import shape_in, to_ints
from conv_opt.dialects.tf.checks import has_rank, same_size
from conv_opt.dialects.tf.counting import largest_float
from conv_opt.dialects.tf.image import ChannelsLastOp
from conv_opt.dialects.tf.undeclared import undeclared
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import REAL, TENSOR
from conv_opt.ir.geometry import Padding, Window
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, Sizes, ranked, require
from conv_opt.ir.tensors import dtype_of, element_of, is_integer, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics import warping, windows
from conv_opt.numerics.evaluation import check_size


def _require_real_pixels(images: SSAValue) -> None:
    require(REAL.predicate(images.type), "needs integers or floats as pixels")


@define_op
class Dilation2DOp(ChannelsLastOp):
    """The largest sum of a pixel and the filter's entry over it, in each window and channel."""

    name = "tf.Dilation2D"
    input = operand_def(TENSOR)
    filter = operand_def(TENSOR)
    strides = undeclared(properties.integers())
    rates = undeclared(properties.integers())
    padding = undeclared(properties.string(among=("SAME", "VALID")))

    def window(self, filter: Sizes) -> Window:
        """Over the height and the width."""
        for name, steps in (("strides", self.strides), ("rates", self.rates)):
            spatial = len(steps) == 4 and steps[0] == steps[3] == 1 and min(steps) > 0
            require(spatial, f"needs {name} of the form [1, height, width, 1]")
        require(0 not in filter[:2], "has an empty filter")
        return Window(filter[:2], self.strides[1:3], self.rates[1:3], cast(Padding, self.padding))

    def lowest(self) -> float:
        """The result where a window meets only padding."""
        dtype = dtype_of(self.input)
        return np.iinfo(dtype).min if is_integer(self.input) else -largest_float(dtype)

    def _shape_for(self, input: Shape, filter: Shape) -> Sizes:
        _require_real_pixels(self.operands[0])
        alike = element_of(self.input) == element_of(self.filter)
        require(alike, "needs a filter of its input's element type")
        input, filter = ranked(input, 4), ranked(filter, 3)
        require(same_size(input[3], filter[2]), "has a filter for another number of channels")
        return (input[0], *self.window(filter).output_sizes(input[1:3]), input[3])

    def infer_shape(self) -> Shape:
        return self._shape_for(shape_of(self.input), shape_of(self.filter))

    def work(self) -> int:
        taps = shapes.count((shape_of(self.filter) or ())[:2]) or 0
        return taps * (shapes.count(shape_of(self.input)) or 0)

    def evaluate(self, input: Array, filter: Array) -> Array:
        shape = cast(tuple[int, ...], self._shape_for(input.shape, filter.shape))
        window, output = self.window(filter.shape), np.full(shape, self.lowest(), input.dtype)
        pads = [(0, 0), *window.pads(input.shape[1:3]), (0, 0)]
        padded, inside = windows.pad(input, pads), windows.pad(np.ones(input.shape, bool), pads)
        for tap, (rows, columns) in windows.taps(window, input.shape[1:3]):
            sums = padded[:, rows, columns] + filter[tap]
            output = np.where(inside[:, rows, columns] & (sums > output), sums, output)
        return output


class ProjectiveTransformOp(ChannelsLastOp):
    """Each transform's 8 numbers map a pixel of the result to the point that it is read from."""

    interpolation = undeclared(properties.string(among=("NEAREST", "BILINEAR")))
    fill_mode = undeclared(
        properties.string("CONSTANT", ("CONSTANT", "NEAREST", "REFLECT", "WRAP"))
    )

    def _shape_for(self, images: Shape, transforms: Shape, size: Shape) -> Sizes:
        _require_real_pixels(self.operands[0])
        floats = (self.operands[1], *self.operands[3:])
        require(all(element_of(x) == f32 for x in floats), "needs f32 transforms and fill")
        require(all(has_rank(fill, 0) for fill in self.operands[3:]), "needs a scalar fill")
        (batch, _, _, channels), (count, length) = ranked(images, 4), ranked(transforms, 2)
        fits = same_size(length, 8) and (count == 1 or same_size(count, batch))
        require(fits, "needs 8 numbers for all images, or for each")
        height, width = ranked(size, 2)
        require(all(n is None or n > 0 for n in (height, width)), "needs a positive size")
        return (batch, height, width, channels)

    def infer_shape(self) -> Shape:
        images, transforms, size = self.operands[:3]
        return self._shape_for(shape_of(images), shape_of(transforms), shape_in(size))

    def evaluate(self, images: Array, transforms: Array, size: Array, *fill: Array) -> Array:
        shape = self._shape_for(images.shape, transforms.shape, to_ints(size))
        check_size([size or 1 for size in shape])
        filler = (fill[0] if fill else np.zeros(())).astype(dtype_of(self.result))
        return warping.warp(
            images, transforms, to_ints(size), filler, self.interpolation, self.fill_mode
        )


@define_op
class ImageProjectiveTransformV2Op(ProjectiveTransformOp):
    name = "tf.ImageProjectiveTransformV2"
    images = operand_def(TENSOR)
    transforms = operand_def(TENSOR)
    output_shape = operand_def(TENSOR)


@define_op
class ImageProjectiveTransformV3Op(ProjectiveTransformOp):
    name = "tf.ImageProjectiveTransformV3"
    images = operand_def(TENSOR)
    transforms = operand_def(TENSOR)
    output_shape = operand_def(TENSOR)
    fill_value = operand_def(TENSOR)
