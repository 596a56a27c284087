"""Moving pixels to and from the channels or the batch."""

from collections.abc import Sequence
from functools import partial
from math import prod

from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, static_ints
from conv_opt.dialects.tf.base import FORMATS_2D, SingleResultOp, pairs, shape_in, to_ints
from conv_opt.dialects.tf.checks import has_rank, literal_ints, same_size
from conv_opt.dialects.tf.gathering import GatherV2Op
from conv_opt.dialects.tf.joining import ConcatV2Op
from conv_opt.dialects.tf.permuting import FormattedOp, known_amounts
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INDEX, TENSOR
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.layout import Layout, Permutation, inverse, permute
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface, uniform_move
from conv_opt.ir.shapes import Shape, Sizes, count, quotient, ranked, require
from conv_opt.ir.tensors import element_of, rank_of, shape_of
from conv_opt.lazy import Array
from conv_opt.numerics.windows import pad, unpad
from conv_opt.rewrite.builder import Builder


class PixelShuffleOp(SingleResultOp, FormattedOp, RearrangeInterface):
    """Channels are ordered [row in the block, column in the block, channel]."""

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

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        return (*sizes.dims(self.input)[:1], None, None, None)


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


class BatchShuffleOp(SingleResultOp, PermuteInterface):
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

    def permuted(self, p: Permutation) -> Move:
        """In NCHW the channels become one more blocked axis, with a block of 1."""
        block, amounts = (*known_amounts(self.block_shape), 1), static_ints(self.amounts)
        fits = len(block) <= len(p) and shape_of(self.amounts) == (len(block) - 1, 2)
        require(fits, "has a block_shape that doesn't fit its input")
        known = [*(pairs(amounts) if amounts else [None] * (len(block) - 1)), (0, 0)]
        rows = [axis - 1 if axis < len(block) else -1 for axis in p[1:]]
        blocked = [row for row in rows if block[row] != 1]
        require(p[0] == 0 and blocked == sorted(blocked), "orders the batch by its blocked axes")
        while len(rows) > 1 and (block[rows[-1]], known[rows[-1]]) == (1, (0, 0)):
            rows.pop()
        constants = {1: permute(block, rows)}
        if not amounts:
            return uniform_move(self, p, constants=constants, finish=partial(self._pick_rows, rows))
        constants[2] = tuple(n for row in rows for n in known[row] or ())
        return uniform_move(self, p, constants=constants)

    def _pick_rows(self, rows: Sequence[int], build: Builder) -> None:
        """Of amounts that are only known at run time. Row -1 is one of zeros."""
        # TensorFlow's shape inference sees through ConcatV2, but not through Pad.
        zeros = build.ints([0, 0], element_of(self.amounts), (1, 2))
        padded = build(ConcatV2Op, zeros, self.amounts, build.ints([0], shape=()))
        picks = build.ints([row + 1 for row in rows])
        self.operands[2] = build(GatherV2Op, padded, picks, build.ints([0], shape=()))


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
        (length,) = ranked(shape_of(self.block_shape), 1)
        rows, columns = ranked(shape_of(self.amounts), 2)
        require(same_size(columns, 2), f"requires paddings.shape[1] to be 2; got {columns}")
        require(
            same_size(length, rows), "requires block_shape.shape[0] must equal paddings.shape[0]"
        )
        shape, axes = shape_of(self.input), length or rows or 0
        require(shape is None or len(shape) > axes, "requires rank of input >= 1 + rank of block")
        self._check_constants(shape)

    def _check_constants(self, shape: Shape) -> None:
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
            f"crops should have shape [{length or '?'}, 2] "
            f"instead of {shapes.formatted(crops)[1:-1]}",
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
