"""-tfl-prepare-tf"""

from dataclasses import dataclass

from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.dialects.func import FuncOp

from conv_opt.dialects import tf
from conv_opt.options import option, unsupported
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.fusion.batch_norm import DecomposeBatchNorm
from conv_opt.passes.fusion.dilated import MergeDilation
from conv_opt.passes.general.cleanup import clean_up
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.passes.targets.tflite.convolutions import LowerForwardConvolution
from conv_opt.passes.tensorflow.tflite.constants import tidy_constants
from conv_opt.rewrite.pattern import apply_patterns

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
        apply_patterns(function, MergeDilation())
        apply_patterns(function, DecomposeBatchNorm())
        elements = (f32, f16, bf16) if self.allow_bf16_and_f16_type_legalization else (f32,)
        apply_patterns(function, FoldConstants(), LowerForwardConvolution(elements))
        tidy_constants(function)
