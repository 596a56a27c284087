"""Quantized nodes, as float ops between casts.

ONNX passes plain integers between them. Each quantizing node gives those, for whoever reads them as
numbers, and notes the same tensor in a quantized type, which is all that most models use. That is
signed, as LiteRT's kernels are: an unsigned type differs from it only in its zero point.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects.builtin import f32, i8, i32
from xdsl.ir import Attribute

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Results
from conv_opt.dialects.formulas.tensor import Tensor, concatenate
from conv_opt.dialects.quant import UI8, UniformType
from conv_opt.ir.shapes import normal_axis, require
from conv_opt.ir.tensors import dtype_of
from conv_opt.lazy import np
from conv_opt.passes.general import qdq
from conv_opt.rewrite.rules import Rules
from conv_opt.tools.formats.onnx.node import Node, Rule, array_of
from conv_opt.tools.formats.onnx.rules import layers
from conv_opt.tools.formats.onnx.rules.arithmetic import softmax_of
from conv_opt.tools.formats.onnx.tensors import element_type

RULES = Rules[Rule]()

_MOVING = (
    "DepthToSpace", "Flatten", "Gather", "Identity", "MaxPool", "Reshape", "Slice", "SpaceToDepth",
    "Split", "Squeeze", "Transpose", "Unsqueeze",
)  # fmt: skip
"""Each element of their results is one of their first input's."""


def on_quantized(rule: Rule, node: Node, *inputs: Tensor | None) -> Results:
    """Applies any rule. What only moves integers also moves their quantized form."""
    found, first = rule(node, *inputs), next(iter(inputs), None)
    stored = None if first is None else node.scope.quantized.get(first.value)
    if stored is not None and node.kind in _MOVING and (node.kind == "Split" or not node.wants(1)):
        floats = node.build.tensor(qdq.dequantize(node.build, stored.value))
        moved = rule(node, floats, *inputs[1:])
        pairs = ([each] if isinstance(each, Tensor) else each for each in (found, moved))
        for integers, new in zip(*pairs, strict=True):
            type = cast(UniformType, stored.element)
            if integers.value not in node.scope.quantized:
                value = qdq.quantize(node.build, new.value, type)
                node.scope.quantized[integers.value] = new.of(value)
    return found


@dataclass
class _Levels:
    scale: Tensor
    zero_point: Tensor | None
    storage: Attribute
    axis: int = 0
    block: int = 0

    def type(self) -> UniformType | None:
        """None where our types cannot say it, and arithmetic must do."""
        scales = array_of(self.scale)
        zeros = np.zeros(()) if self.zero_point is None else array_of(self.zero_point)
        if scales is None or zeros is None or self.block or self.scale.element != f32:
            return None
        if self.storage not in (i8, UI8, i32):
            return None
        zeros = zeros.astype(np.int64).reshape(zeros.shape if zeros.size > 1 else ())
        with suppress(ValueError):
            return UniformType.of(
                scales if scales.size > 1 else scales.item(),
                zeros - 128 * (self.storage == UI8),
                axis=self.axis if scales.size > 1 else None,
                storage=i32 if self.storage == i32 else i8,
            )
        return None

    def beside(self, parameter: Tensor | None, x: Tensor) -> Tensor:
        if parameter is None:
            return x.like(0)
        parameter = parameter.convert(x.element)
        if self.block:
            return parameter.take(x.build.grid([x.dims[self.axis]])[0] // self.block, self.axis)
        is_single = parameter.shape in ((), (1,))
        return parameter.reshape(()) if is_single else parameter.along([self.axis], x)


def _quantized(node: Node, x: Tensor, levels: _Levels) -> Tensor:
    real = x.convert(levels.scale.element)
    steps = (real / levels.beside(levels.scale, real)).apply(tf.RintOp).widened()
    ends = np.iinfo(dtype_of(levels.storage))
    integers = (steps + levels.beside(levels.zero_point, steps)).clip(ends.min, ends.max)
    integers = integers.convert(levels.storage)
    if (type := levels.type()) and type.axis is None and array_of(integers) is None:
        node.scope.quantized[integers.value] = x.of(qdq.quantize(x.build, real.value, type))
    return integers


def _dequantized(node: Node, x: Tensor, levels: _Levels) -> Tensor:
    type, known, stored = levels.type(), node.scope.quantized.get(x.value), array_of(x)
    if type and known is not None and known.element == type:
        return x.of(qdq.dequantize(x.build, known.value))
    if type and stored is not None:
        require(
            type.axis is None or len(type.scales) == x.dims[type.axis], "needs a scale per index"
        )
        signed = (stored ^ 0x80).view(np.int8) if x.element == UI8 else stored
        return x.of(qdq.constant(x.build, signed, type))
    wide = x.convert(i32)
    real = (wide - levels.beside(levels.zero_point, wide)).convert(levels.scale.widened().element)
    real = (real * levels.beside(levels.scale, real)).convert(levels.scale.element)
    # Rounding changes nothing, and tells the next layer that its input has these levels.
    is_activation = type and type.axis is None and type.storage_type == i8
    return x.of(qdq.round_to(x.build, real.value, type)) if type and is_activation else real


def _levels(
    node: Node, x: Tensor, scale: Tensor, zero: Tensor | None, storage: Attribute
) -> _Levels:
    axis, block = node.get("axis", 1), node.get("block_size", 0)
    is_single = scale.shape in ((), (1,)) and not block
    return _Levels(scale, zero, storage, 0 if is_single else normal_axis(axis, len(x.dims)), block)


@RULES.of("QuantizeLinear")
def quantize(node: Node, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    code = node.get("output_dtype")
    storage = zero.element if zero is not None else element_type(code) if code else UI8
    return _quantized(node, x, _levels(node, x, scale, zero, storage))


@RULES.of("DequantizeLinear")
def dequantize(node: Node, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    real = _dequantized(node, x, _levels(node, x, scale, zero, x.element))
    return real.convert(element_type(code)) if (code := node.get("output_dtype")) else real


# The QLinear ops take each operand with its scale and its zero point, and then the result's.


def _given(inputs: Sequence[Any], count: int) -> list[Any]:
    return [*inputs, None][:count]


def _real(node: Node, operand: Sequence[Any], axis: int = 0) -> Tensor:
    x, scale, zero = _given(operand, 3)
    if x is None or scale is None:
        raise Declined("lacks an operand or its scale")
    levels = _Levels(scale.widened(), zero, x.element, axis % len(x.dims or [1]))
    return _dequantized(node, x, levels)


def _stored(node: Node, y: Tensor, result: Sequence[Any], like: Tensor) -> Tensor:
    scale, zero = _given(result, 2)
    require(scale is not None, "lacks the scale of its result")
    storage = (like if zero is None else zero).element
    return _quantized(node, y, _Levels(scale.widened(), zero, storage))


@RULES.of("QLinearConv")
def convolution(node: Node, *inputs: Any) -> Tensor:
    x, weights, [bias] = _real(node, inputs[:3]), _real(node, inputs[3:6]), _given(inputs[8:], 1)
    bias = None if bias is None else _real(node, (bias, inputs[1] * inputs[4]))
    return _stored(node, layers.convolution(node, x, weights, bias), inputs[6:8], inputs[0])


@RULES.of("QLinearMatMul")
def matrix_product(node: Node, *inputs: Any) -> Tensor:
    a, b = _real(node, inputs[:3], -2), _real(node, inputs[3:6], -1)
    return _stored(node, layers.matrix_product(node, a, b), inputs[6:], inputs[0])


# ONNX Runtime's quantizer writes these too.


@RULES.of("com.microsoft.QGemm")
def gemm(node: Node, *inputs: Any) -> Tensor:
    a, b = _real(node, inputs[:3]), _real(node, inputs[3:6], 0 if node.get("transB") else 1)
    bias, scale = (*inputs[6:], None, None)[:2]
    if bias is not None:
        bias = _real(node, (bias, inputs[1] * inputs[4] * node.get("alpha", 1.0)), -1)
    y = layers.gemm(node, a, b, bias)
    return y if scale is None else _stored(node, y, inputs[7:], inputs[0])


@RULES.of("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def arithmetic(node: Node, *inputs: Any) -> Tensor:
    a, b = _real(node, inputs[:3]), _real(node, inputs[3:6])
    y = a + b if node.kind == "QLinearAdd" else a * b
    return _stored(node, y, inputs[6:], inputs[0])


@RULES.of("com.microsoft.QLinearConcat")
def join(node: Node, scale: Tensor, zero: Tensor, *inputs: Any) -> Tensor:
    parts = [_real(node, inputs[at : at + 3]) for at in range(0, len(inputs), 3)]
    return _stored(node, concatenate(parts, node.axis(parts[0])), (scale, zero), inputs[0])


_ON_ONE_INPUT: dict[str, Callable[[Node, Tensor], Tensor]] = {
    "QLinearAveragePool": layers.average_pool,
    "QLinearGlobalAveragePool": layers.global_pool,
    "QLinearLeakyRelu": lambda node, x: x.apply(tf.LeakyReluOp, alpha=node.get("alpha", 0.01)),
    "QLinearSigmoid": lambda node, x: x.apply(tf.SigmoidOp),
    "QLinearSoftmax": lambda node, x: softmax_of(x, node.axis(x, -1), node.get("opset", 13)),
}


@RULES.of(*(f"com.microsoft.{kind}" for kind in _ON_ONE_INPUT))
def on_one_input(node: Node, *inputs: Any) -> Tensor:
    if node.get("channels_last"):
        raise Declined("it has its channels last")
    y = _ON_ONE_INPUT[node.kind](node, _real(node, inputs[:3]))
    return _stored(node, y, inputs[3:], inputs[0])
