"""Runs a module with NumPy."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects import func
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.diagnostics import CompileError, Diagnostic, op_error
from conv_opt.ir import shapes
from conv_opt.ir.constants import is_constant
from conv_opt.ir.dense import elements_of
from conv_opt.ir.locations import position_of
from conv_opt.ir.op import TensorOp
from conv_opt.ir.symbols import (
    MAX_EXPANDED_OPS,
    body_of,
    callee_of,
    functions_of,
    is_public,
    ops_behind_calls,
)
from conv_opt.ir.tensors import dtype_of, element_of, scalar_in, shape_of
from conv_opt.lazy import Array, np

MAX_ELEMENTS = 1 << 30
MAX_CALL_DEPTH = 100


@dataclass
class Variable:
    """The value of a `!tf_type.resource`."""

    array: Array


def is_resource(type: Attribute) -> bool:
    return str(element_of(type)).startswith("!tf_type.resource")


def evaluate(module: ModuleOp, *arrays: Any, function: str | None = None) -> list[Array]:
    """Runs `function`, else `@main`, else the only public function, and returns its results.

    The argument for a resource variable is its initial value. Raises CompileError for an
    argument of the wrong shape or dtype, and for an op that cannot be evaluated.
    """
    return Interpreter(module).run(entry_function(module, function), arrays)


def entry_function(module: ModuleOp, name: str | None = None) -> func.FuncOp:
    functions = functions_of(module)
    public = [name for name, function in functions.items() if is_public(function)]
    if name is None:
        name = public[0] if len(public) == 1 and "main" not in functions else "main"
    if (name := name.removeprefix("@")) in functions:
        return functions[name]
    choices = f"choose one of {', '.join(public)}" if public else "it has no public function"
    position = position_of(module.location)
    raise CompileError(Diagnostic(f"the module has no function @{name}: {choices}", position))


class Interpreter:
    def __init__(self, module: ModuleOp, on_op: Callable[[Operation], None] | None = None) -> None:
        """`on_op` is called before each op runs."""
        self._functions = functions_of(module)
        self._ops_behind_calls = ops_behind_calls(self._functions)
        self._on_op = on_op
        self._on_constant: Callable[[Array], Array] | None = None
        self._guard: Callable[[Operation, Sequence[Any]], None] | None = None
        self._running: list[func.FuncOp] = []

    def guarded_by(self, guard: Callable[[Operation, Sequence[Any]], None]) -> "Interpreter":
        """An interpreter that shows each op and its operands to `guard`, which may raise."""
        twin = copy(self)
        twin._guard = guard
        return twin

    def with_constants(self, change: Callable[[Array], Array]) -> "Interpreter":
        """An interpreter that takes `change(value)` for the value of each constant."""
        twin = copy(self)
        twin._on_constant = change
        return twin

    def run(
        self, function: func.FuncOp, arrays: Sequence[Any], with_variables: bool = False
    ) -> list[Array]:
        """The results and then, if asked for, the final value of each variable."""
        if self._ops_behind_calls.get(function.sym_name.data, 0) > MAX_EXPANDED_OPS:
            message = f"cannot be evaluated: its calls lead to over {MAX_EXPANDED_OPS} ops"
            raise op_error(function, message)
        pairs = zip(checked_arguments(function, arrays), function.function_type.inputs, strict=True)
        arguments = [Variable(array) if is_resource(type) else array for array, type in pairs]
        with np.errstate(all="ignore"):
            results = self._call(function, arguments, function)
        results += [a for a in arguments if with_variables and isinstance(a, Variable)]
        return [np.array(r.array if isinstance(r, Variable) else r, order="C") for r in results]

    def _call(self, function: func.FuncOp, arguments: list[Any], site: Operation) -> list[Any]:
        name, body = function.sym_name.data, body_of(function)
        if body is None:
            raise op_error(site, f"cannot be evaluated: @{name} has no body, or has branches")
        if function in self._running:
            raise op_error(site, f"cannot be evaluated: @{name} is recursive")
        if len(self._running) >= MAX_CALL_DEPTH:
            raise op_error(site, f"cannot be evaluated: calls nest over {MAX_CALL_DEPTH} deep")
        self._running.append(function)
        try:
            return self._run_block(body, _conformed(site, arguments, body.arg_types, "argument"))
        finally:
            self._running.pop()

    def _run_block(self, block: Block, arguments: list[Any]) -> list[Any]:
        values: dict[SSAValue, Any] = dict(zip(block.args, arguments, strict=True))
        last_user = {value: op for op in block.ops for value in op.operands}
        *ops, terminator = block.ops
        for op in ops:
            results = self._run_op(op, [values[value] for value in op.operands])
            values.update(
                (v, r) for v, r in zip(op.results, results, strict=True) if v in last_user
            )
            for value in op.operands:
                if last_user[value] is op:
                    values.pop(value, None)
        return [values[value] for value in terminator.operands]

    def _run_op(self, op: Operation, operands: list[Any]) -> list[Any]:
        if self._on_op:
            self._on_op(op)
        if self._guard:
            self._guard(op, operands)
        if self._on_constant and is_constant(op):
            return list(map(self._on_constant, evaluate_op(op, operands)))
        if (callee := callee_of(op)) is None:
            return evaluate_op(op, operands)
        if callee not in self._functions:
            raise op_error(op, f"refers to an undefined function: @{callee}")
        return _conformed(op, self._call(self._functions[callee], operands, op), op.result_types)


def evaluate_op(op: Operation, operands: Sequence[Any], whole: bool = True) -> list[Any]:
    """One op's results, in their declared types. Raises a CompileError that names the op.

    Without `whole`, an element-wise op is given just some elements, and shapes are not checked.
    """
    try:
        for type in op.result_types if whole else ():
            _check_size(shape_of(type))
        results = [_constant(op)] if is_constant(op) else _computed(op, operands)
        shapes.require(len(results) == len(op.results), f"it has {len(results)} results")
        for result in results:
            _check_size(getattr(result, "shape", ()))
        results = list(map(_rounded, results, op.result_types))
        return _conformed(op, results, op.result_types) if whole else results
    except MemoryError:
        raise op_error(op, "is too large to evaluate: out of memory") from None
    except (ValueError, IndexError, TypeError, ArithmeticError) as error:
        cause = str(error)
        raise op_error(
            op, cause if cause.startswith(("is ", "cannot be")) else f"cannot be evaluated: {cause}"
        ) from None


def _computed(op: Operation, operands: Sequence[Any]) -> list[Any]:
    if not isinstance(op, TensorOp):
        raise ValueError("cannot be evaluated: conv-opt does not define it")
    results = op.evaluate(*(operands if op.REARRANGES else map(_widened, operands)))
    return list(cast(Sequence[Any], results)) if isinstance(results, list | tuple) else [results]


def _constant(op: Operation) -> Array:
    value = op.properties["value"]
    if isinstance(value, IntegerAttr | FloatAttr):
        return np.asarray(value.value.data)
    if (elements := elements_of(value)) is None:
        raise ValueError("its value is elided, or is not made of numbers")
    return elements.array()


def _check_size(shape: shapes.Shape) -> None:
    if (shapes.count(shape) or 0) > MAX_ELEMENTS:
        limit = f"the limit of {MAX_ELEMENTS} elements"
        raise ValueError(f"is too large to evaluate: {shapes.spell(shape)} is over {limit}")


def _widened(value: Array | Variable | None) -> Array | Variable | None:
    if isinstance(value, Variable | None) or value.itemsize != 2 or value.dtype.kind in "iu":
        return value
    return value.astype(np.float32)


def _rounded(value: Any, type: Attribute) -> Any:
    if isinstance(value, Variable) or value is None:
        return value
    return np.asarray(value).astype(dtype_of(type), copy=False)


def _conformed(
    op: Operation, values: list[Any], types: Sequence[Attribute], noun: str = "result"
) -> list[Any]:
    if len(values) != len(types):
        raise op_error(op, f"has {len(values)} {noun}s where its type has {len(types)}")
    for index, (value, type) in enumerate(zip(values, types, strict=True)):
        if isinstance(value, np.ndarray) and not _fits(array := cast(Array, value), type):
            raise op_error(op, f"{noun} #{index} is {_describe(array)}, but its type is {type}")
    return values


def checked_arguments(function: func.FuncOp, values: Sequence[Any]) -> list[Array]:
    """The values as arrays. Raises CompileError unless they have the function's types."""
    types, name = function.function_type.inputs.data, function.sym_name.data
    if len(values) != len(types):
        raise op_error(function, f"@{name} takes {len(types)} arguments, but got {len(values)}")
    arrays = list(map(_as_array, values, types))
    for index, (array, type) in enumerate(zip(arrays, types, strict=True)):
        if not (is_resource(type) or _fits(array, type)):
            got = _describe(array)
            raise op_error(function, f"@{name} needs {type} for arg{index}, but got {got}")
    return arrays


def _as_array(value: Any, type: Attribute) -> Array:
    """Python's numbers and lists have no dtype of their own, and take any that holds them."""
    array, scalar = np.asarray(value), scalar_in(type)
    if scalar is None or isinstance(value, np.ndarray | np.generic):
        return array
    if scalar.is_integer and array.dtype.kind in "biu":
        return converted if ((converted := array.astype(scalar.dtype)) == array).all() else array
    return (
        array.astype(scalar.dtype) if np.can_cast(array.dtype, scalar.dtype, "same_kind") else array
    )


def _fits(array: Array, type: Attribute) -> bool:
    try:
        return array.dtype == dtype_of(type) and shapes.compatible(array.shape, shape_of(type))
    except ValueError:
        return False


def _describe(array: Array) -> str:
    return f"{array.dtype}{shapes.spell(array.shape)}"
