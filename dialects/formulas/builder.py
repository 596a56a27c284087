"""The builder behind formulas. Its methods are the primitives, which no decomposition replaces.

Each returns its operand where it would change nothing. This builder writes tf ops. That of
StableHLO overrides the primitives, so that a formula is lowered as it is built.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis, static_part
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.sizes import (
    Amounts,
    Dim,
    Dims,
    RuntimeSize,
    SizeBuilder,
    ceil_quotient,
    product,
)
from conv_opt.dialects.formulas.tensor import Operand, Reduction, Tensor
from conv_opt.ir.constants import is_positive_zero
from conv_opt.ir.geometry import Window
from conv_opt.ir.layout import is_identity, permute
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import element_of, rank_of, with_element, with_shape
from conv_opt.lazy import np

COMBINERS: dict[Reduction, type[TensorOp]] = {
    tf.SumOp: tf.AddV2Op,
    tf.ProdOp: tf.MulOp,
    tf.MaxOp: tf.MaximumOp,
    tf.MinOp: tf.MinimumOp,
    tf.AllOp: tf.LogicalAndOp,
    tf.AnyOp: tf.LogicalOrOp,
}
"""What each reduction does to two elements."""

Body = Callable[..., Sequence[Tensor]]

_MAX_CONSTANT_IOTA = 1 << 16


class FormulaBuilder(SizeBuilder):
    REASSOCIATES: ClassVar[bool] = False
    """Whether the back ends of its dialect fuse and reorder float arithmetic."""

    def __init__(self, place: Operation | Block, sizes: SizeAnalysis | None = None) -> None:
        super().__init__(place, sizes)
        self._unbroadcast: dict[SSAValue, SSAValue] = {}

    def tensor(self, given: Operand, element: Attribute = i32) -> Tensor:
        """Numbers and arrays become constants of this element type."""
        if isinstance(given, Tensor):
            return given
        if isinstance(given, SSAValue):
            return Tensor(self, given)
        if isinstance(given, int | float | RuntimeSize):
            return Tensor(self, self.scalar(given, element))
        return Tensor(self, self.array(np.asarray(given), element))

    def tensors(self, values: Sequence[SSAValue]) -> list[Tensor]:
        return [Tensor(self, value) for value in values]

    def grid(self, dims: Sequence[Dim], element: Attribute = i32) -> list[Tensor]:
        """For each axis of this shape, the positions along it."""
        return self.tensors([self.iota(element, dims, axis) for axis in range(len(dims))])

    # Any op

    def apply(self, op_class: type[TensorOp], *operands: Any, **settings: Any) -> Tensor:
        """Inserts an op, and returns its first result.

        For an element-wise op, numbers take the element type of the tensor beside them.
        For the others they are sizes or axes, as are tuples and lists.
        """
        if issubclass(op_class, tf.ElementwiseOp):
            return Tensor(self, self._elementwise(op_class, self.alike(operands), settings))
        return self.results_of(op_class, *operands, **settings)[0]

    def results_of(self, op_class: type[TensorOp], *operands: Any, **settings: Any) -> list[Tensor]:
        values = [
            self.ints(cast(Dims, x)) if isinstance(x, tuple | list) else self.tensor(x).value
            for x in operands
        ]
        return self.tensors(self.emit(op_class, *values, **settings))

    def emit(
        self, op_class: type[TensorOp], *operands: SSAValue, **settings: Any
    ) -> Sequence[SSAValue]:
        return self.insert(op_class(*operands, **settings)).results

    def alike(self, operands: Sequence[Operand]) -> list[SSAValue]:
        typed = next(x for x in operands if isinstance(x, Tensor | SSAValue))
        element = self.tensor(typed).element
        return [self.tensor(x, element).value for x in operands]

    def _elementwise(
        self, op_class: type[tf.ElementwiseOp], operands: list[SSAValue], settings: dict[str, Any]
    ) -> SSAValue:
        """A `broadcast` is left out where the op would broadcast by itself."""
        wide = [x for x in operands if rank_of(x) != 0]
        if None in map(rank_of, wide) or len(common := set(map(self.dims, wide))) != 1:
            return self.emit(op_class, *operands, **settings)[0]
        if not op_class.BROADCASTS or "type" in settings:
            return self.declare(self.emit(op_class, *operands, **settings)[0], common.pop())
        compact = [self._unbroadcast.get(x, x) for x in operands]
        result = self.emit(op_class, *compact, **settings)[0]
        if all(x in self._unbroadcast for x in wide):
            return self.broadcast_to(result, common.pop())
        return self.declare(result, common.pop())

    def convert(self, x: SSAValue, element: Attribute) -> SSAValue:
        if element_of(x) == element:
            return x
        if x in self._unbroadcast:
            return self.broadcast_to(self.convert(self._unbroadcast[x], element), self.dims(x))
        converted = self.as_type(x, with_element(x, element))
        return self.declare(converted, self.dims(x)) if rank_of(x) else converted

    # Shapes

    def reshape(self, x: SSAValue, shape: Sequence[Dim | None]) -> SSAValue:
        """One size may be None, and takes up the rest."""
        if rank_of(x) is not None and self.dims(x) == tuple(shape):
            return x
        known = static_part(shape)
        if known.count(None) <= (0 not in known):
            sizes = self.ints([-1 if size is None else size for size in known])
        else:
            sizes = self.ints([-1 if size is None else size for size in shape])
        return self.declare(self(tf.ReshapeOp, x, sizes), shape)

    def transpose(self, x: SSAValue, permutation: Sequence[int]) -> SSAValue:
        if is_identity(permutation):
            return x
        moved = super().transpose(x, permutation)
        return self.declare(moved, permute(self.dims(x), permutation)) if rank_of(x) else moved

    def broadcast(self, x: SSAValue, dims: Sequence[Dim], axes: Sequence[int]) -> SSAValue:
        """Axis i of `x` becomes axis `axes[i]`."""
        placed = dict(zip(axes, self.dims(x), strict=True))
        x = self.transpose(x, sorted(range(len(axes)), key=axes.__getitem__))
        spanned = range(min(axes, default=len(dims)), len(dims))
        compact = self.reshape(x, [placed.get(axis, 1) for axis in spanned])
        if self.dims(compact) == tuple(dims):
            return compact
        type = with_shape(x, static_part(dims))
        whole = self.declare(self(tf.BroadcastToOp, compact, self.ints(dims), type=type), dims)
        self._unbroadcast[whole] = self._unbroadcast.get(compact, compact)
        return whole

    def broadcast_to(self, x: SSAValue, dims: Sequence[Dim]) -> SSAValue:
        """As NumPy does: the last axes line up."""
        return self.broadcast(x, dims, range(len(dims) - len(self.dims(x)), len(dims)))

    def fill(self, value: Any, element: Attribute, dims: Sequence[Dim]) -> SSAValue:
        return self.broadcast(self.scalar(value, element), dims, ())

    def iota(self, element: Attribute, dims: Sequence[Dim], axis: int) -> SSAValue:
        if isinstance(size := dims[axis], int) and size <= _MAX_CONSTANT_IOTA:
            steps = self.array(np.arange(size), element)
        else:
            steps = self.declare(self(tf.RangeOp, *map(self.scalar, (0, size, 1))), [size])
        return self.broadcast(self.convert(steps, element), dims, [axis])

    # Moving elements

    def reverse(self, x: SSAValue, axes: Sequence[int]) -> SSAValue:
        return self.declare(self(tf.ReverseV2Op, x, self.ints(axes)), self.dims(x)) if axes else x

    def concatenate(self, parts: Sequence[SSAValue], axis: int) -> SSAValue:
        if len(parts) == 1:
            return parts[0]
        dims = [None if a == axis else size for a, size in enumerate(self.dims(parts[0]))]
        return self.declare(self._joined(parts, axis), dims)

    def _joined(self, parts: Sequence[SSAValue], axis: int) -> SSAValue:
        return self(tf.ConcatV2Op, *parts, self.scalar(axis))

    def pad(
        self,
        x: SSAValue,
        pads: Amounts,
        value: float | SSAValue = 0,
        interior: Sequence[int] | None = None,
    ) -> SSAValue:
        """Negative amounts crop."""
        require(len(pads) == len(self.dims(x)), "needs a padding for each axis")
        if not any(map(any, pads)) and not any(interior or ()):
            return x
        filler = self.tensor(value, element_of(x)).value
        if not self._pads_at_once(x, pads):
            grown = [(self.maximum(low, 0), self.maximum(high, 0)) for low, high in pads]
            x = self._padded(x, grown, filler, interior or [0] * len(pads))
            ends = zip(self.dims(x), pads, strict=True)
            limits = [size + self.minimum(high, 0) for size, (_, high) in ends]
            return self.slice(x, [self.maximum(-low, 0) for low, _ in pads], limits)
        return self._padded(x, pads, filler, interior or [0] * len(pads))

    def _pads_at_once(self, x: SSAValue, pads: Amounts) -> bool:
        """If not, what is or may be negative becomes a slice."""
        return all(n >= 0 if isinstance(n, int) else n.is_measured for pad in pads for n in pad)

    def _padded(
        self, x: SSAValue, pads: Amounts, filler: SSAValue, gaps: Sequence[int]
    ) -> SSAValue:
        for axis, gap in enumerate(gaps):
            x = self._spread_out(x, axis, gap, filler) if gap else x
        if not any(map(any, pads)):
            return x
        dims = [size + low + high for size, (low, high) in zip(self.dims(x), pads, strict=True)]
        amounts = self.ints([n for pad in pads for n in pad], shape=(len(pads), 2))
        operands = (x, amounts) if is_positive_zero(filler) else (x, amounts, filler)
        op_class = tf.PadV2Op if operands[2:] else tf.PadOp
        return self.declare(self(op_class, *operands, type=with_shape(x, static_part(dims))), dims)

    def _spread_out(self, x: SSAValue, axis: int, gap: int, filler: SSAValue) -> SSAValue:
        """[a, b]  =>  [a, filler, b], through three axes, as runtimes limit the rank."""
        dims = list(self.dims(x))
        rows = self.reshape(x, (product(dims[: axis + 1]), 1, product(dims[axis + 1 :])))
        dims[axis] *= gap + 1
        spaced = self.reshape(self.pad(rows, [(0, 0), (0, gap), (0, 0)], filler), dims)
        return self.slice_axis(spaced, axis, 0, self.maximum(dims[axis] - gap, 0))

    def slice(
        self,
        x: SSAValue,
        starts: Sequence[Dim],
        limits: Sequence[Dim],
        strides: Sequence[int] | None = None,
    ) -> SSAValue:
        steps = strides or [1] * len(starts)
        if not any(starts) and max(steps, default=1) == 1 and tuple(limits) == self.dims(x):
            return x
        return self._sliced(x, starts, limits, steps)

    def _sliced(
        self, x: SSAValue, starts: Sequence[Dim], limits: Sequence[Dim], steps: Sequence[int]
    ) -> SSAValue:
        """Dynamic axes are counted from their ends, so that the bounds stay constants."""
        axes = zip(starts, limits, steps, strict=True)
        dims = [ceil_quotient(limit - start, step) for start, limit, step in axes]
        type, ends = with_shape(x, static_part(dims)), list(map(_from_end, limits, self.dims(x)))
        if max(steps) == 1 and not any(isinstance(end, int) and end < 0 for end in ends):
            sizes = [-1 if end is None else size for end, size in zip(ends, dims, strict=True)]
            part = self(tf.SliceOp, x, self.ints(starts), self.ints(sizes), type=type)
        else:
            masks = tf.slice_masks(end_mask=sum(1 << a for a, e in enumerate(ends) if e is None))
            bounds = map(self.ints, (starts, [end or 0 for end in ends], steps))
            part = self(tf.StridedSliceOp, x, *bounds, type=type, **masks)
        return self.declare(part, dims)

    def slice_axis(self, x: SSAValue, axis: int, start: Dim, limit: Dim) -> SSAValue:
        starts: list[Dim] = [0] * len(limits := list(self.dims(x)))
        starts[axis], limits[axis] = start, limit
        return self.slice(x, starts, limits)

    def take(self, x: SSAValue, indices: SSAValue, axis: int, batch_dims: int = 0) -> SSAValue:
        """NumPy's `take`, apart for each index of the first `batch_dims` axes of both operands."""
        source = self.dims(x)
        taken = self(tf.GatherV2Op, x, indices, self.scalar(axis), batch_dims=batch_dims)
        dims = (*source[:axis], *self.dims(indices)[batch_dims:], *source[axis + 1 :])
        return self.declare(taken, dims)

    # Combining elements

    def reduce(
        self, x: SSAValue, reduction: Reduction, axes: Sequence[int], keep: bool
    ) -> SSAValue:
        total = self.emit(reduction, x, self.ints(axes), keep_dims=keep)[0]
        if (rank := rank_of(x)) is None:
            return total
        gone = {axis % rank for axis in axes}
        dims = [1 if a in gone else n for a, n in enumerate(self.dims(x)) if keep or a not in gone]
        return self.declare(total, dims)

    def pool(self, x: SSAValue, reduction: Reduction, window: Window) -> SSAValue:
        """Reduces each window: axis by axis, a strided slice for each place in it."""
        image = Tensor(self, x)
        image = image.pad(self.window_pads(window, image.dims), image.identity_of(reduction))
        for axis, (size, stride) in enumerate(zip(window.sizes, window.strides, strict=True)):
            strides = [stride if a == axis else 1 for a in image.axes]
            taps: list[Tensor] = []
            for tap in range(0, window.extent(axis), window.dilations[axis]) if size else ():
                starts, limits = [tap if a == axis else 0 for a in image.axes], list(image.dims)
                limits[axis] += tap + 1 - window.extent(axis)
                require(limits[axis] != 0, "has a window that is larger than its padded input")
                taps.append(image.slice(starts, limits, strides))
            image = reduce(lambda a, b: a.apply(COMBINERS[reduction], b), taps)
        return image.value

    # Regions

    def inside(self, block: Block) -> Self:
        """A builder for a block of an op that this one will insert."""
        inner = type(self)(block, self.sizes)
        inner.location = self.location
        return inner

    def region(self, types: Sequence[Attribute], body: Body, dims: Sequence[Dims] = ()) -> Region:
        """The body takes a tensor per argument. `dims` tells the dynamic sizes of those."""
        region = Region(block := Block(arg_types=types))
        inner = self.inside(block)
        for argument, sizes in zip(block.args, dims, strict=False):
            inner.declare(argument, sizes)
        inner._finish([result.value for result in body(*inner.tensors(block.args))])
        return region

    def _finish(self, results: Sequence[SSAValue]) -> None:
        self.insert(tf.YieldOp(*results))

    def loop(
        self, state: Sequence[Tensor], condition: Callable[..., Tensor], step: Body
    ) -> list[Tensor]:
        """Both functions take the state, and reach other values through `Tensor.of`. Sizes stay."""
        values, dims = [x.value for x in state], [x.dims for x in state]
        types = [value.type for value in values]
        regions = [
            self.region(types, lambda *state: [condition(*state)], dims),
            self.region(types, step, dims),
        ]
        return self.tensors(list(map(self.declare, self._while(values, regions), dims)))

    def _while(self, values: Sequence[SSAValue], regions: Sequence[Region]) -> Sequence[SSAValue]:
        types = [value.type for value in values]
        return self.emit(tf.WhileRegionOp, *values, type=types, regions=regions, is_stateless=True)


def _from_end(limit: Dim, size: Dim) -> Dim | None:
    """A limit as Python's slices take it."""
    if isinstance(size, int) or isinstance(limit, int):
        return limit
    back = limit - size
    return back or None if isinstance(back, int) and back <= 0 else limit
