"""Takes a model through conv-opt's passes and one of xDSL's linalg passes, and checks its result.

python examples/through_linalg.py examples/dcgan.mlir examples/dcgan.npz
"""

import sys
from pathlib import Path

import numpy as np
from xdsl.transforms.linalg_generalize_named_ops import LinalgGeneralizeNamedOpsPass

import conv_opt

model, recorded = Path(sys.argv[1]), np.load(sys.argv[2])
module = conv_opt.parse(model.read_bytes(), str(model))
conv_opt.run_passes(module, ["to-nchw", "to-linalg", LinalgGeneralizeNamedOpsPass()])

[result] = conv_opt.evaluate(module, recorded["arg0"])
np.testing.assert_allclose(result, recorded["out0"], atol=1e-4)
print(conv_opt.to_text(module, elide_above=16), end="")
