"""Resizing images, and moving pixels to and from the channels or the batch."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt import properties, shapes
from conv_opt.constants import static_ints
from conv_opt.constraints import FLOAT, INDEX, REAL, TENSOR
from conv_opt.dialects.tf.base import (
    FORMATS_2D,
    SingleResultOp,
    pairs,
    require_rank,
    shape_in,
    to_ints,
)
from conv_opt.interfaces import define_op
from conv_opt.layout import Layout, inverse
from conv_opt.lazy import Array
from conv_opt.numerics import resize
from conv_opt.numerics.windows import pad, unpad
from conv_opt.shapes import Shape, Sizes, count, quotient, ranked, require
from conv_opt.tensors import shape_of


class ResizeFamilyOp(SingleResultOp):
    """A resize or its gradient. Always NHWC."""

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


class ResizeOp(ResizeFamilyOp):
    """All but the nearest-neighbour op give f32."""

    images = operand_def(REAL)
    size = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        return _resized_shape(shape_of(self.images), shape_in(self.size))

    def infer_element(self) -> Attribute:
        return f32

    def evaluate(self, images: Array, size: Array) -> Array:
        return resize.resize(
            images, type(self).METHOD, *self.axes(images.shape[1:-1], to_ints(size))
        )


class _Centered(ResizeOp):
    half_pixel_centers = properties.boolean(False)


@define_op
class ResizeBilinearOp(_Centered):
    name = "tf.ResizeBilinear"
    METHOD: ClassVar = resize.bilinear


@define_op
class ResizeBicubicOp(_Centered):
    name = "tf.ResizeBicubic"
    METHOD: ClassVar = resize.bicubic


@define_op
class ResizeAreaOp(ResizeOp):
    name = "tf.ResizeArea"
    METHOD: ClassVar = resize.area


@define_op
class ResizeNearestNeighborOp(_Centered):
    name = "tf.ResizeNearestNeighbor"
    METHOD: ClassVar = resize.nearest

    def infer_element(self) -> Attribute:
        return SingleResultOp.infer_element(self)


class ResizeGradientOp(ResizeFamilyOp):
    half_pixel_centers = properties.boolean(False)

    def _gradient(self, grads: Array, source: Sequence[int]) -> Array:
        return resize.gradient(grads, type(self).METHOD, *self.axes(source, grads.shape[1:-1]))


@define_op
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


@define_op
class ResizeNearestNeighborGradOp(ResizeGradientOp):
    name = "tf.ResizeNearestNeighborGrad"
    METHOD: ClassVar = resize.nearest
    grads = operand_def(REAL)
    size = operand_def(INDEX)

    def infer_shape(self) -> Shape:
        return _resized_shape(shape_of(self.grads), shape_in(self.size))

    def evaluate(self, grads: Array, size: Array) -> Array:
        return self._gradient(grads, to_ints(size))


class PixelShuffleOp(SingleResultOp):
    """Channels are ordered [row in the block, column in the block, channel]."""

    REARRANGES: ClassVar = True
    input = operand_def(TENSOR)
    block_size = properties.integer()
    data_format = properties.string("NHWC", (*FORMATS_2D, "NCHW_VECT_C"))

    @property
    def layout(self) -> Layout:
        require(self.data_format in FORMATS_2D, "has the format NCHW_VECT_C, which we don't model")
        return Layout.named(self.data_format)

    def check(self) -> None:
        require(self.block_size >= 2, "requires a block_size of at least 2")

    def shuffled(self, shape: Sizes) -> Sizes:
        """From and to NHWC."""
        raise NotImplementedError

    def blocks(self, image: Array) -> Array:
        """An NHWC image with its pixels split into blocks, so that swapping axes 2 and 3 does it."""
        raise NotImplementedError

    def infer_shape(self) -> Shape:
        shape, layout = ranked(shape_of(self.input), 4), self.layout
        batch, *sizes, channels = self.shuffled(tuple(shape[a] for a in layout.to_channels_last))
        return layout.arrange(batch, sizes, channels)

    def evaluate(self, input: Array) -> Array:
        order = self.layout.to_channels_last
        image = input.transpose(order)
        shape = [size or 0 for size in self.shuffled(image.shape)]
        return self.blocks(image).swapaxes(2, 3).reshape(shape).transpose(inverse(order))


@define_op
class DepthToSpaceOp(PixelShuffleOp):
    name = "tf.DepthToSpace"

    def shuffled(self, shape: Sizes) -> Sizes:
        (n, h, w, c), block = shape, self.block_size
        return n, count((h, block)), count((w, block)), quotient(c, block * block)

    def blocks(self, image: Array) -> Array:
        block = self.block_size
        return image.reshape(*image.shape[:3], block, block, image.shape[3] // block**2)


@define_op
class SpaceToDepthOp(PixelShuffleOp):
    name = "tf.SpaceToDepth"

    def shuffled(self, shape: Sizes) -> Sizes:
        (n, h, w, c), block = shape, self.block_size
        return n, quotient(h, block), quotient(w, block), count((c, block, block))

    def blocks(self, image: Array) -> Array:
        (n, h, w, c), block = image.shape, self.block_size
        return image.reshape(n, h // block, block, w // block, block, c)


class BatchShuffleOp(SingleResultOp):
    """The batch is ordered [position in the block..., batch]."""

    input = operand_def(TENSOR)
    block_shape = operand_def(INDEX)
    amounts = operand_def(INDEX)
    """The paddings or the crops."""

    def check(self) -> None:
        require_rank(self.block_shape, 1, "block_shape")
        require_rank(self.amounts, 2, "paddings and crops")
        require(
            min(static_ints(self.block_shape) or (1,)) >= 1,
            "requires all block_shape values to be greater than or equal to 1",
        )

    def shuffled(
        self, batch: int | None, sizes: Sizes, block: tuple[int, ...], amounts: Sizes
    ) -> Sizes:
        raise NotImplementedError

    def shape_for(self, shape: Sizes, block: tuple[int, ...], flat: Shape) -> Sizes:
        require(
            len(shape) > len(block) and min(block, default=1) > 0,
            "has a block_shape that doesn't fit its input",
        )
        require(all(n is None or n >= 0 for n in flat or ()), "has negative paddings or crops")
        amounts = tuple(map(shapes.total, pairs(ranked(flat, 2 * len(block)))))
        rest = 1 + len(block)
        return (*self.shuffled(shape[0], shape[1:rest], block, amounts), *shape[rest:])

    def infer_shape(self) -> Shape:
        shape, block = shape_of(self.input), static_ints(self.block_shape)
        if shape is None or block is None:
            return shape and (None,) * len(shape)
        return self.shape_for(shape, block, shape_in(self.amounts))

    def _prepare(
        self, input: Array, block: Array, amounts: Array
    ) -> tuple[list[int], list[tuple[int, int]], list[int]]:
        """The result's shape, the amounts for every axis, and the order from space to batch."""
        shape = [n or 0 for n in self.shape_for(input.shape, to_ints(block), to_ints(amounts))]
        rest, last = input.ndim - block.size - 1, 2 * block.size + 1
        order = [*range(2, last, 2), 0, *range(1, last, 2), *range(last, last + rest)]
        return shape, [(0, 0), *pairs(to_ints(amounts)), *[(0, 0)] * rest], order


@define_op
class SpaceToBatchNDOp(BatchShuffleOp):
    name = "tf.SpaceToBatchND"

    def shuffled(
        self, batch: int | None, sizes: Sizes, block: tuple[int, ...], amounts: Sizes
    ) -> Sizes:
        padded = map(shapes.total, zip(sizes, amounts, strict=True))
        return (count((batch, *block)), *map(quotient, padded, block))

    def evaluate(self, input: Array, block: Array, paddings: Array) -> Array:
        shape, pads, order = self._prepare(input, block, paddings)
        split = [n for pair in zip(shape[1:], to_ints(block), strict=False) for n in pair]
        blocks = pad(input, pads).reshape(len(input), *split, *shape[1 + block.size :])
        return blocks.transpose(order).reshape(shape)


@define_op
class BatchToSpaceNDOp(BatchShuffleOp):
    name = "tf.BatchToSpaceND"

    def shuffled(
        self, batch: int | None, sizes: Sizes, block: tuple[int, ...], amounts: Sizes
    ) -> Sizes:
        cropped = [
            None if size is None or crop is None else size * factor - crop
            for size, factor, crop in zip(sizes, block, amounts, strict=True)
        ]
        require(all(size is None or size >= 0 for size in cropped), "crops more than there is")
        return (quotient(batch, prod(block)), *cropped)

    def evaluate(self, input: Array, block: Array, crops: Array) -> Array:
        shape, pads, order = self._prepare(input, block, crops)
        blocks = input.reshape(*to_ints(block), shape[0], *input.shape[1:]).transpose(
            inverse(order)
        )
        return unpad(blocks.reshape([n + sum(p) for n, p in zip(shape, pads, strict=True)]), pads)
