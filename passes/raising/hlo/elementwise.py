"""Element-wise ops, whose broadcasts become implicit."""

from collections.abc import Callable
from functools import partial
from typing import Any

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, number_in, source_of
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.layers import LayerInterface
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, is_float, ranked_shape, scalar_in, shape_of
from conv_opt.passes.raising.hlo.rules import (
    Rule,
    broadcast_to,
    compact,
    kind_of,
    origin_of,
    reshaped,
)
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()
IDIOMS = Rules[Rule]()

_COUNTERPARTS: dict[str, type[TensorOp]] = {
    "abs": tf.AbsOp,
    "acos": tf.AcosOp,
    "acosh": tf.AcoshOp,
    "add": tf.AddV2Op,
    "and": tf.BitwiseAndOp,
    "asin": tf.AsinOp,
    "asinh": tf.AsinhOp,
    "atan": tf.AtanOp,
    "atan2": tf.Atan2Op,
    "atanh": tf.AtanhOp,
    "ceil": tf.CeilOp,
    "cosh": tf.CoshOp,
    "cosine": tf.CosOp,
    "erf": tf.ErfOp,
    "erfc": tf.ErfcOp,
    "exponential": tf.ExpOp,
    "exponential_minus_one": tf.Expm1Op,
    "floor": tf.FloorOp,
    "is_finite": tf.IsFiniteOp,
    "is_inf": tf.IsInfOp,
    "log": tf.LogOp,
    "log_plus_one": tf.Log1pOp,
    "logistic": tf.SigmoidOp,
    "maximum": tf.MaximumOp,
    "minimum": tf.MinimumOp,
    "multiply": tf.MulOp,
    "negate": tf.NegOp,
    "not": tf.InvertOp,
    "or": tf.BitwiseOrOp,
    "power": tf.PowOp,
    "remainder": tf.TruncateModOp,
    "round_nearest_even": tf.RoundOp,
    "rsqrt": tf.RsqrtOp,
    "select": tf.SelectV2Op,
    "sign": tf.SignOp,
    "sine": tf.SinOp,
    "sinh": tf.SinhOp,
    "sqrt": tf.SqrtOp,
    "square": tf.SquareOp,
    "subtract": tf.SubOp,
    "tan": tf.TanOp,
    "tanh": tf.TanhOp,
    "xor": tf.BitwiseXorOp,
}
_ON_BOOLEANS: dict[str, type[TensorOp]] = {
    **dict.fromkeys(("add", "maximum", "or"), tf.LogicalOrOp),
    **dict.fromkeys(("and", "minimum", "multiply"), tf.LogicalAndOp),
    "not": tf.LogicalNotOp,
    "xor": tf.NotEqualOp,
}
_COMPARISONS: dict[str, type[TensorOp]] = {
    "EQ": tf.EqualOp,
    "NE": tf.NotEqualOp,
    "GE": tf.GreaterEqualOp,
    "GT": tf.GreaterOp,
    "LE": tf.LessEqualOp,
    "LT": tf.LessOp,
}


def _implicitly(op: Operation, build: FormulaBuilder, compute: Callable[..., SSAValue]) -> SSAValue:
    """add(x, broadcast(b))    =>    AddV2(x, b)"""
    shape = ranked_shape(op.results[0])
    operands = [compact(build, value) for value in op.operands]
    full_rank = [index for index, x in enumerate(op.operands) if len(ranked_shape(x)) == len(shape)]
    if any(operands[index] is op.operands[index] for index in full_rank):
        return compute(*operands)
    if shapes.is_static(shape):
        return broadcast_to(build, compute(*operands), shape)
    # Only the broadcast itself knows the sizes.
    operands[full_rank[0]] = op.operands[full_rank[0]]
    return compute(*operands)


def combine(build: FormulaBuilder, kind: str, *operands: SSAValue) -> SSAValue:
    table = (
        _ON_BOOLEANS if element_of(operands[-1]) == i1 and kind in _ON_BOOLEANS else _COUNTERPARTS
    )
    return build(table[kind], *operands)


@RULES.of(*_COUNTERPARTS)
def _counterpart(op: Operation, build: FormulaBuilder) -> SSAValue:
    scalar = scalar_in(op.operands[-1])
    if scalar is None or scalar.kind == "complex":
        raise Declined("has complex or quantized elements")
    if kind_of(op) == "power" and scalar.is_integer:
        raise Declined("raises integers to a power, which tf.Pow refuses if that is negative")
    return _implicitly(op, build, lambda *operands: combine(build, kind_of(op), *operands))


@RULES.of("divide")
def _divide(op: Operation, build: FormulaBuilder) -> SSAValue:
    op_class = tf.RealDivOp if is_float(op.results[0]) else tf.DivOp
    return _implicitly(op, build, partial(build, op_class))


@RULES.of("compare")
def _compare(op: Any, build: FormulaBuilder) -> SSAValue:
    if op.compare_type == "TOTALORDER":
        raise Declined("compares in the total order of floats")
    return _implicitly(op, build, partial(build, _COMPARISONS[op.comparison_direction]))


@RULES.of("clamp")
def _clamp(op: Operation, build: FormulaBuilder) -> SSAValue:
    def compute(low: SSAValue, x: SSAValue, high: SSAValue) -> SSAValue:
        return build(tf.MinimumOp, build(tf.MaximumOp, x, low), high)

    return _implicitly(op, build, compute)


@RULES.of("convert")
def _convert(op: Operation, build: FormulaBuilder) -> SSAValue:
    return _implicitly(op, build, partial(build.convert, element=element_of(op.results[0])))


@RULES.of("round_nearest_afz")
def _round_away(op: Operation, build: FormulaBuilder) -> SSAValue:
    """Adding a half first would round 0.49999997 up."""
    size = abs(x := build.tensor(op.operands[0]))
    floor = size.floor()
    return ((floor + (size - floor >= 0.5).convert(x.element)) * x.sign()).value


@IDIOMS.of("maximum")
def _relu(op: Operation, build: FormulaBuilder) -> SSAValue | None:
    for x, other in (op.operands, op.operands[::-1]):
        if is_float(x) and number_in(other) == 0 and source_of(x).value is x:
            return build(tf.ReluOp, x)
    return None


@IDIOMS.of("add")
def _bias_add(op: Operation, build: FormulaBuilder) -> SSAValue | None:
    """add(convolution(x, w), broadcast(b))    =>    BiasAdd(convolution(x, w), b)"""
    for x, other in (op.operands, op.operands[::-1]):
        shape, layer = ranked_shape(x), x.owner
        if isinstance(layer, RearrangeInterface) and source_of(x).value is x:
            layer = layer.operands[0].owner
        if not isinstance(layer, LayerInterface) or len(shape) < 2 or not is_float(x):
            continue
        for axis in (len(shape) - 1, 1):
            if (channels := shape[axis]) and (bias := _vector_along(build, other, axis, channels)):
                last = axis == len(shape) - 1
                return build.factory.add_bias(build, x, bias, -1 if last else 1, op.results[0].type)
    return None


def _vector_along(
    build: FormulaBuilder, value: SSAValue, axis: int, length: int
) -> SSAValue | None:
    if (elements := compact_constant(value)) is not None:
        fits = shapes.count(shapes.replaced(elements.shape, axis)) == 1
        return build.constant(elements.reshaped((length,))) if fits else None
    source, axes = origin_of(value)
    if source is value or set(axes.values()) - {axis}:
        return None
    return reshaped(build, source, (length,)) if shapes.count(shape_of(source)) == length else None


class CapRelu(Pattern):
    """Minimum(Relu(x), 6)    =>    Relu6(x), also where x has other users"""

    ROOT = tf.MinimumOp

    def rewrite(self, op: Operation, build: Builder) -> SSAValue | None:
        for x, other in (op.operands, op.operands[::-1]):
            fits = is_float(x) and x.type == op.results[0].type and number_in(other) == 6
            if fits and isinstance(x.owner, tf.ReluOp) and not shape_of(other):
                return build(tf.Relu6Op, x.owner.x)
        return None
