"""Rules that TensorFlow's verifier applies to many ops, in its words: suites expect them."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import combinations

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import static_ints
from conv_opt.ir import shapes
from conv_opt.ir.compatibility import same_element
from conv_opt.ir.constants import constant_of
from conv_opt.ir.shapes import Shape, ShapeError, Size, Sizes, require
from conv_opt.ir.tensors import rank_of, shape_of


def literal_ints(value: SSAValue) -> tuple[int, ...] | None:
    """Of a constant only. The verifier doesn't follow shape arithmetic, as inference does."""
    return static_ints(value) if constant_of(value) else None


def same_size(a: Size, b: Size) -> bool:
    return a is None or b is None or a == b


def has_rank(value: SSAValue, *ranks: int) -> bool:
    """An unranked value may have any."""
    return rank_of(value) in (None, *ranks)


def is_axis(axis: int, rank: int) -> bool:
    return -rank <= axis < rank


def require_rank(value: SSAValue, rank: int, what: str) -> None:
    require(has_rank(value, rank), f"requires {what} to be {rank}D tensor")


def require_same_element(*values: SSAValue) -> None:
    alike = all(same_element(values[0], value) for value in values[1:])
    require(alike, "requires compatible element types for all operands and results")


def require_same_shape(*values: SSAValue) -> None:
    alike = all(shapes.compatible(a, b) for a, b in combinations(map(shape_of, values), 2))
    require(alike, "requires the same shape for all operands and results")


def require_same_type(op: Operation) -> None:
    require_same_shape(*op.operands, *op.results)
    require_same_element(*op.operands, *op.results)


def broadcast_or_fail(operands: Iterable[Shape], message: str) -> Shape:
    try:
        return reduce(shapes.broadcast, operands, ())
    except ShapeError:
        raise ShapeError(message) from None


def require_broadcast(op: Operation) -> None:
    """Only the result's last axes are looked at: it may have more than its operands."""
    ranked = [shape for shape in map(shape_of, op.operands) if shape is not None]
    joint = broadcast_or_fail(ranked, "operands don't have broadcast-compatible shapes") or ()
    if (result := shape_of(op.results[0])) is not None:
        require(
            shapes.compatible(joint, result[max(len(result) - len(joint), 0) :]),
            f"result type '{_crossed(result)}' not broadcast compatible with broadcasted "
            f"operands's shapes '{_crossed(joint)}'",
        )


def _crossed(shape: Sizes) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)


def require_joinable(values: Sequence[SSAValue], free_axes: int) -> None:
    """The values have one rank, and differ in size along no more than `free_axes` axes."""
    common: dict[int, Size] = {}
    free: set[int] = set()
    rank = next((rank for rank in map(rank_of, values) if rank is not None), None)
    for value in values:
        misfit = f"operand type '{value.type}' is not compatible with preceding operands; expected"
        require(rank_of(value) in (None, rank), f"{misfit} rank: {rank}")
        for axis, size in enumerate(shape_of(value) or ()):
            if size is not None and common.setdefault(axis, size) != size:
                free.add(axis)
                require(
                    len(free) <= free_axes, f"{misfit} dimension at index {axis}: {common[axis]}"
                )
