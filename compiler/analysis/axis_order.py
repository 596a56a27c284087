"""Which tensors are images, and in which order their axes stand. For display only."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import op_name
from conv_opt.ir.constants import constant_attr, static_ints
from conv_opt.ir.layout import Layout, Permutation, inverse, is_permutation, permute
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import all_modules, body_of, callee_of, functions_of
from conv_opt.ir.tensors import rank_of
from conv_opt.passes.views import kinds
from conv_opt.rewrite.builder import ops_of

Link = tuple[SSAValue, SSAValue, Permutation | None]
"""The second value has the first one's axes, permuted or as they are."""

_MIN_RANK, _MAX_RANK = 3, 5
_ALWAYS_CHANNELS_LAST = ("tf.Resize", "tfl.conv", "tfl.depthwise_conv", "tfl.transpose_conv")
_MIXING = re.compile("reshape|matmul|einsum|dot|gather|broadcast_in_dim|identityn|shapen", re.I)
"""Ops whose operands and results may have one rank, but not the same axes."""


def axis_orders(module: ModuleOp) -> dict[SSAValue, str]:
    """Such as "NHWC". It spreads from the ops that state a layout to those around them."""
    orders: dict[SSAValue, str] = {}
    neighbours: dict[SSAValue, list[tuple[SSAValue, Permutation | None]]] = {}
    for functions in map(functions_of, all_modules(module)):
        for op in (op for function in functions.values() for op in ops_of(function)):
            orders.update(_stated(op))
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


def permutation_of(transpose: Operation) -> Permutation | None:
    operands = transpose.operands
    axes = static_ints(operands[1]) if operands[1:] else getattr(transpose, "permutation", None)
    axes = axes and tuple(axis + len(axes) if axis < 0 else axis for axis in axes)
    return axes if axes and is_permutation(axes) else None


def _images(values: Iterable[SSAValue]) -> list[SSAValue]:
    """A constant can serve ops of both layouts, so it must not carry one's to the other."""
    ranked = (value for value in values if _MIN_RANK <= (rank_of(value) or 0) <= _MAX_RANK)
    return [value for value in ranked if constant_attr(value) is None]


def _stated(op: Operation) -> Iterator[tuple[SSAValue, str]]:
    numbers: Any = getattr(op, "dimension_numbers", None)
    if kinds.is_convolution(op) and numbers:
        for value, layout in ((op.operands[0], numbers.input), (op.results[0], numbers.output)):
            if _images([value]) and rank_of(value) == layout.rank:
                yield value, _letters(layout)
        return
    implied = "NHWC" if op_name(op).startswith(_ALWAYS_CHANNELS_LAST) else None
    if (data_format := getattr(op, "data_format", implied)) and data_format != "NCHW_VECT_C":
        filter = kinds.filter_of(op)
        for value in _images(v for v in (*op.operands, *op.results) if v is not filter):
            yield value, _letters(Layout.named(data_format, rank_of(value)))


def _letters(layout: Layout) -> str:
    return "".join(layout.arrange("N", "DHW"[-len(layout.spatial) :], "C"))


def _links(op: Operation, functions: dict[str, FuncOp]) -> Iterator[Link]:
    if (name := callee_of(op)) is not None:
        if name in functions and (body := body_of(functions[name])) and body.last_op:
            outside, inside = (*op.operands, *op.results), (*body.args, *body.last_op.operands)
            for pair in zip(outside, inside, strict=False):
                yield from _alike(pair)
    elif kinds.is_transpose(op):
        if moved := permutation_of(op):
            for source, target, _ in _alike([*op.operands[:1], *op.results]):
                if rank_of(source) == len(moved):
                    yield source, target, moved
    elif isinstance(op, TensorOp) and not kinds.is_convolution(op) and not _MIXING.search(op.name):
        yield from _alike([*op.results, *op.operands])


def _alike(values: Sequence[SSAValue]) -> Iterator[Link]:
    if images := _images(values):
        first, *rest = images
        yield from ((first, other, None) for other in rest if rank_of(other) == rank_of(first))
