"""The values of ops whose classes are xDSL's, and so have no `evaluate`.

A rule takes the op, a function that runs one of its regions on some arguments, and the operands.
It returns what `evaluate` would, or raises ValueError. Ops go by name, so no dialect is imported.
"""

from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, UnregisteredOp
from xdsl.ir import Operation

from conv_opt.ir.control_flow import MAX_TURNS, RunBody
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of, ranked_shape
from conv_opt.lazy import Array, np
from conv_opt.numerics import stock_arith, stock_linalg
from conv_opt.rewrite.rules import Rules

RULES = Rules[Callable[..., Any]](stock_arith.RULES, stock_linalg.RULES)


def rule_for(op_class: type[Operation]) -> Callable[..., Any] | None:
    return None if issubclass(op_class, UnregisteredOp) else next(iter(RULES[op_class.name]), None)


@RULES.of("tensor.reshape")
def reshape(op: Operation, run: RunBody, source: Array, shape: Array) -> Array:
    require((shape >= 0).all(), "has a negative size")
    return source.reshape(shape.tolist())


def _filled_in(static: Sequence[int | None], dynamic: Iterator[Array]) -> list[int]:
    return [int(next(dynamic)) if n in (None, DYNAMIC_INDEX) else n or 0 for n in static]


def _index_lists(op: Operation, dynamic: Sequence[Array], *keys: str) -> list[list[int]]:
    """Each of these properties leaves gaps for the operands that come next."""
    given = iter(dynamic)
    return [_filled_in(cast(Any, op.properties[key]).get_values(), given) for key in keys]


@RULES.of("tensor.empty")
def empty(op: Operation, run: RunBody, *sizes: Array) -> Array:
    shape = _filled_in(ranked_shape(op.results[0]), iter(sizes))
    return np.broadcast_to(stock_arith.undefined(dtype_of(op.results[0])), shape)


@RULES.of("tensor.cast")
def same(op: Operation, run: RunBody, source: Array) -> Array:
    return source


@RULES.of("tensor.dim")
def dim(op: Operation, run: RunBody, source: Array, axis: Array) -> int:
    return source.shape[int(axis)]


@RULES.of("tensor.from_elements")
def from_elements(op: Operation, run: RunBody, *elements: Array) -> Array:
    return np.reshape(elements, cast(Sequence[int], ranked_shape(op.results[0])))


@RULES.of("tensor.extract")
def extract(op: Operation, run: RunBody, source: Array, *position: Array) -> Array:
    for index, size in zip(position, source.shape, strict=True):
        require(((index >= 0) & (index < size)).all(), "reads outside its tensor")
    return source[position]


@RULES.of("tensor.concat")
def concat(op: Operation, run: RunBody, *parts: Array) -> Array:
    return np.concatenate(parts, cast(Any, op).dim.value.data)


@RULES.of("tensor.collapse_shape")
def collapse_shape(op: Operation, run: RunBody, source: Array) -> Array:
    groups = cast(Any, op).reassociation
    return source.reshape([prod(source.shape[a.value.data] for a in group) for group in groups])


@RULES.of("tensor.expand_shape")
def expand_shape(op: Operation, run: RunBody, source: Array, *sizes: Array) -> Array:
    (shape,) = _index_lists(op, sizes, "static_output_shape")
    require(min(shape, default=0) >= 0, "has a negative size")
    return source.reshape(shape)


def _part(op: Operation, shape: Sequence[int], dynamic: Sequence[Array]) -> tuple[slice, ...]:
    lists = _index_lists(op, dynamic, "static_offsets", "static_sizes", "static_strides")
    slices: list[slice] = []
    for whole, start, size, step in zip(shape, *lists, strict=True):
        limit = start + (size - 1) * step + 1 if size else start
        fits = size >= 0 and step > 0 and 0 <= start <= limit <= whole
        require(fits or size == 0, "has a slice that lies outside its tensor")
        slices.append(slice(start, limit, step))
    return tuple(slices)


@RULES.of("tensor.extract_slice")
def extract_slice(op: Operation, run: RunBody, source: Array, *dynamic: Array) -> Array:
    return source[_part(op, source.shape, dynamic)]


@RULES.of("tensor.insert_slice")
def insert_slice(op: Operation, run: RunBody, part: Array, whole: Array, *dynamic: Array) -> Array:
    result, place = whole.copy(), _part(op, whole.shape, dynamic)
    require(result[place].shape == part.shape, "has a slice of another shape than its source")
    result[place] = part
    return result


@RULES.of("tensor.pad")
def pad(op: Operation, run: RunBody, source: Array, *dynamic: Array) -> Array:
    low, high = _index_lists(op, dynamic, "static_low", "static_high")
    require(min((0, *low, *high)) == 0, "has negative padding")
    shape = [a + size + b for a, size, b in zip(low, source.shape, high, strict=True)]
    (filler,) = run(0, np.indices(shape, np.int64, sparse=True))
    result = np.array(np.broadcast_to(filler, shape))
    result[tuple(slice(a, a + size) for a, size in zip(low, source.shape, strict=True))] = source
    return result


@RULES.of("scf.while")
def while_loop(op: Operation, run: RunBody, *values: Any) -> list[Any]:
    for _ in range(MAX_TURNS + 1):
        verdict, *forwarded = run(0, values)
        if not verdict:
            return forwarded
        values = tuple(run(1, forwarded))
    raise ValueError(f"is still running after {MAX_TURNS} turns, the interpreter's limit")


@RULES.of("scf.for")
def for_loop(op: Operation, run: RunBody, *operands: Any) -> list[Any]:
    low, high, step, *values = operands
    turns = range(int(low), int(high), int(step))
    require(len(turns) <= MAX_TURNS, f"has over {MAX_TURNS} turns, the interpreter's limit")
    for turn in turns:
        values = run(0, [np.array(turn, low.dtype), *values])
    return values


@RULES.of("scf.if")
def branch(op: Operation, run: RunBody, condition: Array) -> list[Any]:
    index = 0 if condition else 1
    return run(index, ()) if op.regions[index].blocks else []
