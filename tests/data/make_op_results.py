"""Records TensorFlow's results for a few cases of each op, for tests that run without it.

Run it after changing tests/support/op_cases/:

    PYTHONPATH=tests python tests/data/make_op_results.py
"""

import numpy as np
from support import tensorflow_ops
from support.op_cases import TABLE
from support.recorded import RECORDED, flattened, recorded_cases

results = {op: flattened(map(tensorflow_ops.run, recorded_cases(op))) for op in TABLE}
np.savez_compressed(RECORDED, **results)
