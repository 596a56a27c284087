"""What rules read from the operands that hold sizes, and what they ask of the others."""

from xdsl.ir import SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects.formulas.sizes import Dim, Dims
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import shape_of


def sizes_in(sizes: Tensor, result: SSAValue) -> Dims:
    """The shape that an operand holds, made as static as the type of the result says it is."""
    entries = sizes.entries()
    declared = shape_of(result) or (None,) * len(entries)
    require(len(declared) == len(entries), "has sizes that contradict each other")
    return tuple(entry if n is None else n for entry, n in zip(entries, declared, strict=True))


def size_in(size: Tensor, result: SSAValue, axis: int) -> Dim:
    """Likewise for a scalar that gives one axis of the result."""
    declared = (shape_of(result) or ())[axis:][:1]
    return declared[0] if declared and declared[0] is not None else size.entries()[0]


def target_sizes(size: Tensor, result: SSAValue) -> Dims:
    """Likewise for the height and the width of an image."""
    declared = (shape_of(result) or (None,) * 4)[1:3]
    return tuple(n or entry for n, entry in zip(declared, size.entries(), strict=True))


def require_order(x: Tensor) -> None:
    if x.scalar.kind == "complex":
        raise Declined("complex numbers have no order")
