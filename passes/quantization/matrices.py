"""Any layer as matrix products: rows of its input times its weights, in each group."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.geometry import Pads, Window
from conv_opt.ir.layout import Layout
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.windows import taps

Windows = Callable[[Sequence[Array]], list[Array]]
"""From the op's operands to what each tap meets: [positions..., channels]."""


class Matrices(NamedTuple):
    places: Array
    """[groups, taps, inputs, outputs]: where each entry is among the flattened weights."""
    windows: Windows
    input_axis: int
    """That of the channels of the layer's input."""

    def of(self, weights: Array) -> Array:
        return weights.ravel()[self.places]

    def as_weights(self, matrices: Array, shape: tuple[int, ...]) -> Array:
        weights = np.empty(self.places.size, matrices.dtype)
        weights[self.places] = matrices.reshape(self.places.shape)
        return weights.reshape(shape)

    def rows(self, operands: Sequence[Array], most: int, rng: "np.random.Generator") -> Array:
        """[groups, rows, taps * inputs], for at most that many positions."""
        windows = self.windows(operands)
        sizes = windows[0].shape[:-1]
        chosen = np.unravel_index(rng.permutation(prod(sizes))[:most], sizes)
        groups, count, inputs, _ = self.places.shape
        patches = np.stack([window[chosen] for window in windows], axis=1)
        grouped = patches.reshape(-1, count, groups, inputs).transpose(2, 0, 1, 3)
        return grouped.reshape(groups, -1, count * inputs)


def matrices_of(op: Operation, shape: tuple[int, ...]) -> Matrices | None:
    """For weights of this shape. None for an op such as Einsum. May raise ShapeError."""
    places = np.arange(prod(shape), dtype=np.int32).reshape(shape)
    if isinstance(op, tf.ForwardConvolutionOp):
        return _forward(op, places)
    if isinstance(op, tf.BackpropInputOp):
        return _transposed(op, places)
    if isinstance(op, hlo.ConvolutionOp):
        return _general(op, places) if op.batch_group_count == 1 else None
    if isinstance(op, tf.MatrixProductOp) and len(shape) == 2:
        return _product(places.T if op.transposes[1] else places, -1 - op.transposes[0])
    if isinstance(op, hlo.DotGeneralOp) and op.layer_kind() == "matmul":
        ordered = places.T if op.axes(1)[2] == (1,) else places
        return _product(ordered, op.axes(0)[2][0] - (rank_of(op.lhs) or 0))
    return None


def _product(places: Array, axis: int) -> Matrices:
    def windows(operands: Sequence[Array]) -> list[Array]:
        return [np.moveaxis(operands[0], axis, -1)[None]]

    return Matrices(places[None, None], windows, axis)


def _forward(op: tf.ForwardConvolutionOp, places: Array) -> Matrices | None:
    def windows(operands: Sequence[Array]) -> list[Array]:
        conv = op.checked(operands[0].shape, places.shape, None)
        return _slide(operands[0], conv.layout, conv.window, conv.pads)

    if (groups := op.geometry.groups) is None:
        return None
    filter = places.reshape(*places.shape[:-2], 1, -1) if op.DEPTHWISE else places
    return Matrices(_grouped(filter, groups), windows, op.layout.channel)


def _transposed(op: tf.BackpropInputOp, places: Array) -> Matrices | None:
    def windows(operands: Sequence[Array]) -> list[Array]:
        sizes, _, image = operands
        shape = op.input_shape(tuple(sizes.tolist()), places.shape, image.shape)
        conv = op.checked(shape, places.shape, image.shape)
        window = Window(conv.window.sizes, (1,) * (op.RANK - 2), conv.window.dilations, "VALID")
        return _slide(image, conv.layout, window, conv.transposed_pads, conv.window.strides)

    if (groups := op.geometry.groups) is None:
        return None
    filter = places.reshape(*places.shape[:-2], 1, -1) if op.DEPTHWISE else places
    return Matrices(_grouped(filter, groups)[:, ::-1].swapaxes(2, 3), windows, op.layout.channel)


def _general(op: hlo.ConvolutionOp, places: Array) -> Matrices:
    conv = op.general
    input, kernel, _ = conv.numbers

    def windows(operands: Sequence[Array]) -> list[Array]:
        window = conv.window(shape_of(op.rhs) or ())
        return _slide(operands[0], input, window, conv.pads, conv.lhs_dilation)

    order = (*kernel.spatial, kernel.channel, kernel.batch)
    filter = np.flip(places, op.reversed_axes).transpose(order)
    return Matrices(_grouped(filter, conv.feature_groups), windows, input.channel)


def _grouped(filter: Array, groups: int) -> Array:
    """From [spatial..., inputs per group, outputs]."""
    *_, inputs, outputs = filter.shape
    return filter.reshape(-1, inputs, groups, outputs // groups).transpose(2, 0, 1, 3)


def _slide(
    image: Array, layout: Layout, window: Window, pads: Pads, spread: Sequence[int] = ()
) -> list[Array]:
    """`spread` is how far apart the image's elements are put first."""
    low, high = zip((0, 0), *pads, (0, 0), strict=True)
    gaps = (0, *(step - 1 for step in spread or [1] * len(pads)), 0)
    last = image.transpose(layout.to_channels_last)
    padded = hlo.padded(last, np.zeros((), image.dtype), low, high, gaps)
    valid = Window(window.sizes, window.strides, window.dilations, "VALID")
    return [padded[(slice(None), *at)] for _, at in taps(valid, padded.shape[1:-1])]
