"""Taking part of a tensor: Slice, StridedSlice and Gather."""

from collections.abc import Sequence
from itertools import zip_longest
from math import prod
from typing import ClassVar

from xdsl.irdl import operand_def

from conv_opt.dialects.tf.base import SingleResultOp, shape_in, to_ints
from conv_opt.dialects.tf.checks import has_rank, is_axis, literal_ints, require_rank, same_size
from conv_opt.dialects.tf.reshaping import RearrangingOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.constants import known_ints, static_int, static_ints
from conv_opt.ir.constraints import INDEX, INT32, TENSOR, one_of
from conv_opt.ir.op import Known, define_op, same_element
from conv_opt.ir.shapes import Shape, Size, Sizes, normal_axis, ranked, require
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.interpreter import MAX_ELEMENTS

Index = list["slice[int | None, int | None, int] | int | None"]
"""A NumPy index with an entry per input axis, and None for each new axis."""

_POSITIONS = one_of("i16 i32 i64")
_OUTSIDE = "requires 0 <= begin[i] <= begin[i] + size[i] <= Di"


@define_op
class SliceOp(RearrangingOp):
    name = "tf.Slice"
    input = operand_def(TENSOR)
    begin = operand_def(INDEX)
    size = operand_def(INDEX)

    def check(self) -> None:
        alike = same_element(self.input, self.result)
        require(alike, "failed to verify that input and output must have same element type")
        require_rank(self.begin, 1, "begin operand")
        require_rank(self.size, 1, "size operand")
        length = shapes.count(shape_of(self.begin))
        if length is None or not shapes.is_static(shape_of(self.size)):
            return
        require(
            length == shapes.count(shape_of(self.size)),
            "requires begin and size operands to have the same number of elements",
        )
        rank, result = rank_of(self.input), rank_of(self.result)
        require(
            same_size(length, rank),
            "requires number of elements in begin and size are equal to input rank",
        )
        require(
            same_size(rank, result),
            f"requires output to have the same rank as input, "
            f"but got input rank {rank} and output rank {result}",
        )
        begin, sizes = literal_ints(self.begin), literal_ints(self.size)
        columns = (shape_of(self.input), begin, sizes, shape_of(self.result))
        for bounds in zip_longest(*(column or () for column in columns)):
            _check_slice(*bounds)

    def infer_shape(self) -> Shape:
        return _slice_sizes(shape_of(self.input), known_ints(self.begin), known_ints(self.size))

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        ints, begin, size = map(known, self.operands)
        if rank_of(self.input) != 1 or ints is None or not begin or not size:
            return None
        if begin[0] is None or size[0] is None:
            return None
        return ints[begin[0] :][: None if size[0] == -1 else size[0]]

    def evaluate(self, input: Array, begin: Array, size: Array) -> Array:
        sizes = _slice_sizes(input.shape, to_ints(begin), to_ints(size)) or ()
        return input[
            tuple(slice(b, b + (n or 0)) for b, n in zip(to_ints(begin), sizes, strict=True))
        ]


def _check_slice(whole: Size, start: Size, size: Size, result: Size) -> None:
    if start is None:
        require(
            whole is None or (size or 0) <= whole,
            "requires size[i] <= Di, even if begin[i] is unknown at compile time",
        )
        return
    if size == -1:
        size = None if whole is None else whole - start
    require(
        same_size(size, result),
        f"requires output size to have the same size of slice, "
        f"got slice size {size} and output size {result}",
    )
    require(start >= 0 and (whole is None or start + (size or 0) <= whole), _OUTSIDE)


def _slice_sizes(shape: Shape, begin: Shape, size: Shape) -> Shape:
    rank = next((len(known) for known in (shape, begin, size) if known is not None), None)
    if rank is None:
        return None
    return tuple(map(_slice_size, ranked(shape, rank), ranked(begin, rank), ranked(size, rank)))


def _slice_size(whole: Size, start: Size, size: Size) -> Size:
    end = (start or 0) + max(size or 0, 0)
    inside = (start or 0) >= 0 and (size or 0) >= -1 and (whole is None or end <= whole)
    require(inside, _OUTSIDE)
    if size != -1:
        return size
    return None if whole is None or start is None else whole - start


class StridingOp(SingleResultOp):
    """Operands 1 to 3 are the begins, the ends and the strides of a NumPy index."""

    begin_mask = properties.integer(0)
    ellipsis_mask = properties.integer(0)
    end_mask = properties.integer(0)
    new_axis_mask = properties.integer(0)
    shrink_axis_mask = properties.integer(0)

    def check(self) -> None:
        bounds = self.operands[1:4]
        vectors = all(has_rank(value, 1) for value in bounds)
        require(vectors, "requires begin, end and strides to be 1D tensors")
        lengths = {shapes.count(shape_of(value)) for value in bounds} - {None}
        require(
            len(lengths) <= 1, "requires begin, end and strides to have the same number of elements"
        )
        require(0 not in (literal_ints(bounds[2]) or ()), "requires non-zero strides")
        require((self.ellipsis_mask % 2**32).bit_count() <= 1, "cannot have multiple ellipses")

    def index_for(
        self, rank: int, begin: Sequence[int], end: Sequence[int], strides: Sequence[int]
    ) -> Index:
        require(
            len(begin) == len(end) == len(strides), "needs begin, end and strides of one length"
        )
        require(0 not in strides, "requires non-zero strides")
        index: Index = []
        ellipsis = None
        for i, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
            if self.ellipsis_mask >> i & 1:
                ellipsis = len(index)
            elif self.new_axis_mask >> i & 1:
                index.append(None)
            elif self.shrink_axis_mask >> i & 1:
                index.append(start)
            else:
                open_start, open_end = self.begin_mask >> i & 1, self.end_mask >> i & 1
                index.append(slice(None if open_start else start, None if open_end else stop, step))
        missing = rank - len(index) + index.count(None)
        require(missing >= 0, "has more indices than its input has axes")
        at = len(index) if ellipsis is None else ellipsis
        return [*index[:at], *[slice(None, None, 1)] * missing, *index[at:]]


@define_op
class StridedSliceOp(StridingOp, RearrangingOp):
    name = "tf.StridedSlice"
    input = operand_def(TENSOR)
    begin = operand_def(_POSITIONS)
    end = operand_def(_POSITIONS)
    strides = operand_def(_POSITIONS)

    @property
    def index(self) -> Index | None:
        """None unless the input's rank and all the bounds are known."""
        rank, (begin, end, strides) = rank_of(self.input), map(static_ints, self.operands[1:])
        if rank is None or begin is None or end is None or strides is None:
            return None
        return self.index_for(rank, begin, end, strides)

    def infer_shape(self) -> Shape:
        if (index := self.index) is None:
            return None
        sizes, shape = iter(shape_of(self.input) or ()), list[Size]()
        for entry in index:
            size = 1 if entry is None else next(sizes)
            if isinstance(entry, int):
                require(size is None or -size <= entry < size, "has an index that is out of range")
            else:
                shape.append(size if entry is None or size is None else len(range(size)[entry]))
        return tuple(shape)

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        ints, begin, end, strides = map(known, self.operands)
        if rank_of(self.input) != 1 or ints is None:
            return None
        if not (shapes.is_static(begin) and shapes.is_static(end) and shapes.is_static(strides)):
            return None
        entry = next(e for e in self.index_for(1, begin, end, strides) if e is not None)
        if isinstance(entry, int):
            return (ints[entry],) if -len(ints) <= entry < len(ints) else None
        return ints[entry]

    def evaluate(self, input: Array, *bounds: Array) -> Array:
        return input[tuple(self.index_for(input.ndim, *map(to_ints, bounds)))]


@define_op
class StridedSliceGradOp(StridingOp):
    """Zeros of the given shape, with `dy` where the slice was taken."""

    name = "tf.StridedSliceGrad"
    MAIN: ClassVar = 4
    shape = operand_def(INDEX)
    begin = operand_def(INDEX)
    end = operand_def(INDEX)
    strides = operand_def(INDEX)
    dy = operand_def(TENSOR)

    def check(self) -> None:
        require(has_rank(self.shape, 1), "'shape' operand must be 1D tensor")
        super().check()

    def infer_shape(self) -> Shape:
        return shape_in(self.shape)

    def evaluate(self, shape: Array, begin: Array, end: Array, strides: Array, dy: Array) -> Array:
        sizes = to_ints(shape)
        require(min(sizes, default=0) >= 0, "has a negative size")
        require(prod(sizes) <= MAX_ELEMENTS, "is too large to evaluate")
        index = tuple(self.index_for(len(sizes), *map(to_ints, (begin, end, strides))))
        output = np.zeros(sizes, dy.dtype)
        require(output[index].shape == dy.shape, "has a gradient of another shape than the slice")
        output[index] = dy
        return output


def _gathered_shape(params: Shape, indices: Shape, axis: int | None, batch_dims: int) -> Shape:
    if params is None or indices is None or axis is None:
        return None
    axis, batch_dims = normal_axis(axis, len(params)), batch_dims + len(indices) * (batch_dims < 0)
    require(0 <= batch_dims <= min(axis, len(indices)), "requires batch_dims to be at most axis")
    batch = shapes.merge(params[:batch_dims], indices[:batch_dims]) or ()
    return (*batch, *params[batch_dims:axis], *indices[batch_dims:], *params[axis + 1 :])


def _gather(params: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    shape = _gathered_shape(params.shape, indices.shape, axis, batch_dims) or ()
    axis, batch_dims = axis % params.ndim, batch_dims + indices.ndim * (batch_dims < 0)
    require(
        ((indices >= 0) & (indices < params.shape[axis])).all(), "has an index that is out of range"
    )
    output = np.empty([size or 0 for size in shape], params.dtype)
    for batch in np.ndindex(params.shape[:batch_dims]):
        output[batch] = params[batch].take(indices[batch], axis - batch_dims)
    return output


@define_op
class GatherV2Op(RearrangingOp):
    name = "tf.GatherV2"
    params = operand_def(TENSOR)
    indices = operand_def(_POSITIONS)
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
        return _gathered_shape(shape_of(self.params), shape_of(self.indices), axis, self.batch_dims)

    def infer_ints(self, index: int, known: Known) -> Sizes | None:
        ints, indices = known(self.params), known(self.indices)
        if rank_of(self.params) != 1 or ints is None or indices is None:
            return None
        return tuple(ints[i] if i is not None and 0 <= i < len(ints) else None for i in indices)

    def evaluate(self, params: Array, indices: Array, axis: Array) -> Array:
        return _gather(params, indices, axis.item(), self.batch_dims)


@define_op
class GatherOp(RearrangingOp):
    name = "tf.Gather"
    params = operand_def(TENSOR)
    indices = operand_def(INDEX)
    validate_indices = properties.boolean(True)

    def infer_shape(self) -> Shape:
        return _gathered_shape(shape_of(self.params), shape_of(self.indices), 0, 0)

    def evaluate(self, params: Array, indices: Array) -> Array:
        return _gather(params, indices, 0, 0)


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
        require(max(indices.size, 1) * depth.item() <= MAX_ELEMENTS, "is too large to evaluate")
        hot = np.moveaxis(np.equal(indices[..., None], np.arange(int(depth.item()))), -1, self.axis)
        return np.where(hot, on.reshape(()), off.reshape(()))
