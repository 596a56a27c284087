"""How the time and the memory from .onnx to .tflite grow with the layers and with the weights.

python benchmarks/onnx_scaling.py [LAYERS]
"""

import sys
import tempfile
from pathlib import Path

from measure import SCRIPTS, Measurement, once, prepare

# In a process of its own: a child's peak memory is never less than its parent's size.
SAVE = """
import sys, numpy as np, onnx
from onnx import helper, numpy_helper
path, kind, (layers, width, batch) = sys.argv[1], sys.argv[2], map(int, sys.argv[3:])
rng, nodes, weights, x = np.random.default_rng(0), [], [], "x"

def node(kind, *inputs, **attributes):
    names = [a if isinstance(a, str) else f"w{len(weights)}.{i}" for i, a in enumerate(inputs)]
    weights.extend(numpy_helper.from_array(a, n) for a, n in zip(inputs, names) if a is not n)
    nodes.append(helper.make_node(kind, names, [f"y{len(nodes)}"], **attributes))
    return nodes[-1].output[0]

def noise(*shape):
    return rng.random(shape, np.float32)

for _ in range(layers):
    if kind == "dense":
        x = node("MatMul", x, noise(width, width))
        continue
    y = node("Conv", x, noise(width, width, 3, 3), pads=[1] * 4)
    y = node("Relu", node("BatchNormalization", y, *noise(4, width)))
    if kind == "shuffled":
        y = node("Transpose", node("Reshape", y, np.array([0, 2, -1, 8, 8])), perm=[0, 2, 1, 3, 4])
        y = node("Reshape", y, node("Shape", x))
    x = node("Add", x, y)
shape = [batch or "n", width, 8, 8][: 2 if kind == "dense" else 4]
ends = [[helper.make_tensor_value_info(name, 1, shape)] for name in ("x", x)]
graph = helper.make_graph(nodes, kind, *ends, weights)
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
"""


def convert(folder: Path, *network: object) -> tuple[float, Measurement]:
    once([sys.executable, "-c", SAVE, model := folder / "model.onnx", *network])
    command = [SCRIPTS / "conv-opt", model, "-o", folder / "model.tflite"]
    return model.stat().st_size / 1e6, once(command)


def report(folder: Path, layers: int) -> None:
    print(f"| Layers | Seconds, {layers} / {10 * layers} | Ratio |\n|---|---|---|")
    for kind, batch in (("residual", 1), ("shuffled", 0)):
        few, many = (convert(folder, kind, n, 8, batch)[1].seconds for n in (layers, 10 * layers))
        print(f"| {kind} | {few:.1f} / {many:.1f} | {many / few:.1f} |", flush=True)
    print("\n| Weights | File MB | Peak MB | Seconds |\n|---|---|---|---|")
    for kind, count, width in (("residual", 21, 512), ("residual", 1, 2400), ("dense", 1, 7100)):
        size, run = convert(folder, kind, count, width, 1)
        print(
            f"| {count} {kind} | {size:.0f} | {run.megabytes:.0f} | {run.seconds:.1f} |", flush=True
        )


if __name__ == "__main__":
    prepare()
    with tempfile.TemporaryDirectory() as scratch:
        report(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100)
