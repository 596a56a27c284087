"""Windows and convolutions: padding, output size and transposed padding, in integers only."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from conv_opt.ir.layout import Layout
from conv_opt.ir.shapes import ShapeError, Size, Sizes, count, is_static, quotient, require

Pads = tuple[tuple[int, int], ...]
"""How much is added before and after each axis. A negative amount crops."""
Padding = Literal["SAME", "VALID"] | Pads


def dilated(size: int, dilation: int) -> int:
    """The extent of `size` taps that stand `dilation` apart."""
    return (size - 1) * dilation + 1 if size else 0


def same_padding(
    size: Any, extent: int, stride: int, maximum: Callable[[Any, int], Any] = max
) -> tuple[Any, Any]:
    """What the last window lacks, with the smaller half first. `size` may be symbolic."""
    needed = maximum(extent - 1 - (size + (stride - 1)) % stride, 0)
    return needed // 2, needed - needed // 2


@dataclass(frozen=True)
class Window:
    """A sliding window. Each field has one entry per axis that it slides along."""

    sizes: Sizes
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: Padding

    def output_sizes(self, input_sizes: Sizes) -> Sizes:
        return tuple(self._output_size(axis, size) for axis, size in enumerate(input_sizes))

    def pads(self, input_sizes: Sizes) -> Pads:
        """Raises ShapeError if the padding depends on a size that is dynamic."""
        return tuple(self._pad(axis, size) for axis, size in enumerate(input_sizes))

    def transposed_pads(self, input_sizes: Sizes) -> Pads:
        """The padding of the convolution that computes the input's gradient.

        That convolution has stride 1 and the reversed filter, and reads the output's gradient
        with `strides - 1` zeros between its elements. Input that no window reached gets zeros.
        """
        pads: list[tuple[int, int]] = []
        for axis, size in enumerate(input_sizes):
            stride, (before, after) = self.strides[axis], self._pad(axis, size)
            reach = self.extent(axis) - 1
            if stride == 1:
                pads.append((reach - before, reach - after))
                continue
            if size is None or (output := self._output_size(axis, size)) is None:
                raise ShapeError("a strided axis has a dynamic size")
            pads.append((reach - before, size + before - dilated(output, stride)))
        return tuple(pads)

    @property
    def moving_axes(self) -> list[int]:
        """Those along which it does more than copy."""
        axes = zip(self.sizes, self.strides, self.pads((0,) * len(self.sizes)), strict=True)
        return [axis for axis, settings in enumerate(axes) if settings != (1, 1, (0, 0))]

    def extent(self, axis: int) -> int:
        if (size := self.sizes[axis]) is None:
            raise ShapeError("the window has a dynamic size")
        return dilated(size, self.dilations[axis])

    def _pad(self, axis: int, size: Size) -> tuple[int, int]:
        if not isinstance(self.padding, str):
            return self.padding[axis]
        if self.padding == "VALID" or self.extent(axis) == 1:
            return (0, 0)
        stride = self.strides[axis]
        if size is None and stride > 1:
            raise ShapeError("SAME padding with a stride depends on a dynamic size")
        return same_padding(size or 0, self.extent(axis), stride)

    def _output_size(self, axis: int, size: Size) -> Size:
        stride = self.strides[axis]
        if size is None:
            return None
        if self.padding == "SAME":
            return -(-size // stride)
        if self.sizes[axis] is None:
            return None
        room = size + sum(self._pad(axis, size)) - self.extent(axis) + stride
        # TensorFlow divides towards zero, so a window that nearly fits gives an empty result.
        require(room > -stride, "has a window that is larger than its padded input")
        return max(room, 0) // stride


@dataclass(frozen=True)
class Convolution:
    """A forward convolution. The two gradients of a convolution share its geometry.

    The filter is [spatial..., input channels per group, output channels], or for a depthwise
    convolution [spatial..., input channels, multiplier].
    """

    layout: Layout
    window: Window
    input_shape: Sizes
    filter_shape: Sizes
    depthwise: bool = False

    @property
    def input_sizes(self) -> Sizes:
        return self.layout.spatial_of(self.input_shape)

    @property
    def input_channels(self) -> Size:
        channels = self.input_shape[self.layout.channel]
        return self.filter_shape[-2] if channels is None and self.depthwise else channels

    @property
    def output_channels(self) -> Size:
        if self.depthwise:
            return count((self.input_channels, self.filter_shape[-1]))
        return self.filter_shape[-1]

    @property
    def groups(self) -> Size:
        if self.depthwise:
            return self.input_channels
        return quotient(self.input_channels, self.filter_shape[-2])

    @property
    def grouped_filter_shape(self) -> Sizes:
        """The shape that makes a depthwise filter an ordinary grouped one, by reshaping alone."""
        if self.depthwise:
            return (*self.filter_shape[:-2], 1, self.output_channels)
        return self.filter_shape

    @property
    def output_shape(self) -> Sizes:
        sizes = self.window.output_sizes(self.input_sizes)
        return self.layout.arrange(self.input_shape[self.layout.batch], sizes, self.output_channels)

    @property
    def pads(self) -> Pads:
        return self.window.pads(self.input_sizes)

    @property
    def transposed_pads(self) -> Pads:
        return self.window.transposed_pads(self.input_sizes)

    def check(self) -> None:
        """Raises ShapeError unless the channels of the input and the filter fit together."""
        require(0 not in self.filter_shape, "has an empty filter")
        channels = (self.input_channels, self.filter_shape[-2])
        if self.depthwise and is_static(channels):
            require(channels[0] == channels[1], "has a filter for another number of channels")
        quotient(self.output_channels, self.groups)
