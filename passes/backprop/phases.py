"""A transposed convolution as ordinary convolutions that multiply no inserted zeros.

With stride s, the results at i, i + s, i + 2s, ... meet the gradient through the same taps of the
filter. Each such phase is a convolution with stride 1, and the result is the phases interleaved.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import gcd, prod
from typing import cast

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Convolution, Pads, Window, dilated
from conv_opt.ir.layout import permute
from conv_opt.ir.shapes import Size
from conv_opt.passes.backprop.padded_convolution import regroup
from conv_opt.rewrite.builder import Builder

MAX_PHASES = 1 << 12
_FEW_PHASES = 16
_CHEAP_MARGIN = 1.125
"""One convolution for all phases may do this much more work than one for each."""


@dataclass(frozen=True)
class Phase:
    """Along one axis: a phase's taps in the reversed filter, and how they read the gradient."""

    taps: range
    dilation: int
    pads: tuple[int, int]


@dataclass(frozen=True)
class Axis:
    phases: tuple[Phase, ...]
    length: Size
    """Of each phase."""
    surplus: tuple[int, int]
    """What the interleaved phases hold before and after the result."""


@dataclass(frozen=True)
class Writer(ABC):
    """How one dialect writes the phases of the gradient of the input of `conv`."""

    build: Builder
    conv: Convolution
    """Its filter and channels must be static. Its layout is the result's."""

    @property
    def has_depth_to_space(self) -> bool:
        """Whether one op interleaves the phases, whatever sizes are dynamic."""
        return False

    @abstractmethod
    def reversed_filter(self) -> SSAValue:
        """What `select_taps` and `convolve` take: the taps in the order that they are read in."""

    @abstractmethod
    def stacked_filter(self) -> SSAValue:
        """What `stack_phases` gives, in the form that `convolve` takes."""

    @abstractmethod
    def select_taps(self, filter: SSAValue, taps: Sequence[range]) -> SSAValue: ...

    @abstractmethod
    def convolve(self, window: Window, filter: SSAValue) -> SSAValue:
        """Of the gradient."""

    @abstractmethod
    def reverse(self, x: SSAValue, axes: Sequence[int]) -> SSAValue: ...

    @abstractmethod
    def zeros_like(self, x: SSAValue) -> SSAValue: ...

    @abstractmethod
    def join_channels(self, parts: Sequence[SSAValue]) -> SSAValue: ...

    @abstractmethod
    def crop(self, image: SSAValue, amounts: Pads) -> SSAValue: ...

    def interleave(self, axes: Sequence[Axis], joined: SSAValue) -> SSAValue:
        """[batch, length..., phases * channels]  =>  [batch, length * stride..., channels]"""
        conv, layout, strides = self.conv, self.conv.layout, self.conv.window.strides
        rank, lengths = len(strides), [axis.length for axis in axes]
        # The axes of the split tensor, numbered in the order batch, lengths, phases, channels.
        sizes = (conv.input_shape[layout.batch], *lengths, *strides, conv.input_channels)
        spatial = [(1 + axis, 1 + rank + axis) for axis in range(rank)]
        channels = tuple(range(1 + rank, 2 + 2 * rank))
        before = sum(layout.arrange((0,), [pair[:1] for pair in spatial], channels), ())
        after = sum(layout.arrange((0,), spatial, channels[-1:]), ())
        merged_sizes = [shapes.count(pair) for pair in zip(lengths, strides, strict=True)]
        order = [before.index(axis) for axis in after]
        merged = layout.arrange(sizes[0], merged_sizes, sizes[-1])
        return regroup(self.build, joined, permute(sizes, before), order, merged)


def split_into_phases(write: Writer) -> SSAValue:
    """Conv2DBackpropInput(sizes, w, g), stride 2, with r = w reversed and its channels swapped  =>
    DepthToSpace(ConcatV2(Conv2D(g, r[0::2, 0::2]), Conv2D(g, r[0::2, 1::2]), ...))
    """
    conv, phases = write.conv, prod(write.conv.window.strides)
    if phases > MAX_PHASES:
        raise Declined(f"has strides that give over {MAX_PHASES} phases")
    if 0 in conv.input_shape or 0 in conv.output_shape:
        raise Declined("has an empty result or gradient")
    if phases > 1 and not write.has_depth_to_space and conv.input_shape.count(None) > 1:
        raise Declined("has more than one dynamic size, which a reshape cannot interleave")
    axes, aligned = _axes(conv, aligned=False), _axes(conv, aligned=True)
    if _one_convolution_is_better(conv, axes, aligned):
        axes = aligned
        joined = write.convolve(_window([axis.phases[0] for axis in axes]), write.stacked_filter())
    else:
        joined = _convolve_each(write, axes)
    image = write.interleave(axes, joined) if phases > 1 else joined
    return write.crop(image, tuple(axis.surplus for axis in axes))


def _axes(conv: Convolution, aligned: bool) -> list[Axis]:
    """Phase 0 starts at the result's first element or, if `aligned`, where a window starts."""
    window, axes = conv.window, list[Axis]()
    for index, (low, high) in enumerate(conv.transposed_pads):
        size, taps = cast(int, conv.input_sizes[index]), cast(int, window.sizes[index])
        stride, dilation = window.strides[index], window.dilations[index]
        if stride == 1:
            axes.append(Axis((Phase(range(taps), dilation, (low, high)),), size, (0, 0)))
            continue
        early = conv.pads[index][0] % stride if aligned else 0
        length = -(-(early + size) // stride)
        available = cast(int, conv.output_shape[conv.layout.spatial[index]])
        step, spacing = stride // gcd(stride, dilation), dilation // gcd(stride, dilation)
        phases = [Phase(range(0), 1, (0, 0))] * stride
        for tap in range(min(step, taps)):
            # Element q of this phase meets the gradient's element q - before through this tap.
            before, phase = divmod(low + early - tap * dilation, stride)
            used = range(tap, taps, step)
            after = length + dilated(len(used), spacing) - 1 - before - available
            phases[phase] = Phase(used, spacing if len(used) > 1 else 1, (before, after))
        axes.append(Axis(tuple(phases), length, (early, length * stride - size - early)))
    return axes


def _one_convolution_is_better(conv: Convolution, axes: list[Axis], aligned: list[Axis]) -> bool:
    """Aligned phases share a window if the stride divides the filter, but may be one longer."""
    window, phases = conv.window, prod(conv.window.strides)
    if phases == 1 or conv.groups != 1 or conv.depthwise:
        return False
    per_axis = zip(window.sizes, window.strides, window.dilations, strict=True)
    if any(cast(int, size) % stride or min(stride, gap) > 1 for size, stride, gap in per_axis):
        return False
    each, shared = (prod(axis.length or 1 for axis in plan) for plan in (axes, aligned))
    return phases > _FEW_PHASES or shared <= each * _CHEAP_MARGIN


def stack_phases(write: Writer, filter: SSAValue) -> SSAValue:
    """[taps * stride..., inputs, outputs]  =>  [reversed taps..., outputs, phases * inputs]"""
    *sizes, inputs, outputs = cast(tuple[int, ...], write.conv.filter_shape)
    strides, rank = write.conv.window.strides, len(sizes)
    taps = [size // stride for size, stride in zip(sizes, strides, strict=True)]
    split = (*_alternate(taps, strides), inputs, outputs)
    order = (*range(0, 2 * rank, 2), 2 * rank + 1, *range(1, 2 * rank, 2), 2 * rank)
    filter = regroup(write.build, filter, split, order, (*taps, outputs, prod(strides) * inputs))
    return write.reverse(filter, range(rank)) if max(taps) > 1 else filter


def _convolve_each(write: Writer, axes: list[Axis]) -> SSAValue:
    """One convolution per phase, joined along the channels. A phase without taps is zero."""
    filter, parts = write.reversed_filter(), list[SSAValue | None]()
    for phases in product(*(axis.phases for axis in axes)):
        window = _window(phases)
        if 0 in window.sizes:
            parts.append(None)
        elif window.sizes == write.conv.window.sizes:
            parts.append(write.convolve(window, filter))
        else:
            taps = write.select_taps(filter, [phase.taps for phase in phases])
            parts.append(write.convolve(window, taps))
    first = next(part for part in parts if part is not None)
    if len(parts) == 1:
        return first
    zeros = write.zeros_like(first) if None in parts else first
    return write.join_channels([zeros if part is None else part for part in parts])


def _window(phases: Sequence[Phase]) -> Window:
    return Window(
        sizes=tuple(len(phase.taps) for phase in phases),
        strides=(1,) * len(phases),
        dilations=tuple(phase.dilation for phase in phases),
        padding=tuple(phase.pads for phase in phases),
    )


def _alternate(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [size for pair in zip(first, second, strict=True) for size in pair]
