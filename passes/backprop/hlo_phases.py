"""The phases of an HLO convolution with `lhs_dilate`, in the dialect that it is in."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import convolution, movement
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.dimension_numbers import filter_layout
from conv_opt.dialects.hlo.factory import hlo_ops
from conv_opt.dialects.hlo.general_convolution import GeneralConvolution
from conv_opt.ir import shapes
from conv_opt.ir.dense import Elements
from conv_opt.ir.geometry import Convolution, Pads, Window, dilated
from conv_opt.ir.layout import Layout, Permutation, is_identity
from conv_opt.ir.shapes import Size, Sizes
from conv_opt.ir.tensors import element_of, scalar_in, shape_of, with_shape
from conv_opt.passes.backprop.phases import Writer, split_into_phases, stack_phases
from conv_opt.rewrite.builder import Builder


def is_transposed(op: Operation) -> bool:
    """Whether it is an HLO convolution that puts zeros between its input's elements."""
    return isinstance(op, convolution.Convolution) and max(op.lhs_dilation, default=1) > 1


def checked_shapes(op: convolution.Convolution) -> tuple[Sizes, Sizes]:
    """Of the input and the kernel, if the op is one that can be taken apart."""
    input, kernel = (
        shapes.ranked(shape_of(x), op.dimension_numbers.input.rank) for x in op.operands
    )
    if op.batch_group_count != 1:
        raise Declined("has batch groups")
    if not shapes.is_static(kernel):
        raise Declined("has a filter with a dynamic size")
    if 0 in (*input, *kernel, *op.general.result_shape(input, kernel)):
        raise Declined("has an empty operand or result")
    return input, kernel


def forward_geometry(
    general: GeneralConvolution, input: Sizes, kernel: Sizes, layout: Layout
) -> Convolution:
    """The convolution whose input gradient `general` computes, were its window's strides 1."""
    numbers, window, groups = general.numbers, general.window(kernel), general.feature_groups
    sizes, pads = list[Size](), list[tuple[int, int]]()
    for axis, size in enumerate(numbers.input.spatial_of(input)):
        gap, (low, high) = general.lhs_dilation[axis], general.pads[axis]
        if size is None and gap > 1:
            raise Declined("has lhs_dilate on a dynamic size")
        reach = window.extent(axis) - 1
        sizes.append(None if size is None else dilated(size, gap) + low + high - reach)
        pads.append((reach - low, reach - high))
    inputs, outputs = (cast(int, kernel[a]) for a in (numbers.kernel.channel, numbers.kernel.batch))
    return Convolution(
        layout,
        replace(window, strides=general.lhs_dilation, padding=tuple(pads)),
        layout.arrange(input[numbers.input.batch], sizes, outputs),
        (*window.sizes, outputs // groups, groups * inputs),
    )


def unreversed(kernel: SSAValue, axes: Collection[int]) -> tuple[SSAValue, set[int]]:
    """What to reverse instead, and along which axes: a reversal in front of ours cancels it."""
    if isinstance(source := kernel.owner, movement.Reverse) and source.operand.type == kernel.type:
        return source.operand, set(axes) ^ set(source.dimensions)
    return kernel, set(axes)


def lower_hlo_to_phases(build: Builder, op: convolution.Convolution) -> SSAValue:
    """convolution(x, w), lhs_dilate = [2]    =>
    reshape(concatenate(convolution(x, w[0::2]), convolution(x, w[1::2])))
    """
    input, kernel = checked_shapes(op)
    if not all(map(scalar_in, (*op.operands, op.result))):
        raise Declined("has quantized element types")
    general = op.general
    conv = forward_geometry(general, input, kernel, general.numbers.output)
    if build.dialect != "stablehlo" and not shapes.is_static(conv.input_shape):
        raise Declined("has a dynamic size, which only stablehlo can interleave")
    write = HloWriter(build, conv, op)
    uncut = ((0, 0),) * len(general.strides)
    value = write.crop(split_into_phases(write), uncut, general.strides)
    return build.as_type(value, op.result.type)


@dataclass(frozen=True)
class HloWriter(Writer):
    """Each phase keeps the dimension numbers, the precision and the element types of `op`."""

    op: convolution.Convolution

    @property
    def _kernel(self) -> Layout:
        return self.op.dimension_numbers.kernel

    def _write(self, name: str, *operands: SSAValue, **settings: Any) -> SSAValue:
        return self.build(hlo_ops(self.build.dialect)[name], *operands, **settings)

    def _transpose(self, x: SSAValue, permutation: Permutation) -> SSAValue:
        return x if is_identity(permutation) else self.build.transpose(x, permutation)

    def _flipped_kernel(self, axes: Collection[int]) -> SSAValue:
        kernel, flipped = unreversed(self.op.rhs, set(axes) ^ set(self.op.reversed_axes))
        return self.reverse(kernel, sorted(flipped)) if flipped else kernel

    def reversed_filter(self) -> SSAValue:
        return self._flipped_kernel(())

    def stacked_filter(self) -> SSAValue:
        kernel = self._kernel
        to_forward = kernel.permutation_to(filter_layout(kernel.rank, swapped=True))
        forward = self._transpose(self._flipped_kernel(kernel.spatial), to_forward)
        back = filter_layout(kernel.rank).permutation_to(kernel)
        return self._transpose(stack_phases(self, forward), back)

    def select_taps(self, filter: SSAValue, taps: Sequence[range]) -> SSAValue:
        kernel, shape = self._kernel, cast(tuple[int, ...], shape_of(filter))
        axes = kernel.arrange(range(shape[kernel.batch]), taps, range(shape[kernel.channel]))
        starts, limits, steps = zip(*((a.start, a.stop, a.step) for a in axes), strict=True)
        return self._write(
            "slice", filter, start_indices=starts, limit_indices=limits, strides=steps
        )

    def convolve(self, window: Window, filter: SSAValue) -> SSAValue:
        op, ones = self.op, window.strides
        pads = cast(Pads, window.padding)
        phase = replace(
            op.general, strides=ones, pads=pads, lhs_dilation=ones, rhs_dilation=window.dilations
        )
        precision = {"precision_config": op.precision_config} if op.precision_config else {}
        return self._write(
            "convolution",
            op.lhs,
            filter,
            type=with_shape(op.result, phase.result_shape(shape_of(op.lhs), shape_of(filter))),
            dimension_numbers=op.dimension_numbers,
            padding=pads,
            rhs_dilation=window.dilations,
            feature_group_count=op.feature_group_count,
            batch_group_count=1,
            **precision,
        )

    def reverse(self, x: SSAValue, axes: Sequence[int]) -> SSAValue:
        return self._write("reverse", x, dimensions=tuple(axes))

    def zeros_like(self, x: SSAValue) -> SSAValue:
        if shapes.is_static(shape := shape_of(x)):
            return self.build.constant(Elements.from_values([0], (), element_of(x)).reshaped(shape))
        build = HloBuilder(self.op)
        return build.fill(0, element_of(x), build.dims(x))

    def join_channels(self, parts: Sequence[SSAValue]) -> SSAValue:
        return self._write("concatenate", *parts, dimension=self.conv.layout.channel)

    def crop(self, image: SSAValue, amounts: Pads, steps: Sequence[int] = ()) -> SSAValue:
        """Also keeps only every `steps`-th element."""
        layout, build = self.conv.layout, HloBuilder(self.op)
        strides = layout.arrange(1, steps or [1] * len(amounts), 1)
        if not any(map(any, amounts)) and max(strides) == 1:
            return image
        cuts = layout.arrange((0, 0), amounts, (0, 0))
        starts = [before for before, _ in cuts]
        limits = [size - after for size, (_, after) in zip(build.dims(image), cuts, strict=True)]
        if not shapes.is_static(shape_of(image)):
            return build.slice(image, starts, limits, strides)
        return self._write(
            "slice", image, start_indices=starts, limit_indices=limits, strides=strides
        )
