"""-quant-prepare-lifting"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from conv_opt.diagnostics import declining
from conv_opt.dialects import tf
from conv_opt.ir.tensors import is_tensor
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.fusion.batch_norm import decompose_batch_norm, fold_batch_norms, merge_biases
from conv_opt.passes.fusion.cleanup import clean_up
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.passes.lifting.einsum import lower_einsum
from conv_opt.passes.lifting.spots import OpSet
from conv_opt.rewrite.builder import ops_of, replace

_COPIES = (tf.IdentityOp, tf.StopGradientOp, tf.CheckNumericsOp)


@dataclass(frozen=True)
class PrepareLifting(FunctionPass):
    """Fold batch norms and constants into weights and biases, and remove ops that only copy."""

    name = "quant-prepare-lifting"

    target_opset: OpSet = option("TF", "With XLA, Einsum is kept; else it becomes BatchMatMulV2")

    def apply_to_function(self, function: FuncOp) -> None:
        for op in ops_of(function):
            if op.name == "arith.constant" and is_tensor(type := op.results[0].type):
                replace(op, [tf.TFBuilder(op)(tf.ConstOp, value=op.properties["value"], type=type)])
        clean_up(function, _COPIES, keep_outputs=True)
        fold_batch_norms(function)
        for op in ops_of(function):
            if isinstance(op, tf.BatchNormOp):
                with declining(op):
                    decompose_batch_norm(op)
            elif isinstance(op, tf.EinsumOp) and self.target_opset != "XLA":
                with declining(op):
                    lower_einsum(op)
        merge_biases(function)
        canonicalize(function)
