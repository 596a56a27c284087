"""Conditions."""

from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.tensors import element_of
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers


@lowers(tf.ToBoolOp)
def to_bool(build: HloBuilder, op: tf.ToBoolOp) -> SSAValue:
    dims = build.dims(op.input)
    x = build.count(dims, i64) if dims else op.input
    return build(hlo.CompareOp, x, build.scalar(0, element_of(x)), comparison_direction="NE")
