"""Resizing images."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import ClassVar

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.tf.base import (
    FLOATS,
    SIGNED,
    SingleResultOp,
    define_typed,
    shape_in,
    to_ints,
)
from conv_opt.dialects.tf.joining import ConcatV2Op
from conv_opt.dialects.tf.reshaping import ReshapeOp
from conv_opt.dialects.tf.sizes import ShapeOp
from conv_opt.dialects.tf.slicing import SliceOp
from conv_opt.dialects.tf.undeclared import undeclared
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import FLOAT, FLOAT32, INDEX, INT32, REAL, TENSOR, one_of
from conv_opt.ir.layout import NHWC, Layout, Permutation, into_format
from conv_opt.ir.permuting import ImageInterface, Move, PermuteInterface, uniform_move
from conv_opt.ir.shapes import Shape, Sizes, count, is_static, ranked, require
from conv_opt.ir.tensors import shape_of, with_shape
from conv_opt.lazy import Array
from conv_opt.numerics import resize
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import restore


class ChannelsLastOp(SingleResultOp, ImageInterface):
    """It only takes NHWC, and keeps the batch and the channels of its first operand."""

    def image_layouts(self) -> Iterable[tuple[SSAValue, Layout]]:
        return [(self.operands[0], NHWC), (self.result, NHWC)]

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        images = sizes.dims(self.operands[0])
        return (*images[:1], None, None, *images[3:])


class ResizeFamilyOp(ChannelsLastOp):
    """A resize or its gradient."""

    METHOD: ClassVar[resize.Method]

    align_corners = properties.boolean(False)

    def axes(self, source: Sequence[int], target: Sequence[int]) -> list[resize.Axis]:
        """The height and the width."""
        centered: bool = getattr(self, "half_pixel_centers", False)
        require(
            not (centered and self.align_corners), "cannot both align corners and center pixels"
        )
        require(
            len(source) == len(target) == 2 and min(*source, *target) > 0,
            "needs a positive height and width",
        )
        return [
            resize.Axis(n, m, self.align_corners, centered)
            for n, m in zip(source, target, strict=True)
        ]


def _resized_shape(images: Shape, size: Shape) -> Sizes:
    batch, _, _, channels = ranked(images, 4)
    return (batch, *ranked(size, 2), channels)


class PlanarOp(ChannelsLastOp, PermuteInterface):
    """It takes each channel of each NHWC image to a new size, by itself."""

    images = operand_def(REAL)
    size = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        return _resized_shape(shape_of(self.images), shape_in(self.size))

    def infer_element(self) -> Attribute:
        return f32

    def permuted(self, p: Permutation) -> Move:
        """In NCHW each channel is resized as an image of its own."""
        batch, _, _, channels = ranked(shape_of(self.images), 4)
        kept = shapes.compatible((batch, None, None, channels), shape_of(self.result))
        require(kept, "changes the batch or the channels")
        fits = p == into_format(True, 4) and channels is not None and channels > 1
        obstacle = "" if fits else "only takes NHWC"
        return uniform_move(self, p, finish=partial(_resize_planes, self), obstacle=obstacle)


def _resize_planes(op: PlanarOp, build: Builder) -> None:
    """For an op that has been given NCHW types.

    Resize(x : NCHW)    =>    Reshape(Resize(Reshape(x, [N * C, H, W, 1])), [N, C, H', W'])
    """
    batch, channels, *sizes = ranked(shape_of(op.images), 4)
    planes, image = count((batch, channels)), op.result.type
    assert channels is not None
    shape = _around_sizes(build, op.images, 2, [-1 if planes is None else planes], [1])
    op.operands[0] = build(
        ReshapeOp, op.images, shape, type=with_shape(op.images, (planes, *sizes, 1))
    )
    build.move_after(op)

    def images(resized: SSAValue, type: Attribute) -> SSAValue:
        shape = _around_sizes(build, resized, 1, [-1 if batch is None else batch, channels], [])
        return build(ReshapeOp, resized, shape, type=type)

    restore(op.result, with_shape(image, (planes, *ranked(shape_of(image), 4)[2:], 1)), images)


def _around_sizes(
    build: Builder, x: SSAValue, axis: int, before: list[int], after: list[int]
) -> SSAValue:
    """A shape with the sizes of two axes of `x` in its middle."""
    if is_static(sizes := ranked(shape_of(x), 4)[axis : axis + 2]):
        return build.ints([*before, *sizes, *after])
    middle = build(SliceOp, build(ShapeOp, x), build.ints([axis]), build.ints([2]))
    parts = [build.ints(before), middle, *([build.ints(after)] if after else [])]
    return build(ConcatV2Op, *parts, build.ints([0], shape=()))


class ResizeOp(PlanarOp, ResizeFamilyOp):
    """All but the nearest-neighbour op give f32."""

    def evaluate(self, images: Array, size: Array) -> Array:
        return resize.resize(
            images, type(self).METHOD, *self.axes(images.shape[1:-1], to_ints(size))
        )


class _Centered(ResizeOp):
    half_pixel_centers = properties.boolean(False)


class _Undeclared(ResizeOp):
    """TensorFlow's dialect doesn't declare these, so they have attributes and no properties."""

    align_corners = undeclared(properties.boolean(False))
    half_pixel_centers = undeclared(properties.boolean(False))


_PIXELS = one_of(f"{FLOATS} {SIGNED} ui8 ui16")


@define_typed(_PIXELS, size=INT32, output=FLOAT32)
class ResizeBilinearOp(_Centered):
    name = "tf.ResizeBilinear"
    METHOD: ClassVar = resize.bilinear


@define_typed(TENSOR)
class ResizeBicubicOp(_Undeclared):
    name = "tf.ResizeBicubic"
    METHOD: ClassVar = resize.bicubic


@define_typed(TENSOR)
class ResizeAreaOp(_Undeclared):
    name = "tf.ResizeArea"
    METHOD: ClassVar = resize.area


@define_typed(_PIXELS, size=INT32)
class ResizeNearestNeighborOp(_Centered):
    name = "tf.ResizeNearestNeighbor"
    METHOD: ClassVar = resize.nearest

    def infer_element(self) -> Attribute:
        return SingleResultOp.infer_element(self)


class ResizeGradientOp(ResizeFamilyOp):
    half_pixel_centers = properties.boolean(False)

    def _gradient(self, grads: Array, source: Sequence[int]) -> Array:
        return resize.gradient(grads, type(self).METHOD, *self.axes(source, grads.shape[1:-1]))


@define_typed(FLOAT, grads=FLOAT32)
class ResizeBilinearGradOp(ResizeGradientOp):
    name = "tf.ResizeBilinearGrad"
    METHOD: ClassVar = resize.bilinear
    MAIN: ClassVar = 1
    grads = operand_def(FLOAT)
    original_image = operand_def(FLOAT)

    def infer_shape(self) -> Shape:
        return _resized_shape(shape_of(self.grads), ranked(shape_of(self.original_image), 4)[1:3])

    def evaluate(self, grads: Array, image: Array) -> Array:
        return self._gradient(grads, image.shape[1:-1])


@define_typed(one_of(f"{FLOATS} i8 i32 ui8"), size=INT32)
class ResizeNearestNeighborGradOp(ResizeGradientOp):
    name = "tf.ResizeNearestNeighborGrad"
    METHOD: ClassVar = resize.nearest
    grads = operand_def(REAL)
    size = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        return _resized_shape(shape_of(self.grads), shape_in(self.size))

    def evaluate(self, grads: Array, size: Array) -> Array:
        return self._gradient(grads, to_ints(size))
