"""-quant-cast-bf16-ops-to-f32"""

from dataclasses import dataclass

from xdsl.dialects.builtin import bf16, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.ir.tensors import element_of, with_element
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import restore, set_operand
from conv_opt.rewrite.pattern import Pattern, apply_patterns


@dataclass(frozen=True)
class CastBf16OpsToF32(FunctionPass):
    """Compute in f32 what was computed in bf16. Signatures stay as they are."""

    name = "quant-cast-bf16-ops-to-f32"

    def apply_to_function(self, function: FuncOp) -> None:
        apply_patterns(function, ComputeInF32())
        apply_patterns(function, SkipRoundTrip())
        canonicalize(function)


class ComputeInF32(Pattern):
    """Relu(x : bf16)  =>  Cast(Relu(Cast(x) : f32)) : bf16"""

    ROOT = Operation

    def rewrite(self, op: Operation, build: Builder) -> None:
        if bf16 not in map(element_of, (*op.operands, *op.results)):
            return
        if not (op.results and op.operands) or isinstance(op, tf.CastOp):
            return
        if not isinstance(op, tf.PureTFOp):
            raise Declined("left in bf16: it is a call, has side effects, or is not known")
        if op.READS_BITS:
            raise Declined("left in bf16: it works on the bits")
        for index, value in enumerate(op.operands):
            if element_of(value) == bf16:
                op.operands[index] = build.as_type(value, with_element(value, f32))
        build.move_after(op)
        for result in op.results:
            if element_of(result) == bf16:
                restore(result, with_element(result, f32), build.as_type)


class SkipRoundTrip(Pattern):
    """Cast(Cast(x : f32) : bf16) : f32  =>  x"""

    ROOT = tf.CastOp

    def rewrite(self, op: tf.CastOp, build: Builder) -> None:
        if isinstance(inner := op.x.owner, tf.CastOp):
            elements = tuple(map(element_of, (inner.x, op.x, op.result)))
            if elements == (f32, bf16, f32):
                set_operand(op, 0, inner.x)
