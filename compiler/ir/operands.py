"""Quicker ways to operands and their types. Each of xDSL's takes several Python calls."""

# pyright: reportPrivateUsage=false

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from xdsl.ir import Attribute, Operation, OpOperands, SSAValue, SSAValues

_item: Callable[[Sequence[SSAValue], int], SSAValue] = vars(tuple)["__getitem__"]

operands_of: Callable[[Operation], Sequence[SSAValue]] = attrgetter("_operands")
"""As they are now. For code that looks at every op."""
value_type: Callable[[SSAValue], Attribute] = attrgetter("_type")


class Operands(OpOperands):
    """What `op.operands` gives."""

    def __getitem__(self, idx: Any) -> Any:
        operands: Any = self._op._operands
        return _item(operands, idx) if type(idx) is int else operands[idx]

    def __setitem__(self, idx: int, operand: SSAValue) -> None:
        op = self._op
        operands, use = list(op._operands), op._operand_uses[idx]
        operands[idx].remove_use(use)
        operand.add_use(use)
        operands[idx] = operand
        op._operands = SSAValues(operands)


class NamedOperand:
    """What `op.x` gives, for an operand at a fixed index."""

    def __init__(self, index: int) -> None:
        self._index = index

    def __get__(self, op: Operation, owner: type | None = None) -> SSAValue:
        return _item(op._operands, self._index)

    def __set__(self, op: Operation, value: SSAValue) -> None:
        raise NotImplementedError("a named operand cannot be written; set `op.operands[index]`")
