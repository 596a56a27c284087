"""The gradient of a filter, as matrix products."""

from typing import cast

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import product
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir.geometry import Window
from conv_opt.passes.backprop.requirements import checked_geometry
from conv_opt.passes.decompose.pooling import taps_of
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.BackpropFilterOp)
def filter_gradient(op: tf.BackpropFilterOp, x: Tensor, _: Tensor, gradient: Tensor) -> Tensor:
    """For each tap and group, the product of the pixels that it meets and of the gradient."""
    conv = checked_geometry(op)
    *sizes, inputs, outputs = cast(tuple[int, ...], conv.grouped_filter_shape)
    groups, own = cast(int, conv.groups), conv.window
    x, gradient = (each.transpose(conv.layout.to_channels_last) for each in (x, gradient))
    x = x.pad([(0, 0), *x.build.window_pads(own, x.dims[1:-1]), (0, 0)])
    window = Window((1, *sizes, 1), (1, *own.strides, 1), (1, *own.dilations, 1), "VALID")
    counts = (*gradient.dims[:-1], x.dims[-1])

    def by_group(pixels: Tensor, channels: int) -> Tensor:
        return pixels.reshape((product(counts[:-1]), groups, channels)).transpose((1, 0, 2))

    gradient = by_group(gradient, outputs // groups)
    products = [
        by_group(x.slice(*tap, window.strides), inputs).apply(
            tf.BatchMatMulV2Op, gradient, adj_x=True
        )
        for tap in taps_of(window, counts)
    ]
    stacked = concatenate(products, 0).reshape((len(products), groups, inputs, outputs // groups))
    return stacked.transpose((0, 2, 1, 3)).reshape(conv.filter_shape)
