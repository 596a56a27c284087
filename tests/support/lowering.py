"""Lowers cases to StableHLO, and compares arrays."""

from functools import lru_cache

import numpy as np

import conv_opt
from conv_opt.diagnostics import CompileError
from conv_opt.dialects import tf
from conv_opt.ir.op import ConstantOp, PureOp
from conv_opt.ir.walking import all_ops
from conv_opt.passes.targets.stablehlo import to_stablehlo
from support.commands import LIT
from support.functions import rewritten
from support.op_cases import TABLE

SYNTAX = LIT / "dialects" / "stablehlo.mlir"


ONLY_EVALUATED = (tf.WhereOp, tf.CombinedNonMaxSuppressionOp, tf.NonMaxSuppressionOp)
ONLY_EVALUATED += (tf.NonMaxSuppressionV2Op, tf.NonMaxSuppressionV3Op, tf.NonMaxSuppressionV5Op)
ONLY_EVALUATED += tuple(op for op in tf.TF.operations if issubclass(op, tf.UniformOp))


PURE = [op for op in tf.TF.operations if issubclass(op, PureOp) and not issubclass(op, ConstantOp)]
# Lists become tensors before the rules apply.
PURE = [op for op in PURE if op not in ONLY_EVALUATED and not issubclass(op, tf.TensorListOp)]


NAMES = [name for op in PURE if (name := op.name.removeprefix("tf.")) in TABLE]


TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float64": 1e-11}


LIMITS = ("dynamic", "static height", "is not known", "is unknown", "repeats a label")
"""Parts of the reasons for which a valid op with constant axes may be declined."""


@lru_cache(maxsize=1)
def read_back(text):
    """For tests that only run the module: `lowered` has just read it."""
    return conv_opt.parse(text)


def lowered(text, pipeline=to_stablehlo.ToStableHLO.name):
    """The printed result, which holds only ops that we define, and reads back as it was."""
    printed = rewritten(text, pipeline)
    module = read_back(printed)
    assert conv_opt.to_text(module) == printed
    assert {op.name.partition(".")[0] for op in all_ops(module)} <= {"func", "stablehlo"}
    return printed


def assert_close(results, expected, context=""):
    assert [(r.shape, r.dtype) for r in results] == [(e.shape, e.dtype) for e in expected], context
    for got, want in zip(results, expected, strict=True):
        if want.dtype.kind in "iub":
            np.testing.assert_array_equal(got, want, err_msg=context)
            continue
        tolerance = TOLERANCES.get(want.dtype.name, 2e-5)
        got, want = (x.astype(complex if want.dtype.kind == "c" else float) for x in (got, want))
        largest = np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, tolerance, tolerance * largest, err_msg=context)


def lowered_cases(name, chosen):
    """Each case that runs, with its lowering. Static and dynamic types take turns."""
    for index, case in enumerate(chosen):
        form = ("static", "batch", "dynamic")[index % 3]
        try:
            text = case.text(form)
        except CompileError:
            continue
        try:
            yield case, lowered(text)
        except CompileError as error:
            limited = form != "static" or name in ("Einsum", "BroadcastGradientArgs")
            assert limited and any(limit in str(error) for limit in LIMITS), f"{error}\n{text}"
