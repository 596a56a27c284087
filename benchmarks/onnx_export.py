"""Our .onnx files beside PyTorch's and tf2onnx's, on one thread of ONNX Runtime.

    python benchmarks/onnx_export.py [--int8] NAME.onnx...
    python benchmarks/onnx_export.py [--python PYTHON] NAME.saved...

NAME.onnx is PyTorch's export, which goes to .tflite and back. With --int8 it is quantized instead,
with NAME.calibration.npz, and scored on NAME.test.npz. NAME.saved is a SavedModel, which tf2onnx
converts in PYTHON. We convert NAME.mlir beside it, and the SavedModel too.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from measure import SCRIPTS, once, prepare, side_by_side

INVOCATIONS = 30


def runner(file: Path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    [image] = session.get_inputs()
    return lambda x: session.run(None, {image.name: x})[0]


def speed_up(ours: Path, theirs: Path, x: np.ndarray) -> float:
    """By the least CPU time. They take turns, so that a slow spell hits both alike."""
    runs, least = [runner(ours), runner(theirs)], [np.inf, np.inf]
    for _ in range(INVOCATIONS):
        for index, run in enumerate(runs):
            start = time.thread_time()
            run(x)
            least[index] = min(least[index], time.thread_time() - start)
    return least[1] / least[0]


def through_tflite(source: Path, scratch: Path) -> str:
    once([SCRIPTS / "conv-opt", source, "-o", lite := scratch / "model.tflite"])
    once([SCRIPTS / "conv-opt", lite, "-o", ours := scratch / "model.onnx"])
    x = np.load(source.with_suffix(".test.npz"))["arg0"][:1]
    expected = runner(source)(x)
    np.testing.assert_allclose(runner(ours)(x), expected, atol=1e-3 * np.abs(expected).max())
    return f"{speed_up(ours, source, x):.2f} times as fast as PyTorch's export"


def in_int8(source: Path, scratch: Path) -> str:
    job = f"--quantize=calibration={source.with_suffix('.calibration.npz')}"
    once([SCRIPTS / "conv-opt", source, job, "-o", ours := scratch / "int8.onnx"])
    test, run = np.load(source.with_suffix(".test.npz")), runner(ours)
    images, wanted = test["arg0"], test["out0"]
    noise = np.concatenate([run(x[None]) for x in images]) - wanted
    ratio = 10 * np.log10(np.square(wanted - wanted.mean(0)).sum() / np.square(noise).sum())
    return f"{ratio:.1f} dB, {speed_up(ours, source, images[:1]):.2f} times as fast as float"


def beside_tf2onnx(source: Path, scratch: Path, python: str, runs: int) -> str:
    files = [scratch / f"{name}.onnx" for name in ("theirs", "text", "saved")]
    commands = [
        [python, "-m", "tf2onnx.convert", "--saved-model", source, "--output", files[0]],
        [SCRIPTS / "conv-opt", source.with_suffix(".mlir"), "-o", files[1]],
        [SCRIPTS / "conv-opt", source, "-o", files[2]],
    ]
    theirs, *ours = side_by_side(commands, runs) if runs else list(map(once, commands))
    cells = (
        f"from {kind} {theirs.seconds / run.seconds:.1f} times as fast, in {run.megabytes:.0f} MB"
        for kind, run in zip(("text", "the SavedModel"), ours, strict=True)
    )
    return f"tf2onnx takes {theirs.seconds:.1f} s and {theirs.megabytes:.0f} MB; " + "; ".join(
        cells
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--int8", action="store_true")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--runs", type=int, default=3, help="exports to time, after a first one")
    given = parser.parse_args()
    prepare()
    with tempfile.TemporaryDirectory() as folder:
        for model in given.models:
            if model.suffix == ".onnx":
                found = (in_int8 if given.int8 else through_tflite)(model, Path(folder))
            else:
                found = beside_tf2onnx(model, Path(folder), given.python, given.runs)
            print(f"{model.stem}: {found}", flush=True)
