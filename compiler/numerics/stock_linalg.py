"""The values of `linalg` ops, from their indexing maps and their bodies.

Each operand becomes a view with an axis per loop, so that the body runs on whole arrays.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from math import prod
from typing import Any, cast

from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineDimExpr, AffineExpr

from conv_opt.ir.control_flow import RunBody
from conv_opt.ir.shapes import require
from conv_opt.lazy import Array, np
from conv_opt.rewrite.rules import Rules

RULES = Rules[Callable[..., Any]]()

_NAMES = """generic fill copy transpose matmul quantized_matmul add sub mul max min select exp log
sqrt pooling_nchw_max conv_2d_nchw_fchw conv_2d_nhwc_hwcf conv_2d_nhwc_fhwc conv_2d_ngchw_gfchw
conv_2d_ngchw_fgchw conv_2d_nhwgc_gfhwc"""
_ASSOCIATIVE = {
    "arith.addf", "arith.addi", "arith.mulf", "arith.muli", "arith.maximumf", "arith.minimumf",
    "arith.maxsi", "arith.minsi", "arith.maxui", "arith.minui", "arith.andi", "arith.ori",
    "arith.xori",
}  # fmt: skip
_MAX_TURNS = 1 << 31
"""Of all loops together, unless they are a matrix product."""

_Position = Sequence[AffineExpr]
_counters: ContextVar[Sequence[Array]] = ContextVar("counters")


@RULES.of("linalg.index")
def index(op: Operation, run: RunBody) -> Array:
    loop: int = cast(Any, op).dim.value.data
    return _counters.get()[loop]


@RULES.of(*(f"linalg.{name}" for name in _NAMES.split()))
def structured(op: Any, run: RunBody, *operands: Array) -> list[Array]:
    require(len(op.results) == len(op.outputs) > 0, "works on buffers")
    positions: list[_Position] = [each.data.results for each in op.get_indexing_maps()]
    lengths = _loop_lengths(op.get_num_loops(), positions, operands)
    count = len(op.inputs)
    kept = [e.position for e in positions[-1] if isinstance(e, AffineDimExpr)]
    is_plain = len({*kept}) == len(positions[-1]) and len({*map(tuple, positions[count:])}) == 1
    require(is_plain, "has outputs that are not indexed by the same loop counters")
    if 0 in lengths:
        return list(operands[count:])
    order = [*kept, *(n for n in range(len(lengths)) if n not in kept)]
    views = [
        _view(x, at, lengths).transpose(order) for x, at in zip(operands, positions, strict=True)
    ]
    lengths, body = [lengths[n] for n in order], op.body.block
    if len(kept) < len(order) and (factors := _factors(body, views)):
        results = [views[-1] + _contracted(factors, lengths, len(kept), views[-1].dtype)]
    elif len(kept) < len(order) and (term := _term(body)) is not None:
        results = [_pairwise(run, views, term, lengths, len(kept))]
    else:
        require(prod(lengths) <= _MAX_TURNS, "is too large to evaluate")
        results = _turn_by_turn(run, views, count, lengths, order, len(kept))
    shape = [*lengths[: len(kept)], *[1] * (len(order) - len(kept))]
    return [np.broadcast_to(x, shape).reshape(shape[: len(kept)]) for x in results]


def _loop_lengths(
    loops: int, positions: Sequence[_Position], operands: Sequence[Array]
) -> list[int]:
    lengths: dict[int, int] = {}
    for position, operand in zip(positions, operands, strict=True):
        for expression, size in zip(position, operand.shape, strict=True):
            if isinstance(expression, AffineDimExpr):
                agrees = lengths.setdefault(expression.position, size) == size
                require(agrees, "has operands whose sizes disagree")
    require(len(lengths) == loops, "has a loop of unknown length")
    return [lengths[n] for n in range(loops)]


def _view(x: Array, position: _Position, lengths: Sequence[int]) -> Array:
    """Its size is 1 along the loops that don't move the position."""
    units = np.eye(len(lengths), dtype=int).tolist()
    starts, strides, moves = list[int](), np.zeros(len(lengths), int), np.zeros(len(lengths), bool)
    for expression, size, stride in zip(position, x.shape, x.strides, strict=True):
        require(_is_linear(expression), "has an indexing map that divides")
        starts.append(start := expression.eval([0] * len(lengths), []))
        steps = [expression.eval(unit, []) - start for unit in units]
        reaches = [step * (length - 1) for step, length in zip(steps, lengths, strict=True)]
        low, high = (start + sum(bound(n, 0) for n in reaches) for bound in (min, max))
        require(low >= 0 and high < size, "reads outside an operand")
        strides += np.array(steps, int) * stride
        moves |= np.array(steps, bool)
    corner = x[(*(slice(start, None) for start in starts), ...)]
    # Raw bytes, since NumPy cannot make such a view of bfloat16.
    raw = corner.view(f"uint{8 * x.itemsize}")
    shape = np.where(moves, lengths, 1).tolist()
    return np.lib.stride_tricks.as_strided(raw, shape, strides.tolist(), writeable=False).view(
        x.dtype
    )


def _is_linear(expression: AffineExpr) -> bool:
    operations = (e for e in expression.dfs() if isinstance(e, AffineBinaryOpExpr))
    return all(operation.kind.name in ("Add", "Mul") for operation in operations)


def _turn_by_turn(
    run: RunBody,
    views: Sequence[Array],
    count: int,
    lengths: Sequence[int],
    order: Sequence[int],
    kept: int,
) -> list[Array]:
    """The loops after the first `kept` ones run in order, and the others all at once."""
    grid = np.indices(lengths, np.int64, sparse=True)
    inputs = [
        np.broadcast_to(x, (*x.shape[:kept], *lengths[kept:])) for x in (*views[:count], *grid)
    ]
    totals = list(views[count:])
    for turn in np.ndindex(*lengths[kept:]):
        given = [x[(..., *(slice(n, n + 1) for n in turn))] for x in inputs]
        token = _counters.set([given[count + order.index(n)] for n in range(len(order))])
        try:
            totals = run(0, [*given[:count], *totals])
        finally:
            _counters.reset(token)
    return totals


def _accumulation(body: Block) -> tuple[Operation, SSAValue] | None:
    """If the body yields `op(total, term)` and has no other use for the total: the op and term."""
    total, results = body.args[-1], cast(Operation, body.last_op).operands
    op = total.get_user_of_unique_use()
    if op is None or tuple(op.results) != tuple(results) or op.name not in _ASSOCIATIVE:
        return None
    return op, op.operands[op.operands[0] is total]


def _term(body: Block) -> int | None:
    """Which input the body combines with the total, if that is all that it does."""
    found = _accumulation(body)
    is_plain = found and found[1] in body.args and len(body.ops) == 2
    return body.args.index(cast(Any, found)[1]) if is_plain else None


def _pairwise(
    run: RunBody, views: Sequence[Array], term: int, lengths: Sequence[int], kept: int
) -> Array:
    """Combines halves, which also keeps a long sum accurate."""

    def combine(total: Array, x: Array) -> Array:
        return run(0, [*views[:term], x, *views[term + 1 : -1], total])[0]

    require(prod(lengths) <= _MAX_TURNS, "is too large to evaluate")
    rows = np.moveaxis(np.broadcast_to(views[term], lengths).reshape(*lengths[:kept], -1), -1, 0)
    while half := len(rows) // 2:
        rows = np.concatenate([combine(rows[:half], rows[half : 2 * half]), rows[2 * half :]])
    return combine(views[-1], rows.reshape(views[-1].shape))


def _factors(body: Block, views: Sequence[Array]) -> list[Array]:
    """If the body adds a product of two inputs to the total, which may be widened first."""
    found = _accumulation(body)
    if not found or found[0].name not in ("arith.addf", "arith.addi") or views[-1].dtype == bool:
        return []
    if not isinstance(op := found[1].owner, Operation) or op.name not in (
        "arith.mulf",
        "arith.muli",
    ):
        return []

    def factor(value: SSAValue) -> Array | None:
        if value in body.args:
            return views[body.args.index(cast(Any, value))]
        name = value.owner.name if isinstance(value.owner, Operation) else None
        if name not in ("arith.extsi", "arith.extf", "arith.subi"):
            return None
        x, *zero_points = map(factor, cast(Operation, value.owner).operands)
        is_plain = all(z is not None and z.size == 1 and not z.any() for z in zero_points)
        return x if is_plain and x is not None and x.dtype != bool else None

    factors = [x for x in map(factor, op.operands) if x is not None]
    return factors if len(factors) == 2 else []


def _contracted(
    factors: Sequence[Array], lengths: Sequence[int], kept: int, dtype: "np.dtype[Any]"
) -> Array:
    """The sum of their products over the loops after the first `kept` ones, as a matrix product."""
    a, b = (np.broadcast_to(x, (*x.shape[:kept], *lengths[kept:])) for x in factors)
    summed = list(range(kept, len(lengths)))
    rows = [n for n in range(kept) if b.shape[n] == 1]
    columns = [n for n in range(kept) if a.shape[n] == 1 < b.shape[n]]
    batch = [n for n in range(kept) if n not in rows + columns]

    def matrices(x: Array, groups: Sequence[list[int]], idle: list[int]) -> Array:
        ordered = x.transpose([*(n for group in groups for n in group), *idle])
        shape = [prod(x.shape[n] for n in group) for group in groups]
        return ordered.astype(_summing_dtype(factors, dtype), order="C").reshape(shape)

    product = matrices(a, (batch, rows, summed), columns) @ matrices(
        b, (batch, summed, columns), rows
    )
    order = batch + rows + columns
    product = product.reshape([max(a.shape[n], b.shape[n]) for n in order] + [1] * len(summed))
    product = product.transpose([*map(order.index, range(kept)), *summed])
    return (product.astype(np.int64) if dtype.kind == "i" else product).astype(dtype)


def _summing_dtype(factors: Sequence[Array], dtype: "np.dtype[Any]") -> Any:
    """NumPy multiplies integer matrices slowly, and float64 is exact for those of 8 bits."""
    if dtype.kind == "i":
        return np.float64 if all(x.itemsize == 1 for x in factors) else dtype
    return np.float32 if dtype.itemsize < 4 else dtype
