"""The layers that have a quantized function, and whether a composite is one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import f32, i8, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.quant import UniformType, full_range
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.dialects.quantization import StatisticsOp
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import body_of
from conv_opt.ir.tensors import Typed, element_of, shape_of
from conv_opt.lazy import np
from conv_opt.passes.lifting.chains import TENSORFLOW_CHAINS, channels_first
from conv_opt.passes.tensorflow.quantization import ranges

TITLES: dict[type[TensorOp], str] = {
    tf.Conv2DOp: "Conv2D",
    tf.DepthwiseConv2dNativeOp: "DepthwiseConv2D",
    tf.MatMulOp: "MatMul",
    tf.Conv3DOp: "Conv3D",
    tf.BatchMatMulV2Op: "BatchMatMul",
    tf.EinsumOp: "Einsum",
    tf.GatherV2Op: "Gather",
}
"""The ops that start a layer, and what TensorFlow's quantizer calls them."""

_NAMES = {tuple(chain.ops): chain.name for chain in TENSORFLOW_CHAINS}
_IDLE_PROPERTIES = ("data_format", "grad_a", "grad_b", "grad_x", "grad_y")


@dataclass(frozen=True)
class Layer:
    """It takes the head's operands, then the bias, then the shape for a Reshape."""

    ops: tuple[type[TensorOp], ...]
    settings: Mapping[str, Attribute] = field(default_factory=dict[str, Attribute])
    """The properties of the head."""
    is_template: bool = False
    """For the library, whose functions have no strides or padding of their own yet."""

    @property
    def head(self) -> type[TensorOp]:
        return self.ops[0]

    @property
    def name(self) -> str:
        return _NAMES[tuple(op.name for op in self.ops)]

    @property
    def titles(self) -> list[str]:
        return [TITLES[self.head], *(op.name.removeprefix("tf.") for op in self.ops[1:])]

    @property
    def has_bias(self) -> bool:
        return tf.BiasAddOp in self.ops

    @property
    def reshapes(self) -> bool:
        return tf.ReshapeOp in self.ops

    @property
    def activation(self) -> type[TensorOp] | None:
        return self.ops[-1] if self.ops[-1] in (tf.ReluOp, tf.Relu6Op) else None

    @property
    def is_gather(self) -> bool:
        return self.head is tf.GatherV2Op

    @property
    def is_depthwise(self) -> bool:
        return self.head is tf.DepthwiseConv2dNativeOp

    @property
    def transposes(self) -> bool:
        keys = ("transpose_a", "transpose_b", "adj_x", "adj_y")
        return any(str(self.settings.get(key)) == "true" for key in keys)


def layer_in(function: FuncOp) -> Layer:
    """By what the function does, whatever its name says. Raises Declined if it is none."""
    unknown = Declined("not quantized: TensorFlow's quantizer has no function for such a layer")
    if (body := body_of(function)) is None:
        raise unknown
    *ops, end = (op for op in body.ops if not isinstance(op, StatisticsOp))
    if tuple(op.name for op in ops) not in _NAMES or any(map(channels_first, ops)):
        raise unknown
    settings = {key: a for key, a in ops[0].properties.items() if key not in _IDLE_PROPERTIES}
    layer = Layer(tuple(type(op) for op in ops if isinstance(op, TensorOp)), settings)
    count = 3 if layer.is_gather else 2
    if len(body.args) != count + layer.has_bias + layer.reshapes or len(layer.ops) < len(ops):
        raise unknown
    expected: Sequence[SSAValue] = body.args[:count]
    for op, following in zip([*ops, end], [*ops[1:], end, end], strict=True):
        if list(map(_without_statistics, op.operands)) != list(expected):
            raise unknown
        expected = [*op.results, *_extra_operands(following, body.args)]
    if element_of(ops[-1].results[0]) != f32:
        raise Declined("not quantized: its result is not f32")
    return layer


def _extra_operands(op: Operation, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
    if isinstance(op, tf.BiasAddOp):
        return arguments[2:3]
    return arguments[3:] if isinstance(op, tf.ReshapeOp) else ()


def _without_statistics(value: SSAValue) -> SSAValue:
    while isinstance(op := value.owner, StatisticsOp):
        value = op.arg
    return value


def check_types(layer: Layer, operands: Sequence[SSAValue], result: Attribute) -> None:
    """Raises Declined unless the layer's function computes what these types mean."""
    weights = _int8_type(operands[0 if layer.is_gather else 1])
    if weights.names_axes() and not _is_per_output_channel(layer, weights, operands[1]):
        raise Declined("not quantized: the scales of its weights are not those of its channels")
    if not uniform_type(result):
        if any(map(uniform_type, operands[2:])):
            raise Declined("not quantized: its bias is quantized, but not its input")
        return
    input, output = _int8_type(operands[0]), _int8_type(result)
    if input.names_axes() or output.names_axes() or output.storage_range != full_range(i8):
        raise Declined("not quantized: its activations have several scales, or a narrow range")
    if layer.has_bias:
        bias, channels = uniform_type(operands[2]), shapes.count(shape_of(operands[2])) or 0
        needed = ranges.bias_type(input, weights, channels).scales
        if not (bias and bias.storage_type == i32 and not any(bias.zero_points)):
            raise Declined("not quantized: its bias is not a symmetric i32")
        sizes = {1, len(needed), len(bias.scales)}
        if len(sizes) > 2 or not np.allclose(bias.scales, needed, rtol=1e-6, atol=0):
            raise Declined("not quantized: the scale of its bias is not that of its sums")


def _int8_type(typed: Typed) -> UniformType:
    type = uniform_type(typed)
    if type is None or type.storage_type != i8 or type.expressed_type != f32:
        raise Declined("not quantized: its types are not i8 for f32")
    return type


def _is_per_output_channel(layer: Layer, type: UniformType, weights: SSAValue) -> bool:
    shape = shape_of(weights)
    if layer.is_gather or layer.head is tf.EinsumOp or layer.transposes or layer.reshapes:
        return False
    if not shapes.is_static(shape) or not shape or (layer.is_depthwise and len(shape) != 4):
        return False
    if type.blocks is not None:
        fits = type.blocks == {2: 1, 3: 1} and type.scale_shape == (1, 1, *shape[2:])
        return layer.is_depthwise and fits and not any(type.zero_points)
    if layer.is_depthwise and type.axis == 2:
        return shape[2:] == (len(type.scales), 1) and not any(type.zero_points)
    return type.axis == len(shape) - 1 and len(type.scales) == shape[-1]
