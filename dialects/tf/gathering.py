"""Ops that pick elements by index."""

from typing import ClassVar

from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, static_int
from conv_opt.dialects.tf.base import SingleResultOp
from conv_opt.dialects.tf.checks import has_rank, is_axis, literal_ints
from conv_opt.dialects.tf.permuting import known_axis
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INDEX, INT32, TENSOR, one_of
from conv_opt.ir.layout import Permutation
from conv_opt.ir.op import define_op
from conv_opt.ir.permuting import Move, PermuteInterface, reducing_move
from conv_opt.ir.shapes import Shape, Size, Sizes, normal_axis, require
from conv_opt.ir.tensors import rank_of, ranked_shape, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size


def gathered_shape(params: Shape, indices: Shape, axis: int | None, batch_dims: int) -> Shape:
    if params is None or indices is None or axis is None:
        return None
    axis, batch_dims = normal_axis(axis, len(params)), batch_dims + len(indices) * (batch_dims < 0)
    require(0 <= batch_dims <= min(axis, len(indices)), "requires batch_dims to be at most axis")
    batch = shapes.merge(params[:batch_dims], indices[:batch_dims]) or ()
    return (*batch, *params[batch_dims:axis], *indices[batch_dims:], *params[axis + 1 :])


def gather(params: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    shape = gathered_shape(params.shape, indices.shape, axis, batch_dims) or ()
    axis, batch_dims = axis % params.ndim, batch_dims + indices.ndim * (batch_dims < 0)
    require(
        ((indices >= 0) & (indices < params.shape[axis])).all(), "has an index that is out of range"
    )
    output = np.empty([size or 0 for size in shape], params.dtype)
    for batch in np.ndindex(params.shape[:batch_dims]):
        output[batch] = params[batch].take(indices[batch], axis - batch_dims)
    return output


@define_op
class GatherV2Op(SingleResultOp, PermuteInterface):
    name = "tf.GatherV2"
    params = operand_def(TENSOR)
    indices = operand_def(one_of("i16 i32 i64"))
    axis = operand_def(INDEX)
    batch_dims = properties.integer(0)

    def check(self) -> None:
        batch_dims = self.batch_dims
        if (rank := rank_of(self.indices)) is not None:
            require(
                abs(batch_dims) <= rank,
                f"batch_dims ({batch_dims}) must be in range [{-rank}, {rank + 1})",
            )
            batch_dims += rank * (batch_dims < 0)
        require(has_rank(self.axis, 0, 1), "requires axis to have rank at most 1")
        for axis in (literal_ints(self.axis) or ())[:1]:
            if (rank := rank_of(self.params)) is not None:
                require(is_axis(axis, rank), f"axis ({axis}) must be in range [{-rank}, {rank})")
                axis %= rank
            require(
                not 0 <= axis < batch_dims,
                f"requires axis ({axis}) to be greater than or equal to batch_dims ({batch_dims})",
            )

    def infer_shape(self) -> Shape:
        axis = static_int(self.axis)
        return gathered_shape(shape_of(self.params), shape_of(self.indices), axis, self.batch_dims)

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        ints, indices = sizes.ints(self.params), sizes.ints(self.indices)
        shape = shape_of(self.params)
        if not shape or not ints or indices is None:
            return None
        rows = (shape[0] if len(shape) > 1 else len(ints)) or 0
        by_rows = not self.batch_dims and static_int(self.axis) in (0, -len(shape))
        if not rows or not (by_rows or len(shape) == 1):
            return None
        width = len(ints) // rows
        return tuple(
            ints[i * width + column] if isinstance(i, int) and 0 <= i < rows else None
            for i in indices
            for column in range(width)
        )

    def evaluate(self, params: Array, indices: Array, axis: Array) -> Array:
        return gather(params, indices, axis.item(), self.batch_dims)

    def permuted(self, p: Permutation) -> Move:
        rank, axis = len(ranked_shape(self.indices)), known_axis(self.axis, len(p))
        require(rank <= 1 and not self.batch_dims, "has indices with several axes")
        return reducing_move(self, p, [] if rank else [axis], constants={2: (p.index(axis),)})

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        params, axis = sizes.dims(self.params), static_int(self.axis)
        if axis is None or self.batch_dims:
            return None
        axis = normal_axis(axis, len(params))
        return (*params[:axis], *sizes.dims(self.indices), *params[axis + 1 :])


@define_op
class GatherOp(SingleResultOp):
    name = "tf.Gather"
    params = operand_def(TENSOR)
    indices = operand_def(INDEX)
    validate_indices = properties.boolean(True)

    def infer_shape(self) -> Shape:
        return gathered_shape(shape_of(self.params), shape_of(self.indices), 0, 0)

    def evaluate(self, params: Array, indices: Array) -> Array:
        return gather(params, indices, 0, 0)


@define_op
class OneHotOp(SingleResultOp):
    """An index that is out of range gives `off_value` everywhere."""

    name = "tf.OneHot"
    MAIN: ClassVar = 2
    indices = operand_def(one_of("i8 i32 i64 ui8"))
    depth = operand_def(INT32)
    on_value = operand_def(TENSOR)
    off_value = operand_def(TENSOR)
    axis = properties.integer(-1)

    def check(self) -> None:
        rank = rank_of(self.indices)
        require(
            self.axis >= -1 and (rank is None or self.axis <= rank),
            f"expected axis ({self.axis}) to be -1 or between [0, {'n' if rank is None else rank}]",
        )
        for name in ("depth", "on_value", "off_value"):
            require(has_rank(getattr(self, name), 0), f"requires {name} to be a scalar")
        for depth in literal_ints(self.depth) or ():
            require(depth >= 0, f"depth must be non-negative, got: {depth}")

    def _shape_for(self, indices: Sizes, depth: Size) -> Sizes:
        require((depth or 0) >= 0, "has a negative depth")
        axis = normal_axis(self.axis, len(indices) + 1)
        return (*indices[:axis], depth, *indices[axis:])

    def infer_shape(self) -> Shape:
        shape = shape_of(self.indices)
        return None if shape is None else self._shape_for(shape, static_int(self.depth))

    def evaluate(self, indices: Array, depth: Array, on: Array, off: Array) -> Array:
        self._shape_for(indices.shape, depth.item())
        check_size((indices.size or 1, depth.item()))
        hot = np.moveaxis(np.equal(indices[..., None], np.arange(int(depth.item()))), -1, self.axis)
        return np.where(hot, on.reshape(()), off.reshape(()))
