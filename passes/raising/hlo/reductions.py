"""Reductions, and the means and softmaxes that are written with them."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from xdsl.dialects.builtin import i1, i32
from xdsl.ir import Operation, Region, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.hlo.reductions import ReduceOp, ReducingOp
from conv_opt.dialects.hlo.regions import run_body
from conv_opt.dialects.hlo.sorting import SortOp
from conv_opt.ir import shapes
from conv_opt.ir.broadcasts import compact_constant, number_in
from conv_opt.ir.constants import is_constant
from conv_opt.ir.layout import inverse, permute
from conv_opt.ir.tensors import dtype_of, element_of, is_float, ranked_shape, with_element
from conv_opt.lazy import Array, np
from conv_opt.numerics.pooling import lowest
from conv_opt.passes.raising.hlo.elementwise import combine
from conv_opt.passes.raising.hlo.rules import Rule, kind_of, made_by, origin_of
from conv_opt.rewrite.rules import Rules

RULES = Rules[Rule]()
IDIOMS = Rules[Rule]()

_REDUCTIONS = {"add": tf.SumOp, "multiply": tf.ProdOp, "maximum": tf.MaxOp, "minimum": tf.MinOp}
_ON_BOOLEANS = {
    **dict.fromkeys(("add", "maximum", "or"), tf.AnyOp),
    **dict.fromkeys(("and", "minimum", "multiply"), tf.AllOp),
}
_ORDERS = (-3, -1, 0, 1, 5)
"""Two of these stand in every order to each other and to zero."""


def applied_by(op: ReducingOp) -> str:
    """The kind of the one op in its region, or else nothing."""
    block = op.body.block
    *ops, terminator = block.ops
    if len(op.inputs) != 1 or len(ops) != 1 or element_of(op.inputs[0]) != element_of(op.result):
        return ""
    fits = set(ops[0].operands) == set(block.args) and terminator.operands[0].owner is ops[0]
    return kind_of(ops[0]) if fits else ""


def starts_neutral(op: ReducingOp) -> bool:
    """Whether its initial value changes no result."""
    kind, first, dtype = applied_by(op), number_in(op.init_values[0]), dtype_of(op.result)
    if kind in ("add", "or") or (kind == "maximum" and dtype.kind == "b"):
        return first == 0
    if kind in ("multiply", "and") or dtype.kind == "b":
        return first == 1
    highest = np.iinfo(dtype).max if dtype.kind in "iu" else np.inf
    return first == (lowest(dtype) if kind == "maximum" else highest)


@RULES.of("reduce")
def _reduce(op: ReduceOp, build: FormulaBuilder) -> SSAValue | Sequence[SSAValue]:
    if len(op.inputs) == 2:
        return _with_index(op, build)
    kind, table = applied_by(op), _ON_BOOLEANS if element_of(op.result) == i1 else _REDUCTIONS
    if kind not in table:
        raise Declined("has a region that is no sum, product, maximum or minimum")
    total = build(table[kind], op.inputs[0], build.ints(op.dimensions), keep_dims=False)
    return total if starts_neutral(op) else combine(build, kind, total, op.init_values[0])


def _with_index(op: ReduceOp, build: FormulaBuilder) -> Sequence[SSAValue]:
    """reduce(x, iota), keeping the first of the largest    =>    Max(x), ArgMax(x)"""
    x, (axis, *others) = op.inputs[0], op.dimensions or (0, 0)
    sign = _preference(op) if not others and _counts_along(op.inputs[1], axis) else 0
    dtype, (first, start) = dtype_of(x), map(number_in, op.init_values)
    highest = np.iinfo(dtype).max if dtype.kind in "iu" else np.inf
    if not sign or start != 0 or first != (lowest(dtype) if sign > 0 else highest):
        raise Declined("reduces two tensors, and is no argmax or argmin")
    value, index = (tf.MaxOp, tf.ArgMaxOp) if sign > 0 else (tf.MinOp, tf.ArgMinOp)
    found = build(index, x, build.scalar(axis), type=with_element(op.results[1], i32))
    extreme = build(value, x, build.ints([axis]), keep_dims=False)
    return extreme, build.as_type(found, op.results[1].type)


def _counts_along(indices: SSAValue, axis: int) -> bool:
    source, axes = origin_of(indices)
    if kind_of(iota := source.owner) in ("iota", "dynamic_iota"):
        return axes.get(getattr(iota, "iota_dimension", None) or 0) == axis
    elements, length = compact_constant(indices), ranked_shape(indices)[axis]
    if elements is None or not elements.count == elements.shape[axis] == length:
        return False
    return np.array_equal(elements.array().ravel(), np.arange(elements.count))


def _only_orders(region: Region) -> bool:
    """Whether it sees no more of its arguments than their order, their signs and which are NaN.

    Only then does running it on `_ORDERS` cover every case.
    """
    *ops, _ = region.block.ops
    outside = (x for op in ops for x in op.operands if x.owner not in (region.block, *ops))
    constants = [*outside, *(op.results[0] for op in ops if is_constant(op))]
    for value in constants:
        number = number_in(value)
        if number is None or not (number == 0 or number != number or element_of(value) == i1):
            return False
    return all(is_constant(op) or _only_picks(op) for op in ops)


def _only_picks(op: Operation) -> bool:
    if kind_of(op) in ("and", "or", "not", "xor"):
        return element_of(op.results[0]) == i1
    return kind_of(op) in ("compare", "select", "maximum", "minimum")


def _run_on(region: Region, columns: Iterable[Array]) -> list[Array]:
    arguments = zip(columns, region.block.args, strict=False)
    return run_body(region, [column.astype(dtype_of(arg)) for column, arg in arguments])


def _preference(op: ReduceOp) -> int:
    """1 if the region keeps the larger value, -1 if the smaller, and the lower index of equals.

    Frameworks write that in several ways, so it is run on every order of values and of indices.
    """
    kind = dtype_of(op.inputs[0]).kind
    if kind == "b" or not _only_orders(op.body):
        return 0
    values = _ORDERS[2:] if kind == "u" else _ORDERS
    rows = product(values, _ORDERS[2:], repeat=2)
    columns = np.array([row for row in rows if row[1] != row[3]]).T
    if is_float(op.inputs[0]):
        # ArgMax chooses a NaN, so a region that skips them is something else.
        kept, _ = _run_on(op.body, np.array([[np.nan, 1], [0, 0], [1, np.nan], [1, 1]]))
        if (kept == kept).all():
            return 0
    results = _run_on(op.body, columns)
    a, i, b, j = columns
    for sign in (1, -1):
        wins = (sign * a > sign * b) | ((a == b) & (i < j))
        if np.array_equal(results, np.where(wins, columns[:2], columns[2:])):
            return sign
    return 0


@RULES.of("sort")
def _sort(op: SortOp, build: FormulaBuilder) -> Sequence[SSAValue]:
    """sort(x, iota) by x    =>    TopKV2(x), of all elements"""
    x, rank = op.inputs[0], len(ranked_shape(op.inputs[0]))
    axis, sign = op.dimension % rank, _direction(op) if is_float(op.inputs[0]) else 0
    length = ranked_shape(x)[axis]
    if not sign or length is None or not all(_counts_along(v, axis) for v in op.inputs[1:]):
        raise Declined("sorts more than floats along a static axis, and their indices")
    order = [*(each for each in range(rank) if each != axis), axis]
    x = build.transpose(x, order)
    keys = x if sign > 0 else build(tf.NegOp, x)
    if _precedes(op, np.ones(1), np.full(1, np.nan)).all():
        indices = _ranking_with_nan_last(build, keys, length)
        values = _rearranged(build, x, indices)
    else:
        values, indices = _ranked(build, keys, length)
        values = values if sign > 0 else build(tf.NegOp, values)
    values, indices = (build.transpose(v, inverse(order)) for v in (values, indices))
    return [values, *(build.as_type(indices, type) for type in op.result_types[1:])]


def _ranked(build: FormulaBuilder, keys: SSAValue, length: int) -> Sequence[SSAValue]:
    types = [keys.type, with_element(keys, i32)]
    return build.insert(tf.TopKV2Op(keys, build.scalar(length), type=types, sorted=True)).results


def _rearranged(build: FormulaBuilder, x: SSAValue, indices: SSAValue) -> SSAValue:
    last = len(ranked_shape(x)) - 1
    return build(tf.GatherV2Op, x, indices, build.scalar(last), batch_dims=last, type=x.type)


def _ranking_with_nan_last(build: FormulaBuilder, keys: SSAValue, length: int) -> SSAValue:
    """TopKV2 would put NaN first. It is stable, so a second one moves only those to the end."""
    is_number = build(tf.EqualOp, keys, keys)
    numbers = build(tf.SelectV2Op, is_number, keys, build.scalar(0, element_of(keys)))
    _, first = _ranked(build, numbers, length)
    flags = _rearranged(build, build.as_type(is_number, keys.type), first)
    return _rearranged(build, first, _ranked(build, flags, length)[1])


def _precedes(op: SortOp, a: Array, b: Array) -> Array:
    """With a row for each order of the two indices."""
    i, j = np.array(list(product(_ORDERS[2:], repeat=2))).T[:, :, None]
    columns = np.broadcast_arrays(a, b, *(i, j) * len(op.inputs))
    return _run_on(op.comparator, columns)[0]


def _direction(op: SortOp) -> int:
    """1 if the region puts the larger of the first input's elements first, -1 if the smaller."""
    if not _only_orders(op.comparator):
        return 0
    a, b = np.array(list(product(_ORDERS, repeat=2))).T
    first = _precedes(op, a, b)
    return next((sign for sign in (1, -1) if (first == (sign * a > sign * b)).all()), 0)


def _reduction_behind(value: SSAValue, kind: str) -> ReduceOp | None:
    """If the value is its result with the reduced axes put back, or else its result itself."""
    source, axes = origin_of(value)
    if maximum := made_by(source, "maximum"):  # JAX guards an empty axis so.
        rest = [x for x in maximum.operands if number_in(x) != -np.inf]
        source = rest[0] if len(rest) == 1 else source
    op = source.owner
    if not isinstance(op, ReduceOp) or applied_by(op) != kind or not starts_neutral(op):
        return None
    rank = len(ranked_shape(op.inputs[0]))
    kept = [axis for axis in range(rank) if axis not in op.dimensions]
    in_place = len(ranked_shape(value)) == rank and all(kept[a] == b for a, b in axes.items())
    return op if source is value or in_place else None


def divides_by(op: Operation) -> Any:
    """The number that a division, or a multiplication by the reciprocal, divides by."""
    number = number_in(op.operands[1]) if is_float(op.results[0]) else None
    if not number or kind_of(op) == "divide":
        return number
    if not 1e-9 < number < 1:
        return None
    count = round(1 / number)
    return count if float(np.asarray(1 / count).astype(dtype_of(op.results[0]))) == number else None


@IDIOMS.of("divide", "multiply")
def _mean(op: Operation, build: FormulaBuilder) -> SSAValue | None:
    """divide(reduce(x), n)    =>    Mean(x)"""
    count = divides_by(op)
    if not count or (total := _reduction_behind(op.operands[0], "add")) is None:
        return None
    shape, axes = ranked_shape(total.inputs[0]), total.dimensions
    result = ranked_shape(op.results[0])
    keeps = result == tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    if count != shapes.count(permute(shape, axes)):
        return None
    if not keeps and result != ranked_shape(total.result):
        return None
    return build(tf.MeanOp, total.inputs[0], build.ints(axes), keep_dims=keeps)


def _summed_axis(total: SSAValue, powers: SSAValue) -> int | None:
    op = _reduction_behind(total, "add")
    fits = op and op.inputs[0] is powers and len(op.dimensions) == 1
    return op.dimensions[0] if op and fits and op.result is not total else None


def _along(
    build: FormulaBuilder, op_class: type[tf.LastAxisOp], shifted: SSAValue, axis: int
) -> SSAValue:
    """The op subtracts the maximum itself."""
    x = shifted
    if difference := made_by(shifted, "subtract"):
        peak = _reduction_behind(difference.rhs, "maximum")
        if peak and peak.inputs[0] is difference.lhs and peak.dimensions == (axis,):
            x = difference.lhs
    order = [*(each for each in range(len(ranked_shape(x))) if each != axis), axis]
    return build.transpose(build(op_class, build.transpose(x, order)), inverse(order))


@IDIOMS.of("divide")
def _softmax(op: Operation, build: FormulaBuilder) -> SSAValue | None:
    """e / sum(e), where e = exp(x - max(x))    =>    Softmax(x)"""
    powers, total = op.operands
    if not made_by(powers, "exponential") or (axis := _summed_axis(total, powers)) is None:
        return None
    return _along(build, tf.SoftmaxOp, made_by(powers, "exponential").operand, axis)


@IDIOMS.of("subtract")
def _log_softmax(op: Operation, build: FormulaBuilder) -> SSAValue | None:
    """s - log(sum(exp(s))), where s = x - max(x)    =>    LogSoftmax(x)"""
    shifted, (source, axes) = op.operands[0], origin_of(op.operands[1])
    if not (log := made_by(source, "log")) or any(a != b for a, b in axes.items()):
        return None
    total = _reduction_behind(log.operand, "add")
    powers = total and made_by(total.inputs[0], "exponential")
    if not powers or powers.operand is not shifted:
        return None
    axis = _summed_axis(log.operand, powers.result)
    return None if axis is None else _along(build, tf.LogSoftmaxOp, shifted, axis)
