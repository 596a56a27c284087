"""Counts the transposes that a switch to NCHW leaves, beside TensorFlow's layout pass.

    python benchmarks/transposes.py FOLDER

FOLDER holds the networks from export_models.py and export_jax_models.py. Without TensorFlow, and
for StableHLO, its columns stay empty.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

import conv_opt
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.tensors import rank_of
from conv_opt.ir.walking import all_ops, ops_of
from conv_opt.passes.general.kinds import is_convolution, is_transpose
from conv_opt.rewrite.editing import erase_dead_ops

PEER = "func.func(tf-layout-optimization{force-data-format=NCHW})"
COLUMNS = [
    "Network",
    "Transposes",
    "NHWC convolutions",
    "TensorFlow's transposes",
    "TensorFlow's NHWC convolutions",
]


def counts(module: ModuleOp) -> list[str]:
    """TensorFlow leaves the transposes that cancel for a later pass to delete: they don't count."""
    for function in ops_of(module):
        erase_dead_ops(function)
    ops = all_ops(module)
    left = [op for op in ops if is_convolution(op) and not op.has_format(channels_first=True)]
    return [str(sum(map(is_transpose, ops))), str(len(left))]


def without_classifier(text: str) -> str | None:
    """The network up to its last op that makes a matrix of an image, if it ends in a matrix."""
    module = conv_opt.parse(text)
    function = entry_function(module)
    *ops, end = ops_of(function)
    flat = [
        op
        for op in ops
        if op.operands
        and op.results
        and (rank_of(op.operands[0]), rank_of(op.results[0])) == (4, 2)
    ]
    if not flat or list(map(rank_of, end.operands)) != [2]:
        return None
    end.operands = flat[-1].results[:1]
    function.update_function_type()
    erase_dead_ops(function)
    return conv_opt.to_text(module)


def tensorflows_counts(text: str) -> list[str]:
    # In this order, since the first quietens TensorFlow's log.
    from tensorflow_opt import run_passes  # noqa: I001
    from tensorflow.errors import OpError

    try:
        return counts(conv_opt.parse(run_passes(text, PEER)))
    except OpError:
        trunk = without_classifier(text)
    try:
        found = trunk and counts(conv_opt.parse(run_passes(trunk, PEER)))
    except OpError:
        found = None
    return [f"{count} *" for count in found] if found else ["fails", ""]


def main(folder: Path) -> None:
    has_peer = find_spec("tensorflow") is not None
    if not has_peer:
        print("TensorFlow is not installed, so its columns stay empty.\n")
    print(f"| {' | '.join(COLUMNS)} |\n|---|{'--:|' * 4}")
    for path in sorted(folder.glob("*.mlir"), key=lambda path: path.stem.lower()):
        text = path.read_text()
        ours = counts(conv_opt.run_passes(conv_opt.parse(text), "to-nchw"))
        theirs = tensorflows_counts(text) if has_peer and "stablehlo." not in text else ["", ""]
        print(f"| {' | '.join([path.stem, *ours, *theirs])} |", flush=True)
    print("\n\\* With the classifier cut off, since TensorFlow's pass fails on the whole network.")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
