"""Taking part of a tensor: Slice and StridedSlice."""

from collections.abc import Sequence
from itertools import zip_longest
from math import prod
from typing import Any, ClassVar, cast

from xdsl.ir import SSAValue
from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import Dim, PartialDims, SizeAnalysis, known_ints, static_ints
from conv_opt.dialects.tf.base import SingleResultOp, shape_in, to_ints
from conv_opt.dialects.tf.checks import has_rank, literal_ints, require_rank, same_size
from conv_opt.dialects.tf.permuting import known_amounts, rows_move
from conv_opt.dialects.tf.reshaping import RearrangingOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.axes import dropping
from conv_opt.ir.compatibility import same_element
from conv_opt.ir.constraints import INDEX, TENSOR, one_of
from conv_opt.ir.layout import Permutation, permute
from conv_opt.ir.op import declared_properties, define_op
from conv_opt.ir.permuting import Move, PermuteInterface, reducing_move, require_ranks
from conv_opt.ir.shapes import Shape, Size, ranked, require
from conv_opt.ir.tensors import rank_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import check_size
from conv_opt.rewrite.builder import Builder

Index = list["slice[int | None, int | None, int] | int | None"]
"""A NumPy index with an entry per input axis, and None for each new axis."""

_POSITIONS = one_of("i16 i32 i64")
_OUTSIDE = "requires 0 <= begin[i] <= begin[i] + size[i] <= Di"


@define_op
class SliceOp(RearrangingOp, PermuteInterface):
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

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        ints = sizes.ints(self.input) if rank_of(self.input) == 1 else None
        begin, size = sizes.static_ints(self.begin), sizes.static_ints(self.size)
        if ints is None or not begin or not size:
            return None
        rest = ints[begin[0] :]
        return rest if size[0] == -1 else rest[: size[0]]

    def permuted(self, p: Permutation) -> Move:
        return rows_move(self, p, 1, 2)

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


class StridingOp(SingleResultOp, PermuteInterface):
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

    def _permuted_index(self, p: Permutation) -> tuple[list[int], dict[str, Any]]:
        """The axes that the slice lacks, and the changes to the op's bounds and masks."""
        require(not self.new_axis_mask, "adds axes")
        if not self.ellipsis_mask and all(shape_of(b) == (len(p),) for b in self.operands[1:4]):
            names = ("begin_mask", "end_mask", "shrink_axis_mask")
            bits = {
                name: [getattr(self, name) >> axis & 1 for axis in range(len(p))] for name in names
            }
            changes = {"per_axis": dict.fromkeys((1, 2, 3), p)}
        else:
            bounds, bits = self._expanded(len(p))
            changes = {"constants": {1 + i: permute(row, p) for i, row in enumerate(bounds)}}
        masks = {
            name: sum(row[axis] << i for i, axis in enumerate(p)) for name, row in bits.items()
        }
        dropped = [axis for axis, bit in enumerate(bits["shrink_axis_mask"]) if bit]
        return dropped, {"properties": {**masks, "ellipsis_mask": 0}, **changes}

    def _expanded(self, rank: int) -> tuple[list[Any], dict[str, list[int]]]:
        """The begins, ends and strides, and the masks' bits, with an entry for every axis."""
        index = self.index_for(rank, *map(known_amounts, self.operands[1:4]))
        slices = [e if isinstance(e, slice) else slice(e, (e or 0) + 1, 1) for e in index]
        bounds = list(zip(*((s.start or 0, s.stop or 0, s.step) for s in slices), strict=True))
        return bounds, {
            "begin_mask": [s.start is None for s in slices],
            "end_mask": [s.stop is None for s in slices],
            "shrink_axis_mask": [isinstance(entry, int) for entry in index],
        }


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

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        ints, shape = sizes.ints(self.input), shape_of(self.input)
        begin, end, strides = map(sizes.static_ints, self.operands[1:])
        if ints is None or not shape or begin is None or end is None or strides is None:
            return None
        shape = (len(ints),) if len(shape) == 1 else shape
        if not shapes.is_static(shape) or prod(shape) != len(ints):
            return None
        entries = [e for e in self.index_for(len(shape), begin, end, strides) if e is not None]
        return [ints[position] for position in _positions(shape, entries)] or None

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        source, dims = iter(sizes.dims(self.input)), list[Dim | None]()
        for entry in self.index or ():
            size = 1 if entry is None else next(source)
            if not isinstance(entry, int):
                dims.append(size if entry in (None, slice(None, None, 1)) else None)
        return dims

    def permuted(self, p: Permutation) -> Move:
        require_ranks(p, self.input)
        dropped, changes = self._permuted_index(p)
        return reducing_move(self, p, dropped, **changes)

    def evaluate(self, input: Array, *bounds: Array) -> Array:
        return input[tuple(self.index_for(input.ndim, *map(to_ints, bounds)))]


def _positions(shape: tuple[int, ...], index: Sequence[Any]) -> list[int]:
    """Where the indexed elements stand in row-major order. Empty if an index is out of range."""
    positions = [0]
    for size, entry in zip(shape, index, strict=True):
        if isinstance(entry, int):
            taken = [entry % size] if -size <= entry < size else []
        else:
            taken = range(size)[cast(slice, entry)]
        positions = [position * size + i for position in positions for i in taken]
    return positions


def slice_masks(**masks: int) -> dict[str, Any]:
    """Every mask of a StridedSlice. If one is missing, TensorFlow does not infer the shape."""
    return dict.fromkeys(declared_properties(StridedSliceOp), 0) | masks


def strided_slice(build: Builder, x: SSAValue, *bounds: Sequence[int], **masks: int) -> SSAValue:
    return build(StridedSliceOp, x, *map(build.ints, bounds), **slice_masks(**masks))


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
        check_size(sizes)
        index = tuple(self.index_for(len(sizes), *map(to_ints, (begin, end, strides))))
        output = np.zeros(sizes, dy.dtype)
        require(output[index].shape == dy.shape, "has a gradient of another shape than the slice")
        output[index] = dy
        return output

    def permuted(self, p: Permutation) -> Move:
        whole = rows_move(self, p, 0, operands=())
        dropped, changes = self._permuted_index(p)
        require_ranks(rest := dropping(p, dropped), self.dy)
        move = Move({4: rest}, whole.results, **changes)
        return move._replace(per_axis={**whole.per_axis, **move.per_axis})
