"""Where the commands start. The process is set up before the slow imports, which then gain too."""

import gc
import os
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import NoReturn


def conv_opt() -> NoReturn:
    _start("conv-opt", "opt:run")


def conv_run() -> NoReturn:
    _start("conv-run", "run:run")


def conv_import() -> NoReturn:
    _start("conv-import", "convert:conv_import")


def conv_export() -> NoReturn:
    _start("conv-export", "convert:conv_export")


def _start(tool: str, entry: str) -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _exit_on_signal)
    _replace_closed_streams()
    # IR is one web of cycles that lives to the end, so collecting it often is wasted time.
    gc.set_threshold(500_000, 20, 100)
    sys.setrecursionlimit(5000)
    from conv_opt.tools import console

    module, _, name = entry.partition(":")
    status = console.exit_status(tool, getattr(import_module(f"conv_opt.tools.{module}"), name))
    gc.freeze()
    sys.exit(status)


def _replace_closed_streams() -> None:
    """Python has None for each. Input and output then fail as files do, and errors are dropped."""
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_WRONLY))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


def _exit_on_signal(number: int, frame: FrameType | None) -> NoReturn:
    sys.exit(128 + number)  # As an exception, so that a half-written output is removed.
