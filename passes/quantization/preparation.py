"""Brings a module into the form in which its units can be found."""

from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.analysis.activations import activation_after
from conv_opt.analysis.calls import CallGraph
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import constant_of, is_constant
from conv_opt.ir.interfaces import BroadcastInterface
from conv_opt.ir.symbols import is_public
from conv_opt.ir.walking import ops_of
from conv_opt.passes.fusion.layers import DECOMPOSE_BATCH_NORMS, SIMPLIFY_PRODUCTS, simplify_layers
from conv_opt.passes.general import qdq
from conv_opt.passes.general.cleanup import BypassCopy, clean_up
from conv_opt.passes.general.composites import DECOMPOSE_COMPOSITES
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.passes.general.inline import inline_into
from conv_opt.passes.general.precision import widen_floats
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.general.symbol_dce import erase_unreachable_functions
from conv_opt.passes.normalize.wrappers import unwrap_convolutions
from conv_opt.passes.quantization.input_folding import InputFolding
from conv_opt.passes.quantization.integers import decompose_for_integers
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace_value
from conv_opt.rewrite.pattern import Pattern
from conv_opt.rewrite.steps import Step

_SWISH = {"tf": (tf.SigmoidOp, tf.MulOp), "stablehlo": (hlo.LogisticOp, hlo.MultiplyOp)}


def preparation_steps(
    *, static: bool = True, integer_arguments: bool = False, integers_only: bool = False
) -> list[Step]:
    """Calls are inlined, as each needs ranges of its own."""
    fold_inputs = InputFolding(static, integer_arguments, integers_only)
    return [
        DECOMPOSE_COMPOSITES,
        Step.per_module("unwrap-convolutions", unwrap_convolutions),
        Step.per_module("inline", _inline),
        Step.per_function("widen-floats", widen_floats),
        # In one sweep, so that a FakeQuant op sees constant operands before it is folded itself.
        Step.of_patterns("use-trained-ranges", BypassCopy(), UseTrainedRange(), FoldConstants()),
        Step.per_module("infer-shapes", infer_shapes),
        Step.per_function("clean-up", clean_up),
        Step.per_function("shorten-swish", _shorten_swish),
        *SIMPLIFY_PRODUCTS,
        *([Step.per_function("decompose-for-integers", decompose_for_integers)] * integers_only),
        *simplify_layers(keep_activations=True, fold_inputs=fold_inputs),
        DECOMPOSE_BATCH_NORMS,
        Step.per_function("unshare-broadcasts", _unshare_broadcasts),
    ]


def _inline(module: ModuleOp) -> None:
    graph = CallGraph(module)
    if not graph.can_be_expanded:
        return
    for function in filter(is_public, graph.functions.values()):
        inline_into(function, graph.functions, forced=True)
    erase_unreachable_functions(module)


class UseTrainedRange(Pattern):
    """FakeQuantWithMinMaxVars(x, -1, 1)    =>    dcast(qcast(x))"""

    ROOT = tf.FakeQuantOp

    def rewrite(self, op: tf.FakeQuantOp, build: Builder) -> SSAValue:
        type, x = qdq.trained_type(op), op.operands[0]
        operands = [elements.array() for elements in map(constant_of, op.operands) if elements]
        if len(operands) == len(op.operands):
            # The op rounds a tie up, and the cast would round it to even.
            return qdq.round_to(build, build.array(op.evaluate(*operands), f32), type)
        if op.num_bits != 8 or op.PER_CHANNEL:
            raise Declined("stays in float: int8 kernels need 8 bits, and one range per tensor")
        return qdq.round_to(build, x, type)


def _shorten_swish(function: FuncOp) -> None:
    """x / (1 + exp(-x))    =>    x * logistic(x), which are two int8 kernels"""
    results = (value for op in ops_of(function) if not is_constant(op) for value in op.results)
    for x in (*function.args, *results):
        found = activation_after(x) if x.first_use else None
        if found and found.name == "swish" and len(found.ops) > 2:
            build = Builder(found.ops[-1])
            if ops := _SWISH.get(build.dialect):
                replace_value(found.result, build(ops[1], x, build(ops[0], x), type=x.type))


def _unshare_broadcasts(function: FuncOp) -> None:
    """One user may read a broadcast in int8, and another in float."""
    for op in reversed(ops_of(function)):
        if isinstance(op, BroadcastInterface):
            for use in list(op.results[0].uses)[1:]:
                use.operation.operands[use.index] = Builder(op).copy(op, {}).results[0]
