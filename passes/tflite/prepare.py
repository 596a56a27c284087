"""-tfl-prepare-tf"""

from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.tflite.convolutions import lower_forward
from conv_opt.passes.tflite.sweep import Rule, apply_rules


@dataclass(frozen=True)
class PrepareTF(FunctionPass):
    """Lower Conv2D and depthwise convolutions to tfl, and expand batch norms for -tfl-optimize."""

    name = "tfl-prepare-tf"

    allow_bf16_and_f16_type_legalization: bool = option(False, "lower 16-bit convolutions too")

    def apply_to_function(self, function: FuncOp) -> None:
        elements = (f32, f16, bf16) if self.allow_bf16_and_f16_type_legalization else (f32,)
        rules: dict[type[Operation], Rule] = dict.fromkeys(
            (tf.Conv2DOp, tf.DepthwiseConv2dNativeOp), partial(lower_forward, elements=elements)
        )
        apply_rules(function, rules)
