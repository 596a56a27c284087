"""Inserting, replacing and erasing ops.

Inside an `attempt`, these functions tell its rewriter what they did. So the same code serves in a
pattern and in a pass over the whole graph.
"""

import gc
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import Rewriter

from conv_opt.diagnostics import Declined, remark
from conv_opt.ir.dense import DenseAttr
from conv_opt.ir.effects import is_dead
from conv_opt.ir.shapes import ShapeError
from conv_opt.ir.walking import inputs_of, ops_of


class attempt:
    """If the body raises Declined or ShapeError, erases what it inserted and notes why on `op`.

    So a rewrite may build as it goes, but must change no existing op until it is sure.
    """

    def __init__(
        self, op: Operation, rewriter: PatternRewriter | None = None, kind: type[str] = str
    ) -> None:
        self._op, self._kind, self._outer = op, kind, _attempt.get()
        self.rewriter: PatternRewriter | None = rewriter or (self._outer and self._outer.rewriter)
        self.inserted: list[Operation] = []

    def __enter__(self) -> None:
        self._acted = self.rewriter is not None and self.rewriter.has_done_action
        self._token = _attempt.set(self)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        is_declined = isinstance(error, Declined | ShapeError) if error else False
        try:
            if is_declined:
                self._take_back()
                remark(self._op, self._kind(error))
            elif self._outer:
                self._outer.inserted += self.inserted
        finally:
            _attempt.reset(self._token)
        return is_declined

    def _take_back(self) -> None:
        erase_unused(self.inserted)
        if self.rewriter:
            self.rewriter.has_done_action = self._acted


_attempt: ContextVar[attempt | None] = ContextVar("attempt", default=None)


@contextmanager
def unobserved() -> Generator[None]:
    """For edits to a scratch block, which are no business of a pattern that is running."""
    token = _attempt.set(None)
    try:
        yield
    finally:
        _attempt.reset(token)


def _acting_rewriter() -> PatternRewriter | None:
    if (current := _attempt.get()) is None or current.rewriter is None:
        return None
    current.rewriter.has_done_action = True
    return current.rewriter


def insert(op: Operation, place: Operation | Block) -> None:
    """Before an op, or at the end of a block."""
    if isinstance(place, Block):
        place.add_op(op)
    else:
        assert place.parent is not None
        place.parent.insert_op_before(op, place)
    if current := _attempt.get():
        current.inserted.append(op)
    if rewriter := _acting_rewriter():
        rewriter.handle_operation_insertion(op)


def move(op: Operation, before: Operation) -> None:
    assert before.parent is not None
    op.detach()
    before.parent.insert_op_before(op, before)


def erase(op: Operation) -> None:
    """Erases an op whose results are unused."""
    assert not any(result.first_use for result in op.results), f"{op.name} is still in use"
    if rewriter := _acting_rewriter():
        rewriter.handle_operation_removal(op)
    GARBAGE.collect()
    op.detach()
    op.drop_all_references()
    if isinstance(value := op.properties.get("value"), DenseAttr):
        GARBAGE.add(value.data.stored_count * value.data.scalar.size)


class _Garbage:
    """An op and its results refer to each other, so only Python's collector frees its weights.

    That counts objects and not bytes, and would let every copy of a model's weights pile up.
    """

    LIMIT = 96 << 20
    """A collection takes about a tenth of a second."""

    def __init__(self) -> None:
        self._recent = self._in_step = 0

    def add(self, size: int) -> None:
        self._recent += size
        self._in_step += size

    def collect(self) -> None:
        if self._recent > self.LIMIT:
            self._recent = 0
            gc.collect()

    def collect_between_steps(self) -> None:
        """While it runs, a step may still refer to what it has erased."""
        self._recent, self._in_step = max(self._recent, self._in_step), 0
        self.collect()


GARBAGE = _Garbage()


def erase_unused(ops: Sequence[Operation]) -> None:
    """From the last to the first, whatever their effects."""
    for op in reversed(ops):
        if op.parent is not None and not any(result.first_use for result in op.results):
            erase(op)


def replace_uses(old: SSAValue, new: SSAValue) -> None:
    if rewriter := _acting_rewriter():
        rewriter.replace_all_uses_with(old, new)
    else:
        old.replace_all_uses_with(new)


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values, strict=True):
        replace_uses(result, value)
    erase(op)


def replace_value(old: SSAValue, new: SSAValue) -> None:
    """Also erases the ops that served only to compute `old`."""
    replace_uses(old, new)
    erase_if_dead([old])


def set_operand(op: Operation, index: int, value: SSAValue) -> None:
    """Also erases the ops that served only to compute the old operand."""
    if (old := op.operands[index]) is not value:
        op.operands[index] = value
        if rewriter := _acting_rewriter():
            rewriter.notify_op_modified(op)
        erase_if_dead([old])


def retype(value: SSAValue, type: Attribute) -> SSAValue:
    """Gives a result or an argument another type. Use the returned value from then on."""
    return value if value.type is type else Rewriter.replace_value_with_new_type(value, type)


def restore(
    result: SSAValue, type: Attribute, convert: Callable[[SSAValue, Attribute], SSAValue]
) -> SSAValue:
    """Gives a result another type, and its users what `convert` makes of it, in the old type."""
    old, result = result.type, retype(result, type)
    uses, restored = list(result.uses), convert(result, old)
    for use in uses:
        use.operation.operands[use.index] = restored
    return restored


def erase_if_dead(values: Iterable[SSAValue]) -> None:
    """Erases the ops behind these values, and behind their operands in turn, once unused."""
    pending = list(values)
    while pending:
        op = pending.pop().owner
        if isinstance(op, Operation) and op.parent is not None and is_dead(op):
            pending += inputs_of(op)
            erase(op)


def erase_dead_ops(top: Operation) -> None:
    for op in reversed(ops_of(top)):
        if is_dead(op):
            erase(op)
