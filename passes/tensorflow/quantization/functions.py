"""The quantized functions: their signatures, and their bodies in plain tf ops.

A function takes the layer's operands, with stored integers for the quantized ones. Then come a
scale and a zero point for each of those, and for a quantized result. Its types have no rank.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ArrayAttr, f32, i8, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Region

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.properties import string_attr
from conv_opt.ir.tensors import element_of, tensor_type
from conv_opt.passes.general.folding import hoist_constants
from conv_opt.passes.lifting.chains import HEADS
from conv_opt.passes.tensorflow.quantization.builder import QuantizerBuilder
from conv_opt.passes.tensorflow.quantization.layers import Layer
from conv_opt.passes.tensorflow.quantization.spec import Method
from conv_opt.passes.tensorflow.quantization.widening import HIGHEST, LOWEST

QUANTIZED_OPS = "tf_quant.quantized_ops"
PARAMETERS = (f32, i32)
"""The element types of a scale and a zero point."""

_SMALLEST_SCALE = 1e-30
"""For an input of zeros."""
_TEMPLATE_SETTINGS: dict[type, dict[str, Any]] = {
    tf.Conv2DOp: {"padding": "VALID", "strides": (1,) * 4},
    tf.DepthwiseConv2dNativeOp: {"padding": "VALID", "strides": (1,) * 4},
    tf.Conv3DOp: {"padding": "VALID", "strides": (1,) * 5},
    tf.EinsumOp: {"equation": ""},
    tf.GatherV2Op: {"batch_dims": 0},
}


class Levels(NamedTuple):
    scale: Tensor
    zero_point: Tensor


class Arguments(NamedTuple):
    operands: Sequence[Tensor]
    levels: Sequence[Levels]


def define(name: str, elements: Sequence[Attribute], body: Callable[..., Tensor]) -> FuncOp:
    """`body` takes a tensor for each argument."""
    block = Block(arg_types=[tensor_type(None, element) for element in elements])
    build = QuantizerBuilder(block)
    result = body(*(Tensor(build, argument) for argument in block.args)).value
    build.insert(ReturnOp(result))
    function = FuncOp(name, (block.arg_types, [result.type]), Region(block), "private")
    hoist_constants(function)
    return function


@dataclass(frozen=True)
class Variant:
    """One of the functions for a layer."""

    layer: Layer
    method: Method
    float_output: bool = False

    @property
    def name(self) -> str:
        if self.layer.is_gather and self.method == "ptq":
            return "quantized_gather_hybrid_fn"
        return f"quantized_{self.layer.name}{'_float_output' * self.float_output}_fn"

    @property
    def is_static(self) -> bool:
        """Whether its activations come quantized."""
        return self.method == "ptq" and not self.layer.is_gather

    def define(
        self,
        body: Callable[[Arguments], Tensor],
        narrow: Attribute = i8,
        wide: Attribute = i32,
    ) -> FuncOp:
        """`narrow` stores the weights and the activations, and `wide` the bias."""
        layer, static = self.layer, self.is_static
        operands = [narrow, i32, i32] if layer.is_gather else [narrow if static else f32, narrow]
        operands += [wide if static else f32] * layer.has_bias + [i32] * layer.reshapes
        pairs, count = 3 + layer.has_bias if static else 1, len(operands)

        def arranged(*given: Tensor) -> Tensor:
            return body(
                Arguments(given[:count], [*map(Levels, given[count::2], given[count + 1 :: 2])])
            )

        function = define(self.name, [*operands, *PARAMETERS * pairs], arranged)
        function.attributes[QUANTIZED_OPS] = ArrayAttr(map(string_attr, layer.titles))
        return function


def layer_function(variant: Variant) -> FuncOp:
    by_method = {"ptq": _static_range, "drq": _dynamic_range, "weight_only": _weight_only}
    body = _gather if variant.layer.is_gather else by_method[variant.method]
    return variant.define(lambda arguments: body(variant, arguments))


def quantize_function() -> FuncOp:
    return define("quantize_i8", (f32, *PARAMETERS), _quantize)


def dequantize_function() -> FuncOp:
    def body(stored: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        return _real(_unfolded(stored), Levels(scale, zero_point))

    return define("dequantize_i8", (i8, *PARAMETERS), body)


def _quantize(x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    offset = zero_point.convert(f32)
    return _saturated(x / scale + offset, LOWEST, HIGHEST)


def _saturated(x: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    return x.maximum(low).minimum(high).apply(tf.RoundOp).convert(i8)


def _real(stored: Tensor, levels: Levels) -> Tensor:
    return _steps(stored, levels).convert(f32) * levels.scale


def _steps(stored: Tensor, levels: Levels) -> Tensor:
    return stored.convert(i32) - levels.zero_point


def _unfolded(weights: Tensor) -> Tensor:
    """Behind an Identity, weights stay int8 when the function is inlined and folded."""
    return weights.apply(tf.IdentityOp)


def _head(layer: Layer, *operands: Tensor) -> Tensor:
    build, values = operands[0].build, [operand.value for operand in operands]
    settings: dict[str, Any] = {**_TEMPLATE_SETTINGS.get(layer.head, {}), **layer.settings}
    op = build.insert(
        layer.head(*values, type=tensor_type(None, element_of(values[0])), **settings)
    )
    if layer.is_template:
        names = enumerate(HEADS[layer.head.name].attributes)
        op.attributes["attr_map"] = string_attr(",".join(f"{name}:{i}" for i, name in names))
    return Tensor(build, op.result)


def _sums(layer: Layer, x: Tensor, weights: Tensor) -> Tensor:
    """Of i32 products, which two of the convolutions can only form in floats."""
    if layer.is_depthwise or layer.head is tf.Conv3DOp:
        return _head(layer, x.convert(f32), weights.convert(f32)).convert(i32)
    return _head(layer, x, weights)


def _biased(layer: Layer, total: Tensor, operands: Sequence[Tensor]) -> Tensor:
    if layer.reshapes:
        total = total.apply(tf.ReshapeOp, operands[3])
    return total + operands[2] if layer.has_bias else total


def float_tail(layer: Layer, total: Tensor, operands: Sequence[Tensor]) -> Tensor:
    total = _biased(layer, total, operands)
    return total.apply(layer.activation) if layer.activation else total


def _static_range(variant: Variant, arguments: Arguments) -> Tensor:
    layer, (x, weights) = variant.layer, arguments.operands[:2]
    input, filter, *_, output = arguments.levels
    total = _sums(layer, _steps(x, input), _steps(_unfolded(weights), filter))
    total, scale = _biased(layer, total, arguments.operands), input.scale * filter.scale
    offset = output.zero_point.convert(f32)
    if variant.float_output:
        low, high = ((end - offset) * output.scale for end in (LOWEST, HIGHEST))
        if layer.activation:
            low, high = low.apply(layer.activation), high.apply(layer.activation)
        return (total.convert(f32) * scale).maximum(low).minimum(high)
    factor = scale / output.scale
    low = offset.maximum(LOWEST) if layer.activation else LOWEST
    high = HIGHEST
    if layer.activation is tf.Relu6Op:
        high = (offset.like(6) / output.scale + offset).minimum(HIGHEST)
    return _saturated(total.convert(f32) * factor + offset, low, high)


def _dynamic_range(variant: Variant, arguments: Arguments) -> Tensor:
    layer, (x, weights), (filter,) = variant.layer, arguments.operands[:2], arguments.levels
    build = x.build
    flat, axes = Tensor(build, build.reshape(x.value, [None])), Tensor(build, build.ints([0]))
    low, high = flat.apply(tf.MinOp, axes).minimum(0), flat.apply(tf.MaxOp, axes).maximum(0)
    scale = (high / (HIGHEST - LOWEST) - low / (HIGHEST - LOWEST)).maximum(_SMALLEST_SCALE)
    input = Levels(scale, (LOWEST - low / scale).apply(tf.RoundOp).convert(i32))
    total = _sums(layer, _steps(_quantize(x, *input), input), _steps(_unfolded(weights), filter))
    return float_tail(layer, total.convert(f32) * (scale * filter.scale), arguments.operands)


def _weight_only(variant: Variant, arguments: Arguments) -> Tensor:
    """The weights are symmetric, so that their scale can wait until the sums are formed."""
    layer, (x, weights), (filter,) = variant.layer, arguments.operands[:2], arguments.levels
    total = _head(layer, x, _unfolded(weights).convert(f32))
    return float_tail(layer, total * filter.scale, arguments.operands)


def _gather(variant: Variant, arguments: Arguments) -> Tensor:
    return _real(_head(variant.layer, *arguments.operands), arguments.levels[0])
