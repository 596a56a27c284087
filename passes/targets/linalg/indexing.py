"""Ops in which the data says where an element comes from or goes to."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import i32

from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.tensors import element_of
from conv_opt.passes.targets.linalg.builder import Dims, LinalgBuilder, Tensor
from conv_opt.passes.targets.linalg.elementwise import apply_region
from conv_opt.passes.targets.linalg.scalars import INDEX, Dim, Number, clamped
from conv_opt.rewrite.rules import Rules

RULES = Rules[Callable[..., Any]]()


def _window_axes(op: hlo.IndexedOp, rank: int) -> dict[int, int]:
    """For each axis of the slices that runs along the operand, the operand's axis."""
    return dict(zip(op.numbers[0], op.window_axes(rank), strict=True))


def _starts(
    build: LinalgBuilder, op: hlo.IndexedOp, indices: Tensor, outer: Dims
) -> dict[int, Number]:
    """By the operand's axis, the start of the slice that has this position among all slices."""
    *_, targets, (vector,) = op.numbers

    def start(entry: int) -> Number:
        place = [*outer[:vector], entry, *outer[vector:]] if vector < indices.rank else outer
        return build.extract(indices, place)

    return {axis: start(entry) for entry, axis in enumerate(targets)}


def _batch_position(op: hlo.IndexedOp, rank: int, outer: Dims) -> list[Dim]:
    """In the operand. It is 0 along all but the batching axes."""
    _, _, batch, index_batch, _, (vector,) = op.numbers
    places = {a: outer[b - (b > vector)] for a, b in zip(batch, index_batch, strict=True)}
    return [places.get(axis, 0) for axis in range(rank)]


@RULES.of(hlo.GatherOp, hlo.DynamicGatherOp)
def gather(
    build: LinalgBuilder, op: hlo.GatheringOp, x: Tensor, indices: Tensor, *given: Tensor
) -> Tensor:
    window, (vector,) = _window_axes(op, x.rank), op.numbers[-1]
    sizes = op.slice_sizes if isinstance(op, hlo.GatherOp) else build.sizes_in(*given)
    dims = [size for axis, size in enumerate(indices.dims) if axis != vector]
    for offset, axis in window.items():
        dims.insert(offset, sizes[axis])
    if 0 in dims:
        return build.empty(dims, x.element)
    if 0 in x.dims:
        raise Declined("reads from an empty tensor")
    room = [n - (sizes[a] if a in window.values() else 1) for a, n in enumerate(x.dims)]

    def read(position: list[Number]) -> Number:
        outer = [counter for axis, counter in enumerate(position) if axis not in window]
        at = _batch_position(op, x.rank, outer)
        for axis, start in _starts(build, op, indices, outer).items():
            at[axis] = clamped(start, room[axis])
        for offset, axis in window.items():
            at[axis] += position[offset]
        return build.extract(x, at)

    return build.tabulate(read, dims, x.element)


@RULES.of(hlo.ScatterOp)
def scatter(
    build: LinalgBuilder, op: hlo.ScatterOp, x: Tensor, indices: Tensor, updates: Tensor
) -> Tensor:
    """Slice by slice in `scf.for`, since two of them may meet."""
    window, x = _window_axes(op, x.rank), build.convert(x, element_of(op.result))
    counts = [size for axis, size in enumerate(updates.dims) if axis not in window]

    def update_all(x: Tensor, outer: Dims) -> Tensor:
        if len(outer) == len(counts):
            return _scatter_slice(build, op, x, indices, updates, outer)
        turns = counts[len(outer)]
        return build.repeat(turns, [x], lambda n, xs: [update_all(xs[0], [*outer, n])])[0]

    return x if 0 in (*x.dims, *updates.dims) else update_all(x, [])


def _scatter_slice(
    build: LinalgBuilder,
    op: hlo.ScatterOp,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    outer: Dims,
) -> Tensor:
    """A slice that juts out is moved inside, and only its elements that have an update change."""
    window = _window_axes(op, x.rank)
    lengths = {axis: updates.dims[offset] for offset, axis in window.items()}
    sizes = [lengths.get(axis, 1) for axis in range(x.rank)]
    corner, shifts = _batch_position(op, x.rank, outer), dict[int, Number]()
    for axis, start in _starts(build, op, indices, outer).items():
        corner[axis] = clamped(start, x.dims[axis] - sizes[axis])
        near = build.number(clamped(start, x.dims[axis]))
        if start.scalar.kind == "int":
            near = near.minimum(start.convert(INDEX).maximum(-sizes[axis]))
        shifts[axis] = corner[axis] - near

    def combine(old: Number) -> Number:
        places, conditions = list[Dim](build.counters(x.rank)), list[Number]()
        for axis, shift in shifts.items():
            place = shift + places[axis]
            places[axis] = clamped(place, sizes[axis] - 1)
            conditions.append(place.compare("eq", places[axis]))
        at = list(outer)
        for offset, axis in window.items():
            at.insert(offset, places[axis])
        update = build.extract(updates, at).convert(x.element)
        (new,) = apply_region(op.update_computation, [old, update])
        for condition in conditions:
            new = new.where(condition, old)
        return new

    part = build.map(combine, [build.slice(x, corner, sizes)], sizes, x.element)
    return build.update(x, part, corner) if x.dims else part


@RULES.of(hlo.SortOp)
def sort(build: LinalgBuilder, op: hlo.SortOp, *inputs: Tensor) -> Sequence[Tensor]:
    """A bitonic network: in each round, element i meets element i ^ mask, if there is one.

    Ties go by the first positions, so it is stable.
    """
    dims, axis = inputs[0].dims, op.dimension % inputs[0].rank
    if not isinstance(length := dims[axis], int):
        raise Declined("sorts along an axis of dynamic size")
    masks = [
        mask
        for level in range(max(length - 1, 0).bit_length())
        for mask in ((2 << level) - 1, *(1 << lower for lower in reversed(range(level))))
    ]
    if not masks:
        return inputs
    table = build.from_items([build.number(mask, i32) for mask in masks], [len(masks)])

    def exchange(turn: Number, rows: list[Tensor]) -> list[Tensor]:
        mask = build.extract(table, [turn]).convert(INDEX)
        outputs = [build.empty(dims, x.element).at(range(len(dims))) for x in rows]
        return build.generic(len(dims), [], outputs, lambda *_: _in_order(build, op, rows, mask))

    places = build.tabulate(lambda position: position[axis].convert(i32), dims, i32)
    return build.repeat(len(masks), [*inputs, places], exchange)[:-1]


def _in_order(
    build: LinalgBuilder, op: hlo.SortOp, rows: Sequence[Tensor], mask: Number
) -> list[Number]:
    """What each tensor has at the loops' position after one round. The last holds the places."""
    position, axis = build.counters(rows[0].rank), op.dimension % rows[0].rank
    own = position[axis]
    other = (own ^ mask).where(own ^ mask < rows[0].dims[axis], own)

    def elements_at(index: Number) -> list[Number]:
        return [build.extract(x, [*position[:axis], index, *position[axis + 1 :]]) for x in rows]

    def precedes(first: list[Number], second: list[Number]) -> Number:
        pairs = zip(first[:-1], second[:-1], strict=True)
        return apply_region(op.comparator, [number for pair in pairs for number in pair])[0]

    low, high = elements_at(own.minimum(other)), elements_at(own.maximum(other))
    swaps = precedes(high, low) | ~precedes(low, high) & (high[-1] < low[-1])
    takes_high = swaps ^ (other < own)
    return [b.where(takes_high, a) for a, b in zip(low, high, strict=True)]
