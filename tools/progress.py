"""One line that shows a long job moving, on a terminal only."""

import shutil
import sys
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from xdsl.ir import Operation

from conv_opt.diagnostics import Listener, listening, op_name, printable
from conv_opt.tools import console, files

_INTERVAL = 0.2
_CLEAR = "\r\x1b[K"


@contextmanager
def counting_ops(label: str) -> Generator[Callable[[Operation], None] | None]:
    """Gives the callback for the interpreter, and wipes the line at the end."""
    if not console.is_terminal():
        yield None
        return
    start = shown = time.monotonic()
    count = 0

    def on_op(op: Operation) -> None:
        nonlocal count, shown
        count += 1
        if time.monotonic() - shown >= _INTERVAL:
            shown = time.monotonic()
            _show(f"{label}: {count} ops run, {shown - start:.0f} s, {op_name(op)}")

    try:
        yield on_op
    finally:
        if shown > start:
            _write(_CLEAR)


@contextmanager
def status(text: str) -> Generator[None]:
    """For work that cannot be counted: shows the line until the body ends."""
    if not console.is_terminal():
        yield
        return
    _show(text)
    try:
        yield
    finally:
        _write(_CLEAR)


def on_file(verb: str, name: str) -> AbstractContextManager[None]:
    """Nothing for standard input and output, which may be the same terminal."""
    return nullcontext() if name == files.STDIO else status(f"{verb} {name}")


class _Console(Listener):
    def __init__(self, tool: str, after_step: Callable[[str, str], None]) -> None:
        self._tool = tool
        self._after_step = after_step
        self._shown_at: float | None = None
        self._start = time.monotonic()

    def warn(self, message: str) -> None:
        self.clear()
        console.warn(message, self._tool)

    def show_progress(self, line: str) -> None:
        is_due = self._shown_at is None or time.monotonic() - self._shown_at >= _INTERVAL
        if is_due and console.is_terminal():
            self._shown_at = time.monotonic()
            _show(line)

    def after_step(self, job: str, step: str) -> None:
        self.clear()
        self._after_step(job, step)
        self.show_progress(f"{job}: {step} is done, {time.monotonic() - self._start:.0f} s")

    def clear(self) -> None:
        if self._shown_at is not None:
            self._shown_at = None
            _write(_CLEAR)


@contextmanager
def of_passes(
    tool: str, after_step: Callable[[str, str], None] = lambda job, step: None
) -> Generator[None]:
    """Shows the progress and the warnings of the passes that run in the body."""
    with listening(listener := _Console(tool, after_step)):
        try:
            yield
        finally:
            listener.clear()


def _show(line: str) -> None:
    _write(_CLEAR + printable(line)[: shutil.get_terminal_size().columns - 1])


def _write(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
