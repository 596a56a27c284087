"""Mixes conv-opt's passes with a pass of your own, and checks that the results stay the same.

python examples/custom_pipeline.py examples/unet.mlir
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

import conv_opt
from conv_opt.dialects import tf


@dataclass(frozen=True)
class PlaceConvolutions(ModulePass):
    """Puts every convolution on one device."""

    name = "place-convolutions"
    device: str

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for inner in op.walk():
            if isinstance(inner, tf.ConvolutionOp):
                inner.attributes["device"] = StringAttr(self.device)


path = Path(sys.argv[1])
original = conv_opt.parse(path.read_bytes(), str(path))
passes = ["lift-convs", PlaceConvolutions("/device:GPU:0"), "to-nchw"]
module = conv_opt.run_passes(original.clone(), passes)

comparisons = conv_opt.compare(original, module)
print(*comparisons, sep="\n", file=sys.stderr)
if not all(comparisons):
    sys.exit(1)
print(conv_opt.to_text(module, elide_above=16), end="")
