"""Integers that are only known at run time, up to a constant that was added to them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xdsl.ir import SSAValue

from conv_opt.dialects import tf
from conv_opt.ir import shapes
from conv_opt.ir.constants import static_ints
from conv_opt.ir.tensors import shape_of
from conv_opt.lazy import Array, np

_MAX_ELEMENTS = 16
_MAX_DEPTH = 6


@dataclass(frozen=True)
class Term:
    """`offset`, plus the element `unknown` of some tensor if there is one."""

    offset: int
    unknown: tuple[SSAValue, int] | None = None


def terms_of(value: SSAValue) -> tuple[Term, ...] | None:
    """The elements of a small integer tensor, through Pack, StridedSlice and AddV2 of constants.

    For images of any size, TensorFlow pads by `base + extra` and crops by `extra`. This shows that
    the difference is a constant.
    """
    if (ints := static_ints(value)) is not None:
        return tuple(map(Term, ints))
    terms = _terms(value, _MAX_DEPTH)
    return None if terms is None else tuple(terms.flat)


def _terms(value: SSAValue, depth: int) -> Array | None:
    shape = shape_of(value)
    if not shapes.is_static(shape) or (count := shapes.count(shape) or 0) > _MAX_ELEMENTS:
        return None
    if (ints := static_ints(value)) is not None:
        terms: Any = list(map(Term, ints))
    else:
        try:
            terms = _derived(value, depth - 1) if depth else None
        except (ValueError, IndexError):
            return None
        terms = [Term(0, (value, index)) for index in range(count)] if terms is None else terms
    array = np.asarray(terms, object)
    return array.reshape(shape) if array.size == count else None


def _derived(value: SSAValue, depth: int) -> Any:
    op = value.owner
    if isinstance(op, tf.PackOp):
        parts = [part for each in op.operands if (part := _terms(each, depth)) is not None]
        return op.evaluate(*parts) if len(parts) == len(op.operands) else None
    if isinstance(op, tf.StridedSliceOp):
        whole, bounds = _terms(op.operands[0], depth), list(map(static_ints, op.operands[1:]))
        return (
            None
            if whole is None or None in bounds
            else op.evaluate(whole, *map(np.asarray, bounds))
        )
    if isinstance(op, tf.AddV2Op) and shape_of(op.x) == shape_of(op.y):
        for x, constant in ((op.x, op.y), (op.y, op.x)):
            if (ints := static_ints(constant)) and (terms := _terms(x, depth)) is not None:
                pairs = zip(terms.flat, ints, strict=True)
                return [Term(term.offset + added, term.unknown) for term, added in pairs]
    return None
