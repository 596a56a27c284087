"""Shapes as plain tuples. None is a dynamic size, or a whole shape of unknown rank."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from math import prod
from typing import TypeGuard

Size = int | None
Sizes = tuple[Size, ...]
Shape = Sizes | None


class ShapeError(ValueError):
    """Sizes, axes or attributes contradict each other."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise ShapeError(message)


def is_static(shape: Sequence[Size] | None) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def count(shape: Sequence[Size] | None) -> Size:
    """The number of elements."""
    return prod(shape) if is_static(shape) else None


def total(sizes: Iterable[Size]) -> Size:
    sizes = tuple(sizes)
    return sum(sizes) if is_static(sizes) else None


def quotient(size: Size, divisor: Size) -> Size:
    """For a division that must be exact."""
    if size is None or divisor is None:
        return None
    require(divisor > 0 and size % divisor == 0, f"needs {size} to be divisible by {divisor}")
    return size // divisor


def ranked(shape: Shape, rank: int) -> Sizes:
    if shape is None:
        return (None,) * rank
    require(len(shape) == rank, f"needs rank {rank}, but got {formatted(shape)}")
    return shape


def normal_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"has axis {axis}, which is out of range for rank {rank}")
    return axis % rank


def replaced(shape: Sizes, axis: int, *sizes: Size) -> Sizes:
    """The shape with any number of sizes in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def compatible(a: Shape, b: Shape) -> bool:
    if a is None or b is None or a == b:
        return True
    return len(a) == len(b) and all(
        x is None or y is None or x == y for x, y in zip(a, b, strict=True)
    )


def merge(a: Shape, b: Shape) -> Shape:
    """All that two descriptions of one tensor say about it."""
    if a is None or b is None or a == b:
        return b if a is None else a
    require(compatible(a, b), f"needs equal shapes, but got {formatted(a)} and {formatted(b)}")
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def join(a: Shape, b: Shape) -> Shape:
    """What is known of a tensor that has one of two shapes."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def broadcast(a: Shape, b: Shape) -> Shape:
    if a is None or b is None:
        return None
    sizes: list[Size] = []
    for x, y in zip_longest(reversed(a), reversed(b), fillvalue=1):
        if x is not None and y is not None and x != y and 1 not in (x, y):
            raise ShapeError(
                f"operands don't have broadcast-compatible shapes: {formatted(a)}, {formatted(b)}"
            )
        sizes.append(y if x == 1 or (x is None and y != 1) else x)
    return tuple(reversed(sizes))


def formatted(shape: Sequence[Size] | None) -> str:
    if shape is None:
        return "[*]"
    return "[" + ", ".join("?" if size is None else str(size) for size in shape) + "]"
