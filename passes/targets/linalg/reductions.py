"""Reductions along axes and over windows."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, cast

from xdsl.dialects.builtin import f32, i32
from xdsl.ir.affine import AffineExpr

from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.regions import only_op
from conv_opt.ir.tensors import element_of, scalar_in
from conv_opt.passes.targets.linalg.builder import (
    Access,
    Dims,
    LinalgBuilder,
    Tensor,
    loop,
    spread_dims,
)
from conv_opt.passes.targets.linalg.elementwise import apply_region
from conv_opt.passes.targets.linalg.scalars import Dim, Number, at_least, clamped
from conv_opt.rewrite.rules import Rules

RULES = Rules[Callable[..., Any]]()


@RULES.of(hlo.ReduceOp)
def reduce(build: LinalgBuilder, op: hlo.ReduceOp, *operands: Tensor) -> list[Tensor]:
    inputs, initial = _promoted(build, op, operands)
    kept = [axis for axis in range(inputs[0].rank) if axis not in op.dimensions]
    order = [*kept, *sorted(op.dimensions)]
    read = [x.at(map(order.index, range(x.rank))) for x in inputs]
    return _combined(build, op, len(order), read, initial, [inputs[0].dims[a] for a in kept])


@RULES.of(hlo.ReduceWindowOp)
def reduce_window(build: LinalgBuilder, op: hlo.ReduceWindowOp, *operands: Tensor) -> list[Tensor]:
    """An operand that nothing reads gives the loops over the window their lengths."""
    inputs, initial = _promoted(build, op, operands)
    taps, window, rank = op.window_dimensions, op.window, inputs[0].rank
    spans = spread_dims(taps, [gap - 1 for gap in window.dilations])
    padded = [
        padded_for_windows(build, x, filler, op.amounts, spans, window.strides)
        for x, filler in zip(inputs, initial, strict=True)
    ]
    image, counts = padded[0]
    if isinstance(term := image.source, Number) and isinstance(only_op(op.body), hlo.AddOp):
        # IREE 3.14 would add the term only once.
        total = initial[0] + term * (1 if term.scalar.kind == "bool" else prod(taps))
        return [build.fill(total.convert(element_of(op.result)), counts)]
    wide = [axis for axis in range(rank) if taps[axis] > 1]
    position: list[AffineExpr] = [loop(a) * step for a, step in enumerate(window.strides)]
    for counter, axis in enumerate(wide, rank):
        position[axis] += loop(counter) * window.dilations[axis]
    loops = rank + len(wide)
    read = [x.at(position) for x, _ in padded]
    read.append(build.empty([taps[a] for a in wide], inputs[0].element).at(range(rank, loops)))
    return _combined(build, op, loops, read, initial, counts)


@RULES.of(hlo.SelectAndScatterOp)
def select_and_scatter(
    build: LinalgBuilder, op: hlo.SelectAndScatterOp, x: Tensor, source: Tensor, initial: Tensor
) -> Tensor:
    """Each element goes through the windows that hold it, and takes from those that it has won."""
    element, rank, low = element_of(op.result), x.rank, op.amounts[0]
    totals = build.fill(build.extract(initial).convert(element), x.dims)
    if 0 in (*x.dims, *source.dims):
        return totals
    taps, strides = op.window_dimensions, op.window.strides
    window = build.empty(taps, x.element).at(range(rank, 2 * rank))
    winners = _winners(build, op, x, source.dims, window)

    def take(_: Number, total: Number) -> list[Number]:
        counters = build.counters(2 * rank)
        starts = [counters[a] + low[a] - counters[rank + a] for a in range(rank)]
        at = [clamped(starts[a] // strides[a], source.dims[a] - 1) for a in range(rank)]
        wins = build.extract(winners, at).compare("eq", _tap_number(counters[rank:], taps))
        for start, index, stride in zip(starts, at, strides, strict=True):
            wins &= start.compare("eq", index * stride)
        (more,) = apply_region(op.scatter, [total, build.extract(source, at).convert(element)])
        return [more.where(wins, total)]

    return build.generic(2 * rank, [window], [totals.at(range(rank))], take)[0]


def _winners(
    build: LinalgBuilder, op: hlo.SelectAndScatterOp, x: Tensor, counts: Dims, window: Access
) -> Tensor:
    """For each window the number of the tap that is selected, or -1 if all lie in the padding."""
    rank, low, strides = x.rank, op.amounts[0], op.window.strides

    def select(_: Number, best: Number, winner: Number) -> list[Number]:
        counters = build.counters(2 * rank)
        places = [counters[a] * strides[a] + counters[rank + a] - low[a] for a in range(rank)]
        at = [clamped(place, size - 1) for place, size in zip(places, x.dims, strict=True)]
        value = build.extract(x, at)
        wins = (winner < 0) | ~apply_region(op.select, [best, value])[0]
        for place, inside in zip(places, at, strict=True):
            wins &= place.compare("eq", inside)
        tap = _tap_number(counters[rank:], op.window_dimensions)
        return [value.where(wins, best), winner.like(tap).where(wins, winner)]

    firsts = build.number(0, x.element), build.number(-1, i32)
    outputs = [build.fill(first, counts).at(range(rank)) for first in firsts]
    return build.generic(2 * rank, [window], outputs, select)[1]


def _tap_number(counters: Sequence[Number], taps: Sequence[int]) -> Number | int:
    total = sum(counter * prod(taps[axis + 1 :]) for axis, counter in enumerate(counters))
    return total.convert(i32) if isinstance(total, Number) else total


def padded_for_windows(
    build: LinalgBuilder,
    x: Tensor,
    filler: Number,
    amounts: Sequence[Dims],
    spans: Dims,
    strides: Sequence[int],
) -> tuple[Tensor, list[Dim]]:
    """Also gives the number of windows along each axis. `amounts` are those of `pad`."""
    low, high, gaps = map(list, amounts)
    counts: list[Dim] = []
    for axis, size in enumerate(spread_dims(x.dims, gaps)):
        size, span, step = size + (low[axis] + high[axis]), spans[axis], strides[axis]
        counts.append(size if span == step == 1 else at_least(size + (step - span), 0) // step)
        if counts[axis] == 1:
            # MLIR drops a loop of length 1, and then takes the whole axis for the window.
            high[axis] -= size - span
    return build.pad(x, filler, low, high, gaps), counts


def _promoted(
    build: LinalgBuilder, op: hlo.ReducingOp, operands: Sequence[Tensor]
) -> tuple[list[Tensor], list[Number]]:
    """The inputs and the initial values, in the types that they are combined in."""
    elements = list(map(element_of, op.results))
    scalar = cast(Any, scalar_in(op.results[0]))
    if isinstance(only_op(op.body), hlo.AddOp) and scalar.kind == "float" and scalar.bits < 32:
        elements = [f32]  # Term by term, a sum in 16 bits soon stops growing.
    firsts = map(build.extract, operands[len(elements) :])
    return list(map(build.convert, operands, elements)), list(map(Number.convert, firsts, elements))


def _combined(
    build: LinalgBuilder,
    op: hlo.ReducingOp,
    loops: int,
    read: Sequence[Access],
    initial: Sequence[Number],
    dims: Dims,
) -> list[Tensor]:
    def combine(*numbers: Number) -> list[Number]:
        return apply_region(op.body, [*numbers[len(read) :], *numbers[: len(initial)]])

    outputs = [build.fill(first, dims).at(range(len(dims))) for first in initial]
    totals = build.generic(loops, read, outputs, combine)
    return list(map(build.convert, totals, map(element_of, op.results)))
