"""A function as the boxes and arrows of its picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from conv_opt.ir.constants import is_constant
from conv_opt.ir.effects import is_pure
from conv_opt.ir.layers import AffineInterface
from conv_opt.ir.permuting import ElementwiseInterface, SizeQueryInterface
from conv_opt.ir.symbols import callee_of
from conv_opt.ir.tensors import shape_of
from conv_opt.ir.walking import all_ops, ops_of
from conv_opt.passes.general import kinds


@dataclass(eq=False)
class Box:
    """An op with the element-wise ops that follow it, or else an argument or a result."""

    value: SSAValue | None
    """What comes out, or goes into a result."""
    ops: list[Operation] = field(default_factory=list[Operation])
    name: str = ""


class Arrow(NamedTuple):
    source: Box
    target: Box
    value: SSAValue


class Diagram:
    def __init__(self, function: FuncOp, merge: bool) -> None:
        self.boxes: list[Box] = []
        self._box_of: dict[SSAValue, Box] = {}
        self._inputs: list[tuple[SSAValue, Box]] = []
        self._folded = _folded_values(function)
        arguments = (argument for block in function.body.blocks for argument in block.args)
        for index, argument in enumerate(arguments):
            self._box_of[argument] = self._add(Box(argument, name=f"%arg{index}"))
        for op in (op for block in function.body.blocks for op in block.ops):
            if isinstance(op, ReturnOp):
                for index, value in enumerate(op.operands):
                    self._inputs.append((value, self._add(Box(value, name=f"result {index}"))))
            elif not op.results or op.results[0] not in self._folded or _is_returned(op):
                self._place(op, merge)

    def arrows(self) -> Iterator[Arrow]:
        for value, target in self._inputs:
            # What an op's regions define for themselves has no box.
            if source := self._box_of.get(value):
                yield Arrow(source, target, value)

    def _add(self, box: Box) -> Box:
        self.boxes.append(box)
        return box

    def _place(self, op: Operation, merge: bool) -> None:
        used = dict.fromkeys(value for user in (op, *all_ops(op)) for value in user.operands)
        inputs = [value for value in used if value not in self._folded]
        box = self._box_to_join(op, inputs) if merge else None
        if box is None:
            box = self._add(Box(None))
            self._inputs += ((value, box) for value in inputs)
        box.ops.append(op)
        box.value = next(iter(op.results), None)
        self._box_of |= dict.fromkeys(op.results, box)

    def _box_to_join(self, op: Operation, inputs: list[SSAValue]) -> Box | None:
        """The arrow that this saves would tell nothing: it has the shape of the next one."""
        if len(inputs) != 1 or len(op.results) != 1 or not _is_elementwise(op):
            return None
        value, box = inputs[0], self._box_of.get(inputs[0])
        if box is None or not box.ops or len(box.ops[-1].results) != 1:
            return None
        can_grow = not kinds.is_transpose(box.ops[0]) and callee_of(box.ops[0]) is None
        only_user = all(use.operation is op for use in value.uses)
        return (
            box if can_grow and only_user and shape_of(value) == shape_of(op.results[0]) else None
        )


def _is_elementwise(op: Operation) -> bool:
    return isinstance(op, ElementwiseInterface) or (
        isinstance(op, AffineInterface) and op.is_bias()
    )


def _is_returned(op: Operation) -> bool:
    return any(isinstance(use.operation, ReturnOp) for result in op.results for use in result.uses)


def _folded_values(function: FuncOp) -> set[SSAValue]:
    """Constants, sizes, and what is computed from those alone. What --report counts stays."""
    folded = set[SSAValue]()
    for op in ops_of(function):
        derived = is_pure(op) and all(value in folded for value in op.operands)
        counted = kinds.is_transpose(op) or kinds.is_convolution(op) or kinds.composite_kind(op)
        if is_constant(op) or isinstance(op, SizeQueryInterface) or (derived and not counted):
            folded.update(op.results)
    return folded
