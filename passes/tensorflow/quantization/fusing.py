"""-quant-quantize: the ops between a dcast and a qcast take the quantized values themselves."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import f32, i8
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined, declining
from conv_opt.dialects import tf
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.dialects.quantization import DequantizeCastOp, QuantizeCastOp, StorageCastOp
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.dense import ResourceAttr
from conv_opt.ir.tensors import element_of, is_float, is_quantized, with_element
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.folding import hoist_constants
from conv_opt.passes.tensorflow.lifting.spots import OpSet
from conv_opt.passes.tensorflow.quantization import pairs
from conv_opt.passes.tensorflow.quantization.constants import arith_constant
from conv_opt.passes.tensorflow.quantization.spec import SAME_SCALE, is_quantizable, spec_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import (
    erase_dead_ops,
    replace,
    replace_value,
    retype,
    set_operand,
)

Check = Callable[[Operation, Sequence[SSAValue], Sequence[Attribute]], None]
"""Raises Declined unless a call can take these operands and have results of these types."""


@dataclass(frozen=True)
class Quantize(FunctionPass):
    """Give quantizable calls the quantized types of the casts around them."""

    name = "quant-quantize"

    weight_quantization: bool = option(False, "Quantize only the weights of each call")
    target_opset: OpSet = option(
        "TF", "Which ops such as MaxPool work on int8: all, those next to a call, or none"
    )

    def apply_to_function(self, function: FuncOp) -> None:
        fuse_casts(function, self.target_opset, self.weight_quantization)
        for op in ops_of(function):
            if isinstance(op, QuantizeCastOp):
                _fold_elided(op)
        hoist_constants(function)


def fuse_casts(
    function: FuncOp, opset: OpSet, weights_only: bool, check: Check | None = None
) -> list[Operation]:
    """Returns the calls that have quantized types now, and have passed the check."""
    erase_dead_ops(function)
    calls: list[Operation] = []
    for call in filter(is_quantizable, ops_of(function)):
        with declining(call):
            _fuse_call(call, weights_only, check)
            calls.append(call)
    if not weights_only and opset != "UNIFORM_QUANTIZED":
        movers = list(filter(_can_move_integers, ops_of(function)))
        for op in _next_to(calls, movers) if opset == "XLA" else movers:
            _move_integers(op)
    for op in ops_of(function):
        if isinstance(op, DequantizeCastOp):
            _drop_proposal(op)
    return calls


def _drop_proposal(op: DequantizeCastOp) -> None:
    """dcast(qcast(x) {volatile})  =>  x"""
    if (source := pairs.proposed_for(op.result)) and is_float(source):
        replace_value(op.result, Builder(op, dialect="tf").as_type(source, op.result.type))


def _quantized(value: SSAValue) -> SSAValue | None:
    """q, if the value is dcast(q)."""
    cast = value.owner
    return cast.arg if isinstance(cast, DequantizeCastOp) and uniform_type(cast.arg) else None


def _fuse_call(call: Operation, weights_only: bool, check: Check | None) -> None:
    """qcast(call(dcast(x), dcast(w)))  =>  call(x, w)"""
    spec, operands = spec_of(call), list(call.operands)
    chosen = [index for index, value in enumerate(operands) if is_float(value)]
    results = [result for result in call.results if is_float(result)]
    if weights_only or (spec and spec.kind == "gather"):
        chosen, results = [index for index in chosen if spec and index == spec.weights], []
    if not chosen and not any(map(is_quantized, operands)):
        raise Declined("not quantized: it has no operand to quantize")
    for index in chosen:
        if (value := _quantized(operands[index])) is None:
            raise Declined("not quantized: one of its operands has no quantized type")
        operands[index] = value
    quantizers = {r: quantizer for r in results if (quantizer := pairs.sole_quantizer(r))}
    if len(quantizers) < len(results):
        raise Declined("not quantized: its result has no single quantized type")
    if check:
        check(
            call,
            operands,
            [(quantizers[r].result if r in results else r).type for r in call.results],
        )
    for index in chosen:
        set_operand(call, index, operands[index])
    for result, quantizer in quantizers.items():
        replace(quantizer, [retype(result, quantizer.result.type)])


def _ends_of(op: Operation) -> list[SSAValue | None]:
    """The quantized value for each of its float operands and results."""
    quantizers = (pairs.sole_quantizer(result) for result in op.results if is_float(result))
    inputs = (_quantized(value) for value in op.operands if is_float(value))
    return [*inputs, *(quantizer and quantizer.result for quantizer in quantizers)]


def _can_move_integers(op: Operation) -> bool:
    if not isinstance(op, SAME_SCALE):
        return False
    type, *others = {value and uniform_type(value) for value in _ends_of(op)} or [None]
    return not others and type is not None and type.storage_type == i8 and not type.names_axes()


def _next_to(calls: list[Operation], movers: list[Operation]) -> list[Operation]:
    """Those that lead to or from a quantized call. Others would not repay their casts."""
    touching: dict[SSAValue | None, list[Operation]] = defaultdict(list)
    for op in movers:
        for value in _ends_of(op):
            touching[value].append(op)
    reached: set[Operation] = set()
    pending: list[SSAValue | None] = [
        value for call in calls for value in (*call.operands, *call.results) if is_quantized(value)
    ]
    while pending:
        for op in touching.pop(pending.pop(), ()):
            pending += () if op in reached else _ends_of(op)
            reached.add(op)
    return [op for op in movers if op in reached]


def _move_integers(op: Operation) -> None:
    """qcast(MaxPool(dcast(x)))  =>  scast(MaxPool(scast(x)))"""
    build, in_floats = Builder(op), isinstance(op, tf.AvgPoolOp)  # It has no int8 kernel.
    for index, operand in enumerate(op.operands):
        if value := _quantized(operand):
            value = storage_cast(build, value, i8)
            set_operand(
                op, index, build.as_type(value, with_element(value, f32 if in_floats else i8))
            )
    if not (quantizer := is_float(op.results[0]) and pairs.sole_quantizer(op.results[0])):
        return
    build, result = Builder(quantizer, dialect="tf"), op.results[0]
    result = retype(result, with_element(result, f32 if in_floats else i8))
    if in_floats:
        result = build.as_type(build(tf.RoundOp, result), with_element(result, i8))
    replace(quantizer, [build(StorageCastOp, result, type=quantizer.result.type)])


def storage_cast(build: Builder, value: SSAValue, element: Attribute) -> SSAValue:
    """scast(value), or what it was cast from."""
    if isinstance(cast := value.owner, StorageCastOp) and element_of(cast.arg) == element:
        return cast.arg
    return build(StorageCastOp, value, type=with_element(value, element))


def _fold_elided(op: QuantizeCastOp) -> None:
    """Weights that are elided have no values to round, so they just take the type."""
    value = constant_attr(op.arg)
    if not isinstance(value, ResourceAttr) or value.elements is not None:
        return
    if is_quantized(op.result) and with_element(op.result, element_of(op.arg)) == value.data[1]:
        constant = Builder(op).insert(arith_constant(value, op.result.type))
        replace_value(op.result, constant.results[0])
