"""mode=float16, in which only the weights are rounded."""

from xdsl.dialects.builtin import f16, f32
from xdsl.ir import Operation, SSAValue

from conv_opt.ir.tensors import with_element
from conv_opt.lazy import Array, np
from conv_opt.rewrite.builder import Builder

BEYOND_F16 = "not quantized: its weights are too large or too small for f16"
_MAX_ERROR = 2.0**-9
"""Four times what rounding costs within f16's normal range."""


def fits_f16(weights: Array) -> bool:
    """Whether none becomes infinite, and what underflows is too small to matter."""
    with np.errstate(over="ignore", under="ignore"):
        error = np.abs(weights.astype(np.float16) - weights).max()
    return bool(error <= _MAX_ERROR * np.abs(weights).max())


def stored_in_f16(layer: Operation, weights: Array) -> SSAValue:
    """Cast(f16 Const)"""
    build = Builder(layer)
    halves = build.array(weights.astype(np.float16), f16)
    return build.as_type(halves, with_element(halves, f32))
