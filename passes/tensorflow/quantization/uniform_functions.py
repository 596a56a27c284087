"""The quantized functions in the uniform-quantized op set. Their signatures have qint types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xdsl.dialects.builtin import f32, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import full_range
from conv_opt.dialects.tf import protos
from conv_opt.dialects.tf_type import Qint8Type, Qint32Type
from conv_opt.ir import shapes
from conv_opt.ir.geometry import Window
from conv_opt.ir.layout import NHWC
from conv_opt.ir.shapes import ranked
from conv_opt.ir.tensors import shape_of, stored_element, tensor_type
from conv_opt.passes.tensorflow.quantization.functions import (
    PARAMETERS,
    Arguments,
    Levels,
    Variant,
    define,
    float_tail,
)
from conv_opt.passes.tensorflow.quantization.layers import Layer

QINT8, QINT32 = Qint8Type(), Qint32Type()
_LARGEST_SUM = 2.0**31 - 128
"""The last f32 that fits an i32."""


class _Side(NamedTuple):
    """The meaning of an operand or of the result of an op."""

    element: Attribute
    levels: Levels
    axis: int = -1


def _uniform(
    op_class: type[tf.UniformOp],
    operands: Sequence[Tensor],
    sides: Sequence[_Side],
    result: Attribute,
    **settings: Any,
) -> Tensor:
    for prefix, side in zip(op_class.SIDES, sides, strict=True):
        low, high = full_range(stored_element(side.element))
        for key, value in {"axis": side.axis, "min_val": low, "max_val": high}.items():
            settings[f"{prefix}quantization_{key}"] = value
    given, build = [*operands, *(t for side in sides for t in side.levels)], operands[0].build
    values = (x.value for x in given)
    return Tensor(build, build(op_class, *values, type=tensor_type(None, result), **settings))


def quantize_function(element: Attribute = QINT8) -> FuncOp:
    def body(x: Tensor, *levels: Tensor) -> Tensor:
        return _uniform(tf.UniformQuantizeOp, [x], [_Side(element, Levels(*levels))], element)

    return define(f"quantize_{stored_element(element)}", (f32, *PARAMETERS), body)


def dequantize_function() -> FuncOp:
    def body(x: Tensor, *levels: Tensor) -> Tensor:
        return _uniform(tf.UniformDequantizeOp, [x], [_Side(QINT8, Levels(*levels))], f32)

    return define("dequantize_i8", (QINT8, *PARAMETERS), body)


def check_layer(layer: Layer) -> None:
    known = layer.head in (tf.Conv2DOp, tf.DepthwiseConv2dNativeOp, tf.MatMulOp)
    if not known or layer.transposes or layer.reshapes:
        raise Declined("not quantized: the uniform-quantized op set has no such layer")


def check_operands(layer: Layer, input: SSAValue, weights: SSAValue) -> None:
    group_count(layer, input, weights)
    if layer.head is not tf.MatMulOp:
        _window_of(layer)


def _window_of(layer: Layer) -> Window:
    anything = Block(arg_types=[tensor_type(None, f32)]).args[0]
    settings: dict[str, Any] = {**layer.settings}
    head = layer.head(anything, anything, type=anything.type, **settings)
    assert isinstance(head, tf.ForwardConvolutionOp)
    return head.geometry.window


def group_count(layer: Layer, input: SSAValue, weights: SSAValue) -> int:
    if layer.head is tf.MatMulOp:
        return 1
    channels, filter = ranked(shape_of(input), 4)[3], ranked(shape_of(weights), 4)
    if layer.is_depthwise:
        # After -quant-preprocess-op, only the input tells.
        count = channels if filter[2] == 1 else filter[2]
    else:
        count = shapes.quotient(channels, filter[2])
    if count is None or not shapes.is_static(filter):
        raise Declined("not quantized: its channels or its filter's sizes are dynamic")
    return count


@dataclass(frozen=True)
class UniformFunction:
    """A depthwise filter comes as [H, W, 1, C * M]."""

    variant: Variant
    groups: int = 1
    per_channel: bool = False

    def define(self) -> FuncOp:
        body = self._static_range if self.variant.is_static else self._dynamic_range
        return self.variant.define(body, QINT8, QINT32)

    @property
    def _is_dot(self) -> bool:
        return self.variant.layer.head is tf.MatMulOp

    @property
    def _axis(self) -> int:
        """The channels are the last axis, of both the weights and the result."""
        if not self.per_channel:
            return -1
        return 1 if self._is_dot else 3

    def _window(self) -> dict[str, Any]:
        layer = self.variant.layer
        if self._is_dot:
            return {}
        if layer.is_template:
            return {"padding": "VALID"}
        window = _window_of(layer)
        explicit = () if isinstance(window.padding, str) else sum(window.padding, ())
        return {
            "batch_group_count": 1,
            "dimension_numbers": protos.encode_layouts(NHWC, protos.UNIFORM_QUANTIZED),
            "explicit_padding": explicit,
            "feature_group_count": self.groups,
            "lhs_dilation": (1, 1),
            "padding": layer.settings["padding"],
            "rhs_dilation": window.dilations,
            "window_strides": window.strides,
        }

    def _dynamic_range(self, arguments: Arguments) -> Tensor:
        dot, convolution = tf.UniformQuantizedDotHybridOp, tf.UniformQuantizedConvolutionHybridOp
        sides, operands = [_Side(QINT8, arguments.levels[0], self._axis)], arguments.operands
        total = _uniform(
            dot if self._is_dot else convolution, operands[:2], sides, f32, **self._window()
        )
        return float_tail(self.variant.layer, total, operands)

    def _static_range(self, arguments: Arguments) -> Tensor:
        layer, operands = self.variant.layer, arguments.operands
        input, filter, *_, output = arguments.levels
        scale = input.scale * filter.scale
        zeros = scale.apply(tf.ZerosLikeOp)
        sums = _Side(QINT32, Levels(scale, zeros.convert(i32)), self._axis)
        product = tf.UniformQuantizedDotOp if self._is_dot else tf.UniformQuantizedConvolutionOp
        sides = [_Side(QINT8, input), _Side(QINT8, filter, self._axis), sums]
        total = _uniform(product, operands[:2], sides, QINT32, **self._window())
        if layer.has_bias:
            bias = _Side(QINT32, arguments.levels[2], 0 if self.per_channel else -1)
            total = _uniform(
                tf.UniformQuantizedAddOp, [total, operands[2]], [sums, bias, sums], QINT32
            )
        if layer.activation:
            high = zeros + _LARGEST_SUM
            if layer.activation is tf.Relu6Op:
                high = (scale.like(6) / scale).apply(tf.RoundOp).minimum(high)
            bounds = [sums.levels.zero_point.convert(QINT32), high.convert(i32).convert(QINT32)]
            total = _uniform(tf.UniformQuantizedClipByValueOp, [total, *bounds], [sums], QINT32)
        return _uniform(tf.UniformRequantizeOp, [total], [sums, _Side(QINT8, output)], QINT8)
