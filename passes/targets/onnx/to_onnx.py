"""--to-onnx"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import CompileError
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.folding import FoldingBuilder
from conv_opt.dialects.formulas.rules import ApplyFormulas, Formula, Results
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.onnx import OPSET, OPSET_KEY, NodeOp
from conv_opt.ir.constants import constant_of, is_constant
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, rank_of
from conv_opt.options import option
from conv_opt.passes.decompose.driver import DECOMPOSITIONS, Decompose
from conv_opt.passes.fusion.activations import shorten_activations
from conv_opt.passes.fusion.layers import DECOMPOSE_BATCH_NORMS, SIMPLIFY_PRODUCTS, simplify_layers
from conv_opt.passes.general.canonicalize import CANONICALIZE
from conv_opt.passes.general.cse import CSE
from conv_opt.passes.general.folding import FoldConstants
from conv_opt.passes.job import Job
from conv_opt.passes.layout.conversion import layout_steps
from conv_opt.passes.targets.conditions import EXPAND_CONDITIONS
from conv_opt.passes.targets.flatten import DROP_COPIES, SETTLE_SHAPES, flatten
from conv_opt.passes.targets.leftovers import require_lowered
from conv_opt.passes.targets.onnx import arithmetic, layers, movement, quantized
from conv_opt.passes.targets.onnx.fusion import FuseLayerNorm, activation_node
from conv_opt.passes.targets.onnx.nodes import ELEMENTS, NoKernel
from conv_opt.passes.targets.onnx.resizing import lower_resizes
from conv_opt.passes.targets.rounding import RoundInFloats
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.rules import Rules
from conv_opt.rewrite.steps import Step

RULES = Rules[Formula](layers.RULES, arithmetic.RULES, movement.RULES, quantized.RULES)


@dataclass(frozen=True)
class ToONNX(Job):
    """Lower the whole module to standard ONNX nodes in NCHW, as an .onnx file holds them."""

    name = "to-onnx"
    WEIGHT_BITS: ClassVar = 7

    opset: int = option(OPSET, f"The version of the standard: {OPSET} or later")

    def steps(self) -> list[Step]:
        if self.opset < OPSET:
            raise CompileError(f"to-onnx: the oldest opset that it writes is {OPSET}")
        decompose = FoldConstants(), Decompose(Rules(), lambda op: bool(RULES[type(op)]))
        return [
            *flatten("ONNX"),
            SETTLE_SHAPES,
            DROP_COPIES,
            *SIMPLIFY_PRODUCTS,
            Step.of_patterns("fuse-layer-norms", FuseLayerNorm()),
            *simplify_layers(keep_activations=True),
            DECOMPOSE_BATCH_NORMS,
            Step.of_patterns("expand-rounding", RoundInFloats("ONNX", quantized.has_casts)),
            # ONNX's takes any axis, so the layout can pass through it.
            _lower_early("lower-softmax", tf.LastAxisOp, arithmetic.softmax),
            Step.of_steps("to-nchw", layout_steps(channels_first=True)),
            Step.per_function("lower-resizes", lower_resizes),
            # Only the model's own, and not the sigmoids that the next steps write.
            _lower_early("lower-gates", tf.SigmoidOp, arithmetic.gate),
            shorten_activations(activation_node),
            EXPAND_CONDITIONS,
            Step.of_patterns("decompose", *decompose, recursive=True),
            CANONICALIZE,
            Step.per_function("legalize", _legalize),
            CSE,
            Step.of_patterns("store-halves", quantized.StoreHalves()),
            Step("require-nodes", _require_nodes),
            Step("set-opset", self._set_opset),
        ]

    def _set_opset(self, top: ModuleOp) -> None:
        if self.opset != OPSET:
            top.attributes[OPSET_KEY] = IntegerAttr(self.opset, 64)


def _lower_early(name: str, op_class: type[TensorOp], formula: Formula) -> Step:
    rules = Rules[Formula]()
    rules.add({op_class: formula})
    return Step.of_patterns(name, ApplyFormulas(rules))


class Legalize(Decompose):
    """An op    =>    its node, or else its decomposition"""

    BUILDER: ClassVar = FoldingBuilder

    def __init__(self) -> None:
        super().__init__(RULES, keeps=lambda op: False)

    def formulas_for(self, op: TensorOp) -> Sequence[Formula]:
        return [partial(_unless_no_kernel, formula) for formula in super().formulas_for(op)]


def _unless_no_kernel(formula: Formula, op: TensorOp, *operands: Tensor) -> Results | None:
    try:
        return formula(op, *operands)
    except NoKernel:
        if DECOMPOSITIONS[type(op)]:
            return None
        raise


def _legalize(function: FuncOp) -> None:
    """From the end, so that each rule still sees tf ops before its own."""
    apply_patterns(function, FoldConstants(), Legalize(), reverse=True, recursive=True)
    erase_dead_ops(function)
    function.update_function_type()


def _require_nodes(top: ModuleOp) -> None:
    require_lowered(top, _is_legal, "has no form in ONNX")


def _is_legal(op: Operation) -> bool:
    if is_constant(op):
        return constant_of(op.results[0]) is not None and str(element_of(op.results[0])) in ELEMENTS
    if isinstance(op, tf.WhileRegionOp) and len(terminator_of(op.cond.block).operands) > 1:
        return False
    is_known = isinstance(op, NodeOp | tf.IfRegionOp | tf.WhileRegionOp | tf.YieldOp)
    return is_known and None not in map(rank_of, op.results)
