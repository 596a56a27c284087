"""Integer forms of what has no int8 kernel of its own, for a file without a float tensor.

A short normalization is L2_NORMALIZATION, and a function of one number is a table for GATHER.
The quantizer is imported late, so that a float model exports without it.
"""

from math import sqrt
from typing import cast

from xdsl.dialects.builtin import ModuleOp, i8, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import CompileError
from conv_opt.dialects import tfl
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.sizes import product
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import UniformType, arrays
from conv_opt.dialects.quant.casts import Quantize, uniform_type
from conv_opt.ir.constants import constant_of, is_constant
from conv_opt.ir.layout import inverse
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.tensors import is_float, with_element
from conv_opt.ir.walking import ops_of
from conv_opt.lazy import Array, np
from conv_opt.passes.general import qdq
from conv_opt.passes.quantization import litert, marks
from conv_opt.passes.targets.tflite.int8 import int8_source, int8_type
from conv_opt.passes.targets.tflite.stored_weights import Stored, quantized_constant
from conv_opt.registry import imported_late
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.pattern import Pattern

float_errors = imported_late("quantization.integers:float_errors")
is_pointwise = imported_late("quantization.integers:is_pointwise")
unit_length_at = imported_late("quantization.norms:unit_length_at")

_MAX_RANK = 4
_MAX_OPS = 200


def integer_functions(top: ModuleOp) -> list[FuncOp]:
    return [each for each in all_functions(top) if marks.INTEGERS_ONLY in each.attributes]


class UseL2Normalization(Pattern):
    """qcast(x * Rsqrt(Sum(x * x) + epsilon))  =>  l2_normalization(x), for an x in int8

    The kernel has no epsilon. If that is more than rounding x adds to the sum, its root is one
    more element of x.
    """

    ROOT = Quantize
    DIALECT = "tf"

    def rewrite(self, op: Quantize, build: Builder) -> SSAValue | None:
        last, result = op.operands[0].owner, UniformType.of(*litert.FIXED_RESULTS["unit_length"])
        found = unit_length_at(last) if isinstance(last, Operation) else None
        type = found and qdq.source_type(found.x)
        if not found or not type or type.storage_type != i8 or type.granularity != "tensor":
            return None
        if uniform_type(op.result) != result:
            return None
        x = FormulaBuilder(op).tensor(found.x)
        order, kept = [*x.axes_except(found.axes), *found.axes], len(x.axes) - len(found.axes)
        moved = rows = x.transpose(order)
        if found.axes[1:] or kept >= _MAX_RANK:
            rows = moved.reshape([product(moved.dims[:kept]), product(moved.dims[kept:])])
        y = _unit_rows(rows, type, result, sqrt(found.epsilon))
        y = (y if rows is moved else y.reshape(moved.dims)).transpose(inverse(order))
        return qdq.quantize(build, y.value, result)


def _unit_rows(rows: Tensor, type: UniformType, result: UniformType, extra: float) -> Tensor:
    axis, build, count = rows.axes[-1], rows.build, cast(int, rows.dims[-1])
    is_padded = extra > type.scales[0] * sqrt(count / 12)
    low, high = arrays.dequantize(np.array(type.storage_range), type).tolist()
    type = arrays.asymmetric(low, extra) if is_padded and extra > high else type
    x = qdq.quantize(build, (rows.pad_axis(axis, 0, 1, extra) if is_padded else rows).value, type)
    y = build(
        tfl.L2NormalizationOp, x, type=with_element(x, result), fused_activation_function="NONE"
    )
    floats = rows.of(qdq.dequantize(build, y))
    return floats.slice_axis(axis, 0, count) if is_padded else floats


class UseTable(Pattern):
    """quantize(f(dequantize(x)))  =>  gather(the 256 results of f, cast(x) + 128)

    The kernel of `rsqrt`, which more accelerators have, is used where it gives the same results.
    """

    ROOT = tfl.QuantizeOp
    DIALECT = "tf"

    def rewrite(self, op: tfl.QuantizeOp, build: Builder) -> SSAValue | None:
        ops, type = _pointwise_before(op.input), int8_type(op.result)
        inputs = {x for each in ops for x in each.operands if x.owner not in ops}
        sources = {int8_source(x) for x in inputs if not constant_of(x)}
        if type is None or len(sources) != 1 or (x := sources.pop()) is None:
            return None
        own = cast(UniformType, int8_type(x))
        levels = arrays.dequantize(np.arange(-128, 128, dtype=np.int8), own)
        with np.errstate(all="ignore"):
            table = arrays.quantize(_evaluated(op.input, ops, levels), type)
            roots = arrays.quantize(levels**-0.5, type)
        if levels[0] == 0 and np.abs(table.astype(int) - roots).max() <= 1:
            return build(tfl.RsqrtOp, x, type=op.result.type)
        stored = build(tfl.CastOp, x, type=with_element(x, i32))
        places = build(tfl.AddOp, stored, build.scalar(128), fused_activation_function="NONE")
        results = quantized_constant(build, Stored(table, type))
        return build(tfl.GatherOp, results, places, axis=0, type=op.result.type)


def _pointwise_before(value: SSAValue) -> list[TensorOp]:
    found: list[TensorOp] = []
    pending = [value]
    while pending and len(found) < _MAX_OPS:
        op = pending.pop().owner
        if isinstance(op, TensorOp) and op not in found and is_pointwise(op):
            found.append(op)
            pending += op.operands
    return found


def _evaluated(result: SSAValue, ops: list[TensorOp], levels: Array) -> Array:
    known: dict[SSAValue, Array] = {}

    def array_of(x: SSAValue) -> Array:
        if elements := constant_of(x):
            return np.full(levels.shape, elements.array().flat[0])
        if x not in known and isinstance(op := x.owner, TensorOp) and op in ops:
            known[x] = op.evaluate(*map(array_of, op.operands))
        return known.get(x, levels)

    return array_of(result)


def require_integers(function: FuncOp) -> None:
    """--quantize has planned integer kernels for all ops, but LiteRT may lack one."""
    floats = [op for op in ops_of(function) if any(map(is_float, op.results))]
    computing = [op for op in floats if not (is_constant(op) or isinstance(op, tfl.DequantizeOp))]
    if floats:
        left = computing or floats
        reasons = dict.fromkeys(left, "stays in float: LiteRT has no int8 kernel that takes it")
        raise CompileError(*float_errors(left, reasons))
