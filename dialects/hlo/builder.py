"""Shorthands for StableHLO ops. Each picks the static op or its dynamic twin as the sizes need,
and returns its operand where it would change nothing."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.sizes import Dim, Dims, SizeBuilder, ceil_quotient, quotient
from conv_opt.ir import shapes
from conv_opt.ir.layout import is_identity, permute
from conv_opt.ir.shapes import Sizes, is_static, require
from conv_opt.ir.tensors import (
    element_of,
    is_integer,
    scalar_in,
    tensor_type,
    with_element,
    with_shape,
)


class HloBuilder(SizeBuilder):
    def as_type(self, x: SSAValue, type: Attribute) -> SSAValue:
        if x.type is type or x.type == type:
            return x
        return self.declare(self(hlo.ConvertOp, x, type=type), self.dims(x))

    def convert(self, x: SSAValue, element: Attribute) -> SSAValue:
        return x if element_of(x) == element else self.as_type(x, with_element(x, element))

    def reshape(self, x: SSAValue, shape: Sequence[Any]) -> SSAValue:
        dims: Sequence[Dim] = shape
        if self.dims(x) == tuple(dims):
            return x
        type = with_shape(x, shape := static_part(dims))
        counts = {shapes.count(shape), shapes.count(hlo.sizes_of(x))} - {None}
        require(len(counts) < 2, "has sizes that contradict each other")
        if is_static(shape):
            return self(hlo.ReshapeOp, x, type=type)
        if (regrouped := self._with_unit_axes(x, dims)) is not None:
            return regrouped
        return self.declare(self(hlo.DynamicReshapeOp, x, self.ints(dims), type=type), dims)

    def completed(self, shape: Sizes, like: SSAValue) -> Dims:
        """The shape, whose one dynamic size takes up what is left of the elements of `like`."""
        rest = quotient(self.dims(like), (size for size in shape if size is not None))
        return tuple(rest if size is None else size for size in shape)

    def _with_unit_axes(self, x: SSAValue, dims: Sequence[Dim]) -> SSAValue | None:
        """IREE has no dynamic_reshape. Where only axes of size 1 come and go, none is needed."""
        source, scalar = self.dims(x), scalar_in(x)
        sizes = [size for size in source if size != 1]
        if sizes != [size for size in dims if size != 1] or not scalar or scalar.kind == "complex":
            return None
        if units := [axis for axis, size in enumerate(source) if size == 1]:
            # Adding -0.0 changes no float, not even the sign of a zero.
            zero, body = (
                self.scalar(-0.0, element_of(x)),
                hlo.body_applying(hlo.AddOp, element_of(x)),
            )
            x = self.declare(self(hlo.ReduceOp, x, zero, dimensions=units, regions=[body]), sizes)
        return self.broadcast(x, dims, [axis for axis, size in enumerate(dims) if size != 1])

    def transpose(self, x: SSAValue, permutation: Sequence[int]) -> SSAValue:
        if is_identity(permutation):
            return x
        moved = self(hlo.TransposeOp, x, permutation=permutation)
        return self.declare(moved, permute(self.dims(x), permutation))

    def reverse(self, x: SSAValue, axes: Sequence[int]) -> SSAValue:
        return self.declare(self(hlo.ReverseOp, x, dimensions=axes), self.dims(x)) if axes else x

    def concatenate(self, parts: Sequence[SSAValue], axis: int) -> SSAValue:
        if len(parts) == 1:
            return parts[0]
        whole = self(hlo.ConcatenateOp, *parts, dimension=axis)
        return self.declare(
            whole, [None if a == axis else n for a, n in enumerate(self.dims(parts[0]))]
        )

    def broadcast(self, x: SSAValue, dims: Sequence[Dim], axes: Sequence[int]) -> SSAValue:
        """Axis i of `x` becomes axis `axes[i]`."""
        source, axes = self.dims(x), tuple(axes)
        if source == tuple(dims) and is_identity(axes):
            return x
        type = with_shape(x, shape := static_part(dims))
        hlo.check_broadcast(static_part(source), axes, shape)
        # Scalars are broadcast to one shape again and again.
        make = self if source else self.shared
        if is_static(shape) and is_static(static_part(source)):
            return make(hlo.BroadcastInDimOp, x, broadcast_dimensions=axes, type=type)
        # Back ends that keep shapes dynamic need to be told which axes grow.
        kept = tuple(i for i, size in enumerate(source) if size == dims[axes[i]])
        grown = tuple(i for i, size in enumerate(source) if size == 1 and i not in kept)
        hints = {"known_nonexpanding_dimensions": kept, "known_expanding_dimensions": grown}
        settings = {key: value for key, value in hints.items() if value}
        sizes = self.ints(dims)
        x = make(
            hlo.DynamicBroadcastInDimOp, x, sizes, broadcast_dimensions=axes, type=type, **settings
        )
        return self.declare(x, dims)

    def broadcast_to(self, x: SSAValue, dims: Sequence[Dim]) -> SSAValue:
        """As NumPy does: the last axes line up."""
        return self.broadcast(x, dims, range(len(dims) - len(self.dims(x)), len(dims)))

    def common_dims(self, *operands: Dims) -> Dims:
        """The shape that these broadcast to. A dynamic size may turn out to be 1."""
        common = list(max(operands, key=len))
        for dims in operands:
            for axis, size in enumerate(dims, len(common) - len(dims)):
                so_far = common[axis]
                if size in (1, so_far):
                    continue
                if so_far == 1 or isinstance(size, int):
                    shapes.broadcast(static_part([so_far]), static_part([size]))
                    common[axis] = size
                elif not isinstance(so_far, int):
                    common[axis] = self.choose("EQ", so_far, 1, size, so_far)
        return tuple(common)

    def fill(self, value: Any, element: Attribute, dims: Sequence[Dim]) -> SSAValue:
        return self.broadcast(self.scalar(value, element), dims, ())

    def iota(self, element: Attribute, dims: Sequence[Dim], axis: int) -> SSAValue:
        type = tensor_type(shape := static_part(dims), element)
        if is_static(shape):
            return self(hlo.IotaOp, iota_dimension=axis, type=type)
        return self.declare(
            self(hlo.DynamicIotaOp, self.ints(dims), iota_dimension=axis, type=type), dims
        )

    def pad(
        self,
        x: SSAValue,
        pads: Sequence[tuple[Dim, Dim]],
        value: float | SSAValue = 0,
        interior: Sequence[int] | None = None,
    ) -> SSAValue:
        """Negative amounts crop."""
        low, high = [pair[0] for pair in pads], [pair[1] for pair in pads]
        gaps = interior or [0] * len(pads)
        hlo.require_per_axis(len(source := self.dims(x)), "padding", pads)
        if not any((*low, *high, *gaps)):
            return x
        amounts = static_part(low + high)
        if is_static(amounts) and min(amounts) < 0 and not is_static(static_part(source)):
            # IREE takes no negative padding on a dynamic tensor.
            grown = [(self.maximum(a, 0), self.maximum(b, 0)) for a, b in pads]
            x = self.pad(x, grown, value, interior)
            limits = [size + self.minimum(b, 0) for size, b in zip(self.dims(x), high, strict=True)]
            return self.slice(x, [self.maximum(-a, 0) for a in low], limits)
        filler = value if isinstance(value, SSAValue) else self.scalar(value, element_of(x))
        if is_static(amounts):
            settings = {
                "edge_padding_low": low,
                "edge_padding_high": high,
                "interior_padding": gaps,
            }
            x = self(hlo.PadOp, x, filler, **settings)
        else:
            x = self(hlo.DynamicPadOp, x, filler, *map(self.ints, (low, high, gaps)))
        axes = zip(source, low, high, gaps, strict=True)
        return self.declare(x, [None if gap else size + a + b for size, a, b, gap in axes])

    def slice(
        self,
        x: SSAValue,
        starts: Sequence[Dim],
        limits: Sequence[Dim],
        strides: Sequence[int] | None = None,
    ) -> SSAValue:
        steps = strides or [1] * len(starts)
        dense = all(step == 1 for step in steps)
        if dense and not any(starts) and tuple(limits) == self.dims(x):
            return x
        if is_static(static_part((*starts, *limits))):
            return self(hlo.SliceOp, x, start_indices=starts, limit_indices=limits, strides=steps)
        axes = zip(starts, limits, steps, strict=True)
        dims = [ceil_quotient(limit - start, step) for start, limit, step in axes]
        if is_static(shape := static_part(dims)) and dense:
            # The only form in which XLA takes starts that depend on data.
            return self(hlo.DynamicSliceOp, x, *map(self.scalar, starts), slice_sizes=shape)
        first, moves = self.ints(starts), [not isinstance(start, int) for start in starts]
        if dense and any(moves) and is_static([n for n, m in zip(shape, moves, strict=True) if m]):
            # From this sum XLA gets back to that form, once it has fixed the other sizes.
            last = self(hlo.AddOp, first, self.ints(dims))
        else:
            last = self.ints(limits)
        bounds = first, last, self.ints(steps)
        return self.declare(
            self(hlo.RealDynamicSliceOp, x, *bounds, type=with_shape(x, shape)), dims
        )

    def slice_axis(self, x: SSAValue, axis: int, start: Dim, limit: Dim) -> SSAValue:
        starts: list[Dim] = [0] * len(limits := list(self.dims(x)))
        starts[axis], limits[axis] = start, limit
        return self.slice(x, starts, limits)

    def take(self, x: SSAValue, indices: SSAValue, axis: int, batch_dims: int = 0) -> SSAValue:
        """NumPy's `take`, apart for each index of the first `batch_dims` axes of both operands."""
        source, outer, batch = self.dims(x), self.dims(indices), tuple(range(batch_dims))
        require(is_integer(indices), "needs integers as indices")
        if (scalar := scalar_in(indices)) and scalar.bits < 32:
            # Back ends clamp indices in their own type, which may not hold the size of the axis.
            indices = self.convert(indices, i32)
        dims = (*source[:axis], *outer[batch_dims:], *source[axis + 1 :])
        after = range(axis + len(outer) - batch_dims, len(dims))
        numbers = (
            (*range(batch_dims, axis), *after),
            (axis,),
            batch,
            batch,
            (axis,),
            (len(outer),),
        )
        if 0 in dims:
            return self.reshape(self.slice_axis(x, axis, 0, 0), dims)
        sizes = [1 if a == axis or a in batch else size for a, size in enumerate(source)]
        if is_static(static_part(sizes)):
            x = self(hlo.GatherOp, x, indices, dimension_numbers=numbers, slice_sizes=sizes)
        else:
            x = self(hlo.DynamicGatherOp, x, indices, self.ints(sizes), dimension_numbers=numbers)
        return self.declare(x, dims)
