"""The ops that reports and pictures single out, in every dialect."""

import re
from math import prod

from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import op_name
from conv_opt.ir.constants import is_constant
from conv_opt.ir.dense import elements_of
from conv_opt.ir.scalars import scalar_of
from conv_opt.ir.symbols import callee_of
from conv_opt.ir.tensors import shape_of, stored_element
from conv_opt.ir.walking import all_ops

# By name, so that ops which we only pass through count too, and no dialect has to be imported.
_CONVOLUTION = re.compile(
    r"""tf\.(_Fused|Depthwise)?Conv[23][Dd]\w* | tf\.(Conv|XlaConv|XlaConvV2)
    | (mhlo|stablehlo)\.(convolution|dynamic_conv)
    | tfl\.((depthwise_)?conv_[23]d(_transpose)?|transpose_conv)
    | onnx\.Conv(Transpose)? | linalg\.conv_\w+""",
    re.VERBOSE,
)
TRANSPOSES = {
    "tf.Transpose",
    "mhlo.transpose",
    "stablehlo.transpose",
    "tfl.transpose",
    "onnx.Transpose",
}
_CASTS = {
    *(f"quantization.{kind}cast" for kind in "qds"),
    *(
        f"{prefix}{kind}quantize"
        for prefix in ("stablehlo.uniform_", "tfl.")
        for kind in ("", "de")
    ),
    "conv_opt.dynamic_quantize",
}
_COMPOSITE = re.compile(r"composite_(\w+?)_fn(?:_\d+)*")


def _kind(op: Operation) -> str:
    return f"onnx.{getattr(op, 'kind', '')}" if op.name == "onnx.node" else op_name(op)


def is_convolution(op: Operation) -> bool:
    """Forward, transposed or a gradient."""
    return _CONVOLUTION.fullmatch(_kind(op)) is not None


def is_transpose(op: Operation) -> bool:
    return _kind(op) in TRANSPOSES and len(op.results) == 1 and bool(op.operands)


def is_quantization_cast(op: Operation) -> bool:
    return op.name in _CASTS


def filter_of(op: Operation) -> SSAValue | None:
    """A convolution's filter, or the gradient of that."""
    if not is_convolution(op):
        return None
    candidates = op.results if "BackpropFilter" in op_name(op) else op.operands[1:]
    return next(iter(candidates), None)


def composite_kind(op: Operation) -> str | None:
    """`conv2d_with_bias`, for a call of `composite_conv2d_with_bias_fn_3`."""
    match = _COMPOSITE.fullmatch(callee_of(op) or "")
    return match[1] if match else None


def least_bytes(value: SSAValue) -> int:
    """The size of the tensor, with 1 for every size that is not known."""
    scalar = scalar_of(stored_element(value))
    sizes = (1 if size is None else size for size in shape_of(value) or ())
    return prod(sizes) * (scalar.size if scalar else 1)


def constant_bytes(top: Operation) -> int:
    """A splat takes those of one element."""
    constants = (elements_of(op.properties["value"]) for op in all_ops(top) if is_constant(op))
    return sum(each.stored_count * each.scalar.size for each in constants if each)


def format_bytes(count: int, exact: bool) -> str:
    if not exact:
        return ">=" + format_bytes(count, True)
    for unit, size in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            whole, tenths = divmod((10 * count + size // 2) // size, 10)
            return f"{whole}.{tenths} {unit}"
    return f"{count} B"
