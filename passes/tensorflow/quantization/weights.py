"""-quant-quantize-weights"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, bf16, f32, i8
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from conv_opt.diagnostics import declining, op_name
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.constants import constant_of
from conv_opt.ir.symbols import NameSupply, all_modules, body_of, callee_of, functions_of
from conv_opt.ir.tensors import element_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.folding import hoist_constants
from conv_opt.passes.tensorflow.quantization import ranges
from conv_opt.passes.tensorflow.quantization.functions import define
from conv_opt.passes.tensorflow.quantization.layers import TITLES
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import insert, replace

_LAYERS = {"tf.XlaGather", *(op.name for op in (*TITLES, tf.XlaConvV2Op, tf.XlaDotV2Op))}
_MOVERS = (
    *(tf.IdentityOp, tf.CastOp, tf.XlaShardingOp),
    *(tf.ReshapeOp, tf.ExpandDimsOp, tf.SqueezeOp, tf.TransposeOp),
)
_STEM = "composite_dequantize_uniform"
_MAX_UNDERSCORES = 256
"""TensorFlow adds one for each function, so that its names grow without limit."""


@dataclass(frozen=True)
class QuantizeWeights(ModulePass):
    """Store the constants of convolutions, matrix products and gathers as int8."""

    name = "quant-quantize-weights"
    LOSSY: ClassVar = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in all_modules(op):
            functions = functions_of(module)
            names = _names(module, functions)
            for function in functions.values():
                hoist_constants(function)
            weights = _values_that_reach_layers(functions)
            for function in functions.values():
                for each in reversed(ops_of(function)):
                    if isinstance(each, tf.ConstOp) and each.result in weights:
                        with declining(each):
                            _store_as_int8(each, function, names)
                hoist_constants(function)


def _store_as_int8(op: tf.ConstOp, function: FuncOp, names: Iterator[str]) -> None:
    """Const  =>  call @dequantize(Identity(Const : i8)), where Identity keeps it from folding"""
    floats = constant_of(op.result)
    if floats is None or (element := element_of(op.result)) not in (f32, bf16):
        return
    scale = ranges.weight_scales(floats)
    build, name = Builder(op), next(names)
    stored = build(tf.IdentityOp, build.constant(ranges.stored(floats, ranges.weight_type(scale))))

    def dequantize(x: Tensor) -> Tensor:
        return x.convert(element) * float(scale)

    assert function.parent is not None
    insert(define(name, [i8], dequantize), function.next_op or function.parent)
    replace(op, build.insert(build.factory.call(name, [stored], [op.result.type])).results)


def _names(module: ModuleOp, functions: dict[str, FuncOp]) -> Iterator[str]:
    supply = NameSupply(module)
    yield from (name for n in range(_MAX_UNDERSCORES) if (name := _STEM + "_" * n) not in functions)
    while True:
        yield supply.numbered(_STEM)


def _values_that_reach_layers(functions: dict[str, FuncOp]) -> set[SSAValue]:
    """As they are, or rearranged. They may pass through calls, and loops that don't change them."""
    sources: dict[SSAValue, list[SSAValue]] = defaultdict(list)
    pending: list[SSAValue] = []
    for op in (op for function in functions.values() for op in ops_of(function)):
        if op_name(op) in _LAYERS:
            pending += op.operands
        for source, value in _handed_on(op, functions):
            sources[value].append(source)
    reached = set(pending)
    while pending:
        found = [value for value in sources.pop(pending.pop(), ()) if value not in reached]
        reached.update(found)
        pending += found
    return reached


def _handed_on(op: Operation, functions: dict[str, FuncOp]) -> Iterator[tuple[SSAValue, SSAValue]]:
    if isinstance(op, _MOVERS):
        yield op.operands[0], op.results[0]
    name = op.body if isinstance(op, tf.WhileOp) else callee_of(op)
    if name not in functions or not (body := body_of(functions[name])) or not body.last_op:
        return
    for index, (operand, argument) in enumerate(zip(op.operands, body.args, strict=False)):
        if not isinstance(op, tf.WhileOp) or _original(body.last_op.operands[index]) is argument:
            yield operand, argument


def _original(value: SSAValue) -> SSAValue:
    while isinstance(copy := value.owner, tf.IdentityOp):
        value = copy.x
    return value
