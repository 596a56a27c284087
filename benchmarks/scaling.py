"""Each job on chains of 1,000 and of 10,000 conv, bias, relu layers, as whole processes.

python benchmarks/scaling.py [RUNS]
"""

import sys
import tempfile
from pathlib import Path

from measure import SCRIPTS, prepare, side_by_side

JOBS = ["", "--to-nchw", "--lift-convs", "--backprop-to-conv", "--to-stablehlo", "--gradients"]
JOBS += ["--lift-convs --to-nchw --to-stablehlo"]
IMAGE, FILTER, BIAS = "tensor<1x8x8x2xf32>", "tensor<1x1x2x2xf32>", "tensor<2xf32>"


def chain(layers: int) -> str:
    lines = [f"func.func @main(%x0: {IMAGE}) -> {IMAGE} {{"]
    for i in range(layers):
        weights, biases = f"[[[[0.5, {i}.0], [1.5, 2.0]]]]", f"[{i}.5, 1.0]"
        window = 'padding = "SAME", strides = [1, 1, 1, 1]'
        lines += [
            f'%w{i} = "tf.Const"() <{{value = dense<{weights}> : {FILTER}}}> : () -> {FILTER}',
            f'%b{i} = "tf.Const"() <{{value = dense<{biases}> : {BIAS}}}> : () -> {BIAS}',
            f'%c{i} = "tf.Conv2D"(%x{i}, %w{i}) <{{{window}}}> : ({IMAGE}, {FILTER}) -> {IMAGE}',
            f'%s{i} = "tf.BiasAdd"(%c{i}, %b{i}) : ({IMAGE}, {BIAS}) -> {IMAGE}',
            f'%x{i + 1} = "tf.Relu"(%s{i}) : ({IMAGE}) -> {IMAGE}',
        ]
    return "\n".join([*lines, f"return %x{layers} : {IMAGE}", "}"])


if __name__ == "__main__":
    prepare()
    print(
        "| Job | Seconds, 1,000 / 10,000 layers | Ratio | Peak MB | Ratio |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as name:
        sources = [Path(name) / f"{layers}.mlir" for layers in (1000, 10000)]
        for source in sources:
            source.write_text(chain(int(source.stem)))
        for job in JOBS:
            commands = [[SCRIPTS / "conv-opt", s, *job.split(), "-o", f"{s}.out"] for s in sources]
            short, long = side_by_side(commands, int((*sys.argv, 3)[1]))
            times = f"{short.seconds:.2f} / {long.seconds:.2f} | {long.seconds / short.seconds:.1f}"
            low, high = short.megabytes, long.megabytes
            memory = f"{low:.0f} / {high:.0f} | {high / low:.1f}"
            print(f"| {f'`{job}`' if job else 'read and print'} | {times} | {memory} |", flush=True)
