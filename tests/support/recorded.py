"""The results that TensorFlow computed for cases of each op."""

import re

import numpy as np

from support.commands import ROOT
from support.op_cases import TABLE, cases

RECORDED = ROOT / "tests" / "data" / "op_results.npz"


def recorded_cases(op):
    count = 5 if re.search("Conv|Pool|Resize|Strided", op) else 2
    return cases(op, count, TABLE[op][0][:1])


def _reals(array):
    """As float64, since NumPy 1 has no common type for a shape's integers and bfloat16."""
    parts = np.stack([array.real, array.imag]) if array.dtype.kind == "c" else array
    return parts.astype(np.float64)


def flattened(results):
    """The shape and the elements of each result of each case, as one vector."""
    parts = [np.append(array.shape, _reals(array)) for arrays in results for array in arrays]
    return np.concatenate([[], *parts]).astype(np.float32)
