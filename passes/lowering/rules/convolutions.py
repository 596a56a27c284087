"""Convolutions and their gradients."""

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.passes.lowering.convolution import lower_convolution
from conv_opt.passes.lowering.rules import lowers
from conv_opt.tensors import element_of, with_shape


@lowers(tf.ConvolutionOp)
def convolution(build: HloBuilder, op: tf.ConvolutionOp) -> SSAValue:
    output = lower_convolution(op, "stablehlo", build)
    if isinstance(op, tf.BackpropFilterOp):
        return output
    sizes = enumerate(build.dims(op.operands[op.MAIN]))
    return build.declare(output, [n if axis == op.layout.batch else None for axis, n in sizes])


@lowers(tf.XlaConvV2Op)
def xla_convolution(build: HloBuilder, op: tf.XlaConvV2Op) -> SSAValue:
    if (conv := op.general) is None:
        raise Declined("needs constants as its strides, padding, dilations and group count")
    operands = [op.lhs, op.rhs]
    if element_of(op.lhs) != element_of(op.rhs):
        operands = [build.convert(value, element_of(op.result)) for value in operands]
    return build(
        hlo.ConvolutionOp,
        *operands,
        type=with_shape(op.result, op.infer_shape()),
        dimension_numbers=conv.numbers,
        window_strides=conv.strides,
        padding=conv.pads,
        lhs_dilation=conv.lhs_dilation,
        rhs_dilation=conv.rhs_dilation,
        feature_group_count=conv.feature_groups,
        batch_group_count=conv.batch_groups,
        precision_config=(*op.precisions, "DEFAULT", "DEFAULT")[:2],
    )
