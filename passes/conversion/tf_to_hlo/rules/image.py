"""Moving pixels to and from the channels or the batch."""

import operator
from math import prod

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, product, quotient
from conv_opt.ir.layout import inverse, permute
from conv_opt.passes.conversion.tf_to_hlo.rules import constant_ints, lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.reshaping import pads_in


@lowers(tf.PixelShuffleOp)
def pixel_shuffle(build: HloBuilder, op: tf.PixelShuffleOp) -> SSAValue:
    """Splits the axes into blocks, transposes, and merges them again."""
    layout, block = op.layout, op.block_size
    n, h, w, c = permute(build.dims(op.input), layout.to_channels_last)
    to_space = isinstance(op, tf.DepthToSpaceOp)
    h, w, c = (h, w, c // block**2) if to_space else (h // block, w // block, c)
    sizes: dict[str, Dim] = {"n": n, "h": h, "w": w, "c": c, "i": block, "j": block}
    deep, wide = layout.arrange("n", "hw", "ijc"), layout.arrange("n", ("hi", "wj"), "c")
    source, target = (deep, wide) if to_space else (wide, deep)
    labels = "".join(source)
    x = build.reshape(op.input, [sizes[label] for label in labels])
    x = build.transpose(x, [labels.index(label) for label in "".join(target)])
    return build.reshape(x, [product(sizes[label] for label in group) for group in target])


@lowers(tf.BatchShuffleOp)
def batch_shuffle(build: HloBuilder, op: tf.BatchShuffleOp) -> SSAValue:
    """[batch, rows, block, ...]  <=>  [block, batch, rows, ...]"""
    block, x = constant_ints(op.block_shape, "block shape"), op.input
    rest, last = build.dims(x)[1 + len(block) :], 1 + 2 * len(block)
    pads = [(0, 0), *pads_in(build, op.amounts), *[(0, 0)] * len(rest)]
    order = [*range(2, last, 2), 0, *range(1, last, 2), *range(last, last + len(rest))]
    if isinstance(op, tf.SpaceToBatchNDOp):
        batch, *sizes = build.dims(x := build.pad(x, pads))
        pairs = [(size // factor, factor) for size, factor in zip(sizes, block, strict=False)]
        x = build.reshape(x, (batch, *(n for pair in pairs for n in pair), *rest))
        merged = (batch * prod(block), *(rows for rows, _ in pairs), *rest)
        return build.reshape(build.transpose(x, order), merged)
    batch, *sizes = build.dims(x)
    batch = quotient([batch], block)
    x = build.transpose(build.reshape(x, (*block, batch, *sizes)), inverse(order))
    x = build.reshape(x, (batch, *map(operator.mul, sizes, block), *rest))
    return build.pad(x, [(-before, -after) for before, after in pads])
