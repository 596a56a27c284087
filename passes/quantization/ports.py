"""A function's ports, which are its arguments and results, in types other than f32 and int8."""

from typing import TypeGuard

from xdsl.dialects.builtin import bf16, f16, f32, i8
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.dialects.quant import UI8, UniformType
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.tensors import element_of, with_element
from conv_opt.passes.general import qdq
from conv_opt.passes.general.precision import CASTS
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace, retype, set_operand


def drop_port_casts(function: FuncOp) -> None:
    """For a signature that is to be all integers.

    (%x: f16) with Cast(%x)    =>    (%x: f32), and likewise for results
    (%x: ui8) with Cast(%x)    =>    (%x: !quant.uniform<u8:f32, 1.0>) with dcast(%x)
    """
    for argument in list(function.args):
        cast = argument.get_user_of_unique_use()
        if _is_cast(cast) and element_of(cast.results[0]) == f32:
            _absorb(argument, cast)
    end = terminator_of(function.body.block)
    for index, value in enumerate(end.operands):
        cast, is_half = value.owner, element_of(value) in (f16, bf16)
        if is_half and _is_cast(cast) and element_of(cast.operands[0]) == f32:
            set_operand(end, index, cast.operands[0])
    function.update_function_type()


def _is_cast(op: object) -> TypeGuard[Operation]:
    return isinstance(op, Operation) and op.name in CASTS


def _absorb(argument: SSAValue, cast: Operation) -> None:
    element, build = element_of(argument), Builder(cast)
    if element in (f16, bf16):
        replace(cast, [retype(argument, with_element(argument, f32))])
    elif element in (i8, UI8):
        steps = retype(argument, with_element(argument, UniformType.of(1.0, storage=element)))
        signed = UniformType.of(1.0, 0 if element == i8 else -128)
        replace(cast, [qdq.round_to(build, qdq.dequantize(build, steps), signed)])


def _types_of(value: SSAValue) -> tuple[UniformType, UniformType] | None:
    """Its int8 type, and the uint8 type with the same levels."""
    if (type := uniform_type(value)) is None or type.storage_type != i8 or type.axis is not None:
        return None
    return type, UniformType.of(type.scales[0], type.zero_points[0] + 128, storage=UI8)


def take_unsigned(function: FuncOp, dialect: str) -> None:
    """(%x: int8)    =>    (%u: uint8), with %x = qcast(dcast(%u))"""
    for argument in list(function.args):
        if types := _types_of(argument):
            argument = retype(argument, with_element(argument, types[1]))
            uses, build = list(argument.uses), Builder.after_definition(argument, dialect)
            signed = qdq.quantize(build, qdq.dequantize(build, argument), types[0])
            for use in uses:
                use.operation.operands[use.index] = signed
    function.update_function_type()


def return_unsigned(function: FuncOp, dialect: str) -> None:
    """return %y: int8    =>    return qcast(dcast(%y)): uint8"""
    end = terminator_of(function.body.block)
    build = Builder(end, dialect=dialect)
    for index, value in enumerate(end.operands):
        if types := _types_of(value):
            end.operands[index] = qdq.quantize(build, qdq.dequantize(build, value), types[1])
    function.update_function_type()
