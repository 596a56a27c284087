"""The version of each operator: the first whose kernel had all that the op needs.

An older runtime then refuses the file, where it would compute something else.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from xdsl.ir import Operation

from conv_opt.dialects import tfl
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_name, rank_of, shape_of, stored_element

_INT8_IN_2 = """ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION
DEPTH_TO_SPACE DEQUANTIZE EQUAL EXP GATHER GELU GREATER GREATER_EQUAL LESS LESS_EQUAL LOG LOGISTIC
LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NOT_EQUAL PACK PAD PADV2 REDUCE_MAX
REDUCE_MIN REDUCE_PROD RELU RELU6 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SELECT SLICE SOFTMAX
SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH
TOPK_V2 TRANSPOSE TRANSPOSE_CONV UNPACK L2_NORMALIZATION"""

_BY_ELEMENT: dict[str, dict[str, int]] = {
    "i8": dict.fromkeys(_INT8_IN_2.split(), 2)
    | dict.fromkeys(("BROADCAST_TO", "CONV_2D", "DEPTHWISE_CONV_2D", "FILL", "REVERSE_V2"), 3)
    | {"CAST": 3, "FULLY_CONNECTED": 4, "TILE": 3},
    "ui8": {"UNPACK": 2},
    "i16": dict.fromkeys(("BROADCAST_TO", "CONCATENATION", "DEQUANTIZE", "FILL", "GATHER_ND"), 3)
    | dict.fromkeys(("GATHER", "RESIZE_NEAREST_NEIGHBOR", "SLICE", "SPLIT", "UNPACK"), 4)
    | {"PACK": 3, "TRANSPOSE": 5},
    "i32": {"ABS": 5, "SIGN": 2, "SPLIT": 3, "WHERE": 2},
    "i64": {"ADD": 4, "MUL": 5, "RANGE": 2, "SUB": 4, "WHERE": 2},
    "i1": dict.fromkeys(("ARG_MAX", "ARG_MIN", "GATHER", "STRIDED_SLICE", "TRANSPOSE", "UNPACK"), 3)
    | {"FILL": 2, "GATHER_ND": 5, "REVERSE_V2": 2},
    "f32": {"FLOOR_DIV": 2, "WHERE": 2},
    "ui16": {"CAST": 4},
    "ui32": {"CAST": 2},
    "f16": {"CAST": 5, "DEQUANTIZE": 3},
    "f64": {"CAST": 5},
    "bf16": {"CAST": 7},
}
"""By the elements of the main operand."""

_ABOVE_RANK_4 = {
    "DIV": 2, "MAXIMUM": 3, "MINIMUM": 3, "PAD": 4, "PADV2": 4, "SELECT": 3, "SLICE": 5,
    "STRIDED_SLICE": 4, "SUB": 3, "TRANSPOSE": 4,
}  # fmt: skip


def _is_hybrid(op: tfl.LayerOp) -> bool:
    return op.is_hybrid


def _is_per_axis(value: Any) -> bool:
    return (type := uniform_type(value)) is not None and type.axis is not None


def _last_size(value: Any) -> int | None:
    return (shape_of(value) or (None,))[-1]


def _scales_up(op: Any) -> bool:
    scales = [
        type.scales[0] for value in (*op.operands, op.result) if (type := uniform_type(value))
    ]
    return len(scales) == 3 and scales[0] * scales[1] >= scales[2]


_BY_FEATURE: dict[str, dict[int, Callable[[Any], object]]] = {
    "BATCH_MATMUL": {4: lambda op: op.asymmetric_quantize_inputs},
    "BATCH_TO_SPACE_ND": {3: lambda op: rank_of(op.input) != 4},
    "BROADCAST_TO": {2: lambda op: True},
    "CONV_2D": {
        2: _is_hybrid,
        5: lambda op: _is_hybrid(op) and _is_per_axis(op.filter),
        6: lambda op: _last_size(op.input) != _last_size(op.filter),
    },
    "DEPTHWISE_CONV_2D": {
        2: lambda op: op.dilations != (1, 1),
        4: _is_hybrid,
        6: lambda op: _is_hybrid(op) and _is_per_axis(op.filter),
    },
    "DEQUANTIZE": {5: lambda op: _is_per_axis(op.input)},
    "FULLY_CONNECTED": {
        3: _is_hybrid,
        5: lambda op: op.keep_num_dims,
        9: lambda op: _is_hybrid(op) and op.asymmetric_quantize_inputs,
        12: lambda op: _is_hybrid(op) and _is_per_axis(op.filter),
    },
    "GATHER": {5: lambda op: op.batch_dims},
    "MUL": {3: _scales_up},
    "QUANTIZE": {
        2: lambda op: str(stored_element(op.result)) == "i16",
        3: lambda op: _is_per_axis(op.result),
    },
    "RESIZE_BILINEAR": {3: lambda op: op.half_pixel_centers},
    "RESIZE_NEAREST_NEIGHBOR": {3: lambda op: op.half_pixel_centers or op.align_corners},
    "SPACE_TO_BATCH_ND": {3: lambda op: rank_of(op.input) != 4},
    "STRIDED_SLICE": {6: lambda op: op.ellipsis_mask or op.new_axis_mask, 8: lambda op: op.offset},
    "TRANSPOSE": {6: lambda op: (rank_of(op.input) or 0) > 5},
    "TRANSPOSE_CONV": {
        2: _is_hybrid,
        3: lambda op: not tfl.is_absent(op.bias),
        4: lambda op: op.fused_activation_function != "NONE",
    },
}


_FIRST_RELEASE = (1, 14)
"""The first with int8 kernels. It has whatever `_RELEASES` does not list."""
_RELEASES = {
    (1, 15): "DEQUANTIZE:3 GATHER:3 HARD_SWISH:1 IF:1 MUL:3 QUANTIZE:2 SUM:2 TRANSPOSE:3 WHILE:1",
    (2, 0): "FULLY_CONNECTED:5",
    (2, 1): """DEPTH_TO_SPACE:1 FULLY_CONNECTED:6 NON_MAX_SUPPRESSION_V4:1 NON_MAX_SUPPRESSION_V5:1
        RELU:2 SCATTER_ND:1 STRIDED_SLICE:3""",
    (2, 2): """DEPTHWISE_CONV_2D:4 RESIZE_BILINEAR:3 REVERSE_V2:2 SELECT_V2:1 STRIDED_SLICE:4
        TRANSPOSE_CONV:2 UNPACK:3""",
    (2, 3): """BATCH_MATMUL:1 BATCH_TO_SPACE_ND:3 CONCATENATION:3 DEPTHWISE_CONV_2D:5 DIV:2 FILL:2
        FULLY_CONNECTED:7 MAXIMUM:3 MINIMUM:3 MIRROR_PAD:2 PACK:3 RESIZE_NEAREST_NEIGHBOR:3
        SPACE_TO_BATCH_ND:3 SPLIT:4 SPLIT_V:2 SUB:3 TRANSPOSE:4 TRANSPOSE_CONV:3 UNPACK:4""",
    (2, 4): """ABS:2 CONV_2D:5 CUMSUM:1 GATHER:4 RESIZE_NEAREST_NEIGHBOR:4 SLICE:4 SUB:4
        TRANSPOSE:5""",
    (2, 5): """BATCH_MATMUL:4 BROADCAST_TO:2 COMPLEX_ABS:1 CONV_3D:1 DEPTH_TO_SPACE:2 FILL:3
        GATHER:5 GATHER_ND:3 IMAG:1 REAL:1 REVERSE_V2:3 RFFT2D:1 RSQRT:2 SLICE:5
        SQUARED_DIFFERENCE:2""",
    (2, 6): """ADD:4 BROADCAST_ARGS:1 CONV_3D_TRANSPOSE:1 MUL:5 PAD:4 PADV2:4 REDUCE_ALL:1
        REDUCE_PROD:2 STRIDED_SLICE:6""",
    (2, 7): "CAST:2 DEQUANTIZE:5 QUANTIZE:3",
    (2, 8): "CAST:3 TILE:3 WHERE:2",
    (2, 9): "ARG_MAX:3 ARG_MIN:3 CAST:4 CONV_2D:6 DYNAMIC_UPDATE_SLICE:1 GELU:1",
    (2, 10): "ATAN2:1 RELU_0_TO_1:1",
    (2, 11): "SIGN:1",
    (2, 12): "ABS:5 CAST:5 EXP:2 SELECT:3 SIGN:2 TRANSPOSE:6",
    (2, 13): "BITCAST:1 BITWISE_XOR:1 RIGHT_SHIFT:1 TRANSPOSE_CONV:4",
    (2, 14): "RANGE:2 STRIDED_SLICE:8",
    (2, 15): "LOG:2",
    (2, 16): "GATHER_ND:5",
    (2, 17): "CAST:7 FULLY_CONNECTED:12",
    (2, 21): "SQRT:2",
}
"""The operators and versions, among those that we write, that each TensorFlow release brought."""


def oldest_runtime(operators: Iterable[tuple[str, int]]) -> str:
    """The release that has each of these builtins in its version."""
    needed = {f"{builtin}:{n}" for builtin, version in operators for n in range(1, version + 1)}
    releases = (release for release, new in _RELEASES.items() if needed & set(new.split()))
    return "{}.{}.0".format(*max(releases, default=_FIRST_RELEASE))


def version_of(builtin: str, op: Operation) -> int:
    assert isinstance(op, TensorOp)
    return max(_needs(builtin, op))


def _needs(builtin: str, op: TensorOp) -> Iterator[int]:
    for value in (op.operands[op.MAIN], *(op.results if builtin == "CAST" else ())):
        yield _BY_ELEMENT.get(element_name(stored_element(value)), {}).get(builtin, 1)
    if any((rank_of(value) or 0) > 4 for value in op.operands):
        yield _ABOVE_RANK_4.get(builtin, 1)
    yield from (number for number, applies in _BY_FEATURE.get(builtin, {}).items() if applies(op))
