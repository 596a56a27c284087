"""Gradient rules for ops that move, copy or drop elements: each sends the gradient back."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.indexing import scattered_back
from conv_opt.dialects.formulas.sizes import Dim, Dims, product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.layout import inverse
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import with_shape
from conv_opt.passes.gradients.builder import (
    Gradients,
    Rule,
    like,
    only,
    per_operand,
    reshape_like,
    unbroadcast,
    zeros_like,
)
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()

_INVERSES: dict[type[Operation], type[TensorOp]] = {
    tf.ReverseV2Op: tf.ReverseV2Op,
    tf.DepthToSpaceOp: tf.SpaceToDepthOp,
    tf.SpaceToDepthOp: tf.DepthToSpaceOp,
    tf.SpaceToBatchNDOp: tf.BatchToSpaceNDOp,
    tf.BatchToSpaceNDOp: tf.SpaceToBatchNDOp,
    tf.MirrorPadOp: tf.MirrorPadGradOp,
    tf.MirrorPadGradOp: tf.MirrorPadOp,
}


@RULES.of(*_INVERSES)
@per_operand
def undo(op: Operation, dy: Tensor, _: Tensor, *others: Tensor) -> Tensor:
    return like(op, _INVERSES[type(op)], dy, *others)


@RULES.of(tf.ReshapeOp, tf.SqueezeOp, tf.ExpandDimsOp, tf.EnsureShapeOp)
@per_operand
def reshape(op: Operation, dy: Tensor, x: Tensor, *_: Tensor) -> Tensor:
    return reshape_like(dy, x)


@RULES.of(tf.TransposeOp)
@per_operand
def transpose(op: tf.TransposeOp, dy: Tensor, *_: Tensor) -> Tensor:
    if (permutation := op.permutation) is None:
        raise Declined("its permutation is not constant")
    return dy.transpose(inverse(permutation))


@RULES.of(tf.BroadcastToOp, tf.FillOp)
def broadcast(op: TensorOp, dys: Gradients, wanted: object, *operands: Tensor) -> Gradients:
    index = int(isinstance(op, tf.FillOp))
    return [*[None] * index, unbroadcast(only(dys), operands[index], op.results)]


@RULES.of(tf.TileOp)
@per_operand
def tile(op: Operation, dy: Tensor, x: Tensor, multiples: Tensor) -> Tensor:
    split, copies = list[Dim](), list[int]()
    for size, multiple in zip(x.dims, multiples.entries(), strict=True):
        if multiple != 1:
            copies.append(len(split))
            split.append(multiple)
        split.append(size)
    return dy.reshape(split).sum(copies) if copies else dy


def _unpad(op: Operation, dy: Tensor, x: Tensor, paddings: Tensor, *_: Tensor) -> Tensor:
    axes = list(zip(x.dims, dy.dims, tf.pairs(paddings.entries()), strict=True))
    limits = [padded if pad == (0, 0) else pad[0] + size for size, padded, pad in axes]
    return dy.slice([pad[0] for _, _, pad in axes], limits)


def _pad_value(op: Operation, dy: Tensor, x: Tensor, paddings: Tensor, value: Tensor) -> Tensor:
    border = dy.where(x.apply(tf.OnesLikeOp).apply(tf.PadOp, paddings).equal(0), 0)
    return reshape_like(border.sum(border.axes), value)


RULES.add({tf.PadOp: per_operand(_unpad), tf.PadV2Op: per_operand(_unpad, None, _pad_value)})


@RULES.of(tf.SliceOp)
@per_operand
def slice_by_size(op: Operation, dy: Tensor, x: Tensor, begin: Tensor, sizes: Tensor) -> Tensor:
    axes = zip(x.dims, begin.entries(), sizes.entries(), dy.dims, strict=True)
    return dy.pad([(at, 0 if n == -1 else size - at - taken) for size, at, n, taken in axes])


@RULES.of(tf.StridedSliceOp)
@per_operand
def strided_slice(op: tf.StridedSliceOp, dy: Tensor, x: Tensor, *bounds: Tensor) -> Tensor:
    if op.index is None:
        raise Declined("its bounds are not constant, or the rank of its input is not known")
    return scattered_back(dy, op.index, x.dims)


@RULES.of(tf.GatherOp, tf.GatherV2Op)
@per_operand
def gather(op: Operation, dy: Tensor, x: Tensor, indices: Tensor, *given: Tensor) -> Tensor:
    if not isinstance(op, tf.GatherV2Op):
        return scatter_add(dy, indices, x.dims, 0)
    batch = op.batch_dims + len(indices.dims) * (op.batch_dims < 0)
    return scatter_add(dy, indices, x.dims, given[0].axis_of(x), batch)


def scatter_add(dy: Tensor, indices: Tensor, dims: Dims, axis: int, batch: int = 0) -> Tensor:
    """Adds each slice of `dy` to where a gather from a tensor of these sizes would have taken it.

    A product with one-hot indices would carry a NaN or an infinity to all other slices too.
    """
    tables, length, picks = product(dims[:batch]), dims[axis], product(indices.dims[batch:])
    outer, inner = product(dims[batch:axis]), product(dims[axis + 1 :])
    rows = indices.convert(i32).reshape([tables, picks, 1])
    rows = rows + rows.iota(0) * length if batch else rows
    slices = dy.reshape([tables, outer, picks, inner]).transpose((0, 2, 1, 3))
    sums = _scattered(rows, slices, (tables * length, outer, inner))
    return sums.reshape([tables, length, outer, inner]).transpose((0, 2, 1, 3)).reshape(dims)


def _scattered(indices: Tensor, updates: Tensor, dims: Dims) -> Tensor:
    shape, type = (
        indices.build.ints(dims, indices.element),
        with_shape(updates.value, static_part(dims)),
    )
    return indices.apply(tf.ScatterNdOp, updates, shape, type=type)


@RULES.of(tf.GatherNdOp)
@per_operand
def gather_nd(op: Operation, dy: Tensor, x: Tensor, indices: Tensor) -> Tensor:
    return _scattered(indices, dy, x.dims)


@RULES.of(tf.ScatterNdOp)
def scatter_nd(op: tf.ScatterNdOp, dys: Gradients, *_: object) -> Gradients:
    return [None, only(dys).apply(tf.GatherNdOp, op.indices)]


@RULES.of(tf.ConcatV2Op)
def concat(op: Operation, dys: Gradients, wanted: Sequence[bool], *operands: Tensor) -> Gradients:
    axis = operands[-1].axis_of(dy := only(dys))
    edges: list[Dim] = [0, *accumulate(x.dims[axis] for x in operands[:-1])]
    parts = zip(pairwise(edges), wanted, strict=False)
    return [dy.slice_axis(axis, *bounds) if is_wanted else None for bounds, is_wanted in parts]


@RULES.of(tf.PackOp)
def pack(op: tf.PackOp, dys: Gradients, *_: object) -> Gradients:
    dy = only(dys)
    return dy.build.results_of(tf.UnpackOp, dy, axis=op.axis, type=tuple(op.operand_types))


@RULES.of(tf.SplitOp, tf.SplitVOp, tf.UnpackOp)
def split(
    op: tf.SplitOp | tf.SplitVOp | tf.UnpackOp, dys: Gradients, _: object, *operands: Tensor
) -> Gradients:
    pairs = zip(dys, operands[0].build.tensors(op.results), strict=True)
    first, *others = (zeros_like(y) if dy is None else dy for dy, y in pairs)
    if isinstance(op, tf.UnpackOp):
        return [first.apply(tf.PackOp, *others, axis=op.axis)]
    joined = first.apply(tf.ConcatV2Op, *others, op.split_dim) if others else first
    return [*[None] * op.MAIN, joined]
