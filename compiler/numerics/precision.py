"""The narrowest float type that each result of a function depends on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.ir.effects import is_resource
from conv_opt.ir.permuting import SizeQueryInterface
from conv_opt.ir.scalars import F64
from conv_opt.ir.symbols import body_of, callee_of, references
from conv_opt.ir.tensors import scalar_in

_IGNORE_VALUES = ("tf.ZerosLike", "tf.OnesLike")
_UNNAMED = -1
"""Stands for all variables that are not arguments."""


class _Fact(NamedTuple):
    bits: int = F64.precision
    variables: frozenset[int] = frozenset()
    """Those that a handle may refer to, by the index of their argument."""


def result_precisions(
    function: FuncOp, functions: Mapping[str, FuncOp], named: int = 0
) -> list[int]:
    """The bits of that type's significand, for each result and then for each variable.

    The last `named` variables are no arguments.
    Calls are followed as if inlined, so the function must be one that the interpreter has run.
    """
    handles = [index for index, arg in enumerate(function.args) if is_resource(arg.type)]
    arguments = [
        _Fact(variables=frozenset({index} if index in handles else ()))
        for index in range(len(function.args))
    ]
    flow = _Flow(functions)
    results = flow.through_function(function, arguments)
    variables = [arguments[index] for index in handles]
    variables += [_Fact(variables=frozenset({_UNNAMED}))] * named
    return [flow.read([fact]) for fact in (*results, *variables)]


class _Flow:
    def __init__(self, functions: Mapping[str, FuncOp]) -> None:
        self._functions = functions
        self._stored: dict[int, int] = {}

    def read(self, facts: Sequence[_Fact]) -> int:
        stored = (self._stored.get(v, F64.precision) for fact in facts for v in fact.variables)
        return min((F64.precision, *stored, *(fact.bits for fact in facts)))

    def through_function(self, function: FuncOp, arguments: Sequence[_Fact]) -> list[_Fact]:
        body = body_of(function)
        assert body is not None
        facts: dict[SSAValue, _Fact] = {}
        facts.update(zip(body.args, map(_held_by, body.args, arguments), strict=True))
        *ops, terminator = body.ops
        for op in ops:
            results = self._through_op(op, facts)
            facts.update(zip(op.results, map(_held_by, op.results, results), strict=True))
        return [facts[value] for value in terminator.operands]

    def _through_op(self, op: Operation, facts: Mapping[SSAValue, _Fact]) -> list[_Fact]:
        if isinstance(op, SizeQueryInterface) or op.name in _IGNORE_VALUES:
            return [_Fact()] * len(op.results)
        if (callee := callee_of(op)) is not None:
            return self.through_function(self._functions[callee], [facts[v] for v in op.operands])
        # Any result may depend on all that the op's regions and functions capture or compute.
        inner = self._ops_within(op)
        used = [facts[value] for each in inner for value in each.operands if value in facts]
        bits = min(self.read(used), _narrowest(v for each in inner[1:] for v in each.results))
        variables = frozenset[int]().union(*(fact.variables for fact in used))
        # An op that is given a handle may write through it.
        self._stored.update(dict.fromkeys(variables, bits))
        return [_Fact(bits, variables)] * len(op.results)

    def _ops_within(self, op: Operation) -> list[Operation]:
        """The op, then those in its regions and in the functions that any of them name."""
        ops, seen = list(op.walk()), set[str]()
        for each in ops:  # The list grows on the way.
            for name in references(each):
                if name in self._functions and name not in seen:
                    seen.add(name)
                    ops += self._functions[name].body.walk()
        return ops


def _held_by(value: SSAValue, fact: _Fact) -> _Fact:
    if scalar_in(value) is None and is_resource(value.type):
        return _Fact(fact.bits, fact.variables or frozenset({_UNNAMED}))
    return _Fact(min(fact.bits, _narrowest([value])))


def _narrowest(values: Iterable[SSAValue]) -> int:
    precisions = (scalar.precision for scalar in map(scalar_in, values) if scalar)
    return min(filter(None, precisions), default=F64.precision)
