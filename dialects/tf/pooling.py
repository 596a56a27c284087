"""Max and average pooling, and their gradients."""

from typing import ClassVar, cast

from xdsl.irdl import operand_def

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis, static_ints
from conv_opt.dialects.tf.base import (
    FLOATS,
    FORMATS_2D,
    FORMATS_3D,
    NARROW_FLOAT,
    SIGNED,
    SingleResultOp,
    define_typed,
    pairs,
    per_axis,
    shape_in,
    to_ints,
)
from conv_opt.dialects.tf.checks import has_rank
from conv_opt.dialects.tf.permuting import FormattedOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import FLOAT, INDEX, INT32, REAL, one_of
from conv_opt.ir.geometry import Padding, Window
from conv_opt.ir.shapes import Shape, ranked, require
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import Array
from conv_opt.numerics import pooling as kernels


def _window(
    data_format: str, ksize: tuple[int, ...], strides: tuple[int, ...], padding: Padding
) -> Window:
    require(data_format != "NCHW_VECT_C", "has the format NCHW_VECT_C, which we don't model")
    rank = len(data_format)
    for name, values in (("ksize", ksize), ("strides", strides)):
        require(len(values) == rank and min(values) > 0, f"needs {rank} positive {name}")
    return Window(ksize, strides, (1,) * rank, padding)


class PoolingOp(SingleResultOp, FormattedOp):
    RANK: ClassVar[int] = 4

    data_format = properties.string("NHWC", FORMATS_2D)
    ksize = per_axis(4)
    padding = properties.string(among=("SAME", "VALID"))
    strides = per_axis(4)

    @property
    def window(self) -> Window:
        """Over all axes, batch and channels too. Raises ShapeError for wrong attributes."""
        padding = self.padding
        if padding == "EXPLICIT":
            flat: tuple[int, ...] = getattr(self, "explicit_paddings", ())
            require(len(flat) == 2 * self.RANK and min(flat) >= 0, "has wrong explicit paddings")
            padding = pairs(flat)
        return _window(self.data_format, self.ksize, self.strides, cast(Padding, padding))

    def infer_shape(self) -> Shape:
        return self.window.output_sizes(ranked(shape_of(self.operands[0]), self.RANK))

    def work(self) -> int:
        return (shapes.count(shape_of(self.operands[-1])) or 0) * (shapes.count(self.ksize) or 0)

    def _window_for(self, input: tuple[int, ...], gradient: Array | None = None) -> Window:
        window = self.window
        output = window.output_sizes(ranked(input, self.RANK))
        require(
            gradient is None or gradient.shape == output,
            f"needs a gradient of shape {shapes.formatted(output)}",
        )
        return window

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        window = self.window
        steps = zip(window.sizes, window.strides, window.pads((0,) * self.RANK), strict=True)
        dims = zip(sizes.dims(self.operands[self.MAIN]), steps, strict=False)
        return [size if step == (1, 1, (0, 0)) else None for size, step in dims]


class MaxPoolingOp(PoolingOp):
    input = operand_def(REAL)

    def evaluate(self, input: Array) -> Array:
        return kernels.max_pool(self._window_for(input.shape), input)


class AveragePoolingOp(PoolingOp):
    input = operand_def(FLOAT)

    def evaluate(self, input: Array) -> Array:
        return kernels.average_pool(self._window_for(input.shape), input)


class MaxPoolingGradientOp(PoolingOp):
    IMAGES: ClassVar = (0, 1, 2)
    orig_input = operand_def(REAL)
    orig_output = operand_def(REAL)
    grad = operand_def(REAL)

    def infer_shape(self) -> Shape:
        return ranked(shape_of(self.orig_input), self.RANK)

    def evaluate(self, input: Array, output: Array, gradient: Array) -> Array:
        return kernels.max_pool_gradient(self._window_for(input.shape, gradient), input, gradient)


class AveragePoolingGradientOp(PoolingOp):
    MAIN: ClassVar = 1
    IMAGES: ClassVar = (1,)
    SIZES: ClassVar = 0
    orig_input_shape = operand_def(INDEX)
    grad = operand_def(FLOAT)

    def infer_shape(self) -> Shape:
        return ranked(shape_in(self.orig_input_shape), self.RANK)

    def evaluate(self, sizes: Array, gradient: Array) -> Array:
        shape = to_ints(sizes)
        return kernels.average_pool_gradient(self._window_for(shape, gradient), shape, gradient)


class _Explicit(PoolingOp):
    explicit_paddings = properties.integers(())
    padding = properties.string(among=("SAME", "VALID", "EXPLICIT"))


class _Volume(PoolingOp):
    RANK: ClassVar = 5
    data_format = properties.string("NDHWC", FORMATS_3D)
    ksize = per_axis(5)
    strides = per_axis(5)


_ORDERED = one_of(f"{FLOATS} {SIGNED} qi8 ui8 ui16")


@define_typed(_ORDERED)
class MaxPoolOp(_Explicit, MaxPoolingOp):
    name = "tf.MaxPool"
    data_format = properties.string("NHWC", (*FORMATS_2D, "NCHW_VECT_C"))


@define_typed(_ORDERED, ksize=INT32, strides=INT32)
class MaxPoolV2Op(SingleResultOp):
    """MaxPool with its window in operands, and so not a `PoolingOp`."""

    name = "tf.MaxPoolV2"
    input = operand_def(REAL)
    ksize = operand_def(INDEX)
    strides = operand_def(INDEX)
    data_format = properties.string("NHWC", (*FORMATS_2D, "NCHW_VECT_C"))
    padding = properties.string(among=("SAME", "VALID"))

    @property
    def window(self) -> Window | None:
        """None if it is only known at run time."""
        ksize, strides = static_ints(self.ksize), static_ints(self.strides)
        return None if ksize is None or strides is None else self._window_of(ksize, strides)

    def _window_of(self, ksize: tuple[int, ...], strides: tuple[int, ...]) -> Window:
        return _window(self.data_format, ksize, strides, cast(Padding, self.padding))

    def infer_shape(self) -> Shape:
        shape, window = ranked(shape_of(self.input), 4), self.window
        return window.output_sizes(shape) if window else (None,) * 4

    def work(self) -> int:
        return shapes.count((*(shape_of(self.input) or ()), *(static_ints(self.ksize) or ()))) or 0

    def evaluate(self, input: Array, ksize: Array, strides: Array) -> Array:
        ranked(input.shape, 4)
        return kernels.max_pool(self._window_of(to_ints(ksize), to_ints(strides)), input)


@define_typed(REAL)
class MaxPoolGradOp(_Explicit, MaxPoolingGradientOp):
    name = "tf.MaxPoolGrad"

    def check(self) -> None:
        for name in ("orig_input", "orig_output", "grad"):
            require(has_rank(getattr(self, name), 4), f"requires {name} to be rank 4")


@define_typed(FLOAT)
class AvgPoolOp(AveragePoolingOp):
    name = "tf.AvgPool"


@define_typed(FLOAT, orig_input_shape=INT32)
class AvgPoolGradOp(AveragePoolingGradientOp):
    name = "tf.AvgPoolGrad"


@define_typed(NARROW_FLOAT)
class MaxPool3DOp(_Volume, MaxPoolingOp):
    name = "tf.MaxPool3D"


@define_typed(NARROW_FLOAT)
class MaxPool3DGradOp(_Volume, MaxPoolingGradientOp):
    name = "tf.MaxPool3DGrad"


@define_typed(FLOAT)
class AvgPool3DOp(_Volume, AveragePoolingOp):
    name = "tf.AvgPool3D"


@define_typed(FLOAT, orig_input_shape=INT32)
class AvgPool3DGradOp(_Volume, AveragePoolingGradientOp):
    name = "tf.AvgPool3DGrad"
