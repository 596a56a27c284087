"""conv-opt against TensorFlow's passes, xdsl-opt and mlir-opt, as whole processes.

    python benchmarks/speed.py FOLDER [RUNS]

FOLDER comes from export_models.py. A peer that is not installed is skipped.
"""

import importlib.util
import re
import shutil
import sys
import tempfile
from pathlib import Path

from measure import SCRIPTS, prepare, side_by_side

LAYOUT = "func.func(tf-layout-optimization{force-data-format=NCHW})"
LIFTING = "func.func(quant-prepare-lifting),quant-lift-quantizable-spots-as-functions"
LOWERING = "xla-legalize-tf{device-type=XLA_CPU_JIT},hlo-legalize-to-stablehlo"

# TensorFlow's layout pass fails on ResNet-50, so there it only reads and prints.
JOBS = [
    ("unet", "--to-nchw", "TensorFlow", LAYOUT),
    ("resnet50_train", "--to-nchw", "TensorFlow", ""),
    ("resnet50", "--to-nchw", "TensorFlow", ""),
    ("resnet50", "--lift-convs", "TensorFlow", LIFTING),
    ("resnet50", "--to-stablehlo", "TensorFlow", LOWERING),
    ("resnet50_train", "", "xdsl-opt", ""),
    ("resnet50", "", "xdsl-opt", ""),
    ("resnet50", "", "mlir-opt-22", ""),
]


def peer_command(peer: str, pipeline: str, source: Path, target: Path) -> list[object] | None:
    if peer == "TensorFlow":
        script = Path(__file__).with_name("tensorflow_opt.py")
        installed = importlib.util.find_spec("tensorflow")
        return [sys.executable, script, source, pipeline, target] if installed else None
    program = shutil.which(peer, path=SCRIPTS) or shutil.which(peer)
    return [program, "--allow-unregistered-dialect", source, "-o", target] if program else None


def row(source: Path, job: str, peer: str, pipeline: str, scratch: Path, runs: int) -> str:
    head = f"| {source.stem} | {f'`{job}`' if job else 'read and print'} | {peer} |"
    if (theirs := peer_command(peer, pipeline, source, scratch / "theirs.mlir")) is None:
        return f"{head} skipped: {peer} is not installed |"
    ours = [SCRIPTS / "conv-opt", source, *job.split(), "-mlir-timing", "-o", scratch / "ours.mlir"]
    us, them = side_by_side([ours, theirs], runs)
    inside = ""
    if peer == "TensorFlow":
        own = float(re.search(r"Total Execution Time: (\S+)", us.output)[1])
        inside = f"{own:.2f} / {float(them.output.split()[-1]):.2f}"
    times = f"{us.seconds:.2f} / {them.seconds:.2f} | {them.seconds / us.seconds:.1f}x"
    return f"{head} {times} | {us.megabytes:.0f} / {them.megabytes:.0f} | {inside} |"


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    prepare()
    print("| Input | Job | Peer | Seconds | Faster by | Peak MB | Seconds after start-up |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, *job in JOBS:
            model = Path(sys.argv[1]) / f"{name}.mlir"
            print(row(model, *job, Path(folder), int((*sys.argv, 5)[2])), flush=True)
