"""A StableHLO convolution in the one arrangement that all forms start from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import prod
from typing import Any, cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Attribute, SSAValue

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers, filter_layout
from conv_opt.dialects.hlo.general_convolution import GeneralConvolution
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.geometry import Pads, Window, dilated
from conv_opt.ir.layout import Layout
from conv_opt.ir.tensors import (
    element_of,
    ranked_shape,
    scalar_in,
    shape_of,
    tensor_type,
    with_shape,
)

Ints = tuple[int, ...]


class IreeBuilder(HloBuilder):
    def reshape(self, x: SSAValue, shape: Sequence[Any]) -> SSAValue:
        """Never through a reduction, since every dynamic_reshape becomes a tensor.reshape."""
        if shapes.is_static(sizes := static_part(shape)) or self.dims(x) == tuple(shape):
            return super().reshape(x, shape)
        reshaped = self(hlo.DynamicReshapeOp, x, self.ints(shape), type=with_shape(x, sizes))
        return self.declare(reshaped, shape)

    def barrier(self, x: SSAValue) -> SSAValue:
        """IREE optimizes nothing across it, and cannot follow dynamic sizes through it."""
        return self.insert(hlo.OptimizationBarrierOp(x)).results[0]

    def total(self, terms: Sequence[SSAValue]) -> SSAValue:
        return reduce(lambda a, b: self(hlo.AddOp, a, b), terms)

    def scale(self, x: SSAValue, factors: SSAValue, axis: int) -> SSAValue:
        """`factors` is a vector that lies along the axis."""
        return self(hlo.MultiplyOp, x, self.broadcast(factors, self.dims(x), [axis]))

    def every(self, x: SSAValue, axis: int, start: int, count: int, step: int = 1) -> SSAValue:
        """x[start], x[start + step], ... along one axis."""
        limits = list(self.dims(x))
        starts, steps = [0] * len(limits), [1] * len(limits)
        starts[axis], limits[axis], steps[axis] = start, start + (count - 1) * step + 1, step
        return self.slice(x, starts, limits, steps)

    def product(
        self, lhs: SSAValue, rhs: SSAValue, element: Attribute, precision: Sequence[str] = ()
    ) -> SSAValue:
        """[batch..., rows, depth] times [batch..., depth, columns]"""
        dims = (*self.dims(lhs)[:-1], self.dims(rhs)[-1])
        batch = tuple(range(len(dims) - 2))
        settings = {"precision_config": precision} if precision else {}
        result = self(
            hlo.DotGeneralOp,
            lhs,
            rhs,
            type=tensor_type(static_part(dims), element),
            dot_dimension_numbers=(batch, batch, (len(batch) + 1,), (len(batch),)),
            **settings,
        )
        return self.declare(result, dims)


@dataclass(frozen=True)
class Layer:
    """Only the batch may be dynamic."""

    build: IreeBuilder
    image: SSAValue
    """[batch, spatial..., channels], not padded yet."""
    filter: SSAValue
    """[taps..., channels per group, outputs]"""
    strides: Ints
    dilations: Ints
    pads: Pads
    groups: int
    element: Attribute
    """Of the sums."""
    weights: Elements | None = None
    """The filter's value, if it is a constant."""
    precision: tuple[str, ...] = ()

    @property
    def rank(self) -> int:
        return len(self.strides)

    @property
    def batch(self) -> Dim:
        return self.build.dims(self.image)[0]

    @property
    def filter_shape(self) -> Ints:
        return cast(Ints, shape_of(self.filter))

    @property
    def taps(self) -> Ints:
        return self.filter_shape[:-2]

    @property
    def inputs(self) -> int:
        """The channels that one output reads."""
        return self.filter_shape[-2]

    @property
    def outputs(self) -> int:
        return self.filter_shape[-1]

    @property
    def sizes(self) -> Ints:
        """The spatial sizes of the result."""
        window = Window(self.taps, self.strides, self.dilations, self.pads)
        return cast(Ints, window.output_sizes(ranked_shape(self.image)[1:-1]))

    @property
    def is_static(self) -> bool:
        return isinstance(self.batch, int)

    @property
    def least_batch(self) -> int:
        return self.batch if isinstance(self.batch, int) else 1

    @property
    def positions(self) -> int:
        return self.least_batch * prod(self.sizes)

    @property
    def result_dims(self) -> tuple[Dim, ...]:
        return (self.batch, *self.sizes, self.outputs)

    def is_written_as(self, op: hlo.ConvolutionOp) -> bool:
        """Whether `convolution` would give the op again, but for where the padding stands."""
        same = self.image is op.lhs and self.filter is op.rhs and self.pads == op.general.pads
        input, _, output = op.dimension_numbers
        crops = min(map(min, self.pads)) < 0
        return same and input == output and self.element == element_of(op.result) and not crops

    def padded(self, more: Sequence[int] = ()) -> SSAValue:
        """The image with its padding, and with `more` zeros after each spatial axis."""
        extra = more or [0] * self.rank
        pads = [(low, high + n) for (low, high), n in zip(self.pads, extra, strict=True)]
        grown = [(0, 0), *((max(low, 0), max(high, 0)) for low, high in pads), (0, 0)]
        image = self.build.pad(self.image, grown)
        for axis, (low, high) in enumerate(pads, 1):
            size = cast(int, self.build.dims(image)[axis])
            image = self.build.slice_axis(image, axis, max(-low, 0), size + min(high, 0))
        return image

    def under_tap(self, padded: SSAValue, axis: int, tap: int) -> SSAValue:
        """Along one spatial axis, the element that each result meets through this tap."""
        start = tap * self.dilations[axis]
        return self.build.every(padded, 1 + axis, start, self.sizes[axis], self.strides[axis])

    def under_each_tap(self, padded: SSAValue) -> Iterator[SSAValue]:
        """In the order of the filter's elements."""
        batch, *_, channels = self.build.dims(padded)
        for tap in product(*map(range, self.taps)):
            starts = [index * gap for index, gap in zip(tap, self.dilations, strict=True)]
            axes = zip(starts, self.sizes, self.strides, strict=True)
            limits = [start + (size - 1) * stride + 1 for start, size, stride in axes]
            bounds = (0, *starts, 0), (batch, *limits, channels), (1, *self.strides, 1)
            yield self.build.slice(padded, *bounds)

    def on_padded(self, image: SSAValue, filter: SSAValue, **changes: Any) -> "Layer":
        """A layer that does part of this one's work, on an image that needs no more padding."""
        pads = ((0, 0),) * (len(ranked_shape(image)) - 2)
        return replace(self, image=image, filter=filter, pads=pads, weights=None, **changes)

    def convolution(self) -> SSAValue:
        """The layer as it is, in one op."""
        image = Layout.named("NHWC", self.rank + 2)
        settings = {"precision_config": self.precision} if self.precision else {}
        result = self.build(
            hlo.ConvolutionOp,
            self.padded(),
            self.filter,
            type=tensor_type(static_part(self.result_dims), self.element),
            dimension_numbers=DimensionNumbers(image, filter_layout(image.rank), image),
            window_strides=self.strides,
            rhs_dilation=self.dilations,
            feature_group_count=self.groups,
            batch_group_count=1,
            **settings,
        )
        return self.build.declare(result, self.result_dims)


def layer_of(op: hlo.ConvolutionOp, build: IreeBuilder) -> Layer:
    """Inserts the transposes, reversals and conversions that bring the operands into shape."""
    _require_simple_sizes(op)
    general, (input, kernel, _) = op.general, op.dimension_numbers
    factor, element = _element_types(op)
    image = build.transpose(op.lhs, input.to_channels_last)
    image = _spread(build, build.convert(image, factor), general)
    image = _with_groups_as_channels(build, image, general.batch_groups)
    filter = _folded(build, build.reverse(op.rhs, op.reversed_axes))
    filter = build.transpose(filter, kernel.permutation_to(filter_layout(kernel.rank)))
    filter = _folded(build, build.convert(_folded(build, filter), factor))
    layer = Layer(
        build, image, filter, general.strides, general.rhs_dilation, general.pads,
        general.feature_groups * general.batch_groups, element, constant_of(filter),
        op.precision_config,
    )  # fmt: skip
    return _without_idle_parts(layer)


def _require_simple_sizes(op: hlo.ConvolutionOp) -> None:
    input, image, kernel = op.dimension_numbers.input, ranked_shape(op.lhs), ranked_shape(op.rhs)
    if not input.spatial:
        raise Declined("has no spatial axis")
    if 0 in (*image, *kernel, *op.general.result_shape(image, kernel)):
        raise Declined("has an empty operand or result")
    if not shapes.is_static((*shapes.replaced(image, input.batch), *kernel)):
        raise Declined("has a dynamic size other than the batch")


def _with_groups_as_channels(build: IreeBuilder, image: SSAValue, groups: int) -> SSAValue:
    """Batch groups meet the filter's outputs just as feature groups do."""
    if groups == 1:
        return image
    batch, *sizes, channels = build.dims(image)
    split, last = build.reshape(image, (groups, batch // groups, *sizes, channels)), len(sizes) + 2
    moved = build.transpose(split, (*range(1, last), 0, last))
    return build.reshape(moved, (batch // groups, *sizes, groups * channels))


def _folded(build: IreeBuilder, value: SSAValue) -> SSAValue:
    """A constant for what the builder has just made of a constant."""
    op = value.owner
    if not isinstance(op, hlo.SingleResultOp) or op not in build.inserted[-1:]:
        return value
    if not (op.operands and constant_of(op.operands[0])):
        return value
    return build.constant(known) if (known := op.known_results()[0]) else value


def _element_types(op: hlo.ConvolutionOp) -> tuple[Attribute, Attribute]:
    """Of the factors and of the sums."""
    factor, result = scalar_in(op.lhs), scalar_in(op.result)
    if factor is None or result is None or not scalar_in(op.rhs):
        raise Declined("has quantized element types")
    if factor.kind == result.kind == "float" and max(factor.bits, result.bits) <= 32:
        return f32, f32  # IREE would round every partial sum to 16 bits.
    if factor.is_integer and result.is_integer and factor.bits <= result.bits:
        # IREE widens any integer by its sign bit.
        return element_of(op.lhs if factor.kind == "int" else op.result), element_of(op.result)
    if factor == result and factor.kind == "float":
        return element_of(op.lhs), element_of(op.result)
    raise Declined("has element types for which there is no rule")


def _spread(build: IreeBuilder, image: SSAValue, general: GeneralConvolution) -> SSAValue:
    """With the zeros of `lhs_dilate`, for a convolution that could not be split into phases."""
    gaps = [0, *(gap - 1 for gap in general.lhs_dilation), 0]
    return build.pad(image, [(0, 0)] * len(gaps), interior=gaps)


def _without_idle_parts(layer: Layer) -> Layer:
    """A dilation needs two taps to matter. Along an axis with one result, IREE refuses an image
    that is longer than the window."""
    pairs = zip(layer.taps, layer.dilations, strict=True)
    dilations = tuple(gap if taps > 1 else 1 for taps, gap in pairs)
    pads, image = list(layer.pads), cast(Ints, ranked_shape(layer.image)[1:-1])
    for axis, (low, _) in enumerate(layer.pads):
        if layer.sizes[axis] == 1:
            pads[axis] = (low, dilated(layer.taps[axis], dilations[axis]) - low - image[axis])
    return replace(layer, dilations=dilations, pads=tuple(pads))
