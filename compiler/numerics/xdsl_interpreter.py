"""Our ops in xDSL's own `Interpreter`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    PythonValues,
    ReturnedValues,
    impl,
    impl_terminator,
    register_impls,
)
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.ir import Attribute, Operation
from xdsl.traits import IsTerminator

from conv_opt import registry
from conv_opt.context import DEFINED_OPS
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.interfaces import EvaluateInterface
from conv_opt.ir.symbols import callee_of
from conv_opt.ir.tensors import dtype_of
from conv_opt.lazy import np
from conv_opt.numerics.evaluation import evaluate_op, execute_op
from conv_opt.numerics.stock_ops import rule_for


def register_implementations(interpreter: Interpreter) -> None:
    """Lets xDSL's interpreter run our ops on NumPy arrays, and any op that can `evaluate`.

    Other dialects, `func` among them, are registered as usual. Their `ShapedArray`s and Python
    numbers are taken as operands too.
    """
    ours = (op for name in registry.DIALECTS for op in registry.load_dialect(name).operations)
    present = map(type, interpreter.module.walk())
    classes: dict[type[Operation], None] = dict.fromkeys((*ours, *DEFINED_OPS.values(), *present))
    methods = {
        f"run_{index}": _method_for(op_class)
        for index, op_class in enumerate(classes)
        if _is_evaluated(op_class)
    }
    functions = cast(
        type[InterpreterFunctions], type("Functions", (InterpreterFunctions,), methods)
    )
    interpreter.register_implementations(register_impls(functions)(), override=True)


def _is_evaluated(op_class: type[Operation]) -> bool:
    if op_class.dialect_name() == "tensor":  # xDSL runs the other stock dialects itself.
        return rule_for(op_class) is not None
    return issubclass(op_class, EvaluateInterface | ControlFlowInterface)


def _method_for(op_class: type[Operation]) -> object:
    if op_class.has_trait(IsTerminator):
        return impl_terminator(op_class)(_yield)
    return impl(op_class)(_run)


def _yield(
    functions: InterpreterFunctions, interpreter: Interpreter, op: Operation, values: PythonValues
) -> tuple[ReturnedValues, PythonValues]:
    return ReturnedValues(values), ()


def _run(
    functions: InterpreterFunctions, interpreter: Interpreter, op: Operation, values: PythonValues
) -> PythonValues:
    operands = tuple(map(_as_operand, values, op.operand_types))
    if (callee := callee_of(op)) is not None:
        return interpreter.call_op(callee, operands)
    if isinstance(op, ControlFlowInterface):
        return tuple(execute_op(op, partial(_run_body, interpreter, op), operands))
    with np.errstate(all="ignore"):
        return tuple(evaluate_op(op, operands))


def _run_body(
    interpreter: Interpreter, op: ControlFlowInterface, index: int, arguments: Sequence[Any]
) -> list[Any]:
    if isinstance(body := op.bodies()[index], str):
        return list(interpreter.call_op(body, tuple(arguments)))
    return list(interpreter.run_ssacfg_region(body, tuple(arguments), op.name))


def _as_operand(value: Any, type: Attribute) -> Any:
    if isinstance(value, ShapedArray):
        shaped = cast(ShapedArray[Any], value)
        return np.asarray(shaped.data, dtype_of(type)).reshape(shaped.shape)
    return np.asarray(value, dtype_of(type)) if isinstance(value, int | float) else value
