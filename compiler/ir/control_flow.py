"""Branches and loops: how values flow into and out of their bodies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue

from conv_opt.ir.symbols import body_of
from conv_opt.lazy import Array

RunBody = Callable[[int, Sequence[Any]], list[Any]]
"""Runs the body with this index on these arguments, and returns what it yields."""

MAX_TURNS = 100_000
"""The interpreters stop a loop that has not ended by then."""


class Flow(NamedTuple):
    """Places that hold one variable of the program, and so must agree on its type."""

    uses: Sequence[tuple[Operation, int]]
    """The operands that hand it over."""
    values: Sequence[SSAValue]
    """The arguments and results that receive it."""


class ControlFlowInterface(Operation):
    """An op that runs its bodies on whole tensors. A body is a region, or a function's name."""

    def bodies(self) -> Sequence[Region | str]:
        return self.regions

    def flows(self, blocks: Sequence[Block]) -> list[Flow]:
        """Given the block of each body."""
        raise NotImplementedError

    def execute(self, run: RunBody, operands: Sequence[Any]) -> list[Any]:
        raise NotImplementedError


class BranchInterface(ControlFlowInterface):
    """Its first operand chooses one body, which gets the others and yields the results."""

    def choose(self, selector: Array) -> int:
        raise NotImplementedError

    def flows(self, blocks: Sequence[Block]) -> list[Flow]:
        inputs = [
            Flow([(self, index)], [block.args[index - 1] for block in blocks])
            for index in range(1, len(self.operands))
        ]
        outputs = [
            Flow([(terminator_of(block), result.index) for block in blocks], [result])
            for result in self.results
        ]
        return inputs + outputs

    def execute(self, run: RunBody, operands: Sequence[Any]) -> list[Any]:
        return run(self.choose(operands[0]), operands[1:])


class LoopInterface(ControlFlowInterface):
    """Its operands pass through the second body for as long as the first one says so."""

    def holds(self, condition: Array) -> bool:
        return bool(condition.item())

    def flows(self, blocks: Sequence[Block]) -> list[Flow]:
        condition, body = blocks
        return [
            Flow(
                [(self, index), (terminator_of(body), index)],
                [condition.args[index], body.args[index], result],
            )
            for index, result in enumerate(self.results)
        ]

    def execute(self, run: RunBody, operands: Sequence[Any]) -> list[Any]:
        values = list(operands)
        for _ in range(MAX_TURNS + 1):
            if not self.holds(run(0, values)[0]):
                return values
            values = run(1, values)
        raise ValueError(f"is still running after {MAX_TURNS} turns, the interpreter's limit")


def blocks_of(op: ControlFlowInterface, functions: Mapping[str, FuncOp]) -> list[Block] | None:
    """The block of each body. None if a function is missing, or is not a single block."""
    blocks: list[Block] = []
    for body in op.bodies():
        if isinstance(body, str):
            block = body_of(functions[body]) if body in functions else None
        else:
            block = body.block
        if block is None:
            return None
        blocks.append(block)
    return blocks


def terminator_of(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op
