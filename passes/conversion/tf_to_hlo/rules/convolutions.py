"""Convolutions and their gradients."""

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.passes.conversion.tf_to_hlo.convolution import lower_convolution
from conv_opt.passes.conversion.tf_to_hlo.rules import lowers


@lowers(tf.ConvolutionOp)
def convolution(build: HloBuilder, op: tf.ConvolutionOp) -> SSAValue:
    output = lower_convolution(op, "stablehlo", build)
    if isinstance(op, tf.BackpropFilterOp):
        return output
    sizes = enumerate(build.dims(op.operands[op.MAIN]))
    return build.declare(output, [n if axis == op.layout.batch else None for axis, n in sizes])
