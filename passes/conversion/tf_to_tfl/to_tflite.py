"""--to-tflite"""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import (
    collecting_remarks,
    remark,
)
from conv_opt.dialects import tfl
from conv_opt.dialects.quant.casts import QuantizationCast
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import DenseAttr
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.conversion.tf_to_tfl.optimize import FuseActivation
from conv_opt.passes.conversion.tf_to_tfl.whole import (
    casts,
    control_flow,
    int8,
    layers,
    leftovers,
    preparation,
)
from conv_opt.passes.conversion.tf_to_tfl.whole.builtins import LowerBuiltin
from conv_opt.passes.conversion.tf_to_tfl.whole.phase_tails import FuseIntoPhases
from conv_opt.passes.conversion.tf_to_tfl.whole.stored_weights import (
    RearrangeStored,
    quantized_constant,
    stored_in,
)
from conv_opt.passes.general.cse import CommonSubexpressions
from conv_opt.passes.general.folding import FoldConstants, hoist_constants
from conv_opt.passes.job import Job
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.rewrite.pattern import Pattern, apply_patterns


@dataclass(frozen=True)
class ToTFLite(Job):
    """Lower the whole module to the builtin ops of LiteRT, as conv-export writes them."""

    name = "to-tflite"

    flex: bool = option(False, "Turn tf ops that have no builtin form into Flex ops")

    def run(self, top: ModuleOp) -> None:
        preparation.flatten(top)
        for function in all_functions(top):
            preparation.simplify(function)
        with collecting_remarks() as earlier:
            preparation.expand(top)
        with collecting_remarks() as reasons:
            for function in all_functions(top):
                _lower(function)
        # Why an op could not be rewritten tells more than why no kernel takes it as it is.
        reasons |= {
            op: why for op, why in earlier.items() if "fold" not in why or op not in reasons
        }
        for op, reason in reasons.items():
            remark(op, reason)
        for function in all_functions(top):
            _fuse(function)
            if self.flex:
                leftovers.use_flex(function, reasons)
            _finish(function)
        leftovers.require_none(top, reasons, suggest_flex=not self.flex)


def _is_quantized(function: FuncOp) -> bool:
    return any(isinstance(op, QuantizationCast) for op in ops_of(function))


def _lower(function: FuncOp) -> None:
    apply_patterns(function, *layers.layer_lowerings())
    if _is_quantized(function):
        apply_patterns(function, RearrangeStored(), casts.LowerCast())
    apply_patterns(function, FoldConstants(), LowerBuiltin())
    apply_patterns(function, control_flow.LowerControlFlow())
    erase_dead_ops(function)


def _fuse(function: FuncOp) -> None:
    if has_casts := _is_quantized(function):
        CommonSubexpressions().apply_to_function(function)
        int8.move_casts(function)
    apply_patterns(function, layers.SupplyBias(), layers.FuseBias(), FuseActivation())
    if has_casts:
        if apply_patterns(function, FuseIntoPhases()):
            int8.move_casts(function)
        apply_patterns(function, int8.UseIntegerKernel(), int8.UseHybridKernel())
        apply_patterns(function, casts.FoldDequantize())
    apply_patterns(function, casts.DropDynamicQuantize(), int8.RescaleBeforeRelu6())


def _finish(function: FuncOp) -> None:
    erase_dead_ops(function)
    apply_patterns(function, LowerConstant())
    hoist_constants(function)
    function.update_function_type()


class LowerConstant(Pattern):
    """tf.Const    =>    pseudo_const"""

    def looks_at(self, op_class: type[Operation]) -> bool:
        return op_class.name in ("tf.Const", "arith.constant")

    def rewrite(self, op: Operation, build: Builder) -> SSAValue | None:
        if stored := stored_in(op.results[0]):
            return quantized_constant(build, stored)
        if (elements := constant_of(op.results[0])) is None:
            return None
        return build(tfl.PseudoConstOp, value=DenseAttr(elements))
