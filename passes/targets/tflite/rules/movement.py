"""Ops that move elements."""

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation

from conv_opt.analysis.sizes import static_ints, static_part
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import Dim, product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.constants import constant_of
from conv_opt.ir.layout import into_format, permute
from conv_opt.ir.shapes import normal_axis
from conv_opt.ir.tensors import element_of, shape_of, with_element, with_shape
from conv_opt.lazy import np
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()

_MAX_TRANSPOSED_RANK = 6


@RULES.of(tf.GatherV2Op)
def gather_in_order(op: tf.GatherV2Op, x: Tensor, indices: Tensor, _: Tensor) -> Tensor | None:
    """GatherV2(vector, [[0, 1], [2, 3]])  =>  Reshape(vector), which XNNPACK takes"""
    places = constant_of(indices.value)
    if not places or op.batch_dims or x.shape != (places.count,):
        return None
    is_in_order = np.array_equal(places.array().ravel(), np.arange(places.count))
    return x.reshape(places.shape) if is_in_order else None


@RULES.of(tf.ReshapeOp, tf.SqueezeOp, tf.ExpandDimsOp, tf.EnsureShapeOp)
def constant_reshape(op: tf.ReshapingOp, x: Tensor, *_: Tensor) -> Tensor | None:
    """Reshape(x, Pack(Shape(x)[0], 12))  =>  Reshape(x, [-1, 12]), which XNNPACK can plan ahead"""
    shape = shape_of(op.result)
    if isinstance(op, tf.EnsureShapeOp):
        return x
    if isinstance(op, tf.ReshapeOp) and constant_of(op.operands[1]):
        return None
    return None if shape is None or shape.count(None) > (0 not in shape) else x.reshape(shape)


@RULES.of(tf.CopyOp, tf.IdentityNOp, tf.CastOp)
def drop_copy(op: tf.TFOp, *operands: Tensor) -> Results | None:
    """Also one whose type tells other sizes: the runtime goes by the tensor's own."""
    is_copy = list(map(element_of, op.operands)) == list(map(element_of, op.results))
    return operands if is_copy else None


@RULES.of(tf.StridedSliceOp)
def simple_slice(op: tf.StridedSliceOp, x: Tensor, *_: Tensor) -> Tensor | None:
    """x[..., None, 2:5]  =>  Reshape(Slice(x)), and with steps or dynamic sizes x[:, :, 2:5]"""
    if (index := op.index) is None:
        return None
    entries = [entry for entry in index if entry is not None]
    slices = [e if isinstance(e, slice) else slice(e, e + 1 or None, 1) for e in entries]
    result, runs = op.infer_shape() or (), list(map(_run, slices, x.dims))
    if None not in runs and result.count(None) <= 1 and 0 not in result:
        starts, limits = ([run[side] for run in runs if run] for side in (0, 1))
        part = x.slice(starts, limits)
        return part if part.shape == result else part.reshape(result)
    if not op.ellipsis_mask and not op.new_axis_mask and shape_of(op.begin) == (x.rank,):
        return None
    masks = {
        "begin_mask": [entry.start is None for entry in slices],
        "end_mask": [entry.stop is None for entry in slices],
        "shrink_axis_mask": [isinstance(entry, int) for entry in entries],
    }
    bounds = zip(*((s.start or 0, s.stop or 0, s.step) for s in slices), strict=True)
    bits = {key: sum(bit << axis for axis, bit in enumerate(row)) for key, row in masks.items()}
    part = x.apply(tf.StridedSliceOp, *bounds, **tf.slice_masks(**bits))
    for axis, entry in enumerate(entry for entry in index if not isinstance(entry, int)):
        part = part.apply(tf.ExpandDimsOp, axis) if entry is None else part
    return part


def _run(entry: "slice[int | None, int | None, int]", size: Dim) -> tuple[int, Dim] | None:
    """The start and the limit, if the elements lie side by side."""
    if not isinstance(size, int):
        return (0, size) if entry == slice(None, None, 1) else None
    taken = range(size)[entry]
    is_run = len(taken) == 1 or (taken and taken.step == 1)
    return (taken.start, taken.start + len(taken)) if is_run else None


@RULES.of(tf.ReverseV2Op)
def reverse_each_axis(op: Operation, x: Tensor, given: Tensor) -> Tensor | None:
    if len(axes := given.constant_ints("axes")) == 1 and axes[0] >= 0:
        return None
    for axis in axes:
        x = x.reverse([normal_axis(axis, len(x.dims))])
    return x


@RULES.of(tf.TransposeOp)
def transpose_fewer_axes(op: tf.TransposeOp, x: Tensor, _: Tensor) -> Tensor | None:
    """Axes that stay side by side move as one. Negative axes are spelled out."""
    if (order := op.permutation) is None:
        return None
    if len(order) <= _MAX_TRANSPOSED_RANK:
        return None if order == static_ints(op.perm) else x.transpose(order)
    runs: list[list[int]] = []
    for axis in order:
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    if len(runs) > _MAX_TRANSPOSED_RANK:
        return None
    sources = sorted(runs)
    merged = x.reshape([product(permute(x.dims, run)) for run in sources])
    return merged.transpose([sources.index(run) for run in runs]).reshape(permute(x.dims, order))


@RULES.of(tf.ResizeBilinearOp)
def resize_floats(op: tf.ResizeOp, images: Tensor, size: Tensor) -> Tensor | None:
    """The builtin's result has the type of its images."""
    if images.element == f32:
        return None
    return images.convert(f32).apply(type(op), size, **op.properties)


@RULES.of(tf.RealOp, tf.ImagOp, tf.ComplexAbsOp)
def transpose_real_numbers(op: tf.TFOp, z: Tensor) -> Tensor | None:
    """Real(Transpose(z))  =>  Transpose(Real(z)), since LiteRT transposes no complex numbers."""
    if not isinstance(transpose := z.value.owner, tf.TransposeOp):
        return None
    part = z.of(transpose.x).apply(type(op), type=with_element(transpose.x, element_of(op.result)))
    return part.apply(tf.TransposeOp, transpose.perm)


@RULES.of(tf.RFFTOp)
def fourier_in_two_axes(op: tf.RealFourierOp, x: Tensor, fft_length: Tensor) -> Tensor:
    """RFFT(x, n)  =>  RFFT2D(x[..., None, :], [1, n])[..., 0, :]"""
    [length], rows = fft_length.constant_ints("length"), x.expand(x.axes[-1])
    type = with_shape(op.result, (*static_part(rows.dims[:-1]), length // 2 + 1))
    return rows.apply(tf.RFFT2DOp, [1, length], type=type).squeeze([x.axes[-1]])


@RULES.of(tf.ExtractImagePatchesOp)
def tiling_patches(op: tf.ExtractImagePatchesOp, images: Tensor) -> Tensor | None:
    block = op.ksizes[1]
    is_tiling = {*op.ksizes[1:3], *op.strides[1:3]} == {block} and max(op.rates) == 1 < block
    if is_tiling and all(isinstance(n, int) and n and n % block == 0 for n in images.dims[1:3]):
        return images.apply(tf.SpaceToDepthOp, block_size=block)
    return None


@RULES.of(tf.PixelShuffleOp)
def shuffle_channels_last(op: tf.PixelShuffleOp, x: Tensor) -> Tensor | None:
    if op.data_format != "NCHW":
        return None
    image = x.transpose(into_format(False, 4)).apply(type(op), block_size=op.block_size)
    return image.transpose(into_format(True, 4))
