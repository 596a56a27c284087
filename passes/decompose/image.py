"""Moving pixels to and from the channels or the batch."""

import operator
from math import prod

from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import Dim, product, quotient
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.layout import inverse, permute
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.PixelShuffleOp)
def pixel_shuffle(op: tf.PixelShuffleOp, x: Tensor) -> Tensor:
    """Splits the axes into blocks, transposes, and merges them again."""
    layout, block = op.layout, op.block_size
    n, h, w, c = permute(x.dims, layout.to_channels_last)
    to_space = isinstance(op, tf.DepthToSpaceOp)
    h, w, c = (h, w, c // block**2) if to_space else (h // block, w // block, c)
    sizes: dict[str, Dim] = {"n": n, "h": h, "w": w, "c": c, "i": block, "j": block}
    deep, wide = layout.arrange("n", "hw", "ijc"), layout.arrange("n", ("hi", "wj"), "c")
    source, target = (deep, wide) if to_space else (wide, deep)
    labels = "".join(source)
    x = x.reshape([sizes[label] for label in labels])
    x = x.transpose([labels.index(label) for label in "".join(target)])
    return x.reshape([product(sizes[label] for label in group) for group in target])


@RULES.of(tf.BatchShuffleOp)
def batch_shuffle(op: Operation, x: Tensor, block_shape: Tensor, amounts: Tensor) -> Tensor:
    """[batch, rows, block, ...]  <=>  [block, batch, rows, ...]"""
    block = block_shape.constant_ints("block shape")
    rest, last = x.dims[1 + len(block) :], 1 + 2 * len(block)
    pads = [(0, 0), *tf.pairs(amounts.entries()), *[(0, 0)] * len(rest)]
    order = [*range(2, last, 2), 0, *range(1, last, 2), *range(last, last + len(rest))]
    if isinstance(op, tf.SpaceToBatchNDOp):
        batch, *sizes = (x := x.pad(pads)).dims
        pairs = [(size // factor, factor) for size, factor in zip(sizes, block, strict=False)]
        x = x.reshape((batch, *(n for pair in pairs for n in pair), *rest)).transpose(order)
        return x.reshape((batch * prod(block), *(rows for rows, _ in pairs), *rest))
    batch, sizes = quotient(x.dims[:1], block), x.dims[1:]
    x = x.reshape((*block, batch, *sizes)).transpose(inverse(order))
    x = x.reshape((batch, *map(operator.mul, sizes, block), *rest))
    return x.pad([(-before, -after) for before, after in pads])
