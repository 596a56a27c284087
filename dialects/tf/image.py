"""Resizing images, and moving pixels to and from the channels or the batch."""

from collections.abc import Sequence
from math import prod
from typing import Any, ClassVar

from xdsl.dialects.builtin import f32, i1
from xdsl.ir import Attribute, Operation
from xdsl.irdl import operand_def

from conv_opt.dialects.tf.base import (
    FLOATS,
    FORMATS_2D,
    SIGNED,
    SingleResultOp,
    define_typed,
    pairs,
    shape_in,
    to_ints,
)
from conv_opt.dialects.tf.checks import has_rank, literal_ints, same_size
from conv_opt.ir import properties, shapes
from conv_opt.ir.constants import static_ints
from conv_opt.ir.constraints import FLOAT, FLOAT32, INDEX, INT32, REAL, TENSOR, one_of
from conv_opt.ir.layout import Layout, inverse
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, Sizes, count, quotient, ranked, require
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array
from conv_opt.numerics import resize
from conv_opt.numerics.windows import pad, unpad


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


def _flag(name: str) -> Any:
    def read(op: Operation) -> bool:
        value = op.attributes.get(name)
        require(value is None or getattr(value, "type", None) == i1, f"needs a boolean {name}")
        return value is not None and properties.boolean().decode(value)

    return property(read)


class _Undeclared(ResizeOp):
    """TensorFlow's dialect doesn't declare these, so they have attributes and no properties."""

    align_corners = _flag("align_corners")
    half_pixel_centers = _flag("half_pixel_centers")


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
        require(
            self.block_size >= 2,
            "attribute 'block_size' failed to satisfy constraint: 64-bit signless integer "
            "attribute whose minimum value is 2",
        )

    def shuffled(self, shape: Sizes) -> Sizes:
        """From and to NHWC."""
        raise NotImplementedError

    def blocks(self, image: Array) -> Array:
        """An NHWC image, split into blocks such that swapping axes 2 and 3 shuffles it."""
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

    def check(self) -> None:
        for name, value, rank in (
            ("block_shape", self.block_shape, 1),
            ("paddings", self.amounts, 2),
        ):
            require(
                has_rank(value, rank), f"requires rank of {name} = {rank}; got {rank_of(value)}"
            )
        (length,), (rows, columns) = (
            ranked(shape_of(self.block_shape), 1),
            ranked(shape_of(self.amounts), 2),
        )
        require(same_size(columns, 2), f"requires paddings.shape[1] to be 2; got {columns}")
        require(
            same_size(length, rows), "requires block_shape.shape[0] must equal paddings.shape[0]"
        )
        shape, axes = shape_of(self.input), length or rows or 0
        require(shape is None or len(shape) > axes, "requires rank of input >= 1 + rank of block")
        block, flat = literal_ints(self.block_shape) or (), literal_ints(self.amounts) or ()
        for i, size in enumerate(block):
            require(
                size >= 1,
                f"requires all values of block_shape to be >= 1; failed for dimension {i}",
            )
        for i, pair in enumerate(pairs(flat)):
            require(
                min(pair) >= 0,
                f"requires all values of paddings to be >= 0; failed for dimension {i}",
            )
        for i, (size, step, pair) in enumerate(
            zip((shape or ())[1:], block, pairs(flat), strict=False)
        ):
            require(
                size is None or (size + sum(pair)) % step == 0,
                "requires block_shape[i] divides input_shape[i + 1] + paddings[i, 0] + "
                f"paddings[i, 1]; failed for i={i}",
            )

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

    def check(self) -> None:
        length, crops = (shape_of(self.block_shape) or (None,))[0], shape_of(self.amounts)
        require(
            shapes.compatible(crops, (length, 2)),
            f"crops should have shape [{length or '?'}, 2] instead of {shapes.spell(crops)[1:-1]}",
        )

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
