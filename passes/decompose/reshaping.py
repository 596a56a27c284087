"""Ops that reshape, repeat, mirror, join or split tensors."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.indexing import index_of, scattered_back
from conv_opt.dialects.formulas.rules import Formula, Results
from conv_opt.dialects.formulas.sizes import Dim, product
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.ir.shapes import is_static, normal_axis
from conv_opt.ir.tensors import rank_of
from conv_opt.passes.decompose.operands import sizes_in
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.SqueezeOp)
def squeeze(op: tf.SqueezeOp, x: Tensor) -> Tensor:
    if op.squeeze_dims:
        return x.squeeze([normal_axis(axis, len(x.dims)) for axis in op.squeeze_dims])
    ones = [axis for axis, size in enumerate(x.dims) if size == 1]
    if not is_static(x.shape) and rank_of(op.result) != len(x.dims) - len(ones):
        raise Declined("the rank of its result depends on dynamic sizes")
    return x.squeeze(ones)


@RULES.of(tf.ExpandDimsOp)
def expand_dims(op: Operation, x: Tensor, axis: Tensor) -> Tensor:
    return x.expand(axis.axis_of(x, added=1))


@RULES.of(tf.TileOp)
def tile(op: Operation, x: Tensor, multiples: Tensor) -> Tensor:
    """[a, b]  =>  broadcast to [m, a, n, b]  =>  [m * a, n * b]"""
    pairs = list(zip(multiples.entries(), x.dims, strict=True))
    spread = [size for pair in pairs for size in pair]
    return x.broadcast(spread, range(1, len(spread), 2)).reshape(list(map(product, pairs)))


@RULES.of(tf.FillOp)
def fill(op: tf.FillOp, dims: Tensor, value: Tensor) -> Tensor:
    return value.broadcast_to(sizes_in(dims, op.result))


@RULES.of(tf.MirrorPadOp)
def mirror_pad(op: tf.MirrorPadOp, x: Tensor, paddings: Tensor) -> Tensor:
    """Along each axis, x  =>  concatenate(reverse(its start), x, reverse(its end))"""
    edge = int(op.mode == "REFLECT")
    for axis, (before, after) in enumerate(tf.pairs(paddings.entries())):
        first = _mirrored(x, axis, edge, before)
        x = concatenate([*first, x, *_mirrored(x, axis, x.dims[axis] - edge - after, after)], axis)
    return x


def _mirrored(x: Tensor, axis: int, start: Dim, size: Dim) -> list[Tensor]:
    return [x.slice_axis(axis, start, start + size).reverse([axis])] if size else []


@RULES.of(tf.MirrorPadGradOp)
def mirror_pad_gradient(op: tf.MirrorPadGradOp, x: Tensor, paddings: Tensor) -> Tensor:
    """Along each axis, [a, x, b]  =>  x + pad(reverse(a)) + pad(reverse(b))"""
    x, edge = x.widened(), int(op.mode == "REFLECT")
    for axis, (before, after) in enumerate(tf.pairs(paddings.entries())):
        padded, size = x, x.dims[axis] - before - after
        x = padded.slice_axis(axis, before, before + size)
        for start, width, at in ((0, before, edge), (before + size, after, size - edge - after)):
            for border in _mirrored(padded, axis, start, width):
                x += border.pad_axis(axis, at, size - at - width).declare(x.dims)
    return x


@RULES.of(tf.ConcatOp)
def axis_first(op: Operation, axis: Tensor, *parts: Tensor) -> Tensor:
    return parts[0].apply(tf.ConcatV2Op, *parts[1:], axis)


def _parts(x: Tensor, axis: int, sizes: Sequence[Dim]) -> list[Tensor]:
    edges: list[Dim] = [0, *accumulate(sizes)]
    return [x.slice_axis(axis, *bounds) for bounds in pairwise(edges)]


@RULES.of(tf.SplitOp)
def split(op: Operation, split_dim: Tensor, x: Tensor) -> Results:
    axis, count = split_dim.axis_of(x), len(op.results)
    return _parts(x, axis, [x.dims[axis] // count] * count)


@RULES.of(tf.SplitVOp)
def split_unevenly(op: Operation, x: Tensor, size_splits: Tensor, split_dim: Tensor) -> Results:
    axis, sizes = split_dim.axis_of(x), size_splits.entries()
    rest = x.dims[axis] - sum(sizes) - 1
    return _parts(x, axis, [x.build.if_negative(size, rest, size) for size in sizes])


@RULES.of(tf.UnpackOp)
def unpack(op: tf.UnpackOp, x: Tensor) -> Results:
    axis = normal_axis(op.axis, len(x.dims))
    return [part.squeeze([axis]) for part in _parts(x, axis, [1] * len(op.results))]


@RULES.of(tf.GatherOp)
def gather_rows(op: Operation, x: Tensor, indices: Tensor) -> Tensor:
    return x.apply(tf.GatherV2Op, indices, 0)


@RULES.of(tf.StridedSliceGradOp)
def strided_slice_gradient(op: tf.StridedSliceGradOp, shape: Tensor, *others: Tensor) -> Tensor:
    dims, (*bounds, dy) = shape.entries(), others
    return scattered_back(dy, index_of(op, len(dims), *bounds), dims)
