"""Times whole processes, side by side."""

import os
import platform
import re
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

SCRIPTS = Path(sysconfig.get_path("scripts"))


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    output: str
    processor_seconds: float
    """Of it and its children. Other work on the machine changes this less."""


def prepare() -> None:
    """Compiles everyone's bytecode, which an install may have left out, and names the machine."""
    root = Path(__file__).parents[1]
    folders = [root / name for name in ("compiler", "dialects", "passes", "tools")]
    # In a process of its own: a child's peak memory is never less than its parent's size.
    subprocess.run(
        [sys.executable, "-m", "compileall", "-qq", *folders, sysconfig.get_path("purelib")]
    )
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.machine()
    print(f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}\n")


def once(command: Sequence[object]) -> Measurement:
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    if status:
        raise RuntimeError(f"{command} failed:\n{output[-1000:]}")
    unit = 1 if sys.platform == "darwin" else 1024
    seconds, own = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return Measurement(seconds, usage.ru_maxrss * unit / 1e6, output, own)


def side_by_side(commands: Sequence[Sequence[object]], runs: int) -> list[Measurement]:
    """The run of median time of each. They take turns, so that a slow spell hits all alike."""
    rounds = [[once(command) for command in commands] for _ in range(runs + 1)][1:]
    return [
        min(own, key=lambda m, own=own: abs(m.seconds - median(each.seconds for each in own)))
        for own in zip(*rounds, strict=True)
    ]
