"""Runs one op on NumPy arrays, for both interpreters and for folding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation

from conv_opt.diagnostics import op_error
from conv_opt.ir import shapes
from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface, RunBody
from conv_opt.ir.dense import elements_of
from conv_opt.ir.interfaces import AssertInterface, EvaluateInterface, RearrangeInterface
from conv_opt.ir.tensors import (
    QuantizedElement,
    dtype_of,
    element_of,
    is_float,
    is_quantized,
    shape_of,
)
from conv_opt.lazy import Array, np
from conv_opt.numerics.stock_ops import rule_for
from conv_opt.text import tensor_proto

MAX_ELEMENTS = 1 << 30


class Opaque:
    """A value that is no array, such as a variable or a list."""


@dataclass
class Variable(Opaque):
    """The value of a `!tf_type.resource`."""

    array: Array


def evaluate_op(
    op: Operation, operands: Sequence[Any], has_shapes: bool = True, run: RunBody | None = None
) -> list[Any]:
    """One op's results, in their declared types. Raises a CompileError that names the op.

    Without `has_shapes`, an element-wise op is given just some elements, in any shape.
    `run` runs the regions of a stock op.
    """
    types = op.result_types
    try:
        for type in types if has_shapes else ():
            check_size(shape_of(type))
        results = [_constant(op)] if is_constant(op) else _computed(op, operands, run)
        shapes.require(len(results) == len(op.results), f"it has {len(results)} results")
        for result in results:
            check_size(getattr(result, "shape", ()))
        results = list(map(_rounded, results, types))
        return conformed(op, results, types) if has_shapes else results
    except MemoryError:
        raise op_error(op, "is too large to evaluate: out of memory") from None
    except (ValueError, IndexError, TypeError, ArithmeticError) as error:
        cause = str(error)
        has_verb = cause.startswith(("is ", "cannot be"))
        raise op_error(op, cause if has_verb else f"cannot be evaluated: {cause}") from None


def execute_op(op: ControlFlowInterface, run: RunBody, operands: Sequence[Any]) -> list[Any]:
    """The results of a branch or a loop."""
    try:
        return conformed(op, op.execute(run, operands), op.result_types)
    except ValueError as error:
        raise op_error(op, str(error)) from None


def _computed(op: Operation, operands: Sequence[Any], run: RunBody | None) -> list[Any]:
    if isinstance(op, EvaluateInterface):
        if not op.READS_QUANTIZED and _misreads_quantized(op):
            raise ValueError("cannot be evaluated on quantized types")
        as_they_are = op.READS_BITS or isinstance(op, RearrangeInterface)
        results = op.evaluate(*(operands if as_they_are else map(_widened, operands)))
    elif rule := rule_for(type(op)):
        results = rule(op, run, *operands)
    else:
        raise ValueError("cannot be evaluated: conv-opt does not define it")
    return list(cast(Sequence[Any], results)) if isinstance(results, list | tuple) else [results]


def _misreads_quantized(op: Operation) -> bool:
    """Stored integers can only be moved around, and only if all have one meaning."""
    types = (*op.operand_types, *op.result_types)
    elements = {
        e for e in map(element_of, types) if isinstance(e, QuantizedElement) and e.has_scale()
    }
    if not elements:
        return False
    moves = isinstance(op, RearrangeInterface) and is_quantized(types[0])
    moves = moves and all(map(is_quantized, op.result_types))
    return not moves or len(elements) > 1 or elements.pop().names_axes()


def _constant(op: Operation) -> Array | None:
    value = op.properties["value"]
    if isinstance(value, IntegerAttr | FloatAttr):
        return np.asarray(value.value.data)
    if (elements := elements_of(value) or tensor_proto.decode(value)) is None:
        users = [use.operation for use in op.results[0].uses]
        if users and all(isinstance(user, AssertInterface) for user in users):
            return None
        raise ValueError("its value is elided, or is not made of numbers")
    return elements.array()


def check_size(shape: Sequence[shapes.Size] | None) -> None:
    """Raises ValueError for an array that would be too large to make."""
    if (shapes.count(shape) or 0) > MAX_ELEMENTS:
        limit = f"the limit of {MAX_ELEMENTS} elements"
        raise ValueError(f"is too large to evaluate: {shapes.formatted(shape)} is over {limit}")


def _widened(value: Array | Opaque | None) -> Array | Opaque | None:
    if isinstance(value, Opaque | None) or value.itemsize != 2 or value.dtype.kind in "iu":
        return value
    return value.astype(np.float32)


def _rounded(value: Any, type: Attribute) -> Any:
    if isinstance(value, Opaque) or value is None:
        return value
    return np.asarray(value).astype(dtype_of(type), copy=False)


def as_passed(
    call: Operation, values: list[Any], sources: Sequence[Attribute], targets: Sequence[Attribute]
) -> list[Any]:
    """A call with quantized types runs a float function on the numbers that they stand for."""
    passed = list(values)
    for index, (value, *types) in enumerate(zip(values, sources, targets, strict=False)):
        source, target = map(element_of, types)
        try:
            if is_quantized(source) and is_float(target):
                passed[index] = cast(QuantizedElement, source).to_real(value)
            elif is_quantized(target) and is_float(source):
                passed[index] = cast(QuantizedElement, target).to_stored(value)
        except ValueError as error:
            raise op_error(call, f"cannot be evaluated: it {error}") from None
    return passed


def conformed(
    op: Operation, values: list[Any], types: Sequence[Attribute], noun: str = "result"
) -> list[Any]:
    if len(values) != len(types):
        raise op_error(op, f"has {len(values)} {noun}s where its type has {len(types)}")
    for index, (value, type) in enumerate(zip(values, types, strict=True)):
        if isinstance(value, np.ndarray) and not has_type(array := cast(Array, value), type):
            raise op_error(
                op, f"{noun} #{index} is {describe_array(array)}, but its type is {type}"
            )
    return values


def has_type(array: Array, type: Attribute) -> bool:
    try:
        return array.dtype == dtype_of(type) and shapes.compatible(array.shape, shape_of(type))
    except ValueError:
        return False


def describe_array(array: Array) -> str:
    return f"{array.dtype}{shapes.formatted(array.shape)}"
