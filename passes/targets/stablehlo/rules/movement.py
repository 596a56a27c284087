"""Ops that rearrange, pad, join or slice tensors. Each is one of the builder's primitives."""

from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.indexing import index_of, indexed
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.sizes import product
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.shapes import normal_axis
from conv_opt.ir.tensors import element_of
from conv_opt.passes.decompose.operands import sizes_in
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.ShapeOp)
def shape(op: tf.ShapeOp, x: Tensor) -> Tensor:
    return x.of(x.build.shape(x.value, element_of(op.result)))


@RULES.of(tf.TransposeOp)
def transpose(op: tf.TransposeOp, x: Tensor, perm: Tensor) -> Tensor:
    perm.constant_ints("permutation")
    return x.transpose(op.permutation or ())


@RULES.of(tf.ReshapeOp)
def reshape(op: tf.ReshapeOp, x: Tensor, shape: Tensor) -> Tensor:
    dims = sizes_in(shape, op.result)
    if -1 in dims:
        return x.reshape([None if size == -1 else size for size in dims])
    if any(not isinstance(size, int) and not size.is_measured for size in dims):
        # One of these may be -1 at run time, and then their product is negative.
        missing = product(x.dims) // x.build.maximum(-product(dims), 1)
        dims = [x.build.if_negative(size, missing, size) for size in dims]
    return x.reshape(dims)


@RULES.of(tf.EnsureShapeOp)
def ensure_shape(op: tf.EnsureShapeOp, x: Tensor) -> Tensor:
    return x.of(x.build.as_type(x.value, op.infer()[0]))


@RULES.of(tf.ReverseV2Op)
def reverse(op: Operation, x: Tensor, axes: Tensor) -> Tensor:
    return x.reverse([normal_axis(axis, len(x.dims)) for axis in axes.constant_ints("axes")])


@RULES.of(tf.BroadcastToOp)
def broadcast_to(op: tf.BroadcastToOp, x: Tensor, shape: Tensor) -> Tensor:
    return x.broadcast_to(sizes_in(shape, op.result))


@RULES.of(tf.PadOp, tf.PadV2Op)
def pad(op: Operation, x: Tensor, paddings: Tensor, *value: Tensor) -> Tensor:
    return x.pad(tf.pairs(paddings.entries()), value[0].reshape(()) if value else 0)


@RULES.of(tf.ConcatV2Op)
def join(op: tf.ConcatV2Op, *operands: Tensor) -> Tensor:
    hlo.require_one_element(*op.values)
    return concatenate(operands[:-1], operands[-1].axis_of(operands[0]))


@RULES.of(tf.PackOp)
def pack(op: tf.PackOp, *parts: Tensor) -> Tensor:
    hlo.require_one_element(*op.values)
    axis = normal_axis(op.axis, len(parts[0].dims) + 1)
    return concatenate([part.expand(axis) for part in parts], axis)


@RULES.of(tf.SliceOp)
def slice_by_size(op: tf.SliceOp, x: Tensor, begin: Tensor, sizes: Tensor) -> Tensor:
    axes = zip(starts := begin.entries(), sizes_in(sizes, op.result), x.dims, strict=True)
    return x.slice(starts, [x.build.if_negative(n, whole, start + n) for start, n, whole in axes])


@RULES.of(tf.StridedSliceOp)
def strided_slice(op: tf.StridedSliceOp, x: Tensor, *bounds: Tensor) -> Tensor:
    return indexed(x, index_of(op, len(x.dims), *bounds))


@RULES.of(tf.XlaDynamicUpdateSliceOp)
def update_slice(op: Operation, x: Tensor, update: Tensor, indices: Tensor) -> Tensor:
    starts = [indices.part(0, axis).reshape(()) for axis in x.axes]
    return x.build.results_of(hlo.DynamicUpdateSliceOp, x, update, *starts)[0].declare(x.dims)
