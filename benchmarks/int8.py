"""--quantize beside TensorFlow's converter: noise, latency and size on LiteRT, and time to convert.

    python benchmarks/int8.py FOLDER [NAME...]

FOLDER is what export_trained.py wrote. Needs the `tensorflow` and `litert` extras.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from measure import SCRIPTS, once, prepare
from tflite_files import INVOCATIONS, milliseconds

CONVERT = """
import sys, pathlib, numpy as np, tensorflow as tf
converter = tf.lite.TFLiteConverter.from_saved_model(sys.argv[1])
samples = np.load(sys.argv[3])["arg0"]
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: ([x[None]] for x in samples)
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
pathlib.Path(sys.argv[2]).write_bytes(converter.convert())
"""
HEADER = """\
| Network | TensorFlow | Fast | Best | Latency | Size | Time, fast | Time, best | Memory |
|---|---|---|---|---|---|---|---|---|"""


class Model:
    def __init__(self, file):
        self.interpreter = Interpreter(model_path=str(file), num_threads=1)
        self.interpreter.allocate_tensors()

    def __call__(self, image):
        self.interpreter.set_tensor(self.interpreter.get_input_details()[0]["index"], image[None])
        self.interpreter.invoke()
        return self.interpreter.get_tensor(self.interpreter.get_output_details()[0]["index"])[0]

    def decibels(self, images, expected):
        noise = np.stack(list(map(self, images))) - expected
        return 10 * np.log10(((expected - expected.mean(0)) ** 2).sum() / (noise**2).sum())


def least_milliseconds(models, image):
    """They take turns, so that a slow spell hits all alike."""
    rounds = [[milliseconds(lambda m=m: m(image)) for m in models] for _ in range(INVOCATIONS)]
    return np.min(rounds, axis=0)


def ours(text, file, effort):
    """Seconds and megabytes, to quantize and export."""
    job = f"--quantize=calibration={text.with_suffix('.calibration.npz')} effort={effort}"
    job += " min-snr=-99"  # All in integers, as the peer is.
    steps = [
        once([SCRIPTS / "conv-opt", text, job, "-o", file.with_suffix(".mlir")]),
        once([SCRIPTS / "conv-export", file.with_suffix(".mlir"), "-o", file]),
    ]
    return sum(step.seconds for step in steps), max(step.megabytes for step in steps)


def row(text, scratch):
    theirs, fast, best = files = [scratch / f"{name}.tflite" for name in ("theirs", "fast", "best")]
    inputs = (text.with_suffix(".saved"), theirs, text.with_suffix(".calibration.npz"))
    peer = once([sys.executable, "-P", "-c", CONVERT, *inputs]).seconds
    (fast_seconds, _), (seconds, megabytes) = ours(text, fast, "fast"), ours(text, best, "best")
    models, test = list(map(Model, files)), np.load(text.with_suffix(".test.npz"))
    images, expected = test["arg0"], test["out0"]
    latencies = least_milliseconds(models, images[0])
    cells = [
        *(f"{model.decibels(images, expected):.1f} dB" for model in models),
        f"{latencies[2] / latencies[0]:.2f}",
        f"{best.stat().st_size / theirs.stat().st_size:.2f}",
        f"{fast_seconds / peer:.2f}",
        f"{seconds / peer:.2f}",
        f"{megabytes:.0f} MB",
    ]
    return f"| {text.stem} | {' | '.join(cells)} |"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    prepare()
    print(HEADER)
    folder = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or sorted(saved.stem for saved in folder.glob("*.saved")):
            print(row(folder / f"{name}.mlir", Path(scratch)), flush=True)
