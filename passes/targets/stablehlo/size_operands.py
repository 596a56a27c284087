"""Keeps the sizes that dynamic ops take within what XLA can work out.

When XLA fixes shapes it evaluates integer arithmetic, reshapes, and slices and concatenations of
vectors. It evaluates no pad, gather, transpose, reverse, reduce, negate or abs.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from conv_opt.analysis.calls import CallGraph
from conv_opt.analysis.sizes import static_ints
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import body_of, callee_of
from conv_opt.ir.tensors import rank_of, scalar_in, shape_of
from conv_opt.ir.walking import ops_of
from conv_opt.lazy import Array, np
from conv_opt.rewrite.editing import erase_if_dead, replace

_MAX_ELEMENTS = 64
"""Larger tensors are data, and an op for each element would be too many."""

_FIRST_SIZE_OPERAND: dict[type[Operation], int] = {
    hlo.DynamicBroadcastInDimOp: 1,
    hlo.DynamicGatherOp: 2,
    hlo.DynamicIotaOp: 0,
    hlo.DynamicPadOp: 2,
    hlo.DynamicReshapeOp: 1,
    hlo.RealDynamicSliceOp: 1,
}


def expand_size_operands(module: ModuleOp) -> None:
    """Only changes ops that a size is computed from.

    reverse(%sizes)  =>  concatenate(slice(%sizes, [1:2]), slice(%sizes, [0:1]))
    """
    replaced: list[SSAValue] = []
    for op in _size_arithmetic(module):
        if (value := _expanded(HloBuilder(op), op)) is not None:
            replaced += op.operands
            replace(op, [value])
    erase_if_dead(replaced)


def _size_arithmetic(module: ModuleOp) -> list[TensorOp]:
    """The ops on small integer tensors that lead to a size operand, through calls too."""
    graph = CallGraph(module)
    pending = [
        value
        for function in graph.functions.values()
        for op in ops_of(function)
        if type(op) in _FIRST_SIZE_OPERAND
        for value in op.operands[_FIRST_SIZE_OPERAND[type(op)] :]
    ]
    seen, found = set[SSAValue](), list[TensorOp]()
    while pending:
        if (value := pending.pop()) in seen or not _is_small(value):
            continue
        seen.add(value)
        op = value.owner
        if isinstance(value, BlockArgument):
            if isinstance(function := value.block.parent_op(), FuncOp):
                calls = filter(callee_of, graph.users(function))
                pending += [v for call in calls for v in call.operands[value.index :][:1]]
        elif callee := graph.callee(cast(Operation, op)):
            if (body := body_of(callee)) and body.last_op:
                pending += body.last_op.operands[cast(OpResult, value).index :][:1]
        elif isinstance(op, TensorOp) and not isinstance(op, hlo.GetDimensionSizeOp):
            pending += op.operands
            if len(op.results) == 1 and all(map(_is_small, op.operands)):
                found.append(op)
    return found


def _is_small(value: SSAValue) -> bool:
    count, scalar = shapes.count(shape_of(value)), scalar_in(value)
    whole = scalar is not None and (scalar.is_integer or scalar.kind == "bool")
    return whole and count is not None and 0 < count <= _MAX_ELEMENTS


def _expanded(build: HloBuilder, op: TensorOp) -> SSAValue | None:
    if isinstance(op, hlo.NegateOp | hlo.AbsOp):
        x = Tensor(build, op.operands[0])
        return (0 - x if type(op) is hlo.NegateOp else x.maximum(0 - x)).value
    if isinstance(op, hlo.ReduceOp):
        return _unrolled(build, op)
    if isinstance(op, hlo.GatherOp):
        if (indices := static_ints(op.operands[1])) is None:
            return None
        data, others = op.operands[:1], [np.reshape(indices, _shape(op.operands[1]))]
    elif _only_moves(op):
        data, others = op.operands, list[Array]()
    else:
        return None
    # Run on the positions of its operands' elements, the op tells where each one goes.
    return _picked(build, data, np.asarray(op.evaluate(*_positions(data), *others)))


def _only_moves(op: TensorOp) -> bool:
    """Whether it copies elements of its operands in a way that XLA does not follow."""
    if isinstance(op, hlo.SliceOp):
        return rank_of(op.operand) != 1 or any(stride != 1 for stride in op.bounds[2])
    if isinstance(op, hlo.ConcatenateOp):
        return op.dimension != 0
    if isinstance(op, hlo.BroadcastInDimOp):
        return rank_of(op.operand) != 0
    return isinstance(op, hlo.PadOp | hlo.ReverseOp | hlo.TransposeOp)


def _unrolled(build: HloBuilder, op: hlo.ReduceOp) -> SSAValue | None:
    """reduce(%sizes, %one) by multiply  =>  %one * %sizes[0] * %sizes[1] * ..."""
    body = op.regions[0].block
    combine, end = body.first_op, body.last_op
    if not isinstance(combine, hlo.BinaryOp) or tuple(combine.operands) != body.args:
        return None
    if end is None or tuple(end.operands) != combine.results:
        return None
    x, initial = op.operands
    if not scalar_in(x) == scalar_in(initial) == scalar_in(op.result):
        return None
    (positions,) = _positions([x])
    first = np.moveaxis(positions, op.dimensions, range(len(op.dimensions)))
    rows = first.reshape(-1, *_shape(op.result))
    parts = [Tensor(build, _picked(build, [x], row)) for row in rows]
    return reduce(lambda a, b: a.apply(type(combine), b), parts, Tensor(build, initial)).value


def _shape(value: SSAValue) -> tuple[int, ...]:
    return cast(tuple[int, ...], shape_of(value))


def _positions(values: Sequence[SSAValue]) -> Iterator[Array]:
    """Numbers the elements of these tensors, one after the other."""
    start = 0
    for shape in map(_shape, values):
        yield start + np.arange(prod(shape)).reshape(shape)
        start += prod(shape)


def _picked(build: HloBuilder, values: Sequence[SSAValue], positions: Array) -> SSAValue:
    """The tensor of the elements that have these `_positions`."""
    flat = build.concatenate([build.reshape(v, [prod(_shape(v))]) for v in values], 0)
    parts = [build.slice_axis(flat, 0, at, at + 1) for at in map(int, np.ravel(positions))]
    return build.reshape(build.concatenate(parts, 0), np.shape(positions))
