"""Convolutions, pooling, matrix products and normalization."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any, cast

from xdsl.dialects.builtin import f32, i64

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Results
from conv_opt.dialects.formulas.sizes import Amounts, Dim, product
from conv_opt.dialects.formulas.tensor import Reduction, Tensor
from conv_opt.ir.geometry import Window
from conv_opt.ir.layout import Layout, into_format, permute
from conv_opt.ir.shapes import is_static, require
from conv_opt.passes.decompose.pooling import taps_of
from conv_opt.rewrite.rules import Rules
from conv_opt.tools.formats.onnx.node import Node, Rule

RULES = Rules[Rule]()

_MAX_TAPS = 1024
"""Along one axis, of a window that no tf op has."""


class _Image:
    """An input with one to three spatial axes, as tf's ops take it: in NCHW, or else in NDHWC."""

    def __init__(self, node: Node, x: Tensor, sizes: Sequence[Dim]) -> None:
        self.count = count = len(x.dims) - 2
        if not 1 <= count <= 3:
            raise Declined(f"it has {count} spatial axes")
        self.format = "NDHWC" if count == 3 else "NCHW"
        self.layout = Layout.named(self.format)
        self.x = self._enter(x)
        self.sizes = self.layout.spatial_of(self.x.dims)
        flat = node.get("pads") or [0] * 2 * count
        pads = self.per_axis(list(zip(flat[:count], flat[count:], strict=True)), (0, 0))
        strides, dilations = (self.per_axis(node.get(key), 1) for key in ("strides", "dilations"))
        self.window = Window(static_part(self.per_axis(sizes, 1)), strides, dilations, pads)
        require(
            min(*strides, *dilations, *(n or 0 for n in self.window.sizes)) > 0,
            "needs a window of known, positive sizes and steps",
        )
        self.auto_pad: str = node.get("auto_pad") or "NOTSET"
        require(
            self.auto_pad in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), "has a bad auto_pad"
        )
        self.pads: Amounts = pads if self.auto_pad == "NOTSET" else [(0, 0)] * len(pads)

    def per_axis(self, values: Sequence[Any] | None, default: Any) -> tuple[Any, ...]:
        require(not values or len(values) == self.count, "needs a setting for each spatial axis")
        return (*[default] * (self.count == 1), *(values or [default] * self.count))

    def _enter(self, x: Tensor) -> Tensor:
        if self.count == 3:
            return x.transpose(into_format(False, 5))
        return x.apply(tf.ExpandDimsOp, 2) if self.count == 1 else x

    def leave(self, y: Tensor) -> Tensor:
        if self.count == 3:
            return y.transpose(into_format(True, 5))
        return y.apply(tf.SqueezeOp, squeeze_dims=[2]) if self.count == 1 else y

    def filter(self, weights: Tensor) -> Tensor:
        """From [a, b, *window] to [*window, b, a]."""
        weights = weights.expand(2) if self.count == 1 else weights
        return weights.transpose((*weights.axes[2:], 1, 0))

    def same_pads(self) -> Amounts:
        return self.x.build.window_pads(replace(self.window, padding="SAME"), self.sizes)

    def forward_pads(self) -> Amounts:
        if self.auto_pad == "SAME_LOWER":
            return [(after, before) for before, after in self.same_pads()]
        return self.same_pads() if self.auto_pad == "SAME_UPPER" else self.pads

    def padded(self, pads: Amounts, value: float = 0, x: Tensor | None = None) -> Tensor:
        return (self.x if x is None else x).pad(self.layout.arrange((0, 0), pads, (0, 0)), value)

    def padding(self, pads: Amounts, may_be_explicit: bool) -> dict[str, Any] | None:
        """The properties by which a tf op pads so, if there are any."""
        if not any(map(any, pads)):
            return {"padding": "VALID"}
        if list(pads) == list(self.same_pads()):
            return {"padding": "SAME"}
        flat = static_part(n for pad in self.layout.arrange((0, 0), pads, (0, 0)) for n in pad)
        if may_be_explicit and self.count < 3 and is_static(flat) and min(flat) >= 0:
            return {"padding": "EXPLICIT", "explicit_paddings": flat}
        return None

    def steps(self, **more: Sequence[Any]) -> dict[str, Any]:
        given = {"strides": self.window.strides, **more}
        return {"data_format": self.format} | {
            k: self.layout.arrange(1, v, 1) for k, v in given.items()
        }

    def whole_window(self, padding: Any) -> Window:
        """Over the batch and the channels too."""
        own = (self.window.sizes, self.window.strides, self.window.dilations)
        sizes, strides, dilations = (self.layout.arrange(1, each, 1) for each in own)
        return Window(sizes, cast(Any, strides), cast(Any, dilations), padding)

    def biased(self, y: Tensor, bias: Tensor | None) -> Tensor:
        data_format = "NHWC" if self.count == 3 else "NCHW"
        return self.leave(
            y if bias is None else y.apply(tf.BiasAddOp, bias, data_format=data_format)
        )


# Convolutions


@RULES.of("Conv")
def convolution(node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    groups, (outputs, inputs, *sizes) = node.get("group"), weights.dims
    x = _with_channels(x, inputs * groups)
    image = _Image(node, x, sizes)
    filter, op_class = image.filter(weights), tf.Conv3DOp if len(sizes) == 3 else tf.Conv2DOp
    if inputs == 1 < groups and len(sizes) < 3:
        op_class = tf.DepthwiseConv2dNativeOp
        filter = filter.reshape((*filter.dims[:2], groups, outputs // groups))
    padding = image.padding(pads := image.forward_pads(), may_be_explicit=True)
    settings = image.steps(dilations=image.window.dilations) | (padding or {"padding": "VALID"})
    return image.biased(
        (image.x if padding else image.padded(pads)).apply(op_class, filter, **settings), bias
    )


def _with_channels(x: Tensor, channels: Dim) -> Tensor:
    """tf's ops find the number of groups from the number of channels."""
    if isinstance(x.dims[1], int):
        require(
            x.dims[1] == channels, f"has {x.dims[1]} channels, where its weights need {channels}"
        )
        return x
    return x.reshape((x.dims[0], channels, *x.dims[2:]))


@RULES.of("ConvTranspose")
def transposed(node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Its padding crops the full result, after which `output_padding` adds to the end."""
    image = _Image(node, _with_channels(x, weights.dims[0]), weights.dims[2:])
    window, extras = image.window, image.per_axis(node.get("output_padding"), 0)
    full = [(n - 1) * window.strides[a] + window.extent(a) for a, n in enumerate(image.sizes)]
    crops = _crops(node, image, [size + extra for size, extra in zip(full, extras, strict=True)])
    margins = [
        (-before, extra - after) for (before, after), extra in zip(crops, extras, strict=True)
    ]
    flat = static_part(n for pad in image.layout.arrange((0, 0), crops, (0, 0)) for n in pad)
    fits = is_static(flat) and min(flat) >= 0 and all(map(int.__lt__, extras, window.strides))
    settings = image.steps(dilations=window.dilations) | {"padding": "VALID"}
    if fits and (image.count < 3 or not any(flat)):
        full = [size + sum(margin) for size, margin in zip(full, margins, strict=True)]
        margins = [(0, 0)] * len(margins)
        settings |= {"padding": "EXPLICIT", "explicit_paddings": flat} if any(flat) else {}
    dims = image.layout.arrange(x.dims[0], full, weights.dims[1] * node.get("group"))
    op_class = tf.Conv3DBackpropInputV2Op if image.count == 3 else tf.Conv2DBackpropInputOp
    y = x.build.apply(op_class, dims, image.filter(weights), image.x, **settings).declare(dims)
    return image.biased(image.padded(margins, x=y), bias)


def _crops(node: Node, image: _Image, full: Sequence[Dim]) -> Amounts:
    if wanted := node.get("output_shape"):
        wanted = image.per_axis(wanted[-image.count :], 1)
    elif image.auto_pad.startswith("SAME"):
        wanted = [n * stride for n, stride in zip(image.sizes, image.window.strides, strict=True)]
    else:
        return image.pads
    crops: list[tuple[Dim, Dim]] = []
    for size, goal in zip(full, wanted, strict=True):
        total = image.x.build.maximum(size - goal, 0)
        before = total // 2 if image.auto_pad == "SAME_UPPER" else total - total // 2
        crops.append((before, size - goal - before))
    return crops


# Pooling


def _reaches(node: Node, image: _Image, pads: Amounts) -> Amounts:
    """With `ceil_mode`, a last window may pass the padding, if it starts before that."""
    if not node.get("ceil_mode") or image.auto_pad.startswith("SAME"):
        return pads
    window, grown = image.window, list[tuple[Dim, Dim]]()
    for axis, (size, (before, after)) in enumerate(zip(image.sizes, pads, strict=True)):
        stride, extent = window.strides[axis], window.extent(axis)
        most = max(min(cast(int, after) + stride - 1, extent - 1), cast(int, after))
        unreached = (size + before + most - extent) % stride if isinstance(size, int) else 0
        grown.append((before, image.x.build.maximum(most - unreached, after)))
    return grown


def _pooled(image: _Image, x: Tensor, reduction: Reduction, **padding: Any) -> Tensor:
    """Of an average, where the reduction is a sum."""
    window, is_volume = image.window, len(x.dims) == 5
    if max(window.dilations) == 1:
        by_rank = (
            (tf.MaxPoolOp, tf.MaxPool3DOp)
            if reduction is tf.MaxOp
            else (tf.AvgPoolOp, tf.AvgPool3DOp)
        )
        return x.apply(by_rank[is_volume], **image.steps(ksize=window.sizes), **padding)
    if max(sizes := cast(tuple[int, ...], window.sizes)) > _MAX_TAPS:
        raise Declined(f"its window is dilated, and has a side of over {_MAX_TAPS}")
    total = x.pool(reduction, image.whole_window(padding["padding"]))
    return total if reduction is tf.MaxOp else total / prod(sizes)


@RULES.of("MaxPool")
def max_pool(node: Node, x: Tensor) -> Results:
    image = _Image(node, x, node.get("kernel_shape"))
    pads = _reaches(node, image, image.forward_pads())
    padding = image.padding(pads, may_be_explicit=max(image.window.dilations) == 1)
    padded = image.x if padding else image.padded(pads, x.identity_of(tf.MaxOp))
    maxima = _pooled(image, padded, tf.MaxOp, **(padding or {"padding": "VALID"}))
    if not node.wants(1):
        return image.leave(maxima)
    return [image.leave(each) for each in (maxima, _places(node, image, pads, maxima, x))]


def _places(node: Node, image: _Image, pads: Amounts, maxima: Tensor, x: Tensor) -> Tensor:
    """Of the first maximum in each window, in the flattened input."""
    numbers = x.build.grid([product(x.dims)], i64)[0]
    if node.get("storage_order"):
        order = (0, 1, *x.axes[:1:-1])
        numbers = numbers.reshape(permute(x.dims, order)).transpose(order)
    entered = _Image(node, numbers.reshape(x.dims), node.get("kernel_shape"))
    values, numbers = image.padded(pads, x.identity_of(tf.MaxOp)), entered.padded(pads, -1)
    window = image.whole_window("VALID")
    found = numbers.full(-1, maxima.dims)
    for bounds in taps_of(window, maxima.dims):
        wins = values.slice(*bounds, window.strides).equal(maxima) & (found < 0)
        found = numbers.slice(*bounds, window.strides).where(wins, found)
    return found


@RULES.of("AveragePool")
def average_pool(node: Node, x: Tensor) -> Tensor:
    """What `ceil_mode` adds to the padding never counts."""
    image = _Image(node, x, node.get("kernel_shape"))
    pads = _reaches(node, image, given := image.forward_pads())
    counted = given if node.get("count_include_pad") else [(0, 0)] * len(pads)
    padding = image.padding(pads, may_be_explicit=False)
    if padding and max(image.window.dilations) == 1 and not any(map(any, counted)):
        return image.leave(_pooled(image, image.x, tf.SumOp, **padding))
    means = _pooled(image, image.padded(pads), tf.SumOp, padding="VALID")
    rest = [(a - c, b - d) for (a, b), (c, d) in zip(pads, counted, strict=True)]
    if any(map(any, rest)):
        if node.get("count_include_pad") and max(image.window.dilations) > 1:
            raise Declined(
                "ONNX and its runtime differ on what a dilated window counts past the end"
            )
        sizes = [size + sum(pad) for size, pad in zip(image.sizes, counted, strict=True)]
        ones = image.padded(rest, x=x.full(1, image.layout.arrange(1, sizes, 1)))
        means = means / _pooled(image, ones, tf.SumOp, padding="VALID")
    return image.leave(means)


@RULES.of("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: Node, x: Tensor) -> Tensor:
    return x.reduce(tf.MaxOp if node.kind == "GlobalMaxPool" else tf.MeanOp, x.axes[2:], keep=True)


# Matrix products


@RULES.of("MatMul")
def matrix_product(node: Node, a: Tensor, b: Tensor) -> Tensor:
    """As in NumPy, a vector on the left is a row, and on the right a column."""
    left, right = a.expand(0) if a.rank == 1 else a, b.expand(1) if b.rank == 1 else b
    y = left.apply(tf.MatMulOp if left.rank == right.rank == 2 else tf.BatchMatMulV2Op, right)
    added = [y.axes[-2]] * (a.rank == 1) + [y.axes[-1]] * (b.rank == 1)
    return y.squeeze(added) if added else y


@RULES.of("Gemm")
def gemm(node: Node, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
    alpha, beta = node.get("alpha", 1), node.get("beta", 1)
    flips = {"transpose_a": bool(node.get("transA")), "transpose_b": bool(node.get("transB"))}
    if len(a.dims) == 2:
        y = a.apply(tf.MatMulOp, b, **flips)
    else:
        swaps = flips["transpose_a"] and len(a.dims) > 2
        a = a.transpose((*a.axes[:-2], *a.axes[:-3:-1])) if swaps else a
        y = matrix_product(node, a, b.transpose((1, 0)) if flips["transpose_b"] else b)
    y = y if alpha == 1 else y * alpha
    if c is None or beta == 0:
        return y
    bias: Tensor = c if beta == 1 else c * float(beta)
    return y.apply(tf.BiasAddOp, bias) if a.rank == 2 and bias.dims == y.dims[1:] else y + bias


@RULES.of("Einsum")
def einsum(node: Node, x: Tensor, *others: Tensor) -> Tensor:
    """Without an arrow, the result has the labels that occur once, in alphabetical order."""
    if len(others) > 1:
        raise Declined("it has more than two operands")
    equation = re.sub(r"\s", "", node.get("equation"))
    if "->" not in equation:
        once = (label for label, n in Counter(re.findall(r"\w", equation)).items() if n == 1)
        equation += "->" + "..." * ("..." in equation) + "".join(sorted(once))
    return x.apply(tf.EinsumOp, *others, equation=equation)


# Normalization


def _moments(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, `x` without it, and the variance."""
    centered = x - (mean := x.mean(axes, keep=True))
    return mean, centered, (centered * centered).mean(axes, keep=True)


def _per_channel(vector: Tensor, x: Tensor) -> Tensor:
    return vector.convert(x.element).reshape((vector.dims[0], *[1] * (len(x.dims) - 2)))


@RULES.of("BatchNormalization")
def batch_norm(node: Node, x: Tensor, *vectors: Tensor) -> Results:
    wide, momentum = x.widened(), node.get("momentum")
    scale, offset, mean, variance = (vector.convert(wide.element) for vector in vectors)
    running: list[Tensor] = []
    if node.get("training_mode"):
        own_mean, _, own_variance = _moments(wide, x.axes_except([1]))
        old, (mean, variance) = (
            (mean, variance),
            (v.reshape(scale.dims) for v in (own_mean, own_variance)),
        )
        running = [
            a * momentum + b * (1 - momentum) for a, b in zip(old, (mean, variance), strict=True)
        ]
    gain = scale * (variance + node.get("epsilon")).rsqrt()
    y = x * _per_channel(gain, x) + _per_channel(offset - mean * gain, x)
    return [y, *(each.convert(vectors[2].element) for each in running)]


@RULES.of("InstanceNormalization", "GroupNormalization")
def group_norm(node: Node, x: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
    wide, groups = x.widened(), node.get("num_groups")
    if groups is not None:
        wide = wide.reshape((x.dims[0], groups, x.dims[1] // groups, *x.dims[2:]))
    _, centered, variance = _moments(wide, wide.axes[2:])
    normal = centered * (variance + node.get("epsilon")).rsqrt()
    # Until opset 21, there was a scale for each group, and not for each channel.
    normal = normal.reshape(x.dims) if groups is not None and node.opset >= 21 else normal
    y = normal * _per_channel(scale, normal) + _per_channel(offset, normal)
    return (y if groups is None else y.reshape(x.dims)).convert(x.element)


@RULES.of("LayerNormalization")
def layer_norm(node: Node, x: Tensor, scale: Tensor, offset: Tensor | None = None) -> Results:
    mean, centered, variance = _moments(x.widened(), x.axes[node.axis(x) :])
    inverse = (variance + node.get("epsilon")).rsqrt()
    y = (centered * inverse).convert(x.element) * scale
    return [y if offset is None else y + offset, mean.convert(f32), inverse.convert(f32)]


@RULES.of("RMSNormalization")
def root_mean_square_norm(node: Node, x: Tensor, scale: Tensor) -> Tensor:
    wide = x.widened()
    squares = (wide * wide).mean(x.axes[node.axis(x) :], keep=True)
    return (wide * (squares + node.get("epsilon")).rsqrt()).convert(scale.element) * scale


@RULES.of("LpNormalization")
def unit_length(node: Node, x: Tensor) -> Tensor:
    axes = [node.axis(x)]
    length = abs(x).sum(axes, True) if node.get("p") == 1 else (x * x).sum(axes, True).sqrt()
    return (x / length).where(length.not_equal(0), 0)


@RULES.of("LRN")
def local_response(node: Node, x: Tensor) -> Tensor:
    if not 0 < (size := node.get("size")) <= _MAX_TAPS:
        raise Declined(f"needs a size from 1 to {_MAX_TAPS}")
    sizes, ones = tuple(size if axis == 1 else 1 for axis in x.axes), (1,) * len(x.dims)
    wide = x.widened()
    squares = (wide * wide).pool(tf.SumOp, Window(sizes, ones, ones, "SAME"))
    divisor = (squares * (node.get("alpha") / size) + node.get("bias")) ** node.get("beta")
    return (wide / divisor).convert(x.element)
