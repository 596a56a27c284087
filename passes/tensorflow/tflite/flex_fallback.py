"""-quant-raise-flex-fallback"""

from dataclasses import dataclass
from typing import Literal

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.diagnostics import op_name
from conv_opt.dialects import tf
from conv_opt.ir.constants import constant_attr, constant_of
from conv_opt.ir.tensors import rank_of
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.folding import FoldConstants, hoist_constants
from conv_opt.passes.targets.tflite.flex import to_flex
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import attempt, erase_dead_ops
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_ALWAYS_KEPT = """Const Identity PartitionedCall StatefulPartitionedCall FakeQuantWithMinMaxArgs
    FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel BiasAdd Conv2D Conv2DBackpropInput
    DepthwiseConv2dNative FusedBatchNormV3 MatMul Relu Relu6"""
_KEPT = {
    "DEFAULT": _ALWAYS_KEPT.split(),
    "LEGACY_INTEGER": f"""{_ALWAYS_KEPT} Abs Add AddV2 ArgMax AvgPool Bucketize ConcatV2 GatherV2
        MaxPool Maximum Mean Minimum Mul Pad PadV2 Reshape Softmax Sub Transpose""".split(),
}
"""The ops that each of TensorFlow's quantizers takes."""

_NO_FALLBACK = "no_fallback"
_TAKE_BIAS = (
    tf.MatMulOp,
    tf.ForwardConvolutionOp,
    tf.Conv2DBackpropInputOp,
    tf.Conv3DBackpropInputV2Op,
)


@dataclass(frozen=True)
class RaiseFlexFallback(FunctionPass):
    """Turn the tf ops that TensorFlow's quantizer does not take into Flex ops."""

    name = "quant-raise-flex-fallback"

    mode: Literal["DEFAULT", "LEGACY_INTEGER"] = option(
        "DEFAULT", "LEGACY_INTEGER also keeps arithmetic, pooling and data movement"
    )

    def apply_to_function(self, function: FuncOp) -> None:
        erase_dead_ops(function)
        apply_patterns(function, FoldIdentity(), FoldConstants(), BoundToRight(), KeepFusable())
        hoist_constants(function)
        kept = {f"tf.{name}" for name in _KEPT[self.mode]}
        for op in ops_of(function):
            # As in TensorFlow, an op that is kept anyway keeps its mark too.
            falls_back = op_name(op).startswith("tf.") and op_name(op) not in kept
            if falls_back and op.attributes.pop(_NO_FALLBACK, None) is None:
                with attempt(op):
                    to_flex(op)


class FoldIdentity(Pattern):
    """Identity(Const)    =>    Const"""

    ROOT = tf.IdentityOp

    def rewrite(self, op: tf.IdentityOp, build: Builder) -> SSAValue | None:
        if not isinstance(source := op.x.owner, tf.ConstOp):
            return None
        takes_any = all(isinstance(use.operation, tf.PureTFOp) for use in op.result.uses)
        return build(tf.ConstOp, value=source.value, type=(op.x if takes_any else op.result).type)


class BoundToRight(Pattern):
    """Maximum(Const, x)    =>    Maximum(x, Const)"""

    ROOT = (tf.MaximumOp, tf.MinimumOp)

    def rewrite(self, op: tf.BinaryOp, build: Builder) -> None:
        if constant_attr(op.x) and not constant_attr(op.y):
            op.operands = [op.y, op.x]


class KeepFusable(Pattern):
    """Marks what a layer's kernel takes in: a bias, and a clamp between -1 and 1."""

    ROOT = (tf.AddV2Op, tf.SubOp, tf.MaximumOp, tf.MinimumOp)

    def rewrite(self, op: tf.BinaryOp, build: Builder) -> None:
        inner = op.x.owner
        if isinstance(op, tf.ArithmeticOp):
            if isinstance(inner, _TAKE_BIAS) and constant_attr(op.y) and rank_of(op.y) == 1:
                op.attributes[_NO_FALLBACK] = UnitAttr()
        elif isinstance(inner, tf.BinaryOp) and _bound(op) * _bound(inner) == -1:
            op.attributes[_NO_FALLBACK] = inner.attributes[_NO_FALLBACK] = UnitAttr()


def _bound(op: tf.BinaryOp) -> int:
    """-1 for Maximum(x, -1), 1 for Minimum(x, 1), and else 0."""
    wanted = -1 if isinstance(op, tf.MaximumOp) else int(isinstance(op, tf.MinimumOp))
    elements = constant_of(op.y)
    fits = elements and elements.scalar.kind == "float" and elements.splat_value() == wanted
    return wanted if fits else 0
