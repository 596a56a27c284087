"""-quant-prepare-lifting"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.rules import ApplyFormulas
from conv_opt.ir.tensors import is_tensor
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.fusion import einsum
from conv_opt.passes.fusion.batch_norm import DecomposeBatchNorm, MergeBiases, fold_batch_norms
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.general.cleanup import clean_up
from conv_opt.passes.tensorflow.lifting.spots import OpSet
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_COPIES = (tf.IdentityOp, tf.StopGradientOp, tf.CheckNumericsOp)


@dataclass(frozen=True)
class PrepareLifting(FunctionPass):
    """Fold batch norms and constants into weights and biases, and remove ops that only copy."""

    name = "quant-prepare-lifting"

    target_opset: OpSet = option("TF", "With XLA, Einsum is kept; else it becomes BatchMatMulV2")

    def apply_to_function(self, function: FuncOp) -> None:
        apply_patterns(function, ArithConstantToTF())
        clean_up(function, _COPIES, keep_outputs=True)
        fold_batch_norms(function)
        lowering = [] if self.target_opset == "XLA" else [ApplyFormulas(einsum.RULES)]
        apply_patterns(function, DecomposeBatchNorm(), *lowering)
        apply_patterns(function, MergeBiases())
        canonicalize(function)


class ArithConstantToTF(Pattern):
    """arith.constant dense<1.0>    =>    tf.Const"""

    def looks_at(self, op_class: type[Operation]) -> bool:
        return op_class.name == "arith.constant"  # By name, as that dialect is slow to import.

    def rewrite(self, op: Operation, build: Builder) -> SSAValue | None:
        type = op.results[0].type
        return (
            build(tf.ConstOp, value=op.properties["value"], type=type) if is_tensor(type) else None
        )
