"""-tf-legalize-hlo"""

from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects.builtin import i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import Notice, op_name, remark
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import base, convolution, movement
from conv_opt.ir.effects import is_dead
from conv_opt.ir.walking import ops_of
from conv_opt.passes.backprop.to_conv import fold_rearrangements, share_filters
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.raising.hlo.convolution import RaiseConvolution
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, replace, retype
from conv_opt.rewrite.pattern import Pattern, apply_patterns


@dataclass(frozen=True)
class LegalizeHlo(FunctionPass):
    """Raise mhlo and stablehlo convolutions to Conv2D, Conv3D, depthwise or BackpropInput ops."""

    name = "tf-legalize-hlo"

    def apply_to_function(self, function: FuncOp) -> None:
        ops = ops_of(function)
        original, precise = set(ops), list(filter(_asks_for_precision, ops))
        apply_patterns(function, RaiseConvolution())
        if dropped := [op for op in precise if op.parent is None]:
            others = f" (and so do {len(dropped) - 1} more)" if dropped[1:] else ""
            remark(dropped[0], Notice(f"drops its precision_config{others}: tf ops have none"))
        apply_patterns(function, RaiseCompanion(), reverse=True)
        inserted = [op for op in ops_of(function) if op not in original]
        fold_rearrangements(inserted)
        share_filters(inserted)


def _asks_for_precision(op: Operation) -> bool:
    return isinstance(op, convolution.Convolution) and bool(set(op.precision_config) - {"DEFAULT"})


class RaiseCompanion(Pattern):
    """Raises what prepares the operand of a tf op, so that the other passes see through it."""

    ROOT = (base.Constant, movement.Reshape, movement.Reverse, movement.Transpose)
    DIALECT = "tf"

    def rewrite(self, op: Operation, build: Builder) -> None:
        type = op.results[0].type
        if is_dead(op):
            erase(op)
        elif not any(op_name(use.operation).startswith("tf.") for use in op.results[0].uses):
            return
        elif isinstance(op, base.Constant):
            replace(op, [build(tf.ConstOp, value=op.value, type=type)])
        elif isinstance(op, movement.Reverse):
            replace(
                op, [build(tf.ReverseV2Op, op.operand, build.ints(op.dimensions, i64), type=type)]
            )
        elif isinstance(op, movement.Transpose):
            replace(op, [retype(build.transpose(op.operand, op.permutation), type)])
        else:
            replace(op, [build.reshape(op.operands[0], movement.static_result(cast(Any, op)))])
