"""What XLA's convolution means, apart from any op: its constraints, result shape and value."""

from dataclasses import dataclass
from typing import Any

from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers
from conv_opt.dialects.hlo.kernels import summing_dtype
from conv_opt.dialects.hlo.movement import padded
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Convolution, Pads, Window, dilated
from conv_opt.ir.layout import Layout, inverse
from conv_opt.ir.shapes import Shape, Sizes, quotient, ranked, require
from conv_opt.lazy import Array, np
from conv_opt.numerics import convolution as kernels


@dataclass(frozen=True)
class GeneralConvolution:
    """The tuples have one entry per spatial axis."""

    numbers: DimensionNumbers
    strides: tuple[int, ...]
    pads: Pads
    lhs_dilation: tuple[int, ...]
    """How far apart the input's elements stand, with zeros between them."""
    rhs_dilation: tuple[int, ...]
    feature_groups: int = 1
    batch_groups: int = 1

    @property
    def settings(self) -> dict[str, Any]:
        """The properties of HLO's op."""
        return {
            "dimension_numbers": self.numbers,
            "window_strides": self.strides,
            "padding": self.pads,
            "lhs_dilation": self.lhs_dilation,
            "rhs_dilation": self.rhs_dilation,
            "feature_group_count": self.feature_groups,
            "batch_group_count": self.batch_groups,
        }

    def window(self, kernel: Sizes) -> Window:
        sizes = self.numbers.kernel.spatial_of(kernel)
        return Window(sizes, self.strides, self.rhs_dilation, self.pads)

    def result_shape(self, lhs: Shape, rhs: Shape) -> Sizes:
        """Raises ShapeError if the operands don't fit."""
        numbers = self.numbers
        input, kernel = ranked(lhs, numbers.input.rank), ranked(rhs, numbers.input.rank)
        self._check_window(window := self.window(kernel))
        self._check_groups(input, kernel)
        sizes = [
            None if size is None else self._output_size(axis, size, window.sizes[axis])
            for axis, size in enumerate(numbers.input.spatial_of(input))
        ]
        batch = quotient(input[numbers.input.batch], self.batch_groups)
        return numbers.output.arrange(batch, sizes, kernel[numbers.kernel.batch])

    def _output_size(self, axis: int, size: int, taps: int | None) -> int | None:
        """Unlike in TensorFlow, a window that does not fit gives an empty result."""
        if taps is None:
            return None
        room = dilated(size, self.lhs_dilation[axis]) + sum(self.pads[axis])
        return max((room - dilated(taps, self.rhs_dilation[axis])) // self.strides[axis] + 1, 0)

    def _check_window(self, window: Window) -> None:
        rank, steps = len(window.sizes), (self.strides, self.lhs_dilation, self.rhs_dilation)
        complete = all(len(values) == rank for values in (*steps, self.pads))
        require(complete, f"expects strides, padding and dilations for {rank} spatial axes")
        require(min(sum(steps, (1,))) > 0, "expects positive strides and dilations")
        require(0 not in window.sizes, "expects a window that is not empty")

    def _check_groups(self, input: Sizes, kernel: Sizes) -> None:
        numbers, groups = self.numbers, (self.feature_groups, self.batch_groups)
        require(min(groups) == 1, "expects positive group counts, of which at most one is over 1")
        features, per_group = input[numbers.input.channel], kernel[numbers.kernel.channel]
        require(
            features is None or per_group is None or features == per_group * self.feature_groups,
            f"expects input feature dimension ({features}) / feature_group_count = kernel input "
            f"feature dimension ({per_group})",
        )
        quotient(features, self.feature_groups)
        quotient(kernel[numbers.kernel.batch], max(groups))

    def work(self, lhs: Shape, rhs: Shape) -> int:
        per_result = shapes.replaced(
            ranked(rhs, self.numbers.input.rank), self.numbers.kernel.batch
        )
        return shapes.count((*self.result_shape(lhs, rhs), *per_result)) or 0

    def evaluate(self, lhs: Array, rhs: Array, result: "np.dtype[Any]") -> Array:
        """Sums in the result's type where that is wider than the operands'."""
        numbers, shape = self.numbers, self.result_shape(lhs.shape, rhs.shape)
        dtype = summing_dtype(result, lhs, rhs)
        if 0 in shape or not lhs.size:
            return np.zeros([size or 0 for size in shape], dtype)
        order = (*numbers.kernel.spatial, numbers.kernel.channel, numbers.kernel.batch)
        filter = rhs.transpose(order).astype(dtype, copy=False)
        image = lhs.transpose(numbers.input.to_channels_last).astype(dtype, copy=False)
        if self.batch_groups > 1:
            # Batch groups meet the kernel's outputs just as feature groups do.
            image = np.concatenate(np.split(image, self.batch_groups), axis=-1)
        low, high = zip((0, 0), *self.pads, (0, 0), strict=True)
        gaps = (0, *(gap - 1 for gap in self.lhs_dilation), 0)
        image = padded(image, np.zeros((), dtype), low, high, gaps)
        window = Window(filter.shape[:-2], self.strides, self.rhs_dilation, "VALID")
        conv = Convolution(Layout.named("NHWC", image.ndim), window, image.shape, filter.shape)
        output = kernels.forward(conv, image, filter)
        return output.transpose(inverse(numbers.output.to_channels_last))
