"""From .onnx to .tflite, beside onnx2tf.

    python benchmarks/onnx_files.py [--runs N] ONNX2TF MODEL.onnx...

ONNX2TF is that command, in an environment of its own. Each model takes one image, which both
sides move to NHWC. Needs the `litert` extra.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

from measure import SCRIPTS, once, prepare, side_by_side

INVOCATIONS = 30
COPIES = 3
"""Of each interpreter. Where its memory lies changes its speed by some percent."""


def commands(model: Path, peer: Path, folder: Path) -> list[list[object]]:
    """onnx2tf may rewrite its input, so it gets a copy."""
    folder.mkdir()
    ours = [SCRIPTS / "conv-opt", model, "--to-nhwc=signature=true", "-o", folder / "ours.tflite"]
    return [ours, [peer, "-i", shutil.copy(model, folder), "-o", folder]]


def latencies(files: list[Path]) -> list[float]:
    # Only now: a child's peak memory is never less than its parent's size.
    import numpy as np
    from tflite_files import milliseconds, runner

    runners = list(map(runner, files * COPIES))
    expected = runners[1]()
    np.testing.assert_allclose(runners[0](), expected, atol=1e-3 * np.abs(expected).max())
    times = [milliseconds(run) for _ in range(INVOCATIONS) for run in runners]
    return [median(times[side::2]) for side in (0, 1)]


def report(peer: Path, models: list[Path], runs: int, scratch: Path) -> None:
    pairs = [commands(model, peer, scratch / model.stem) for model in models]
    timed = [side_by_side(pair, runs) if runs else list(map(once, pair)) for pair in pairs]
    print("| Network | Seconds | Ratio | CPU seconds | Ratio | Peak MB | ms on LiteRT | Ratio |")
    print("|---" * 8 + "|")
    for model, (ours, theirs) in zip(models, timed, strict=True):
        names = ("ours.tflite", f"{model.stem}_float32.tflite")
        own, other = latencies([scratch / model.stem / name for name in names])
        cells = (
            f"{ours.seconds:.1f} / {theirs.seconds:.1f}",
            f"{theirs.seconds / ours.seconds:.1f}x",
            f"{ours.processor_seconds:.1f} / {theirs.processor_seconds:.1f}",
            f"{theirs.processor_seconds / ours.processor_seconds:.1f}x",
            f"{ours.megabytes:.0f} / {theirs.megabytes:.0f}",
            f"{own:.2f} / {other:.2f}",
            f"{other / own:.2f}x",
        )
        print(f"| {model.stem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="runs to time, after a first one")
    arguments = parser.parse_args()
    prepare()
    with tempfile.TemporaryDirectory() as folder:
        report(arguments.peer, arguments.models, arguments.runs, Path(folder))
