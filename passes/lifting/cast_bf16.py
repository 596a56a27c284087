"""-quant-cast-bf16-ops-to-f32"""

from dataclasses import dataclass

from xdsl.dialects.builtin import bf16, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from conv_opt.diagnostics import remark
from conv_opt.dialects import tf
from conv_opt.ir.tensors import element_of, with_element
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.canonicalize import canonicalize
from conv_opt.rewrite.builder import ops_of, retype


@dataclass(frozen=True)
class CastBf16OpsToF32(FunctionPass):
    """Compute in f32 what was computed in bf16. Signatures stay as they are."""

    name = "quant-cast-bf16-ops-to-f32"

    def apply_to_function(self, function: FuncOp) -> None:
        for op in ops_of(function):
            if bf16 not in map(element_of, (*op.operands, *op.results)):
                continue
            if isinstance(op, tf.TFOp) and op.PURE and not isinstance(op, tf.FunctionCallOp):
                _widen(op)
            elif op.results and op.operands:
                remark(op, "left in bf16: it is a call, has side effects, or is not known")
        for op in ops_of(function):
            if isinstance(op, tf.CastOp):
                _skip_round_trip(op)
        canonicalize(function)


def _widen(op: Operation) -> None:
    """Relu(x : bf16)  =>  Cast(Relu(Cast(x) : f32)) : bf16"""
    if isinstance(op, tf.CastOp | tf.ConstOp):
        return
    assert op.next_op is not None
    before, after = tf.TFBuilder(op), tf.TFBuilder(op.next_op, op.location)
    for index, value in enumerate(op.operands):
        if element_of(value) == bf16:
            op.operands[index] = before.as_type(value, with_element(value, f32))
    for result in op.results:
        if element_of(result) == bf16:
            uses = [(use.operation, use.index) for use in result.uses]
            narrow = after.as_type(retype(result, with_element(result, f32)), result.type)
            for user, index in uses:
                user.operands[index] = narrow


def _skip_round_trip(op: tf.CastOp) -> None:
    """Cast(Cast(x : f32) : bf16) : f32  =>  x"""
    if isinstance(inner := op.x.owner, tf.CastOp):
        elements = tuple(map(element_of, (inner.x, op.x, op.result)))
        if elements == (f32, bf16, f32):
            op.operands[0] = inner.x
