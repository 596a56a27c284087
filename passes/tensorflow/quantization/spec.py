"""What TensorFlow's quantizer knows of an op. Of a call, that is just its function's name."""

import re
from typing import Literal, NamedTuple

from xdsl.ir import Operation

from conv_opt.dialects import tf
from conv_opt.passes.lifting.outlining import QUANT_TRAIT

Method = Literal["ptq", "drq", "weight_only"]
METHOD_HELP = "Quantize activations by recorded ranges, at run time, or not at all"
OPSET_HELP = "The ops that the quantized functions are written in"
PER_CHANNEL_HELP = "Give the weights of convolutions a scale for each output channel"

SAME_SCALE = (
    *(tf.AvgPoolOp, tf.MaxPoolOp, tf.ConcatenationOp, tf.PadV2Op, tf.SelectOp, tf.SelectV2Op),
    *(tf.ExpandDimsOp, tf.IdentityOp, tf.ReshapeOp, tf.SqueezeOp, tf.TransposeOp),
    *(tf.RankOp, tf.ShapeOp, tf.ShapeNOp, tf.SizeOp),
)
"""These work on stored integers, if all their floats have one quantized type."""

_NAME = re.compile(
    r"composite_((?:depthwise_)?conv2d|conv3d|(?:batch_)?matmul|einsum|gather)(_with_\w+)?_fn"
)
_CHANNEL_AXES = {"conv2d": 3, "depthwise_conv2d": 3, "conv3d": 4}


class Spec(NamedTuple):
    kind: str
    weights: int
    """Which operand they are."""
    bias: int | None

    @property
    def channel_axis(self) -> int | None:
        """Of the weights, if they may have a scale per channel."""
        return _CHANNEL_AXES.get(self.kind)


def is_quantizable(op: Operation) -> bool:
    """Whether it is a call that lifting has marked."""
    trait = getattr(op.attributes.get(QUANT_TRAIT), "data", None)
    return isinstance(op, tf.PartitionedCallOp) and trait == "fully_quantizable"


def spec_of(op: Operation) -> Spec | None:
    if not isinstance(op, tf.PartitionedCallOp) or not is_quantizable(op):
        return None
    if not (name := _NAME.match(op.f)) or len(op.operands) < 2:
        return None
    has_bias = "_bias" in (name[2] or "") and len(op.operands) > 2
    return Spec(name[1], 0 if name[1] == "gather" else 1, 2 if has_bias else None)
