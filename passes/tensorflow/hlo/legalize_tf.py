"""-xla-legalize-tf"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from conv_opt.dialects import tf
from conv_opt.dialects.hlo import mhlo
from conv_opt.ir.dense import type_of_constant
from conv_opt.ir.tensors import scalar_in
from conv_opt.options import option, unsupported
from conv_opt.passes.backprop.hlo_convolution import lower_convolution
from conv_opt.passes.base import FunctionPass
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_NO_KERNELS = "TensorFlow's tf2xla kernels are never used"


@dataclass(frozen=True)
class XlaLegalizeTF(FunctionPass):
    """Lower constants, convolutions and their gradients to mhlo. Other ops stay as they are."""

    name = "xla-legalize-tf"

    legalize_chlo: bool = option(True, "Either way, no chlo op is made")
    use_tf2xla_fallback: bool = unsupported(False, _NO_KERNELS)
    prefer_tf2xla: bool = unsupported(False, _NO_KERNELS)
    device_type: str = option("INVALID_DEVICE_TYPE", "Matters only to the tf2xla kernels")

    def apply_to_function(self, function: FuncOp) -> None:
        apply_patterns(function, LowerToMhlo())


class LowerToMhlo(Pattern):
    """Conv2D(x, w)    =>    mhlo.convolution(x, w)"""

    ROOT = (tf.ConvolutionOp, tf.ConstOp)

    def rewrite(self, op: tf.ConvolutionOp | tf.ConstOp, build: Builder) -> None:
        # As in TensorFlow, nothing is folded, and sizes that are no longer used stay.
        if isinstance(op, tf.ConvolutionOp):
            replace(op, [build.as_type(lower_convolution(op, "mhlo"), op.result.type)])
        elif _fits_mhlo(op):
            replace(op, [build(mhlo.ConstantOp, value=op.value)])


def _fits_mhlo(op: tf.ConstOp) -> bool:
    return scalar_in(op.result) is not None and type_of_constant(op.value) == op.result.type
