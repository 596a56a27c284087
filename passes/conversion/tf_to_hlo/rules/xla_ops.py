"""The tf ops that are HLO's own, with operands where HLO has attributes."""

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.tensors import element_of, with_shape
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers


@lowers(tf.XlaConvV2Op)
def _xla_conv(build: HloBuilder, op: tf.XlaConvV2Op) -> SSAValue:
    """XlaConvV2(x: i8, w: i8, ...) : i32  =>  convolution(x: i8, w: i8) : i32"""
    if (conv := op.general) is None:
        raise Declined("needs constants as its strides, padding, dilations and group count")
    return build(
        hlo.ConvolutionOp,
        *_factors(build, op),
        type=with_shape(op.result, op.infer_shape()),
        dimension_numbers=conv.numbers,
        window_strides=conv.strides,
        padding=conv.pads,
        lhs_dilation=conv.lhs_dilation,
        rhs_dilation=conv.rhs_dilation,
        feature_group_count=conv.feature_groups,
        batch_group_count=conv.batch_groups,
        precision_config=op.precisions,
    )


@lowers(tf.XlaDotV2Op)
def _xla_dot(build: HloBuilder, op: tf.XlaDotV2Op) -> SSAValue:
    return build(
        hlo.DotGeneralOp,
        *_factors(build, op),
        type=with_shape(op.result, op.infer_shape()),
        dot_dimension_numbers=op.numbers,
        precision_config=op.precisions,
    )


def _factors(build: HloBuilder, op: tf.XlaProductOp) -> list[SSAValue]:
    lhs, rhs = op.operands[:2]
    if element_of(lhs) == element_of(rhs):
        return [lhs, rhs]
    return [build.convert(value, element_of(op.result)) for value in (lhs, rhs)]
