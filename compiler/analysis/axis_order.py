"""Which tensors are images, and in which order their axes stand. For display only."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.control_flow import ControlFlowInterface, blocks_of, terminator_of
from conv_opt.ir.interfaces import CopyInterface, ReshapeInterface
from conv_opt.ir.layout import Layout, Permutation, into_format, inverse, permute
from conv_opt.ir.permuting import ImageInterface, PermuteInterface, permutation_of
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.symbols import all_modules, body_of, callee_of, functions_of
from conv_opt.ir.tensors import rank_of
from conv_opt.ir.walking import ops_of

Link = tuple[SSAValue, SSAValue, Permutation | None]
"""The second value has the first one's axes, permuted or as they are."""

_MIN_RANK, _MAX_RANK = 3, 5


def axis_orders(module: ModuleOp) -> dict[SSAValue, str]:
    """Such as "NHWC". It spreads from the ops that state a layout to those around them."""
    orders: dict[SSAValue, str] = {}
    neighbours: dict[SSAValue, list[tuple[SSAValue, Permutation | None]]] = {}
    for functions in map(functions_of, all_modules(module)):
        for op in (op for function in functions.values() for op in ops_of(function)):
            stated = op.image_layouts() if isinstance(op, ImageInterface) else ()
            orders.update(
                (x, _letters(layout)) for x, layout in stated if _is_image(x, layout.rank)
            )
            for source, target, moved in _links(op, functions):
                neighbours.setdefault(source, []).append((target, moved))
                neighbours.setdefault(target, []).append((source, moved and inverse(moved)))
    pending = deque(orders)
    while pending:
        order = orders[value := pending.popleft()]
        for other, moved in neighbours.get(value, ()):
            if other not in orders:
                orders[other] = "".join(permute(order, moved)) if moved else order
                pending.append(other)
    return orders


def _is_image(value: SSAValue, rank: int) -> bool:
    """A constant can serve ops of both layouts, so it must not carry one's to the other."""
    fits = rank_of(value) == rank and _MIN_RANK <= rank <= _MAX_RANK
    return fits and constant_attr(value) is None


def _letters(layout: Layout) -> str:
    return "".join(layout.arrange("N", "DHW"[-len(layout.spatial) :], "C"))


def _links(op: Operation, functions: dict[str, FuncOp]) -> Iterator[Link]:
    if moved := permutation_of(op):
        if all(_is_image(value, len(moved)) for value in (op.operands[0], op.results[0])):
            yield op.operands[0], op.results[0], moved
        return
    for first, *others in _same_axes(op, functions):
        if _is_image(first, rank := rank_of(first) or 0):
            yield from ((first, other, None) for other in others if _is_image(other, rank))


def _same_axes(op: Operation, functions: dict[str, FuncOp]) -> Iterator[Sequence[SSAValue]]:
    """Groups of values whose axes are the same, where their ranks are."""
    if (callee := functions.get(callee_of(op) or "")) and (body := body_of(callee)):
        inside = (*body.args, *terminator_of(body).operands)
        yield from zip((*op.operands, *op.results), inside, strict=False)
    elif isinstance(op, ControlFlowInterface):
        blocks = blocks_of(op, functions)
        for flow in op.flows(blocks) if blocks else ():
            yield [*flow.values, *(user.operands[index] for user, index in flow.uses)]
    elif isinstance(op, CopyInterface):
        yield from zip(op.results, op.operands, strict=False)
    elif isinstance(op, PermuteInterface) and not isinstance(op, ImageInterface | ReshapeInterface):
        yield from _permuted_together(op)


def _permuted_together(op: PermuteInterface) -> Iterator[Sequence[SSAValue]]:
    if (rank := rank_of(op.results[0]) or 0) >= _MIN_RANK:
        with suppress(Declined, ShapeError):
            move = op.permuted(p := into_format(True, rank))
            yield [*op.results, *(op.operands[i] for i, view in move.operands.items() if view == p)]
