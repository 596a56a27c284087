"""conv-export's .tflite files beside those of TensorFlow's converter.

    python benchmarks/tflite.py [--runs N] FOLDER | APPLICATION...

A FOLDER holds NAME.mlir and the SavedModel NAME.saved for each network. An APPLICATION is a name
from keras.applications, such as MobileNetV3Small. Needs the `tensorflow` and `litert` extras.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from measure import SCRIPTS, once, prepare, side_by_side

INVOCATIONS = 40

CONVERT = """
import sys, pathlib, tensorflow as tf
pathlib.Path(sys.argv[2]).write_bytes(tf.lite.TFLiteConverter.from_saved_model(sys.argv[1]).convert())
"""

# With Keras's own statistics a deep network ignores its input, and any file would agree.
SAVE = """
import sys, keras, numpy as np, tensorflow as tf
model = getattr(keras.applications, sys.argv[1])(weights=None, classifier_activation=None)
shape = [1, *(size or 224 for size in model.input_shape[1:])]
for layer in model.layers:
    if isinstance(layer, keras.layers.BatchNormalization):
        layer.momentum = 0.0
model(np.random.default_rng(0).normal(size=[4, *shape[1:]]).astype("float32"), training=True)
model.export(sys.argv[2], input_signature=[tf.TensorSpec(shape)], verbose=False)
"""


def networks(names: list[str], scratch: Path) -> Iterator[Path]:
    for name in names:
        if Path(name).is_dir():
            yield from (saved.with_suffix(".mlir") for saved in sorted(Path(name).glob("*.saved")))
            continue
        saved, text = scratch / f"{name}.saved", scratch / f"{name}.mlir"
        once([sys.executable, "-P", "-c", SAVE, name, saved])
        once([SCRIPTS / "conv-import", saved, "-o", text])
        yield text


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
