"""Branches and loops: how values flow into and out of their bodies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from conv_opt.ir.compatibility import all_compatible
from conv_opt.ir.interfaces import Interface
from conv_opt.ir.shapes import ShapeError, require
from conv_opt.ir.symbols import body_of
from conv_opt.lazy import Array

RunBody = Callable[[int, Sequence[Any]], list[Any]]
"""Runs the body with this index on these arguments, and returns what it yields."""

Signature = tuple[Sequence[Attribute], Sequence[Attribute]]
"""The types that a body takes, and those that it yields."""

MAX_TURNS = 100_000
"""The interpreters stop a loop that has not ended by then."""


class Flow(NamedTuple):
    """Places that hold one variable of the program, and so must agree on its type."""

    uses: Sequence[tuple[Operation, int]]
    """The operands that hand it over."""
    values: Sequence[SSAValue]
    """The arguments and results that receive it."""


class ControlFlowInterface(Interface):
    """An op that runs its bodies on whole tensors. A body is a region, or a function's name."""

    def bodies(self) -> Sequence[Region | str]:
        return self.regions

    def flows(self, blocks: Sequence[Block]) -> list[Flow]:
        """Given the block of each body."""
        raise NotImplementedError

    def execute(self, run: RunBody, operands: Sequence[Any]) -> list[Any]:
        raise NotImplementedError

    def check_bodies(self, signatures: Sequence[Signature]) -> None:
        """Raises ShapeError unless the bodies take and yield what the op has."""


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

    def check_bodies(self, signatures: Sequence[Signature]) -> None:
        for index, (inputs, outputs) in enumerate(signatures):
            _require_fit(inputs, self.operand_types[1:], f"the arguments of branch #{index}")
            _require_fit(outputs, self.result_types, f"the results of branch #{index}")


class LoopInterface(ControlFlowInterface):
    """Its operands pass through the second body for as long as the first one says so.

    After its verdict, the first body may yield the values that the loop goes on with.
    """

    def holds(self, condition: Array) -> bool:
        return bool(condition.item())

    def may_change_shapes(self) -> bool:
        """Whether a result's type may contradict its operand's."""
        return False

    def flows(self, blocks: Sequence[Block]) -> list[Flow]:
        condition, body = blocks
        verdict, flows = terminator_of(condition), list[Flow]()
        for index, result in enumerate(self.results):
            uses = [(self, index), (terminator_of(body), index)]
            uses += [(verdict, index + 1)] if len(verdict.operands) > 1 else []
            flows.append(Flow(uses, [condition.args[index], body.args[index], result]))
        return flows

    def execute(self, run: RunBody, operands: Sequence[Any]) -> list[Any]:
        values = list(operands)
        for _ in range(MAX_TURNS + 1):
            verdict, *forwarded = run(0, values)
            if not self.holds(verdict):
                return forwarded or values
            values = run(1, forwarded or values)
        raise ValueError(f"is still running after {MAX_TURNS} turns, the interpreter's limit")

    def check_bodies(self, signatures: Sequence[Signature]) -> None:
        (tested, verdict), (inputs, outputs) = signatures
        require(len(self.operands) == len(self.results), "needs a result per operand")
        require(len(verdict) in (1, 1 + len(self.results)), "needs a condition with one result")
        _require_fit(tested, self.operand_types, "the arguments of its condition")
        _require_fit(inputs, self.operand_types, "the arguments of its body")
        _require_fit(outputs, self.result_types, "the results of its body")
        if not self.may_change_shapes():
            _require_fit(self.operand_types, self.result_types, "its operands")


def _require_fit(found: Sequence[Attribute], expected: Sequence[Attribute], what: str) -> None:
    if not all_compatible(found, expected):
        first, second = (", ".join(map(str, types)) for types in (found, expected))
        raise ShapeError(f"has ({first}) as {what}, where it needs ({second})")


def signature_of(body: Region | FuncOp) -> Signature:
    if isinstance(body, FuncOp):
        return body.function_type.inputs.data, body.function_type.outputs.data
    return body.block.arg_types, terminator_of(body.block).operand_types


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
