"""Layers that work on the patches of an image, one tap of their window at a time."""

from functools import reduce
from math import prod
from typing import cast

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.geometry import Pads, Window
from conv_opt.ir.layout import into_format
from conv_opt.ir.shapes import is_static, require
from conv_opt.passes.decompose.pooling import taps_of
from conv_opt.rewrite.rules import Rules
from conv_opt.tools.formats.onnx.node import Node, Rule
from conv_opt.tools.formats.onnx.rules.sampling import Taps, sampled, taps_around

RULES = Rules[Rule]()


def _window(node: Node, sizes: tuple[int, ...]) -> Window:
    count = len(sizes)
    strides, dilations = (tuple(node.get(key) or [1] * count) for key in ("strides", "dilations"))
    require(min(*sizes, *strides, *dilations) > 0, "needs a window of positive sizes and steps")
    flat = node.get("pads") or [0] * 2 * count
    return Window(sizes, strides, dilations, tuple(zip(flat[:count], flat[count:], strict=True)))


@RULES.of("DeformConv")
def deformable(
    node: Node, x: Tensor, weights: Tensor, offsets: Tensor, *given: Tensor | None
) -> Tensor:
    """Reads each tap at its shifted place, and sums them all in a 1x1 convolution."""
    bias, mask = (*given, None, None)[:2]
    if not is_static(shape := weights.shape) or len(shape) != 4:
        raise Declined("it needs static weights, and two spatial axes")
    (batch, _, *outputs), groups = offsets.dims, node.get("offset_group")
    channels, count = shape[1] * node.get("group"), prod(shape[2:])
    images = x.widened().reshape((batch * groups, channels // groups, *x.dims[2:]))
    shifts = offsets.widened().reshape((batch * groups, count, 2, *outputs))
    owners = x.build.grid((batch * groups, 1, 1, 1))[0]
    read = sampled(images, owners, _shifted_taps(_window(node, shape[2:]), shifts), "constant")
    if mask is not None:
        read = read * mask.widened().reshape((batch * groups, count, *outputs, 1))
    patches = read.reshape((batch, groups, count, *outputs, channels // groups))
    patches = patches.transpose((0, 3, 4, 1, 5, 2)).reshape((batch, *outputs, channels * count))
    filter = weights.widened().reshape((shape[0], shape[1] * count, 1, 1)).transpose((2, 3, 1, 0))
    y = patches.apply(tf.Conv2DOp, filter, padding="VALID", strides=(1, 1, 1, 1))
    y = y if bias is None else y.apply(tf.BiasAddOp, bias.widened())
    return y.convert(x.element).transpose(into_format(True, 4))


def _shifted_taps(window: Window, shifts: Tensor) -> list[Taps]:
    """`shifts` is [images, taps, 2, height, width]."""
    _, count, _, height, width = shifts.dims
    tap, *pixels = shifts.build.grid((count, height, width))
    columns, found = cast(int, window.sizes[1]), list[Taps]()
    for axis, step in enumerate((tap // columns, tap % columns)):
        start = pixels[axis] * window.strides[axis] - cast(Pads, window.padding)[axis][0]
        regular = (start + step * window.dilations[axis]).convert(shifts.element)
        found.append(taps_around(regular + shifts.part(2, axis).squeeze([2]), None))
    return found


@RULES.of("Col2Im")
def fold_patches(node: Node, x: Tensor, image: Tensor, block: Tensor) -> Tensor:
    """The sum of all taps, each spread out by the strides and moved to its place."""
    sizes, window = image.entries(), _window(node, block.constant_ints("block_shape"))
    if not is_static(counts := window.output_sizes(static_part(sizes))):
        raise Declined("its image has a dynamic size: give --input-shape")
    count = prod(cast(tuple[int, ...], window.sizes))
    taps = x.widened().reshape((x.dims[0], x.dims[1] // count, count, *counts))
    gaps, terms = [0, 0, *(stride - 1 for stride in window.strides)], list[Tensor]()
    for index, bounds in enumerate(taps_of(window, counts)):
        axes = zip(*bounds, sizes, cast(Pads, window.padding), strict=True)
        pads = [(start - before, n + before - limit) for start, limit, n, (before, _) in axes]
        terms.append(taps.part(2, index).squeeze([2]).pad([(0, 0), (0, 0), *pads], 0, gaps))
    return reduce(Tensor.__add__, terms).convert(x.element)
