"""--to-tflite"""

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import op_name
from conv_opt.dialects import tf
from conv_opt.dialects.quant.casts import QuantizationCast
from conv_opt.ir.constants import is_constant
from conv_opt.ir.permuting import LayoutSensitiveInterface
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import rank_of
from conv_opt.ir.walking import all_ops, ops_of
from conv_opt.options import option
from conv_opt.passes.decompose.driver import Decompose
from conv_opt.passes.fusion.layers import DECOMPOSE_BATCH_NORMS, SIMPLIFY_PRODUCTS, simplify_layers
from conv_opt.passes.general.canonicalize import CANONICALIZE
from conv_opt.passes.general.cse import CSE, merge_common_ops
from conv_opt.passes.general.folding import FoldConstants, hoist_constants
from conv_opt.passes.general.precision import widen_floats
from conv_opt.passes.job import Job
from conv_opt.passes.layout.conversion import TO_NHWC
from conv_opt.passes.normalize.steps import RAISE_TFL
from conv_opt.passes.targets.conditions import EXPAND_CONDITIONS
from conv_opt.passes.targets.flatten import DROP_COPIES, SETTLE_SHAPES, flatten
from conv_opt.passes.targets.leftovers import require_lowered
from conv_opt.passes.targets.rounding import RoundInFloats
from conv_opt.passes.targets.tflite import builtins, casts, control_flow, int8, integers, layers
from conv_opt.passes.targets.tflite.activations import SHORTEN_ACTIVATIONS
from conv_opt.passes.targets.tflite.flex import use_flex
from conv_opt.passes.targets.tflite.half_weights import KeepHalfWeights, RearrangeHalves
from conv_opt.passes.targets.tflite.large_depthwise import SplitDepthwise, WidenDepthwise
from conv_opt.passes.targets.tflite.layers import FuseActivation
from conv_opt.passes.targets.tflite.phase_tails import FuseIntoPhases
from conv_opt.passes.targets.tflite.rules import RULES
from conv_opt.passes.targets.tflite.stored_weights import RearrangeStored
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.steps import Step

_REARRANGE = RearrangeStored(), RearrangeHalves()
_USE_FLEX = "conv-export --flex (--to-tflite=flex=true) leaves it to TensorFlow's kernel"


@dataclass(frozen=True)
class ToTFLite(Job):
    """Lower the whole module to the builtin ops of LiteRT, as a .tflite file holds them."""

    name = "to-tflite"

    flex: bool = option(False, "Turn tf ops that have no builtin form into Flex ops")

    def steps(self) -> list[Step]:
        decompose = FoldConstants(), *_REARRANGE, Decompose(RULES, builtins.keeps)
        rounding = RoundInFloats("LiteRT", casts.has_casts), casts.WidenRange()
        return [
            Step.of_patterns("keep-half-weights", KeepHalfWeights()),
            # Builtins stay as they are, so that a file that was read keeps its kernels.
            *(step for step in flatten("LiteRT") if step is not RAISE_TFL),
            Step.per_function("widen-floats", widen_floats),
            SETTLE_SHAPES,
            DROP_COPIES,
            Step.of_patterns(
                "use-l2-normalization", integers.UseL2Normalization(), among=_quantized
            ),
            Step.of_patterns("expand-rounding", *rounding),
            TO_NHWC.only_if(_has_other_layouts),
            *SIMPLIFY_PRODUCTS,
            SHORTEN_ACTIVATIONS,
            *simplify_layers(keep_activations=False),
            DECOMPOSE_BATCH_NORMS,
            SETTLE_SHAPES,
            EXPAND_CONDITIONS,
            Step.of_patterns("decompose", *decompose, recursive=True),
            CANONICALIZE,
            CSE,
            Step.per_function("legalize", _legalize),
            Step.per_function("move-casts", _move_casts, among=_quantized),
            Step.of_patterns("fuse", layers.SupplyBias(), layers.FuseBias(), FuseActivation()),
            Step.per_function("fuse-into-phases", _fuse_into_phases, among=_quantized),
            Step.per_function("use-integer-kernels", _use_integer_kernels),
            Step.of_patterns("use-tables", integers.UseTable(), among=integers.integer_functions),
            Step.per_function("split-large-depthwise", _split_large_depthwise),
            *([Step.per_function("use-flex", use_flex)] if self.flex else []),
            Step.per_function("lower-constants", _lower_constants),
            Step("require-builtins", self._require_builtins),
            Step.per_function(
                "require-integers", integers.require_integers, integers.integer_functions
            ),
        ]

    def _require_builtins(self, top: ModuleOp) -> None:
        def advice(op: Operation) -> str | None:
            may_be_flex = op_name(op).startswith("tf.") and not (op.regions or is_constant(op))
            return _USE_FLEX if may_be_flex and not self.flex else None

        require_lowered(top, _is_builtin, "has no builtin form in LiteRT", advice)


def _is_builtin(op: Operation) -> bool:
    return op_name(op).startswith("tfl.")


def _has_other_layouts(top: ModuleOp) -> bool:
    """Whether an op has its channels first, or two transposes might cancel."""
    ops = all_ops(top)
    transposes = [op for op in ops if isinstance(op, tf.TransposeOp) and (rank_of(op.x) or 0) >= 4]
    sensitive = (op for op in ops if isinstance(op, LayoutSensitiveInterface))
    return len(transposes) > 1 or any(op.has_format(channels_first=True) for op in sensitive)


def _is_quantized(function: FuncOp) -> bool:
    return any(isinstance(op, QuantizationCast) for op in ops_of(function))


def _quantized(top: ModuleOp) -> list[FuncOp]:
    return list(filter(_is_quantized, all_functions(top)))


def _legalize(function: FuncOp) -> None:
    apply_patterns(function, *layers.layer_lowerings())
    if _is_quantized(function):
        apply_patterns(function, *_REARRANGE, casts.LowerCast())
    apply_patterns(function, FoldConstants(), builtins.LowerBuiltin())
    apply_patterns(function, control_flow.LowerControlFlow())
    erase_dead_ops(function)


def _move_casts(function: FuncOp) -> None:
    merge_common_ops(function)
    int8.move_casts(function)


def _fuse_into_phases(function: FuncOp) -> None:
    if apply_patterns(function, FuseIntoPhases()):
        int8.move_casts(function)


def _use_integer_kernels(function: FuncOp) -> None:
    if _is_quantized(function):
        apply_patterns(function, int8.UseIntegerKernel(), int8.UseHybridKernel())
        apply_patterns(function, casts.FoldDequantize())
    apply_patterns(function, casts.DropDynamicQuantize(), int8.RescaleBeforeRelu6())
    apply_patterns(function, int8.PadWithZeroPoint())


def _split_large_depthwise(function: FuncOp) -> None:
    apply_patterns(function, WidenDepthwise())
    if apply_patterns(function, SplitDepthwise()):
        apply_patterns(function, *_REARRANGE, FoldConstants(), layers.SupplyBias())
        apply_patterns(function, builtins.LowerBuiltin())


def _lower_constants(function: FuncOp) -> None:
    erase_dead_ops(function)
    apply_patterns(function, casts.LowerConstant())
    hoist_constants(function)
    function.update_function_type()
