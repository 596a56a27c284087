"""Which scales and shifts before a convolution may move into its weights.

    Conv2D(round(x * s + t), round(w))    or    Conv2D(round(x), round(w * s)) + sum(w * t)

In float the two are equal. But a model scales and shifts its channels to make them alike, so the
second form rounds an `x` that may have one huge channel, or a large offset. It is the better one
only if `x` is rounded anyway.
"""

from dataclasses import dataclass
from functools import cache

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import collecting_remarks
from conv_opt.ir.layers import Affine
from conv_opt.lazy import np
from conv_opt.passes.fusion.batch_norm import fold_batch_norms
from conv_opt.passes.fusion.inputs import fold_inputs
from conv_opt.passes.quantization.borders import Borders
from conv_opt.passes.quantization.units import units_of

_MAX_SPREAD = 1.25
"""Between the largest scale and the smallest. No channel then loses a third of a bit."""


@dataclass(frozen=True)
class InputFolding:
    static: bool
    """Whether tensors get ranges, and pass from one layer to the next as integers."""
    integer_arguments: bool
    integers_only: bool

    def __call__(self, function: FuncOp) -> None:
        @cache
        def analysed() -> tuple[set[Operation], Borders]:
            with collecting_remarks():
                units = units_of(function) if self.static else []
            averages = {op for unit in units if unit.kind in ("pool", "mean") for op in unit.ops}
            return averages, Borders(units, (), function.args if self.integer_arguments else ())

        def may_fold(op: Operation, x: SSAValue, total: Affine) -> bool:
            averages, borders = analysed()
            if op in averages:  # Without its division, the sum has no int8 kernel.
                return False
            return self.integers_only or borders.is_int8(x) or _is_even(total)

        # A batch norm that is still there would hide that its layer's result is int8.
        fold_batch_norms(function, keep_activations=True)
        fold_inputs(function, may_fold)


def _is_even(affine: Affine) -> bool:
    """Whether it leaves the 256 levels about where they were, in every channel."""
    if affine.shift is not None and affine.shift.any():
        return False
    sizes = np.abs(1 if affine.scale is None else affine.scale)
    return bool(sizes.max() <= _MAX_SPREAD * sizes.min())
