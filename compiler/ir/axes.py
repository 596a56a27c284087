"""Arithmetic on axis orders."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from conv_opt.ir.layout import Permutation, inverse
from conv_opt.ir.shapes import Sizes

View = tuple[int | None, ...]
"""A permutation that may also add axes: None is a new axis of size 1."""


@lru_cache(maxsize=64)
def identity(rank: int) -> Permutation:
    return tuple(range(rank))


@lru_cache(maxsize=1024)
def then(first: Permutation, second: View) -> View:
    """The one view that equals both in a row."""
    return tuple(None if axis is None else first[axis] for axis in second)


@lru_cache(maxsize=1024)
def relative(given: Permutation, wanted: View) -> View:
    """The view that makes `wanted` out of `given`."""
    return then(inverse(given), wanted)


@lru_cache(maxsize=1024)
def without_new_axes(view: View) -> Permutation:
    return tuple(axis for axis in view if axis is not None)


@lru_cache(maxsize=4096)
def memory_order(shape: Sizes, view: View) -> tuple[int, ...]:
    """Views with the same memory order differ only by a reshape."""
    return tuple(axis for axis in view if axis is not None and shape[axis] != 1)


@lru_cache(maxsize=4096)
def viewed(shape: Sizes, view: View) -> Sizes:
    return tuple(1 if axis is None else shape[axis] for axis in view)


@lru_cache(maxsize=1024)
def broadcast_view(permutation: Permutation, rank: int) -> View:
    """What an operand of lower rank needs, to broadcast against a permuted one: C => C11."""
    missing = len(permutation) - rank
    view = [axis - missing if axis >= missing else None for axis in permutation]
    while view and view[0] is None:
        del view[0]
    return tuple(view)


def dropping(permutation: Permutation, axes: Collection[int]) -> Permutation:
    """The permutation of what remains without these axes."""
    kept = [axis for axis in permutation if axis not in axes]
    return inverse(inverse(kept))


def completed(order: Sequence[int], rank: int) -> Permutation:
    """Adds each axis that `order` lacks, right behind the axis that it used to follow."""
    axes = list(order)
    for axis in range(rank):
        if axis not in axes:
            axes.insert(axes.index(axis - 1) + 1 if axis else 0, axis)
    return tuple(axes)


Group = tuple[tuple[int, ...], tuple[int, ...]]


def reshape_groups(source: Sequence[object], target: Sequence[object]) -> list[Group]:
    """The runs of axes that a reshape turns into each other, without those of size 1.

    [2, 6, 5] to [2, 3, 2, 5] gives (0,) to (0,), (1,) to (1, 2), and (2,) to (3,).
    A symbol for a dynamic size only matches itself, and None nothing. Runs are matched from both
    ends, and what remains in the middle is one group.
    """
    left = [axis for axis, size in enumerate(source) if size != 1]
    right = [axis for axis, size in enumerate(target) if size != 1]
    groups: list[Group] = []
    for _ in ("front", "back"):
        while lengths := _equal_runs([source[a] for a in left], [target[a] for a in right]):
            n, m = lengths
            groups.append((tuple(sorted(left[:n])), tuple(sorted(right[:m]))))
            del left[:n], right[:m]
        left.reverse()
        right.reverse()
    return [*groups, (tuple(left), tuple(right))]


def _equal_runs(left: Sequence[object], right: Sequence[object]) -> tuple[int, int] | None:
    """The lengths of the shortest prefixes that hold the same number of elements."""
    if left and right and left[0] is not None and left[0] == right[0]:
        return 1, 1
    lengths, products = [0, 0], [1, 1]
    while not all(lengths) or products[0] != products[1]:
        side = int(products[1] < products[0])
        sizes = (left, right)[side]
        size = sizes[lengths[side]] if lengths[side] < len(sizes) else None
        if not isinstance(size, int) or size == 0:
            return None
        products[side] *= size
        lengths[side] += 1
    return lengths[0], lengths[1]


def through_reshape(
    source: Sequence[object], target: Sequence[object], permutation: Permutation
) -> Permutation | None:
    """The target's permutation that matches the source's. None if that tears a group apart."""
    order = tuple(axis for axis in permutation if source[axis] != 1)
    placed: list[tuple[int, tuple[int, ...]]] = []
    for before, after in reshape_groups(source, target):
        start = order.index(before[0]) if before else -1
        if before and order[start : start + len(before)] != before:
            return None
        placed.append((start, after))
    return completed([axis for _, after in sorted(placed) for axis in after], len(target))
