"""Each job on a graph and on one ten times as large, as whole processes.

    python benchmarks/scaling.py [LAYERS] [REGEX]

LAYERS is the smaller size, 200 by default. REGEX picks rows by their graph and job.
A graph of two layers shows how much of the time is start-up.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from growing_graphs import GRAPHS
from measure import SCRIPTS, once, prepare

EXPORT = "conv-export"
WEIGHTS = "--quantize=mode=weights"
CALIBRATED = "--quantize=effort=fast"
ON_ANY_SHAPE = ["--to-nchw", "--lift-convs", "--to-iree", WEIGHTS, "--cluster", EXPORT]
ON_CHAINS = ["", "--backprop-to-conv", "--to-stablehlo", "--gradients", "--to-tflite", CALIBRATED]
JOBS = {
    "long": [*ON_CHAINS, *ON_ANY_SHAPE],
    "wide": ON_ANY_SHAPE,
    "calls": ON_ANY_SHAPE,
    "branches": ON_ANY_SHAPE,
    "variables": ["--to-stablehlo", "--cluster", EXPORT],
    "saved_model": ["--to-nchw"],
    "executor": ["--to-nchw"],
    "long as StableHLO": ["--to-nchw", "--lift-convs", WEIGHTS, EXPORT],
}


def write_graph(graph: str, layers: int, folder: Path) -> Path:
    name, _, dialect = graph.partition(" as ")
    source = folder / f"{layers}.mlir"
    source.write_text(GRAPHS[name](layers))
    if dialect:
        once([SCRIPTS / "conv-opt", source, "--to-stablehlo", "-o", source])
    return source


def write_samples(folder: Path) -> None:
    """In a process of its own: a child's peak memory is never less than its parent's size."""
    samples = "np.random.default_rng(0).standard_normal((4, 8, 8, 2), np.float32)"
    code = f"import numpy as np; np.savez('samples.npz', arg0={samples})"
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


def command(job: str, source: Path) -> list[object]:
    if job == EXPORT:
        return [SCRIPTS / EXPORT, source, "-o", source.with_suffix(".tflite")]
    if job == CALIBRATED:
        job += f" calibration={source.with_name('samples.npz')}"
    return [SCRIPTS / "conv-opt", source, *([job] if job else []), "-o", f"{source}.out"]


def row(graph: str, job: str, sources: list[Path]) -> str:
    empty, small, large = (once(command(job, source)) for source in sources)
    growth = large.seconds / small.seconds
    times = f"{empty.seconds:.2f} / {small.seconds:.2f} / {large.seconds:.2f} | {growth:.1f}"
    memory = f"{small.megabytes:.0f} / {large.megabytes:.0f}"
    return f"| {graph} | {f'`{job}`' if job else 'read and print'} | {times} | {memory} |"


def main(layers: str = "200", pattern: str = "") -> None:
    prepare()
    sizes = (2, int(layers), 10 * int(layers))
    print(f"| Graph | Job | Seconds, {' / '.join(map(str, sizes))} layers | Ratio | Peak MB |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        write_samples(Path(name))
        for graph, jobs in JOBS.items():
            chosen = [job for job in jobs if re.search(pattern, f"{graph} {job}")]
            sources = [write_graph(graph, size, Path(name)) for size in sizes] if chosen else []
            for job in chosen:
                print(row(graph, job, sources), flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 3 or not all(word.isdecimal() for word in sys.argv[1:2]):
        sys.exit(__doc__)
    main(*sys.argv[1:])
