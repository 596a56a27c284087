"""Compiles StableHLO with IREE's default options, and times it on one thread."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from iree import compiler, runtime

Runner = Callable[..., list[np.ndarray]]


def compiled(text: str, cpu: str = "host") -> Runner:
    """Of @main, or else the first public function. Binaries are kept in $IREE_CACHE, if set."""
    key = hashlib.sha256(f"{version('iree-base-compiler')} {cpu} {text}".encode()).hexdigest()
    cached = Path(folder, f"{key}.vmfb") if (folder := os.environ.get("IREE_CACHE")) else None
    if cached and cached.exists():
        binary = cached.read_bytes()
    else:
        flags = [f"--iree-llvmcpu-target-cpu={cpu}"]
        binary = compiler.compile_str(
            text, input_type="stablehlo", target_backends=["llvm-cpu"], extra_args=flags
        )
        if cached:
            cached.write_bytes(binary)
    module = runtime.load_vm_flatbuffer(binary, driver="local-sync")
    public = re.findall(r"func\.func (?:public )?@(\w+)", text)
    entry = module["main" if "main" in public else public[0]]

    def run(*arguments: np.ndarray) -> list[np.ndarray]:
        results = entry(*arguments)
        results = results if isinstance(results, tuple | list) else [results]
        return [result.to_host().copy() for result in results]

    return run


def least_seconds(runners: Sequence[Runner], arguments: list, runs: int = 25) -> list[float]:
    """Of CPU time. They take turns, so that a slow spell hits all alike."""

    def once(run: Runner) -> float:
        start = time.thread_time()
        run(*arguments)
        return time.thread_time() - start

    rounds = [[once(run) for run in runners] for _ in range(runs)]
    return [min(own) for own in zip(*rounds, strict=True)]
