"""Dense layers, 3-D convolutions, pooling, and the activations that tf has no op for."""

import math
from typing import Any, ClassVar

from xdsl.irdl import operand_def

from conv_opt.dialects import tf
from conv_opt.dialects.tfl.base import FusingOp, LayerOp, TFLOp, activate
from conv_opt.dialects.tfl.convolution import BIAS, with_bias
from conv_opt.dialects.tfl.tf_based import SingleTFBasedOp
from conv_opt.ir import properties, shapes
from conv_opt.ir.constraints import INT32, REAL
from conv_opt.ir.op import Checks, define_op
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.shapes import Shape, ranked, require
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import Array, np


@define_op
class FullyConnectedOp(LayerOp):
    """The filter is [output channels, input channels]. The input is read as rows of that length."""

    name = "tfl.fully_connected"
    CHECKS: ClassVar = Checks.OPERANDS
    input = operand_def(REAL)
    filter = operand_def(REAL)
    bias = operand_def(BIAS)
    asymmetric_quantize_inputs = properties.boolean(False)
    keep_num_dims = properties.boolean()
    weights_format = properties.string(among=("DEFAULT", "SHUFFLED4x16INT8"))

    def infer_shape(self) -> Shape:
        return self._shape(shape_of(self.input), shape_of(self.filter))

    def _shape(self, input: Shape, filter: Shape) -> Shape:
        channels, length = ranked(filter, 2)
        if not self.keep_num_dims:
            return shapes.quotient(shapes.count(input), length), channels
        return input and (*input[:-1], channels)

    def work(self) -> int:
        return (shapes.count(shape_of(self.input)) or 0) * (
            ranked(shape_of(self.filter), 2)[0] or 0
        )

    def compute(self, input: Array, filter: Array, bias: Array | None) -> Array:
        require(self.weights_format == "DEFAULT", "has shuffled weights, which we don't model")
        rows = input if self.keep_num_dims else input.reshape(-1, ranked(filter.shape, 2)[1] or 0)
        return activate(self.fused_activation_function, with_bias(rows @ filter.T, bias))


class VolumeConvolutionOp(SingleTFBasedOp, LayerOp):
    """Volumes are NDHWC, and the filter is TensorFlow's."""

    CHECKS: ClassVar = Checks.NOTHING
    dilation_d_factor = properties.integer(bits=32)
    dilation_h_factor = properties.integer(bits=32)
    dilation_w_factor = properties.integer(bits=32)
    padding = properties.string(among=("SAME", "VALID"))
    stride_d = properties.integer(bits=32)
    stride_h = properties.integer(bits=32)
    stride_w = properties.integer(bits=32)

    def tf_operands(self) -> Any:
        return self.operands[:-1]

    def tf_settings(self) -> dict[str, Any]:
        dilations = (self.dilation_d_factor, self.dilation_h_factor, self.dilation_w_factor)
        strides = (self.stride_d, self.stride_h, self.stride_w)
        return {
            "dilations": (1, *dilations, 1),
            "padding": self.padding,
            "strides": (1, *strides, 1),
        }

    def work(self) -> int:
        with self.as_tf() as tf_op:
            return tf_op.work()

    def compute(self, *operands: Array) -> Array:
        volume = with_bias(super().compute(*operands[:-1]), operands[-1])
        return activate(self.fused_activation_function, volume)


@define_op
class Conv3DOp(VolumeConvolutionOp):
    name = "tfl.conv_3d"
    TF_OP: ClassVar = tf.Conv3DOp
    CHANNEL_AXIS: ClassVar[int] = 4
    input = operand_def(REAL)
    filter = operand_def(REAL)
    bias = operand_def(BIAS)


@define_op
class Conv3DTransposeOp(VolumeConvolutionOp):
    name = "tfl.conv_3d_transpose"
    TF_OP: ClassVar = tf.Conv3DBackpropInputV2Op
    MAIN: ClassVar = 2
    CHANNEL_AXIS: ClassVar[int] = 3
    output_shape = operand_def(INT32)
    filter = operand_def(REAL)
    input = operand_def(REAL)
    bias = operand_def(BIAS)


class PoolOp(SingleTFBasedOp, FusingOp):
    input = operand_def(REAL)
    filter_height = properties.integer(bits=32)
    filter_width = properties.integer(bits=32)
    padding = properties.string(among=("SAME", "VALID"))
    stride_h = properties.integer(bits=32)
    stride_w = properties.integer(bits=32)

    def tf_settings(self) -> dict[str, Any]:
        return {
            "ksize": (1, self.filter_height, self.filter_width, 1),
            "padding": self.padding,
            "strides": (1, self.stride_h, self.stride_w, 1),
        }

    def compute(self, *operands: Array) -> Array:
        return activate(self.fused_activation_function, super().compute(*operands))


@define_op
class AveragePool2DOp(PoolOp):
    name = "tfl.average_pool_2d"
    TF_OP: ClassVar = tf.AvgPoolOp


@define_op
class MaxPool2DOp(PoolOp):
    name = "tfl.max_pool_2d"
    TF_OP: ClassVar = tf.MaxPoolOp


class _PointwiseOp(TFLOp, ElementwiseInterface):
    CHECKS: ClassVar = Checks.RESULTS

    def infer_shape(self) -> Shape:
        return shapes.broadcast(shape_of(self.operands[0]), shape_of(self.operands[-1]))


@define_op
class HardSwishOp(_PointwiseOp):
    name = "tfl.hard_swish"
    input = operand_def(REAL)

    def compute(self, x: Array) -> Array:
        return x * (np.clip(x + 3, 0, 6) / 6)


@define_op
class GeluOp(_PointwiseOp):
    name = "tfl.gelu"
    input = operand_def(REAL)
    approximate = properties.boolean(False)

    def compute(self, x: Array) -> Array:
        if self.approximate:
            return x / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)))
        return x * tf.ErfcOp.create().evaluate(-x / math.sqrt(2)) / 2


@define_op
class PReluOp(_PointwiseOp):
    name = "tfl.prelu"
    input = operand_def(REAL)
    alpha = operand_def(REAL)

    def compute(self, x: Array, alpha: Array) -> Array:
        return np.where(x >= 0, x, x * alpha)


@define_op
class Relu0To1Op(_PointwiseOp):
    name = "tfl.relu_0_to_1"
    x = operand_def(REAL)

    def compute(self, x: Array) -> Array:
        return np.clip(x, 0, 1)


@define_op
class L2NormalizationOp(TFLOp):
    """Along the last axis."""

    name = "tfl.l2_normalization"
    CHECKS: ClassVar = Checks.RESULTS
    SMALLEST_NORM: ClassVar = 1e-6
    input = operand_def(REAL)
    fused_activation_function = properties.string(among=("NONE",))

    def infer_shape(self) -> Shape:
        return shape_of(self.input)

    def compute(self, x: Array) -> Array:
        return x / np.maximum(np.sqrt((x * x).sum(-1, keepdims=True)), self.SMALLEST_NORM)
