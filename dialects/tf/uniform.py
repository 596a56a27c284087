"""The uniform-quantized op set: ops on qint types that take scales and zero points as operands.

TensorFlow's kernels rescale in fixed point, so a result near a tie can differ from ours by one.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from xdsl.ir import Attribute
from xdsl.irdl import operand_def

from conv_opt.dialects.tf import protos
from conv_opt.dialects.tf.base import SingleResultOp, pairs
from conv_opt.dialects.tf.checks import has_rank
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import FLOAT32, INT32, one_of
from conv_opt.ir.geometry import Pads, dilated, same_padding
from conv_opt.ir.interfaces import QuantizeInterface
from conv_opt.ir.layout import Layout
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import Shape, ranked, require
from conv_opt.ir.tensors import element_of, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.fake_quant import round_half_up

if TYPE_CHECKING:
    from conv_opt.dialects.hlo.general_convolution import GeneralConvolution

_QINT8, _QINT32, _QINT = map(one_of, ("qi8", "qi32", "qi32 qi8"))


class _Levels(NamedTuple):
    """What the integers of one tensor stand for."""

    scales: Array
    zero_points: Array
    axis: int
    bounds: tuple[int, int]

    def spread(self, values: Array, like: Array) -> Array:
        if self.axis == -1:
            require(values.ndim == 0, "needs one scale and zero point without a quantization axis")
            return values
        fits = 0 <= self.axis < like.ndim and values.shape == (like.shape[self.axis],)
        require(fits, "needs a scale and a zero point for each index of the quantization axis")
        return values.reshape(-1, *[1] * (like.ndim - self.axis - 1))

    def steps(self, stored: Array) -> Array:
        """From zero, in doubles, which hold any i32."""
        return stored.astype(np.float64) - self.spread(self.zero_points, stored)

    def real(self, stored: Array) -> Array:
        return self.steps(stored) * self.spread(self.scales, stored)

    def rounded(self, real: Array) -> Array:
        """In steps from zero."""
        require(np.all(self.scales > 0), "needs positive scales")
        return round_half_up(real / self.spread(self.scales, real))

    def saturated(self, steps: Array) -> Array:
        return np.clip(steps + self.spread(self.zero_points, steps), *self.bounds)

    def stored(self, real: Array) -> Array:
        return self.saturated(self.rounded(real))


class UniformOp(SingleResultOp):
    """Its last operands are a scale and a zero point for each of `SIDES`. It needs `type`."""

    SIDES: ClassVar[tuple[str, ...]] = ("",)
    """The prefixes of the properties that give each one's axis and its range."""

    def check(self) -> None:
        for index, value in enumerate(self.operands[-2 * len(self.SIDES) :]):
            side = self.SIDES[index // 2]
            axis, what = getattr(self, f"{side}quantization_axis"), ("scales", "zero_points")
            require(
                has_rank(value, int(axis != -1)),
                f"quantization_axis is {'-1' if axis == -1 else 'not -1'}, "
                f"{side}{what[index % 2]} must have {int(axis != -1)} rank.",
            )

    def infer_element(self) -> Attribute:
        return element_of(self.result)

    def infer_shape(self) -> Shape:
        return shape_of(self.operands[0])

    def levels(self, parameters: Sequence[Array]) -> list[_Levels]:
        found: list[_Levels] = []
        for side, (scales, zero_points) in zip(self.SIDES, pairs(parameters), strict=True):
            axis, low, high = (
                getattr(self, f"{side}quantization_{key}") for key in ("axis", "min_val", "max_val")
            )
            found.append(_Levels(scales, zero_points, axis, (low, high)))
        return found


class _OneSide(UniformOp):
    quantization_axis = properties.integer(-1)
    quantization_max_val = properties.integer()
    quantization_min_val = properties.integer()


class _QuantizedRhs(UniformOp):
    rhs_quantization_axis = properties.integer(-1)
    rhs_quantization_max_val = properties.integer()
    rhs_quantization_min_val = properties.integer()


class _QuantizedOutput(UniformOp):
    output_quantization_axis = properties.integer(-1)
    output_quantization_max_val = properties.integer()
    output_quantization_min_val = properties.integer()


@define_op
class UniformQuantizeOp(_OneSide, QuantizeInterface):
    name = "tf.UniformQuantize"
    input = operand_def(FLOAT32)
    scales = operand_def(FLOAT32)
    zero_points = operand_def(INT32)

    def evaluate(self, x: Array, *parameters: Array) -> Array:
        return self.levels(parameters)[0].stored(x.astype(np.float64))


@define_op
class UniformDequantizeOp(_OneSide):
    name = "tf.UniformDequantize"
    input = operand_def(_QINT)
    scales = operand_def(FLOAT32)
    zero_points = operand_def(INT32)

    def evaluate(self, x: Array, *parameters: Array) -> Array:
        return self.levels(parameters)[0].real(x)


@define_op
class UniformRequantizeOp(_QuantizedOutput):
    name = "tf.UniformRequantize"
    SIDES: ClassVar = ("input_", "output_")
    input = operand_def(_QINT)
    input_scales = operand_def(FLOAT32)
    input_zero_points = operand_def(INT32)
    output_scales = operand_def(FLOAT32)
    output_zero_points = operand_def(INT32)
    input_quantization_axis = properties.integer(-1)
    input_quantization_max_val = properties.integer()
    input_quantization_min_val = properties.integer()

    def evaluate(self, x: Array, *parameters: Array) -> Array:
        input, output = self.levels(parameters)
        return output.stored(input.real(x))


@define_op
class UniformQuantizedClipByValueOp(_OneSide):
    name = "tf.UniformQuantizedClipByValue"
    operand = operand_def(_QINT32)
    min = operand_def(_QINT32)
    max = operand_def(_QINT32)
    scales = operand_def(FLOAT32)
    zero_points = operand_def(INT32)

    def evaluate(self, x: Array, low: Array, high: Array, *parameters: Array) -> Array:
        (levels,) = self.levels(parameters)
        return np.minimum(np.maximum(x, levels.spread(low, x)), levels.spread(high, x))


class _AllQuantized(_QuantizedRhs, _QuantizedOutput):
    SIDES: ClassVar = ("lhs_", "rhs_", "output_")
    lhs = operand_def(_QINT)
    rhs = operand_def(_QINT)
    lhs_scales = operand_def(FLOAT32)
    lhs_zero_points = operand_def(INT32)
    rhs_scales = operand_def(FLOAT32)
    rhs_zero_points = operand_def(INT32)
    output_scales = operand_def(FLOAT32)
    output_zero_points = operand_def(INT32)
    lhs_quantization_axis = properties.integer(-1)
    lhs_quantization_max_val = properties.integer()
    lhs_quantization_min_val = properties.integer()


@define_op
class UniformQuantizedAddOp(_AllQuantized):
    name = "tf.UniformQuantizedAdd"

    def infer_shape(self) -> Shape:
        return shapes.broadcast(shape_of(self.lhs), shape_of(self.rhs))

    def evaluate(self, lhs: Array, rhs: Array, *parameters: Array) -> Array:
        left, right, output = self.levels(parameters)
        terms = np.broadcast_arrays(left.real(lhs), right.real(rhs))
        return output.saturated(output.rounded(terms[0]) + output.rounded(terms[1]))


class _Product(UniformOp):
    def product(self, lhs: Array, rhs: Array) -> Array:
        raise NotImplementedError

    def batch_axis(self, rank: int) -> int:
        return 0


class _Dot(_Product):
    def infer_shape(self) -> Shape:
        (rows, left), (right, columns) = (ranked(shape_of(x), 2) for x in self.operands[:2])
        shapes.merge((left,), (right,))
        return (rows, columns)

    def product(self, lhs: Array, rhs: Array) -> Array:
        require(lhs.ndim == rhs.ndim == 2, "needs two matrices")
        return lhs @ rhs


class _Convolution(_Product):
    batch_group_count = properties.integer(1)
    dimension_numbers = properties.string("")
    explicit_padding = properties.integers(())
    feature_group_count = properties.integer(1)
    lhs_dilation = properties.integers(())
    padding = properties.string()
    rhs_dilation = properties.integers(())
    window_strides = properties.integers(())

    def _layouts(self, rank: int) -> list[Layout]:
        if not self.dimension_numbers:
            return [Layout.named("NC", rank)] * 3
        return protos.decode_layouts(self.dimension_numbers, protos.UNIFORM_QUANTIZED)

    def batch_axis(self, rank: int) -> int:
        return self._layouts(rank)[0].batch

    def _general(self, lhs: tuple[int, ...], rhs: tuple[int, ...]) -> "GeneralConvolution":
        # Imported late, so that the tf dialect starts without HLO's ops.
        from conv_opt.dialects.hlo.dimension_numbers import DimensionNumbers
        from conv_opt.dialects.hlo.general_convolution import GeneralConvolution

        numbers = DimensionNumbers(*self._layouts(len(lhs)))
        require(len(lhs) == len(rhs) == numbers.input.rank, "has operands of another rank")
        steps = (self.window_strides, self.lhs_dilation, self.rhs_dilation)
        strides, gaps, dilations = (each or (1,) * (len(lhs) - 2) for each in steps)
        require(min((1, *strides)) > 0, "needs positive strides")
        sizes = tuple(map(dilated, numbers.input.spatial_of(lhs), gaps))
        extents = tuple(map(dilated, numbers.kernel.spatial_of(rhs), dilations))
        pads, groups = self._pads(sizes, extents, strides), self.feature_group_count
        return GeneralConvolution(
            numbers, strides, pads, gaps, dilations, groups, self.batch_group_count
        )

    def _pads(self, sizes: Sequence[int], extents: Sequence[int], strides: Sequence[int]) -> Pads:
        if self.padding == "SAME":
            return tuple(map(same_padding, sizes, extents, strides))
        require(self.padding in ("VALID", "EXPLICIT"), "has an unknown kind of padding")
        return pairs(self.explicit_padding if self.padding == "EXPLICIT" else (0, 0) * len(sizes))

    def infer_shape(self) -> Shape:
        lhs, rhs = map(shape_of, self.operands[:2])
        if shapes.is_static(lhs) and shapes.is_static(rhs):
            return self._general(lhs, rhs).result_shape(lhs, rhs)
        return None if lhs is None else (None,) * len(lhs)

    def product(self, lhs: Array, rhs: Array) -> Array:
        return self._general(lhs.shape, rhs.shape).evaluate(lhs, rhs, lhs.dtype)


class _IntegerProduct(_AllQuantized, _Product):
    def evaluate(self, lhs: Array, rhs: Array, *parameters: Array) -> Array:
        left, right, output = self.levels(parameters)
        return output.stored(self.product(left.real(lhs), right.real(rhs)))


class _HybridProduct(_QuantizedRhs, _Product):
    """It quantizes each element of the batch to that one's own range."""

    SIDES: ClassVar = ("rhs_",)
    lhs = operand_def(FLOAT32)
    rhs = operand_def(_QINT8)
    rhs_scales = operand_def(FLOAT32)
    rhs_zero_points = operand_def(INT32)

    def evaluate(self, lhs: Array, rhs: Array, *parameters: Array) -> Array:
        x, axis = lhs.astype(np.float64), self.batch_axis(lhs.ndim)
        others = tuple(each for each in range(x.ndim) if each != axis)
        low, high = x.min(others, initial=0), x.max(others, initial=0)
        scales = np.where(high > low, (high - low) / 255, 1)
        left = _Levels(scales, round_half_up(-128 - low / scales), axis, (-128, 127))
        return self.product(left.real(left.stored(x)), self.levels(parameters)[0].real(rhs))


@define_op
class UniformQuantizedDotOp(_IntegerProduct, _Dot):
    name = "tf.UniformQuantizedDot"


@define_op
class UniformQuantizedDotHybridOp(_HybridProduct, _Dot):
    name = "tf.UniformQuantizedDotHybrid"


@define_op
class UniformQuantizedConvolutionOp(_IntegerProduct, _Convolution):
    name = "tf.UniformQuantizedConvolution"


@define_op
class UniformQuantizedConvolutionHybridOp(_HybridProduct, _Convolution):
    name = "tf.UniformQuantizedConvolutionHybrid"
