"""Each tf op against TensorFlow: its eager kernels, its verifier and its printer."""

import re

import numpy as np
import pytest
from support.op_case import FLOATS
from support.op_cases import TABLE, some_cases
from support.op_mutants import some_mutants

import conv_opt

tf = pytest.importorskip("tensorflow")

from support import tensorflow_ops  # noqa: E402
from tensorflow.python import pywrap_mlir  # noqa: E402

TOLERANCES = {
    "bfloat16": 5e-2,
    "float16": 1e-2,
    "float32": 2e-5,
    "complex64": 1e-4,
    "float64": 1e-10,
}

# Values for which TensorFlow's own kernels disagree, or are undefined. See docs/tensorflow.md.
UNSETTLED = {
    "special": "Conv|MaxPool|Arg|LRN|Resize(Bi|Area)|Erf$|ClipByValue",
    "ties": "MaxPool3DGrad",
    "empty": "FusedBatchNorm|DepthwiseConv2dNativeBackpropFilter",
}
# Where the verifiers differ on purpose, or TensorFlow's crashes.
DIFFERENT = r"(Resize(Area|Bicubic)|Pack) one |BatchToSpaceND operand 1 (rank - 1|scalar)"
DIFFERENT += "|(DenseBincount|Dilation2D|MatrixDeterminant|ImageProjectiveTransformV.) one "
DIFFERENT += "|Transpose operand 1 (ends|first|last|rank - 1)|Slice operand 0 (dynamic|unranked)"
DIFFERENT += "|(NonMaxSuppression(V2)?|CombinedNonMaxSuppression) "
DIFFERENT += "|(MaxPoolWithArgmax|CropAndResize|ScaleAndTranslate) one "
DIFFERENT += r"|FakeQuantWithMinMaxVarsPerChannel operand \d dynamic"


def assert_close(actual, expected, case):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), case.text()
    if actual.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(actual, expected, err_msg=case.text())
        return
    arrays = (actual, *(operand.array for operand in case.operands))
    tolerance = max(TOLERANCES.get(array.dtype.name, 0) for array in arrays)
    actual, expected = actual.astype(complex), expected.astype(complex)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, err_msg=case.text())


@pytest.mark.parametrize("op", TABLE)
def test_results_are_tensorflows(op):
    kinds = ("plain", "ties", "special", "empty")
    values = [kind for kind in kinds if not re.search(UNSETTLED.get(kind, "^$"), op)]
    for case in some_cases(op, values, windows=6):
        if op == "MaxPool3DGrad" and case.elements[0] in FLOATS[1:3]:
            continue  # Rounding to 16 bits makes ties.
        for actual, expected in zip(case.results, tensorflow_ops.run(case), strict=True):
            assert_close(actual, expected, case)


def printed(read, text, refusal):
    try:
        return read(text).strip()
    except refusal:
        return None


def by_tensorflow(text):
    return pywrap_mlir.experimental_run_pass_pipeline(text, "", False)


def by_us(text):
    return conv_opt.to_text(conv_opt.parse(text))


@pytest.mark.parametrize("op", TABLE)
def test_valid_ops_print_as_in_tensorflow(op):
    for case in some_cases(op, ["plain"], TABLE[op][0][:1]):
        text = case.text("static" if op.endswith("PerChannel") else "batch")
        assert by_us(text).strip() == by_tensorflow(text).strip()


@pytest.mark.parametrize("op", TABLE)
def test_the_verifier_is_as_strict_as_tensorflows(op):
    for change, text, _ in some_mutants(op):
        if not re.match(DIFFERENT, f"{op} {change}"):
            theirs = printed(by_tensorflow, text, tf.errors.OpError)
            ours = printed(by_us, text, conv_opt.CompileError)
            assert ours == theirs, f"{change}:\n{text}"
