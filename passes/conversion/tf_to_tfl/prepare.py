"""-tfl-prepare-tf"""

from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import declining
from conv_opt.dialects import tf
from conv_opt.options import option, unsupported
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.conversion.tf_to_tfl.convolutions import lower_forward
from conv_opt.passes.conversion.tf_to_tfl.sweep import Rule, apply_rules
from conv_opt.passes.fusion.batch_norm import decompose_batch_norm
from conv_opt.passes.fusion.cleanup import clean_up
from conv_opt.passes.fusion.dilated import identify_dilated_convs
from conv_opt.rewrite.builder import ops_of

_COPIES = (tf.IdentityOp, tf.IdentityNOp, tf.SnapshotOp, tf.StopGradientOp, tf.PreventGradientOp)


@dataclass(frozen=True)
class PrepareTF(FunctionPass):
    """Lower Conv2D and depthwise convolutions to tfl, and expand batch norms for -tfl-optimize."""

    name = "tfl-prepare-tf"

    allow_bf16_and_f16_type_legalization: bool = option(False, "lower 16-bit convolutions too")
    unfold_batchmatmul: bool = unsupported(False, "BatchMatMul stays as it is")
    use_fake_quant_num_bits: bool = unsupported(False, "FakeQuant ops stay as they are")

    def apply_to_function(self, function: FuncOp) -> None:
        clean_up(function, _COPIES)
        identify_dilated_convs(function)
        for op in ops_of(function):
            if isinstance(op, tf.BatchNormOp):
                with declining(op):
                    decompose_batch_norm(op)
        elements = (f32, f16, bf16) if self.allow_bf16_and_f16_type_legalization else (f32,)
        rules: dict[type[Operation], Rule] = dict.fromkeys(
            (tf.Conv2DOp, tf.DepthwiseConv2dNativeOp), partial(lower_forward, elements=elements)
        )
        apply_rules(function, rules)
