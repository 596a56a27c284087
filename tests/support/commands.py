"""Runs our commands as a user would."""

import os
import resource
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
LIT = ROOT / "tests" / "lit"
MEMORY_CAP = 3 << 30


def _cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


def run(*command, **options):
    """Under the memory cap. The time limit only turns a hang into a failure."""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **options.pop("env", {})}
    environment.pop("CONV_OPT_TRACEBACK", None)
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": _cap_memory}
    options = {**defaults, "text": True, "timeout": 120, "env": environment, **options}
    return subprocess.run(list(map(str, command)), **options)


def assert_fails(done, *fragments):
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
    assert len(done.stderr) < 1500
    for fragment in fragments:
        assert fragment in done.stderr, done.stderr
