"""--backprop-to-conv"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.diagnostics import op_name, remark
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import convolution, movement
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.constants import constant_attr, is_constant
from conv_opt.ir.dense import DenseAttr
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.shapes import is_static
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops, enclosing_function, ops_of
from conv_opt.options import option
from conv_opt.passes.backprop.hlo_convolution import lower_convolution
from conv_opt.passes.backprop.hlo_phases import is_transposed, lower_hlo_to_phases
from conv_opt.passes.backprop.tf_phases import lower_to_phases
from conv_opt.passes.general.folding import fold
from conv_opt.passes.general.kinds import is_convolution
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.job import Job
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.control_flow import behind_copies
from conv_opt.rewrite.editing import replace_value, retype, set_operand
from conv_opt.rewrite.pattern import Pattern, apply_patterns
from conv_opt.rewrite.steps import Step

_MAX_REARRANGEMENTS = 8
"""How many ops may stand between a constant and the convolution that has it as its filter."""


@dataclass(frozen=True)
class BackpropToConv(Job):
    """Rewrite transposed convolutions (the BackpropInput ops) as ordinary convolutions."""

    name = "backprop-to-conv"

    target: Literal["stablehlo", "mhlo", "tf"] = option(
        "stablehlo", "the dialect to write; tf splits the filter so that no zeros are inserted"
    )
    phases: bool = option(
        False, "split in the op's own dialect, whatever the target; also HLO with lhs_dilate"
    )

    def steps(self) -> list[Step]:
        return [
            *NORMALIZE,
            Step("infer-shapes", infer_shapes).only_if(_hides_sizes),
            Step("remark-skipped", self._remark_on_skipped),
            Step.per_function("rewrite-backprop", self._rewrite),
        ]

    def _rewrite(self, function: FuncOp) -> None:
        pattern = SplitIntoPhases() if self.phases else RewriteBackprop(self.target, [])
        apply_patterns(function, pattern)
        fold_filters(pattern.inserted)

    def _remark_on_skipped(self, top: ModuleOp) -> None:
        reached = set(all_functions(top))
        for op in filter(is_convolution, all_ops(top)):
            if reason := self._reason_to_skip(op, enclosing_function(op) in reached):
                remark(op, reason)

    def _reason_to_skip(self, op: Operation, is_reached: bool) -> str | None:
        """None for a forward convolution, and for one that the pattern gets to see."""
        name = op_name(op)
        if name.endswith("hlo.dynamic_conv"):
            return "has a padding that is only known at run time"
        if is_transposed(op) and not self.phases:
            return "is an HLO convolution already, which only phases=true splits"
        if is_transposed(op) or isinstance(op, tf.BackpropInputOp):
            return None if is_reached else "is inside an unknown op"
        if "BackpropFilter" in name:
            return "is the gradient of a filter, which is no transposed convolution"
        if "BackpropInput" in name:
            return "is an op that conv-opt does not define"
        if name.startswith("tfl.") and "transpose" in name:
            return "is a TensorFlow Lite op: run this job before the conversion"
        if name.startswith("tf.XlaConv") and _may_dilate_input(op):
            return "is an XLA convolution, which phases=true splits after --to-stablehlo"
        return None


def _may_dilate_input(xla_conv: Operation) -> bool:
    gaps = static_ints(xla_conv.operands[4]) if len(xla_conv.operands) > 4 else None
    return gaps is None or max(gaps, default=1) > 1


@dataclass
class SplitIntoPhases(Pattern):
    """A transposed convolution    =>    one convolution per phase, in the op's own dialect

    It folds constant filters. `fold_filters(pattern.inserted)` then merges those that are equal.
    """

    ROOT = (tf.BackpropInputOp, convolution.Convolution)

    inserted: list[Operation] = field(default_factory=list[Operation])

    def rewrite(self, op: tf.BackpropInputOp | convolution.Convolution, build: Builder) -> None:
        if isinstance(op, tf.BackpropInputOp):
            value, sources = retype(lower_to_phases(build, op), op.result.type), []
        elif is_transposed(op):
            value, sources = lower_hlo_to_phases(build, op), _rearranged_constant(op.rhs)
        else:
            return
        replace_value(op.result, value)
        fold_rearrangements([*sources, *build.inserted])
        self.inserted += build.inserted


def _rearranged_constant(value: SSAValue) -> list[Operation]:
    """The ops that make it of a constant, if they only move elements. JAX leaves them unfolded."""
    ops = list[Operation]()
    while len(ops) < _MAX_REARRANGEMENTS and isinstance(
        op := value.owner, movement.Reshape | movement.Reverse | movement.Transpose
    ):
        ops.insert(0, op)
        value = op.operands[0]
    return ops if isinstance(value.owner, Operation) and is_constant(value.owner) else []


@dataclass
class RewriteBackprop(Pattern):
    """Conv2DBackpropInput(sizes, w, g)    =>    convolution(g, reverse(w)), or one per phase"""

    ROOT = tf.BackpropInputOp

    target: Literal["stablehlo", "mhlo", "tf"]
    inserted: list[Operation]

    def rewrite(self, op: tf.BackpropInputOp, build: Builder) -> SSAValue:
        if self.target == "tf":
            value = retype(lower_to_phases(build, op), op.result.type)
            self.inserted += build.inserted
            return value
        hlo_builder = HloBuilder(op)
        value = lower_convolution(op, self.target, hlo_builder)
        self.inserted += hlo_builder.inserted
        return build.as_type(value, op.result.type)


def _hides_sizes(top: ModuleOp) -> bool:
    return any(_lacks_sizes(op) for function in all_functions(top) for op in ops_of(function))


def _lacks_sizes(op: Operation) -> bool:
    """Whether shape inference may help to lower the op. Where it can't, types stay as written."""
    if not isinstance(op, tf.BackpropInputOp):
        return False
    input, filter, gradient = map(shape_of, (op.result, op.filter, op.out_backprop))
    return not all(map(is_static, (input and input[1:], filter, gradient and gradient[1:])))


def fold_filters(inserted: Sequence[Operation]) -> None:
    """Rearranges constant filters at compile time. Ops that shared one share its new form too."""
    fold_rearrangements(inserted)
    _share_constants((op, index) for op in inserted for index in range(len(op.operands)))


def share_filters(inserted: Sequence[Operation]) -> None:
    """Merges the equal constant filters of these ops, and no other constants."""
    _share_constants((op, 1) for op in inserted if isinstance(op, tf.ConvolutionOp))


def _share_constants(uses: Iterable[tuple[Operation, int]]) -> None:
    known: dict[object, SSAValue] = {}
    for op, index in uses:
        if op.parent is None:
            continue
        value = op.operands[index]
        if isinstance(attribute := constant_attr(value), DenseAttr):
            set_operand(op, index, known.setdefault((op.parent, attribute, value.type), value))


def fold_rearrangements(ops: Sequence[Operation]) -> None:
    for op in ops:
        if op.parent is not None and isinstance(op, RearrangeInterface):
            set_operand(op, 0, _behind_identities(op.operands[0]))
            fold(op)


def _behind_identities(filter: SSAValue) -> SSAValue:
    """Frozen graphs read their weights through Identity."""
    source = behind_copies(filter)
    return source if constant_attr(source) is not None and source.type == filter.type else filter
