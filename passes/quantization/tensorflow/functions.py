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
from conv_opt.ir.properties import string_attr
from conv_opt.ir.tensors import element_of, tensor_type
from conv_opt.passes.general.folding import hoist_constants
from conv_opt.passes.lifting.chains import HEADS
from conv_opt.passes.quantization.tensorflow.layers import Layer
from conv_opt.passes.quantization.tensorflow.spec import Method
from conv_opt.passes.quantization.tensorflow.terms import Term
from conv_opt.passes.quantization.tensorflow.widening import HIGHEST, LOWEST
from conv_opt.rewrite.builder import Builder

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
    scale: Term
    zero_point: Term


class Arguments(NamedTuple):
    operands: Sequence[Term]
    levels: Sequence[Levels]


def define(name: str, elements: Sequence[Attribute], body: Callable[..., Term]) -> FuncOp:
    """`body` takes a term for each argument."""
    block = Block(arg_types=[tensor_type(None, element) for element in elements])
    build = Builder(block)
    result = body(*(Term(build, argument) for argument in block.args)).value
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
        body: Callable[[Arguments], Term],
        narrow: Attribute = i8,
        wide: Attribute = i32,
    ) -> FuncOp:
        """`narrow` stores the weights and the activations, and `wide` the bias."""
        layer, static = self.layer, self.is_static
        operands = [narrow, i32, i32] if layer.is_gather else [narrow if static else f32, narrow]
        operands += [wide if static else f32] * layer.has_bias + [i32] * layer.reshapes
        pairs, count = 3 + layer.has_bias if static else 1, len(operands)

        def arranged(*terms: Term) -> Term:
            return body(
                Arguments(terms[:count], [*map(Levels, terms[count::2], terms[count + 1 :: 2])])
            )

        function = define(self.name, [*operands, *PARAMETERS * pairs], arranged)
        function.attributes[QUANTIZED_OPS] = ArrayAttr(map(string_attr, layer.titles))
        return function


def layer_function(variant: Variant) -> FuncOp:
    if variant.layer.is_gather:
        body = _gather
    else:
        body = {"ptq": _static_range, "drq": _dynamic_range, "weight_only": _weight_only}[
            variant.method
        ]
    return variant.define(lambda arguments: body(variant, arguments))


def quantize_function() -> FuncOp:
    return define("quantize_i8", (f32, *PARAMETERS), _quantize)


def dequantize_function() -> FuncOp:
    def body(stored: Term, scale: Term, zero_point: Term) -> Term:
        return _real(_unfolded(stored), Levels(scale, zero_point))

    return define("dequantize_i8", (i8, *PARAMETERS), body)


def _quantize(x: Term, scale: Term, zero_point: Term) -> Term:
    offset = zero_point.cast(f32)
    return _saturated(x / scale + offset, LOWEST, HIGHEST)


def _saturated(x: Term, low: Term | float, high: Term | float) -> Term:
    return x.at_least(low).at_most(high).apply(tf.RoundOp).cast(i8)


def _real(stored: Term, levels: Levels) -> Term:
    return _steps(stored, levels).cast(f32) * levels.scale


def _steps(stored: Term, levels: Levels) -> Term:
    return stored.cast(i32) - levels.zero_point


def _unfolded(weights: Term) -> Term:
    """Behind an Identity, weights stay int8 when the function is inlined and folded."""
    return weights.apply(tf.IdentityOp)


def _head(layer: Layer, *operands: Term) -> Term:
    build, values = operands[0].build, [operand.value for operand in operands]
    settings: dict[str, Any] = {**_TEMPLATE_SETTINGS.get(layer.head, {}), **layer.settings}
    op = build.insert(
        layer.head(*values, type=tensor_type(None, element_of(values[0])), **settings)
    )
    if layer.is_template:
        names = enumerate(HEADS[layer.head.name].attributes)
        op.attributes["attr_map"] = string_attr(",".join(f"{name}:{i}" for i, name in names))
    return Term(build, op.result)


def _sums(layer: Layer, x: Term, weights: Term) -> Term:
    """Of i32 products, which two of the convolutions can only form in floats."""
    if layer.is_depthwise or layer.head is tf.Conv3DOp:
        return _head(layer, x.cast(f32), weights.cast(f32)).cast(i32)
    return _head(layer, x, weights)


def _biased(layer: Layer, total: Term, operands: Sequence[Term]) -> Term:
    if layer.reshapes:
        total = total.apply(tf.ReshapeOp, operands[3])
    return total + operands[2] if layer.has_bias else total


def float_tail(layer: Layer, total: Term, operands: Sequence[Term]) -> Term:
    total = _biased(layer, total, operands)
    return total.apply(layer.activation) if layer.activation else total


def _static_range(variant: Variant, arguments: Arguments) -> Term:
    layer, (x, weights) = variant.layer, arguments.operands[:2]
    input, filter, *_, output = arguments.levels
    total = _sums(layer, _steps(x, input), _steps(_unfolded(weights), filter))
    total, scale = _biased(layer, total, arguments.operands), input.scale * filter.scale
    offset = output.zero_point.cast(f32)
    if variant.float_output:
        low, high = ((end - offset) * output.scale for end in (LOWEST, HIGHEST))
        if layer.activation:
            low, high = low.apply(layer.activation), high.apply(layer.activation)
        return (total.cast(f32) * scale).at_least(low).at_most(high)
    factor = scale / output.scale
    low = offset.at_least(LOWEST) if layer.activation else LOWEST
    high = HIGHEST
    if layer.activation is tf.Relu6Op:
        high = (offset.of(6) / output.scale + offset).at_most(HIGHEST)
    return _saturated(total.cast(f32) * factor + offset, low, high)


def _dynamic_range(variant: Variant, arguments: Arguments) -> Term:
    layer, (x, weights), (filter,) = variant.layer, arguments.operands[:2], arguments.levels
    build = x.build
    flat, axes = Term(build, build.reshape(x.value, [None])), Term(build, build.ints([0]))
    low, high = flat.apply(tf.MinOp, axes).at_most(0), flat.apply(tf.MaxOp, axes).at_least(0)
    scale = (high / (HIGHEST - LOWEST) - low / (HIGHEST - LOWEST)).at_least(_SMALLEST_SCALE)
    input = Levels(scale, (LOWEST - low / scale).apply(tf.RoundOp).cast(i32))
    total = _sums(layer, _steps(_quantize(x, *input), input), _steps(_unfolded(weights), filter))
    return float_tail(layer, total.cast(f32) * (scale * filter.scale), arguments.operands)


def _weight_only(variant: Variant, arguments: Arguments) -> Term:
    """The weights are symmetric, so that their scale can wait until the sums are formed."""
    layer, (x, weights), (filter,) = variant.layer, arguments.operands[:2], arguments.levels
    total = _head(layer, x, _unfolded(weights).cast(f32))
    return float_tail(layer, total * filter.scale, arguments.operands)


def _gather(variant: Variant, arguments: Arguments) -> Term:
    return _real(_head(variant.layer, *arguments.operands), arguments.levels[0])
