"""Composites and folded batch norms, from --lift-convs and from TensorFlow. Needs TensorFlow.

python benchmarks/composites.py FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

import conv_opt
from conv_opt.analysis.activations import ACTIVATIONS
from conv_opt.dialects import tf
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import constant_of
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.cleanup import clean_up
from conv_opt.passes.general.kinds import composite_kind, is_convolution

PEER = Path(__file__).with_name("tensorflow_opt.py")
PIPELINE = "func.func(quant-prepare-lifting),quant-lift-quantizable-spots-as-functions"


class Counts(NamedTuple):
    convolutions: int
    batch_norms: int
    composites: int
    activated: int


def is_batch_norm(op: Operation) -> bool:
    """Fused, or the multiplication by a constant of several elements that is its main step."""
    if isinstance(op, tf.MulOp):
        return any(elements.count > 1 for elements in filter(None, map(constant_of, op.operands)))
    return isinstance(op, tf.BatchNormOp | hlo.MultiplyOp) and op.is_batch_norm()


def count(module: ModuleOp) -> Counts:
    for function in all_functions(module):
        clean_up(function, (tf.IdentityOp,))
    ops = all_ops(module)
    kinds = list(filter(None, map(composite_kind, ops)))
    activated = sum(kind.endswith(ACTIVATIONS) for kind in kinds)
    return Counts(
        sum(map(is_convolution, ops)), sum(map(is_batch_norm, ops)), len(kinds), activated
    )


def by_tensorflow(path: Path) -> Counts | None:
    """In a process of its own, because it may crash."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "lifted.mlir")
        done = subprocess.run([sys.executable, PEER, path, PIPELINE, target], capture_output=True)
        if done.returncode > 0:
            sys.exit(done.stderr.decode(errors="replace")[-1000:])
        return None if done.returncode else count(conv_opt.parse(target.read_bytes()))


def row(path: Path) -> str:
    text = path.read_bytes()
    before = count(conv_opt.parse(text))
    ours = count(conv_opt.run_passes(conv_opt.parse(text), "lift-convs"))
    theirs = None if (from_jax := b"stablehlo." in text) else by_tensorflow(path)
    left, right = (
        (before.batch_norms - after.batch_norms, after.composites, after.activated)
        if after
        else ["-" if from_jax else "crash"] * 3
        for after in (ours, theirs)
    )
    cells = [f"{first} / {second}" for first, second in zip(left, right, strict=True)]
    return f"| {path.stem} | {before.convolutions} | {before.batch_norms} | {' | '.join(cells)} |"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("| Model | Convolutions | Batch norms | Folded | Composites | With an activation |")
    print("|---|---|---|---|---|---|")
    for model in sorted(Path(sys.argv[1]).glob("*.mlir"), key=lambda path: path.stem.lower()):
        if not model.stem.endswith("_train"):
            print(row(model), flush=True)
