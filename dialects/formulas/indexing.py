"""NumPy's indices, whose bounds may be sizes that are only known at run time."""

from collections.abc import Sequence
from typing import Any, cast

from conv_opt.dialects import tf
from conv_opt.dialects.formulas.sizes import MAX_SIZE, Dim, Dims, SizeBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir.shapes import require


def index_of(op: tf.StridingOp, rank: int, begin: Tensor, end: Tensor, steps: Tensor) -> list[Any]:
    first, last = (cast(Any, bounds.entries()) for bounds in (begin, end))
    return op.index_for(rank, first, last, steps.constant_ints("strides"))


def indexed(x: Tensor, index: Sequence[Any]) -> Tensor:
    """x[::-1, 2, None]  =>  reverse, slice, reshape. The index has an entry for every axis."""
    entries = (entry for entry in index if entry is not None)
    ranges = [_range(x.build, *each) for each in zip(entries, x.dims, strict=True)]
    x = x.reverse([axis for axis, (_, _, step) in enumerate(ranges) if step < 0])
    x = x.slice([r[0] for r in ranges], [r[1] for r in ranges], [abs(r[2]) for r in ranges])
    sizes = iter(x.dims)
    sliced = [(entry, 1 if entry is None else next(sizes)) for entry in index]
    return x.reshape([n for entry, n in sliced if entry is None or isinstance(entry, slice)])


def scattered_back(part: Tensor, index: Sequence[Any], dims: Dims) -> Tensor:
    """zeros(dims)[::-1, 2, None] = part  =>  reshape, pad, reverse"""
    kept = [i for i, entry in enumerate(index) if entry is None or isinstance(entry, slice)]
    require(len(kept) == len(part.dims), "has a gradient of another rank than the slice")
    length_of = dict(zip(kept, part.dims, strict=True))
    axes = [(entry, length_of.get(i, 1)) for i, entry in enumerate(index) if entry is not None]
    pads, gaps, flipped = list[tuple[Dim, Dim]](), list[int](), list[int]()
    for axis, ((entry, length), size) in enumerate(zip(axes, dims, strict=True)):
        start, _, step = _range(part.build, entry, size)
        gaps.append(0 if length in (0, 1) else abs(step) - 1)
        span = part.build.maximum((length - 1) * abs(step) + 1, 0) if gaps[-1] else length
        pads.append((0, 0) if entry == slice(None, None, 1) else (start, size - start - span))
        flipped += [axis] * (step < 0)
    return part.reshape([length for _, length in axes]).pad(pads, 0, gaps).reverse(flipped)


def _range(build: SizeBuilder, entry: Any, size: Dim) -> tuple[Dim, Dim, int]:
    """The start, the limit and the step. With a negative step, they apply to the reversed axis."""
    if not isinstance(entry, slice):
        start = build.if_negative(entry, size + entry, entry)
        return start, start + 1, 1
    bounds = cast("slice[Dim | None, Dim | None, int]", entry)
    first, last, step = bounds.start, bounds.stop, bounds.step
    if not isinstance(size, int) or size <= MAX_SIZE:
        # Any larger step takes one element too.
        step = max(-MAX_SIZE, min(step, MAX_SIZE))

    def clamped(bound: Dim) -> Dim:
        # Counted from the other end, index i is -1 - i.
        bound = bound if step > 0 else -1 - bound
        if isinstance(bound, int) and not isinstance(size, int) and abs(bound) >= MAX_SIZE:
            return size if bound > 0 else 0
        if bound == 0:
            return 0
        return build.if_negative(bound, build.maximum(size + bound, 0), build.minimum(bound, size))

    start, limit = 0 if first is None else clamped(first), size if last is None else clamped(last)
    return start, limit if start == 0 else build.maximum(limit, start), step
