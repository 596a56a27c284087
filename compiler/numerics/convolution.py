"""A convolution and its two gradients, as matrix products.

All three work channels-last, on [batch, spatial..., groups, channels per group].
"""

from math import prod
from string import ascii_letters
from typing import cast

from conv_opt.ir.geometry import Convolution, Window
from conv_opt.ir.layout import inverse
from conv_opt.lazy import Array, np
from conv_opt.numerics.windows import pad, taps, unpad

_MAX_PATCH_ELEMENTS = 1 << 25
_ALL = slice(None)


def forward(conv: Convolution, image: Array, filter: Array) -> Array:
    padded, weights = _padded(conv, image), _split_filter(conv, filter)
    *sizes, groups, depth, width = weights.shape
    if {*sizes, *conv.window.strides} == {1}:
        return _joined(conv, _multiply(padded, weights.reshape(groups, depth, width)))
    outputs = _ints(conv.window.output_sizes(conv.input_sizes))
    elements = len(padded) * prod(outputs) * prod(sizes) * groups * depth
    # One pass over all taps is much faster than one for each.
    if prod(sizes) > 1 and 0 < elements <= _MAX_PATCH_ELEMENTS:
        patches = _patches(conv.window, np.ascontiguousarray(padded), outputs)
        if groups == 1:
            rows = patches.reshape(len(padded), *outputs, 1, -1)
            return _joined(conv, _multiply(rows, weights.reshape(1, -1, width)))
        if depth == width == 1:
            return _joined(conv, _depthwise(patches[..., 0], weights[..., 0, 0])[..., None])
    places = taps(conv.window, _ints(conv.input_sizes))
    products = (_multiply(padded[(_ALL, *at)], weights[tap]) for tap, at in places)
    output = next(products)
    for product in products:
        output += product
    return _joined(conv, output)


def _patches(window: Window, padded: Array, outputs: tuple[int, ...]) -> Array:
    """A view: [batch, outputs..., taps..., groups, channels per group]."""
    spatial = (*outputs, *_ints(window.sizes))
    axes = zip(spatial, (*window.strides, *window.dilations), padded.strides[1:-2] * 2, strict=True)
    steps = [step * stride if size > 1 else 0 for size, step, stride in axes]
    strides = (padded.strides[0], *steps, *padded.strides[-2:])
    return np.ndarray((len(padded), *spatial, *padded.shape[-2:]), padded.dtype, padded, 0, strides)


def _depthwise(patches: Array, weights: Array) -> Array:
    """Sums [batch, outputs..., taps..., channels] times [taps..., channels] over the taps."""
    rank, channels = weights.ndim - 1, weights.shape[-1]
    shape = (*patches.shape[: rank + 1], channels)
    if patches.strides[rank] == channels * patches.itemsize:
        # NumPy is fast only along long axes, so a whole row of pixels stands in for the channels.
        patches = np.moveaxis(patches, rank, -2)
        patches = patches.reshape(*patches.shape[:-2], -1)
        weights = np.tile(weights, shape[-2])
    axes = ascii_letters[: rank + 1]
    sums = np.einsum(f"...{axes},{axes}->...{axes[-1]}", patches, np.ascontiguousarray(weights))
    return sums.reshape(shape)


def backprop_input(conv: Convolution, filter: Array, gradient: Array) -> Array:
    """Adds each output's gradient back onto the inputs that it read.

    This deliberately shares nothing with the reversed filter and transposed padding of the
    lowerings, which it is used to check.
    """
    weights, grouped = _split_filter(conv, filter), _split_image(conv, gradient)
    total = _padded(conv, np.zeros(_ints(conv.input_shape), gradient.dtype)).copy()
    for tap, at in taps(conv.window, _ints(conv.input_sizes)):
        total[(_ALL, *at)] += _multiply(grouped, weights[tap].swapaxes(1, 2))
    return _joined(conv, unpad(total, [(0, 0), *conv.pads, (0, 0), (0, 0)]))


def backprop_filter(conv: Convolution, image: Array, gradient: Array) -> Array:
    padded, rows = _padded(conv, image), _rows(_split_image(conv, gradient))
    windows = (padded[(_ALL, *at)] for _, at in taps(conv.window, _ints(conv.input_sizes)))
    per_tap = np.stack([_rows(window).swapaxes(1, 2) @ rows for window in windows])
    return per_tap.swapaxes(1, 2).reshape(_ints(conv.filter_shape))


def _ints(sizes: object) -> tuple[int, ...]:
    return cast(tuple[int, ...], sizes)


def _split_image(conv: Convolution, image: Array) -> Array:
    last, groups = image.transpose(conv.layout.to_channels_last), cast(int, conv.groups)
    return last.reshape(*last.shape[:-1], groups, last.shape[-1] // groups)


def _split_filter(conv: Convolution, filter: Array) -> Array:
    """[spatial..., groups, inputs per group, outputs per group]"""
    *sizes, outputs = _ints(conv.grouped_filter_shape)
    groups = cast(int, conv.groups)
    return filter.reshape(*sizes, groups, outputs // groups).swapaxes(-3, -2)


def _padded(conv: Convolution, image: Array) -> Array:
    return pad(_split_image(conv, image), [(0, 0), *conv.pads, (0, 0), (0, 0)])


def _joined(conv: Convolution, image: Array) -> Array:
    last = image.reshape(*image.shape[:-2], prod(image.shape[-2:]))
    return last.transpose(inverse(conv.layout.to_channels_last))


def _rows(image: Array) -> Array:
    """[groups, pixels, channels per group]"""
    return image.reshape(prod(image.shape[:-2]), *image.shape[-2:]).swapaxes(0, 1)


def _multiply(image: Array, matrices: Array) -> Array:
    """Multiplies the channels of each group by that group's matrix."""
    if matrices.shape[1] == 1:
        return image * matrices[:, 0]
    return (_rows(image) @ matrices).swapaxes(0, 1).reshape(*image.shape[:-1], matrices.shape[2])
