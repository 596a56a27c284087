"""Reading images through windows, boxes or a filter."""

from collections.abc import Sequence
from math import inf

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dim, Dims
from conv_opt.ir.constants import constant_of
from conv_opt.ir.geometry import Window
from conv_opt.ir.shapes import is_static
from conv_opt.ir.tensors import element_of
from conv_opt.lazy import np
from conv_opt.numerics import sampling
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers, term_math
from conv_opt.passes.conversion.tf_to_hlo.rules.resize import (
    MAX_LENGTH,
    sum_of_samples,
    target_sizes,
)
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

# Windows


def _count(build: HloBuilder, window: Window, axis: int, size: Dim) -> Dim:
    """How many windows lie along the axis."""
    stride = window.strides[axis]
    reach = 1 if window.padding == "SAME" else window.extent(axis)
    return build.maximum(size + (stride - reach), 0) // stride


def _taps(build: HloBuilder, window: Window, axis: int, size: Dim) -> Term:
    """Where in the padded axis each window (rows) has each of its elements (columns)."""
    dims = (_count(build, window, axis, size), window.sizes[axis] or 0)
    starts, offsets = (Term(build, build.iota(i32, dims, a)) for a in (0, 1))
    return starts * window.strides[axis] + offsets * window.dilations[axis]


@lowers(tf.ExtractImagePatchesOp)
def extract_patches(build: HloBuilder, op: tf.ExtractImagePatchesOp) -> SSAValue:
    """[n, h, w, c]  =>  [n, rows, i, columns, j, c]  =>  [n, rows, columns, i * j * c]"""
    window, dims, (_, i, j, _) = op.window, build.dims(op.images), op.ksizes
    batch, rows, columns, channels = (_count(build, window, *axis) for axis in enumerate(dims))
    result = (batch, rows, columns, channels * (i * j))
    zero = Term(build, op.images).like(0).value
    if 0 in result:
        return build.broadcast_to(zero, result)
    x = build.pad(op.images, build.window_pads(window, dims), zero)
    if window.strides == window.sizes and max(window.dilations) == 1:
        # The patches tile the image, as in a vision transformer.
        x = build.slice(x, [0] * 4, (batch, rows * i, columns * j, channels))
        x = build.reshape(x, (batch, rows, i, columns, j, channels))
    else:
        for axis in (2, 1):
            x = build.take(x, _taps(build, window, axis, dims[axis]).value, axis)
    return build.reshape(build.transpose(x, (0, 1, 3, 2, 4, 5)), result)


@lowers(tf.MaxPoolWithArgmaxOp)
def max_pool_with_argmax(build: HloBuilder, op: tf.MaxPoolWithArgmaxOp) -> list[SSAValue]:
    """Gathers each window, and takes the least position that holds its maximum.

    In place of padding, a window repeats the pixel at the border, which changes neither result.
    """
    x, window, index = Term(build, op.input), op.window, element_of(op.argmax)
    dims, pads = x.dims, build.window_pads(window, x.dims)
    if 0 in (result := [_count(build, window, *axis) for axis in enumerate(dims)]):
        return [build.fill(0, element, result) for element in (x.element, index)]
    rows, columns = (
        (_taps(build, window, axis, dims[axis]) - pads[axis][0]).maximum(0).minimum(dims[axis] - 1)
        for axis in (1, 2)
    )
    x = x.of(build.take(build.take(x.value, columns.value, 2), rows.value, 1))
    maxima = x.reduce(hlo.MaximumOp, [2, 4])
    wins = x.compare("EQ", maxima.along([0, 1, 3, 5], x)) | x.is_nan()
    pixels = rows.convert(index).along([1, 2], x) * dims[2] + columns.convert(index).along(
        [3, 4], x
    )
    never = pixels.of(pixels.identity_of(hlo.MinimumOp))
    first = pixels.where(wins, never).reduce(hlo.MinimumOp, [2, 4])
    if op.include_batch_in_index:
        first += first.of(build.iota(index, first.dims, 0)) * dims[1] * dims[2]
    return [maxima.value, (first * dims[3] + first.of(build.iota(index, first.dims, 3))).value]


# Boxes


def _crops(build: HloBuilder, op: tf.CropAndResizeOp, target: Dims) -> list[sampling.Crop]:
    source, nearest = build.dims(op.image)[1:3], op.method == "nearest"
    sizes, boxes = static_part((*source, *target)), constant_of(op.boxes)
    if boxes and is_static(sizes) and max(sizes) <= MAX_LENGTH:
        return [
            sampling.Crop(
                term_math.constant(build, crop.outside),
                [term_math.constant(build, pixels) for pixels in crop.pixels],
                term_math.constant(build, crop.fraction),
            )
            for crop in sampling.crops(boxes.array(), sizes[:2], sizes[2:], nearest)
        ]
    corners = Term(build, op.boxes).convert(f32)
    edges = [corners.of(build.slice_axis(corners.value, 1, i, i + 1)) for i in range(4)]
    crops: list[sampling.Crop] = []
    for start, end, n, m in zip(edges[:2], edges[2:], source, target, strict=True):
        steps = corners.of(build.iota(f32, (corners.dims[0], m), 1))
        lengths = (corners.like(n), corners.like(m))
        crops.append(sampling.crop(start, end, steps, *lengths, nearest, term_math))
    return crops


def _pixels_at(image: Term, coordinates: Sequence[Term], dims: Dims) -> Term:
    """image[n, y, x], for coordinates of one shape whose last size is 1."""
    build, sizes = image.build, (1, 1, 1, dims[3])
    indices = build.concatenate([coordinate.value for coordinate in coordinates], 3)
    numbers = ((3,), (0, 1, 2), (), (), (0, 1, 2), (3,))
    if is_static(static_part(sizes)):
        read = build(
            hlo.GatherOp, image.value, indices, dimension_numbers=numbers, slice_sizes=sizes
        )
    else:
        operands = (image.value, indices, build.ints(sizes))
        read = build(hlo.DynamicGatherOp, *operands, dimension_numbers=numbers)
    return image.of(build.declare(read, dims)).convert(f32)


@lowers(tf.CropAndResizeOp)
def crop_and_resize(build: HloBuilder, op: tf.CropAndResizeOp) -> SSAValue:
    """One gather for the nearest pixel, or four that are blended."""
    image, boxes, owners = terms_of(build, op.operands[:3])
    target = target_sizes(build, op.crop_size, op.result)
    if 0 in (dims := (boxes.dims[0], *target, image.dims[3])) or 0 in image.dims:
        return build.fill(0, f32, dims)
    rows, columns = _crops(build, op, target)

    def spread(term: Term, *axes: int, channels: Dim = dims[3]) -> Term:
        return term.of(build.broadcast(term.value, (*dims[:3], channels), (0, *axes)))

    def row(y: Term) -> Term:
        at = (spread(owners.convert(i32), channels=1), spread(y.convert(i32), 1, channels=1))
        xs = (spread(x.convert(i32), 2, channels=1) for x in columns.pixels)
        read = [_pixels_at(image, (*at, x), dims) for x in xs]
        return sampling.blended(read, spread(columns.fraction, 2))

    values = sampling.blended(list(map(row, rows.pixels)), spread(rows.fraction, 1))
    outside = spread(rows.outside, 1) | spread(columns.outside, 2)
    return term_math.where(outside, op.extrapolation_value, values).value


# Filters


@lowers(tf.ScaleAndTranslateOp)
def scale_and_translate(build: HloBuilder, op: tf.ScaleAndTranslateOp) -> SSAValue:
    """Along each axis a weighted sum of a gather, where it is known how far the filter reaches."""
    x, pairs = Term(build, op.images).convert(f32), (op.scale, op.translation)
    known = [pair.array().astype(np.float32) for pair in map(constant_of, pairs) if pair]
    for axis, target in enumerate(target_sizes(build, op.size, op.result), 1):
        sizes = static_part((x.dims[axis], target))
        if len(known) == 2 and is_static(sizes) and max(sizes) <= MAX_LENGTH:
            scaling = op.scaling(sizes[0], *(pair[axis - 1] for pair in known))
            with np.errstate(all="ignore"):
                x = sum_of_samples(x, axis, [*scaling.samples(sizes[1])])
        else:
            entries = (
                x.of(build.slice_axis(pair, 0, axis - 1, axis)).convert(f32) for pair in pairs
            )
            x = _by_matrix(x, axis, target, op.scaling(x.like(x.dims[axis]), *entries))
    return x.value


def _by_matrix(x: Term, axis: int, target: Dim, scaling: sampling.Scaling) -> Term:
    """With a weight for every pair of an output and an input pixel.

    A NaN or an infinity would pass through the weights of zero to every output. So only finite
    pixels are weighed, and each output counts the others among those that it reads.
    """
    outputs, inputs = (x.of(x.build.iota(f32, (target, x.dims[axis]), a)) for a in (0, 1))
    weights: Term = scaling.weights(outputs, inputs, term_math)
    place = inputs - scaling.first(outputs, term_math)
    is_read = (place > -1) & (place < scaling.span(term_math))
    # NaN counts as both infinities, whose sum it is.
    high, low = (1 - is_within.convert(f32) for is_within in (x < inf, x > -inf))
    count = _product(high + low, axis, is_read.convert(f32))
    balance = _product(high - low, axis, term_math.sign(weights))
    total = _product(x.where(abs(x) < inf, 0), axis, weights)
    total = (total + inf).where(count > -balance, total)
    return (total - inf).where(count > balance, total)


def _product(x: Term, axis: int, matrix: Term) -> Term:
    """The matrix's rows take the place of the axis."""
    build, others = x.build, x.axes_except([axis])
    numbers = ((), (), (axis,), (1,))
    moved = build(hlo.DotGeneralOp, x.value, matrix.value, dot_dimension_numbers=numbers)
    build.declare(moved, [*(x.dims[a] for a in others), matrix.dims[0]])
    return x.of(build.transpose(moved, [[*others, axis].index(a) for a in range(4)]))
