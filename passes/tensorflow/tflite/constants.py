"""What the passes that write tfl ops share."""

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.dialects import tf, tfl
from conv_opt.ir.dense import DenseAttr, type_of_constant
from conv_opt.passes.general.folding import hoist_constants
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.rewrite.pattern import Pattern, apply_patterns


class ConstantToArith(Pattern):
    """tf.Const    =>    arith.constant"""

    ROOT = tf.ConstOp

    def rewrite(self, op: tf.ConstOp, build: Builder) -> SSAValue | None:
        return build.insert(tfl.arith_constant(op.value)).results[0] if _fits_arith(op) else None


def tidy_constants(function: FuncOp) -> None:
    """Leaves each constant once, at the top, as an `arith.constant`."""
    erase_dead_ops(function)
    apply_patterns(function, ConstantToArith())
    hoist_constants(function)


def _fits_arith(op: tf.ConstOp) -> bool:
    """Strings, resources and elided weights are not what xDSL's `arith.constant` accepts."""
    numbers = isinstance(op.value, DenseAttr | DenseIntOrFPElementsAttr)
    return numbers and type_of_constant(op.value) == op.result.type
