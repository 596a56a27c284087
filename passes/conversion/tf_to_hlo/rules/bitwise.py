"""Ops on the bits of elements."""

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Attribute, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.tensors import with_element
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of


@lowers(tf.ShiftOp)
def shift(build: HloBuilder, op: tf.ShiftOp) -> SSAValue:
    x, amount = terms_of(build, op.operands)
    right = hlo.ShiftRightArithmeticOp if x.scalar.kind == "int" else hlo.ShiftRightLogicalOp
    amount = amount.maximum(0).minimum(x.scalar.bits - 1)
    return x.apply(hlo.ShiftLeftOp if op.LEFT else right, amount).value


def _viewed(x: Term, element: Attribute) -> Term:
    if x.element == element:
        return x
    return x.apply(hlo.BitcastConvertOp, type=with_element(x.value, element))


@lowers(tf.BitcastOp)
def bitcast(build: HloBuilder, op: tf.BitcastOp) -> SSAValue:
    """Elements are split and joined by shifts, which every back end has: the lowest bits first."""
    x, result = terms_of(build, [op.input, op.result])
    if "complex" in (x.scalar.kind, result.scalar.kind) and x.element != result.element:
        raise Declined("reads or writes the bits of complex numbers")
    source, target = x.scalar.bits, result.scalar.bits
    if source > target:
        dims, last = (*x.dims, source // target), len(x.dims)
        amounts = x.of(build.iota(IntegerType(source), dims, last)) * target
        whole = _viewed(x, IntegerType(source)).along(range(last), amounts)
        x = whole.apply(hlo.ShiftRightLogicalOp, amounts).convert(IntegerType(target))
    elif source < target:
        wide, last = IntegerType(target), len(x.dims) - 1
        parts = _viewed(x, IntegerType(source)).convert(wide) & ((1 << source) - 1)
        amounts = x.of(build.iota(wide, x.dims, last)) * source
        x = parts.apply(hlo.ShiftLeftOp, amounts).reduce(hlo.OrOp, [last])
    return _viewed(x, result.element).value
