"""Runs a module with NumPy."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from conv_opt.analysis.calls import MAX_EXPANDED_OPS, CallGraph
from conv_opt.analysis.variables import Key, Variables, variables_by_function
from conv_opt.diagnostics import op_error, require_module
from conv_opt.ir.constants import is_constant
from conv_opt.ir.control_flow import ControlFlowInterface
from conv_opt.ir.effects import is_resource
from conv_opt.ir.interfaces import RandomInterface
from conv_opt.ir.saved_models import entry_function, runnable
from conv_opt.ir.signatures import outer_types
from conv_opt.ir.symbols import body_of, callee_of
from conv_opt.ir.tensors import scalar_in
from conv_opt.ir.variables import LookupInterface, held_type
from conv_opt.ir.walking import block_of, inputs_of
from conv_opt.lazy import Array, np
from conv_opt.numerics.evaluation import (
    Variable,
    as_passed,
    conformed,
    describe_array,
    evaluate_op,
    execute_op,
    has_type,
)
from conv_opt.numerics.state import completed

MAX_CALL_DEPTH = 100


def evaluate(module: ModuleOp, *arrays: Any, function: str | None = None) -> list[Array]:
    """Runs `function`, else `@main`, else the only public function, and returns its results.

    The argument for a resource variable is its initial value, unless the module stores that.
    Those of the variables that it reads by name come last. Raises CompileError for an argument of
    the wrong shape or dtype, and for an op that cannot be evaluated.
    """
    require_module(module)
    module = runnable(module, function, len(arrays))
    interpreter, entry = Interpreter(module), entry_function(module, function)
    return interpreter.run(entry, completed(module, entry, arrays, interpreter.run))


class _Scheduled(NamedTuple):
    op: Operation
    operands: tuple[SSAValue, ...]
    dead: list[SSAValue]
    """The block's own values that no later op uses."""


def _schedule(block: Block) -> list[_Scheduled]:
    steps = [_Scheduled(op, tuple(op.operands), []) for op in block.ops]
    last = {value: step for step in steps for value in (*inputs_of(step.op), *step.op.results)}
    for value, step in last.items():
        if block_of(value) is block:
            step.dead.append(value)
    return steps


class Interpreter:
    def __init__(self, module: ModuleOp, on_op: Callable[[Operation], None] | None = None) -> None:
        """`on_op` is called before each op runs."""
        self._calls = CallGraph(module)
        self._functions = self._calls.functions
        self._schedules: dict[Block, list[_Scheduled]] = {}
        self._on_op = on_op
        self._on_constant: Callable[[Array], Array] | None = None
        self._on_operands: Callable[[Operation, Sequence[Any]], list[Any]] | None = None
        self._guard: Callable[[Operation, Sequence[Any]], None] | None = None
        self._running: list[func.FuncOp] = []
        self._draws: Counter[Hashable] = Counter()
        self._variables = variables_by_function(self._calls)
        self._state: dict[Key, Variable] = {}

    @property
    def functions(self) -> Mapping[str, func.FuncOp]:
        return self._functions

    def variables(self, function: func.FuncOp) -> Variables:
        return self._variables[function]

    def input_types(self, function: func.FuncOp) -> list[Attribute]:
        """Of the arrays that `run` takes: the arguments, then the variables read by name."""
        variables = self.variables(function)
        named = (variables.usages[name].type for name in variables.named_inputs)
        return [*map(held_type, outer_types(function, "arg")), *named]

    def checked_inputs(self, function: func.FuncOp, values: Sequence[Any]) -> list[Array]:
        """The values as arrays. Raises CompileError unless they have the function's types."""
        types, name = self.input_types(function), function.sym_name.data
        if len(values) != len(types):
            count = len(self.variables(function).named_inputs)
            named = f", the last {count} for variables that it reads by name" if count else ""
            message = f"@{name} takes {len(types)} arguments{named}, but got {len(values)}"
            raise op_error(function, message)
        arrays = list(map(_as_array, values, types))
        for index, (array, type) in enumerate(zip(arrays, types, strict=True)):
            if not (is_resource(type) or has_type(array, type)):
                got = describe_array(array)
                raise op_error(function, f"@{name} needs {type} for arg{index}, but got {got}")
        return arrays

    def guarded_by(self, guard: Callable[[Operation, Sequence[Any]], None]) -> "Interpreter":
        """An interpreter that shows each op and its operands to `guard`, which may raise."""
        other = copy(self)
        other._guard = guard
        return other

    def with_constants(self, change: Callable[[Array], Array]) -> "Interpreter":
        """An interpreter that takes `change(value)` for the value of each constant."""
        other = copy(self)
        other._on_constant = change
        return other

    def with_operands(
        self, change: Callable[[Operation, Sequence[Any]], list[Any]]
    ) -> "Interpreter":
        """An interpreter that evaluates each op on `change(op, operands)`."""
        changed = copy(self)
        changed._on_operands = change
        return changed

    def run(
        self, function: func.FuncOp, arrays: Sequence[Any], with_variables: bool = False
    ) -> list[Array]:
        """The results and then, if asked for, the final value of each variable."""
        if self._calls.ops_behind_calls.get(function, 0) > MAX_EXPANDED_OPS:
            message = f"cannot be evaluated: its calls lead to over {MAX_EXPANDED_OPS} ops"
            raise op_error(function, message)
        variables, indices = self.variables(function), range(len(function.function_type.inputs))
        keys = (*indices, *variables.named_inputs)
        given = dict(zip(keys, self.checked_inputs(function, arrays), strict=True))
        # A variable without an initial value is written before anything looks at it.
        self._state = {key: Variable(given.get(key, np.zeros(0))) for key in variables.usages}
        arguments = [self._state.get(index, given[index]) for index in indices]
        self._draws = Counter()  # Every run draws the same random numbers.
        with np.errstate(all="ignore"):
            arguments = list(map(_with_sign, arguments, function.function_type.inputs))
            results = self._call(function, arguments, function)
        results = list(map(_with_sign, results, outer_types(function, "out")))
        results += [self._state[key] for key in variables.in_use if with_variables]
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
            return self._run_block(body, arguments, site, {})
        finally:
            self._running.pop()

    def _run_block(
        self, block: Block, arguments: Sequence[Any], site: Operation, values: dict[SSAValue, Any]
    ) -> list[Any]:
        """`values` has those of the enclosing blocks. Each is dropped after its last use."""
        given = conformed(site, list(arguments), block.arg_types, "argument")
        values.update(zip(block.args, given, strict=True))
        if block not in self._schedules:
            self._schedules[block] = _schedule(block)
        *steps, end = self._schedules[block]
        for op, operands, dead in steps:
            results = self._run_op(op, [values[value] for value in operands], values)
            values.update(zip(op.results, results, strict=True))
            for value in dead:
                del values[value]
        return [values[value] for value in end.operands]

    def _run_op(self, op: Operation, operands: list[Any], values: dict[SSAValue, Any]) -> list[Any]:
        if self._on_op:
            self._on_op(op)
        if self._guard:
            self._guard(op, operands)
        if self._on_constant and is_constant(op):
            return [x if x is None else self._on_constant(x) for x in evaluate_op(op, operands)]
        if isinstance(op, RandomInterface):
            self._draws[stream := op.stream(*operands)] += 1
            return evaluate_op(op, [*operands, np.array(self._draws[stream] - 1)])
        if isinstance(op, LookupInterface):
            if (variable := self._state.get(op.variable_name())) is None:
                raise op_error(op, "cannot be evaluated: its variable has no name")
            return [variable]
        if isinstance(op, ControlFlowInterface):
            return execute_op(op, partial(self._run_body, op, values), operands)
        if (callee := callee_of(op)) is None:
            operands = self._on_operands(op, operands) if self._on_operands else operands
            return evaluate_op(op, operands, run=partial(self._run_body, op, values))
        function = self._function(callee, op)
        arguments = as_passed(op, operands, op.operand_types, function.function_type.inputs.data)
        results = self._call(function, arguments, op)
        results = as_passed(op, results, function.function_type.outputs.data, op.result_types)
        return conformed(op, results, op.result_types)

    def _run_body(
        self,
        op: Operation,
        values: dict[SSAValue, Any],
        index: int,
        arguments: Sequence[Any],
    ) -> list[Any]:
        bodies = op.bodies() if isinstance(op, ControlFlowInterface) else op.regions
        if isinstance(body := bodies[index], str):
            return self._call(self._function(body, op), list(arguments), op)
        return self._run_block(body.block, arguments, op, values)

    def _function(self, name: str, user: Operation) -> func.FuncOp:
        if name not in self._functions:
            raise op_error(user, f"refers to an undefined function: @{name}")
        return self._functions[name]


def _with_sign(value: Any, type: Attribute) -> Any:
    """A function may take and give unsigned integers in signless types."""
    scalar = scalar_in(type)
    return value.view(scalar.dtype) if scalar and scalar.is_integer else value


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
