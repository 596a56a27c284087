"""From 16-bit floats to f32, in which LiteRT computes and from which models are quantized."""

from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from conv_opt.diagnostics import Notice, remark
from conv_opt.dialects.quant.casts import Dequantize
from conv_opt.ir.constants import constant_of, is_constant
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import body_of
from conv_opt.ir.tensors import element_of, with_element
from conv_opt.ir.variables import AccessInterface
from conv_opt.ir.walking import inputs_of, ops_of
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_dead_ops, retype

CASTS = ("tf.Cast", "stablehlo.convert", "mhlo.convert")


def _is_half(value: SSAValue) -> bool:
    return element_of(value) in (f16, bf16)


def widen_floats(function: FuncOp) -> None:
    """Neg(Exp(x)) in f16    =>    Cast(Neg(Exp(Cast(x)))), in f32 between the casts

    Keeps the types of the arguments and results. In between, values are no longer rounded.
    """
    ops = [op for op in ops_of(function) if not isinstance(op, Dequantize)]
    halves = [op for op in ops if any(map(_is_half, (*inputs_of(op), *op.results)))]
    computing = [op for op in halves if op.results and op.name not in CASTS]
    computing = [op for op in computing if not is_constant(op)]
    if not computing or (body := body_of(function)) is None or not all(map(_can_widen, halves)):
        return
    remark(computing[0], Notice("is computed in f32, like all 16-bit floats in this function"))
    dialect = Builder(computing[0]).dialect
    end = terminator_of(body)
    declared = list(end.operand_types)
    for argument in filter(_is_half, function.args):
        uses = list(argument.uses)
        wide = Builder.after_definition(argument, dialect).as_type(
            argument, with_element(argument, f32)
        )
        for use in uses:
            use.operation.operands[use.index] = wide
    for op in halves:
        inner = (argument for region in op.regions for argument in region.block.args)
        for value in filter(_is_half, (*op.results, *inner)):
            if elements := constant_of(value):
                wide = Builder(op, dialect=dialect).array(elements.array(), f32)
                value.replace_uses_with_if(
                    wide, lambda use: not isinstance(use.operation, Dequantize)
                )
            else:
                retype(value, with_element(value, f32))
    end.operands = list(map(Builder(end, dialect=dialect).as_type, end.operands, declared))
    erase_dead_ops(function)


def _can_widen(op: Operation) -> bool:
    """Not if it depends on the exact type, as does an access to a variable."""
    if op.has_trait(IsTerminator, value_if_unregistered=False):
        return True
    if isinstance(op, AccessInterface):
        return False
    if not isinstance(op, TensorOp) or op.READS_BITS or op.dialect_name() == "tfl":
        return False
    return not is_constant(op) or constant_of(op.result) is not None
