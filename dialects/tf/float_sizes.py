"""Sizes that a graph computes in floats, as in Cast(Ceil(Cast(height) / 8))."""

from typing import TypeGuard

from xdsl.ir import SSAValue

from conv_opt.analysis.sizes import SizeAnalysis
from conv_opt.diagnostics import CompileError
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.op import PureOp
from conv_opt.ir.tensors import dtype_of, is_integer, scalar_in, shape_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import evaluate_op

_MAX_STEPS = 128
_MAX_COUNT = 16
"""A longer formula, or one on larger tensors, is taken to be about data."""


def ints_from_floats(cast: PureOp, sizes: SizeAnalysis) -> list[int] | None:
    """The op's result, if a short formula leads to it from constants and known integers."""
    try:
        with np.errstate(all="ignore"):
            return _evaluate_formula(cast, sizes)
    except (CompileError, ValueError):
        return None


def _evaluate_formula(cast: PureOp, sizes: SizeAnalysis) -> list[int] | None:
    known: dict[SSAValue, Array] = {}
    pending = [cast]
    for _ in range(_MAX_STEPS):
        op = pending[-1]
        if not all(map(_is_small, (*op.operands, *op.results))):
            return None
        for value in op.operands:
            if value not in known and (array := _given(value, sizes)) is not None:
                known[value] = array
        if (missing := next((v for v in op.operands if v not in known), None)) is not None:
            if is_integer(missing) or not _is_formula(missing.owner):
                return None
            pending.append(missing.owner)
            continue
        operands = [known[value] for value in op.operands]
        op.infer()
        op.check_foldable(*operands)
        results = evaluate_op(op, operands)
        if pending.pop() is cast:
            return list(map(int, results[0].flat))
        known.update(zip(op.results, results, strict=True))
    return None


def _is_small(value: SSAValue) -> bool:
    count = shapes.count(shape_of(value))
    return count is not None and count <= _MAX_COUNT and scalar_in(value) is not None


def _is_formula(op: object) -> TypeGuard[PureOp]:
    return isinstance(op, PureOp) and not op.regions


def _given(value: SSAValue, sizes: SizeAnalysis) -> Array | None:
    if elements := constant_of(value):
        return elements.array()
    shape, ints = shape_of(value), sizes.static_ints(value)
    if ints is None or not shapes.is_static(shape) or len(ints) != shapes.count(shape):
        return None
    return np.array(ints, dtype_of(value)).reshape(shape)
