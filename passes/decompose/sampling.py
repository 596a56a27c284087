"""Reading images through windows, boxes or a filter."""

from functools import partial
from math import inf

from xdsl.dialects.builtin import f32, i32

from conv_opt.analysis.sizes import static_part
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import Dim, Dims
from conv_opt.dialects.formulas.tensor import Tensor, concatenate, where
from conv_opt.ir.constants import constant_of
from conv_opt.ir.geometry import Window
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of
from conv_opt.lazy import np
from conv_opt.numerics import sampling
from conv_opt.passes.decompose import array_api
from conv_opt.passes.decompose.operands import target_sizes
from conv_opt.passes.decompose.resize import MAX_LENGTH, sum_of_samples
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

# Windows


def _counts(x: Tensor, window: Window) -> list[Dim]:
    """How many windows lie along each axis."""
    reaches = [1 if window.padding == "SAME" else window.extent(axis) for axis in x.axes]
    axes = zip(x.dims, window.strides, reaches, strict=True)
    return [x.build.maximum(size + (stride - reach), 0) // stride for size, stride, reach in axes]


def _taps(x: Tensor, window: Window, axis: int) -> Tensor:
    """Where in the padded axis each window (rows) has each of its elements (columns)."""
    starts, offsets = x.build.grid((_counts(x, window)[axis], window.sizes[axis] or 0))
    return starts * window.strides[axis] + offsets * window.dilations[axis]


@RULES.of(tf.ExtractImagePatchesOp)
def extract_patches(op: tf.ExtractImagePatchesOp, images: Tensor) -> Tensor:
    """[n, h, w, c]  =>  [n, rows, i, columns, j, c]  =>  [n, rows, columns, i * j * c]"""
    window, (_, i, j, _) = op.window, op.ksizes
    batch, rows, columns, channels = _counts(images, window)
    if 0 in (result := (batch, rows, columns, channels * (i * j))):
        return images.full(0, result)
    x = images.pad(images.build.window_pads(window, images.dims))
    if window.strides == window.sizes and max(window.dilations) == 1:
        # The patches tile the image, as in a vision transformer.
        x = x.slice([0] * 4, (batch, rows * i, columns * j, channels))
        x = x.reshape((batch, rows, i, columns, j, channels))
    else:
        x = x.take(_taps(images, window, 2), 2).take(_taps(images, window, 1), 1)
    return x.transpose((0, 1, 3, 2, 4, 5)).reshape(result)


@RULES.of(tf.MaxPoolWithArgmaxOp)
def max_pool_with_argmax(op: tf.MaxPoolWithArgmaxOp, x: Tensor) -> Results:
    """Gathers each window, and takes the least position that holds its maximum.

    In place of padding, a window repeats the pixel at the border, which changes neither result.
    """
    window, index, dims = op.window, element_of(op.argmax), x.dims
    if 0 in (result := _counts(x, window)):
        return [x.full(0, result), x.of(x.build.fill(0, index, result))]
    pads = x.build.window_pads(window, dims)
    rows, columns = ((_taps(x, window, a) - pads[a][0]).clip(0, dims[a] - 1) for a in (1, 2))
    x = x.take(columns, 2).take(rows, 1)
    maxima = x.max([2, 4])
    wins = x.equal(maxima.along([0, 1, 3, 5], x)) | x.is_nan()
    rows, columns = rows.convert(index).along([1, 2], x), columns.convert(index).along([3, 4], x)
    first = (rows * dims[2] + columns).where(wins, rows.identity_of(tf.MinOp)).min([2, 4])
    if op.include_batch_in_index:
        first += first.iota(0, index) * dims[1] * dims[2]
    return [maxima, first * dims[3] + first.iota(3, index)]


# Boxes


def _crops(
    op: tf.CropAndResizeOp, source: Dims, boxes: Tensor, target: Dims
) -> list[sampling.Crop]:
    sizes, known = static_part((*source, *target)), constant_of(op.boxes)
    nearest, constant = op.method == "nearest", partial(array_api.constant, boxes)
    if known and is_static(sizes) and max(sizes) <= MAX_LENGTH:
        return [
            sampling.Crop(constant(outside), list(map(constant, pixels)), constant(fraction))
            for outside, pixels, fraction in sampling.crops(
                known.array(), sizes[:2], sizes[2:], nearest
            )
        ]
    corners = boxes.convert(f32)
    edges, crops = [corners.part(1, index) for index in range(4)], list[sampling.Crop]()
    for start, end, n, m in zip(edges[:2], edges[2:], source, target, strict=True):
        steps = corners.of(corners.build.iota(f32, (corners.dims[0], m), 1))
        lengths = (corners.like(n), corners.like(m))
        crops.append(sampling.crop(start, end, steps, *lengths, nearest, array_api))
    return crops


@RULES.of(tf.CropAndResizeOp)
def crop_and_resize(
    op: tf.CropAndResizeOp, image: Tensor, boxes: Tensor, owners: Tensor, size: Tensor
) -> Tensor:
    """One gather for the nearest pixel, or four that are blended."""
    target = target_sizes(size, op.result)
    if 0 in (dims := (boxes.dims[0], *target, image.dims[3])) or 0 in image.dims:
        return image.of(image.build.fill(0, f32, dims))
    rows, columns = _crops(op, image.dims[1:3], boxes, target)

    def spread(x: Tensor, *axes: int, channels: Dim = dims[3]) -> Tensor:
        return x.broadcast((*dims[:3], channels), (0, *axes))

    def pixels(y: Tensor, x: Tensor) -> Tensor:
        places = ((owners,), (y, 1), (x, 2))
        at = concatenate([spread(p.convert(i32), *axes, channels=1) for p, *axes in places], 3)
        return image.apply(tf.GatherNdOp, at).declare(dims).convert(f32)

    def row(y: Tensor) -> Tensor:
        return sampling.blended([pixels(y, x) for x in columns.pixels], spread(columns.fraction, 2))

    values = sampling.blended(list(map(row, rows.pixels)), spread(rows.fraction, 1))
    outside = spread(rows.outside, 1) | spread(columns.outside, 2)
    return where(outside, op.extrapolation_value, values)


# Filters


@RULES.of(tf.ScaleAndTranslateOp)
def scale_and_translate(
    op: tf.ScaleAndTranslateOp, x: Tensor, size: Tensor, *pairs: Tensor
) -> Tensor:
    """Along each axis a weighted sum of a gather, where it is known how far the filter reaches."""
    x = x.convert(f32)
    known = [pair.array().astype(np.float32) for pair in map(constant_of, op.operands[2:]) if pair]
    for axis, target in enumerate(target_sizes(size, op.result), 1):
        sizes = static_part((x.dims[axis], target))
        if len(known) == 2 and is_static(sizes) and max(sizes) <= MAX_LENGTH:
            scaling = op.scaling(sizes[0], *(pair[axis - 1] for pair in known))
            with np.errstate(all="ignore"):
                x = sum_of_samples(x, axis, [*scaling.samples(sizes[1])])
        else:
            entries = (pair.part(0, axis - 1).convert(f32) for pair in pairs)
            x = _by_matrix(x, axis, target, op.scaling(x.like(x.dims[axis]), *entries))
    return x


def _by_matrix(x: Tensor, axis: int, target: Dim, scaling: sampling.Scaling) -> Tensor:
    """With a weight for every pair of an output and an input pixel.

    A NaN or an infinity would pass through the weights of zero to every output. So only finite
    pixels are weighed, and each output counts the others among those that it reads.
    """
    outputs, inputs = x.build.grid((target, x.dims[axis]), f32)
    weights: Tensor = scaling.weights(outputs, inputs, array_api)
    place = inputs - scaling.first(outputs, array_api)
    is_read = (place > -1) & (place < scaling.span(array_api))

    def times(image: Tensor, matrix: Tensor) -> Tensor:
        equation = "nhwc,yh->nywc" if axis == 1 else "nhwc,xw->nhxc"
        dims = (*x.dims[:axis], target, *x.dims[axis + 1 :])
        return image.apply(tf.EinsumOp, matrix, equation=equation).declare(dims)

    # NaN counts as both infinities, whose sum it is.
    high, low = (1 - is_within.convert(f32) for is_within in (x < inf, x > -inf))
    count, balance = times(high + low, is_read.convert(f32)), times(high - low, weights.sign())
    total = times(x.where(abs(x) < inf, 0), weights)
    total = (total + inf).where(count > -balance, total)
    return (total - inf).where(count > balance, total)
