"""One line that shows a long job moving, on a terminal only."""

import shutil
import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager

from xdsl.ir import Operation

from conv_opt.diagnostics import op_name, printable
from conv_opt.tools import console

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


def _show(line: str) -> None:
    _write(_CLEAR + printable(line)[: shutil.get_terminal_size().columns - 1])


def _write(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
