"""--backprop-to-conv"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.dense import DenseAttr
from conv_opt.ir.interfaces import RearrangeInterface
from conv_opt.ir.shapes import is_static
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.conversion.backprop.phases import lower_to_phases
from conv_opt.passes.conversion.tf_to_hlo.convolution import lower_convolution
from conv_opt.passes.general.folding import fold
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.job import Job
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import retype, set_operand
from conv_opt.rewrite.pattern import Pattern, apply_patterns


@dataclass(frozen=True)
class BackpropToConv(Job):
    """Rewrite transposed convolutions (the BackpropInput ops) as ordinary convolutions."""

    name = "backprop-to-conv"

    target: Literal["stablehlo", "mhlo", "tf"] = option(
        "stablehlo", "the dialect to write; tf splits the filter so that no zeros are inserted"
    )

    def run(self, top: ModuleOp) -> None:
        if any(_lacks_sizes(each) for function in all_functions(top) for each in ops_of(function)):
            infer_shapes(top)
        for function in all_functions(top):
            pattern = RewriteBackprop(self.target, [])
            apply_patterns(function, pattern)
            fold_filters(pattern.inserted)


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


def _lacks_sizes(op: Operation) -> bool:
    """Whether shape inference may help to lower the op. Where it can't, types stay as written."""
    if not isinstance(op, tf.BackpropInputOp):
        return False
    input, filter, gradient = map(shape_of, (op.result, op.filter, op.out_backprop))
    return not all(map(is_static, (input and input[1:], filter, gradient and gradient[1:])))


def fold_filters(inserted: Sequence[Operation]) -> None:
    """Rearranges constant filters at compile time. Ops that shared one share its new form too."""
    for op in inserted:
        if op.parent is not None and isinstance(op, RearrangeInterface):
            set_operand(op, 0, _behind_identities(op.operands[0]))
            fold(op)
    known: dict[object, SSAValue] = {}
    for op in inserted:
        for index, value in enumerate(tuple(op.operands) if op.parent is not None else ()):
            if isinstance(attribute := constant_attr(value), DenseAttr):
                set_operand(op, index, known.setdefault((op.parent, attribute, value.type), value))


def _behind_identities(filter: SSAValue) -> SSAValue:
    """Frozen graphs read their weights through Identity."""
    source = filter
    while isinstance(source.owner, tf.IdentityOp):
        source = source.owner.operands[0]
    return source if constant_attr(source) is not None and source.type == filter.type else filter
