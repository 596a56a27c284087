"""Ops that move elements or tell sizes, brought into the forms that LiteRT's kernels take."""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Any, cast

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import is_identity
from conv_opt.ir.tensors import element_of, rank_of, shape_of, tensor_type, with_element, with_shape
from conv_opt.lazy import Array, np
from conv_opt.passes.conversion.tf_to_tfl.whole.expansion import expands
from conv_opt.passes.general.expressions import ExpressionBuilder, ranked_shape

B = ExpressionBuilder

MAX_TRANSPOSED_RANK = 6
_MAX_RESAMPLED_LENGTH = 1 << 18
_MAX_GATHERS = 16
"""Up to here, a gather for each sample is worth its ops: it takes less memory than one for all."""


@expands(tf.ReshapeOp, tf.SqueezeOp, tf.ExpandDimsOp, tf.EnsureShapeOp)
def constant_reshape(b: B, op: tf.ReshapingOp) -> SSAValue | None:
    """Reshape(x, Pack(Shape(x)[0], 12))  =>  Reshape(x, [-1, 12]), which XNNPACK can plan ahead"""
    x, shape = op.operands[0], shape_of(op.result)
    if isinstance(op, tf.EnsureShapeOp):
        return x
    if isinstance(op, tf.ReshapeOp) and constant_of(op.operands[1]):
        return None
    if shape is None or shape.count(None) > (0 not in shape):
        return None
    return b.reshape(x, shape)


@expands(tf.CopyOp, tf.IdentityNOp, tf.CastOp)
def drop_copy(b: B, op: tf.TFOp) -> Sequence[SSAValue] | None:
    """Also one whose type tells other sizes: the runtime goes by the tensor's own."""
    is_copy = list(map(element_of, op.operands)) == list(map(element_of, op.results))
    return op.operands if is_copy else None


@expands(tf.ShapeNOp)
def one_shape_each(b: B, op: tf.ShapeNOp) -> Sequence[SSAValue]:
    pairs = zip(op.operands, op.result_types, strict=True)
    return [b(tf.ShapeOp, x, type=type) for x, type in pairs]


@expands(tf.SizeOp)
def size_from_shape(b: B, op: tf.SizeOp) -> SSAValue:
    sizes = b(tf.ShapeOp, op.operands[0], type=tensor_type((rank_of(op.operands[0]),), i32))
    return b(tf.ProdOp, b.cast(sizes, element_of(op.result)), b.ints([0]))


@expands(tf.DataFormatVecPermuteOp)
def permute_by_gather(b: B, op: tf.DataFormatVecPermuteOp) -> SSAValue:
    length = ranked_shape(op.x)[0]
    if length is None:
        raise Declined("the length of its operand is not known")
    order = op.evaluate(np.arange(length))
    return b(tf.GatherV2Op, op.x, b.ints(order.tolist()), b.scalar(0))


@expands(tf.GatherOp)
def gather_rows(b: B, op: tf.GatherOp) -> SSAValue:
    return b(tf.GatherV2Op, *op.operands, b.scalar(0))


@expands(tf.StridedSliceOp)
def plain_slice(b: B, op: tf.StridedSliceOp) -> SSAValue | None:
    """x[..., None, 2:5]  =>  Reshape(Slice(x)), and with steps or dynamic sizes x[:, :, 2:5]"""
    if (index := op.index) is None:
        return None
    sizes, entries = ranked_shape(op.input), [entry for entry in index if entry is not None]
    slices = [e if isinstance(e, slice) else slice(e, e + 1 or None, 1) for e in entries]
    result = op.infer_shape() or ()
    runs = [_run(entry, size) for entry, size in zip(slices, sizes, strict=True)]
    if None not in runs and result.count(None) <= 1 and 0 not in result:
        part = b.cut(op.input, dict(enumerate(cast(list[tuple[int, int]], runs))))
        return part if shape_of(part) == result else b.reshape(part, result)
    if not op.ellipsis_mask and not op.new_axis_mask and shape_of(op.begin) == (len(sizes),):
        return None
    masks = {
        "begin_mask": [entry.start is None for entry in slices],
        "end_mask": [entry.stop is None for entry in slices],
        "shrink_axis_mask": [isinstance(entry, int) for entry in entries],
    }
    bounds = zip(*((s.start or 0, s.stop or 0, s.step) for s in slices), strict=True)
    bits = {key: sum(bit << axis for axis, bit in enumerate(row)) for key, row in masks.items()}
    part = tf.strided_slice(b, op.input, *bounds, **bits)
    for axis, entry in enumerate(entry for entry in index if not isinstance(entry, int)):
        if entry is None:
            part = b(tf.ExpandDimsOp, part, b.scalar(axis))
    return part


def _run(entry: "slice[int | None, int | None, int]", size: int | None) -> tuple[int, int] | None:
    """The start and the length, if the elements lie side by side."""
    if size is None:
        return (0, -1) if entry == slice(None, None, 1) else None
    taken = range(size)[entry]
    return (taken.start, len(taken)) if len(taken) == 1 or (taken and taken.step == 1) else None


@expands(tf.ReverseV2Op)
def reverse_each_axis(b: B, op: tf.ReverseV2Op) -> SSAValue | None:
    if (axes := static_ints(op.operands[1])) is None:
        raise Declined("its axes are only known at run time")
    if len(axes) == 1 and axes[0] >= 0:
        return None
    x = op.operands[0]
    for axis in axes:
        x = b(tf.ReverseV2Op, x, b.ints([shapes.normal_axis(axis, len(ranked_shape(x)))]))
    return x


@expands(tf.RollOp)
def roll_by_slices(b: B, op: tf.RollOp) -> SSAValue:
    """Roll(x, 2)  =>  ConcatV2(x[-2:], x[:-2])"""
    x, (shifts, axes) = op.operands[0], map(static_ints, op.operands[1:])
    if shifts is None or axes is None:
        raise Declined("its shifts are only known at run time")
    for shift, given in zip(shifts, axes, strict=True):
        size = b.extents(x)[axis := shapes.normal_axis(given, len(ranked_shape(x)))]
        if isinstance(size, int):
            head = -shift % max(size, 1)
        else:
            head = b.binary(tf.FloorModOp, -shift, b.binary(tf.MaximumOp, size, 1))
        if head != 0:
            tail = b.compute(tf.SubOp, size, head)
            parts = b.cut(x, {axis: (head, tail)}), b.cut(x, {axis: (0, head)})
            x = b(tf.ConcatV2Op, *parts, b.scalar(axis))
    return x


@expands(tf.TransposeOp)
def transpose_fewer_axes(b: B, op: tf.TransposeOp) -> SSAValue | None:
    """Axes that stay side by side move as one. Negative axes are spelled out."""
    x, order = op.operands[0], op.permutation
    if order is None:
        return None
    if len(order) <= MAX_TRANSPOSED_RANK:
        return None if order == static_ints(op.operands[1]) else b.transpose(x, order)
    runs: list[list[int]] = []
    for axis in order:
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    if len(runs) > MAX_TRANSPOSED_RANK:
        return None
    sizes, sources = b.extents(x), sorted(runs)
    merged = b.reshape_to(x, [b.compute(tf.MulOp, *(sizes[a] for a in run)) for run in sources])
    moves = [sources.index(run) for run in runs]
    moved = merged if is_identity(moves) else b.transpose(merged, moves)
    return b.reshape_to(moved, [sizes[axis] for axis in order])


@expands(tf.ResizeBilinearOp)
def resize_floats(b: B, op: tf.ResizeOp) -> SSAValue | None:
    """The builtin's result has the type of its images."""
    if element_of(op.images) == f32:
        return None
    return b(type(op), b.cast(op.images, f32), op.size, **op.properties)


@expands(tf.ResizeNearestNeighborOp)
def resize_labels(b: B, op: tf.ResizeOp) -> SSAValue | None:
    """The builtin takes no i32, as a mask of classes has, but only copies the bits of floats."""
    if element_of(op.images) != i32:
        return None
    bits = b(tf.BitcastOp, op.images, type=with_element(op.images, f32))
    return b(tf.BitcastOp, b(type(op), bits, op.size, **op.properties), type=op.result.type)


@expands(tf.ResizeBicubicOp, tf.ResizeAreaOp, tf.ScaleAndTranslateOp)
def resample_by_gathers(b: B, op: tf.ResizeOp | tf.ScaleAndTranslateOp) -> SSAValue:
    """Along each axis, a weighted sum of the few pixels that an output pixel reads.

    A matrix product would carry one NaN to the whole image, through its weights of zero.
    """
    x = b.cast(op.images, f32)
    for axis, samples in enumerate(_samples(op), 1):
        shape = (-1, *[1] * (3 - axis))
        if len(samples) <= _MAX_GATHERS:
            terms = (_weighted(b, x, axis, at, weights.reshape(shape)) for at, weights in samples)
            x = reduce(b.add, terms)
        else:
            at, weights = map(np.array, zip(*samples, strict=True))
            x = b.sum(_weighted(b, x, axis, at, weights.reshape(len(at), *shape)), [axis])
    return x


def _samples(op: tf.ResizeOp | tf.ScaleAndTranslateOp) -> list[list[tuple[Array, Any]]]:
    """For the height and the width, pairs of an input index and a weight per output pixel."""
    settings = [elements.array() for v in op.operands[1:] if (elements := constant_of(v))]
    source = shapes.ranked(shape_of(op.images), 4)[1:3]
    if len(settings) < len(op.operands) - 1 or not shapes.is_static(source):
        raise Declined("LiteRT has this kind of resizing only between static sizes")
    target: list[int] = settings[0].tolist()
    if max(*source, *target) > _MAX_RESAMPLED_LENGTH:
        raise Declined(f"it needs a height and width of at most {_MAX_RESAMPLED_LENGTH}")
    if isinstance(op, tf.ResizeOp):
        return list(map(type(op).METHOD, op.axes(source, target)))
    scalings = map(op.scaling, source, *(pair.astype(np.float32) for pair in settings[1:]))
    with np.errstate(all="ignore"):
        return [scaling.samples(size) for scaling, size in zip(scalings, target, strict=True)]


def _weighted(b: B, x: SSAValue, axis: int, indices: Array, weights: Array) -> SSAValue:
    taken = b(tf.GatherV2Op, x, b.array(indices, i32), b.scalar(axis))
    return b.mul(taken, b.array(weights, f32))


@expands(tf.RealOp, tf.ImagOp, tf.ComplexAbsOp)
def transpose_real_numbers(b: B, op: tf.TFOp) -> SSAValue | None:
    """Real(Transpose(z))  =>  Transpose(Real(z)), since LiteRT transposes no complex numbers."""
    if not isinstance(transpose := op.operands[0].owner, tf.TransposeOp):
        return None
    z, order = transpose.operands
    part = b(type(op), z, type=with_element(z, element_of(op.results[0])))
    return b(tf.TransposeOp, part, order)


@expands(tf.RFFTOp)
def fourier_in_two_axes(b: B, op: tf.RealFourierOp) -> SSAValue:
    """RFFT(x, n)  =>  RFFT2D(x[..., None, :], [1, n])[..., 0, :]"""
    x, length = op.operands[0], static_ints(op.operands[1])
    if not length:
        raise Declined("its length is only known at run time")
    rows = b(tf.ExpandDimsOp, x, b.scalar(-2))
    type = tensor_type((*ranked_shape(rows)[:-1], length[0] // 2 + 1), element_of(op.result))
    spectra = b(tf.RFFT2DOp, rows, b.ints([1, *length]), type=type)
    return b(tf.SqueezeOp, spectra, squeeze_dims=[len(ranked_shape(x)) - 1])


@expands(tf.TensorScatterUpdateOp, tf.TensorScatterAddOp, tf.TensorScatterSubOp)
def scatter_into(b: B, op: tf.TensorScatterOp) -> SSAValue:
    """One update is a slice, as in a loop that fills a list. Sums go through a tensor of zeros."""
    x, indices, updates = op.operands

    def scattered(values: SSAValue) -> SSAValue:
        type = with_shape(values, shape_of(x))
        return b(tf.ScatterNdOp, b.cast(indices, i32), values, b.shape(x), type=type)

    if not isinstance(op, tf.TensorScatterUpdateOp):
        combine = b.add if isinstance(op, tf.TensorScatterAddOp) else b.sub
        return combine(x, scattered(updates))
    *count, depth = ranked_shape(indices)
    if shapes.count(count) == 1 and depth is not None:
        start = b.pad(b.reshape(indices, (depth,)), {0: (0, len(ranked_shape(x)) - depth)})
        update = b.reshape_to(updates, [*[1] * depth, *b.extents(x)[depth:]])
        return b(tf.XlaDynamicUpdateSliceOp, x, update, start)
    known = constant_of(indices)
    rows = known.array().reshape(-1, depth) if known and depth else None
    if rows is None or len(np.unique(rows, axis=0)) < len(rows):
        raise Declined("LiteRT would add up the updates of an index that comes twice")
    hits = scattered(b(tf.FillOp, b.shape(updates), b.scalar(1)))
    return b.where(b.binary(tf.EqualOp, hits, 0), x, scattered(updates))


@expands(tf.ExtractImagePatchesOp)
def patches_by_slices(b: B, op: tf.ExtractImagePatchesOp) -> SSAValue:
    """A strided slice for each place in the window, side by side along the channels."""
    window, sizes = op.window, ranked_shape(op.images)
    block = op.ksizes[1]
    is_tiling = {*op.ksizes[1:3], *op.strides[1:3]} == {block} and max(op.rates) == 1 < block
    if is_tiling and all(size and size % block == 0 for size in sizes[1:3]):
        return b(tf.SpaceToDepthOp, op.images, block_size=block)
    image = b.pad(op.images, dict(enumerate(window.pads(sizes))))
    parts: list[SSAValue] = []
    for tap in product(*map(range, op.ksizes)):
        begin = [place * rate for place, rate in zip(tap, op.rates, strict=True)]
        end = [start + 1 - window.extent(axis) for axis, start in enumerate(begin)]
        open_ends = sum(1 << axis for axis, stop in enumerate(end) if not stop)
        parts.append(tf.strided_slice(b, image, begin, end, op.strides, end_mask=open_ends))
    return b(tf.ConcatV2Op, *parts, b.scalar(3)) if parts[1:] else parts[0]
