"""Edits and canonicalization patterns for the branches and loops of any dialect."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from xdsl.ir import Attribute, Operation, Region, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.ir.constants import constant_of
from conv_opt.ir.control_flow import BranchInterface, LoopInterface, terminator_of
from conv_opt.ir.interfaces import CopyInterface
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase, erase_if_dead, insert, replace, replace_uses
from conv_opt.rewrite.pattern import Pattern

Op = TypeVar("Op", bound=Operation)

POSITIONAL_ATTRIBUTES = (
    "T", "Tcond", "Tin", "Tout", "output_shapes", "_output_shapes", "_num_original_outputs",
    "_read_only_resource_inputs",
)  # fmt: skip
"""TensorFlow's notes about single operands and results. They go when those change."""


def rebuilt(op: Op, operands: Sequence[SSAValue], result_types: Sequence[Attribute]) -> Op:
    """Inserts a like op, which takes over the regions. The caller replaces the old one."""
    new = op.create(
        operands=operands,
        result_types=result_types,
        properties=dict(op.properties),
        attributes={k: v for k, v in op.attributes.items() if k not in POSITIONAL_ATTRIBUTES},
        regions=[op.detach_region(region) for region in op.regions],
    )
    return Builder(op).insert(new)


def take_regions(op: Operation, terminator: type[Operation]) -> list[Region]:
    """For the op's counterpart in another dialect, with that dialect's terminator."""
    for region in op.regions:
        old = terminator_of(region.block)
        Builder(old).insert(terminator.create(operands=old.operands))
        erase(old)
    return [op.detach_region(region) for region in op.regions]


def behind_copies(value: SSAValue, *, same_gradient: bool = False) -> SSAValue:
    while isinstance(op := value.owner, CopyInterface):
        if same_gradient and op.STOPS_GRADIENT:
            break
        value = op.operands[op.results.index(value)]
    return value


_original = partial(behind_copies, same_gradient=True)


class TakeKnownBranch(Pattern):
    """if (true) { yield f(x) } else { yield g(x) }    =>    f(x)"""

    ROOT = BranchInterface

    def rewrite(self, op: BranchInterface, build: Builder) -> None:
        selector = constant_of(behind_copies(op.operands[0]))
        if selector is None or not op.regions or len(op.operands) > 1:
            return
        try:
            chosen = op.choose(selector.array())
        except ValueError:
            raise Declined("its first operand chooses no branch") from None
        *ops, terminator = op.regions[chosen].block.ops
        for inner in ops:
            inner.detach()
            insert(inner, op)
        operands = list(op.operands)
        replace(op, list(map(build.as_type, terminator.operands, op.result_types)))
        erase_if_dead(operands)


class DropPassedValues(Pattern):
    """while (x, w) { yield f(x, w), w }    =>    while (x) { yield f(x, w) }

    A value that the loop only passes along is, inside it, what it was outside.
    """

    ROOT = LoopInterface

    def rewrite(self, op: LoopInterface, build: Builder) -> None:
        if not op.regions or not _drop_forwarding(op):
            return
        passed = [index for index in range(len(op.results)) if _is_passed(op, index)]
        if not passed:
            return
        for index in passed:
            for value in (*(region.block.args[index] for region in op.regions), op.results[index]):
                if value.first_use:
                    replace_uses(value, build.as_type(op.operands[index], value.type))
        _remove_carried(op, passed)


def _drop_forwarding(loop: LoopInterface) -> bool:
    """Returns whether the condition now yields just its verdict."""
    condition = loop.regions[0].block
    verdict = terminator_of(condition)
    if tuple(map(_original, verdict.operands[1:])) == condition.args:
        verdict.operands = verdict.operands[:1]
    return len(verdict.operands) == 1


def _is_passed(loop: LoopInterface, index: int) -> bool:
    body = loop.regions[1].block
    yielded = _original(terminator_of(body).operands[index])
    return yielded in (body.args[index], _original(loop.operands[index]))


def _remove_carried(loop: LoopInterface, indices: Sequence[int]) -> None:
    """Their arguments and results must be unused."""
    kept = sorted(set(range(len(loop.results))) - set(indices))
    terminator = terminator_of(loop.regions[1].block)
    dropped = [op.operands[index] for op in (loop, terminator) for index in indices]
    terminator.operands = [terminator.operands[index] for index in kept]
    for region in loop.regions:
        for index in reversed(indices):
            region.block.erase_arg(region.block.args[index])
    new = rebuilt(loop, [loop.operands[i] for i in kept], [loop.result_types[i] for i in kept])
    for index, result in zip(kept, new.results, strict=True):
        replace_uses(loop.results[index], result)
    erase(loop)
    erase_if_dead(dropped)


PATTERNS = (TakeKnownBranch(), DropPassedValues())
