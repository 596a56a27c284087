"""Errors, and the record of what passes left alone and why."""

import warnings
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException

from conv_opt.ir.locations import Position, position_of
from conv_opt.ir.shapes import ShapeError

MAX_MESSAGE = 500


@dataclass(frozen=True)
class Diagnostic:
    message: str
    position: Position | None = None

    def __str__(self) -> str:
        place = f"{self.position}: " if self.position else ""
        return f"{place}error: {clipped(self.message, MAX_MESSAGE)}"


class CompileError(DiagnosticException):
    """Bad input, or a job that cannot be done. Prints as `file:line:col: error: cause`."""

    def __init__(self, *diagnostics: Diagnostic | str) -> None:
        self.diagnostics = [Diagnostic(d) if isinstance(d, str) else d for d in diagnostics]
        super().__init__("\n".join(map(str, self.diagnostics)))


def require_module(given: object) -> None:
    """For the public functions, which are easily given a path or a framework's model."""
    if not isinstance(given, Operation):
        kind = type(given).__name__
        raise CompileError(f"expected a module, but got a {kind}: read it with conv_opt.load")


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def first_few(words: Sequence[str], limit: int) -> str:
    """Such as "a, b and 3 more"."""
    more = len(words) - limit
    return ", ".join(words[:limit]) + (f" and {more} more" if more > 0 else "")


def printable(text: str) -> str:
    """Names and lines from the input must not be able to steer the terminal."""
    return "".join(c if c.isprintable() else "?" for c in text.replace("\t", " "))


def in_our_style(message: str) -> str:
    """One of xDSL's messages, on one line and without its capital and its full stop."""
    message = " ".join(message.split()).rstrip(".!")
    return message if message[:2].isupper() else message[:1].lower() + message[1:]


def op_name(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def about(op: Operation, message: str) -> Diagnostic:
    return Diagnostic(f"'{op_name(op)}' op {message}", position_of(op.location))


def op_error(op: Operation, *messages: str) -> CompileError:
    return CompileError(*(about(op, message) for message in messages))


class Declined(Exception):
    """Raised, before anything is changed, by a rewrite that cannot be sure of its result."""


class Notice(str):
    """A reason for `remark` that says what a pass has removed. It is printed without `--report`."""


class Obstacle(str):
    """A reason why a target cannot take an op. The first one stands: it is nearest the cause."""


Remarks = dict[Operation, str]
_remarks: ContextVar[Remarks | None] = ContextVar("remarks", default=None)


def remark(op: Operation, reason: str) -> None:
    """Records for `--report` why `op` is still there. Its latest reason stands.

    Word the reason without names and sizes where that is enough: the report groups by it.
    """
    if (remarks := _remarks.get()) is not None and reason and not obstacle_to(op):
        remarks[op] = reason


def obstacle_to(op: Operation) -> str | None:
    reason = (_remarks.get() or {}).get(op)
    return reason if isinstance(reason, Obstacle) else None


@contextmanager
def declining(op: Operation) -> Generator[None]:
    """Turns a `Declined` or `ShapeError` from the body into a remark on `op`."""
    try:
        yield
    except (Declined, ShapeError) as reason:
        remark(op, str(reason))


@contextmanager
def collecting_remarks() -> Generator[Remarks]:
    remarks: Remarks = {}
    token = _remarks.set(remarks)
    try:
        yield remarks
    finally:
        _remarks.reset(token)


@contextmanager
def own_remarks() -> Generator[None]:
    """The body starts with none, and so meets no obstacle of an earlier pass. Its own count."""
    outer = _remarks.get()
    with collecting_remarks() as own:
        yield
    if outer is not None:
        outer.update(own)


class Listener:
    """Hears what a running pass has to tell. This one is for programs that embed our passes."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=3)

    def show_progress(self, line: str) -> None:
        pass

    def after_step(self, job: str, step: str) -> None:
        pass


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def warn(message: str) -> None:
    (_listener.get() or Listener()).warn(message)


def show_progress(line: str) -> None:
    (_listener.get() or Listener()).show_progress(line)


def after_step(job: str, step: str) -> None:
    (_listener.get() or Listener()).after_step(job, step)


@contextmanager
def listening(listener: Listener) -> Generator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
