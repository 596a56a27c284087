"""The values of ops whose classes are xDSL's, and so have no `evaluate`.

A rule takes the op, a function that runs one of its regions on some arguments, and the operands.
It returns what `evaluate` would, or raises ValueError. Ops go by name, so no dialect is imported.
"""

from collections.abc import Callable
from typing import Any

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Operation

from conv_opt.ir.control_flow import RunBody
from conv_opt.ir.shapes import require
from conv_opt.lazy import Array
from conv_opt.rewrite.rules import Rules

RULES = Rules[Callable[..., Any]]()


def rule_for(op_class: type[Operation]) -> Callable[..., Any] | None:
    return None if issubclass(op_class, UnregisteredOp) else next(iter(RULES[op_class.name]), None)


@RULES.of("tensor.reshape")
def reshape(op: Operation, run: RunBody, source: Array, shape: Array) -> Array:
    require((shape >= 0).all(), "has a negative size")
    return source.reshape(shape.tolist())


@RULES.of("scf.if")
def branch(op: Operation, run: RunBody, condition: Array) -> list[Any]:
    index = 0 if condition else 1
    return run(index, ()) if op.regions[index].blocks else []
