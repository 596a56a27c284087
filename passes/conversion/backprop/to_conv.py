"""--backprop-to-conv"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import declining
from conv_opt.dialects import tf
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.dense import DenseAttr
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import is_static
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import shape_of
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.conversion.backprop.phases import lower_to_phases
from conv_opt.passes.conversion.tf_to_hlo.convolution import lower_convolution
from conv_opt.passes.general.folding import fold
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.rewrite.builder import erase_if_dead, ops_of, replace, retype


@dataclass(frozen=True)
class BackpropToConv(FunctionPass):
    """Rewrite transposed convolutions (the BackpropInput ops) as ordinary convolutions."""

    name = "backprop-to-conv"

    target: Literal["stablehlo", "mhlo", "tf"] = option(
        "stablehlo", "the dialect to write; tf splits the filter so that no zeros are inserted"
    )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(_lacks_sizes(each) for function in all_functions(op) for each in ops_of(function)):
            infer_shapes(op)
        super().apply(ctx, op)

    def apply_to_function(self, function: FuncOp) -> None:
        inserted: list[Operation] = []
        for op in ops_of(function):
            if isinstance(op, tf.BackpropInputOp) and op.parent is not None:
                with declining(op):
                    inserted += self._rewrite(op)
        fold_filters(inserted)

    def _rewrite(self, op: tf.BackpropInputOp) -> list[Operation]:
        operands = tuple(op.operands)
        if self.target == "tf":
            build = tf.TFBuilder(op)
            value = retype(lower_to_phases(build, op), op.result.type)
        else:
            build = HloBuilder(op)
            value = lower_convolution(op, self.target, build)
            value = tf.TFBuilder(op).as_type(value, op.result.type)
        replace(op, [value])
        erase_if_dead(operands)
        return build.inserted


def _lacks_sizes(op: Operation) -> bool:
    """Whether shape inference may help to lower the op. Where it can't, types stay as written."""
    if not isinstance(op, tf.BackpropInputOp):
        return False
    input, filter, gradient = map(shape_of, (op.result, op.filter, op.out_backprop))
    return not all(map(is_static, (input and input[1:], filter, gradient and gradient[1:])))


def fold_filters(inserted: Sequence[Operation]) -> None:
    """Rearranges constant filters at compile time. Ops that shared one share its new form too."""
    for op in inserted:
        if op.parent is not None and isinstance(op, TensorOp) and op.REARRANGES:
            _use(op, 0, _behind_identities(op.operands[0]))
            fold(op)
    known: dict[object, SSAValue] = {}
    for op in inserted:
        for index, value in enumerate(tuple(op.operands) if op.parent is not None else ()):
            if isinstance(attribute := constant_attr(value), DenseAttr):
                _use(op, index, known.setdefault((op.parent, attribute, value.type), value))


def _behind_identities(filter: SSAValue) -> SSAValue:
    """Frozen graphs read their weights through Identity."""
    source = filter
    while isinstance(source.owner, tf.IdentityOp):
        source = source.owner.operands[0]
    return source if constant_attr(source) is not None and source.type == filter.type else filter


def _use(op: Operation, index: int, value: SSAValue) -> None:
    if (old := op.operands[index]) is not value:
        op.operands[index] = value
        erase_if_dead([old])
