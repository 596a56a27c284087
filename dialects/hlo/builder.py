"""The formula builder that writes StableHLO.

Each primitive picks the static op or its dynamic form as the sizes need. For sizes, it only writes
ops that XLA can evaluate when it fixes the shapes.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, cast

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from conv_opt.analysis.sizes import SizeAnalysis, static_part
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import COMBINERS, FormulaBuilder
from conv_opt.dialects.formulas.sizes import (
    Amounts,
    Dim,
    ceil_quotient,
    quotient,
    require_fit,
)
from conv_opt.dialects.formulas.tensor import Reduction, Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.counterparts import COUNTERPARTS, counterpart
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Window
from conv_opt.ir.layout import is_identity
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import is_static, require
from conv_opt.ir.tensors import (
    element_of,
    is_integer,
    rank_of,
    ranked_shape,
    scalar_in,
    shape_of,
    tensor_type,
    with_element,
    with_shape,
)

_ON_SIZES: dict[type[TensorOp], type[TensorOp]] = {tf.FloorDivOp: tf.DivOp, tf.FloorModOp: tf.ModOp}
"""Sizes are not negative."""


class HloBuilder(FormulaBuilder):
    """`apply` takes StableHLO's element-wise ops too, and broadcasts their operands."""

    DIALECT: ClassVar = "stablehlo"
    CONSTANT: ClassVar = hlo.ConstantOp
    REASSOCIATES: ClassVar = True

    def __init__(self, place: Operation | Block, sizes: SizeAnalysis | None = None) -> None:
        super().__init__(place, sizes or SizeAnalysis())

    # Sizes

    def _on_scalars(self, op_class: type[TensorOp], *scalars: SSAValue) -> SSAValue:
        op_class, settings = counterpart(_ON_SIZES.get(op_class, op_class))
        return self.shared(op_class, *scalars, **settings)

    def _converted(self, x: SSAValue, element: Attribute) -> SSAValue:
        return self.shared(hlo.ConvertOp, x, type=with_element(x, element))

    def _measured(self, x: SSAValue, axis: int) -> SSAValue:
        return self.shared(hlo.GetDimensionSizeOp, x, dimension=axis)

    def _picked(self, vector: SSAValue, index: int) -> SSAValue:
        flat = self._regrouped(vector, (len(self.sizes.ints(vector) or ()),))
        bounds = {"start_indices": (index,), "limit_indices": (index + 1,), "strides": (1,)}
        return self._regrouped(self.shared(hlo.SliceOp, flat, **bounds), ())

    def _packed(self, sizes: Sequence[Dim], shape: Sequence[int]) -> SSAValue:
        parts = [
            self.ints([n]) if isinstance(n, int) else self._regrouped(self._size(n), (1,))
            for n in sizes
        ]
        vector = self.shared(hlo.ConcatenateOp, *parts, dimension=0) if parts[1:] else parts[0]
        return self._regrouped(vector, tuple(shape))

    def _regrouped(self, x: SSAValue, shape: tuple[int, ...]) -> SSAValue:
        is_same = shape_of(x) == shape
        return x if is_same else self.shared(hlo.ReshapeOp, x, type=with_shape(x, shape))

    def ints(
        self, values: Sequence[Dim], element: Attribute = i32, shape: Sequence[int] | None = None
    ) -> SSAValue:
        if element == i32:
            require_fit(*values)
        return super().ints(values, element, shape)

    def shape(self, x: SSAValue, element: Attribute = i32) -> SSAValue:
        return self.ints(self.dims(x), element)

    # Element by element

    def apply(self, op_class: type[TensorOp], *operands: Any, **settings: Any) -> Tensor:
        own, implied = counterpart(op_class)
        if issubclass(own, tf.TFOp):
            return super().apply(op_class, *operands, **settings)
        values = self.alike(operands)
        dims = self.common_dims(*map(self.dims, values))
        op = own(*(self.broadcast_to(value, dims) for value in values), **implied, **settings)
        self.insert(op).check()
        return Tensor(self, self.declare(op.result, dims))

    def as_type(self, x: SSAValue, type: Attribute) -> SSAValue:
        if x.type is type or x.type == type:
            return x
        return self.declare(self(hlo.ConvertOp, x, type=type), self.dims(x))

    # Shapes

    def reshape(self, x: SSAValue, shape: Sequence[Dim | None]) -> SSAValue:
        given = [size for size in shape if size is not None]
        dims = [quotient(self.dims(x), given) if size is None else size for size in shape]
        if self.dims(x) == tuple(dims):
            return x
        type = with_shape(x, shape := static_part(dims))
        counts = {shapes.count(shape), shapes.count(ranked_shape(x))} - {None}
        require(len(counts) < 2, "has sizes that contradict each other")
        if is_static(shape):
            return self(hlo.ReshapeOp, x, type=type)
        if (regrouped := self._with_unit_axes(x, dims)) is not None:
            return regrouped
        return self.declare(self(hlo.DynamicReshapeOp, x, self.ints(dims), type=type), dims)

    def _with_unit_axes(self, x: SSAValue, dims: Sequence[Dim]) -> SSAValue | None:
        """IREE has no dynamic_reshape. Where only axes of size 1 come and go, none is needed."""
        source, scalar = self.dims(x), scalar_in(x)
        sizes = [size for size in source if size != 1]
        if sizes != [size for size in dims if size != 1] or not scalar or scalar.kind == "complex":
            return None
        if units := [axis for axis, size in enumerate(source) if size == 1]:
            # Adding -0.0 changes no float, not even the sign of a zero.
            zero = self.scalar(-0.0, element_of(x))
            body = hlo.body_applying(hlo.AddOp, element_of(x))
            x = self.declare(self(hlo.ReduceOp, x, zero, dimensions=units, regions=[body]), sizes)
        return self.broadcast(x, dims, [axis for axis, size in enumerate(dims) if size != 1])

    def reverse(self, x: SSAValue, axes: Sequence[int]) -> SSAValue:
        return self.declare(self(hlo.ReverseOp, x, dimensions=axes), self.dims(x)) if axes else x

    def broadcast(self, x: SSAValue, dims: Sequence[Dim], axes: Sequence[int]) -> SSAValue:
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

    def iota(self, element: Attribute, dims: Sequence[Dim], axis: int) -> SSAValue:
        type = tensor_type(shape := static_part(dims), element)
        if is_static(shape):
            return self(hlo.IotaOp, iota_dimension=axis, type=type)
        return self.declare(
            self(hlo.DynamicIotaOp, self.ints(dims), iota_dimension=axis, type=type), dims
        )

    # Moving elements

    def _joined(self, parts: Sequence[SSAValue], axis: int) -> SSAValue:
        return self(hlo.ConcatenateOp, *parts, dimension=axis)

    def _pads_at_once(self, x: SSAValue, pads: Amounts) -> bool:
        """IREE takes no negative padding on a dynamic tensor."""
        amounts = static_part(n for pad in pads for n in pad)
        return not is_static(amounts) or min(amounts) >= 0 or is_static(shape_of(x))

    def _padded(
        self, x: SSAValue, pads: Amounts, filler: SSAValue, gaps: Sequence[int]
    ) -> SSAValue:
        low, high = [pad[0] for pad in pads], [pad[1] for pad in pads]
        if not any((*low, *high, *gaps)):
            return x
        if is_static(static_part(low + high)):
            edges = {"edge_padding_low": low, "edge_padding_high": high}
            padded = self(hlo.PadOp, x, filler, interior_padding=gaps, **edges)
        else:
            padded = self(hlo.DynamicPadOp, x, filler, *map(self.ints, (low, high, gaps)))
        axes = zip(self.dims(x), low, high, gaps, strict=True)
        return self.declare(padded, [None if gap else size + a + b for size, a, b, gap in axes])

    def _sliced(
        self, x: SSAValue, starts: Sequence[Dim], limits: Sequence[Dim], steps: Sequence[int]
    ) -> SSAValue:
        dense = max(steps) == 1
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

    def take(self, x: SSAValue, indices: SSAValue, axis: int, batch_dims: int = 0) -> SSAValue:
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
        return self.declare(self.gather(x, indices, numbers, sizes), dims)

    def gather(
        self, x: SSAValue, indices: SSAValue, numbers: object, sizes: Sequence[Dim]
    ) -> SSAValue:
        if is_static(static_part(sizes)):
            return self(hlo.GatherOp, x, indices, dimension_numbers=numbers, slice_sizes=sizes)
        return self(hlo.DynamicGatherOp, x, indices, self.ints(sizes), dimension_numbers=numbers)

    # Combining elements

    def reduce(
        self, x: SSAValue, reduction: Reduction, axes: Sequence[int], keep: bool
    ) -> SSAValue:
        if reduction not in COMBINERS:
            return super().reduce(x, reduction, axes, keep)
        initial, body = self.combining(x, reduction)
        total, dims = self(hlo.ReduceOp, x, initial, dimensions=axes, regions=[body]), self.dims(x)
        self.declare(total, [size for axis, size in enumerate(dims) if axis not in axes])
        kept = [1 if axis in axes else size for axis, size in enumerate(dims)]
        return self.reshape(total, kept) if keep else total

    def combining(self, x: SSAValue, reduction: Reduction) -> tuple[SSAValue, Region]:
        """The initial value and the body of an op that reduces `x`."""
        initial = self.scalar(Tensor(self, x).identity_of(reduction), element_of(x))
        combine = cast(type[hlo.ElementwiseOp], COUNTERPARTS[COMBINERS[reduction]])
        return initial, hlo.body_applying(combine, element_of(x))

    def pool(self, x: SSAValue, reduction: Reduction, window: Window) -> SSAValue:
        pads, dims = self.window_pads(window, self.dims(x)), self.dims(x)
        if not is_static(shape_of(x)):
            # The amounts may be dynamic, and IREE takes no padding on any dynamic tensor's window.
            x, pads = self.pad(x, pads, Tensor(self, x).identity_of(reduction)), []
        keeps = [
            axis not in window.moving_axes or (window.padding == "SAME" and stride == 1)
            for axis, stride in enumerate(window.strides)
        ]
        pooled = self._reduce_window(x, reduction, window, pads)
        return self.declare(pooled, [n if k else None for n, k in zip(dims, keeps, strict=True)])

    def _reduce_window(
        self, x: SSAValue, reduction: Reduction, window: Window, pads: Amounts
    ) -> SSAValue:
        if not is_static(shape_of(x)) and rank_of(x) == 4 and 3 in window.moving_axes:
            # On a dynamic tensor, IREE only compiles windows that leave the last axis alone.
            window = Window(
                (*window.sizes, 1), (*window.strides, 1), (*window.dilations, 1), "VALID"
            )
            volume = self.broadcast(x, (*self.dims(x), 1), range(4))
            pooled = self._reduce_window(volume, reduction, window, pads)
            return self.reduce(pooled, reduction, [4], keep=False)
        initial, body = self.combining(x, reduction)
        return self(hlo.ReduceWindowOp, x, initial, regions=[body], **window_settings(window, pads))

    # Regions

    def _finish(self, results: Sequence[SSAValue]) -> None:
        self.insert(hlo.ReturnOp(*results))

    def _while(self, values: Sequence[SSAValue], regions: Sequence[Region]) -> Sequence[SSAValue]:
        types = [value.type for value in values]
        return self.insert(hlo.WhileOp(*values, type=types, regions=regions)).results


def window_settings(window: Window, pads: Amounts) -> dict[str, Any]:
    settings = {"window_dimensions": window.sizes, "window_strides": window.strides}
    if max(window.dilations, default=1) > 1:
        settings["window_dilations"] = window.dilations
    return settings | {"padding": pads} if any(map(any, pads)) else settings
