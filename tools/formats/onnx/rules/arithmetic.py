"""Element-wise ops, activations and reductions."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from math import inf
from typing import Any

from xdsl.dialects.builtin import ComplexType, f32, f64, i1, i32, i64

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Results
from conv_opt.dialects.formulas.sizes import product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.layout import inverse
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import normal_axis
from conv_opt.ir.tensors import tensor_type
from conv_opt.lazy import np
from conv_opt.rewrite.rules import Rules
from conv_opt.tools.formats.onnx.node import Node, Rule, array_of, as_last
from conv_opt.tools.formats.onnx.tensors import element_type

RULES = Rules[Rule]()

_SAME_NAME = (
    "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "BitwiseAnd", "BitwiseOr", "BitwiseXor",
    "Ceil", "Cos", "Cosh", "Equal", "Erf", "Exp", "Floor", "Greater", "Less", "Log", "Mul", "Neg",
    "Reciprocal", "Relu", "Sigmoid", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Sub", "Tan",
    "Tanh",
)  # fmt: skip

_OPS: dict[str, type[TensorOp]] = {
    **{kind: getattr(tf, f"{kind}Op") for kind in _SAME_NAME},
    "Add": tf.AddV2Op,
    "And": tf.LogicalAndOp,
    "BitwiseNot": tf.InvertOp,
    "GreaterOrEqual": tf.GreaterEqualOp,
    "IsNaN": tf.IsNanOp,
    "LessOrEqual": tf.LessEqualOp,
    "Max": tf.MaximumOp,
    "Min": tf.MinimumOp,
    "Not": tf.LogicalNotOp,
    "Or": tf.LogicalOrOp,
    "Round": tf.RoundOp,
    "Sum": tf.AddV2Op,
    "Xor": tf.NotEqualOp,
}


@RULES.of(*_OPS)
def one_op(node: Node, x: Tensor, *others: Tensor) -> Tensor:
    op_class = _OPS[node.kind]
    if issubclass(op_class, tf.UnaryOp):
        return x.apply(op_class)
    return reduce(lambda a, b: a.apply(op_class, b), others, x)


@RULES.of("Mean")
def mean(node: Node, *terms: Tensor) -> Tensor:
    return reduce(Tensor.__add__, terms) / len(terms)


@RULES.of("Div")
def divide(node: Node, x: Tensor, y: Tensor) -> Tensor:
    return x / y


@RULES.of("Abs", "Sign")
def magnitude_or_sign(node: Node, x: Tensor) -> Tensor:
    if x.scalar.kind == "uint":
        return x if node.kind == "Abs" else x.minimum(1)
    return abs(x) if node.kind == "Abs" else x.sign()


@RULES.of("Mod")
def modulo(node: Node, x: Tensor, y: Tensor) -> Tensor:
    if not node.get("fmod") or x.scalar.kind == "uint":
        return x % y
    wide = x.as_index() if x.scalar.is_integer else x
    return wide.apply(tf.ModOp, y.convert(wide.element)).convert(x.element)


@RULES.of("Pow")
def power(node: Node, x: Tensor, y: Tensor) -> Tensor:
    if (exponent := array_of(y)) is not None and exponent.shape == () and exponent == 2:
        return x * x
    wide = x.convert(f64) if x.scalar.is_integer and not y.scalar.is_integer else x
    return (wide ** y.convert(wide.element)).convert(x.element)


@RULES.of("IsInf")
def is_infinite(node: Node, x: Tensor) -> Tensor:
    ends = [
        end for end, key in ((inf, "detect_positive"), (-inf, "detect_negative")) if node.get(key)
    ]
    return reduce(Tensor.__or__, map(x.equal, ends), x.of(x.build.fill(False, i1, x.dims)))


@RULES.of("Where")
def select(node: Node, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return x.where(condition, y)


@RULES.of("Cast", "CastLike")
def convert(node: Node, x: Tensor, like: Tensor | None = None) -> Tensor:
    return x.convert(element_type(node.get("to")) if like is None else like.element)


@RULES.of("Clip")
def clip(node: Node, x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    """Where the bounds cross, the upper one wins."""
    if node.opset < 11:
        largest = float(np.finfo(np.float32).max)
        low, high = (
            None if abs(n) >= largest else x.like(n) for n in map(node.get, ("min", "max"))
        )
    low, high = (None if bound is None else bound.reshape(()) for bound in (low, high))
    if x.scalar.kind == "float" and array_of(low) == 0:
        if array_of(high) == 6:
            return x.apply(tf.Relu6Op)
        x, low = x.apply(tf.ReluOp), None
    x = x if low is None else x.maximum(low)
    return x if high is None else x.minimum(high)


# Activations, in the forms that the passes know


def hard_sigmoid(x: Tensor, alpha: float, beta: float) -> Tensor:
    if (np.float32(alpha), beta) == (np.float32(1 / 6), 0.5):
        return (x + 3).apply(tf.Relu6Op) * (1 / 6)
    return (x * alpha + beta).clip(0, 1)


def _elu(x: Tensor, alpha: float) -> Tensor:
    return x.apply(tf.EluOp) if alpha == 1 else x.where(x > 0, x.apply(tf.EluOp) * alpha)


def _gelu(node: Node, x: Tensor) -> Tensor:
    if node.choice("approximate", {"none": False, "tanh": True}):
        curve = ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).apply(tf.TanhOp)
    else:
        curve = (x * math.sqrt(0.5)).apply(tf.ErfOp)
    return x * 0.5 * (curve + 1)


_ACTIVATIONS: dict[str, Callable[[Node, Tensor], Tensor]] = {
    "Celu": lambda node, x: x.where(
        x > 0, (x / node.get("alpha")).apply(tf.Expm1Op) * node.get("alpha")
    ),
    "Elu": lambda node, x: _elu(x, node.get("alpha")),
    "Gelu": _gelu,
    "HardSigmoid": lambda node, x: hard_sigmoid(x, node.get("alpha"), node.get("beta")),
    "HardSwish": lambda node, x: x * hard_sigmoid(x, 1 / 6, 0.5),
    "LeakyRelu": lambda node, x: x.apply(tf.LeakyReluOp, alpha=node.get("alpha")),
    "Mish": lambda node, x: x * x.apply(tf.SoftplusOp).apply(tf.TanhOp),
    "Selu": lambda node, x: _elu(x, node.get("alpha")) * node.get("gamma"),
    "Swish": lambda node, x: x * (x * node.get("alpha")).apply(tf.SigmoidOp),
    "ThresholdedRelu": lambda node, x: x.where(x > node.get("alpha"), 0),
}
RULES.add(_ACTIVATIONS)


@RULES.of("PRelu")
def prelu(node: Node, x: Tensor, slope: Tensor) -> Tensor:
    return x.where(x >= 0, x * slope)


@RULES.of("Softmax", "LogSoftmax")
def softmax(node: Node, x: Tensor) -> Tensor:
    op_class = tf.SoftmaxOp if node.kind == "Softmax" else tf.LogSoftmaxOp
    return softmax_of(x, node.axis(x), node.opset, op_class)


def softmax_of(x: Tensor, axis: int, opset: int, op_class: type[TensorOp] = tf.SoftmaxOp) -> Tensor:
    """Before opset 13, all the axes from the given one on count as one."""
    if opset >= 13 or axis == x.axes[-1]:
        return as_last(x, axis, lambda rows: rows.apply(op_class))
    return x.reshape((*x.dims[:axis], product(x.dims[axis:]))).apply(op_class).reshape(x.dims)


# Reductions


def _log_sum_exp(x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    largest = x.max(axes, keep=True)
    shift = largest.where(largest.apply(tf.IsFiniteOp), 0)
    total = (x - shift).exp().sum(axes, keep=True).log() + shift
    return total if keep else total.squeeze(axes)


_REDUCTIONS: dict[str, Callable[[Tensor, Sequence[int], bool], Tensor]] = {
    "ReduceL1": lambda x, axes, keep: abs(x).sum(axes, keep),
    "ReduceL2": lambda x, axes, keep: (x * x).sum(axes, keep).sqrt(),
    "ReduceLogSum": lambda x, axes, keep: x.sum(axes, keep).log(),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": lambda x, axes, keep: x.reduce(
        tf.AnyOp if x.element == i1 else tf.MaxOp, axes, keep
    ),
    "ReduceMean": Tensor.mean,
    "ReduceMin": lambda x, axes, keep: x.reduce(
        tf.AllOp if x.element == i1 else tf.MinOp, axes, keep
    ),
    "ReduceProd": lambda x, axes, keep: x.reduce(tf.ProdOp, axes, keep),
    "ReduceSum": Tensor.sum,
    "ReduceSumSquare": lambda x, axes, keep: (x * x).sum(axes, keep),
}


@RULES.of(*_REDUCTIONS)
def reduction(node: Node, x: Tensor, given: Tensor | None = None) -> Tensor:
    axes = node.ints("axes", given) or (() if node.get("noop_with_empty_axes") else x.axes)
    node.ignore("noop_with_empty_axes")
    axes = sorted({normal_axis(axis, len(x.dims)) for axis in axes})
    return _REDUCTIONS[node.kind](x.widened(), axes, bool(node.get("keepdims"))).convert(x.element)


@RULES.of("ArgMax", "ArgMin")
def arg_reduction(node: Node, x: Tensor) -> Tensor:
    axis, last = node.axis(x), node.get("select_last_index")
    type = tensor_type([x.shape[a] for a in x.axes_except([axis])] if x.shape else (), i64)
    op_class = tf.ArgMaxOp if node.kind == "ArgMax" else tf.ArgMinOp
    index = (x.reverse([axis]) if last else x).apply(op_class, axis, type=type)
    index = index.like(x.dims[axis] - 1) - index if last else index
    return index.apply(tf.ExpandDimsOp, axis) if node.get("keepdims") else index


@RULES.of("CumSum")
def cumulative_sum(node: Node, x: Tensor, axis: Tensor) -> Tensor:
    settings = {key: bool(node.get(key)) for key in ("exclusive", "reverse")}
    return x.apply(tf.CumsumOp, axis.axis_of(x), **settings)


@RULES.of("TopK")
def top_k(node: Node, x: Tensor, k: Tensor | None = None) -> Results:
    """The results are always sorted. Of equal elements the first comes first, as in tf."""
    axis, count = node.axis(x), node.get("k") if k is None else k.entries()[0]
    order, flips = [*x.axes_except([axis]), axis], not node.get("largest", 1)
    node.ignore("sorted")

    def flipped(values: Tensor) -> Tensor:
        return values if not flips else ~values if x.scalar.is_integer else -values

    rows = flipped(x).transpose(order)
    shape = static_part((*rows.dims[:-1], count))
    types = [tensor_type(shape, element) for element in (x.element, i32)]
    values, indices = x.build.results_of(tf.TopKV2Op, rows, count, type=types)
    return [each.transpose(inverse(order)) for each in (flipped(values), indices.convert(i64))]


@RULES.of("BitShift")
def shift(node: Node, x: Tensor, amount: Tensor) -> Tensor:
    """tf's ops clamp an amount beyond the width, which here shifts every bit out."""
    op_class = node.choice("direction", {"LEFT": tf.LeftShiftOp, "RIGHT": tf.RightShiftOp})
    return x.apply(op_class, amount).where(amount < x.scalar.bits, 0)


@RULES.of("DFT")
def spectrum(node: Node, x: Tensor, *settings: Tensor | None) -> Tensor:
    *others, length, parts = x.dims
    is_plain = node.opset >= 20 and all(each is None for each in settings) and node.get("onesided")
    if not (is_plain and parts == 1 and isinstance(length, int) and x.element == f32):
        raise Declined("it needs real f32 signals of a static length, and only `onesided` set")
    shape = static_part((*others, length // 2 + 1))
    z = x.squeeze([x.axes[-1]]).apply(
        tf.RFFTOp, [length], type=tensor_type(shape, ComplexType(f32))
    )
    halves = (z.apply(kind, type=tensor_type(shape, f32)) for kind in (tf.RealOp, tf.ImagOp))
    return x.build.apply(tf.PackOp, *halves, axis=len(shape))
