"""Each of TensorFlow's nine convolution ops as one HLO convolution, in either dialect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers, filter_layout
from conv_opt.dialects.hlo.factory import hlo_ops
from conv_opt.ir.geometry import Convolution, dilated
from conv_opt.ir.layout import Layout
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import Shape, Sizes
from conv_opt.ir.tensors import rank_of, shape_of, with_shape
from conv_opt.passes.backprop.requirements import (
    checked_geometry,
    padding_is_static,
    sizes_operand,
    uncropped,
)

Target = Literal["stablehlo", "mhlo"]


def lower_convolution(
    op: tf.ConvolutionOp, target: Target = "stablehlo", build: HloBuilder | None = None
) -> SSAValue:
    """Inserts ops before `op` and returns the value that stands for its result.

    That has the result's type, unless this is unranked. Nothing is inserted if the op is declined.
    """
    conv = checked_geometry(op)
    if any(rank_of(value) is None for value in op.operands if value is not sizes_operand(op)):
        raise Declined("has an operand of unknown rank")
    static = padding_is_static(op, conv)
    if not static and target == "mhlo":
        raise Declined("has a stride on a dynamic size, which only stablehlo can pad for")
    lowering = _Lowering(
        build or HloBuilder(op), hlo_ops(target), conv, shape_of(op.result), static
    )
    if isinstance(op, tf.BackpropInputOp):
        return lowering.backprop_input(*op.operands)
    if isinstance(op, tf.BackpropFilterOp):
        return lowering.backprop_filter(op.input, op.out_backprop)
    return lowering.forward(*op.operands)


@dataclass(frozen=True)
class _Lowering:
    build: HloBuilder
    ops: Mapping[str, type[TensorOp]]
    conv: Convolution
    declared: Shape
    static: bool
    """Whether the padding is known. If not, an op beside the convolution pads or crops."""

    def forward(self, image: SSAValue, filter: SSAValue) -> SSAValue:
        """Conv2D(x, w)  =>  convolution(x, w)"""
        conv, layout = self.conv, self.conv.layout
        if not self.static:
            sizes = layout.spatial_of(self.build.dims(image))
            image = self._pad(image, self.build.window_pads(conv.window, sizes))
        if conv.depthwise:
            filter = self._reshape(filter, conv.grouped_filter_shape)
        return self._convolve(
            image,
            filter,
            self.declared or conv.output_shape,
            dimension_numbers=DimensionNumbers(layout, filter_layout(layout.rank), layout),
            window_strides=conv.window.strides,
            padding=conv.pads if self.static else ((0, 0),) * len(layout.spatial),
            rhs_dilation=conv.window.dilations,
            feature_group_count=conv.groups,
        )

    def backprop_input(self, sizes: SSAValue, filter: SSAValue, gradient: SSAValue) -> SSAValue:
        """Conv2DBackpropInput(sizes, w, g)  =>  convolution(g, reverse(w)), lhs_dilate = strides"""
        conv, layout = self.conv, self.conv.layout
        kernel, shape = filter_layout(layout.rank, swapped=True), self.declared or conv.input_shape
        # A depthwise filter already has all input channels on one axis.
        if conv.groups != 1 and not conv.depthwise:
            filter = self._groups_to_inputs(filter)
        result = self._convolve(
            gradient,
            self.build(self.ops["reverse"], filter, dimensions=kernel.spatial),
            shape if self.static else None,
            dimension_numbers=DimensionNumbers(layout, kernel, layout),
            window_strides=(1,) * len(layout.spatial),
            padding=(conv if self.static else uncropped(conv)).transposed_pads,
            lhs_dilation=conv.window.strides,
            rhs_dilation=conv.window.dilations,
            feature_group_count=conv.groups,
        )
        return result if self.static else self._with_shape(self._crop(result, sizes), shape)

    def backprop_filter(self, image: SSAValue, gradient: SSAValue) -> SSAValue:
        """Conv2DBackpropFilter(x, sizes, g)  =>  convolution(x, g), summing over the batch"""
        conv, window, layout = self.conv, self.conv.window, self.conv.layout
        if 0 in layout.spatial_of(conv.output_shape):
            raise Declined("has an empty gradient")
        pads = self._reached_pads(image, gradient)
        if not self.static:
            image, pads = self._pad(image, pads), [(0, 0)] * len(pads)
        swapped = Layout(layout.channel, layout.batch, layout.spatial)
        result = filter_layout(layout.rank, swapped=True)
        shape = self.declared or conv.filter_shape
        grouped = self._convolve(
            image,
            gradient,
            conv.grouped_filter_shape if conv.depthwise else shape,
            dimension_numbers=DimensionNumbers(swapped, swapped, result),
            window_strides=window.dilations,
            padding=pads,
            lhs_dilation=(1,) * len(pads),
            rhs_dilation=window.strides,
            batch_group_count=conv.groups,
        )
        if not conv.depthwise:
            return grouped
        return self._with_shape(self._reshape(grouped, conv.filter_shape), shape)

    def _reached_pads(self, image: SSAValue, gradient: SSAValue) -> list[tuple[Dim, Dim]]:
        """The forward padding, less the end of the input that no window reaches."""
        window, layout = self.conv.window, self.conv.layout
        extents = map(dilated, cast(tuple[int, ...], window.sizes), window.dilations)
        if self.static:
            axes = zip(extents, self.conv.transposed_pads, strict=True)
            return [(extent - 1 - low, extent - 1 - high) for extent, (low, high) in axes]
        sizes, counts = (layout.spatial_of(self.build.dims(v)) for v in (image, gradient))
        pads = self.build.window_pads(window, sizes)
        return [
            (before, (count - 1) * stride + extent - size - before)
            for (before, _), size, count, stride, extent in zip(
                pads, sizes, counts, window.strides, extents, strict=True
            )
        ]

    def _pad(self, image: SSAValue, pads: Sequence[tuple[Dim, Dim]]) -> SSAValue:
        return self.build.pad(image, self.conv.layout.arrange((0, 0), pads, (0, 0)))

    def _crop(self, padded: SSAValue, input_sizes: SSAValue) -> SSAValue:
        """From the gradient of the padded input to that of the input."""
        layout, given = self.conv.layout, self.build.entries(input_sizes)
        given = layout.spatial_of(given) if len(given) == layout.rank else given
        known = zip(self.conv.input_sizes, given, strict=True)
        sizes = [entry if size is None else size for size, entry in known]
        starts = [before for before, _ in self.build.window_pads(self.conv.window, sizes)]
        limits = [start + size for start, size in zip(starts, sizes, strict=True)]
        dims = self.build.dims(padded)
        ends = layout.arrange(dims[layout.batch], limits, dims[layout.channel])
        return self.build.slice(padded, layout.arrange(0, starts, 0), ends)

    def _groups_to_inputs(self, filter: SSAValue) -> SSAValue:
        """[..., inputs, groups * outputs]  =>  [..., groups * inputs, outputs]"""
        *sizes, inputs, outputs = cast(tuple[int, ...], self.conv.filter_shape)
        groups, rank = cast(int, self.conv.groups), len(sizes)
        split = self._reshape(filter, (*sizes, inputs, groups, outputs // groups))
        order = (*range(rank), rank + 1, rank, rank + 2)
        moved = self.build(self.ops["transpose"], split, permutation=order)
        return self._reshape(moved, (*sizes, groups * inputs, outputs // groups))

    def _reshape(self, value: SSAValue, shape: Sizes) -> SSAValue:
        return self.build(self.ops["reshape"], value, type=with_shape(value, shape))

    def _with_shape(self, value: SSAValue, shape: Sizes) -> SSAValue:
        if shape_of(value) == shape:
            return value
        return self.build(self.ops["convert"], value, type=with_shape(value, shape))

    def _convolve(self, lhs: SSAValue, rhs: SSAValue, shape: Shape, **settings: Any) -> SSAValue:
        """The result's shape is inferred unless given."""
        type = None if shape is None else with_shape(lhs, shape)
        return self.build(self.ops["convolution"], lhs, rhs, type=type, **(_DEFAULTS | settings))


_DEFAULTS = {
    "batch_group_count": 1,
    "feature_group_count": 1,
    "precision_config": ("DEFAULT", "DEFAULT"),
}
