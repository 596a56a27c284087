"""Ops on the bits of elements."""

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Attribute

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import Formula
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.tensors import with_element
from conv_opt.rewrite.rules import Rules

RULES = Rules[Formula]()


@RULES.of(tf.ShiftOp)
def shift(op: tf.ShiftOp, x: Tensor, amount: Tensor) -> Tensor:
    right = hlo.ShiftRightArithmeticOp if x.scalar.kind == "int" else hlo.ShiftRightLogicalOp
    return x.apply(hlo.ShiftLeftOp if op.LEFT else right, amount.clip(0, x.scalar.bits - 1))


def viewed(x: Tensor, element: Attribute) -> Tensor:
    if x.element == element:
        return x
    return x.apply(hlo.BitcastConvertOp, type=with_element(x.value, element))


@RULES.of(tf.BitcastOp)
def bitcast(op: tf.BitcastOp, x: Tensor) -> Tensor:
    """Elements are split and joined by shifts, which every back end has: the lowest bits first."""
    result = x.of(op.result)
    if "complex" in (x.scalar.kind, result.scalar.kind) and x.element != result.element:
        raise Declined("reads or writes the bits of complex numbers")
    source, target = x.scalar.bits, result.scalar.bits
    if source > target:
        whole = viewed(x, IntegerType(source)).broadcast((*x.dims, source // target), x.axes)
        amounts = whole.iota(whole.axes[-1], whole.element) * target
        x = whole.apply(hlo.ShiftRightLogicalOp, amounts).convert(IntegerType(target))
    elif source < target:
        wide, last = IntegerType(target), x.axes[-1]
        parts = viewed(x, IntegerType(source)).convert(wide) & ((1 << source) - 1)
        x = parts.apply(hlo.ShiftLeftOp, x.iota(last, wide) * source).reduce(tf.AnyOp, [last])
    return viewed(x, result.element)
