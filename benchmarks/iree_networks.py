"""Whole networks on IREE, on one thread: our jobs beside TensorFlow's lowering, in the same run.

    python benchmarks/iree_networks.py [--cpu CPU] [--winograd] [--nchw] FILE.mlir...

The files hold tf ops with static sizes, such as those of export_models.py. `--nchw` adds the
lowering after --to-nchw, and `--winograd` that of --to-iree=winograd=true. Each figure is
a speed-up.
"""

import argparse
from pathlib import Path

import numpy as np
from iree_runner import compiled, least_seconds
from tensorflow_opt import run_passes

import conv_opt
from conv_opt.ir.symbols import all_functions, is_public
from conv_opt.ir.tensors import dtype_of, shape_of

TENSORFLOW = (
    "tf-shape-inference,inline,symbol-dce,canonicalize,"
    "xla-legalize-tf{device-type=XLA_CPU_JIT prefer-tf2xla=false use-tf2xla-fallback=true},"
    "canonicalize,hlo-legalize-to-stablehlo"
)


def random_inputs(text: str) -> list[np.ndarray]:
    entry, rng = (
        next(filter(is_public, all_functions(conv_opt.parse(text)))),
        np.random.default_rng(0),
    )
    return [rng.random(shape_of(t)).astype(dtype_of(t)) for t in entry.function_type.inputs]


def row(path: Path, pipelines: list[str], cpu: str) -> str:
    text = path.read_text()
    ours = (conv_opt.to_text(conv_opt.run_passes(conv_opt.parse(text), p)) for p in pipelines)
    runners = [compiled(each, cpu) for each in (run_passes(text, TENSORFLOW), *ours)]
    inputs = random_inputs(text)
    expected, *others = (run(*inputs) for run in runners)
    for results in others:
        for got, want in zip(results, expected, strict=True):
            np.testing.assert_allclose(got, want, atol=1e-4 * np.abs(want).max())
    peer, *times = least_seconds(runners, inputs)
    return f"| {path.stem} | {1e3 * peer:.2f} | {' | '.join(f'{peer / t:.2f}' for t in times)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--cpu", default="host")
    parser.add_argument("--nchw", action="store_true")
    parser.add_argument("--winograd", action="store_true")
    parser.add_argument("files", nargs="+", type=Path)
    flags = parser.parse_args()
    chosen = ["to-iree", *["to-iree{winograd=true}"] * flags.winograd]
    chosen += ["to-nchw,to-stablehlo"] * flags.nchw
    print(f"| Network | TensorFlow's lowering, ms | {' | '.join(chosen)} |")
    print("|---" * (2 + len(chosen)) + "|")
    for file in flags.files:
        print(row(file, chosen, flags.cpu), flush=True)
