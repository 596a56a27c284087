"""conv-export's .tflite files beside those of TensorFlow's converter.

    python benchmarks/tflite_files.py [--runs N] FOLDER | APPLICATION...

A FOLDER holds NAME.mlir and the SavedModel NAME.saved for each network. An APPLICATION is a name
from keras.applications, such as MobileNetV3Small, on images of 128 by 128.
Needs the `tensorflow` and `litert` extras.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measure import SCRIPTS, once, prepare, side_by_side

INVOCATIONS = 40

CONVERT = """
import sys, pathlib, tensorflow as tf
pathlib.Path(sys.argv[2]).write_bytes(tf.lite.TFLiteConverter.from_saved_model(sys.argv[1]).convert())
"""

SAVE = """
import sys, pathlib, numpy as np, tensorflow as tf
sys.path.append(sys.argv[1])
from export_models import application, frozen_text
for text in map(pathlib.Path, sys.argv[2:]):
    model, images = application(text.stem, 128, np.random.default_rng(0))
    text.write_text(frozen_text(model, images[:1]))
    signature = [tf.TensorSpec(images[:1].shape)]
    model.export(text.with_suffix(".saved"), input_signature=signature, verbose=False)
"""


def networks(names: list[str], scratch: Path) -> list[Path]:
    folders = [Path(name) for name in names if Path(name).is_dir()]
    if texts := [scratch / f"{name}.mlir" for name in names if not Path(name).is_dir()]:
        # With -P, this file does not stand in for the `tflite` package.
        once([sys.executable, "-P", "-c", SAVE, Path(__file__).parent, *texts])
    saved = (path for folder in folders for path in sorted(folder.glob("*.saved")))
    return [*(path.with_suffix(".mlir") for path in saved), *texts]


def runner(file: Path) -> Callable[[], np.ndarray]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(file), num_threads=1)
    interpreter.allocate_tensors()
    [input], [output] = interpreter.get_input_details(), interpreter.get_output_details()
    image = np.random.default_rng(1).normal(size=input["shape"]).astype(np.float32)

    def run() -> np.ndarray:
        interpreter.set_tensor(input["index"], image)
        interpreter.invoke()
        return interpreter.get_tensor(output["index"])

    return run


def milliseconds(run: Callable[[], object]) -> float:
    start = time.thread_time()
    run()
    return 1e3 * (time.thread_time() - start)


def pair(ours: float, theirs: float, digits: int) -> str:
    return f"{ours:.{digits}f} / {theirs:.{digits}f} = {ours / theirs:.2f}"


def row(text: Path, scratch: Path, runs: int) -> str:
    files = [scratch / "ours.tflite", scratch / "theirs.tflite"]
    commands = [
        [SCRIPTS / "conv-export", text, "-o", files[0]],
        [sys.executable, "-P", "-c", CONVERT, text.with_suffix(".saved"), files[1]],
    ]
    exports = side_by_side(commands, runs) if runs else list(map(once, commands))
    ours, theirs = map(runner, files)
    expected = theirs()
    np.testing.assert_allclose(ours(), expected, atol=1e-3 * np.abs(expected).max())
    # They take turns, so that a slow spell hits both alike.
    rounds = [(milliseconds(ours), milliseconds(theirs)) for _ in range(INVOCATIONS)]
    cells = (
        pair(*map(min, zip(*rounds, strict=True)), 2),
        pair(*(file.stat().st_size / 1e3 for file in files), 0),
        pair(*(export.seconds for export in exports), 1),
    )
    return f"| {text.stem} | {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("networks", nargs="+")
    parser.add_argument("--runs", type=int, default=3, help="exports to time, after a first one")
    arguments = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    prepare()
    print(
        "| Ours / TensorFlow's | Milliseconds | Kilobytes | Seconds to export |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for network in networks(arguments.networks, Path(folder)):
            print(row(network, Path(folder), arguments.runs), flush=True)
