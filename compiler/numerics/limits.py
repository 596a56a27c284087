"""Stops a run on extreme inputs before it takes much time or memory."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis.sizes import MAX_INTS
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_attr, is_constant
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.interfaces import QuantizeInterface
from conv_opt.ir.layers import ConvolutionInterface, LayerInterface
from conv_opt.ir.op import CallOp, TensorOp
from conv_opt.ir.permuting import ElementwiseInterface
from conv_opt.ir.tensors import (
    dtype_of,
    element_of,
    is_float,
    is_integer,
    rank_of,
    shape_of,
    with_shape,
)
from conv_opt.lazy import Array, np
from conv_opt.numerics.errors import is_finite, wide
from conv_opt.rewrite.builder import Builder

_MAX_OPS = 100_000
_MAX_ELEMENTS = 1 << 22
_MAX_GROWTH = 16


class OutOfBounds(Exception):
    """The run was given up, which says nothing about the module."""


class Limits:
    """A guard for `Interpreter.guarded_by`, good for one run."""

    def __init__(self, needs_defined_results: bool = True) -> None:
        self._ops = 0
        self._needs_defined_results = needs_defined_results

    def __call__(self, op: Operation, operands: Sequence[Any]) -> None:
        self._ops += 1
        if self._ops > _MAX_OPS:
            raise OutOfBounds
        if not isinstance(op, TensorOp) or isinstance(op, CallOp) or is_constant(op):
            return
        if not all(isinstance(operand, np.ndarray) for operand in operands):
            return
        if self._needs_defined_results and _is_undefined(op, operands):
            raise OutOfBounds
        if op.results and shapes.is_static(shape_of(op.results[0])) and not _takes_sizes(op):
            return
        limit = max(_MAX_ELEMENTS, _MAX_GROWTH * max((a.size for a in operands), default=0))
        # Later results may be scratch space of no known shape, as a batch norm's are.
        for type in _result_types(op, operands)[:1]:
            if (count := shapes.count(shape_of(type))) is None or count > limit:
                raise OutOfBounds


def _is_undefined(op: TensorOp, operands: Sequence[Array]) -> bool:
    if isinstance(op, QuantizeInterface):
        return bool(np.isnan(wide(operands[0])).any())
    return _converts_out_of_range(op, operands) or _multiplies_padding_by_nan(op, operands)


def _multiplies_padding_by_nan(op: TensorOp, operands: Sequence[Array]) -> bool:
    """One kernel multiplies its weights by the zeros around an image, and another skips those."""
    if not isinstance(op, ConvolutionInterface):
        return False
    # In the gradient of a filter, either operand may serve as the weights.
    places = [1] if isinstance(op, LayerInterface) else range(len(operands))
    computed = (i for i in places if constant_attr(op.operands[i]) is None)
    return not all(is_finite(operands[index]) for index in computed)


def _converts_out_of_range(op: TensorOp, operands: Sequence[Array]) -> bool:
    """TensorFlow and StableHLO leave the result open, so two right modules may differ."""
    if not (isinstance(op, ElementwiseInterface) and len(operands) == 1):
        return False
    if not (is_float(op.operands[0]) and is_integer(op.result)):
        return False
    limits, values = np.iinfo(dtype_of(op.result)), operands[0].astype(np.float64)
    return not ((values > limits.min - 1.0) & (values < limits.max + 1.0)).all()


def _takes_sizes(op: TensorOp) -> bool:
    """A computed size may contradict a static result type, which shows only afterwards."""
    computed = (value for value in op.operands if constant_attr(value) is None)
    return any(is_integer(value) or rank_of(value) == 0 for value in computed)


def _result_types(op: TensorOp, operands: Sequence[Array]) -> Sequence[Attribute]:
    """What the op infers once it is told its operands' shapes, and the values of any sizes."""
    block = Block()
    known: dict[SSAValue, SSAValue] = {}
    for value, array in zip(op.operands, operands, strict=True):
        type, constant = with_shape(value, array.shape), None
        if is_integer(value) and array.size <= MAX_INTS:
            elements = Elements.from_array(array, element_of(value))
            constant = Builder(op).factory.materialize_constant(DenseAttr(elements), type)
        known[value] = constant.results[0] if constant else block.insert_arg(type, len(block.args))
    other = op.clone(known)
    try:
        return other.infer()
    except shapes.ShapeError:
        raise OutOfBounds from None
    finally:
        other.drop_all_references()
