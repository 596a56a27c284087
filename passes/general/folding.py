"""Constant folding, with the interpreter's kernels."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import CompileError, Declined, declining
from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of, is_constant, static_ints
from conv_opt.ir.dense import DenseAttr, Elements, is_stock_elided
from conv_opt.ir.op import TensorOp
from conv_opt.ir.tensors import element_of, is_integer, scalar_in, shape_of
from conv_opt.lazy import np
from conv_opt.numerics.interpreter import evaluate_op
from conv_opt.rewrite.builder import Builder, erase_if_dead, ops_of, replace

FREE_ELEMENTS = 1 << 18
"""Folding may touch this many elements, or twice what its operands store if that is more."""
MAX_WORK = 1 << 30


def fold(op: Operation) -> bool:
    """Replaces the op by constants, and erases the operands that only it used.

    %0 = "tf.Const"() 2.0 ; %1 = "tf.Square"(%0)    =>    %1 = "tf.Const"() 4.0
    """
    if not isinstance(op, TensorOp) or not (op.PURE and op.FOLDS and op.results):
        return False
    with declining(op):
        for result, elements in zip(op.results, _folded(op) or folded_sizes(op), strict=True):
            constant = (
                elements and result.first_use and op.materialize(DenseAttr(elements), result.type)
            )
            if constant:
                result.replace_all_uses_with(Builder(op).insert(constant).results[0])
        erase_if_dead(op.results)
    return op.parent is None


def folded_sizes(op: TensorOp) -> Sequence[Elements | None]:
    """Shape arithmetic can be known where the tensors that it asks about are not."""
    if not is_integer(op.result):
        return [None] * len(op.results)
    return list(map(_known_sizes, op.results, op.infer()))


def _known_sizes(value: SSAValue, inferred: Attribute) -> Elements | None:
    shape, ints = shapes.merge(shape_of(value), shape_of(inferred)), static_ints(value)
    if ints is None or not shapes.is_static(shape) or shapes.count(shape) != len(ints):
        return None
    return Elements.from_values(ints, shape, element_of(value))


def _folded(op: TensorOp) -> Sequence[Elements] | None:
    if not all(isinstance(owner := v.owner, Operation) and is_constant(owner) for v in op.operands):
        return None
    operands = [elements for value in op.operands if (elements := constant_of(value))]
    if len(operands) < len(op.operands) or not all(map(scalar_in, op.results)):
        return None
    inferred = list(map(shapes.merge, map(shape_of, op.infer()), map(shape_of, op.results)))
    if len(inferred) == 1 and shapes.is_static(shape := inferred[0]):
        main = operands[op.MAIN]
        if isinstance(op, tf.ReshapingOp) or (
            op.REARRANGES and main.is_splat and not isinstance(op, _GATHERS)
        ):
            return [main.reshaped(shape)]
        if op.ELEMENTWISE and all(elements.is_splat for elements in operands):
            return _evaluated(op, [elements.reshaped(()) for elements in operands], shape)
    _check_size(op, operands, inferred)
    return _evaluated(op, operands)


# Their indices may be out of range, which only evaluation finds out.
_GATHERS = (tf.GatherOp, tf.GatherV2Op)


def _check_size(op: TensorOp, operands: list[Elements], results: list[shapes.Shape]) -> None:
    limit = max(FREE_ELEMENTS, 2 * sum(elements.stored_count for elements in operands))
    sizes = [shapes.total(map(shapes.count, results)), *(elements.count for elements in operands)]
    if not shapes.is_static(sizes):
        raise Declined("not folded: the size of its result is not known")
    if max(sizes) > limit or op.work() > MAX_WORK:
        raise Declined("too large to fold")


def _evaluated(
    op: TensorOp, operands: list[Elements], splat: tuple[int, ...] | None = None
) -> list[Elements]:
    try:
        with np.errstate(all="ignore"):
            inputs = [elements.array() for elements in operands]
            op.check_foldable(*inputs)
            arrays = evaluate_op(op, inputs, whole=splat is None)
    except CompileError as error:
        raise Declined(f"not folded: {error.diagnostics[0].message}") from None
    except ValueError as error:
        raise Declined(f"not folded: it {error}") from None
    results = [
        Elements.from_array(a, element_of(r)) for a, r in zip(arrays, op.results, strict=True)
    ]
    return results if splat is None else [results[0].reshaped(splat)]


def hoist_constants(function: FuncOp) -> None:
    """Merges equal constants and moves them to the top, in the order that MLIR leaves them in."""
    entry = function.body.blocks[0]
    kept: dict[object, Operation] = {}
    in_place: Operation | None = None
    for op in filter(is_constant, ops_of(function)):
        value = op.properties["value"]
        first = kept.setdefault(
            op if is_stock_elided(value) else (op.name, value, op.results[0].type), op
        )
        if first is not op:
            replace(op, first.results)
        elif op.parent is entry and op.prev_op is in_place:
            in_place = op
        else:
            op.detach()
            entry.insert_op_before(op, cast(Operation, entry.first_op))
            in_place = in_place or op
