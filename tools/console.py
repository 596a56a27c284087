"""Errors on standard error, and the exit status."""

import os
import sys
from collections.abc import Callable, Sequence

from conv_opt.diagnostics import (
    MAX_MESSAGE,
    CompileError,
    Diagnostic,
    Notice,
    Remarks,
    about,
    clipped,
    printable,
)
from conv_opt.text.source import Source

_CONTEXT = 60
_STYLES = {"bold": "1", "red": "1;31", "green": "1;32", "yellow": "1;33"}


def is_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def styled(text: str, style: str) -> str:
    coloured = is_terminal() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if coloured else text


def say(text: str) -> None:
    print(text, file=sys.stderr)


def _tell(place: object, kind: str, style: str, message: str) -> None:
    head = f"{styled(printable(f'{place}:'), 'bold')} {styled(f'{kind}:', style)}"
    say(f"{head} {printable(clipped(message, MAX_MESSAGE))}")


def warn(message: str, place: object) -> None:
    _tell(place, "warning", "yellow", message)


def note(diagnostic: Diagnostic, tool: str) -> None:
    _tell(diagnostic.position or tool, "remark", "green", diagnostic.message)


def show_notices(remarks: Remarks, tool: str) -> None:
    for op, reason in remarks.items():
        if isinstance(reason, Notice):
            note(about(op, reason), tool)


def report(error: CompileError, tool: str, sources: Sequence[Source] = ()) -> None:
    for diagnostic in error.diagnostics:
        _tell(diagnostic.position or tool, "error", "red", diagnostic.message)
        if excerpt := _excerpt(diagnostic, sources):
            say(excerpt)


def _excerpt(diagnostic: Diagnostic, sources: Sequence[Source]) -> str | None:
    """The line around the error, with a caret under the place."""
    if (position := diagnostic.position) is None:
        return None
    lines = (source.line(position.line) for source in sources if source.name == position.file)
    if not (line := next(filter(None, lines), None)):
        return None
    column = max(position.column - 1, 0)
    start = max(column - _CONTEXT, 0)
    lead = "..." if start else ""
    shown = printable(lead + clipped(line[start : start + 2 * _CONTEXT + 1], 2 * _CONTEXT))
    return f"{shown}\n{' ' * (len(lead) + column - start)}{styled('^', 'green')}"


def exit_status(tool: str, body: Callable[[list[str]], int]) -> int:
    """Runs a command on `sys.argv`. No failure shows a traceback."""
    try:
        status = body(sys.argv[1:])
        sys.stdout.flush()
    except CompileError as error:
        report(error, tool)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError:
        report(CompileError("out of memory"), tool)
    except RecursionError:
        report(CompileError("the input nests too deeply"), tool)
    except Exception as error:
        if os.environ.get("CONV_OPT_TRACEBACK"):
            raise
        hint = "this is a bug in conv-opt; CONV_OPT_TRACEBACK=1 shows where"
        report(CompileError(f"internal error: {clipped(repr(error), 300)}; {hint}"), tool)
    else:
        return status
    return 1
