"""What LiteRT's schema calls the tfl ops, their properties and their element types."""

from typing import Any

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import op_error
from conv_opt.dialects import tfl
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.op import TensorOp, declared_properties
from conv_opt.ir.tensors import element_of, is_tensor, stored_element

ELEMENTS = {
    "i1": "BOOL",
    "bf16": "BFLOAT16",
    "complex<f32>": "COMPLEX64",
    "complex<f64>": "COMPLEX128",
    "!tf_type.string": "STRING",
    **{f"f{bits}": f"FLOAT{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"INT{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"UINT{bits}" for bits in (8, 16, 32, 64)},
}

_TABLES = {
    "Conv2D": "conv_2d",
    "DepthwiseConv2D": "depthwise_conv_2d",
    "Conv3D": "conv_3d conv_3d_transpose",
    "Pool2D": "average_pool_2d max_pool_2d",
    "Reducer": "mean reduce_all reduce_any reduce_max reduce_min reduce_prod sum",
    "BatchMatMul": "batch_matmul",
    "L2Norm": "l2_normalization",
}
_TABLE_OF = {op: table for table, ops in _TABLES.items() for op in ops.split()}
"""Where an op's table of options is not named after it."""

ENUMS = {
    "fused_activation_function": "ActivationFunctionType",
    "mode": "MirrorPadMode",
    "padding": "Padding",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
}
_RESULT_TYPES: dict[type[Operation], str] = {
    tfl.ArgMaxOp: "OutputType",
    tfl.ArgMinOp: "OutputType",
    tfl.ShapeOp: "OutType",
}


def element_name(op: Operation, value: SSAValue) -> str:
    type = uniform_type(value)
    name = ELEMENTS.get(str(stored_element(value)))
    if name is None or not is_tensor(value) or (type and type.granularity == "block"):
        raise op_error(op, f"cannot be written: LiteRT has no tensors of {element_of(value)}")
    return name


def builtin_name(op: Operation) -> str:
    if not isinstance(op, tfl.BuiltinOp):
        raise op_error(op, "cannot be written: conv-opt does not define it")
    return op.name.removeprefix("tfl.").upper()


def operand_name(op: Operation, place: int) -> str:
    """Such as `filter`. A list of operands has one name."""
    declared = op.get_irdl_definition().operands if isinstance(op, TensorOp) else []
    return declared[min(place, len(declared) - 1)][0] if declared else "input"


def custom_of(op: Operation) -> tuple[str, bytes] | None:
    """The code and the options of a `tfl.custom`."""
    return (op.custom_code, op.custom_option) if isinstance(op, tfl.CustomOp) else None


def options_of(op: Operation) -> tuple[str, dict[str, Any]]:
    """The name of the op's table, which is empty if it needs none, and the table's fields."""
    assert isinstance(op, TensorOp)
    fields = {
        camel_case(key): f"{ENUMS[key]}.{getattr(op, key)}" if key in ENUMS else getattr(op, key)
        for key in declared_properties(type(op))
        if key != "qtype"
    }
    if field := _RESULT_TYPES.get(type(op)):
        fields[field] = f"TensorType.{element_name(op, op.result)}"
    return (table_of(type(op)) if fields else ""), fields


def table_of(op_class: type[Operation]) -> str:
    name = op_class.name.removeprefix("tfl.")
    return f"{_TABLE_OF.get(name) or camel_case(name)}Options"


def camel_case(name: str) -> str:
    return name.title().replace("_", "")
