"""Each of TensorFlow's nine convolution ops as one HLO convolution, in either dialect."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, cast

from xdsl.ir import SSAValue

from conv_opt import registry, shapes
from conv_opt.builder import Builder
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers, filter_layout
from conv_opt.geometry import Convolution, dilated
from conv_opt.interfaces import TensorOp
from conv_opt.layout import Layout
from conv_opt.shapes import Shape, Sizes
from conv_opt.tensors import element_of, rank_of, scalar_in, shape_of, with_shape

Target = Literal["stablehlo", "mhlo"]


@cache
def hlo_ops(target: Target) -> Mapping[str, type[TensorOp]]:
    """A dialect's ops, by their names without the prefix. Only that dialect is loaded."""
    dialect = registry.factories("dialects", registry.DIALECTS)[target]()
    return {op.name.partition(".")[2]: op for op in dialect.operations}


def lower_convolution(
    op: tf.ConvolutionOp, target: Target = "stablehlo", build: Builder | None = None
) -> SSAValue:
    """Inserts ops before `op` and returns the value that stands for its result.

    That has the result's type, unless this is unranked. Nothing is inserted if the op is declined.
    """
    conv = checked_geometry(op)
    tensors = [value for value in op.operands if value is not sizes_operand(op)]
    if None in map(rank_of, tensors):
        raise Declined("has an operand of unknown rank")
    lowering = _Lowering(build or Builder(op), hlo_ops(target), conv, shape_of(op.result))
    if isinstance(op, tf.BackpropInputOp):
        return lowering.backprop_input(op.filter, op.out_backprop)
    if isinstance(op, tf.BackpropFilterOp):
        return lowering.backprop_filter(op.input, op.out_backprop)
    return lowering.forward(*op.operands)


def sizes_operand(op: tf.ConvolutionOp) -> SSAValue | None:
    if isinstance(op, tf.BackpropInputOp):
        return op.input_sizes
    return op.filter_sizes if isinstance(op, tf.BackpropFilterOp) else None


def checked_geometry(op: tf.ConvolutionOp) -> Convolution:
    """The op's geometry, with a static filter and group count, as every lowering needs them."""
    conv, sizes = op.geometry, sizes_operand(op)
    elements = {element_of(value) for value in (*op.operands, op.result) if value is not sizes}
    if len(elements) > 1 or not scalar_in(op.result):
        raise Declined("has mixed or quantized element types")
    if not shapes.is_static(conv.filter_shape):
        raise Declined("has a filter with a dynamic size")
    if not conv.groups:
        raise Declined("has an input whose number of channels is unknown or zero")
    return conv


@dataclass(frozen=True)
class _Lowering:
    build: Builder
    ops: Mapping[str, type[TensorOp]]
    conv: Convolution
    declared: Shape

    def forward(self, image: SSAValue, filter: SSAValue) -> SSAValue:
        """Conv2D(x, w)  =>  convolution(x, w)"""
        conv, layout, pads = self.conv, self.conv.layout, self.conv.pads
        if conv.depthwise:
            filter = self._reshape(filter, conv.grouped_filter_shape)
        return self._convolve(
            image,
            filter,
            self.declared or conv.output_shape,
            dimension_numbers=DimensionNumbers(layout, filter_layout(layout.rank), layout),
            window_strides=conv.window.strides,
            padding=pads,
            rhs_dilation=conv.window.dilations,
            feature_group_count=conv.groups,
            batch_group_count=1,
        )

    def backprop_input(self, filter: SSAValue, gradient: SSAValue) -> SSAValue:
        """Conv2DBackpropInput(sizes, w, g)  =>  convolution(g, reverse(w)), lhs_dilate = strides"""
        conv, layout, pads = self.conv, self.conv.layout, self.conv.transposed_pads
        kernel = filter_layout(layout.rank, swapped=True)
        # A depthwise filter already has all input channels on one axis.
        if conv.groups != 1 and not conv.depthwise:
            filter = self._groups_to_inputs(filter)
        return self._convolve(
            gradient,
            self.build(self.ops["reverse"], filter, dimensions=kernel.spatial),
            self.declared or conv.input_shape,
            dimension_numbers=DimensionNumbers(layout, kernel, layout),
            window_strides=(1,) * len(pads),
            padding=pads,
            lhs_dilation=conv.window.strides,
            rhs_dilation=conv.window.dilations,
            feature_group_count=conv.groups,
            batch_group_count=1,
        )

    def backprop_filter(self, image: SSAValue, gradient: SSAValue) -> SSAValue:
        """Conv2DBackpropFilter(x, sizes, g)  =>  convolution(x, g), summing over the batch"""
        conv, window, layout = self.conv, self.conv.window, self.conv.layout
        if 0 in layout.spatial_of(conv.output_shape):
            raise Declined("has an empty gradient")
        # This is the forward padding, less the end of the input that no window reaches.
        reaches = map(dilated, cast(tuple[int, ...], window.sizes), window.dilations)
        pads = tuple(
            (extent - 1 - low, extent - 1 - high)
            for extent, (low, high) in zip(reaches, conv.transposed_pads, strict=True)
        )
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
            feature_group_count=1,
            batch_group_count=conv.groups,
        )
        if not conv.depthwise:
            return grouped
        filter = self._reshape(grouped, conv.filter_shape)
        if shape == conv.filter_shape:
            return filter
        return self.build(self.ops["convert"], filter, type=with_shape(filter, shape))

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

    def _convolve(self, lhs: SSAValue, rhs: SSAValue, shape: Sizes, **settings: Any) -> SSAValue:
        settings |= {"type": with_shape(lhs, shape), "precision_config": ("DEFAULT", "DEFAULT")}
        return self.build(self.ops["convolution"], lhs, rhs, **settings)
