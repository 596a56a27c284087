"""--quantize on mobile networks: noise, and latency and size on LiteRT against our float file.

    python benchmarks/int8_timm.py FOLDER [NAME...]

FOLDER is what export_timm.py wrote. Needs the `litert` extra.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from int8 import Model, least_milliseconds
from measure import SCRIPTS, once

HEADER = """\
| Network | Default | Latency | Size | CPU time | Memory |
|---|---|---|---|---|---|"""


def row(model, scratch):
    floats, ints = files = scratch / "float.tflite", scratch / "int8.tflite"
    once([SCRIPTS / "conv-opt", model, "-o", floats])
    job = f"--quantize=calibration={model.with_suffix('.calibration.npz')}"
    cost = once([SCRIPTS / "conv-opt", model, job, "-o", ints])
    models, test = list(map(Model, files)), np.load(model.with_suffix(".test.npz"))
    before, after = least_milliseconds(models, test["arg0"][0])
    cells = [
        f"{models[1].decibels(test['arg0'], test['out0']):.1f} dB",
        f"{after / before:.2f}",
        f"{ints.stat().st_size / floats.stat().st_size:.2f}",
        f"{cost.processor_seconds:.0f} s",
        f"{cost.megabytes:.0f} MB",
    ]
    return f"| {model.stem} | {' | '.join(cells)} |"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(HEADER)
    folder = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or sorted(model.stem for model in folder.glob("*.onnx")):
            print(row(folder / f"{name}.onnx", Path(scratch)), flush=True)
